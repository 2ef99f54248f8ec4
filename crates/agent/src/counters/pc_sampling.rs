//! CUPTI's PC sampling. At a fixed period, each multiprocessor notes the instruction of one warp,
//! and why that warp is not issuing it. In continuous mode, kernels still overlap as they would.

use std::ffi::{CStr, c_char};

use rustc_hash::FxHashMap;
use warplens_record::{Event, NameId};

use super::api::{Api, Failure, OUT_OF_MEMORY, SHUT_DOWN};
use super::totals::Totals;
use crate::driver::ContextHandle;
use crate::guest::OrLog;
use crate::session::Sink;

/// Samples are 2¹⁵ cycles apart, which is about 17 µs.
const PERIOD_LOG2: usize = 15;
/// How often CUPTI empties the hardware's buffer. A busy GPU fills that within the default 100 ms.
const DRAIN_INTERVAL_MS: usize = 10;
/// A larger one takes longer to set up, at each change of sampler.
const HARDWARE_BUFFER_BYTES: usize = 64 << 20;
const SCRATCH_BUFFER_BYTES: usize = 16 << 20;
/// CUPTI fills one buffer by itself, and discards what that cannot take as sampling ends.
const INSTRUCTIONS_AT_END: usize = 1 << 14;
const INSTRUCTIONS_PER_READ: usize = 1 << 10;
const NAME_BYTES: usize = 128;
const REASON_PREFIX: &str = "smsp__pcsamp_warps_issue_stalled_";
const OVERFLOWED: &str = "Some samples of stall reasons are missing, as CUPTI's buffer was full";
const NO_TIMES: &str =
    "No GPU times from the moment that sampling failed, as CUPTI shut down: run without --counters";

pub struct PcSampling {
    api: Api,
    context: ContextHandle,
    /// The name of each reason that is recorded, by CUPTI's index.
    reasons: FxHashMap<u32, NameId>,
    at_end: Buffer,
    read: Buffer,
}

/// `CUpti_PCSamplingData`
#[repr(C)]
#[derive(Default)]
struct Data {
    size: usize,
    capacity: usize,
    samples: u64,
    dropped: u64,
    length: usize,
    remaining: usize,
    range: u64,
    instructions: usize,
    driver_samples: u64,
    has_overflowed: u8,
}

/// `CUpti_PCSamplingPCData`
#[repr(C)]
#[derive(Default)]
struct Instruction {
    size: usize,
    cubin: u64,
    offset: u64,
    function_index: [u32; 2],
    function: usize,
    reason_count: usize,
    reasons: usize,
    correlation: u32,
}

/// `CUpti_PCSamplingStallReason`
#[repr(C, align(8))]
#[derive(Clone, Copy, Default)]
struct Reason {
    index: u32,
    samples: u32,
}

/// `CUpti_PCSamplingConfigurationInfo`
#[repr(C)]
struct Attribute {
    kind: u32,
    status: u32,
    value: [usize; 3],
}

/// Memory that CUPTI writes samples to. Its parts point to each other, and never move.
struct Buffer {
    data: Vec<Data>,
    instructions: Vec<Instruction>,
    reasons: Vec<Reason>,
}

impl Buffer {
    fn new(capacity: usize, reason_count: usize) -> Self {
        let mut reasons = vec![Reason::default(); capacity * reason_count];
        let first = reasons.as_mut_ptr();
        let instruction = |index| Instruction {
            size: size_of::<Instruction>(),
            reasons: first.wrapping_add(index * reason_count).expose_provenance(),
            ..Default::default()
        };
        let mut instructions: Vec<_> = (0..capacity).map(instruction).collect();
        let start = instructions.as_mut_ptr().expose_provenance();
        let data =
            Data { size: size_of::<Data>(), capacity, instructions: start, ..Data::default() };
        Self { data: vec![data], instructions, reasons }
    }

    fn address(&mut self) -> usize {
        self.data.as_mut_ptr().expose_provenance()
    }

    fn add_to(&self, totals: &mut Totals, names: &FxHashMap<u32, NameId>) {
        let data = &self.data[0];
        totals.dropped += data.dropped;
        let reasons = self.reasons.chunks(self.reasons.len() / self.instructions.len());
        for (instruction, reasons) in self.instructions.iter().zip(reasons).take(data.length) {
            if instruction.function == 0 {
                continue;
            }
            // SAFETY: the name is a C string that CUPTI shares among its records and never frees.
            let name = unsafe { CStr::from_ptr(instruction.function as *const c_char) };
            let reasons = reasons.iter().take(instruction.reason_count).filter(|it| it.samples > 0);
            let samples =
                reasons.filter_map(|it| Some((*names.get(&it.index)?, it.samples.into())));
            totals.add((instruction.cubin, &name.to_string_lossy(), instruction.offset), samples);
        }
    }
}

