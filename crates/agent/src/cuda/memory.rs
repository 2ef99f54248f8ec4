//! Decodes the calls that allocate memory. Each writes its result where its first argument points.

use super::Call;

#[derive(Clone, Copy)]
pub struct Allocation {
    pub bytes: u64,
    pub is_managed: bool,
}

pub fn plain(call: &Call) -> Allocation {
    Allocation { bytes: call.word(1) as u64, is_managed: false }
}

pub fn pitched(call: &Call) -> Allocation {
    Allocation { bytes: call.word(2).saturating_mul(call.word(3)) as u64, is_managed: false }
}

pub fn managed(call: &Call) -> Allocation {
    Allocation { is_managed: true, ..plain(call) }
}
