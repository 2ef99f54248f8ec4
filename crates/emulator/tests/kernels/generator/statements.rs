//! The statements of a generated function.

use std::sync::LazyLock;

use fastrand::Rng;

use super::{CELL_BYTES, TABLE_BYTES, arithmetic};

pub struct Writer<'r> {
    rng: &'r mut Rng,
    pub text: String,
    /// How to return early if `%p` is set; absent where that is not allowed.
    pub leave: Option<&'static str>,
    /// It may call the functions numbered below this.
    callable: u32,
    labels: u32,
}

impl<'r> Writer<'r> {
    pub fn new(rng: &'r mut Rng, callable: u32) -> Self {
        Self { rng, text: String::new(), leave: None, callable, labels: 0 }
    }

    pub fn line(&mut self, text: &str) {
        self.text.extend([text, "\n"]);
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn value(&mut self) -> String {
        format!("%v{}", self.rng.u32(..6))
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("label{}", self.labels)
    }

    /// Derives the other values from `%v0`.
    pub fn initialise(&mut self) {
        for index in (0..6).rev() {
            let (factor, offset) = (self.rng.u32(..) | 1, self.rng.u32(..));
            self.line(&format!("mad.lo.u32 %v{index}, %v0, {factor}, {offset};"));
        }
        (0..4).for_each(|part| {
            self.line(&format!(
                "st.local.v4.b32 [scratch+{}], {{%v{part}, %v4, %v5, %v0}};",
                16 * part
            ))
        });
    }

    pub fn fold(&mut self) {
        (1..6).for_each(|index| self.line(&format!("xor.b32 %v0, %v0, %v{index};")));
    }

    /// Stirs `%t` into a value, so that no result is lost.
    fn absorb(&mut self, into: &str) {
        self.line(&format!(
            "shf.l.wrap.b32 {into}, {into}, {into}, 7;\nmad.lo.u32 {into}, {into}, 33, %t;"
        ));
    }

    /// Sets `%p`: alike in a warp, in runs of lanes, or at random.
    fn condition(&mut self) {
        let (value, bit) = (self.value(), 1 << self.rng.u32(..7));
        let source = self.pick(&["%thread", &value, &value]);
        self.line(&format!("and.b32 %u, {source}, {bit};\nsetp.ne.u32 %p, %u, 0;"));
    }

    fn guard(&mut self) -> &'static str {
        self.condition();
        self.pick(&["", "", "@%p ", "@!%p "])
    }

    pub fn statements(&mut self, depth: u32) {
        for _ in 0..self.rng.u32(2..6) {
            let line = self.rng.u32(1..50);
            self.line(&format!(".loc 1 {line} 0"));
            match self.rng.u32(..if depth == 0 { 10 } else { 15 }) {
                0..4 => self.arithmetic(),
                4..6 => self.load(),
                6..8 => self.store(),
                8 => self.call(),
                9 => self.leave_early(),
                10..12 => self.branch(depth - 1),
                12..14 => self.repeat(depth - 1),
                _ => self.switch(depth - 1),
            }
        }
    }

    fn arithmetic(&mut self) {
        let [a, b, c] = [(); 3].map(|()| self.value());
        static ALL: LazyLock<Vec<String>> = LazyLock::new(|| arithmetic::all().collect());
        let code = &ALL[self.rng.usize(..ALL.len())];
        self.line(&code.replace("$a", &a).replace("$b", &b).replace("$c", &c));
        self.absorb(&a);
    }

    /// The type and registers of an access, and its size.
    fn width(&mut self) -> (&'static str, u32) {
        self.pick(&[
            ("u8 %t", 1),
            ("s16 %t", 2),
            ("b32 %t", 4),
            ("b32 %t", 4),
            ("v2.b32 {%t, %w}", 8),
            ("v4.b32 {%t, %w, %x, %u}", 16),
        ])
    }

    /// Sets `%address` to an aligned offset below `limit`: strided, shared or random.
    fn offset(&mut self, bytes: u32, limit: u32) {
        let value = self.value();
        let (source, shift) =
            self.pick(&[("%thread", 0), ("%thread", 0), ("%thread", 1), (&value, 9)]);
        let stride = bytes * self.pick(&[0, 1, 1, 2, 3, 32]);
        let start = bytes * self.rng.u32(..3);
        self.line(&format!(
            "shr.u32 %u, {source}, {shift};\nmad.lo.u32 %u, %u, {stride}, {start};
            and.b32 %u, %u, {};\ncvt.u64.u32 %address, %u;",
            limit - 1
        ));
    }

    fn load(&mut self) {
        let (what, bytes) = self.width();
        let (space, base, limit) = self.pick(&[
            (".global", "mov.u64 %long, %in;", TABLE_BYTES),
            (".shared", "mov.u64 %long, table;", TABLE_BYTES),
            (".local", "mov.u64 %long, scratch;", 64),
            ("", "cvta.shared.u64 %long, table;\nselp.b64 %long, %long, %in, %p;", TABLE_BYTES),
        ]);
        self.offset(bytes, limit);
        self.condition();
        self.line(&format!("{base}\nadd.u64 %address, %address, %long;"));
        let (guard, into) = (self.guard(), self.value());
        self.line(&format!(
            "mov.b32 %t, 1;\nmov.b32 %w, 2;
        {guard}ld{space}.{what}, [%address];\nadd.u32 %t, %t, %w;"
        ));
        self.absorb(&into);
    }

