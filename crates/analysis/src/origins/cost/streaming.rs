//! PyTorch's operators that pass over their tensors once: elementwise ones, reductions,
//! normalisations and copies. Memory bounds them all.

use warplens_record::{Argument, Element, Family, Operator, Tensor};

use super::{Cost, bytes, element_bytes, integers_at, product, tensor_at, tensors, total_bytes};
use crate::origins::operator::bracketed;

// Elementwise operators, by how many of their first arguments they may read. A later tensor is the output.
const FILLS: &str = "bernoulli exponential fill normal random uniform zero";
const UNARY: &str = "abs acos asin atan bitwise_not ceil celu cos cosh elu erf erfc exp exp2 expm1 floor \
    frac gelu hardsigmoid hardswish hardtanh leaky_relu log log10 log1p log2 logit mish nan_to_num neg \
    reciprocal relu round rsqrt sgn sigmoid sign silu sin sinh softplus sqrt tan tanh threshold tril \
    triu trunc";
const BINARY: &str = "add atan2 bitwise_and bitwise_or bitwise_xor clamp_max clamp_min div elu_backward \
    floor_divide fmod gelu_backward hardsigmoid_backward hardswish_backward hardtanh_backward \
    leaky_relu_backward masked_fill maximum minimum mish_backward mul native_dropout_backward pow \
    remainder rsub sigmoid_backward silu_backward softplus_backward sub tanh_backward threshold_backward";
const TERNARY: &str = "addcdiv addcmul clamp lerp where";
const COMPARISONS: &str = "eq ge gt le logical_and logical_or lt ne";
const PREDICATES: &str = "isinf isnan logical_not";
const REDUCTIONS: &str = "all amax amin aminmax any argmax argmin linalg_vector_norm max mean min nansum \
    norm prod std std_mean sum var var_mean _foreach_norm _foreach_max";
/// With how many of their first tensors they read. Each writes as much as its first one holds.
const NORMALISATIONS: [(&str, usize); 2] = [
    (
        "_fused_rms_norm _log_softmax _softmax cudnn_batch_norm native_batch_norm native_group_norm native_layer_norm",
        1,
    ),
    (
        "_fused_rms_norm_backward _log_softmax_backward_data _softmax_backward_data cudnn_batch_norm_backward \
         native_batch_norm_backward native_group_norm_backward native_layer_norm_backward",
        2,
    ),
];

fn lists(names: &str, name: &str) -> bool {
    names.split_ascii_whitespace().any(|listed| listed == name)
}

pub fn cost(name: &str, operator: &Operator) -> Option<Cost> {
    let largest = tensors(operator)
        .reduce(|a, b| if product(&b.sizes) > product(&a.sizes) { b } else { a })?;
    let first = tensors(operator).next()?;
    let (mut flops, mut sizes) = (None, bracketed(&largest.sizes));
    let (family, bytes) = match name {
        "copy_" => match tensor_at(operator, 1)? {
            source if source.is_on_device == first.is_on_device => {
                (Family::Copy, written(first)? + bytes(source)?)
            }
            // Its bytes cross the bus once.
            _ => (Family::Copy, written(first)?),
        },
        "cat" => {
            let Argument::Tensors(parts) = operator.arguments.first()? else { return None };
            (Family::Copy, total_bytes(parts)? + parts.iter().map(written).sum::<Option<f64>>()?)
        }
        "flip" | "roll" => (Family::Copy, bytes(first)? + written(first)?),
        // It also writes a mask, of a byte for each element.
        "native_dropout" => {
            (Family::Elementwise, bytes(first)? + written(first)? + product(&first.sizes))
        }
        "_fused_adam_" | "_fused_adamw_" => {
            // It reads parameters, gradients and two moments, and writes all but the gradients.
            let Argument::Tensors(parameters) = operator.arguments.first()? else { return None };
            sizes = format!("{} tensors", parameters.len());
            (Family::Elementwise, 7.0 * total_bytes(parameters)?)
        }
        _ if lists(REDUCTIONS, name) => (Family::Reduction, reduction_bytes(operator)?),
        _ => match NORMALISATIONS.iter().find(|(names, _)| lists(names, name)) {
            Some(&(_, read)) => {
                let inputs: Vec<_> = tensors(operator).take(read).collect();
                (
                    Family::Normalisation,
                    total_bytes(inputs.iter().copied())? + written(inputs.last()?)?,
                )
            }
            None => {
                let (elements, bytes) =
                    match (name.strip_prefix("_foreach_"), operator.arguments.first()?) {
                        (Some(name), Argument::Tensors(list)) => {
                            sizes = format!("{} tensors", list.len());
                            for_each(name, operator, list.len())?
                        }
                        _ => elementwise(name, &[0, 1, 2].map(|it| tensor_at(operator, it)))?,
                    };
                flops = lists(
                    "add div mul sub",
                    name.trim_start_matches("_foreach_").trim_end_matches('_'),
                )
                .then_some(elements);
                (Family::Elementwise, bytes)
            }
        },
    };
    Some(Cost { family, flops, bytes, element: largest.element, sizes })
}

