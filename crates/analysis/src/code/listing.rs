//! A kernel's PTX, each instruction with the source line that its counts go to.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use warplens_ptx::analysis::LineTable;
use warplens_ptx::{Function, Statement};

use crate::source::{self, Location};

#[derive(Debug)]
pub struct PtxLine {
    pub text: String,
    pub location: Option<Location>,
}

/// The kernel, then what it calls, without declarations and debug directives.
pub fn of(text: &str) -> Option<Vec<PtxLine>> {
    let module = warplens_ptx::parse(text).ok()?.module;
    let files = module.files().map(|file| (file.index, file.path().into())).collect();
    let mut functions: Vec<_> = module.functions().filter(|it| it.body.is_some()).collect();
    functions.sort_by_key(|function| !function.is_kernel);
    Some(functions.into_iter().flat_map(|function| lines(function, &files)).collect())
}

fn lines(function: &Function, files: &FxHashMap<u32, Arc<str>>) -> Vec<PtxLine> {
    let keyword = if function.is_kernel { ".entry" } else { ".func" };
    let mut lines = vec![PtxLine { text: format!("{keyword} {}", function.name), location: None }];
    let table = LineTable::new(function);
    for (position, statement) in function.statements().iter().enumerate() {
        lines.push(match statement {
            Statement::Instruction(instruction) => {
                let frames = table.lines_at(position).filter_map(|frame| {
                    Some(Location::new(files.get(&frame.file)?.clone(), frame.line))
                });
                let text = format!("  {};", function.display(instruction));
                PtxLine { text, location: source::editable(frames) }
            }
            Statement::Label(label) => {
                PtxLine { text: format!("{}:", function[*label]), location: None }
            }
            _ => continue,
        });
    }
    lines
}
