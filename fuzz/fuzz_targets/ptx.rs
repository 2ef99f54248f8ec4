//! Any text parses or gives errors, and what parsed can be analysed, printed and parsed again.

#![no_main]

use warplens_ptx::analysis::{Cfg, Dominators, LineTable, Liveness, loop_depths};
use warplens_ptx::parse;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(parsed) = parse(&String::from_utf8_lossy(bytes)) else { return };
    for function in parsed.module.functions() {
        let cfg = Cfg::new(function);
        loop_depths(&cfg, &Dominators::new(&cfg));
        Liveness::new(function, &cfg);
        let lines = LineTable::new(function);
        for (position, instruction) in function.instructions() {
            std::hint::black_box((instruction.access(), lines.lines_at(position).count()));
        }
    }
    parsed.module.files().for_each(|file| drop(file.path()));
    parse(&parsed.module.to_string()).expect("a printed header parses");
});
