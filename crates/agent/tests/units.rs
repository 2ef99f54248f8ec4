//! The agent's unit tests, apart from the rest of it: a test binary must not export `dlsym`.

#[path = "../src/cupti/lent.rs"]
mod lent;
#[path = "../src/slot.rs"]
mod slot;
#[path = "../src/cupti/steadiness.rs"]
mod steadiness;
#[path = "../src/cupti/storm.rs"]
mod storm;
