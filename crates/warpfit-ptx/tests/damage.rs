//! Damaged and enormous PTX gives an error or some answer: no panic, stack overflow or hang.

#![allow(clippy::unwrap_used)]

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use fastrand::Rng;
use warpfit_core::reading::{Input, Outcome, Sizes};
use warpfit_core::{Axis, Dim3};
use warpfit_ptx::Code;

/// Two builds of `data/damage.cu`.
const SAMPLES: [&str; 2] = [include_str!("data/damage.ptx"), include_str!("data/damage-debug.ptx")];
const KERNELS: [&str; 3] = ["k", "sum", "gather"];

/// For one text, in a debug build on a busy machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// Asks all that can be asked, and counts the kernels whose indices were judged.
fn exercise(text: String, rng: &mut Rng) -> usize {
    const EXTENTS: [u64; 8] = [1, 3, 256, 1024, 65_535, (1 << 31) - 1, 1 << 32, u64::MAX];
    const VALUES: [i128; 11] =
        [0, 1, -1, 1000, 70_000, (1 << 31) - 1, -(1 << 31), 1 << 32, 1 << 63, i128::MAX, i128::MIN];
    let Ok(code) = Code::parse(text) else { return 0 };
    let followed = KERNELS.iter().filter_map(|name| code.read(name)?.indices);
    let followed: Vec<_> = followed.collect();
    for indices in &followed {
        for axes in [1, 3] {
            let mut extent = |axis| if axis < axes { rng.choice(EXTENTS).unwrap() } else { 1 };
            let [grid, block] = [(); 2].map(|()| Dim3::from([0, 1, 2].map(&mut extent)));
            let values = [(); 8].map(|()| VALUES.get(rng.usize(..=VALUES.len())).copied());
            let arguments = |input: &Input| values[input.parameter % values.len()];
            let sizes = Sizes { grid, block, arguments: &arguments };
            indices.judge_often(sizes);
            // These take many proofs, so only some launches ask.
            if matches!(indices.judge(sizes), Outcome::Wraps(_)) && rng.u8(..4) == 0 {
                indices.safe_size(sizes);
                indices.most_blocks(sizes, Axis::X);
            }
        }
    }
    followed.len()
}

/// On the stack that a spawned thread has by default, which is all that a caller may have.
fn survives(case: &str, text: String, seed: u64) -> usize {
    let (sender, receiver) = mpsc::channel();
    let thread = std::thread::Builder::new().name(case.to_owned()).stack_size(2 << 20);
    thread.spawn(move || sender.send(exercise(text, &mut Rng::with_seed(seed)))).unwrap();
    match receiver.recv_timeout(PATIENCE) {
        Ok(judged) => judged,
        Err(RecvTimeoutError::Timeout) => panic!("{case} hangs"),
        Err(RecvTimeoutError::Disconnected) => panic!("{case} panics"),
    }
}

