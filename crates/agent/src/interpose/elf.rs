//! Reads and writes the dynamic tables of a loaded object, in its memory.

use std::ffi::{CStr, c_char};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, slice};

use libc::Elf64_Sym;
use warplens_symbols::live::LoadedObject;

const DT_NULL: usize = 0;
const DT_NEEDED: usize = 1;
const DT_PLTRELSZ: usize = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_SONAME: usize = 14;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const STT_FUNC: u8 = 2;

#[repr(C)]
struct Relocation {
    offset: usize,
    info: usize,
    addend: isize,
}

/// An object that has a dynamic symbol table.
#[derive(Clone, Copy)]
pub struct Elf<'a> {
    pub object: LoadedObject<'a>,
    symbols: *const Elf64_Sym,
    names: *const c_char,
}

/// A function that an object exports, or a word in which the loader has put an imported address.
pub struct Symbol {
    pub name: *const c_char,
    pub address: usize,
    /// Where the address is kept: in the symbol's entry, or in the import's slot.
    pub word: usize,
}

impl Symbol {
    pub fn name(&self) -> &CStr {
        // SAFETY: a symbol's name is a C string, in an object that the caller keeps loaded.
        unsafe { CStr::from_ptr(self.name) }
    }
}

impl<'a> Elf<'a> {
    pub fn of(object: LoadedObject<'a>) -> Option<Self> {
        Some(Self { object, symbols: table(object, DT_SYMTAB)?, names: table(object, DT_STRTAB)? })
    }

    /// Its file name and its `SONAME`.
    pub fn own_names(&self) -> impl Iterator<Item = &'a [u8]> {
        std::iter::once(self.object.file_name()).chain(self.strings(DT_SONAME))
    }

    /// The names of the libraries that it is linked with.
    pub fn needed(&self) -> impl Iterator<Item = &'a [u8]> {
        self.strings(DT_NEEDED)
    }

    fn strings(&self, tag: usize) -> impl Iterator<Item = &'a [u8]> {
        // SAFETY: the value of these tags is the offset of a C string among the names.
        entries(self.object, tag).map(|at| unsafe { CStr::from_ptr(self.names.add(at)) }.to_bytes())
    }

    /// The functions that it defines. Listing them calls no function of the C library.
    pub fn exports(&self) -> impl Iterator<Item = Symbol> {
        // SAFETY: the table has this many symbols.
        let symbols =
            unsafe { slice::from_raw_parts(self.symbols, self.symbol_count().unwrap_or(0)) };
        let functions =
            symbols.iter().filter(|it| it.st_shndx != 0 && it.st_info & 0xf == STT_FUNC);
        functions.map(|symbol| Symbol {
            name: self.names.wrapping_add(symbol.st_name as usize),
            address: self.object.bias.wrapping_add(symbol.st_value as usize),
            word: (&raw const symbol.st_value).addr(),
        })
    }

    /// The slots that the loader fills with a symbol's address, each with what it holds now.
    pub fn imports(&self) -> impl Iterator<Item = Symbol> {
        let relocations = |(start, size)| {
            let (start, bytes) =
                table(self.object, start).zip(entries(self.object, size).next())?;
            // SAFETY: the loader has applied this table.
            Some(unsafe {
                slice::from_raw_parts::<Relocation>(start, bytes / size_of::<Relocation>())
            })
        };
        let all =
            [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)].into_iter().filter_map(relocations);
        let is_import =
            |it: &&Relocation| it.info >> 32 != 0 && it.addend == 0 && it.offset.is_multiple_of(8);
        all.flatten().filter(is_import).filter_map(|relocation| {
            let word = self.object.bias.wrapping_add(relocation.offset);
            // SAFETY: a relocation names a symbol of the table, and the word is aligned and loaded.
            self.object.contains(word).then(|| unsafe {
                let name =
                    self.names.add((*self.symbols.add(relocation.info >> 32)).st_name as usize);
                Symbol { name, address: (word as *const usize).read_volatile(), word }
            })
        })
    }

    /// Only the hash table tells where the symbols end.
    fn symbol_count(&self) -> Option<usize> {
        // SAFETY: both kinds of table are read as the loader reads them.
        unsafe {
            let Some(hash) = table::<u32>(self.object, DT_GNU_HASH) else {
                return Some(*table::<u32>(self.object, DT_HASH)?.add(1) as usize);
            };
            let [buckets, first, bloom_words] = [0, 1, 2].map(|index| *hash.add(index) as usize);
            let buckets = slice::from_raw_parts(hash.add(4 + 2 * bloom_words), buckets);
            let last_chain = (*buckets.iter().max()? as usize).checked_sub(first)?;
            let chains = buckets.as_ptr_range().end;
            (last_chain..).find(|&index| *chains.add(index) & 1 == 1).map(|last| first + last + 1)
        }
    }

    /// Stores a value in each [`Symbol::word`] of this object, even where that is read-only.
    pub fn write(&self, words: &[(usize, usize)]) -> io::Result<()> {
        // SAFETY: takes no pointer.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page_of = |address: usize| address / page_bytes * page_bytes;
        for words in words.chunk_by(|a, b| page_of(a.0) == page_of(b.0)) {
            let (page, usual) = (page_of(words[0].0), self.protection(words[0].0, page_of));
            // SAFETY: the page is the object's, and never allows less than it usually does.
            let protect = |flags| unsafe { libc::mprotect(page as _, page_bytes, flags) == 0 };
            let is_writable = usual & libc::PROT_WRITE != 0;
            if !is_writable && !protect(usual | libc::PROT_WRITE) {
                write_as_debugger(words)?;
                continue;
            }
            for &(word, value) in words {
                // SAFETY: the word is aligned, and is writable by now.
                unsafe { AtomicUsize::from_ptr(word as *mut usize) }
                    .store(value, Ordering::Release);
            }
            if !is_writable {
                protect(usual);
            }
        }
        Ok(())
    }

    /// The `PROT_*` flags that the loader has left on the page of an address.
    fn protection(&self, address: usize, page_of: impl Fn(usize) -> usize) -> i32 {
        let mut sealed = self.object.segments(libc::PT_GNU_RELRO);
        if sealed.any(|(_, it)| (page_of(it.start)..page_of(it.end)).contains(&address)) {
            return libc::PROT_READ;
        }
        let flags = self.object.flags_at(address).unwrap_or(0);
        let allow = |flag, protection| if flags & flag != 0 { protection } else { 0 };
        libc::PROT_READ | allow(libc::PF_W, libc::PROT_WRITE) | allow(libc::PF_X, libc::PROT_EXEC)
    }
}

