//! Masks credentials in a command line, which recordings, pages and exports all show.
//!
//! A value is masked if its option or variable has a name like a credential's, if it is the user
//! and password of a URL, or if it starts as some well-known kinds of token do. An argument may be
//! a whole script or a URL's query, so names are looked for anywhere inside it.

use std::ffi::OsStr;
use std::ops::Range;

const MASK: &str = "***";

/// A name is a credential's if one of its words ends in one of these, as `authtoken` does.
const SECRET_ENDINGS: [&str; 14] = [
    "token",
    "secret",
    "secrets",
    "password",
    "passwd",
    "passphrase",
    "credential",
    "credentials",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "authorization",
    "cookie",
];
/// Or if its last word is one of these.
const SECRET_WORDS: [&str; 9] =
    ["key", "pass", "pwd", "pw", "auth", "pat", "sig", "signature", "dsn"];
/// Unless it ends in one of these, which say where a credential is or what is done with a token.
const PLAIN_LAST_WORDS: [&str; 12] = [
    "file", "path", "dir", "id", "ids", "limit", "budget", "count", "len", "length", "size", "type",
];
/// Or it has one of these, as the tokens of language models and the keys of tables do.
const PLAIN_WORDS: [&str; 17] = [
    "eos", "bos", "pad", "unk", "sep", "cls", "mask", "stop", "per", "sort", "cache", "metric",
    "label", "input", "forward", "backward", "public",
];
/// Hugging Face, OpenAI and its like, GitHub, GitLab, Slack, AWS, Google and JSON Web Tokens.
const TOKEN_STARTS: [&str; 12] = [
    "hf_",
    "sk-",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "AKIA",
    "AIza",
    "eyJ",
];
const MIN_TOKEN_BYTES: usize = 20;
/// What comes between `Authorization:` and the credential.
const SCHEMES: [&str; 3] = ["bearer ", "basic ", "token "];

/// The arguments as text, with every credential replaced by `***`.
pub fn masked_command(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<String> {
    let mut follows_option = false;
    let mask = |argument: String| {
        let is_value = std::mem::replace(&mut follows_option, is_secret_option(&argument));
        if is_value && !argument.starts_with("--") { MASK.into() } else { mask_within(&argument) }
    };
    arguments
        .into_iter()
        .map(|word| word.as_ref().to_string_lossy().into_owned())
        .map(mask)
        .collect()
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)
}

fn is_secret_option(argument: &str) -> bool {
    argument.starts_with('-') && argument.bytes().all(is_name_byte) && is_secret_name(argument)
}

fn is_secret_name(name: &str) -> bool {
    // `apiKey` has two words.
    let mut spaced = String::new();
    for (before, c) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_lowercase() && c.is_uppercase()).then_some('-'));
        spaced.push(c.to_ascii_lowercase());
    }
    let words: Vec<_> = spaced.split(['_', '-', '.']).filter(|word| !word.is_empty()).collect();
    let Some(last) = words.last() else { return false };
    let is_plain = |word: &&str| PLAIN_WORDS.contains(word);
    let is_strong = |word: &&str| {
        SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
            && !(word.ends_with("token") && words.iter().any(is_plain))
    };
    let is_secret = words.iter().any(is_strong)
        || SECRET_WORDS.contains(last) && !words.iter().any(is_plain) && name != "PWD";
    is_secret && !PLAIN_LAST_WORDS.contains(last) && words[0] != "no"
}

fn mask_within(text: &str) -> String {
    let (mut masked, mut copied, mut at) = (String::new(), 0, 0);
    while at < text.len() {
        let length = text.as_bytes()[at..].iter().take_while(|&&byte| is_name_byte(byte)).count();
        let name = at..at + length;
        match (length > 0).then(|| secret_at(text, name.clone())).flatten() {
            Some(secret) if !secret.is_empty() => {
                masked.extend([&text[copied..secret.start], MASK]);
                (copied, at) = (secret.end, secret.end);
            }
            _ => at = name.end.max(at + 1),
        }
    }
    masked + &text[copied..]
}