/// The bytes of a result with the sizes and the type of this tensor.
fn written(like: &Tensor) -> Option<f64> {
    Some(product(&like.sizes) * element_bytes(like)?)
}

/// Without a list of dimensions, the result is taken to be too small to count.
fn reduction_bytes(operator: &Operator) -> Option<f64> {
    let Some(input) = tensor_at(operator, 0) else { return total_bytes(tensors(operator)) };
    let reduced =
        (1..=2).find_map(|position| integers_at(operator, position)).filter(|it| !it.is_empty());
    let results = reduced.map_or(0.0, |reduced| {
        let rank = input.sizes.len() as i64;
        let kept = (0..rank).filter(|it| !reduced.contains(it) && !reduced.contains(&(it - rank)));
        kept.map(|dimension| input.sizes[dimension as usize] as f64).product()
    });
    Some(bytes(input)? + results * element_bytes(input)?)
}

/// An elementwise operator over the tensors at each position of its lists.
fn for_each(name: &str, operator: &Operator, length: usize) -> Option<(f64, f64)> {
    (0..length).try_fold((0.0, 0.0), |(all_elements, all_bytes), position| {
        let operands = operator.arguments.iter().filter_map(|argument| match argument {
            Argument::Tensors(list) => list.get(position),
            _ => None,
        });
        let operands: Vec<_> = operands.collect();
        let (elements, bytes) = match name {
            "copy_" => (0.0, written(operands.first()?)? + bytes(operands.get(1)?)?),
            _ => elementwise(name, &Vec::from_iter(operands.into_iter().map(Some)))?,
        };
        Some((all_elements + elements, all_bytes + bytes))
    })
}

/// The elements of the result, and the bytes that are read and written.
fn elementwise(name: &str, operands: &[Option<&Tensor>]) -> Option<(f64, f64)> {
    let (is_in_place, name) = name.strip_suffix('_').map_or((false, name), |name| (true, name));
    let arities =
        [(FILLS, 0), (UNARY, 1), (PREDICATES, 1), (BINARY, 2), (COMPARISONS, 2), (TERNARY, 3)];
    let &(_, arity) = arities.iter().find(|(names, _)| lists(names, name))?;
    if arity == 0 {
        let target = (*operands.first()?)?;
        return Some((product(&target.sizes), written(target)?));
    }
    // An output that has yet to be given its size has no elements.
    let inputs: Vec<_> = operands
        .iter()
        .copied()
        .take(arity)
        .flatten()
        .filter(|it| product(&it.sizes) > 0.0)
        .collect();
    let rank = inputs.iter().map(|input| input.sizes.len()).max()?;
    let broadcast = |back| inputs.iter().filter_map(|it| it.sizes.iter().rev().nth(back)).max();
    let elements: f64 = (0..rank).filter_map(broadcast).map(|&size| size as f64).product();
    // Floats win over integers, and tensors over single numbers; then the wider type wins.
    let strength = |it: &&&Tensor| {
        (
            it.element as u8 >= Element::Fp8 as u8 && it.is_on_device,
            !it.sizes.is_empty(),
            it.element.bytes(),
        )
    };
    let result_bytes = match () {
        _ if is_in_place => element_bytes(inputs.first()?)?,
        _ if lists(COMPARISONS, name) || lists(PREDICATES, name) => 1.0,
        _ => element_bytes(inputs.iter().max_by_key(strength)?)?,
    };
    Some((elements, total_bytes(inputs)? + elements * result_bytes))
}
