//! GPU time for each line, operator and shape, and how near that is to the GPU's limit.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use borsh::{BorshDeserialize, BorshSerialize};
use itertools::Itertools;
use serde::Serialize;
use warplens_record::{Direction, Element, Family, StackId, TransferKind};

use super::cost::{Cost, headline};
use super::frames::layer_path;
use super::operator::{self, OperatorCall, bracketed, element_name, spell_tensors};
use super::peaks::Peaks;
use crate::limits::Unit;
use crate::motion::Sources;
use crate::source::Location;
use crate::trace::{Done, StackWork, Trace};

const UPLOAD: &str = "copy to device";
const DOWNLOAD: &str = "copy to host";

/// Libraries put one of these in the name of a kernel that multiplies 32-bit floats on tensor cores.
const TF32_MARKS: [&str; 5] = ["tf32", "tensorop", "s1688", "nvjet", "fmha_cutlass"];

/// The work that one line asked for through one operator with like arguments, or in one kernel.
#[derive(Clone, Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct OriginSummary {
    pub process: u32,
    pub location: Option<Location>,
    /// The function that the line is in, or its address.
    pub function: Option<String>,
    pub is_python: bool,
    /// The classes of the `torch.nn.Module`s that most of its time is in, outermost first.
    pub layer: Option<String>,
    pub backward: bool,
    /// Such as `aten::addmm` or `cublasSgemm`.
    pub operator: Option<String>,
    /// What the program called, such as `linear`; without an operator, the kernel's name.
    pub label: String,
    /// The type and the sizes that matter most.
    pub arguments: String,
    /// Of each tensor among the operator's arguments.
    pub shapes: String,
    pub types: String,
    pub strides: String,
    /// Calls of the operator, or else launches.
    pub count: u64,
    /// Kernels, copies and memsets.
    pub launches: u64,
    /// The kernel that took longest.
    pub kernel: String,
    /// Absent unless all of its work has times.
    pub gpu_ns: Option<u64>,
    /// Some times or operators are those of other launches like these.
    pub estimated: bool,
    /// Of all calls together.
    pub flops: Option<f64>,
    pub bytes: Option<f64>,
    pub speed: Option<Speed>,
    #[serde(skip)]
    #[borsh(
        serialize_with = "crate::store::encoded::write",
        deserialize_with = "crate::store::encoded::read"
    )]
    pub(super) family: Family,
    /// The unit that does its arithmetic.
    #[serde(skip)]
    pub(crate) arithmetic: Unit,
    /// The GPU's limits for it, in operations and in bytes a second.
    #[serde(skip)]
    pub(super) peaks: [Option<f64>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Arithmetic,
    Memory,
}

/// The rate that is nearer to the GPU's limit.
#[derive(Clone, Copy, Debug, Serialize, BorshSerialize, BorshDeserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Speed {
    pub limit: Limit,
    /// Operations or bytes.
    pub per_second: f64,
    /// From 0 to 1, or more for data that stays in a cache. Absent on an unknown GPU.
    pub share: Option<f64>,
}

impl OriginSummary {
    /// Unknown if any row's time is.
    pub fn total_gpu_ns(rows: &[impl Borrow<Self>]) -> Option<u64> {
        rows.iter().try_fold(0u64, |total, row| Some(total.saturating_add(row.borrow().gpu_ns?)))
    }

    /// Whether its longest work is a copy between the host and the device.
    pub fn involves_host(&self) -> bool {
        [UPLOAD, DOWNLOAD].contains(&&*self.kernel)
    }

    pub fn short_label(&self) -> String {
        operator::short_label(&self.label)
    }

    pub(super) fn is_arithmetic(&self) -> bool {
        matches!(self.family, Family::Product | Family::Convolution | Family::Attention)
    }

