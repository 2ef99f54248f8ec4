//! What a driver function of format 1 does. That format says it by the function's name alone.

use crate::CallClass;
use crate::data::MemoryKind;

/// The first entry that starts a name gives its class.
const CLASSES: [(&str, CallClass); 31] = [
    ("cuLaunchHostFunc", CallClass::HostFunction),
    ("cuStreamAddCallback", CallClass::HostFunction),
    ("cuLaunch", CallClass::Launch),
    ("cuGraphLaunch", CallClass::GraphLaunch),
    ("cuMemcpy", CallClass::Copy),
    ("cuFabricCpy", CallClass::Copy),
    ("cuMemBatchDecompress", CallClass::Copy),
    ("cuMemset", CallClass::Fill),
    ("cuCtxSynchronize", CallClass::Wait),
    ("cuStreamSynchronize", CallClass::Wait),
    ("cuEventSynchronize", CallClass::Wait),
    ("cuStreamWait", CallClass::StreamWait),
    ("cuCtxWaitEvent", CallClass::StreamWait),
    ("cuGreenCtxWaitEvent", CallClass::StreamWait),
    ("cuWaitExternalSemaphores", CallClass::StreamWait),
    ("cuEventRecord", CallClass::RecordEvent),
    ("cuMemAlloc", CallClass::Allocate),
    ("cuMemHostAlloc", CallClass::Allocate),
    ("cuMemCreate", CallClass::Allocate),
    ("cuMemFree", CallClass::Free),
    ("cuMemRelease", CallClass::Free),
    ("cuModuleLoad", CallClass::LoadCode),
    ("cuLibraryLoad", CallClass::LoadCode),
    ("cuInit", CallClass::StartUp),
    ("cuDevicePrimaryCtx", CallClass::StartUp),
    ("cuCtxCreate", CallClass::StartUp),
    ("cuGreenCtxCreate", CallClass::StartUp),
    ("cuModule", CallClass::StartUp),
    ("cuLibrary", CallClass::StartUp),
    ("cuLink", CallClass::StartUp),
    ("cuKernelGet", CallClass::StartUp),
];

#[derive(Clone, Copy)]
pub struct Function {
    pub class: CallClass,
    /// Of what it allocates, if it does.
    pub memory: MemoryKind,
}

impl Function {
    pub fn named(name: &str) -> Self {
        let known = CLASSES.iter().find(|(start, _)| name.starts_with(start));
        let memory = match name {
            "cuMemAllocHost" | "cuMemHostAlloc" => MemoryKind::PinnedHost,
            "cuMemAllocManaged" => MemoryKind::Managed,
            _ => MemoryKind::Device,
        };
        Self { class: known.map_or(CallClass::Other, |&(_, class)| class), memory }
    }
}
