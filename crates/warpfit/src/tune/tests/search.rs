//! Timing, restoring and comparing.

use std::cell::RefCell;
use std::time::Duration;

use crate::tests::fake::Fake;
use crate::tune::{Outcome, Space, Trial, Tuner};
use crate::{Buffer, Error, Gpu, Result};

fn space() -> Space<1> {
    Space::new("k", ["n"], ["a", "b", "c", "d"]).unwrap()
}

fn quiet(gpu: &Gpu) -> Tuner<'static> {
    Tuner::new(gpu).on_progress(|_| {})
}

/// Tunes variants that take `cost(variant, its earlier launches)`. Gives the summary and the launches.
fn race(tuner: fn(Tuner) -> Tuner, cost: impl Fn(usize, usize) -> u64) -> (String, [usize; 4]) {
    let (fake, gpu) = Fake::gpu("h100");
    let mut launches = [0; 4];
    let trial = Trial::new([8], &mut launches, |variant, launches| {
        launches[variant] += 1;
        fake.spend(cost(variant, launches[variant] - 1))
    });
    let summary = tuner(quiet(&gpu)).tune(&space(), trial).unwrap().to_string();
    (summary, launches)
}

#[test]
fn slow_variants_leave_early_unless_the_search_is_exhaustive() {
    let cost = |variant: usize, _| [200, 120, 100, 103][variant];
    let summary = "k 8: `c` in 100.0µs, the fastest of 4".to_owned();
    assert_eq!(race(|tuner| tuner, cost), (summary.clone(), [3, 6, 16, 16]));
    assert_eq!(race(|tuner| tuner.exhaustive(), cost), (summary.clone(), [16; 4]));
    assert_eq!(race(|tuner| tuner.rounds(0), cost), (summary, [2; 4]));
}

#[test]
fn a_slow_first_launch_a_spike_and_one_lucky_time_decide_nothing() {
    let (summary, _) = race(
        |tuner| tuner,
        |variant, launch| match (variant, launch) {
            (1, 0 | 1 | 7) => 9000,
            (1, _) => 100,
            (2, 4) => 10,
            _ => 104,
        },
    );
    assert_eq!(summary, "k 8: `b` in 100.0µs, the fastest of 4");
}

#[test]
fn one_lucky_time_at_the_start_does_not_throw_out_the_best() {
    let (summary, _) = race(
        |tuner| tuner,
        |variant, launch| match (variant, launch) {
            (0, 1) => 50,
            (1, _) => 100,
            _ => 120,
        },
    );
    assert_eq!(summary, "k 8: `b` in 100.0µs, the fastest of 4");
}

#[test]
fn long_kernels_get_few_rounds() {
    assert_eq!(race(|tuner| tuner, |_, _| 500_000).1, [4; 4]);
}

/// Tunes variants that add `step(variant)` to a buffer in place, and checks that it is put back.
fn add_in_place(step: impl Fn(usize) -> Result<f32>) -> Result<Vec<(String, Outcome)>> {
    let (fake, gpu) = Fake::gpu("h100");
    let mut buffers = (gpu.upload(&[f32::NAN, 1.0])?, gpu.upload(&[0_u32])?);
    let launch = |variant: usize, (x, count): &mut (Buffer<f32>, Buffer<u32>)| {
        assert_eq!((x.to_vec()?[1], count.to_vec()?[0]), (1.0, 0), "each launch starts afresh");
        count.write(&[variant as u32 + 1])?;
        x.write(&[f32::NAN, 1.0 + step(variant)?])?;
        fake.spend(40 - variant as u64)
    };
    let trial = Trial::new([2], &mut buffers, launch)
        .compare(|(x, _)| x, |a, b| (a - b).abs() < 0.1)
        .restore(|(_, count)| count);
    let mut tuner = quiet(&gpu);
    let outcomes = tuner.tune(&space(), trial).map(|entry| {
        entry.outcomes().into_iter().map(|(name, found)| (name.into(), found.clone())).collect()
    });
    assert_eq!((buffers.0.to_vec()?[1], buffers.1.to_vec()?[0]), (1.0, 0));
    assert_eq!(outcomes.is_err(), tuner.table().is_empty());
    outcomes
}