    pub(super) fn work_out_speed(&mut self) {
        let seconds = self.gpu_ns.filter(|&ns| ns > 0).map(|ns| ns as f64 / 1e9);
        let speed = |limit, amount: Option<f64>, peak: Option<f64>| {
            let per_second = amount.filter(|&amount| amount > 0.0)? / seconds?;
            Some(Speed { limit, per_second, share: peak.map(|peak| per_second / peak) })
        };
        let memory = speed(Limit::Memory, self.bytes, self.peaks[1]);
        let arithmetic =
            speed(Limit::Arithmetic, self.flops, self.peaks[0]).filter(|_| self.is_arithmetic());
        let is_nearer =
            |it: &Speed| it.share.is_none() || it.share >= memory.and_then(|it| it.share);
        self.speed = arithmetic.filter(is_nearer).or(memory);
    }
}

/// Longest first.
pub fn of_process(trace: &Trace, sources: &Sources) -> Vec<OriginSummary> {
    of_stacks(trace, sources, &trace.stack_work)
}

pub fn of_stacks(trace: &Trace, sources: &Sources, all: &[StackWork]) -> Vec<OriginSummary> {
    let mut groups = BTreeMap::<_, Vec<&StackWork>>::new();
    for work in all {
        let (origin, call) =
            (sources.origin(trace, Some(work.stack)), OperatorCall::of(trace, work.stack));
        let subject = match call.filter(is_the_work) {
            // Outer operators hold arguments that the inner one's cost depends on.
            Some(call) => {
                Ok((call.operator.id.0, call.built_in().map(|it| it.1.id.0).collect::<Vec<_>>()))
            }
            None => Err(name_of(trace, work.done)),
        };
        let function = origin.function.clone().filter(|_| origin.location.is_none());
        let way =
            (operator::is_backward(trace, work.stack), operator::called_as(trace, work.stack));
        groups
            .entry((origin.location.clone(), function, way, subject, work.device))
            .or_default()
            .push(work);
    }
    let mut rows: Vec<_> = groups.values().map(|group| summarise(trace, sources, group)).collect();
    rows.sort_by_key(|row| Reverse((row.gpu_ns, row.launches)));
    rows
}

/// A compiled region or an extension's function is an operator too, but its kernels say more.
fn is_the_work(call: &OperatorCall) -> bool {
    call.operator.library.is_some()
        || call.name().contains("::") && !call.name().starts_with("autograd::")
}

pub(super) fn name_of(trace: &Trace, done: Done) -> String {
    match done {
        Done::Kernel(name) => trace.name_of(name).label(),
        Done::Transfer(TransferKind::Memset) => "memset".into(),
        Done::Transfer(TransferKind::Copy(Direction::ToDevice)) => UPLOAD.into(),
        Done::Transfer(TransferKind::Copy(Direction::ToHost)) => DOWNLOAD.into(),
        Done::Transfer(TransferKind::Copy(_)) => "copy on device".into(),
    }
}

