//! Short random bodies: arithmetic, branches and loops, with one place where a value is probed.

use fastrand::Rng;

/// Numbers at the ends of the types, and those that compilers mask and divide with.
pub const LARGE: [i32; 16] = [
    i32::MAX,
    i32::MIN,
    i32::MAX - 2,
    i32::MIN + 3,
    1 << 30,
    -1 << 30,
    1 << 28,
    1 << 24,
    65_535,
    65_536,
    32_767,
    -256,
    0x3fff_fffc,
    0x6666_6667,
    0x5555_5556,
    0xaaaa_aaab_u32 as i32,
];

const VARIABLES: [&str; 3] = ["%x", "%y", "%z"];
const GIVEN: &str = "%thread %thread %first %first %block %a %a %b %threads %blocks %lane %warp";
const CONSTANTS: &str = "0 1 1 2 3 4 5 6 7 8 12 16 -1 -2 -3 -4 -8";

/// In these, `D` is the result, `V` a variable, `O` any operand, `C` a small constant, `N` a
/// divisor, `S` the length of a shift, and `%p` a condition.
const SIGNED: &str = "
    add.s32 D, V, O
    add.s32 D, V, O
    sub.s32 D, O, V
    mul.lo.s32 D, V, O
    mad.lo.s32 D, V, C, O
    neg.s32 D, V
    not.b32 D, V
    abs.s32 D, V
    min.s32 D, V, O
    max.s32 D, O, V
    and.b32 D, V, O
    and.b32 D, C, V
    or.b32 D, V, O
    xor.b32 D, V, O
    shl.b32 D, V, S
    shr.s32 D, V, S
    div.s32 D, V, N
    rem.s32 D, V, N
    selp.b32 D, O, O, %p
    selp.b32 D, C, C, %p
    @%p mov.b32 D, O
    @!%p add.s32 D, V, O
    mov.b32 %s, V; mov.b32 %t, O; setp.lt.s32 %p, %s, %t; selp.b32 D, %s, %t, %p
    mov.b32 %s, V; mov.b32 %t, O; setp.gt.s32 %p, %s, %t; selp.b32 D, %s, %t, %p
    mov.b32 %s, V; mov.b32 %t, N; div.s32 %u, %s, %t; mul.lo.s32 %u, %u, %t; sub.s32 D, %s, %u
    mov.b32 %t, N; div.s32 %u, V, %t; mad.lo.s32 %t, %t, C, C; mul.lo.s32 D, %u, %t
    shl.b32 %s, V, S; or.b32 D, %s, O
    mul.wide.s32 %w64, V, O; shr.s64 %w64, %w64, S; cvt.u32.u64 D, %w64
    bfe.s32 D, V, 1, 12
    ld.global.u32 %s, in[%first]; and.b32 D, %s, 3";

/// These read a negative number as a large one, or cut a large one short.
const OTHERS: &str = "
    min.u32 D, V, O
    max.u32 D, O, V
    shr.u32 D, V, S
    shr.u32 D, V, 31
    shr.s32 D, V, 31
    shl.b32 D, V, 29
    div.u32 D, V, N
    rem.u32 D, V, N
    mul.hi.s32 D, V, O
    mul.hi.u32 D, V, O
    mul.hi.u32 %s, V, -1431655765; shr.u32 D, %s, S
    mul.wide.u32 %w64, V, O; shr.u64 %w64, %w64, 33; cvt.u32.u64 D, %w64
    cvt.u64.u32 %w64, V; add.s64 %w64, %w64, C; shr.u64 %w64, %w64, S; cvt.u32.u64 D, %w64
    cvt.s64.s32 %w64, V; shr.u64 %w64, %w64, 40; cvt.u32.u64 D, %w64
    cvt.s64.s32 %w64, V; shl.b64 %w64, %w64, 32; shr.s64 %w64, %w64, 31; cvt.u32.u64 D, %w64
    mov.b64 %w64, {V, V}; add.s64 %w64, %w64, C; mov.b64 {%s, D}, %w64
    cvt.u16.u32 %h16, V; cvt.u32.u16 D, %h16
    cvt.u16.u32 %h16, V; cvt.s32.s16 D, %h16
    cvt.s32.s8 D, V
    cvt.u32.u8 D, V
    bfe.u32 D, V, 1, 3
    bfe.s32 D, V, 0, 3
    bfi.b32 D, V, O, 2, 3
    prmt.b32 D, V, O, 0x2104
    prmt.b32 D, V, O, 0x7321
    prmt.b32 D, V, O, 0x5431
    prmt.b32 D, V, O, 0x1180
    shf.l.wrap.b32 D, V, V, 3
    ld.global.u32 D, in[%first]";

