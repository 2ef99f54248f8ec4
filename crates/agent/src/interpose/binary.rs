//! The imports and exports of loaded binaries, read from their memory.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};

use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};

const DT_NULL: usize = 0;
const DT_PLTRELSZ: usize = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;

#[repr(C)]
struct Relocation {
    offset: usize,
    info: usize,
    addend: isize,
}

/// Valid while the binary stays loaded, which the loader's lock sees to while it starts one.
pub struct Binary {
    path: *const c_char,
    bias: usize,
    segments: &'static [Elf64_Phdr],
}

/// Where a binary keeps the address of a function that it imports.
pub struct Slot<'a> {
    binary: &'a Binary,
    address: usize,
    may_be_lazy: bool,
}

/// Visits the loaded binaries in order of loading, until the answer is true.
fn any<Visit: FnMut(&dl_phdr_info) -> bool>(mut visit: Visit) -> bool {
    unsafe extern "C" fn call<Visit: FnMut(&dl_phdr_info) -> bool>(
        binary: *mut dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and `visit` is the closure given below.
        unsafe { (*visit.cast::<Visit>())(&*binary).into() }
    }
    // SAFETY: the closure outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call::<Visit>), (&raw mut visit).cast()) != 0 }
}

/// How many binaries the process has ever loaded.
pub fn loads() -> u64 {
    let mut loads = 0;
    any(|binary| {
        loads = binary.dlpi_adds;
        true
    });
    loads
}

pub fn any_is_named(matches: impl Fn(&[u8]) -> bool) -> bool {
    // SAFETY: the loader gives every binary a path.
    any(|binary| matches(unsafe { file_name(binary.dlpi_name) }))
}

/// It is empty for the program itself.
///
/// # Safety
/// `path` is a C string that outlives the result.
unsafe fn file_name<'a>(path: *const c_char) -> &'a [u8] {
    // SAFETY: see above.
    unsafe { CStr::from_ptr(path) }
        .to_bytes()
        .rsplit(|&byte| byte == b'/')
        .next()
        .unwrap_or_default()
}

pub fn loaded() -> Vec<Binary> {
    let mut binaries = Vec::new();
    any(|binary| {
        // SAFETY: the description has this many program headers.
        let segments = unsafe { slice::from_raw_parts(binary.dlpi_phdr, binary.dlpi_phnum.into()) };
        binaries.push(Binary { path: binary.dlpi_name, bias: binary.dlpi_addr as usize, segments });
        false
    });
    binaries
}

/// A library that the program was started with, by its file name. It calls no function, as any of
/// them may be a wrapper that is not ready yet.
pub fn started_with(name: &CStr) -> Option<Binary> {
    /// The starts of the loader's `link_map` and `r_debug`, as `link.h` has them.
    #[repr(C)]
    struct Link {
        bias: usize,
        path: *const c_char,
        dynamic: usize,
        next: *const Link,
    }
    #[repr(C)]
    struct Debug {
        version: c_int,
        first: *const Link,
    }
    unsafe extern "C" {
        static _r_debug: Debug;
    }
    // SAFETY: the libraries that a program starts with head the list and are never unloaded. The C
    // library's ELF header is at its bias.
    unsafe {
        let mut links = std::iter::successors(_r_debug.first.as_ref(), |link| link.next.as_ref());
        let link = links.find(|link| {
            let path =
                (0..).map(|index| link.path.add(index)).take_while(|at| at.read_volatile() != 0);
            let slash = path.filter(|at| at.read() as u8 == b'/').last();
            spells(slash.map_or(link.path, |slash| slash.add(1)), name)
        })?;
        let header = &*(link.bias as *const libc::Elf64_Ehdr);
        let segments = (link.bias + header.e_phoff as usize) as *const Elf64_Phdr;
        Some(Binary {
            path: link.path,
            bias: link.bias,
            segments: slice::from_raw_parts(segments, header.e_phnum.into()),
        })
    }
}

/// Compares without `strcmp`. The reads are volatile so that the compiler does not call it either.
///
/// # Safety
/// `text` is a C string.
unsafe fn spells(text: *const c_char, name: &CStr) -> bool {
    let mut bytes = name.to_bytes_with_nul().iter().enumerate();
    // SAFETY: the comparison stops at the first NUL of either.
    bytes.all(|(index, &byte)| unsafe { text.add(index).read_volatile() } as u8 == byte)
}

impl Binary {
    pub fn file_name(&self) -> &[u8] {
        // SAFETY: the loader keeps the path for as long as the binary.
        unsafe { file_name(self.path) }
    }

    /// The slots of the functions that `select` knows by name.
    pub fn imports<T>(&self, select: fn(&'static CStr) -> Option<T>) -> Vec<(T, Slot<'_>)> {
        let Some((symbols, names)) = self.symbol_table() else { return Vec::new() };
        let mut slots = Vec::new();
        for (table, size) in [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)] {
            let Some((start, bytes)) = self.table(table).zip(self.entry(size)) else { continue };
            // SAFETY: the loader has just applied this table.
            let relocations: &[Relocation] =
                unsafe { slice::from_raw_parts(start, bytes / size_of::<Relocation>()) };
            for relocation in relocations.iter().filter(|it| it.info >> 32 != 0 && it.addend == 0) {
                // SAFETY: a relocation names a symbol of the table, and that a C string.
                let (symbol, name) = unsafe {
                    let symbol = &*symbols.add(relocation.info >> 32);
                    (symbol, CStr::from_ptr(names.add(symbol.st_name as usize)))
                };
                let address = self.bias.wrapping_add(relocation.offset);
                let slot = Slot { binary: self, address, may_be_lazy: table == DT_JMPREL };
                slots.extend(select(name).filter(|_| symbol.st_shndx == 0).zip(Some(slot)));
            }
        }
        slots
    }

