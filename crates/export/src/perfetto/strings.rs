//! Each label's text, written once and then referred to by number.

use rustc_hash::FxHashMap;
use warplens_analysis::Profile;
use warplens_analysis::timeline::{Kind, Label};

use super::proto::{Annotation, Interned, InternedData};
use crate::frame;

/// A label in numbers.
pub struct Spelling {
    pub category: u64,
    pub name: u64,
    pub annotations: Vec<Annotation>,
    /// The name of a slice's value.
    pub value_name: u64,
}

#[derive(Default)]
pub struct Strings {
    categories: Table,
    names: Table,
    keys: Table,
    values: Table,
    /// The value of each stack of each process. Their texts are long, and so are not kept.
    stacks: FxHashMap<(u32, u32), u64>,
}

#[derive(Default)]
struct Table {
    iids: FxHashMap<String, u64>,
    last_iid: u64,
    unwritten: Vec<Interned>,
}

impl Table {
    fn intern(&mut self, text: &str) -> u64 {
        self.iids.get(text).copied().unwrap_or_else(|| {
            let iid = self.add(text.into());
            self.iids.insert(text.into(), iid);
            iid
        })
    }

    fn add(&mut self, text: String) -> u64 {
        self.last_iid += 1;
        self.unwritten.push(Interned { iid: self.last_iid, text });
        self.last_iid
    }
}

impl Strings {
    pub fn spell(&mut self, profile: &Profile, label: &Label) -> Spelling {
        let (category, subject_name) = category(label.kind);
        let source = label.location.as_ref().map(|at| format!("{}:{}", at.file, at.line));
        let named = [
            (subject_name, label.subject.as_ref().filter(|_| label.kernel.is_none())),
            ("kernel", label.kernel.as_ref()),
            ("source", source.as_ref().or(label.address.as_ref())),
        ];
        let named = named.into_iter().filter_map(|(key, value)| Some((key, value?)));
        let facts = label.facts.iter().map(|(key, value)| (*key, value));
        let annotations = named.chain(facts).map(|(key, value)| Annotation {
            name_iid: self.keys.intern(key),
            string_value_iid: Some(self.values.intern(value)),
            ..Annotation::default()
        });
        let mut annotations: Vec<_> = annotations.collect();
        annotations.extend(label.stack.map(|stack| self.stack(profile, label.process, stack)));
        Spelling {
            annotations,
            category: self.categories.intern(category),
            name: self.names.intern(&label.name),
            value_name: self.keys.intern(if label.kind.is_on_device() {
                "bytes"
            } else if label.kind == Kind::Step {
                "step"
            } else {
                "payload"
            }),
        }
    }

    /// A stack is one text, with a line for each frame from the innermost.
    fn stack(&mut self, profile: &Profile, process: u32, stack: u32) -> Annotation {
        let iid = *self.stacks.entry((process, stack)).or_insert_with(|| {
            let lines: Vec<_> =
                profile.frames(process, stack).iter().map(frame::with_line).collect();
            self.values.add(lines.join("\n"))
        });
        let name_iid = self.keys.intern("stack");
        Annotation { name_iid, string_value_iid: Some(iid), ..Annotation::default() }
    }

    /// What has been interned since the last call.
    pub fn take_unwritten(&mut self) -> InternedData {
        let take = |table: &mut Table| std::mem::take(&mut table.unwritten);
        InternedData {
            event_categories: take(&mut self.categories),
            event_names: take(&mut self.names),
            debug_annotation_names: take(&mut self.keys),
            debug_annotation_string_values: take(&mut self.values),
        }
    }
}

/// With what the label's subject is.
fn category(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::Step | Kind::Critical => ("step", ""),
        Kind::Throttled => ("health", ""),
        Kind::Kernel => ("kernel", ""),
        Kind::Untimed => ("untimed", ""),
        Kind::Stall => ("stall", "kernels"),
        Kind::ToDevice | Kind::ToHost | Kind::OnDevice => ("copy", "variable"),
        Kind::Memset => ("memset", "variable"),
        Kind::Call => ("call", "variable"),
        Kind::Overhead => ("warplens", ""),
        Kind::Range => ("range", "domain"),
        Kind::Mark => ("mark", "domain"),
        Kind::AccData | Kind::AccCompute | Kind::AccImplicitWait | Kind::AccWait => {
            ("openacc", "function")
        }
        Kind::Initializing | Kind::Executing | Kind::Waiting | Kind::MemWait | Kind::Shutdown => {
            ("task", "task")
        }
    }
}
