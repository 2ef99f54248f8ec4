//! The source for cuBLAS, cuBLASLt and cuDNN. Each call is an operator in the stacks of the kernels
//! that it launches, with its sizes and types.

mod cublas;
mod cudnn;
mod cudnn_backend;

use std::cell::Cell;
use std::ffi::CStr;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warplens_arch::Outcome;
use warplens_record::{Element, Family, LibraryWork};

pub use self::cublas::hook_for as cublas_hook_for;
pub use self::cudnn::hook_for as cudnn_hook_for;
use crate::cuda::Cuda;
use crate::guest;
use crate::interpose::{Intercepted, Library};
use crate::session::{Session, Sink, Source, Sources};
use crate::stacks::{OpenOperator, Stacks, TensorView};

thread_local! {
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
}

pub struct Libraries {
    sink: &'static Sink,
    stacks: &'static Stacks,
    descriptors: cudnn_backend::Descriptors,
    /// By a hooked function and the symbol of another in its library. A process may have two versions.
    neighbours: Mutex<FxHashMap<(usize, usize), Option<usize>>>,
}

impl Source for Libraries {
    fn start(earlier: &Sources) -> Self {
        let (descriptors, neighbours) = Default::default();
        Self { sink: earlier.sink, stacks: earlier.layer(), descriptors, neighbours }
    }
}

// A usual call is decoded without the heap, whose lock would be half the cost.
type Extents = SmallVec<[i64; 4]>;
type Operands = SmallVec<[Operand; 3]>;

#[derive(Clone, Debug, PartialEq)]
struct Operand {
    element: Element,
    sizes: Extents,
    /// Empty if they are not known.
    strides: Extents,
}

impl Operand {
    fn new(element: Element, sizes: &[i64]) -> Self {
        Self { element, sizes: sizes.into(), strides: Extents::new() }
    }

    fn count(&self) -> u64 {
        self.sizes.iter().fold(1, |count, &size| count.saturating_mul(size.max(0) as u64))
    }
}

/// What a call computes.
#[derive(Clone, Debug, PartialEq)]
struct Work {
    family: Family,
    operations: Option<u64>,
    /// The result is last.
    operands: Operands,
}

impl Work {
    /// `result` takes `depth` multiplications and additions for each of its elements.
    fn multiplying(family: Family, operands: Operands, results: u64, depth: u64) -> Self {
        let each = operands[0].element.operations_per_multiply_add();
        Self {
            family,
            operations: results.checked_mul(depth).and_then(|it| it.checked_mul(each)),
            operands,
        }
    }

    /// Each of the three has its rows and columns last.
    fn product(operands: [Operand; 3]) -> Self {
        let [left, _, result] = &operands;
        let (results, depth) =
            (result.count(), left.sizes.last().map_or(0, |&it| it.max(0) as u64));
        Self::multiplying(Family::Product, operands.into(), results, depth)
    }

    /// A gradient takes as many operations as the forward pass does.
    fn convolution([input, filter, output]: [Operand; 3]) -> Self {
        let depth =
            filter.count() / filter.sizes.first().map_or(1, |&outputs| outputs.max(1) as u64);
        let results = output.count();
        Self::multiplying(Family::Convolution, [input, filter, output].into(), results, depth)
    }
}

/// Reads a call's arguments. It gives nothing for those that the library will refuse.
type Decoder = fn(&Libraries, &Intercepted) -> Option<Work>;

/// A library calls its own functions and those of the others. Only the outermost call counts.
struct Outermost;

impl Outermost {
    fn begin() -> Option<Self> {
        (!IS_IN_CALL.replace(true)).then(|| Self)
    }
}

impl Drop for Outermost {
    fn drop(&mut self) {
        IS_IN_CALL.set(false);
    }
}

fn inside(work: impl FnOnce(&Libraries)) {
    guest::keeping_errno(|| Session::enter(|it: &Libraries| it.sink.contain(|| work(it))));
}

fn run_as_operator(call: Intercepted, decode: &Decoder) -> Outcome {
    if Session::running_source::<Cuda>().is_some_and(Cuda::is_unrecorded) {
        return call.pass_through();
    }
    let Some(_outermost) = Outermost::begin() else { return call.pass_through() };
    let token = call.frame.address();
    inside(|libraries| libraries.begin(&call, token, decode(libraries, &call)));
    let status = call.forward();
    inside(|libraries| _ = libraries.stacks.with_operators(|operators| operators.end(token)));
    Outcome::result(status)
}

impl Libraries {
    fn begin(&self, call: &Intercepted, token: usize, work: Option<Work>) {
        let Work { family, operations, operands } = work.unwrap_or(Work {
            family: Family::Other,
            operations: None,
            operands: Operands::new(),
        });
        let name = call.symbol.to_bytes().split(|&byte| byte == b'_').next().unwrap_or_default();
        let open = OpenOperator {
            token,
            library: Some(LibraryWork { family, operations }),
            ..Default::default()
        };
        self.stacks.with_operators(|operators| {
            let mut arguments = operators.begin(name, open);
            for Operand { element, sizes, strides } in &operands {
                arguments.tensor(TensorView {
                    element: *element,
                    sizes,
                    strides,
                    is_on_device: true,
                    is_repeat: false,
                });
            }
        });
    }

    /// Another function of the library that is being called.
    fn neighbour(&self, call: &Intercepted, symbol: &'static CStr) -> Option<usize> {
        let key = (call.target, symbol.as_ptr().addr());
        let known = self.neighbours.lock().get(&key).copied();
        // The lookup takes the loader's lock, so the table's is not held meanwhile.
        known.unwrap_or_else(|| {
            let found = Library::holding(call.target).and_then(|library| library.symbol(symbol));
            self.neighbours.lock().insert(key, found);
            found
        })
    }
}
