//! An executable or library on disk.

use std::fs::File;
use std::path::Path;

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, ReadCache};

use crate::dwarf::Dwarf;

pub struct Binary {
    pub dwarf: Option<Dwarf>,
    /// Start, end and name, in order.
    symbols: Vec<(u64, u64, Box<str>)>,
}

impl Binary {
    /// Absent unless it is the very file that was stamped.
    pub fn open(path: &Path, stamp: u64) -> Option<Self> {
        if !path.is_file() || crate::live::stamp(path) != stamp {
            return None;
        }
        let data = &ReadCache::new(File::open(path).ok()?);
        let file = ElfFile64::<Endianness, _>::parse(data).ok()?;
        let section = |name: &str| file.section_by_name(name)?.data().ok();
        // Whole tables, since the cache would read each name by itself.
        let (names, symbols) = match section(".strtab") {
            Some(names) => (names, file.symbols()),
            None => (section(".dynstr").unwrap_or_default(), file.dynamic_symbols()),
        };
        let mut symbols: Vec<_> = symbols
            .filter(|symbol| symbol.is_definition() && symbol.size() > 0)
            .filter_map(|symbol| {
                let name = names.get(symbol.elf_symbol().st_name.get(file.endian()) as usize..)?;
                let name = std::ffi::CStr::from_bytes_until_nul(name).ok()?.to_string_lossy();
                Some((symbol.address(), symbol.address().checked_add(symbol.size())?, name.into()))
            })
            .collect();
        symbols.sort_unstable();
        Some(Self { dwarf: Dwarf::load(section), symbols })
    }

    /// The function or variable that holds an address, with its start and end.
    pub fn symbol(&self, offset: u64) -> Option<(u64, u64, &str)> {
        let after = self.symbols.partition_point(|symbol| symbol.0 <= offset);
        let (start, end, name) = self.symbols[..after].last()?;
        (offset < *end).then_some((*start, *end, name))
    }
}
