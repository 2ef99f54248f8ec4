//! Takes and makes calls with any number of arguments, which Rust cannot express.

use std::arch::naked_asm;

use crate::call::{Frame, route};

/// Exports each symbol, from lines of `signature => symbol symbol;`. The handler is given each
/// call; if it does not forward one, that is done after it.
#[macro_export]
macro_rules! wrap {
    ($handler:path; $($signature:expr => $($symbol:ident)+;)*) => {$($(
        const _: () = {
            static ENTRY: $crate::Entry =
                $crate::Entry::new(concat!(stringify!($symbol), "\0"), $signature, $handler);

            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $symbol() {
                std::arch::naked_asm!(
                    "lea r11, [rip + {entry}]",
                    "jmp {enter}",
                    entry = sym ENTRY,
                    enter = sym $crate::enter,
                )
            }
        };
    )+)*};
}

/// Saves the argument registers as a [`Frame`]. A call that nobody forwarded goes on by a jump with
/// all of them restored, so a function that only shares a name with libgomp's is left alone.
///
/// # Safety
/// Only [`wrap!`] may jump here, with an `Entry` in `r11`.
#[unsafe(naked)]
pub unsafe extern "C" fn enter() {
    naked_asm!(
        ".cfi_startproc",
        "push r9", "push r8", "push rcx", "push rdx", "push rsi", "push rdi", "push rax",
        "sub rsp, 128",
        ".cfi_adjust_cfa_offset 184",
        ".irp n,0,1,2,3,4,5,6,7", "movaps [rsp + 16 * \\n], xmm\\n", ".endr",
        "mov rdi, r11",
        "lea rsi, [rsp + 136]",
        "call {route}",
        "test rdx, rdx",
        "jnz 2f",
        "add rsp, 184",
        "ret",
        "2:",
        "mov r11, rdx",
        ".irp n,0,1,2,3,4,5,6,7", "movaps xmm\\n, [rsp + 16 * \\n]", ".endr",
        "add rsp, 128",
        "pop rax", "pop rdi", "pop rsi", "pop rdx", "pop rcx", "pop r8", "pop r9",
        ".cfi_adjust_cfa_offset -184",
        "jmp r11",
        ".cfi_endproc",
        route = sym route,
    )
}

/// Calls `target` with the frame's registers and this many of its stack words, all integers.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn replay(frame: *const Frame, target: usize, words: usize) -> usize {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov r10, rdi",
        "mov r11, rsi",
        // The stack stays aligned to 16 bytes.
        "test dl, 1",
        "jz 2f",
        "push rax",
        "2:",
        "test rdx, rdx",
        "jz 3f",
        "push qword ptr [r10 + 8 * rdx + 48]",
        "dec rdx",
        "jmp 2b",
        "3:",
        "mov rdi, [r10]",
        "mov rsi, [r10 + 8]",
        "mov rdx, [r10 + 16]",
        "mov rcx, [r10 + 24]",
        "mov r8, [r10 + 32]",
        "mov r9, [r10 + 40]",
        "xor eax, eax",
        "call r11",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}
