//! The oracles of `compile_reading` catch a reading that lies.

use std::sync::{Arc, LazyLock};

use warpfit::{Axis, Dim3, IndexWidth};
use warpfit_core::reading::{
    AxisReading, AxisUse, Indices, Input, Outcome, Reading, SafeSize, Sizes, Wrap,
};
use warpfit_execution::{Claim, Tally};
use warpfit_tests::generated::{BUILDS, Batch};

static BATCHES: LazyLock<[Batch; 2]> =
    LazyLock::new(|| BUILDS.map(|build| Batch::new(0..20, build)));

/// Gives one answer to every launch.
#[derive(Debug)]
struct Stubborn {
    once: Outcome,
    often: Outcome,
}

impl Indices for Stubborn {
    fn inputs(&self) -> &[Input] {
        &[]
    }

    fn judge(&self, _: Sizes<'_>) -> Outcome {
        self.once.clone()
    }

    fn judge_often(&self, _: Sizes<'_>) -> Outcome {
        self.often.clone()
    }

    fn safe_size(&self, _: Sizes<'_>) -> Option<SafeSize> {
        Some(SafeSize { blocks: None, arguments: Vec::new(), is_proved: true })
    }

    fn most_blocks(&self, _: Sizes<'_>, _: Axis) -> Option<u64> {
        None
    }
}

fn always(once: Outcome, often: Outcome) -> Reading {
    Reading { indices: Some(Arc::new(Stubborn { once, often })), ..Reading::default() }
}

fn first_thread_wraps(needs_data: bool) -> Outcome {
    let (block, thread) = (Dim3::new(0, 0, 0), Dim3::new(0, 0, 0));
    let (index, value, width) = (String::new(), 1 << 31, IndexWidth::I32);
    Outcome::Wraps(Box::new(Wrap { block, thread, index, value, width, place: None, needs_data }))
}

/// Each claim is true of some kernels and false of others, and the oracle must tell which.
#[track_caller]
fn assert_caught(reading: &Reading, claims: &[Claim]) {
    for batch in &*BATCHES {
        let mut tally = Tally::default();
        batch.subjects().for_each(|subject| subject.check(reading, &mut tally));
        for &claim in claims {
            let caught = tally.faults.iter().filter(|fault| fault.claim == claim).count();
            assert!(caught >= 3 && tally.confirmed(claim) >= 3, "{claim:?}, {caught}:\n{tally}");
        }
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn a_false_safe_is_caught() {
    assert_caught(&always(Outcome::Safe, Outcome::Unknown), &[Claim::Safe]);
}

#[test]
#[ignore = "needs NVRTC"]
fn a_false_witness_range_and_safe_size_are_caught() {
    let claims = [Claim::Wraps, Claim::SafeInARange, Claim::SafeSize];
    assert_caught(&always(first_thread_wraps(false), Outcome::Safe), &claims);
}

#[test]
#[ignore = "needs NVRTC"]
fn a_false_witness_that_needs_data_is_caught() {
    assert_caught(&always(Outcome::Unknown, first_thread_wraps(true)), &[Claim::WrapsOnSomeData]);
}

#[test]
#[ignore = "needs NVRTC"]
fn each_false_use_of_an_axis_is_caught() {
    for (usage, claim) in [
        (AxisUse::Stride, Claim::Stride),
        (AxisUse::Direct, Claim::Direct),
        (AxisUse::Unused, Claim::Unused),
    ] {
        let mut reading = Reading::default();
        reading.axes[0] = AxisReading { usage, ..AxisReading::default() };
        assert_caught(&reading, &[claim]);
    }
}
