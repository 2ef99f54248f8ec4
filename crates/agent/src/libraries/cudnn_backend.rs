//! The sizes and types behind a plan of cuDNN's graph interface.
//!
//! A program builds a plan from descriptors, each of which takes others as attributes: tensors go
//! into an operation, that into a graph, and so on through an engine and its configuration. cuDNN
//! has no cheap way to look back down that chain. So each descriptor's tensors are handed up it as
//! it is built.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warplens_record::{Element, Family};

use super::cudnn::{MAX_RANK, element};
use super::{Libraries, Operand, Work};
use crate::interpose::Intercepted;

// `cudnnBackendAttributeName_t`
const DATA_TYPE: u32 = 901;
const DIMENSIONS: u32 = 902;
const STRIDES: u32 = 903;
/// A graph's operations, an engine's graph, a configuration's engine, a plan's configuration, and
/// the graph that a heuristic is asked about.
const CHAIN: [u32; 5] = [801, 1300, 300, 401, 201];
const HEURISTIC_RESULTS: u32 = 202;
/// The input, the filter and the output: of a forward convolution, and of its two gradients.
const CONVOLUTIONS: [[u32; 3]; 3] = [[704, 703, 705], [710, 709, 711], [716, 715, 717]];
const PRODUCT: [u32; 3] = [1520, 1521, 1522];
const ATTENTION: [u32; 4] = [2800, 2801, 2802, 2803];

/// Tensors, each with the attribute that it is of its operation. A tensor's own descriptor has just
/// itself, under 0.
type Tensors = Vec<(u32, Operand)>;

#[derive(Default)]
pub struct Descriptors(Mutex<FxHashMap<usize, Tensors>>);

/// The values of an attribute that cuDNN has just taken or given.
///
/// # Safety
/// That many are there.
unsafe fn values<'a, T>(address: usize, count: usize) -> &'a [T] {
    if address == 0 {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(address as *const T, count) }
}

/// `(descriptor, attribute, type, count, values)`
pub fn set_attribute(libraries: &Libraries, call: &Intercepted) {
    let (descriptor, attribute, count, address) =
        (call.word(0), call.word(1) as u32, call.word(3), call.word(4));
    let is_role = CONVOLUTIONS
        .as_flattened()
        .iter()
        .chain(&PRODUCT)
        .chain(&ATTENTION)
        .any(|&it| it == attribute);
    let mut descriptors = libraries.descriptors.0.lock();
    if matches!(attribute, DATA_TYPE | DIMENSIONS | STRIDES) {
        let own = descriptors.entry(descriptor).or_default();
        own.resize(1, (0, Operand::new(Element::Unknown, &[])));
        // SAFETY: cuDNN has accepted that many values of the attribute's type.
        unsafe {
            match (attribute, &mut own[0].1) {
                (DATA_TYPE, tensor) => {
                    tensor.element = element(values(address, count).first().copied().unwrap_or(-1))
                }
                (DIMENSIONS, tensor) => {
                    tensor.sizes = values(address, count.min(2 * MAX_RANK)).into()
                }
                (_, tensor) => tensor.strides = values(address, count.min(2 * MAX_RANK)).into(),
            }
        }
    } else if is_role || CHAIN.contains(&attribute) {
        // SAFETY: cuDNN has accepted that many descriptors.
        let parts = unsafe { values::<usize>(address, count) }
            .iter()
            .filter_map(|part| descriptors.get(part));
        let tensors: Tensors = parts
            .flatten()
            .map(|(role, it)| (if is_role { attribute } else { *role }, it.clone()))
            .collect();
        let own = descriptors.entry(descriptor).or_default();
        own.retain(|&(role, _)| is_role && role != attribute);
        own.extend(tensors);
    }
}

/// `(descriptor, attribute, type, room, pointer to count, values)`. A heuristic fills in configurations.
pub fn get_attribute(libraries: &Libraries, call: &Intercepted) {
    if call.word(1) as u32 == HEURISTIC_RESULTS {
        let mut descriptors = libraries.descriptors.0.lock();
        let tensors = descriptors.get(&call.word(0)).cloned().unwrap_or_default();
        // SAFETY: the program has passed that many descriptors to be filled in.
        let configurations = unsafe { values::<usize>(call.word(5), call.word(3)) };
        descriptors
            .extend(configurations.iter().map(|&configuration| (configuration, tensors.clone())));
    }
}

pub fn destroy(libraries: &Libraries, call: &Intercepted) {
    libraries.descriptors.0.lock().remove(&call.word(0));
}

pub fn execute(libraries: &Libraries, call: &Intercepted) -> Option<Work> {
    work_of(libraries.descriptors.0.lock().get(&call.word(1))?)
}

fn work_of(tensors: &Tensors) -> Option<Work> {
    let in_roles = |roles: [u32; 3]| {
        let [a, b, c] =
            roles.map(|role| tensors.iter().find(|it| it.0 == role).map(|it| it.1.clone()));
        Some([a?, b?, c?])
    };
    if tensors.len() > 3 {
        // How much of attention's products a mask leaves out is not known.
        let operands = tensors.iter().take(ATTENTION.len()).map(|(_, it)| it.clone()).collect();
        return Some(Work { family: Family::Attention, operations: None, operands });
    }
    let convolution = CONVOLUTIONS.into_iter().find_map(in_roles).map(Work::convolution);
    convolution.or_else(|| Some(Work::product(in_roles(PRODUCT)?)))
}