impl PcSampling {
    pub fn start(api: Api, context: ContextHandle, sink: &Sink) -> Result<Self, Failure> {
        control(api, context, c"cuptiPCSamplingEnable")?;
        let disable = || control(api, context, c"cuptiPCSamplingDisable").or_log("end sampling");
        let (indices, names) = stall_reasons(api, context).inspect_err(|_| _ = disable())?;
        // Each reason has a second count, of the samples in which no other warp issued either.
        let reasons = indices.iter().zip(&names).filter_map(|(&index, name)| {
            let name =
                name.strip_prefix(REASON_PREFIX).filter(|it| !it.ends_with("_not_issued"))?;
            Some((index, sink.writer.intern(name)))
        });
        let mut sampling = Self {
            api,
            context,
            reasons: reasons.collect(),
            at_end: Buffer::new(INSTRUCTIONS_AT_END, indices.len()),
            read: Buffer::new(INSTRUCTIONS_PER_READ, indices.len()),
        };
        let started = sampling.configure(&indices);
        match started.and_then(|()| control(api, context, c"cuptiPCSamplingStart")) {
            Ok(()) => Ok(sampling),
            Err(failure) => {
                if matches!(sampling.disable(), Err(Failure { status: SHUT_DOWN, .. })) {
                    sink.record(Event::NoDeviceTimes);
                    sink.notice(NO_TIMES);
                }
                Err(failure)
            }
        }
    }

    fn configure(&mut self, reasons: &[u32]) -> Result<(), Failure> {
        const CONTINUOUS: usize = 1;
        let attribute =
            |(kind, first, second)| Attribute { kind, status: 0, value: [first, second, 0] };
        // The numbers are those of `CUpti_PCSamplingConfigurationAttributeType`.
        let mut attributes = [
            (1, PERIOD_LOG2, 0),
            (2, reasons.len(), reasons.as_ptr().expose_provenance()),
            (3, SCRATCH_BUFFER_BYTES, 0),
            (4, HARDWARE_BUFFER_BYTES, 0),
            (5, CONTINUOUS, 0),
            (8, self.at_end.address(), 0),
            // Sampling then starts on request. Otherwise it starts within a launch, where a failure
            // cannot be seen, and is repeated at every launch.
            (6, 1, 0),
            (9, DRAIN_INTERVAL_MS, 0),
        ]
        .map(attribute);
        let fields =
            [self.context.0, attributes.len(), attributes.as_mut_ptr().expose_provenance()];
        // SAFETY: the fields are a context and an array. The buffer is kept until sampling has ended.
        unsafe { self.api.call(c"cuptiPCSamplingSetConfigurationAttribute", fields) }.map(drop)
    }

    /// Takes the samples that CUPTI has decoded so far. It does not wait for the device.
    pub fn read(&mut self, totals: &mut Totals, sink: &Sink) -> Result<(), Failure> {
        loop {
            let data = &mut self.read.data[0];
            (data.length, data.remaining, data.dropped) = (0, 0, 0);
            let fields = [self.context.0, self.read.address()];
            // SAFETY: the fields are a context and a buffer with room for every reason.
            match unsafe { self.api.call(c"cuptiPCSamplingGetData", fields) } {
                Err(Failure { status: OUT_OF_MEMORY, .. }) => sink.notice(OVERFLOWED),
                outcome => drop(outcome?),
            }
            self.read.add_to(totals, &self.reasons);
            let data = &self.read.data[0];
            if data.remaining == 0 || data.length == 0 {
                return Ok(());
            }
        }
    }

    /// Takes the last samples. The device must be idle.
    pub fn stop(mut self, totals: &mut Totals, sink: &Sink) -> Result<(), Failure> {
        let stopped = control(self.api, self.context, c"cuptiPCSamplingStop");
        let read = stopped.and_then(|()| self.read(totals, sink));
        let ended = self.disable()?;
        ended.at_end.add_to(totals, &ended.reasons);
        if ended.at_end.data[0].remaining > 0 {
            sink.notice(OVERFLOWED);
        }
        read
    }

    /// If this fails, CUPTI may still write to the buffers, so they are never freed.
    fn disable(self) -> Result<Self, Failure> {
        let kept = std::mem::ManuallyDrop::new(self);
        control(kept.api, kept.context, c"cuptiPCSamplingDisable")?;
        Ok(std::mem::ManuallyDrop::into_inner(kept))
    }
}

/// Calls one of the functions that enable, start, stop or disable sampling.
fn control(api: Api, context: ContextHandle, function: &'static CStr) -> Result<(), Failure> {
    // SAFETY: the only field of each is a context.
    unsafe { api.call(function, context.0) }.map(drop)
}

/// The indices of the device's stall reasons, and their names.
fn stall_reasons(api: Api, context: ContextHandle) -> Result<(Vec<u32>, Vec<String>), Failure> {
    const COUNT: &CStr = c"cuptiPCSamplingGetNumStallReasons";
    let mut count = 0usize;
    // SAFETY: the fields are a context and a place for the count.
    unsafe { api.call(COUNT, [context.0, (&raw mut count).expose_provenance()]) }?;
    if count == 0 {
        return Err(Failure::unsupported(COUNT));
    }
    let (mut indices, mut names) = (vec![0u32; count], vec![[0u8; NAME_BYTES]; count]);
    let mut places: Vec<_> = names.iter_mut().map(|name| name.as_mut_ptr()).collect();
    let arrays =
        [indices.as_mut_ptr().expose_provenance(), places.as_mut_ptr().expose_provenance()];
    // SAFETY: the fields are a context, and two arrays with their length.
    unsafe {
        api.call(c"cuptiPCSamplingGetStallReasons", [context.0, count, arrays[0], arrays[1]])
    }?;
    let text = |name: &[u8; NAME_BYTES]| {
        CStr::from_bytes_until_nul(name).unwrap_or_default().to_string_lossy().into_owned()
    };
    Ok((indices, names.iter().map(text).collect()))
}
