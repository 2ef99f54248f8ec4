//! Graphs made by stream capture: the captured work, replayed in the order it was submitted.

use super::Error;
use super::state::{Handle, state};
use super::stream::submit;
use crate::foreign::{Out, export, guard};

export! { guard;
    fn cuStreamBeginCapture_v2 + "_ptsz" (stream: Handle, _mode: u32) {
        let mut state = state();
        Error::ILLEGAL_STATE.unless(state.capture(stream)?.is_none())?;
        state.stream(stream)?.capture = Some(state.graphs.add(Vec::new()));
        Ok(())
    }

    fn cuStreamEndCapture + "_ptsz" (stream: Handle, graph: Out<Handle>) {
        let mut state = state();
        let captured = state.capture(stream)?.ok_or(Error::ILLEGAL_STATE)?;
        state.end_capture(captured);
        graph.set(captured)
    }

    fn cuStreamIsCapturing + "_ptsz" (stream: Handle, status: Out<u32>) {
        status.set(state().capture(stream)?.is_some().into())
    }

    /// The modes differ in what they forbid during a capture, and nothing is forbidden here.
    fn cuThreadExchangeStreamCaptureMode(_mode: Out<u32>) {
        Ok(())
    }

    fn cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, _flags: u64) {
        let mut state = state();
        let work = state.graphs.get(graph)?.clone();
        executable.set(state.graphs.add(work))
    }

    fn cuGraphLaunch + "_ptsz" (executable: Handle, stream: Handle) {
        let work = state().graphs.get(executable)?.clone();
        submit(stream, move || work.iter().try_for_each(|work| work()))
    }

    fn cuGraphDestroy(graph: Handle) {
        state().graphs.remove(graph).map(drop)
    }

    fn cuGraphExecDestroy(executable: Handle) {
        state().graphs.remove(executable).map(drop)
    }
}
