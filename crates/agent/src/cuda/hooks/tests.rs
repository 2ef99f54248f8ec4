//! Checks the table against the newest `cuda.h`. `scripts/other-cuda-versions.txt` says which version
//! that is.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use warplens_testkit::{other_cuda_versions, succeed};

use super::*;
use crate::cuda::Hazard;

/// These take a stream, but put nothing on it that reads, writes or waits for the host.
const HARMLESS: [&str; 11] = [
    "cuStreamAttachMemAsync",
    "cuStreamCopyAttributes",
    "cuStreamIsCapturing",
    "cuStreamSetAttribute",
    "cuStreamUpdateCaptureDependencies",
    "cuMemMapArrayAsync",
    "cuGraphicsUnmapResources",
    "cuGreenCtxStreamCreate",
    "cuGreenCtxRecordEvent",
    "cuCtxRecordEvent",
    "cuThreadExchangeStreamCaptureMode",
];

/// Programs link to other symbols with each.
const DEFAULT_STREAMS: [&str; 2] =
    ["-UCUDA_API_PER_THREAD_DEFAULT_STREAM", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"];

fn header() -> PathBuf {
    other_cuda_versions().join("cu13/include/cuda.h")
}

fn is_hooked(symbol: &str) -> bool {
    find_hook(HOOKS, symbol.as_bytes()).is_some()
}

/// Each function's symbol and parameters.
fn declared(streams: &[&str]) -> BTreeMap<String, String> {
    let mut functions = BTreeMap::new();
    for stream in streams {
        let text = succeed(Command::new("cc").args(["-E", "-P", stream]).arg(header())).stdout;
        for declaration in String::from_utf8(text).unwrap().split(';') {
            if let Some((_, function)) = declaration.split_once("CUresult")
                && let Some((name, parameters)) = function.split_once('(')
                && name.trim().starts_with("cu")
            {
                functions.insert(name.trim().into(), parameters.into());
            }
        }
    }
    functions
}

#[test]
fn every_function_that_launches_copies_captures_or_waits_is_hooked() {
    let declared = declared(&DEFAULT_STREAMS);
    assert!(declared.contains_key("cuLaunchKernel_ptsz") && declared.len() > 500);
    // A name may not tell, so whatever acts on a stream must have been judged too.
    let matters = |(name, parameters): &(&String, &String)| {
        let is_harmless = name.contains("Get") || HARMLESS.iter().any(|it| name.starts_with(it));
        Hazard::of(name).is_some() || parameters.contains("CUstream ") && !is_harmless
    };
    let mut unknown: Vec<_> = declared.iter().filter(matters).map(|(name, _)| name).collect();
    unknown.retain(|name| !is_hooked(name));
    assert!(unknown.is_empty(), "add these to crates/agent/src/cuda/hooks/mod.rs: {unknown:#?}");
}

#[test]
fn every_row_names_the_argument_that_is_its_stream() {
    // These act on a stream, but put nothing into it.
    const ON_STREAM: [&str; 3] = ["cuStreamBegin", "cuStreamEnd", "cuStreamDestroy"];
    let declared = declared(&DEFAULT_STREAMS);
    for entry in HOOKS.iter().filter(|it| !matches!(it.class, Wait(_) | Poll(_))) {
        let symbol = entry.hook.symbol.to_str().unwrap();
        let Some(parameters) = declared.get(symbol) else { continue };
        let is_stream =
            |parameter: &str| parameter.contains("CUstream ") && !parameter.contains('*');
        let position = parameters.split(',').position(is_stream);
        let position = position.filter(|_| !ON_STREAM.iter().any(|it| symbol.starts_with(it)));
        let listed =
            if let At(listed) = entry.class.stream_argument() { Some(listed) } else { None };
        assert_eq!(listed, position, "{symbol}");
    }
}

/// A structure that is passed by value may go on the stack while registers are still free, so it
/// counts as if all six were taken.
#[test]
fn every_hook_passes_on_as_many_words_as_its_function_takes() {
    const WORDS: &str = "template <class... A> constexpr int words(CUresult (*)(A...)) {
          int large = ((sizeof(A) > 16 ? (sizeof(A) + 7) / 8 : 0) + ... + 0);
          int small = ((sizeof(A) > 16 ? 0 : (sizeof(A) + 7) / 8) + ... + 0);
          return large + (large && small < 6 ? 6 : small);
        }
        static_assert(words(cuLaunchKernel) == 11 && words(cuIpcOpenMemHandle) == 14);";
    let source = tempfile::Builder::new().suffix(".cpp").tempfile().unwrap();
    for stream in DEFAULT_STREAMS {
        let check = |name: String| {
            let words = find_hook(HOOKS, name.as_bytes())?.words;
            Some(format!("\nstatic_assert(words({name}) <= {words});"))
        };
        let checks: String = declared(&[stream]).into_keys().filter_map(check).collect();
        std::fs::write(&source, WORDS.to_owned() + &checks).unwrap();
        let mut compiler = Command::new("c++");
        compiler.args(["-std=c++17", "-fsyntax-only", "-w", stream, "-include"]);
        succeed(compiler.arg(header()).arg(source.path()));
    }
}
