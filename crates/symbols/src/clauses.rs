//! The variables that a directive's text lists.

use warplens_gomp::MapKind;

use crate::statement::arguments;

/// What a clause and its slots have in common, whichever directive it is on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Upload,
    Download,
    Both,
    Neither,
}

impl Effect {
    pub const ALL: [Self; 4] = [Self::Upload, Self::Download, Self::Both, Self::Neither];

    pub fn of_slot(kind: MapKind) -> Self {
        match (kind.uploads(), kind.downloads()) {
            (true, true) => Self::Both,
            (true, false) => Self::Upload,
            (false, true) => Self::Download,
            (false, false) => Self::Neither,
        }
    }

    fn of_clause(clause: &str) -> Option<Self> {
        let older = clause
            .strip_prefix("present_or_")
            .or_else(|| clause.strip_prefix('p').filter(|rest| rest.starts_with('c')));
        match older.unwrap_or(clause) {
            "copy" => Some(Self::Both),
            "copyin" | "device" | "firstprivate" => Some(Self::Upload),
            "copyout" | "self" | "host" => Some(Self::Download),
            "create" | "present" | "delete" => Some(Self::Neither),
            _ => None,
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct Item {
    /// Without the section's bounds, as in `mesh->points`.
    pub name: String,
    pub effect: Effect,
    /// Neither a section nor a member.
    pub is_whole: bool,
}

pub fn items(mut text: &str) -> Vec<Item> {
    let mut items = Vec::new();
    while let Some((before, inside)) = text.split_once('(') {
        let Some((parts, rest)) = arguments(inside) else { break };
        let clause = before.trim_end().rsplit([' ', '\t', ',']).next().unwrap_or_default();
        if let Some(effect) = Effect::of_clause(clause) {
            items.extend(parts.into_iter().map(|part| item(part, effect)));
        }
        text = rest;
    }
    items
}

fn item(text: &str, effect: Effect) -> Item {
    let text: String = text.split_whitespace().collect();
    let text = ["readonly:", "zero:"].iter().fold(&*text, |t, m| t.trim_start_matches(m));
    let (mut end, mut depth) = (0, 0usize);
    for (index, c) in text.char_indices() {
        match c {
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 => end = index + c.len_utf8(),
            _ => {}
        }
    }
    let is_whole = text.chars().all(|c| c.is_alphanumeric() || c == '_');
    Item { name: text[..end].into(), effect, is_whole }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_clauses_give_their_variables_in_order() {
        let text =
            " parallel if(f(a, b)) pcopyin(readonly: a[0:n], s[i].v[:m]) self copy (c(1:2, :))";
        let found: Vec<_> = items(text).into_iter().map(|item| (item.name, item.effect)).collect();
        let expected = [("a", Effect::Upload), ("s[i].v", Effect::Upload), ("c", Effect::Both)];
        assert_eq!(found, expected.map(|(name, effect)| (name.to_string(), effect)));
        assert_eq!(items("data copy(a[0:"), []);
    }
}
