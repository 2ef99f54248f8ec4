//! The lines and names behind a recording's addresses, and the text of those lines. They are kept
//! in the recording once known, as the program is likely to be edited and rebuilt.

use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use serde::Serialize;
use warplens_gomp::MapKind;
use warplens_record::data::{Caller, CallerId, Move, ReturnAddress, SOURCES_FILE, Variable};
use warplens_record::{Direction, check_size_limit};
use warplens_symbols::{Address, Catalog, Language};

use super::copy_site::cuda_totals;
use super::texts::{SourceText, Texts};
use crate::source::Location;
use crate::trace::Trace;

#[derive(Default)]
pub struct Origin {
    pub location: Option<Location>,
    /// Its address, if it has no name.
    pub function: Option<String>,
    pub address: Option<String>,
    slots: Vec<warplens_symbols::Variable>,
    arguments: [Option<String>; 2],
    /// The caller's binary, and its bias.
    binary: Option<(Address, u64)>,
}

impl Origin {
    pub fn is_fortran(&self) -> bool {
        self.location.as_ref().is_some_and(|at| Language::of(&at.file) == Language::Fortran)
    }

    /// What an allocation there is assigned to.
    pub fn allocated(&self) -> Option<String> {
        self.arguments[0].clone()
    }

    pub fn is_implicit(&self, moved: &Move) -> bool {
        match moved.variable {
            Variable::Slot(slot) => {
                self.slots.get(slot as usize).map_or(moved.implicit, |slot| slot.is_implicit)
            }
            _ => moved.implicit,
        }
    }
}

pub struct Sources {
    path: PathBuf,
    known: Mutex<Known>,
    texts: Texts,
    /// Says why what was looked up could not be saved.
    pub failure: Option<String>,
}

/// The file's contents. Each part is read by itself, and passes over the other's fields.
#[derive(Serialize)]
struct Kept<'a> {
    #[serde(flatten)]
    catalog: &'a Catalog,
    #[serde(flatten)]
    texts: &'a Texts,
}

struct Known {
    catalog: Catalog,
    origins: FxHashMap<(u32, Option<CallerId>), Arc<Origin>>,
}

