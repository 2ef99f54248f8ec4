//! Threads and child processes, as `/proc` shows them.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Running,
    Blocked,
    /// It is one of the agent's own.
    Ours,
    Ended,
}

/// The file that says what state a thread is in.
pub struct Status(File);

impl Status {
    pub fn open(pid: u32, tid: u32) -> Option<Self> {
        File::open(format!("/proc/{pid}/task/{tid}/stat")).ok().map(Self)
    }

    pub fn read(&self) -> State {
        // The number, the name and the state come first.
        let mut line = [0; 40];
        self.0.read_at(&mut line, 0).map_or(State::Ended, |length| parse(&line[..length]))
    }
}

/// The name is in parentheses, and may hold any character.
fn parse(line: &[u8]) -> State {
    let Some(name_end) = line.iter().rposition(|&byte| byte == b')') else { return State::Ended };
    match line.get(name_end + 2) {
        Some(b'Z' | b'X') | None => State::Ended,
        _ if line[..name_end].ends_with(b"(warplens") => State::Ours,
        Some(b'R') => State::Running,
        _ => State::Blocked,
    }
}

pub fn threads(pid: u32) -> Vec<u32> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// The processes that a thread has started.
pub fn children(pid: u32, tid: u32) -> Vec<u32> {
    let listed = fs::read_to_string(format!("/proc/{pid}/task/{tid}/children")).unwrap_or_default();
    listed.split_whitespace().filter_map(|child| child.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_is_read_whatever_the_threads_name() {
        let lines = ["7 (a) S (b) R 1 2", "7 (app) D 1", "7 (warplens) R 1", "7 (app) Z 1", ""];
        let expected = [State::Running, State::Blocked, State::Ours, State::Ended, State::Ended];
        assert_eq!(lines.map(|line| parse(line.as_bytes())), expected);
        let (pid, tid) = (std::process::id(), warplens_record::tid());
        assert!(threads(pid).contains(&tid));
        assert_eq!(Status::open(pid, tid).unwrap().read(), State::Running);
    }
}