fn mutated(sample: &str, rng: &mut Rng) -> String {
    const NUMBERS: &str = "0 -1 1 31 32 63 64 65 255 2147483647 -2147483648 4294967295 4294967296 \
        9223372036854775807 -9223372036854775808 18446744073709551615 0x 0f7FC00000 \
        340282366920938463463374607431768211456";
    const JUNK: &str = "{ } ( ) [ ] ; , : @ ! | < > % . \" /* // \0 é \u{1f600}";
    let is_word = |letter: char| letter.is_alphanumeric() || "%$_".contains(letter);
    let mut lines: Vec<String> = sample.lines().map(String::from).collect();
    for _ in 0..rng.usize(1..=6) {
        let (at, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
        let words = |line: &str| -> Vec<String> {
            line.split(|it| !is_word(it)).filter(|it| !it.is_empty()).map(String::from).collect()
        };
        let word = rng.choice(words(&lines[at])).unwrap_or_default();
        // A register for a register, a label for a label, a type for a type: these still parse.
        let is_alike = |other: &String| other.chars().next() == word.chars().next();
        let near = &lines[at.saturating_sub(40)..lines.len().min(at + 40)];
        let alike = Vec::from_iter(near.iter().flat_map(|line| words(line)).filter(is_alike));
        let mut any = |list: &'static str| rng.choice(Vec::from_iter(list.split(' '))).unwrap();
        let (number, junk) = (any(NUMBERS), any(JUNK));
        match rng.u8(..10) {
            0 => lines[at].clear(),
            1 => lines.swap(at, other),
            2 => lines.insert(at, lines[other].clone()),
            3 => lines[at] = lines[at].replacen(&word, junk, 1),
            4 => lines[at] = lines[at].replacen(&word, number, 1),
            5 => {
                if let Some((head, _)) = lines[at].rsplit_once(',') {
                    lines[at] = format!("{head}, {number};");
                }
            }
            _ => lines[at] = lines[at].replacen(&word, &rng.choice(alike).unwrap_or_default(), 1),
        }
    }
    lines.join("\n")
}

#[test]
fn the_samples_are_followed_whole() {
    for sample in SAMPLES {
        assert_eq!(survives("a sample", sample.to_owned(), 0), KERNELS.len());
    }
}

#[test]
fn a_truncated_module_is_survived() {
    for (number, sample) in SAMPLES.iter().enumerate() {
        for end in (0..sample.len()).step_by(53) {
            survives(&format!("sample {number} up to {end}"), sample[..end].to_owned(), end as u64);
        }
    }
}

#[test]
fn a_mutated_module_is_survived() {
    let percent = std::env::var("WARPFIT_TEST_PERCENT").map_or(100, |text| text.parse().unwrap());
    let (cases, mut judged) = (3 * percent, 0);
    for seed in 0..cases {
        let text = mutated(SAMPLES[seed as usize % 2], &mut Rng::with_seed(seed));
        judged += survives(&format!("mutation {seed}"), text, seed);
    }
    assert!(judged as u64 >= cases, "only {judged} kernels got past the parser");
}

/// A kernel in which `body` turns the thread's index `%r0` into the one that is stored at.
/// `%r1` is an argument.
fn kernel(functions: &str, body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n{functions}
        .visible .entry k(.param .u64 out, .param .u32 n) {{
        .reg .pred %p<2>; .reg .b32 %r<200000>; .reg .b64 %rd<4>;
        ld.param.u64 %rd0, [out]; ld.param.u32 %r1, [n];
        mov.u32 %r2, %ctaid.x; mov.u32 %r3, %ntid.x; mov.u32 %r4, %tid.x;
        mad.lo.s32 %r0, %r2, %r3, %r4;\n{body}\n{STORE} ret; }}"
    )
}

const STORE: &str =
    "mul.wide.s32 %rd1, %r0, 4; add.s64 %rd2, %rd0, %rd1; st.global.u32 [%rd2], %r1;";

/// `piece` so many times, with `#` counting from 10 and `^` one ahead of it.
fn times(count: usize, piece: &str) -> String {
    let one =
        |at: usize| piece.replace('#', &at.to_string()).replace('^', &(at + 1).to_string()) + "\n";
    (10..10 + count).map(one).collect()
}

fn call(function: &str) -> String {
    format!(
        "{{ .param .b32 a; .param .b32 b; st.param.b32 [a], %r0;
        call.uni (b), {function}, (a); ld.param.b32 %r0, [b]; }}"
    )
}

fn function(name: &str, body: &str) -> String {
    format!(
        ".func (.param .b32 result) {name}(.param .b32 x) {{ .reg .b32 %r<1>;
        ld.param.b32 %r0, [x]; {body} add.s32 %r0, %r0, 1; st.param.b32 [result], %r0; ret; }}\n"
    )
}

