//! The files of cases. A blank line parts two cases, and a line that starts with `//` is a remark.
//! Each line that starts with `>` states what must be read, and the rest is a [body](crate::kernel).

pub struct Case {
    /// As it stands in the file.
    pub text: &'static str,
    pub expectations: Vec<&'static str>,
    pub body: String,
}

/// If `%p` holds, accesses memory at [`TRAP_INDEX`], which wraps.
pub const TRAP: &str = "mov.u32 %one, %nctaid.z; mul.lo.s32 %far, %one, 1234567890;
    add.s32 %far, %far, %far; @%p st.global.u32 aux[%far], 0;";
pub const TRAP_INDEX: i128 = 2 * 1_234_567_890;

/// `EACH` and `AGAIN` are the two ends of a plain stride loop over `%i`, and `ROWS` and `NEXT ROW`
/// of one by whole blocks.
const WORDS: [(&str, &str); 9] = [
    ("HOLD", "shfl.sync.idx.b32 %v, %v, 0, 31, -1;"),
    ("STORE WIDE", "mad.lo.s64 %at64, %x64, 4, %out64; st.global.u32 [%at64], 0;"),
    ("STORE", "st.global.u32 out[%x], 0;"),
    ("TRAP", TRAP),
    ("SUM", "mov.u32 %sum, 0; EACH ld.global.u32 %x, in[%i]; add.s32 %sum, %sum, %x; AGAIN"),
    ("EACH", "mov.u32 %i, %first; setp.ge.s32 %p, %i, %n; @%p bra DONE; LOOP:"),
    ("AGAIN", "add.s32 %i, %i, %all; setp.lt.s32 %p, %i, %n; @%p bra LOOP; DONE:"),
    ("ROWS", "mov.u32 %i, %block; setp.ge.s32 %p, %i, %n; @%p bra DONE; LOOP:"),
    ("NEXT ROW", "add.s32 %i, %i, %blocks; setp.lt.s32 %p, %i, %n; @%p bra LOOP; DONE:"),
];

pub fn of(file: &'static str) -> impl Iterator<Item = Case> {
    let case = |text: &'static str| {
        let expectations = Vec::from_iter(text.lines().filter_map(|line| line.strip_prefix("> ")));
        let code = text.lines().filter(|line| !line.starts_with(['>', '/']));
        let body = String::from_iter(code.flat_map(|line| [line, "\n"]));
        let body = WORDS.iter().fold(body, |body, (word, code)| body.replace(word, code));
        assert_eq!(expectations.is_empty(), body.is_empty(), "{text}");
        (!body.is_empty()).then_some(Case { text, expectations, body })
    };
    file.split("\n\n").filter_map(case)
}
