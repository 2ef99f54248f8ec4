//! Graphs, and the events that order their launches.

use std::ffi::c_void;

use warplens_record::Shape;

use super::{Result, Stream, driver, output};
use crate::guest::OrLog;

/// `CUDA_KERNEL_NODE_PARAMS_v2`
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct KernelNode {
    pub function: usize,
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared_bytes: u32,
    pub parameters: usize,
    pub extra: usize,
    /// They count only without a `function`.
    pub library_kernel: usize,
    pub context: usize,
}

impl KernelNode {
    pub fn shape(&self) -> Shape {
        Shape {
            grid: self.grid,
            block: self.block,
            dynamic_shared_bytes: self.dynamic_shared_bytes,
        }
    }

    /// The same launch of another function.
    pub fn of(self, function: super::Function, parameters: &[*const c_void]) -> Self {
        let (function, parameters) = (function.0, parameters.as_ptr() as usize);
        Self { function, parameters, extra: 0, library_kernel: 0, context: 0, ..self }
    }
}

/// A graph of the agent's own.
pub struct Graph(usize);

#[derive(Clone, Copy)]
pub struct Node(pub usize);

/// A launch of it that is under way when it is dropped runs to its end.
pub struct Executable(pub usize);

impl Graph {
    pub fn copy_of(handle: usize) -> Result<Self> {
        // SAFETY: writes one handle.
        output(|copy| unsafe { driver!(cuGraphClone(copy => *mut usize, handle => usize)) })
            .map(Self)
    }

    pub fn copy(&self) -> Result<Self> {
        Self::copy_of(self.0)
    }

    pub fn nodes(&self) -> Result<Vec<Node>> {
        // SAFETY: the call writes a count, and at most as many handles as that held before.
        let list = |nodes: *mut usize, count: *mut usize| unsafe {
            driver!(cuGraphGetNodes(self.0 => usize, nodes => *mut usize, count => *mut usize))
        };
        let mut nodes = vec![0; output(|count| list(std::ptr::null_mut(), count))?];
        if !nodes.is_empty() {
            list(nodes.as_mut_ptr(), &mut nodes.len())?;
        }
        Ok(nodes.into_iter().map(Node).collect())
    }

    /// Its copy of a node of the graph that it was copied from.
    pub fn counterpart(&self, original: Node) -> Result<Node> {
        // SAFETY: writes one handle.
        let found = output(|node| unsafe {
            driver!(cuGraphNodeFindInClone(node => *mut usize, original.0 => usize, self.0 => usize))
        });
        found.map(Node)
    }

    pub fn instantiate(&self, flags: u64) -> Result<Executable> {
        // SAFETY: writes one handle.
        let made = output(|executable| unsafe {
            driver!(cuGraphInstantiateWithFlags(executable => *mut usize, self.0 => usize, flags => u64))
        });
        made.map(Executable)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: takes only a handle.
        unsafe { driver!(cuGraphDestroy(self.0 => usize)) }.or_log("free a handle");
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: takes only a handle.
        unsafe { driver!(cuGraphExecDestroy(self.0 => usize)) }.or_log("free a handle");
    }
}

impl Node {
    /// A `CUgraphNodeType`.
    pub fn kind(self) -> Result<u32> {
        // SAFETY: writes one integer.
        output(|kind| unsafe { driver!(cuGraphNodeGetType(self.0 => usize, kind => *mut u32)) })
    }

    /// Its pointers lead into the node, until that changes.
    pub fn kernel(self) -> Result<KernelNode> {
        // SAFETY: writes one such struct.
        output(|kernel| unsafe {
            driver!(cuGraphKernelNodeGetParams_v2(self.0 => usize, kernel => *mut KernelNode))
        })
    }

    /// # Safety
    /// `kernel` points to a value for each of its function's parameters.
    pub unsafe fn set_kernel(self, kernel: &KernelNode) -> Result<()> {
        // SAFETY: see above.
        unsafe {
            driver!(cuGraphKernelNodeSetParams_v2(self.0 => usize, kernel => *const KernelNode))
        }
    }

    /// The first word of a `CUlaunchAttributeValue`.
    pub fn attribute(self, id: u32) -> Result<u32> {
        // SAFETY: writes one such value, which has 64 bytes.
        let value = output(|value| unsafe {
            driver!(cuGraphKernelNodeGetAttribute(self.0 => usize, id => u32, value => *mut [u64; 8]))
        });
        Ok(value?[0] as u32)
    }
}

/// A point in a stream.
pub struct Marker(usize);

impl Marker {
    pub fn new() -> Result<Self> {
        const DISABLE_TIMING: u32 = 2;
        // SAFETY: writes one handle.
        output(|event| unsafe {
            driver!(cuEventCreate(event => *mut usize, DISABLE_TIMING => u32))
        })
        .map(Self)
    }

    pub fn place(&self, stream: Stream) -> Result<()> {
        // SAFETY: takes only handles.
        unsafe { driver!(cuEventRecord(self.0 => usize, stream.0 => usize)) }
    }

    pub fn hold_back(&self, stream: Stream) -> Result<()> {
        // SAFETY: takes only handles.
        unsafe { driver!(cuStreamWaitEvent(stream.0 => usize, self.0 => usize, 0 => u32)) }
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        // SAFETY: takes only a handle.
        unsafe { driver!(cuEventDestroy_v2(self.0 => usize)) }.or_log("free a handle");
    }
}
