//! What counts as a wrap, and what is remembered of one.

use fastrand::Rng;
use warpfit_core::Axis;
use warpfit_core::reading::{Indices, Outcome};

use crate::kernel::{self, Launch};
use crate::{cases, sum_over};

fn verdict(indices: Option<&dyn Indices>, launch: Launch) -> &'static str {
    match indices.map(|indices| launch.judge(indices)) {
        None => "unread",
        Some(Outcome::Safe) => "safe",
        Some(Outcome::Unknown) => "unknown",
        Some(Outcome::Wraps(wrap)) if wrap.needs_data => "data",
        Some(Outcome::Wraps(_)) => "wraps",
    }
}

#[test]
fn each_case_has_its_verdicts() {
    let [wrong] = sum_over(cases::of(include_str!("wraps.txt")), |case| {
        let indices = kernel::read(&case.body).indices;
        let is_wrong = |line: &&&str| {
            let (expected, launch) = line.split_once(' ').unwrap();
            let verdict = verdict(indices.as_deref(), Launch::parse(launch));
            if verdict != expected {
                eprintln!("{}\n{launch} is {verdict}\n", case.text);
            }
            verdict != expected
        };
        [case.expectations.iter().filter(is_wrong).count()]
    });
    assert_eq!(wrong, 0);
}

/// So many turns pass before the first variable of a loop has what `last` gave to the last.
fn handed_along(turns: usize, last: &str, ending: &str) -> String {
    let starts = String::from_iter((0..turns).map(|at| format!("mov.u32 %x{at}x, 0;")));
    let moves = String::from_iter((1..turns).map(|at| format!("mov.u32 %x{}x, %x{at}x;", at - 1)));
    format!(
        "{starts} mov.u32 %i, 0; LOOP: {moves} mov.u32 %x{}x, {last}; add.s32 %i, %i, 1;
        setp.lt.s32 %p, %i, {turns}; @%p bra LOOP; {ending} st.global.u32 out[%x], 0;",
        turns - 1
    )
}

#[test]
fn a_value_is_followed_along_any_number_of_variables() {
    for turns in [3, 30] {
        let judge = |body: String| {
            Launch::parse("1×1 a=65536 b=32768").judge(&*kernel::read(&body).indices.unwrap())
        };
        let product = handed_along(turns, "%y", "mov.u32 %x, %x0x;");
        assert_ne!(judge(format!("mul.lo.s32 %y, %a, %b; {product}")), Outcome::Safe);
        // As a sum this would be 2^31.
        let ones = handed_along(turns, "%blocks", "or.b32 %x, %x0x, 2147483647;");
        assert!(!matches!(judge(ones), Outcome::Wraps(_)));
    }
}

#[test]
fn what_is_remembered_holds_for_any_block_sign_and_missing_argument() {
    let body = "mad.lo.s32 %x, %first, %n, %a; st.global.u32 out[%x], 0;";
    sum_over(0..12, |seed| {
        let (indices, mut rng) = (kernel::read(body).indices.unwrap(), Rng::with_seed(seed));
        let mut launch = Launch::new(1, 1, [1; 3]);
        for _ in 0..60 {
            let bits = rng.u32(1..32);
            let size = rng.i128(0..1 << bits) * if rng.bool() { 1 } else { -1 };
            match rng.usize(..4) {
                2 => launch.grid[0] = 1 + size.unsigned_abs() as u64 % (1 << 20),
                3 => launch.block[0] = rng.choice([1, 1024]).unwrap(),
                at => launch.values[at] = size,
            }
            let stated = if rng.u8(..8) == 0 { 1 } else { 2 };
            let [n, a, _] = launch.values;
            let reach = i128::from(launch.grid[0] * launch.block[0] - 1) * n;
            let fits = if stated == 2 { i32::try_from(reach + a).is_ok() } else { reach == 0 };
            match launch.ask(stated, |sizes| indices.judge_often(sizes)) {
                Outcome::Safe => assert!(fits, "{launch:?}"),
                Outcome::Wraps(_) => assert!(!fits && stated == 2, "{launch:?}"),
                Outcome::Unknown => {}
            }
        }
        []
    });
}

#[test]
fn a_safe_size_lowers_only_what_matters() {
    let guarded = "setp.lt.s32 %p, %block, %n; @%p st.global.u32 out[%x], 0;";
    for (body, launch, expected) in [
        // The grid follows the bound, and either keeps the index small.
        (
            format!("mul.lo.s32 %x, %block, %a; {guarded}"),
            "4096×1 n=4096 a=1048576",
            (Some(2048), vec![2048]),
        ),
        // The index is computed for blocks beyond the bound too.
        (
            format!("mul.lo.s32 %x, %block, %a; st.global.u32 aux[%x], 0; {guarded}"),
            "4096×1 n=4096 a=1048576",
            (Some(2048), vec![]),
        ),
        // The bound is the factor.
        (format!("mul.lo.s32 %x, %n, 1048576; {guarded}"), "4096×1 n=4096", (None, vec![2047])),
    ] {
        let indices = kernel::read(&body).indices.unwrap();
        let size = Launch::parse(launch).ask(3, |sizes| indices.safe_size(sizes)).unwrap();
        let arguments = Vec::from_iter(size.arguments.iter().map(|own| own.1));
        assert_eq!((size.blocks, arguments), (expected.0.map(|own| (Axis::X, own)), expected.1));
        assert!(size.is_proved, "{body}");
    }
}
