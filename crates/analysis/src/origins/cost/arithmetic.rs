//! PyTorch's matrix products, convolutions and attention.

use warplens_record::{Argument, Element, Family, Operator, Tensor};

use super::{
    Cost, bytes, element_bytes, integers_at, product, tensor_at, tensors, times, total_bytes,
};
use crate::origins::operator::{OperatorCall, bracketed};

pub fn cost(call: &OperatorCall) -> Option<Cost> {
    let (name, operator) = call.built_in().next()?;
    // Each back end has its own operator with its own arguments, inside one that they share.
    let shared = |is_it: fn(&str) -> bool| call.built_in().find(|&(name, _)| is_it(name));
    match name {
        "mm" | "bmm" | "mv" | "dot" | "vdot" | "_int_mm" | "_scaled_mm" | "_scaled_mm_v2" => {
            matrix_product(operator, 0)
        }
        "addmm" | "addmm_" | "_addmm_activation" | "addmv" | "addmv_" | "baddbmm" | "baddbmm_" => {
            matrix_product(operator, 1)
        }
        _ if name.contains("conv") => {
            let (whole, weight) =
                match shared(|it| matches!(it, "convolution" | "convolution_backward"))? {
                    ("convolution", outer) => (convolution(outer)?, tensor_at(outer, 1)?),
                    (_, outer) => (convolution_backward(outer)?, tensor_at(outer, 2)?),
                };
            let parts = parts(operator, weight);
            Some(Cost {
                flops: whole.flops.map(|it| it / parts),
                bytes: whole.bytes / parts,
                ..whole
            })
        }
        _ if name.contains("attention") => {
            let (name, operator) =
                shared(|it| it.starts_with("_scaled_dot_product_") && !it.ends_with("_math"))?;
            attention(name, operator)
        }
        _ => None,
    }
}

fn flops(multiply_adds: f64, like: &Tensor) -> Option<f64> {
    Some(multiply_adds * like.element.operations_per_multiply_add() as f64)
}

/// The two factors start at `first`; what comes before them is added.
fn matrix_product(operator: &Operator, first: usize) -> Option<Cost> {
    let (left, right) = (tensor_at(operator, first)?, tensor_at(operator, first + 1)?);
    let columns = if right.sizes.len() > 1 { *right.sizes.last()? as f64 } else { 1.0 };
    let results = product(left.sizes.split_last()?.1) * columns;
    let result_bytes = match left.element {
        Element::Int8 => 4.0,
        Element::Fp8 => 2.0,
        _ => element_bytes(left)?,
    };
    Some(Cost {
        family: Family::Product,
        flops: flops(product(&left.sizes) * columns, left),
        bytes: total_bytes(tensors(operator).take(first + 2))? + results * result_bytes,
        element: left.element,
        sizes: times(left, right),
    })
}

/// A back end without groups is called once for each, with that group's rows of the weight.
fn parts(inner: &Operator, weight: &Tensor) -> f64 {
    let has_like_rows =
        |it: &&Tensor| it.sizes.get(1..).map(product) == weight.sizes.get(1..).map(product);
    let own = tensors(inner).filter(has_like_rows).map(|it| product(&it.sizes)).reduce(f64::max);
    own.map_or(1.0, |own| (product(&weight.sizes) / own).max(1.0))
}

fn is_set(operator: &Operator, position: usize) -> bool {
    operator.arguments.get(position) == Some(&Argument::Flag(true))
}

