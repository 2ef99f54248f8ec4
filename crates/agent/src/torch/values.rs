//! Reads an operator's arguments, which are `c10::IValue`s: a word and a tag.
//!
//! The tags' numbers differ between releases. So the first value with each tag is read in a way that
//! cannot crash, and C++'s type information says what it is.

use std::sync::atomic::{AtomicU8, Ordering};

use warplens_record::Element;

use super::abi::{CUDA, DEVICE, ELEMENT_TYPE, Layout, MAX_INLINE_RANK, SIZES, STRIDES};
use crate::stacks::memory::{Memory, Snapshot};
use crate::stacks::{Arguments, TensorView};

const INTEGER_TAG: u32 = 5;
/// The tag of a Boolean is this far below that of a list.
const FLAG_BELOW_LIST: u32 = 4;
/// Where a list has its vector of values.
const LIST_VECTOR: usize = 16;
const MAX_RANK: usize = 64;
const MAX_LIST_LENGTH: usize = 1 << 14;

// What a tag stands for.
const UNSEEN: u8 = 0;
const OTHER: u8 = 1;
const TENSOR: u8 = 2;
const LIST: u8 = 3;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Value {
    payload: usize,
    tag: u32,
}

pub struct Reader {
    layout: Layout,
    tags: [AtomicU8; 32],
}

impl Reader {
    pub fn new(layout: Layout) -> Self {
        Self { layout, tags: Default::default() }
    }

    /// # Safety
    /// `record` is a `RecordFunction` whose start callbacks are running.
    #[inline]
    pub unsafe fn read_inputs(&self, record: usize, arguments: &mut Arguments) {
        // SAFETY: the layout has been proven, and the inputs live until the callbacks have returned.
        unsafe {
            let [start, count] = ((record + self.layout.inputs) as *const [usize; 2]).read();
            let (inputs, mut lists) = (values(start, count), 0);
            for (position, &value) in inputs.iter().enumerate() {
                match self.meaning(value) {
                    TENSOR => {
                        let is_same = |earlier: &Value| {
                            (earlier.tag, earlier.payload) == (value.tag, value.payload)
                        };
                        self.tensor(
                            value,
                            inputs[..position.min(8)].iter().any(is_same),
                            arguments,
                        );
                    }
                    LIST => lists += usize::from(self.list(value, arguments)),
                    // Most single numbers are indices or counters, which would make every call a new one.
                    // Those after strides and paddings are a convolution's groups.
                    _ if value.tag == INTEGER_TAG && lists >= 2 => {
                        arguments.integer(value.payload as i64)
                    }
                    _ if self.is_flag(value) => arguments.flag(value.payload as u8 != 0),
                    _ => arguments.other(),
                }
            }
        }
    }

    #[inline]
    fn meaning(&self, value: Value) -> u8 {
        let Some(known) = self.tags.get(value.tag as usize) else { return OTHER };
        match known.load(Ordering::Relaxed) {
            UNSEEN => {
                let meaning = identify(value).unwrap_or(OTHER);
                known.store(meaning, Ordering::Relaxed);
                meaning
            }
            meaning => meaning,
        }
    }

    #[inline]
    fn is_flag(&self, value: Value) -> bool {
        let list = self.tags.get(value.tag.wrapping_add(FLAG_BELOW_LIST) as usize);
        list.is_some_and(|meaning| meaning.load(Ordering::Relaxed) == LIST)
    }

    /// Returns whether it is one of numbers.
    ///
    /// # Safety
    /// The value is a live list.
    unsafe fn list(&self, list: Value, arguments: &mut Arguments) -> bool {
        // SAFETY: the caller's promise, and `identify` has checked where a list has its members.
        unsafe {
            let [start, end] = ((list.payload + LIST_VECTOR) as *const [usize; 2]).read();
            let members = values(start, (end - start) / size_of::<Value>());
            if members.iter().any(|&member| self.meaning(member) == TENSOR) {
                arguments.list_of_tensors(members.len());
                for &member in members {
                    if self.meaning(member) == TENSOR {
                        self.tensor(member, false, arguments)
                    } else {
                        arguments.other()
                    }
                }
                return false;
            }
            if members.iter().all(|member| member.tag == INTEGER_TAG) {
                arguments.integers(members.iter().map(|member| member.payload as i64));
            } else if members.iter().all(|&member| self.is_flag(member)) {
                arguments.integers(members.iter().map(|member| (member.payload as u8).into()));
            } else {
                arguments.other();
            }
        }
        true
    }

    /// # Safety
    /// The value is a live tensor.
    #[inline]
    unsafe fn tensor(&self, tensor: Value, is_repeat: bool, arguments: &mut Arguments) {
        let at = tensor.payload + self.layout.rank;
        // SAFETY: the caller's promise, and the layout has been proven. Every kind of tensor has these fields.
        unsafe {
            let (rank, [kind, _, has_device]) =
                ((at as *const usize).read(), ((at + DEVICE) as *const [u8; 3]).read());
            // An undefined tensor has no device.
            if has_device == 0 || rank > MAX_RANK {
                return arguments.other();
            }
            let (sizes, strides) = if rank <= MAX_INLINE_RANK {
                ((at + SIZES) as *const i64, (at + STRIDES) as *const i64)
            } else {
                let both = ((at + SIZES) as *const *const i64).read();
                (both, both.add(rank))
            };
            let [sizes, strides] =
                [sizes, strides].map(|start| std::slice::from_raw_parts(start, rank));
            // Without a type it gets no cost, which its sizes would overstate.
            let is_dense = (tensor.payload as *const usize).read() == self.layout.dense_class;
            let element = if is_dense {
                element(((at + ELEMENT_TYPE) as *const u16).read())
            } else {
                Element::Unknown
            };
            arguments.tensor(TensorView {
                element,
                sizes,
                strides,
                is_on_device: kind == CUDA,
                is_repeat,
            });
        }
    }
}

/// # Safety
/// That many values live there for `'a`.
unsafe fn values<'a>(start: usize, count: usize) -> &'a [Value] {
    if count == 0 {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(start as *const Value, count.min(MAX_LIST_LENGTH)) }
}

#[cold]
fn identify(Value { payload, tag }: Value) -> Option<u8> {
    // The payload of a number might happen to be the address of an object.
    (tag == 1 || tag > 10).then_some(())?;
    let memory = Snapshot::of(std::process::id());
    let type_information = memory.pointer(memory.pointer(payload)?.wrapping_sub(8))?;
    let name = memory.text(memory.pointer(type_information.wrapping_add(8))?)?;
    if tag == 1 {
        return (name.contains("Tensor") || name.contains("Impl")).then_some(TENSOR);
    }
    let [start, end, limit] = [0, 8, 16].map(|offset| memory.word(payload + LIST_VECTOR + offset));
    let is_vector = start? <= end?
        && end? <= limit?
        && (limit? - start?) % size_of::<Value>() == 0
        && limit? - start? < 1 << 28;
    (name.ends_with("8ListImplE") && is_vector).then_some(LIST)
}

/// From a `c10::ScalarType`, whose numbers are kept for saved models.
fn element(scalar_type: u16) -> Element {
    match scalar_type {
        0 => Element::Uint8,
        1 => Element::Int8,
        2 => Element::Int16,
        3 => Element::Int32,
        4 => Element::Int64,
        5 => Element::Fp16,
        6 => Element::Fp32,
        7 => Element::Fp64,
        9 => Element::Complex64,
        10 => Element::Complex128,
        11 => Element::Bool,
        15 => Element::Bf16,
        23..=26 => Element::Fp8,
        _ => Element::Unknown,
    }
}