    pub fn exports(&self) -> impl Iterator<Item = (&CStr, usize)> {
        // SAFETY: a symbol's name is a C string.
        self.definitions().map(|(name, address)| (unsafe { CStr::from_ptr(name) }, address))
    }

    /// The address of one export. It calls no function, like [`started_with`].
    pub fn export(&self, name: &CStr) -> Option<usize> {
        // SAFETY: a symbol's name is a C string.
        self.definitions().find(|&(own, _)| unsafe { spells(own, name) }).map(|found| found.1)
    }

    fn definitions(&self) -> impl Iterator<Item = (*const c_char, usize)> {
        let table = self.symbol_table().zip(self.symbol_count());
        table.into_iter().flat_map(move |((symbols, names), count)| {
            // SAFETY: the table has this many symbols.
            let symbols = unsafe { slice::from_raw_parts(symbols, count) };
            symbols.iter().filter(|symbol| symbol.st_shndx != 0).map(move |symbol| {
                let name = names.wrapping_add(symbol.st_name as usize);
                (name, self.bias.wrapping_add(symbol.st_value as usize))
            })
        })
    }

    fn symbol_table(&self) -> Option<(*const Elf64_Sym, *const c_char)> {
        self.table(DT_SYMTAB).zip(self.table(DT_STRTAB))
    }

    /// Only the hash table tells where the symbols end.
    fn symbol_count(&self) -> Option<usize> {
        // SAFETY: both kinds of table are read as the loader reads them.
        unsafe {
            let Some(table) = self.table::<u32>(DT_GNU_HASH) else {
                return Some(*self.table::<u32>(DT_HASH)?.add(1) as usize);
            };
            let [buckets, first, bloom_words] = [0, 1, 2].map(|index| *table.add(index) as usize);
            let buckets = slice::from_raw_parts(table.add(4 + 2 * bloom_words), buckets);
            let last_chain = (*buckets.iter().max()? as usize).checked_sub(first)?;
            let chains = buckets.as_ptr_range().end;
            (last_chain..).find(|&index| *chains.add(index) & 1 == 1).map(|last| first + last + 1)
        }
    }

    fn entry(&self, tag: usize) -> Option<usize> {
        let dynamic = self.segments_of(libc::PT_DYNAMIC).next()?.1;
        // SAFETY: the segment is loaded, and is a list of tags and values.
        let entries: &[[usize; 2]] =
            unsafe { slice::from_raw_parts(dynamic.start as *const _, dynamic.len() / 16) };
        let mut entries = entries.iter().take_while(|entry| entry[0] != DT_NULL);
        entries.find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// The loader has relocated the entry, unless the segment is read-only.
    fn table<T>(&self, tag: usize) -> Option<*const T> {
        let value = self.entry(tag)?;
        let mut addresses = [value, value.wrapping_add(self.bias)].into_iter();
        addresses.find(|&address| self.has(address, libc::PF_R)).map(|address| address as *const T)
    }

    /// Their flags and addresses.
    fn segments_of(&self, kind: u32) -> impl Iterator<Item = (u32, Range<usize>)> {
        self.segments.iter().filter(move |segment| segment.p_type == kind).map(|segment| {
            let start = self.bias.wrapping_add(segment.p_vaddr as usize);
            (segment.p_flags, start..start + segment.p_memsz as usize)
        })
    }

    fn has(&self, address: usize, flag: u32) -> bool {
        let mut segments = self.segments_of(libc::PT_LOAD);
        segments.any(|(flags, range)| flags & flag != 0 && range.contains(&address))
    }
}

impl Slot<'_> {
    fn word(&self) -> Option<&AtomicUsize> {
        let is_data = self.address.is_multiple_of(8) && self.binary.has(self.address, libc::PF_W);
        // SAFETY: the address is aligned, and in a loaded segment.
        is_data.then(|| unsafe { AtomicUsize::from_ptr(self.address as *mut usize) })
    }

    /// Until its first call, a lazy slot leads to its own binary's stub.
    pub fn leads_to(&self, only_definition: usize) -> bool {
        self.word().map(|word| word.load(Ordering::Relaxed)).is_some_and(|target| {
            target == only_definition || self.may_be_lazy && self.binary.has(target, libc::PF_X)
        })
    }

    pub fn redirect(&self, function: usize) {
        let Some(word) = self.word() else { return };
        // SAFETY: takes no pointer.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page = |address: usize| address / page_bytes * page_bytes;
        // The loader has made the whole pages of this part read-only.
        let mut sealed = self.binary.segments_of(libc::PT_GNU_RELRO);
        let is_sealed =
            sealed.any(|(_, it)| (page(it.start)..page(it.end)).contains(&self.address));
        // SAFETY: the page is the binary's data, and stays readable throughout.
        let protect = |flags| unsafe { libc::mprotect(page(self.address) as _, page_bytes, flags) };
        if !is_sealed || protect(libc::PROT_READ | libc::PROT_WRITE) == 0 {
            word.store(function, Ordering::Release);
        }
        if is_sealed {
            protect(libc::PROT_READ);
        }
    }
}