fn summarise(trace: &Trace, sources: &Sources, group: &[&StackWork]) -> OriginSummary {
    let longest =
        group.iter().copied().fold(group[0], |a, b| if b.gpu_ns > a.gpu_ns { b } else { a });
    let (stack, kernel) = (longest.stack, name_of(trace, longest.done));
    let (origin, call) =
        (sources.origin(trace, Some(stack)), OperatorCall::of(trace, stack).filter(is_the_work));
    let starts_call = |work: &&&StackWork| {
        call.is_none() || OperatorCall::of(trace, work.stack).is_some_and(|call| call.is_first_work)
    };
    let count: u64 = group.iter().filter(starts_call).map(|work| work.count).sum();
    let gpu_ns = group.iter().map(|work| work.gpu_ns).fold(0, u64::saturating_add);
    let gpu_ns = Some(gpu_ns).filter(|_| group.iter().all(|work| work.untimed == 0));
    let cost = call.as_ref().and_then(Cost::of);
    let total = |each: f64| {
        Some(each * count as f64).filter(|total| count > 0 && total.is_finite() && *total >= 0.0)
    };
    let flops = cost.as_ref().and_then(|cost| total(cost.flops?));

    // The bus to the host has another limit than the GPU's memory.
    let is_on_bus = matches!(longest.done, Done::Transfer(TransferKind::Copy(way)) if way != Direction::OnDevice);
    let gpu = longest
        .device
        .and_then(|it| trace.devices.get(&it))
        .and_then(Peaks::of)
        .filter(|_| !is_on_bus);
    let peak_flops = gpu.zip(cost.as_ref()).and_then(|(gpu, cost)| {
        let is_beyond =
            |peak| flops.zip(gpu_ns).is_some_and(|(flops, ns)| flops > peak * ns as f64 / 1e9);
        let plain = gpu.flops_per_s(cost.element, false)?;
        let uses_tf32 = is_beyond(plain) || group.iter().any(|work| is_tf32(trace, work.done));
        gpu.flops_per_s(cost.element, uses_tf32).or(Some(plain))
    });
    let spelt = |spell: fn(&OperatorCall) -> String| call.as_ref().map(spell).unwrap_or_default();
    let mut row = OriginSummary {
        process: trace.number,
        location: origin.location.clone(),
        function: origin.function.clone(),
        is_python: origin.is_python,
        layer: layer_path(trace, stack),
        backward: operator::is_backward(trace, stack),
        operator: call.as_ref().map(|call| call.name().into()),
        label: call
            .as_ref()
            .filter(|_| !is_on_bus)
            .map_or(kernel.clone(), |call| label(call, cost.as_ref(), stack)),
        arguments: call
            .as_ref()
            .map(|call| headline(cost.as_ref(), call.operator))
            .unwrap_or_default(),
        shapes: spelt(|call| operator::shapes(call.operator)),
        types: spelt(|call| spell_tensors(call.operator, |it| element_name(it.element).into())),
        strides: spelt(|call| spell_tensors(call.operator, |it| bracketed(&it.strides))),
        count,
        launches: group.iter().map(|work| work.count).sum(),
        kernel,
        gpu_ns,
        estimated: group.iter().any(|work| work.is_estimated),
        flops,
        bytes: cost.as_ref().and_then(|cost| total(cost.bytes)),
        speed: None,
        arithmetic: match cost.as_ref().map(|cost| cost.element) {
            Some(Element::Fp64 | Element::Complex128) => Unit::Fp64,
            Some(own @ (Element::Fp32 | Element::Complex64))
                if peak_flops == gpu.and_then(|gpu| gpu.flops_per_s(own, false)) =>
            {
                Unit::Fp32
            }
            _ => Unit::Tensor,
        },
        family: cost.map_or(Family::Other, |cost| cost.family),
        peaks: [peak_flops, gpu.map(Peaks::bytes_per_s)],
    };
    row.work_out_speed();
    row
}

pub(crate) fn is_tf32(trace: &Trace, done: Done) -> bool {
    let Done::Kernel(name) = done else { return false };
    TF32_MARKS.iter().any(|mark| trace.name_of(name).short.contains(mark))
}

/// The name that the program used, after the operator's own if that only does a chore for it.
fn label(call: &OperatorCall, cost: Option<&Cost>, stack: StackId) -> String {
    let own = call.name().trim_start_matches("aten::");
    let Some(called) = operator::called_as(call.trace, stack) else { return own.into() };
    let is_conversion = matches!(called, "to" | "contiguous" | "clone" | "type_as" | "item");
    let has_main_work = ["linear", "matmul", "conv", "attention", "einsum", "addmm", "norm"]
        .iter()
        .any(|it| called.contains(it));
    let is_chore = match cost.map(|cost| cost.family) {
        Some(Family::Copy) => !is_conversion,
        Some(Family::Elementwise) => has_main_work || own == "fill_",
        Some(Family::Reduction) => has_main_work && !called.ends_with("norm"),
        Some(Family::Normalisation) => !called.contains("norm") && !called.contains("softmax"),
        _ => false,
    };
    let names = [Some(own).filter(|&own| is_chore && own != called), Some(called)];
    names.into_iter().flatten().map(|name| name.trim_start_matches('_')).join(" in ")
}
