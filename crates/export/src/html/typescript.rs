//! Generates `page/types.d.ts` from the types that are serialised into the page.
//!
//! The file is checked in, so that the page's type checker needs no Rust build. A test fails while
//! the file is stale, and rewrites it if `WARPLENS_UPDATE_TYPES` is set.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::process::Command;

use ts_rs::{Config, TS, TypeVisitor};
use warplens_testkit::{repository, succeed};

use super::report::Report;
use super::timeline::Drawing;

const TYPES: &str = "crates/export/page/types.d.ts";
const UPDATE: &str = "WARPLENS_UPDATE_TYPES=1 cargo test -p warplens-export --lib";

/// Collects the declaration of each type that it visits, and of all that those refer to.
struct Declarations {
    config: Config,
    by_name: BTreeMap<String, (TypeId, String)>,
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        // Numbers, strings and containers have no path, and need no declaration.
        if T::output_path().is_none() {
            return;
        }
        let (name, id) = (T::ident(&self.config), TypeId::of::<T::WithoutGenerics>());
        match self.by_name.insert(name.clone(), (id, T::decl(&self.config))) {
            None => T::visit_dependencies(self),
            Some((known, _)) => assert!(known == id, "two types are `{name}`; add a `ts(rename)`"),
        }
    }
}

fn generate() -> String {
    // `JSON.parse` makes a `number` of every integer.
    let config = Config::new().with_large_int("number").with_array_tuple_limit(0);
    let mut declarations = Declarations { config, by_name: BTreeMap::new() };
    declarations.visit::<Report>();
    declarations.visit::<Drawing>();
    let mut text =
        format!("// Generated from the Rust types that src/html serialises, by\n// {UPDATE}\n");
    for (_, declaration) in declarations.by_name.values() {
        text += &format!("\n{}\n", without_comments(declaration));
    }
    // A map may lack any key, and the type checker is to insist that the page allows for it.
    formatted(
        &text
            .replace("[key in string]", "[key in string]?")
            .replace("[key in number]", "[key in number]?"),
    )
}

/// Comments are left out, so that rewording one in Rust does not make the file stale.
fn without_comments(declaration: &str) -> String {
    let parts = declaration.split("\n/**");
    parts.map(|part| part.split_once("*/\n").map_or(part, |(_, code)| code)).collect()
}

fn formatted(text: &str) -> String {
    let input = tempfile::NamedTempFile::new().unwrap();
    fs::write(&input, text).unwrap();
    let mut prettier = Command::new(repository("crates/export/node_modules/.bin/prettier"));
    prettier.arg("--stdin-filepath").arg(repository(TYPES)).stdin(File::open(&input).unwrap());
    String::from_utf8(succeed(&mut prettier).stdout).unwrap()
}

#[test]
fn the_pages_types_are_up_to_date() {
    let (path, generated) = (repository(TYPES), generate());
    if std::env::var_os("WARPLENS_UPDATE_TYPES").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == generated, "{TYPES} is stale; run `{UPDATE}`");
}
