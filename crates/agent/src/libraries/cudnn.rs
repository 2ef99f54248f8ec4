//! The functions of cuDNN that are hooked, and the sizes and types of those that take descriptors of
//! tensors as arguments.

use std::ffi::CStr;

use warplens_arch::Outcome;
use warplens_record::{Element, Family};

use super::{Decoder, Libraries, Operand, Outermost, Work, cudnn_backend, inside, run_as_operator};
use crate::interpose::{Hook, Intercepted, find_hook, hooks};

/// `CUDNN_DIM_MAX`
pub const MAX_RANK: usize = 8;

enum Class {
    Computes(Decoder),
    /// Builds or destroys a descriptor. It is followed once the call has succeeded.
    Describes(fn(&Libraries, &Intercepted)),
}
use Class::{Computes, Describes};

hooks! {
    static HOOKS: Class, enter = enter, words = 28;

    Computes(|it, call| convolution(it, call, [2, 4, 11])) => cudnnConvolutionForward;
    Computes(|it, call| convolution(it, call, [2, 4, 16])) => cudnnConvolutionBiasActivationForward;
    Computes(|it, call| convolution(it, call, [11, 2, 4])) => cudnnConvolutionBackwardData;
    Computes(|it, call| convolution(it, call, [2, 11, 4])) => cudnnConvolutionBackwardFilter;
    Computes(|it, call| passes(it, call, Family::Elementwise, &[3, 6])) => cudnnActivationForward;
    Computes(|it, call| passes(it, call, Family::Elementwise, &[2, 5, 5])) => cudnnAddTensor;
    Computes(|it, call| passes(it, call, Family::Reduction, &[3, 6])) => cudnnPoolingForward;
    Computes(|it, call| passes(it, call, Family::Normalisation, &[4, 7])) => cudnnSoftmaxForward;
    Computes(|it, call| passes(it, call, Family::Normalisation, &[4, 6])) =>
        cudnnBatchNormalizationForwardTraining cudnnBatchNormalizationForwardInference;
    Computes(cudnn_backend::execute) => cudnnBackendExecute;
    Describes(cudnn_backend::set_attribute) => cudnnBackendSetAttribute;
    Describes(cudnn_backend::get_attribute) => cudnnBackendGetAttribute;
    Describes(cudnn_backend::destroy) => cudnnBackendDestroyDescriptor;
}

pub fn hook_for(symbol: &CStr) -> Option<&'static Hook> {
    find_hook(HOOKS, Some(symbol.to_bytes()).filter(|symbol| symbol.starts_with(b"cudnn"))?)
}

fn enter(call: Intercepted, class: &Class) -> Outcome {
    match class {
        Computes(decode) => run_as_operator(call, decode),
        Describes(follow) => {
            let Some(_outermost) = Outermost::begin() else { return call.pass_through() };
            let status = call.forward();
            if status as u32 == 0 {
                inside(|libraries| follow(libraries, &call));
            }
            Outcome::result(status)
        }
    }
}

/// From a `cudnnDataType_t`.
pub fn element(data_type: i32) -> Element {
    match data_type {
        0 => Element::Fp32,
        1 => Element::Fp64,
        2 => Element::Fp16,
        3 => Element::Int8,
        4 => Element::Int32,
        6 => Element::Uint8,
        9 => Element::Bf16,
        10 => Element::Int64,
        12 | 13 => Element::Fp8,
        _ => Element::Unknown,
    }
}

/// What the descriptor at this position among the arguments says.
fn operand(
    libraries: &Libraries,
    call: &Intercepted,
    position: usize,
    is_filter: bool,
) -> Option<Operand> {
    type Get = unsafe extern "C" fn(usize, i32, *mut i32, *mut i32, *mut i32, *mut i32) -> u32;
    let symbol =
        if is_filter { c"cudnnGetFilterNdDescriptor" } else { c"cudnnGetTensorNdDescriptor" };
    let descriptor = Some(call.word(position)).filter(|&it| it != 0)?;
    let (mut data_type, mut rank, mut format) = (0, 0, 0);
    let (mut sizes, mut strides) = ([0; MAX_RANK], [0; MAX_RANK]);
    // SAFETY: both functions have this signature, and write at most `MAX_RANK` integers to an array.
    let status = unsafe {
        let get = std::mem::transmute::<usize, Get>(libraries.neighbour(call, symbol)?);
        match is_filter {
            true => get(
                descriptor,
                MAX_RANK as i32,
                &mut data_type,
                &mut format,
                &mut rank,
                sizes.as_mut_ptr(),
            ),
            false => get(
                descriptor,
                MAX_RANK as i32,
                &mut data_type,
                &mut rank,
                sizes.as_mut_ptr(),
                strides.as_mut_ptr(),
            ),
        }
    };
    let widened =
        |values: &[i32], count| values.iter().take(count as usize).map(|&it| it.into()).collect();
    let strides = widened(&strides, if is_filter { 0 } else { rank });
    (status == 0).then(|| Operand {
        element: element(data_type),
        sizes: widened(&sizes, rank),
        strides,
    })
}

/// The positions are those of the input, the filter and the output, or of their gradients.
fn convolution(
    libraries: &Libraries,
    call: &Intercepted,
    [input, filter, output]: [usize; 3],
) -> Option<Work> {
    let read = |position, is_filter| operand(libraries, call, position, is_filter);
    Some(Work::convolution([read(input, false)?, read(filter, true)?, read(output, false)?]))
}

/// It passes once over the tensor at each of these positions.
fn passes(
    libraries: &Libraries,
    call: &Intercepted,
    family: Family,
    positions: &[usize],
) -> Option<Work> {
    let operands =
        positions.iter().map(|&it| operand(libraries, call, it, false)).collect::<Option<_>>()?;
    Some(Work { family, operations: None, operands })
}
