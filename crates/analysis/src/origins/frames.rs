//! A stack as people read it: with inlined functions, and with a backward pass under its forward one.

use serde::Serialize;
use warplens_record::{FrameKind, StackFrame, StackId};
use warplens_symbols::{is_library_source, is_runtime_library};

use super::python::{self, Owner};
use crate::Profile;
use crate::motion::{Sources, address};
use crate::source::Location;
use crate::trace::Trace;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum FrameRole {
    Native,
    Python,
    /// An operator, a library's call, a `torch.nn.Module` or the start of a backward pass.
    Operator,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct SourceFrame {
    pub role: FrameRole,
    pub function: Option<String>,
    pub location: Option<Location>,
    /// Such as `app+0x11d3`.
    pub address: Option<String>,
    /// It is in a framework, a standard library or a system header.
    pub is_library: bool,
}

impl SourceFrame {
    pub(super) fn operator(name: impl Into<String>) -> Self {
        let function = Some(name.into());
        Self {
            role: FrameRole::Operator,
            function,
            location: None,
            address: None,
            is_library: false,
        }
    }
}

impl Profile {
    /// A stack of the process with this number, innermost first.
    pub fn frames(&self, process: u32, stack: u32) -> Vec<SourceFrame> {
        let trace = self.traces.get((process as usize).wrapping_sub(1));
        trace.map(|trace| self.sources().frames(trace, StackId(stack))).unwrap_or_default()
    }
}

/// A stack's frames, innermost first. Outside a backward pass come those of its forward operator.
fn through_forward(trace: &Trace, stack: StackId) -> Vec<&StackFrame> {
    let (mut frames, forward) = (Vec::new(), super::operator::forward_of(trace, stack));
    for frame in trace.stacks.frames(stack) {
        frames.push(frame);
        if let (StackFrame::Backward { .. }, Some(forward)) = (frame, forward) {
            frames.extend(trace.stacks.frames(forward));
            break;
        }
    }
    frames
}

/// The classes of the `torch.nn.Module`s that a stack is in, outermost first and joined by dots.
pub fn layer_path(trace: &Trace, stack: StackId) -> Option<String> {
    let classes = through_forward(trace, stack).into_iter().rev().filter_map(|frame| match frame {
        &StackFrame::Layer { class } => Some(trace.names.text(class)),
        _ => None,
    });
    Some(classes.collect::<Vec<_>>().join(".")).filter(|path| !path.is_empty())
}

impl Sources {
    /// Innermost first.
    pub fn frames(&self, trace: &Trace, stack: StackId) -> Vec<SourceFrame> {
        through_forward(trace, stack).into_iter().flat_map(|it| self.expand(trace, it)).collect()
    }

    fn expand(&self, trace: &Trace, frame: &StackFrame) -> Vec<SourceFrame> {
        let text = |name| trace.names.text(name);
        match *frame {
            StackFrame::Address { .. } => self.native_frames(trace, frame),
            StackFrame::Source { kind: FrameKind::Python, .. } => {
                let describe = |frame: python::PythonFrame| SourceFrame {
                    role: FrameRole::Python,
                    function: frame.function,
                    is_library: python::owner(&frame.location.file) >= Owner::Package,
                    location: Some(frame.location),
                    address: None,
                };
                python::with_sources(trace, frame).into_iter().map(describe).collect()
            }
            StackFrame::Source { kind, function, file, line } => vec![SourceFrame {
                role: if kind == FrameKind::Native {
                    FrameRole::Native
                } else {
                    FrameRole::Operator
                },
                function: function.map(|function| text(function).into()),
                location: file
                    .zip(line)
                    .map(|(file, line)| Location::new(trace.names.shared(file), line)),
                address: None,
                is_library: false,
            }],
            StackFrame::Operator { id, .. } => {
                let operator = trace.stacks.operators.get(&id);
                Vec::from_iter(operator.map(|operator| SourceFrame::operator(text(operator.name))))
            }
            StackFrame::Layer { class } => {
                vec![SourceFrame::operator(format!("nn.Module: {}", text(class)))]
            }
            StackFrame::Backward { .. } => vec![SourceFrame::operator("backward")],
            StackFrame::Directive { .. } => Vec::new(),
        }
    }

    fn native_frames(&self, trace: &Trace, frame: &StackFrame) -> Vec<SourceFrame> {
        let Some((address, _)) = address(trace, frame) else { return Vec::new() };
        let site = self.call_site(&address);
        let describe = |function, line: Option<(String, u32)>| SourceFrame {
            role: FrameRole::Native,
            function,
            is_library: is_runtime_library(&address.path)
                || line.as_ref().is_some_and(|(file, _)| is_library_source(file)),
            location: line.map(|(file, line)| Location::new(file.into(), line)),
            address: Some(site.address.clone()),
        };
        if site.inlined.is_empty() {
            return vec![describe(
                site.function.clone().or(Some(site.address.clone())),
                site.line.clone(),
            )];
        }
        let inlined = site.inlined.iter().cloned();
        inlined.map(|it| describe(it.function.or_else(|| site.function.clone()), it.line)).collect()
    }
}
