//! Lists the functions of the newest `cuda.h` that launch, copy, capture or wait, and that the agent
//! does not know. `scripts/other-cuda-versions.txt` says which version that is.

#[path = "../src/cuda/hazard.rs"]
mod hazard;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use hazard::Hazard;
use warplens_testkit::{other_cuda_versions, succeed};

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

fn is_wrapped(symbol: &str) -> bool {
    include_str!("../src/cuda/hooks.rs").split([' ', '\n', ';']).any(|word| word == symbol)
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
fn every_function_that_launches_copies_captures_or_waits_is_wrapped() {
    let declared = declared(&DEFAULT_STREAMS);
    assert!(declared.contains_key("cuLaunchKernel_ptsz") && declared.len() > 500);
    // A name may not tell, so whatever acts on a stream must have been judged too.
    let matters = |(name, parameters): &(&String, &String)| {
        let is_harmless = name.contains("Get") || HARMLESS.iter().any(|it| name.starts_with(it));
        Hazard::of(name).is_some_and(|hazard| hazard != Hazard::Shares)
            || parameters.contains("CUstream ") && !is_harmless
    };
    let mut unknown: Vec<_> = declared.iter().filter(matters).map(|(name, _)| name).collect();
    unknown.retain(|name| !is_wrapped(name));
    assert!(unknown.is_empty(), "add these to crates/agent/src/cuda/hooks.rs: {unknown:#?}");
}

/// A wrapper passes on eleven words, and would cut a structure short.
#[test]
fn every_wrapped_function_takes_only_what_a_wrapper_passes_on() {
    const FITS: &str = "#include <type_traits>
        template <class... A> constexpr bool fits(CUresult (*)(A...)) {
          return sizeof...(A) <= 11 && ((sizeof(A) <= 8 && !std::is_floating_point_v<A>) && ...);
        }
        static_assert(!fits(cuIpcOpenMemHandle));";
    let source = tempfile::Builder::new().suffix(".cpp").tempfile().unwrap();
    for stream in DEFAULT_STREAMS {
        let wrapped = declared(&[stream]).into_keys().filter(|name| is_wrapped(name));
        let checks: String =
            wrapped.map(|name| format!("\nstatic_assert(fits({name}));")).collect();
        std::fs::write(&source, FITS.to_owned() + &checks).unwrap();
        let mut compiler = Command::new("c++");
        compiler.args(["-std=c++17", "-fsyntax-only", "-w", stream, "-include"]);
        succeed(compiler.arg(header()).arg(source.path()));
    }
}