/// A symbol table may share its page with code, and SELinux or systemd may forbid writable code.
fn write_as_debugger(words: &[(usize, usize)]) -> io::Result<()> {
    let memory = std::fs::File::options().write(true).open("/proc/self/mem")?;
    words
        .iter()
        .try_for_each(|&(word, value)| memory.write_all_at(&value.to_ne_bytes(), word as u64))
}

/// The values of the dynamic section's entries that have a tag.
fn entries(object: LoadedObject, tag: usize) -> impl Iterator<Item = usize> {
    let section = object.segments(libc::PT_DYNAMIC).next().map_or(&[][..], |(_, range)| {
        // SAFETY: the segment is loaded, and is a list of tags and values.
        unsafe { slice::from_raw_parts(range.start as *const [usize; 2], range.len() / 16) }
    });
    let entries = section.iter().take_while(|entry| entry[0] != DT_NULL);
    entries.filter(move |entry| entry[0] == tag).map(|entry| entry[1])
}

/// The loader has added the bias to a table's address, unless the dynamic section is read-only.
fn table<T>(object: LoadedObject, tag: usize) -> Option<*const T> {
    let value = entries(object, tag).next()?;
    let mut addresses = [value, value.wrapping_add(object.bias)].into_iter();
    addresses.find(|&address| object.contains(address)).map(|address| address as *const T)
}

#[cfg(test)]
mod tests {
    use warplens_symbols::live;

    use super::*;

    #[test]
    fn the_programs_import_of_a_function_holds_what_the_c_library_exports() {
        let address = std::hint::black_box(libc::getppid as *const () as usize);
        let find = |symbol: Symbol| (symbol.name() == c"getppid").then_some(symbol.address);
        let found = live::with_objects(|objects| {
            let all: Vec<_> = objects.iter().copied().filter_map(Elf::of).collect();
            let libc = all.iter().find(|it| it.own_names().any(|name| name == b"libc.so.6"))?;
            let is_needed = all[0].needed().any(|name| name == b"libc.so.6");
            Some((is_needed, all[0].imports().find_map(find)?, libc.exports().find_map(find)?))
        });
        assert_eq!(found.flatten(), Some((true, address, address)));
    }
}
