//! Folded stacks, which `flamegraph.pl`, inferno and speedscope read.
//!
//! A line such as `main (train.py:30);aten::mm;sgemm 5000` gives a stack's frames, outermost first,
//! and its nanoseconds.

use std::collections::BTreeMap;
use std::io::{self, Write};

use warplens_analysis::Profile;
use warplens_analysis::origins::Weight;

use crate::frame;

/// Writes a line for each distinct stack, in the order of their text.
pub fn folded(profile: &Profile, weight: Weight, out: &mut dyn Write) -> io::Result<()> {
    let mut processes = BTreeMap::<u32, BTreeMap<String, u64>>::new();
    for stack in profile.folded_stacks(weight) {
        let frames: Vec<_> =
            stack.frames.iter().map(|it| without_separators(&frame::with_line(it))).collect();
        let total =
            processes.entry(stack.process).or_default().entry(frames.join(";")).or_default();
        *total = total.saturating_add(stack.time_ns);
    }
    for (process, stacks) in &processes {
        let root = if processes.len() > 1 { format!("process {process};") } else { String::new() };
        for (frames, time_ns) in stacks {
            writeln!(out, "{root}{frames} {time_ns}")?;
        }
    }
    out.flush()
}

/// The format has no escapes, so a character that would end a frame or a line is replaced.
fn without_separators(name: &str) -> String {
    let replace = |character| match character {
        ';' => ',',
        '\u{2028}' | '\u{2029}' => ' ',
        _ if char::is_control(character) => ' ',
        _ => character,
    };
    name.chars().map(replace).collect()
}
