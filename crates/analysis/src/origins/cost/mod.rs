//! The operations and the bytes of one call of an operator.
//!
//! Both are the least that the call needs: each input is read once, and each output written once.
//! Counts are floats, as a damaged recording may hold any sizes.

mod arithmetic;
mod streaming;

use warplens_record::{Argument, Element, Family, Operator, Tensor};

use super::operator::{OperatorCall, bracketed, element_name};

pub struct Cost {
    pub family: Family,
    pub flops: Option<f64>,
    pub bytes: f64,
    /// The type that it computes in.
    pub element: Element,
    /// The sizes that matter most, such as `[8192,768]×[768,50257]`.
    pub sizes: String,
}

impl Cost {
    pub fn of(call: &OperatorCall) -> Option<Self> {
        if let Some(work) = call.operator.library {
            let all: Vec<_> = tensors(call.operator).collect();
            let is_binary = matches!(work.family, Family::Product | Family::Convolution);
            (work.family != Family::Attention).then_some(())?;
            return Some(Self {
                family: work.family,
                flops: work.operations.map(|count| count as f64),
                bytes: total_bytes(all.iter().copied())?,
                element: all.first()?.element,
                sizes: if is_binary {
                    times(all[0], all.get(1)?)
                } else {
                    bracketed(&all[0].sizes)
                },
            });
        }
        arithmetic::cost(call).or_else(|| {
            let (name, operator) = call.built_in().next()?;
            streaming::cost(name, operator)
        })
    }
}

/// The type and sizes that tell an operator's calls apart, such as `bf16 [8192,768]×[768,50257]`.
pub fn headline(cost: Option<&Cost>, operator: &Operator) -> String {
    let first = || tensors(operator).next().map(|it| (it.element, bracketed(&it.sizes)));
    let known = cost.map(|cost| (cost.element, cost.sizes.clone())).or_else(first);
    known.map(|(element, sizes)| format!("{} {sizes}", element_name(element))).unwrap_or_default()
}

/// All tensors among the arguments, those in lists too.
fn tensors(operator: &Operator) -> impl Iterator<Item = &Tensor> {
    operator.arguments.iter().flat_map(|argument| match argument {
        Argument::Tensor(tensor) => std::slice::from_ref(tensor),
        Argument::Tensors(list) => list,
        _ => &[],
    })
}

fn tensor_at(operator: &Operator, position: usize) -> Option<&Tensor> {
    if let Argument::Tensor(tensor) = operator.arguments.get(position)? {
        Some(tensor)
    } else {
        None
    }
}

fn integers_at(operator: &Operator, position: usize) -> Option<&[i64]> {
    if let Argument::Integers(list) = operator.arguments.get(position)? { Some(list) } else { None }
}

fn product(sizes: &[i64]) -> f64 {
    sizes.iter().map(|&size| size as f64).product()
}

fn element_bytes(tensor: &Tensor) -> Option<f64> {
    Some(tensor.element.bytes()? as f64)
}

/// The bytes of device memory that reading it takes. A dimension with a stride of 0 repeats its values.
fn bytes(tensor: &Tensor) -> Option<f64> {
    let is_stored = |dimension: &usize| tensor.strides.get(*dimension) != Some(&0);
    let stored = (0..tensor.sizes.len()).filter(is_stored).map(|it| tensor.sizes[it] as f64);
    // A single number on the host is passed as the kernel's parameter.
    let is_read = (tensor.is_on_device || !tensor.sizes.is_empty()) && !tensor.is_repeat;
    if is_read { Some(stored.product::<f64>() * element_bytes(tensor)?) } else { Some(0.0) }
}

fn total_bytes<'a>(tensors: impl IntoIterator<Item = &'a Tensor>) -> Option<f64> {
    tensors.into_iter().map(bytes).sum()
}

fn times(left: &Tensor, right: &Tensor) -> String {
    format!("{}×{}", bracketed(&left.sizes), bracketed(&right.sizes))
}
