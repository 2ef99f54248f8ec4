//! What a range costs with no tool attached.

use std::hint::black_box;
use std::time::Instant;

const RANGES: u32 = 200_000_000;

fn main() {
    let start = Instant::now();
    for step in 0..RANGES {
        let _range = warplens_annotate::range!("step {step}");
        black_box(());
    }
    println!(
        "Rust, no tool: {:.2} ns per range",
        start.elapsed().as_secs_f64() * 1e9 / f64::from(RANGES)
    );
}
