//! The functions that the driver gives to kernels.

use super::printf::{self, Peek};
use super::strands::Frame;
use super::warp::{Step, Surroundings, Warp};
use crate::FaultKind;
use crate::lanes::{self, Mask, WARP_SIZE};
use crate::program::Call;

#[derive(Clone, Copy)]
pub enum SystemCall {
    Print,
    Allocate,
    Free,
    FailAssertion,
}

impl SystemCall {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "vprintf" => Self::Print,
            "malloc" => Self::Allocate,
            "free" => Self::Free,
            "__assertfail" => Self::FailAssertion,
            _ => return None,
        })
    }
}

impl Warp<'_> {
    pub fn call_system(
        &mut self,
        function: SystemCall,
        call: &Call,
        frame: Frame,
        mask: Mask,
        around: &mut Surroundings,
    ) -> Step {
        let memory = around.worker.memory;
        for lane in lanes::each(mask) {
            let [first, second] = [0, 1].map(|index| {
                call.arguments.get(index).map_or(0, |&cell| self.read_cell(cell, frame, lane))
            });
            let mut byte_at = |address| {
                Ok(self.read_bytes(&[address; WARP_SIZE], 1 << lane, around)?[lane] as u8)
            };
            let result = match function {
                SystemCall::Print => {
                    let (text, arguments) = printf::format(&mut Peek(&mut byte_at), first, second)?;
                    around.worker.printed.push((around.block, text));
                    arguments
                }
                SystemCall::Allocate => memory.allocate(first).map_or(0, |region| region.start()),
                SystemCall::Free => {
                    around.worker.forget_regions();
                    memory.release(first).into()
                }
                SystemCall::FailAssertion => {
                    let text = Peek(&mut byte_at).string(first)?;
                    return Err(FaultKind::Assertion(text.to_string_lossy().into_owned()));
                }
            };
            if let Some(&cell) = call.results.first() {
                self.write_cell(cell, frame, lane, result);
            }
        }
        Ok(())
    }
}
