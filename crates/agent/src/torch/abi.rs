//! PyTorch's C++ interface for observing operators.
//!
//! Its functions are exported, but the fields that an observer needs are read by inline code, so
//! their places depend on the build. They are found here in objects that PyTorch's own constructors
//! make. If anything is not as expected, no operator is observed.

use std::ffi::{CStr, c_char};

use crate::interpose::Library;
use crate::stacks::memory::{Memory, Snapshot};

pub const FUNCTION_SCOPE: u8 = 0;
pub const BACKWARD_SCOPE: u8 = 1;
/// `c10::DeviceType::CUDA`
pub const CUDA: u8 = 1;
const SCOPES: usize = 10;
/// Several times the size of a `RecordFunction`.
const RECORD_WORDS: usize = 256;
const FLOAT64: i32 = 7;

/// Why operators cannot be observed.
pub type Cause = &'static str;

/// `at::RecordFunctionCallback`
#[repr(C)]
pub struct Callback {
    start: unsafe extern "C" fn(),
    end: extern "C" fn(usize, usize),
    probability: f64,
    scopes: [bool; SCOPES],
    needs_inputs: bool,
    needs_outputs: bool,
    needs_ids: bool,
}

impl Callback {
    pub fn new(
        scope: u8,
        start: unsafe extern "C" fn(),
        end: extern "C" fn(usize, usize),
        needs_inputs: bool,
    ) -> Self {
        let scopes = std::array::from_fn(|index| index == usize::from(scope));
        Self {
            start,
            end,
            probability: 1.0,
            scopes,
            needs_inputs,
            needs_outputs: false,
            needs_ids: false,
        }
    }
}

pub struct Functions {
    pub add_callback: unsafe extern "C" fn(Callback) -> u64,
    pub remove_callback: unsafe extern "C" fn(u64),
    pub disable_callback: unsafe extern "C" fn(u64),
    pub enable_callback: unsafe extern "C" fn(u64),
    pub name: unsafe extern "C" fn(usize) -> *const c_char,
    /// PyTorch's own number for the thread.
    pub thread_number: unsafe extern "C" fn() -> u64,
    /// The number that the thread's next node of the autograd graph will get.
    pub next_sequence_number: unsafe extern "C" fn() -> u64,
    construct: unsafe extern "C" fn(*mut usize, u8),
    destruct: unsafe extern "C" fn(*mut usize),
    new_tensor: unsafe extern "C" fn(i64, *const i64, *const i64, i32, i32, i32, *mut usize) -> i32,
    delete_tensor: unsafe extern "C" fn(usize) -> i32,
}

/// Offsets in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    // In a `RecordFunction`.
    pub sequence_number: usize,
    pub inputs: usize,
    pub forward_thread: usize,
    /// In a `TensorImpl`: the number of dimensions, which the sizes, the type and the device follow.
    pub rank: usize,
    /// The address of the virtual table of an ordinary tensor. A sparse or nested one has another.
    pub dense_class: usize,
}

/// After a tensor's rank, in bytes.
pub const SIZES: usize = 8;
pub const STRIDES: usize = 48;
const ELEMENTS: usize = 96;
pub const ELEMENT_TYPE: usize = 104;
/// Its kind, its index, and whether it has one.
pub const DEVICE: usize = 106;
/// A tensor with more dimensions has a pointer in place of its sizes, to those and then its strides.
pub const MAX_INLINE_RANK: usize = 5;

impl Functions {
    pub fn find() -> Result<Self, Cause> {
        let library =
            Library::already_loaded(c"libtorch_cpu.so").ok_or("its library cannot be opened")?;
        /// # Safety
        /// `F` is the type of a pointer to that function.
        unsafe fn function<F>(library: Library, symbol: &CStr) -> Result<F, Cause> {
            let address =
                library.symbol(symbol).ok_or("this build lacks the functions for that")?;
            // SAFETY: the caller's promise.
            Ok(unsafe { std::mem::transmute_copy(&address) })
        }
        // SAFETY: the parameters' types are part of each C++ symbol, and the C functions are a stable interface.
        unsafe {
            Ok(Self {
                add_callback: function(
                    library,
                    c"_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE",
                )?,
                remove_callback: function(library, c"_ZN2at14removeCallbackEm")?,
                disable_callback: function(library, c"_ZN2at15disableCallbackEm")?,
                enable_callback: function(library, c"_ZN2at16reenableCallbackEm")?,
                name: function(library, c"_ZNK2at14RecordFunction4nameEv")?,
                thread_number: function(library, c"_ZN2at14RecordFunction15currentThreadIdEv")?,
                next_sequence_number: function(library, c"_ZN2at15sequence_number4peekEv")?,
                construct: function(library, c"_ZN2at14RecordFunctionC1ENS_11RecordScopeE")?,
                destruct: function(library, c"_ZN2at14RecordFunctionD1Ev")?,
                new_tensor: function(library, c"aoti_torch_empty_strided")?,
                delete_tensor: function(library, c"aoti_torch_delete_tensor_object")?,
            })
        }
    }