impl Sources {
    pub fn open(directory: &Path) -> Self {
        let path = directory.join(SOURCES_FILE);
        let json = std::fs::read(&path).unwrap_or_default();
        let catalog = serde_json::from_slice(&json).unwrap_or_default();
        let known = Mutex::new(Known { catalog, origins: FxHashMap::default() });
        Self {
            path,
            known,
            failure: None,
            texts: serde_json::from_slice(&json).unwrap_or_default(),
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Looks up all that the views of constructs and data motion will need, and returns the files.
    pub fn look_up(&self, traces: &[Trace]) -> Vec<Arc<str>> {
        for trace in traces {
            for (_, construct) in &trace.motion.constructs {
                self.origin(trace, Some(construct.caller));
            }
            trace.motion.moves.iter().for_each(|(_, moved)| _ = self.moved(trace, moved));
            cuda_totals(trace).into_keys().for_each(|site| _ = self.copied(trace, site));
        }
        let known = self.known();
        let locations = known.origins.values().flat_map(|origin| &origin.location);
        locations.map(|location| location.file.clone()).collect()
    }

    /// Looks up all that findings about copies and allocations may need besides.
    pub fn look_up_buffers(&self, trace: &Trace) {
        trace.motion.memory.iter().for_each(|it| _ = self.origin(trace, it.change.caller()));
        for copy in &trace.motion.copies {
            let origin = self.origin(trace, copy.caller);
            self.variable(trace, &origin, copy.purpose.variable(), copy.direction, Some(copy.host));
        }
    }

    /// Writes down what was looked up, and the text of these files, unless the recording is
    /// read-only.
    pub fn keep(&mut self, files: &[Arc<str>], run_unix_ns: u64) {
        let has_new_text =
            self.texts.add(&Vec::from_iter(files.iter().map(|file| &**file)), run_unix_ns);
        let known = self.known();
        let kept = Kept { catalog: &known.catalog, texts: &self.texts };
        let is_new = has_new_text || kept.catalog.has_grown();
        let error = is_new.then(|| save(&self.path, &kept).err()).flatten();
        drop(known);
        let is_read_only =
            |it: &io::Error| matches!(it.kind(), PermissionDenied | ReadOnlyFilesystem);
        self.failure = error.filter(|error| !is_read_only(error)).map(|error| {
            format!(
                "Source lines could not be saved in {} ({error}): report again before the program changes.",
                self.path.display()
            )
        });
    }

    pub fn text(&self, path: &str) -> Option<&SourceText> {
        self.texts.texts.get(path)
    }

    pub fn origin(&self, trace: &Trace, caller: Option<CallerId>) -> Arc<Origin> {
        let Known { catalog, origins } = &mut *self.known();
        let resolve = || match trace.motion.callers.get(&caller?)? {
            &Caller::Source { file, function, line } => Some(Origin {
                location: file
                    .zip(line)
                    .map(|(file, line)| Location::new(trace.names.shared(file), line)),
                function: function.map(|function| trace.names.text(function).into()),
                ..Origin::default()
            }),
            Caller::Stack { frames, slots, outlined } => {
                from_stack(catalog, trace, frames, slots, *outlined)
            }
        };
        let entry = origins.entry((trace.number, caller));
        entry.or_insert_with(|| Arc::new({ resolve }().unwrap_or_default())).clone()
    }

    pub fn moved(&self, trace: &Trace, moved: &Move) -> (Arc<Origin>, Option<String>) {
        let origin = self.origin(trace, Some(moved.caller));
        let name = self.variable(trace, &origin, Some(moved.variable), moved.direction, moved.host);
        (origin, name)
    }

    /// Without a variable, the caller is a CUDA call, whose argument is taken.
    pub fn variable(
        &self,
        trace: &Trace,
        origin: &Origin,
        variable: Option<Variable>,
        direction: Direction,
        host: Option<u64>,
    ) -> Option<String> {
        let named = match variable {
            Some(Variable::Slot(slot)) => {
                origin.slots.get(slot as usize).and_then(|s| s.name.clone())
            }
            Some(Variable::Named(name)) => Some(trace.names.text(name).into()),
            Some(Variable::Unknown) => None,
            None => origin.arguments[usize::from(direction == Direction::ToHost)].clone(),
        };
        named.or_else(|| {
            let (binary, bias) = origin.binary.as_ref()?;
            let address = Address { offset: host?.checked_sub(*bias)?, ..binary.clone() };
            self.known().catalog.static_variable(&address)
        })
    }
}

fn save(path: &Path, kept: &Kept) -> io::Result<()> {
    let json = serde_json::to_vec(kept)?;
    check_size_limit(json.len() as u64)?;
    crate::replace_file(path, |draft| draft.write_all(&json))
}

fn from_stack(
    catalog: &mut Catalog,
    trace: &Trace,
    frames: &[ReturnAddress],
    slots: &[u8],
    outlined: Option<u64>,
) -> Option<Origin> {
    let address = |frame: &ReturnAddress| Address {
        path: trace.names.text(frame.binary).into(),
        stamp: frame.stamp,
        offset: frame.offset,
    };
    let addresses: Vec<_> = frames.iter().map(address).collect();
    let (index, place) = catalog.caller(&addresses)?;
    let (frame, bias) = (&addresses[index], frames[index].bias);
    let kinds: Vec<_> = slots.iter().copied().map(MapKind).collect();
    let outlined = outlined.map(|outlined| outlined.wrapping_sub(bias));
    Some(Origin {
        slots: if kinds.is_empty() {
            Vec::new()
        } else {
            catalog.variables(frame, outlined, &kinds)
        },
        location: place.line.map(|(file, line)| Location::new(file.into(), line)),
        function: place.function.or_else(|| Some(place.address.clone())),
        address: Some(place.address),
        arguments: place.arguments,
        binary: Some((frame.clone(), bias)),
    })
}
