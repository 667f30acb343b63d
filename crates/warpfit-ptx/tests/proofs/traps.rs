//! What the prover and the witness believe of a value, against the values that it takes.
//!
//! A body has a `PROBE` of `%v`. For the interpreter that notes the value. For the reader it is a
//! trap: an access that wraps if `%v` equals the argument `n`. So a launch that is called safe has
//! no thread with that value, and a witness has it. Any value will do, so a bound that is off by
//! one shows among small numbers, where every thread can be run.

use std::collections::BTreeSet;

use fastrand::Rng;
use warpfit_core::reading::{Indices, Outcome};
use warpfit_execution::Buffer;

use crate::cases::{self, TRAP, TRAP_INDEX};
use crate::kernel::{self, Launch, Machine};
use crate::{random, seeds, sum_over};

const NOTE: &str = "mul.wide.s32 %note64, %v, 1024; mad.wide.s32 %note64, %first, 4, %note64;
    add.s64 %note64, %note64, %out64; st.global.u32 [%note64], 0;";

/// Prevents any proof, so that the witness is also asked where there is nothing to find.
const NO_PROOF: &str = "ld.global.u32 %key, in[%thread]; add.s32 %key, %key, %key;
    ld.global.u32 %key, in[%key];";

/// The safe launches and the witnesses that execution bore out.
type Evidence = [usize; 2];

/// Each value of `%v`, with each thread that has it.
type Taken = BTreeSet<(i128, u64)>;

fn values(machine: &Machine, launch: Launch) -> Option<Taken> {
    let memory = machine.run(launch)?;
    let offsets = memory.written().map(|at| at.wrapping_sub(Buffer::Out.address(0)) as i64);
    Some(offsets.map(|at| (i128::from(at >> 10), at as u64 % 1024 / 4)).collect())
}

/// The ends of what was taken, what lies just beyond them, and something between.
fn suspects(taken: &Taken, rng: &mut Rng) -> BTreeSet<i128> {
    let [low, high] = [taken.first(), taken.last()].map(|own| own.map_or(0, |own| own.0));
    let any = rng.choice(taken).map_or(0, |own| own.0);
    let suspects = [low - 1, low, any, rng.i128(low..=high), high, high + 1];
    suspects.into_iter().filter(|&own| i32::try_from(own).is_ok()).collect()
}

/// A value that is taken is also asked about without `a` and `b`, which must not hide it.
fn outcomes(indices: &dyn Indices, launch: Launch, is_taken: bool) -> Vec<Outcome> {
    let without = is_taken.then(|| launch.ask(1, |sizes| indices.judge(sizes)));
    [launch.judge(indices)].into_iter().chain(without).collect()
}

fn check(
    body: &str,
    launches: &[Launch],
    mut pick: impl FnMut(&Taken) -> BTreeSet<i128>,
) -> Evidence {
    let machine = Machine::of(&body.replace("PROBE", NOTE));
    let trap = format!("setp.eq.s32 %p99, %v, %n; {}", TRAP.replace("%p", "%p99"));
    let indices = kernel::read(&body.replace("PROBE", &trap)).indices.unwrap();
    let [mut safe, mut witnesses] = [0; 2];
    for mut launch in launches.iter().copied() {
        let Some(taken) = values(&machine, launch) else { continue };
        for value in pick(&taken) {
            launch.values[0] = value;
            let is_taken = taken.iter().any(|own| own.0 == value);
            for outcome in outcomes(&*indices, launch, is_taken) {
                let is_right = match &outcome {
                    Outcome::Safe => {
                        safe += 1;
                        !is_taken
                    }
                    Outcome::Wraps(wrap) if wrap.value == TRAP_INDEX && !wrap.needs_data => {
                        witnesses += 1;
                        taken.contains(&(value, wrap.block.x * launch.block[0] + wrap.thread.x))
                    }
                    _ => true,
                };
                assert!(is_right, "{body}\n{launch:?} is {outcome:?}\n%v by thread: {taken:?}");
            }
        }
    }
    [safe, witnesses]
}

#[test]
fn the_listed_bodies_are_followed_rightly() {
    let evidence = sum_over(cases::of(include_str!("traps.txt")), |case| {
        let launches = Vec::from_iter(case.expectations.iter().map(|line| Launch::parse(line)));
        let around_the_ends = |taken: &Taken| {
            let values = Vec::from_iter(BTreeSet::from_iter(taken.iter().map(|own| own.0)));
            assert!(!values.is_empty(), "{}", case.text);
            let ends = values.iter().take(3).chain(values.iter().rev().take(3));
            ends.flat_map(|own| [own - 1, *own, own + 1]).collect()
        };
        let [safe, witnesses] = check(&case.body, &launches, around_the_ends);
        [safe, witnesses + check(&(case.body.clone() + NO_PROOF), &launches, around_the_ends)[1]]
    });
    // All that is found today: a skip that goes wrong shows only as a witness that is lost.
    assert!(evidence[0] >= 332 && evidence[1] >= 1118, "{evidence:?}");
}

/// A witness that is far off would be at none of the values that are asked about above.
#[test]
fn no_witness_lies_beyond_the_values_of_a_listed_body() {
    sum_over(cases::of(include_str!("traps.txt")), |case| {
        let machine = Machine::of(&case.body.replace("PROBE", NOTE));
        let trap = format!(
            "setp.lt.s32 %p99, %v, LOW; setp.gt.or.s32 %p99, %v, HIGH, %p99; {}",
            TRAP.replace("%p", "%p99")
        );
        for launch in case.expectations.iter().map(|line| Launch::parse(line)) {
            let taken = values(&machine, launch).unwrap();
            let [low, high] = [taken.first(), taken.last()].map(|own| own.unwrap().0.to_string());
            let trap = trap.replace("LOW", &low).replace("HIGH", &high);
            let reading = kernel::read(&(case.body.replace("PROBE", &trap) + NO_PROOF));
            if let Outcome::Wraps(wrap) = launch.judge(&*reading.indices.unwrap()) {
                assert!(wrap.value != TRAP_INDEX || wrap.needs_data, "{}\n{launch:?}", case.text);
            }
        }
        []
    });
}

fn launch(rng: &mut Rng, is_wild: bool) -> Launch {
    let values = [(); 3].map(|()| match rng.u8(..4) {
        0 | 1 if is_wild => rng.choice(random::LARGE).unwrap().into(),
        0 => rng.i128(-9..0),
        _ => rng.i128(0..10),
    });
    Launch::new(rng.u64(1..=3), rng.choice([1, 2, 3, 4, 5, 8, 33]).unwrap(), values)
}

/// `least` is the evidence that a hundred kernels must give: saying nothing is never wrong.
fn check_random(count: u64, is_wild: bool, ending: &str, least: Evidence) {
    let evidence = sum_over(seeds(count), |seed| {
        let mut rng = Rng::with_seed(seed);
        let body = random::body(&mut rng, is_wild) + ending;
        let launches = [(); 2].map(|()| launch(&mut rng, is_wild));
        check(&body, &launches, |taken| suspects(taken, &mut rng))
    });
    let least = least.map(|own| own * seeds(count).count() / 100);
    assert!(evidence[0] >= least[0] && evidence[1] >= least[1], "{evidence:?} of {least:?}");
}

#[test]
fn small_numbers_are_followed_rightly() {
    check_random(500, false, "", [310, 250]);
}

#[test]
fn numbers_that_leave_their_types_are_followed_rightly() {
    check_random(500, true, "", [270, 220]);
}

#[test]
fn no_witness_is_found_where_a_proof_only_failed() {
    check_random(200, false, NO_PROOF, [0, 250]);
}
