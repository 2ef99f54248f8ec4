//! The same on every processor: `docs/install.md` says how to run it for another.

use std::backtrace::Backtrace;
use std::hint::black_box;
use std::mem::transmute;

use warplens_arch::{Frame, Outcome, intercept};

type Word = usize;
type Eleven =
    extern "C" fn(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word) -> Word;

/// Its arguments as hexadecimal digits, if the stack unwinds to the test.
#[rustfmt::skip]
extern "C" fn digits(a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word, h: Word, i: Word, j: Word, k: Word) -> Word {
    let unwinds = Backtrace::force_capture().to_string().contains("calls::a_replay");
    [a, b, c, d, e, f, g, h, i, j, k].iter().fold(0, |all, digit| all << 4 | digit) * Word::from(unwinds)
}

unsafe extern "C" fn replay(frame: Frame) -> Outcome {
    // SAFETY: the test passes eleven words, and more of its stack lies beyond them.
    unsafe {
        let read = (0..11).fold(0, |all, index| all << 4 | frame.word(index));
        let replayed = [11, 12].map(|words| frame.replay(digits as Eleven as Word, words));
        Outcome::result(if replayed == [read; 2] { read } else { 0 })
    }
}
intercept!(replayed, replay);

#[test]
#[inline(never)]
fn a_replay_has_every_word_and_can_be_unwound() {
    // SAFETY: that is what its route reads.
    let call = unsafe { transmute::<unsafe extern "C" fn(), Eleven>(replayed) };
    assert_eq!(call(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11), 0x123456789ab);
}

#[derive(Debug, PartialEq)]
#[repr(C)]
struct Large([f64; 4]);
type Mixed = extern "C" fn(f64, i32, f32, u64) -> Large;

extern "C" fn mixed(a: f64, b: i32, c: f32, d: u64) -> Large {
    Large([a, b.into(), c.into(), d as f64])
}

extern "C" fn pass_on(_: Frame) -> Outcome {
    // Overwrites the argument registers.
    black_box(black_box(mixed as Mixed)(0.0, 0, 0.0, 0));
    Outcome::jump_to(mixed as Mixed as Word)
}
intercept!(passed_on, pass_on);

#[test]
fn a_jump_keeps_floats_and_the_place_of_a_large_result() {
    // SAFETY: that is where its route goes.
    let call = unsafe { transmute::<unsafe extern "C" fn(), Mixed>(passed_on) };
    assert_eq!(call(1.5, -2, 3.25, 4), Large([1.5, -2.0, 3.25, 4.0]));
}

unsafe extern "C" fn tell_caller(frame: Frame) -> Outcome {
    // SAFETY: the route has not returned.
    Outcome::result(unsafe { frame.return_address() })
}
intercept!(caller, tell_caller);

#[test]
#[inline(never)]
fn the_return_address_lies_in_the_caller() {
    // SAFETY: its route reads no argument.
    let address = unsafe { transmute::<unsafe extern "C" fn(), extern "C" fn() -> Word>(caller)() };
    let start = the_return_address_lies_in_the_caller as fn() as Word;
    assert!((start..start + 256).contains(&address));
}
