//! Finds the state of each Python thread, in this process or in a child that runs the same Python.

use crate::stacks::memory::{Memory, Snapshot};
use crate::stacks::python::Interpreter;
use crate::stacks::python::layout::NEXT_THREAD;

const MAX_THREADS: usize = 1024;
/// An interpreter's state has its list of threads within this many words.
const INTERPRETER_WORDS: usize = 1 << 16;
/// The runtime's state has its main interpreter, and the C library's a thread's id, within this many bytes.
const SEARCHED_BYTES: usize = 4096;

/// The way from Python's global state to its threads. Its offsets change between patch releases, so
/// they are measured.
pub struct Roots {
    /// The address of the pointer to the main interpreter.
    main: usize,
    first_thread: usize,
    thread_id: usize,
    /// Where a `pthread_t` points to the kernel's id.
    tid: usize,
    pub code_type: usize,
}

impl Roots {
    pub fn find(interpreter: &Interpreter) -> Option<Self> {
        let (library, memory) = (interpreter.library, Snapshot::of(std::process::id()));
        let runtime = library.symbol(c"_PyRuntime").filter(|_| interpreter.is_running())?;
        // An interpreter whose every word is its own offset gives away the one that is read.
        let offsets: Vec<_> =
            (0..INTERPRETER_WORDS).map(|word| word * size_of::<usize>()).collect();
        // SAFETY: each of Python's two functions is one load, and `pthread_self` cannot fail.
        let (main, first_thread, own) = unsafe {
            let main: unsafe extern "C" fn() -> usize =
                std::mem::transmute(library.symbol(c"PyInterpreterState_Main")?);
            let head: unsafe extern "C" fn(*const usize) -> usize =
                std::mem::transmute(library.symbol(c"PyInterpreterState_ThreadHead")?);
            (main(), head(offsets.as_ptr()), libc::pthread_self() as usize)
        };
        let mut holders = (runtime..runtime + SEARCHED_BYTES)
            .step_by(8)
            .filter(|&it| main != 0 && memory.word(it) == Some(main));
        // The first is the head of the list of interpreters, and the next the main one itself.
        let main = holders
            .next()
            .map(|head| holders.next().filter(|&it| it == head + 8).unwrap_or(head))?;
        let own_tid = Some(warplens_record::tid() as i32);
        let tid =
            (0..SEARCHED_BYTES).step_by(4).find(|offset| memory.int(own + offset) == own_tid)?;
        Some(Self {
            main,
            first_thread,
            thread_id: interpreter.layout.thread_id,
            tid,
            code_type: interpreter.code_type,
        })
    }

    /// Each thread's id and state, in a process that has Python `shift` bytes above where this one does.
    pub fn threads(&self, memory: &impl Memory, shift: usize) -> Vec<(u32, usize)> {
        let first = || {
            memory.pointer(
                memory.pointer(self.main.wrapping_add(shift))?.wrapping_add(self.first_thread),
            )
        };
        let states =
            std::iter::successors(first(), |state| memory.pointer(state.wrapping_add(NEXT_THREAD)));
        let identify = |state: usize| {
            let thread = memory.pointer(state.wrapping_add(self.thread_id))?;
            Some((memory.int(thread.wrapping_add(self.tid))? as u32, state))
        };
        states.take(MAX_THREADS).filter_map(identify).collect()
    }

    /// How far above its place here a child has Python. A forked one has it in the same place.
    pub fn shift_in(&self, pid: u32) -> Option<usize> {
        let fits = |shift: &usize| {
            self.threads(&Snapshot::of(pid), *shift).iter().any(|&(tid, _)| tid == pid)
        };
        let from_maps = || {
            let (own, others) = (mappings(std::process::id()), mappings(pid));
            let file = &own.iter().rev().find(|(start, _)| *start <= self.code_type)?.1;
            let base = |maps: &[(usize, String)]| {
                maps.iter().find(|(_, path)| path == file).map(|it| it.0)
            };
            Some(base(&others)?.wrapping_sub(base(&own)?))
        };
        Some(0).filter(fits).or_else(|| from_maps().filter(fits))
    }
}

/// The start and the path of each mapping of a file, in order.
fn mappings(pid: u32) -> Vec<(usize, String)> {
    let maps = std::fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    let parse = |line: &str| {
        Some((
            usize::from_str_radix(line.split_once('-')?.0, 16).ok()?,
            line[line.find('/')?..].into(),
        ))
    };
    String::from_utf8_lossy(&maps).lines().filter_map(parse).collect()
}