#[test]
fn the_fastest_variant_does_not_win_with_a_wrong_output() {
    let outcomes = add_in_place(|variant| Ok([1.0, 1.05, 1.0, 0.0][variant])).unwrap();
    assert_eq!(outcomes[0], ("c".into(), Outcome::Timed(Duration::from_micros(38))));
    assert_eq!(outcomes[2], ("a".into(), Outcome::Timed(Duration::from_micros(40))));
    assert_eq!(
        outcomes[3],
        ("d".into(), Outcome::Wrong("value 1 is 1.0, not 2.0 as with `a`".into()))
    );
}

#[test]
fn a_first_variant_that_most_contradict_is_not_trusted() {
    let error = add_in_place(|variant| Ok([0.0, 1.0, 1.0, 1.0][variant])).unwrap_err().to_string();
    assert!(error.starts_with("cannot tune `k` at 2: most outputs differ"), "{error}");
    assert!(error.ends_with("`d` is wrong: value 1 is 2.0, not 1.0 as with `a`"), "{error}");
}

#[test]
fn a_refused_launch_drops_its_variant_and_the_next_is_the_reference() {
    let outcomes = add_in_place(|variant| match variant {
        0 => Err(Error::driver("launch", 701, "out of resources".into())),
        _ => Ok(1.0),
    });
    let dropped = Outcome::Dropped("launch failed: out of resources (code 701)".into());
    assert_eq!(outcomes.unwrap()[3], ("a".into(), dropped));
}

#[test]
fn if_nothing_runs_the_error_has_each_reason() {
    let error =
        add_in_place(|variant| Err(Error::invalid(format!("reason {variant}")))).unwrap_err();
    let error = error.to_string();
    assert!(error.starts_with("cannot tune `k` at 2: no variant runs\n  `a` is dropped: reason 0"));
    assert!(error.ends_with("reason 3"), "{error}");
}

#[test]
fn a_fault_ends_the_search_and_names_its_variant() {
    let (fake, gpu) = Fake::gpu("h100");
    let launch = |variant, _: &mut ()| {
        fake.state().faulted = variant == 2;
        fake.spend(1)
    };
    let error = quiet(&gpu).tune(&space(), Trial::new([8], &mut (), launch)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "synchronize failed: illegal address, while tuning `c` at 8 (code 700)"
    );
}

#[test]
fn nothing_is_launched_copied_or_timed_during_capture() {
    let (fake, gpu) = Fake::gpu("h100");
    let mut x = gpu.upload(&[1_u8]).unwrap();
    fake.state().capturing = true;
    let trial = Trial::new([8], &mut x, |_, _| fake.spend(1)).restore(|x| x);
    let error = quiet(&gpu).tune(&space(), trial).unwrap_err();
    assert!(error.to_string().ends_with("during graph capture"), "{error}");
    assert_eq!(fake.state().clock, Duration::ZERO);
}

#[test]
fn progress_goes_through_each_stage() {
    let (fake, gpu) = Fake::gpu("h100");
    let lines = RefCell::new(Vec::new());
    let mut tuner =
        Tuner::new(&gpu).rounds(2).on_progress(|now| lines.borrow_mut().push(now.to_string()));
    let space = Space::new("k", ["m", "n"], ["a", "b"]).unwrap();
    tuner.tune(&space, Trial::new([3, 8], &mut (), |_, _| fake.spend(5))).unwrap();
    assert_eq!(
        lines.borrow().join("; ").replace("k 3x8: ", ""),
        "compiling 0/2; compiling 1/2; compiling 2/2; checking 0/2; checking 1/2; timing 0/2; \
         timing 1/2; `a` in 5.0µs, the fastest of 2"
    );
}

#[test]
fn a_trial_on_another_stream_is_refused_and_nothing_is_stored() {
    let ((fake, gpu), (elsewhere, _)) = (Fake::gpu("h100"), Fake::gpu("h100"));
    let mut tuner = quiet(&gpu);
    let launch = |variant, (): &mut ()| if variant == 2 { &elsewhere } else { &fake }.spend(4000);
    let error = tuner.tune(&space(), Trial::new([8], &mut (), launch)).unwrap_err().to_string();
    assert!(error.contains("`c` launched nothing on the tuner's `Gpu`"), "{error}");
    assert_eq!(tuner.table().entries().count(), 0);
}