const STEPS: &str = "
    add.s32 I, I, 1
    add.s32 I, I, 2
    add.s32 I, I, 3
    add.s32 I, I, %threads
    add.s32 I, I, %a
    add.s32 I, I, -1
    add.s32 I, I, -4
    sub.s32 I, I, %blocks
    add.s32 I, I, O
    shl.b32 I, I, 1
    shr.s32 I, I, 1
    div.s32 I, I, 3";

pub struct Writer {
    rng: Rng,
    /// Whether values may leave their types.
    is_wild: bool,
    text: String,
    /// What was written last, which the next statement most likely uses.
    latest: String,
    /// The counter of each open loop, and its number.
    loops: Vec<usize>,
    labels: usize,
    /// The statements that are still to come, and how many of them come after the probe.
    left: usize,
    after_probe: usize,
}

/// A body with one `PROBE`, of the register `%v`.
pub fn body(rng: &mut Rng, is_wild: bool) -> String {
    let left = rng.usize(1..=6);
    let mut writer = Writer {
        after_probe: rng.usize(..left.min(2)),
        rng: rng.fork(),
        is_wild,
        text: "mov.u32 %lane, %laneid; mov.u32 %warp, WARP_SZ;\n".into(),
        latest: "%x".into(),
        loops: Vec::new(),
        labels: 0,
        left,
    };
    for variable in VARIABLES {
        let (given, offset) = (writer.any(GIVEN), writer.any("0 0 0 -2 -5 %b"));
        writer.line(format!("add.s32 {variable}, {given}, {offset}"));
    }
    while writer.left > 0 {
        writer.statement();
    }
    writer.text + "END:\n"
}

impl Writer {
    fn line(&mut self, line: String) {
        self.text += &(line + ";\n");
    }

    fn any(&mut self, words: &str) -> String {
        self.rng.choice(Vec::from_iter(words.split_whitespace())).unwrap().to_owned()
    }

    fn variable(&mut self) -> String {
        match (self.rng.u8(..6), self.rng.choice(&self.loops)) {
            (0..3, _) => self.latest.clone(),
            (3 | 4, Some(number)) => format!("%i{number}"),
            _ => self.rng.choice(VARIABLES).unwrap().to_owned(),
        }
    }

    fn operand(&mut self) -> String {
        match self.rng.u8(..8) {
            0 | 1 if self.is_wild => self.rng.choice(LARGE).unwrap().to_string(),
            0..3 => self.any(CONSTANTS),
            3..5 => self.any(GIVEN),
            _ => self.variable(),
        }
    }

    /// Writes one line of `forms`, with operands for its capitals.
    fn fill(&mut self, forms: &str, result: &str) {
        let form = self.rng.choice(Vec::from_iter(forms.trim().lines())).unwrap().trim();
        if form.contains("%p") && !form.contains("setp") {
            self.condition("%p", 0);
        }
        let mut line = String::new();
        for letter in form.chars() {
            line += &match letter {
                'D' | 'I' => result.to_owned(),
                'V' => self.variable(),
                'O' => self.operand(),
                'C' => self.any(CONSTANTS),
                'N' => self.derived("1 2 3 4 5 8 -3 %threads", "max.s32 D, V, 1\nor.b32 D, V, 1"),
                'S' => self.derived("0 1 1 2 2 3 4", "and.b32 D, V, 3"),
                _ => letter.to_string(),
            };
        }
        self.line(line);
    }