    /// Shows `look` a new `RecordFunction`. It never starts, so no callback is made.
    fn with_record<T>(&self, scope: u8, look: impl FnOnce(&[usize]) -> T) -> T {
        let mut record = vec![0; RECORD_WORDS];
        // SAFETY: there is room for the object, which is destroyed where it was made.
        unsafe {
            (self.construct)(record.as_mut_ptr(), scope);
            let result = look(&record);
            (self.destruct)(record.as_mut_ptr());
            result
        }
    }

    pub fn layout(&self) -> Result<Layout, Cause> {
        let sequence = self
            .with_record(FUNCTION_SCOPE, sequence_position)
            .ok_or("its records of them have an unknown layout")?;
        let (rank, dense_class) =
            self.tensor_layout().ok_or("its tensors have an unknown layout")?;
        let [sequence_number, inputs, forward_thread] =
            [0, 1, 13].map(|words| 8 * (sequence + words));
        Ok(Layout { sequence_number, inputs, forward_thread, rank, dense_class })
    }

    /// Whether PyTorch has understood a [`Callback`] for operators that needs their inputs.
    pub fn passes_inputs(&self) -> bool {
        // SAFETY: it takes no arguments.
        let thread = unsafe { (self.thread_number)() } as usize;
        // A record lists its callbacks, and then its thread, its scope and whether it needs inputs.
        self.with_record(FUNCTION_SCOPE, |words| words[11] == thread && words[12] & 0xffff == 0x100)
    }

    fn tensor_layout(&self) -> Option<(usize, usize)> {
        let (sizes, strides, mut tensor) = ([2, 3, 5], [1, 2, 6], 0);
        // SAFETY: the arrays have three elements. It makes a small tensor in host memory, without an operator.
        (unsafe {
            (self.new_tensor)(3, sizes.as_ptr(), strides.as_ptr(), FLOAT64, 0, 0, &mut tensor)
        } == 0)
            .then_some(())?;
        let memory = Snapshot::of(std::process::id());
        let fits = |rank: usize| {
            let words = [0, SIZES, SIZES + 16, STRIDES, STRIDES + 16, ELEMENTS]
                .map(|at| memory.word(rank + at));
            words == [3, 2, 5, 1, 6, 30].map(Some)
                && memory.array(rank + ELEMENT_TYPE) == Some([FLOAT64 as u8, 0])
                && matches!(memory.array(rank + DEVICE), Some([0, _, 1]))
        };
        let find = |start: usize| {
            (0..256).step_by(8).find(|offset| fits(start + offset)).zip(memory.word(start))
        };
        let layout = memory.word(tensor).and_then(find);
        // SAFETY: the tensor was made above.
        unsafe { (self.delete_tensor)(tensor) };
        layout
    }
}

/// The position of the sequence number in a new `RecordFunction`. These follow it: the inputs, an empty
/// hash table, the outputs, the forward thread, a handle, a flag, and another handle that is also -1.
fn sequence_position(words: &[usize]) -> Option<usize> {
    let position = words.iter().position(|&word| word == usize::MAX)?;
    let rest = words.get(position..position + 17)?;
    let is_empty_table = rest[3] == std::ptr::from_ref(&rest[9]).addr() && rest[4] == 1;
    (rest[1..3] == [0; 2] && is_empty_table && rest[10..15] == [0; 5] && rest[16] == usize::MAX)
        .then_some(position)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_with_one_more_field_is_refused() {
        let mut words = vec![0; 64];
        (words[25], words[28], words[29], words[41]) =
            (usize::MAX, words[34..].as_ptr().addr(), 1, usize::MAX);
        assert_eq!(sequence_position(&words), Some(25));
        words.swap(41, 42);
        assert_eq!(sequence_position(&words), None);
    }
}
