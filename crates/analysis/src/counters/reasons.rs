//! The hardware's stall reasons in plain words.

/// The state of a warp that is issuing an instruction, and so is not stalled.
pub const ISSUING: &str = "selected";

/// What a warp is waiting for. Absent for a reason of a newer GPU.
pub fn meaning(reason: &str) -> Option<&'static str> {
    Some(match reason {
        "barrier" => "a barrier",
        "branch_resolving" => "a branch's target",
        "dispatch_stall" => "the dispatcher",
        "drain" => "its last stores",
        "gmma" | "warpgroup_arrive" => "its warpgroup",
        "imc_miss" => "constant memory",
        "lg_throttle" => "the global memory queue",
        "long_scoreboard" => "global memory",
        "math_pipe_throttle" => "an arithmetic unit",
        "membar" => "a memory fence",
        "mio_throttle" => "the shared memory queue",
        "misc" => "other hardware",
        "no_instructions" => "an instruction fetch",
        "not_selected" => "its turn to issue",
        "short_scoreboard" => "shared memory or SFU",
        "sleeping" => "the end of a sleep",
        "tex_throttle" => "the texture queue",
        "wait" => "an earlier result",
        _ => return None,
    })
}