    /// One of `words`, or a register that one of `forms` sets.
    fn derived(&mut self, words: &str, forms: &str) -> String {
        if self.rng.u8(..3) > 0 {
            return self.any(words);
        }
        self.fill(forms, "%derived");
        "%derived".into()
    }

    fn comparison(&mut self) -> String {
        let sign = if self.is_wild { self.any("s u") } else { "s".into() };
        format!("setp.{}.{sign}32", self.any("lt lt le gt ge eq ne ne"))
    }

    fn condition(&mut self, result: &str, depth: usize) {
        if depth < 2 && self.rng.u8(..4) == 0 {
            let other = format!("%q{depth}");
            self.condition(result, depth + 1);
            self.condition(&other, depth + 1);
            if self.rng.u8(..4) == 0 {
                self.line(format!("not.pred {other}, {other}"));
            }
            let connective = self.any("and and or or xor");
            return self.line(format!("{connective}.pred {result}, {result}, {other}"));
        }
        let comparison = self.comparison();
        self.fill(&format!("{comparison} D, V, O"), result);
    }

    fn jump_if(&mut self, label: &str) {
        self.condition("%p", 0);
        let guard = self.any("@%p @!%p");
        self.line(format!("{guard} bra {label}"));
    }

    fn some_statements(&mut self) {
        for _ in 0..self.rng.usize(1..=3) {
            if self.left > 0 {
                self.statement();
            }
        }
    }

    fn statement(&mut self) {
        self.left -= 1;
        let is_probed = self.left == self.after_probe;
        self.labels += 1;
        let number = self.labels;
        match (self.rng.u8(..16), self.rng.choice(&self.loops).copied()) {
            (0 | 1, _) => {
                self.jump_if(&format!("ELSE{number}"));
                self.some_statements();
                self.text += &format!("bra JOIN{number};\nELSE{number}:\n");
                if self.rng.bool() {
                    self.some_statements();
                }
                self.text += &format!("JOIN{number}:\n");
            }
            (2..5, _) if self.loops.len() < 2 => self.repeat(number),
            (5, None) => self.jump_if("END"),
            (5 | 6, Some(open)) => {
                let label = self.any("DONE NEXT");
                self.jump_if(&format!("{label}{open}"));
            }
            (kind, _) => {
                let result = self.rng.choice(VARIABLES).unwrap();
                self.fill(if self.is_wild && kind % 2 == 0 { OTHERS } else { SIGNED }, result);
                self.latest = result.into();
            }
        }
        if is_probed {
            let latest = self.latest.clone();
            let other = if self.rng.u8(..3) == 0 { self.variable() } else { "0".into() };
            self.line(format!("sub.s32 %v, {latest}, {other}; PROBE"));
        }
    }

    fn repeat(&mut self, number: usize) {
        let (counter, bound) = (format!("%i{number}"), format!("%bound{number}"));
        self.fill("mov.b32 D, O", &counter);
        self.fill("mov.b32 D, O\nmov.b32 D, 24\nmov.b32 D, 0\nadd.s32 D, V, 12", &bound);
        let test = format!("{} %p, {counter}, {bound}", self.comparison());
        let is_tested_first = self.rng.u8(..4) == 0;
        if is_tested_first {
            self.text += &format!("LOOP{number}:\n{test}; @!%p bra DONE{number};\n");
        } else {
            if self.rng.bool() {
                self.line(format!("{test}; @!%p bra DONE{number}"));
            }
            self.text += &format!("LOOP{number}:\n");
        }
        self.loops.push(number);
        self.latest = counter.clone();
        self.some_statements();
        self.text += &format!("NEXT{number}:\n");
        self.fill(STEPS, &counter);
        self.loops.pop();
        let guard = if is_tested_first { String::new() } else { format!("{test}; @%p") };
        self.text += &format!("{guard} bra LOOP{number};\nDONE{number}:\n");
    }
}
