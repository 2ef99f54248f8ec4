//! `function:line`, from the runtime or else from the stack.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::{Mutex, PoisonError};

use warplens_acc::Report;
use warplens_symbols::{CallSite, Catalog, live};

#[derive(Default)]
struct Labels {
    catalog: Catalog,
    by_stack: BTreeMap<Vec<usize>, CString>,
}

static LABELS: Mutex<Option<Labels>> = Mutex::new(None);

pub fn of(report: &Report) -> CString {
    match (report.function.or(report.file), report.line) {
        (Some(function), Some(line)) => text(format!("{}:{line}", function.to_string_lossy())),
        (Some(function), None) => function.into(),
        (None, _) => of_caller(),
    }
}

pub fn of_caller() -> CString {
    let stack = live::stack();
    let mut labels = LABELS.lock().unwrap_or_else(PoisonError::into_inner);
    let Labels { catalog, by_stack } = labels.get_or_insert_default();
    let label = by_stack.entry(stack).or_insert_with_key(|stack| {
        // The first frame is this library's, whatever its file is called.
        let frames: Vec<_> = live::locate(stack).into_iter().map(|(frame, _)| frame).collect();
        let foreign = frames.iter().position(|frame| frame.path != frames[0].path).unwrap_or(0);
        text(catalog.caller(&frames[foreign..]).map_or("OpenACC".into(), |(_, place)| spell(place)))
    });
    label.clone()
}

fn spell(place: CallSite) -> String {
    match (place.function, place.line) {
        (Some(function), Some((_, line))) => format!("{function}:{line}"),
        (None, Some((file, line))) => format!("{file}:{line}"),
        (Some(function), None) => format!("{function}:{}", place.address),
        (None, None) => place.address,
    }
}

fn text(label: String) -> CString {
    CString::new(label).unwrap_or_default()
}