    fn store(&mut self) {
        let ((what, bytes), value) = (self.width(), self.value());
        let (kind, registers) = what.split_once(' ').unwrap();
        let own_shared =
            format!("mov.u64 %long, cells;\nmad.wide.u32 %long, %thread, {CELL_BYTES}, %long;");
        let (space, base) = self.pick(&[
            (".global", "mov.u64 %long, %cell;"),
            ("", "mov.u64 %long, %cell;"),
            (".shared", &own_shared),
            (".local", "mov.u64 %long, scratch;"),
        ]);
        self.offset(bytes, 32);
        self.line(&format!("{base}\nadd.u64 %address, %address, %long;"));
        let guard = self.guard();
        self.line(&format!(
            "mov.b32 %t, {value};\nmov.b32 %w, %v0;\nmov.b32 %x, %v1;
            {guard}st{space}.{kind} [%address], {registers};\n{guard}ld{space}.u8 %t, [%address];"
        ));
        let (operation, at) = self.pick(&[("add.u32", 0), ("xor.b32", 4), ("max.s32", 8)]);
        if self.rng.u32(..4) == 0 {
            self.line(&format!("{guard}red.global.{operation} [%out+{at}], %t;"));
        }
        self.absorb(&value);
    }

    fn call(&mut self) {
        let Some(callee) = self.rng.choice(0..self.callable) else { return self.arithmetic() };
        let (guard, value) = (self.guard(), self.value());
        self.line(&format!(
            "mov.b32 %t, 3;\n{{\n.param .b32 got;\n.param .b32 a0;\n.param .b64 a1;
            .param .b64 a2;\n.param .b64 a3;
            st.param.b32 [a0], {value};\nst.param.b64 [a1], %in;
            st.param.b64 [a2], %out;\nst.param.b64 [a3], %cell;
            {guard}call (got), function{callee}, (a0, a1, a2, a3);\nld.param.b32 %w, [got];\n}}
            {guard}mov.b32 %t, %w;"
        ));
        self.absorb(&value);
    }

    fn leave_early(&mut self) {
        let (Some(leave), value) = (self.leave, self.value()) else { return self.load() };
        self.line(&format!("and.b32 %u, {value}, 0x70;\nsetp.eq.u32 %p, %u, 0;\n{leave}"));
    }

    fn branch(&mut self, depth: u32) {
        let (other, end) = (self.label(), self.label());
        self.condition();
        self.line(&format!("@%p bra {other};"));
        self.statements(depth);
        self.line(&format!("bra {end};\n{other}:"));
        if self.rng.bool() {
            self.statements(depth);
        }
        self.line(&format!("{end}:"));
    }

    fn repeat(&mut self, depth: u32) {
        let (top, end, value) = (self.label(), self.label(), self.value());
        let trips = self.pick(&["%thread", "2", &value]);
        self.line(&format!(".reg .b32 %left_{top};\nand.b32 %left_{top}, {trips}, 3;\n{top}:"));
        self.statements(depth);
        if self.rng.bool() {
            self.condition();
            self.line(&format!("@%p bra {end};"));
        }
        self.line(&format!(
            "sub.s32 %left_{top}, %left_{top}, 1;
        setp.gt.s32 %p, %left_{top}, 0;\n@%p bra {top};\n{end}:"
        ));
    }

    fn switch(&mut self, depth: u32) {
        let ([table, first, second, end], value) = ([(); 4].map(|()| self.label()), self.value());
        self.line(&format!(
            "rem.u32 %u, {value}, 3;\n{table}: .branchtargets {first}, {second}, {end};
            brx.idx %u, {table};\n{first}:"
        ));
        self.statements(depth);
        self.line(&format!("{second}:"));
        self.arithmetic();
        self.line(&format!("{end}:"));
    }

    /// Only where all 32 lanes are sure to come.
    pub fn exchange(&mut self) {
        let (value, lanes) = (self.value(), self.rng.u32(..32));
        let code = self.pick(&[
            "shfl.sync.bfly.b32 %t, $a, $n, 31, -1;",
            "shfl.sync.up.b32 %t, $a, $n, 0x1000, -1;",
            "shfl.sync.down.b32 %t, $a, $n, 0x181f, -1;",
            "shfl.sync.idx.b32 %t, $a, %v0, 0x101f, -1;",
            "setp.gt.s32 %p, $a, 0;\nvote.sync.ballot.b32 %t, !%p, -1;",
            "and.b32 %t, $a, 0x300;\nmatch.any.sync.b32 %t, %t, -1;",
            "redux.sync.min.s32 %t, $a, -1;",
            "setp.gt.s32 %p, $a, 0;\nbar.red.popc.u32 %t, 1, %p;",
        ]);
        self.line(&code.replace("$a", &value).replace("$n", &lanes.to_string()));
        self.absorb(&value);
    }
}