/// `convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding, groups)`
fn convolution(operator: &Operator) -> Option<Cost> {
    let (input, weight) = (tensor_at(operator, 0)?, tensor_at(operator, 1)?);
    let (&[batch, _], lengths) = input.sizes.split_first_chunk()?;
    let (&[first, second], window) = weight.sizes.split_first_chunk()?;
    let is_transposed = is_set(operator, 6);
    let output_length = |(axis, (&length, &window)): (usize, (&i64, &i64))| {
        // One value stands for all dimensions.
        let setting = |position| {
            let values = integers_at(operator, position)?;
            Some(*values.get(axis).or(values.first())? as f64)
        };
        let (stride, padding) = (setting(3)?, setting(4)?);
        let reach = setting(5)? * (window as f64 - 1.0) + 1.0;
        Some(if is_transposed {
            (length as f64 - 1.0) * stride - 2.0 * padding + reach + setting(7)?
        } else {
            ((length as f64 + 2.0 * padding - reach) / stride).floor() + 1.0
        })
    };
    let outputs: f64 =
        lengths.iter().zip(window).enumerate().map(output_length).product::<Option<_>>()?;
    let (positions, channels) = match operator.arguments.get(8) {
        Some(&Argument::Integer(groups)) if is_transposed => {
            (product(lengths), second as f64 * groups as f64)
        }
        _ if is_transposed => return None,
        _ => (outputs, first as f64),
    };
    Some(Cost {
        family: Family::Convolution,
        flops: flops(batch as f64 * positions * product(&weight.sizes), input),
        bytes: total_bytes([input, weight])?
            + batch as f64 * channels * outputs * element_bytes(input)?,
        element: input.element,
        sizes: times(input, weight),
    })
}

/// `convolution_backward(gradient, input, weight, …, transposed, output_padding, groups, wanted)`
fn convolution_backward(operator: &Operator) -> Option<Cost> {
    let [gradient, input, weight] = [0, 1, 2].map(|position| tensor_at(operator, position));
    let (gradient, input, weight) = (gradient?, input?, weight?);
    let wanted = integers_at(operator, 10)?.iter().take(2).filter(|&&it| it != 0).count() as f64;
    let (&[batch, _], positions) =
        if is_set(operator, 7) { input } else { gradient }.sizes.split_first_chunk()?;
    Some(Cost {
        family: Family::Convolution,
        flops: flops(wanted * batch as f64 * product(positions) * product(&weight.sizes), input),
        // Each gradient reads one of the input and the weight, and is as large as the other.
        bytes: bytes(gradient)? + wanted * total_bytes([input, weight])?,
        element: input.element,
        sizes: times(input, weight),
    })
}

/// Queries, keys and values have the sizes `[batch, heads, length, width]`.
fn attention(name: &str, operator: &Operator) -> Option<Cost> {
    let is_backward = name.ends_with("_backward");
    let [query, key, value] =
        [0, 1, 2].map(|at| tensor_at(operator, at + usize::from(is_backward)));
    let (query, key, value) = (query?, key?, value?);
    let (outer, &[queries, width]) = query.sizes.split_last_chunk()?;
    let &[keys, value_width] = value.sizes.last_chunk()?;
    let [queries, width, keys, value_width] =
        [queries, width, keys, value_width].map(|it| it as f64);
    // Two of the forward operators first say whether they keep statistics for the backward pass.
    let mut flags = operator.arguments.iter().filter(|it| matches!(it, Argument::Flag(_)));
    let is_causal =
        flags.nth(usize::from(!is_backward && !name.contains("flash")))? == &Argument::Flag(true);
    let shorter = queries.min(keys);
    let pairs = match is_causal {
        true => shorter * (shorter + 1.0) / 2.0 + (queries - shorter) * keys,
        false => queries * keys,
    };
    // The backward pass computes the scores again, and four gradients.
    let per_pair = if is_backward { 3.0 * width + 2.0 * value_width } else { width + value_width };
    let output_bytes = product(outer) * queries * value_width * element_bytes(query)?;
    let inputs = [query, key, value].map(|it| Some(product(&it.sizes) * element_bytes(it)?));
    let forward_bytes = inputs.into_iter().sum::<Option<f64>>()? + output_bytes;
    Some(Cost {
        family: Family::Attention,
        flops: flops(product(outer) * pairs * per_pair, query),
        bytes: forward_bytes * if is_backward { 2.0 } else { 1.0 },
        element: query.element,
        sizes: bracketed(&query.sizes)
            + &if keys == queries { String::new() } else { format!(" on {keys}") },
    })
}
