//! Tells from its name what a driver function may do that the agent has to know of.
//!
//! This serves only for functions that the agent does not hook, such as those of a newer CUDA.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hazard {
    /// It starts or ends a capture, in which a probed launch would enter the program's graph.
    Captures,
    /// It starts work that is not followed, and that may be waiting for the host.
    Launches,
    /// It waits or has a stream wait, after which the program may change a buffer that is hashed.
    Waits,
    /// It reads or writes memory.
    Copies,
    /// It changes an executable graph, whose copy is then out of date.
    ChangesGraph,
}

/// The first that has a part of the name counts.
const PARTS: [(Hazard, &[&str]); 4] = [
    (Hazard::Captures, &["BeginCapture", "BeginRecapture", "EndCapture", "EndRecapture"]),
    (Hazard::Launches, &["Launch", "StreamAddCallback"]),
    (Hazard::Copies, &["Memcpy", "Memset", "Cpy", "Decompress", "WriteValue"]),
    (Hazard::Waits, &["Wait", "Synchronize", "MemOp"]),
];

impl Hazard {
    pub fn of(symbol: &str) -> Option<Self> {
        // Libraries have names like `cublasInit` and `cuFileRead`.
        let name = symbol.strip_prefix("cu")?;
        if !name.starts_with(char::is_uppercase) || name.starts_with("File") {
            return None;
        }
        let changes = |rest: &str| rest.contains("Set") || rest.starts_with("Update");
        if name.strip_prefix("GraphExec").is_some_and(changes) || name.contains("NodeSetEnabled") {
            return Some(Self::ChangesGraph);
        }
        // Building a graph, or asking about something, makes nothing happen yet.
        if name.starts_with("Graph") && name.contains("Node") || name.contains("Get") {
            return None;
        }
        PARTS.iter().find(|(_, parts)| parts.iter().any(|part| name.contains(part))).map(|it| it.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_tells_what_a_function_may_do() {
        for (symbol, hazard) in [
            ("cuStreamBeginCapture_v9", Some(Hazard::Captures)),
            ("cuLaunchHostFunc_v9_ptsz", Some(Hazard::Launches)),
            ("cuMemcpy4DAsync", Some(Hazard::Copies)),
            ("cuStreamWaitValue128", Some(Hazard::Waits)),
            ("cuGraphExecMemcpyNodeSetParams_v9", Some(Hazard::ChangesGraph)),
            ("cuGraphAddMemcpyNode", None),
            ("cuStreamGetCaptureInfo", None),
            ("cuFileBatchIOWait", None),
            ("cudaLaunchKernel", None),
        ] {
            assert_eq!(Hazard::of(symbol), hazard, "{symbol}");
        }
    }
}