fn enormous() -> Vec<(&'static str, String)> {
    let plain = |count, piece: &str| kernel("", &times(count, piece));
    let nest = |depth| {
        let ends = times(depth, "add.s32 %r#, %r#, 1; setp.lt.s32 %p0, %r#, %r1; @%p0 bra L#;");
        let heads = times(depth, "mov.u32 %r#, 0; L#: add.s32 %r0, %r0, %r#;");
        kernel("", &(heads + STORE + &Vec::from_iter(ends.lines().rev()).join("\n")))
    };
    let calls = |depth: usize, fan: usize| {
        let levels = times(depth, &function("f#", &call("f^").repeat(fan)));
        kernel(&(function(&format!("f{}", 10 + depth), "") + &levels), &call("f10"))
    };
    let round = "L#: add.s32 %r0, %r0, %r3; setp.lt.s32 %p0, %r0, %r1; @%p0 bra L#;";
    let guard = "add.s32 %r5, %r0, #; setp.ge.s32 %p0, %r5, %r1; @%p0 bra END;";
    let carried = times(5_000, "add.s32 %r#, %r^, %r0;");
    vec![
        ("a chain of sums", plain(50_000, "add.s32 %r0, %r0, %r4;")),
        ("a chain of squares", plain(20_000, "mad.lo.s32 %r0, %r0, %r0, %r1;")),
        ("a short chain of squares", plain(40, "mad.lo.s32 %r0, %r0, %r0, %r1;")),
        ("a chain of shifts", plain(20_000, "shl.b32 %r0, %r0, 31;")),
        ("a chain of quotients", plain(10_000, "div.s32 %r5, %r0, %r1; add.s32 %r0, %r0, %r5;")),
        (
            "a product of sums",
            plain(60, "rem.u32 %r5, %r2, #; add.s32 %r5, %r5, %r4; mul.lo.s32 %r0, %r0, %r5;"),
        ),
        (
            "a chain of choices",
            plain(
                10_000,
                "setp.lt.s32 %p0, %r0, #; add.s32 %r5, %r0, %r1; selp.b32 %r0, %r0, %r5, %p0;",
            ),
        ),
        (
            "a chain of predicates",
            kernel(
                "",
                &format!(
                    "setp.lt.s32 %p0, %r0, %r1; {} @%p0 ret;",
                    times(
                        20_000,
                        "setp.lt.s32 %p1, %r0, #; or.pred %p1, %p1, %p0; and.pred %p0, %p0, %p1;"
                    )
                ),
            ),
        ),
        (
            "a chain of shuffles",
            plain(5_000, "shfl.sync.bfly.b32 %r5, %r0, 1, 31, -1; add.s32 %r0, %r0, %r5;"),
        ),
        (
            "a chain of loads",
            plain(
                10_000,
                "mul.wide.s32 %rd1, %r0, 4; add.s64 %rd2, %rd0, %rd1; ld.global.u32 %r0, [%rd2];",
            ),
        ),
        ("a chain of jumps", kernel("", &(times(30_000, "L#: bra L^;") + "L30010:"))),
        (
            "diamonds",
            plain(5_000, "setp.lt.s32 %p0, %r0, #; @%p0 bra L#; add.s32 %r0, %r0, %r1; L#:"),
        ),
        ("guarded stores", kernel("", &(times(3_000, &format!("{guard} {STORE}")) + "END:"))),
        ("loops in a row", plain(3_000, round)),
        ("a nest of 30 loops", nest(30)),
        ("a nest of 3,000 loops", nest(3_000)),
        (
            "loops with two entries",
            kernel("", &(times(2_000, &format!("@%p0 bra L^; {round}")) + "L2010: @%p0 bra L10;")),
        ),
        (
            "a loop with many variables",
            kernel(
                "",
                &format!(
                    "L: {carried} add.s32 %r0, %r0, %r10; setp.lt.s32 %p0, %r0, %r1; @%p0 bra L;"
                ),
            ),
        ),
        ("an endless loop", kernel("", &format!("L: add.s32 %r0, %r0, 0; {STORE} bra L;"))),
        ("nested scopes", kernel("", &("{ .reg .b32 %r0;\n".repeat(30_000) + &"}".repeat(30_000)))),
        (
            "nested brackets",
            kernel("", &format!("mov.b32 %r0, {}1{};", "({[".repeat(30_000), "]})".repeat(30_000))),
        ),
        (
            "vast declarations",
            kernel(
                "",
                ".reg .b32 %x<4294967295>; .local .b8 depot[9223372036854775807]; st.local.u32 [depot+9223372036854775807], %r0; ld.local.u32 %r0, [depot+-8];",
            ),
        ),
        ("recursion", kernel(&function("f", &call("f").repeat(2)), &call("f"))),
        (
            "mutual recursion",
            kernel(&(function("f", &call("g")) + &function("g", &call("f"))), &call("f")),
        ),
        ("a chain of calls", calls(5_000, 1)),
        ("a deep tree of calls", calls(60, 2)),
        ("a wide tree of calls", calls(6, 60)),
    ]
}

#[test]
fn an_enormous_kernel_is_survived() {
    assert_eq!(survives("the plain kernel", kernel("", ""), 0), 1);
    assert_eq!(survives("one call", kernel(&function("f", ""), &call("f")), 0), 1);
    for (seed, (shape, text)) in (0..).zip(enormous()) {
        let start = Instant::now();
        let judged = survives(shape, text, seed);
        println!("{shape}: {judged} followed, in {:.2?}", start.elapsed());
    }
}
