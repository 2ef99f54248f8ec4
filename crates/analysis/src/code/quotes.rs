//! Saves the source files that a recording names, and quotes from them.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::source::is_library;
use crate::{Location, Profile};

pub fn keep_sources(profile: &mut Profile) {
    let Profile { manifest, traces, kernels, findings, sources, .. } = profile;

    // The most wanted first, as the room is limited.
    let found = findings.iter().flat_map(|it| it.location.iter().chain(&it.other_locations));
    let mut paths: Vec<Arc<str>> = found.map(|location| location.file.clone()).collect();
    let counted = kernels.iter().flat_map(|kernel| &kernel.metrics);
    let counted = counted.flat_map(|metrics| metrics.lines.keys().flatten());
    let mut others = sources.look_up(traces);
    others.extend(counted.map(|location| location.file.clone()));
    others.sort_by_cached_key(|path| is_library(path));
    paths.append(&mut others);
    let mut seen = FxHashSet::default();
    paths.retain(|path| seen.insert(path.clone()));

    let from_agent = traces.iter().map(|trace| trace.process.start_unix_ns).min();
    let run_unix_ns = from_agent.or(manifest.as_ref().map(|manifest| manifest.start_unix_ns));
    sources.keep(&paths, run_unix_ns.unwrap_or(u64::MAX));

    let saved = paths.iter().filter_map(|path| Some((path, &sources.text(path)?.text)));
    let files: FxHashMap<_, Vec<_>> =
        saved.map(|(path, text)| (path, text.lines().collect())).collect();
    let quote = |location: &mut Location| {
        let index = location.line.wrapping_sub(1) as usize;
        let lines = files.get(&location.file);
        location.quote = lines.map(|lines| lines.get(index).map_or("", |line| line.trim()).into());
    };
    for finding in findings {
        finding.location.iter_mut().chain(&mut finding.other_locations).for_each(quote);
    }
    for metrics in kernels.iter_mut().flat_map(|kernel| &mut kernel.metrics) {
        let mut lines = Vec::from_iter(std::mem::take(&mut metrics.lines));
        lines.iter_mut().flat_map(|(location, _)| location).for_each(quote);
        metrics.lines.extend(lines);
    }
}
