//! Domains and registered strings. A handle is the address of its text, which is never freed, so
//! it needs no lock to use and stays good in a forked child.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use twox_hash::XxHash3_64;

use super::memory::Memory;

const SEAL: usize = 0x776c_5f6e_7674_7821;

#[repr(C)]
pub struct Handle {
    /// Tells a handle from whatever else a pointer may lead to.
    seal: usize,
    pub digest: u64,
    pub text: &'static str,
}

impl Handle {
    #[inline(always)]
    pub fn at(address: usize, memory: &mut Memory) -> Option<&'static Self> {
        let is_sealed =
            memory.bytes(address, size_of::<usize>())? == (address ^ SEAL).to_ne_bytes();
        // SAFETY: only `Handles::address` seals anything, and it leaks what it seals.
        is_sealed.then(|| unsafe { &*(address as *const Self) })
    }
}

/// One handle for each text, however often it is registered.
#[derive(Default)]
pub struct Handles(Mutex<FxHashMap<&'static str, usize>>);

impl Handles {
    pub(super) fn address(&self, text: String) -> usize {
        let mut known = self.0.lock();
        if let Some(&address) = known.get(text.as_str()) {
            return address;
        }
        let text: &str = text.leak();
        let digest = XxHash3_64::oneshot(text.as_bytes());
        let handle = Box::leak(Box::new(Handle { seal: 0, digest, text }));
        let address = &raw mut *handle as usize;
        handle.seal = address ^ SEAL;
        *known.entry(text).or_insert(address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_has_one_handle_and_other_memory_is_no_handle() {
        let (handles, mut memory) = (Handles::default(), Memory::new());
        let address = handles.address("solver".into());
        assert_eq!(handles.address("solver".into()), address);
        assert_eq!(Handle::at(address, &mut memory).map(|it| it.text), Some("solver"));
        assert!(Handle::at(address + 8, &mut memory).is_none());
    }
}