/// The credential that this word is, or that it introduces.
fn secret_at(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let (name, rest) = (&text[word.clone()], &text[word.end..]);
    let start_of = |tail: &str| text.len() - tail.len();
    if name.len() >= MIN_TOKEN_BYTES && is_token(name) {
        return Some(word);
    }
    if let Some(address) = rest.strip_prefix("://") {
        let authority = address.split(|c: char| c.is_whitespace() || "?#\"'".contains(c)).next()?;
        // A password may hold a slash, but a path's `@` comes after a host that has no colon.
        let first_part = authority.split('/').next()?;
        let has_port = first_part.rsplit_once(':').is_some_and(|it| it.1.parse::<u16>().is_ok());
        let may_go_on = first_part.contains(':') && !first_part.contains('@') && !has_port;
        let user = if may_go_on { authority } else { first_part }.rfind('@')?;
        return Some(start_of(address)..start_of(address) + user);
    }
    if !is_secret_name(name) {
        return None;
    }
    // An option that starts the argument has all the rest for its value, whatever that holds.
    if word.start == 0 && name.starts_with('-') && rest.starts_with('=') {
        return Some(word.end + 1..text.len());
    }
    // JSON has a quote between the name and its colon.
    let after_name = rest.strip_prefix(['"', '\'']).unwrap_or(rest);
    let value = match after_name.trim_start().strip_prefix(['=', ':']) {
        Some(value) => value.trim_start_matches(' '),
        None if name.starts_with('-') && rest.starts_with(' ') => {
            Some(rest.trim_start()).filter(|value| !value.starts_with("--"))?
        }
        None => return None,
    };
    let scheme = SCHEMES
        .iter()
        .find(|it| value.get(..it.len()).is_some_and(|own| own.eq_ignore_ascii_case(it)));
    let value = &value[scheme.map_or(0, |scheme| scheme.len())..];
    if let Some(quote) = value.chars().next().filter(|c| "\"'".contains(*c)) {
        let inner = &value[1..];
        return Some(start_of(inner)..start_of(inner) + inner.find(quote).unwrap_or(inner.len()));
    }
    let is_query = text[..word.start].ends_with(['?', '&']);
    let ends = |c: char| c.is_whitespace() || is_query && c == '&';
    Some(start_of(value)..start_of(value) + value.find(ends).unwrap_or(value.len()))
}

/// Names such as `hf_model_checkpoint_path` start alike, but have no long run of mixed characters.
fn is_token(word: &str) -> bool {
    let is_random = |run: &str| {
        let has = |kind: fn(&u8) -> bool| run.as_bytes().iter().any(kind);
        run.len() >= 16 && (has(u8::is_ascii_uppercase) || has(u8::is_ascii_digit))
    };
    TOKEN_STARTS.iter().any(|start| word.starts_with(start))
        && word.split(['_', '-', '.']).any(is_random)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    fn masked(line: &str) -> String {
        masked_command(line.split('|')).join("|")
    }

    #[test]
    fn credentials_are_masked_wherever_they_stand() {
        for line in [
            "app|--token=§|--lr=3",
            "app|--hf-token|§|--steps|3",
            "app|-password|§",
            "app|--apiKey=§|--wandb_api_key=§|--API-KEY|§|--client-secret|§",
            "env|AWS_SECRET_ACCESS_KEY=§|PGPASSWORD=§|HF_TOKEN=§|python",
            "train|+logger.wandb.key=§|db.pass=§",
            "sh|-c|HF_TOKEN=§ python train.py --auth-token § --password '§' --lr 3",
            "app|--data=https://§@host/a|postgres://§@db:5432/x",
            "app|https://host/a?X-Amz-Signature=§&access_token=§&page=2",
            "curl|-H|Authorization: Bearer §",
            r#"app|--config={"api_key": "§", "lr": 3}"#,
        ] {
            let secret = if line.contains("://§") { "me:p/w@d" } else { "s3cr=t,é" };
            assert_eq!(masked(&line.replace('§', secret)), line.replace('§', MASK));
        }
        assert_eq!(masked("app|https://me:pw@host/a@b"), "app|https://***@host/a@b");
        assert_eq!(masked("app|--password=two words&more"), "app|--password=***");
        assert_eq!(masked(&format!("app|hf_{}", "aB3".repeat(11))), "app|***");
    }

    #[test]
    fn other_arguments_stay() {
        for line in [
            "train|--max-tokens=512|--tokenizer|gpt2|--eos-token|</s>|--pad_token_id=0",
            "app|--token-file|/run/t|--key-path=a.pem|--sort-key|loss|--no-auth|data",
            "app|--use-auth-token|--epochs|3|PWD=/home|keyboard=1|--monkey=2",
            "app|https://host:8080/models/a@main|hf_model_checkpoint_directory|token",
        ] {
            assert_eq!(masked(line), line);
        }
    }

    #[test]
    fn any_text_is_masked_without_a_fault() {
        let parts =
            ["--token", "key", "=", ":", " ", "://", "@", "/", "'", "\"", "é", "?", "&", "x"];
        let word = prop::collection::vec(prop::sample::select(parts.to_vec()), 0..12);
        let check = |words: Vec<Vec<&str>>| {
            let once = masked_command(words.iter().map(|parts| parts.concat()));
            prop_assert_eq!(masked_command(&once).len(), words.len());
            let secret = masked_command([format!("--token={}SECRET", words.concat().concat())]);
            prop_assert!(!secret[0].contains("SECRET"), "{secret:?}");
            Ok(())
        };
        TestRunner::deterministic().run(&prop::collection::vec(word, 0..4), check).unwrap();
    }
}
