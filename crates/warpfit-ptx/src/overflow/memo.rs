//! Remembers regions of launches, so that sizes which change on every call cost no proof.

use std::sync::{Arc, PoisonError, RwLock};

use warpfit_core::reading::{Indices, Known, Outcome, Sizes};
use warpfit_core::{Axis, Dim3};

use super::fuel::Fuel;
use super::prove::{Proof, prove};
use super::range::Range;
use super::{Launch, Overflow, Region};

const MAX_REGIONS: usize = 48;
/// A size that has changed is taken this many bits further, by the first that can be proved.
const GROWTH: [u32; 7] = [32, 16, 8, 4, 2, 1, 0];

/// The newest first.
#[derive(Default)]
pub(super) struct Memo(RwLock<Vec<Entry>>);

struct Entry {
    /// As it was given, even to a kernel that requires another.
    block: Dim3,
    region: Region,
    known: Arc<Known>,
}

impl Overflow {
    #[inline]
    pub(super) fn recall<T>(&self, sizes: Sizes, take: impl Fn(&Arc<Known>) -> T) -> Option<T> {
        let entries = self.memo.0.read().unwrap_or_else(PoisonError::into_inner);
        let covers = |Entry { block, known, .. }: &&Entry| {
            *block == sizes.block && known.holds(sizes.grid, sizes.arguments)
        };
        entries.iter().find(covers).map(|entry| take(&entry.known))
    }

    #[cold]
    pub(super) fn learn(&self, sizes: Sizes) -> Outcome {
        let launch = self.launch(sizes);
        let fuel = &Fuel::new(2 * Fuel::FOR_AN_ENGINE);
        let outcome = self.judge(sizes);
        let entries = self.memo.0.read().unwrap_or_else(PoisonError::into_inner);
        let last = entries
            .iter()
            .find(|entry| entry.block == sizes.block)
            .map(|entry| entry.region.clone());
        drop(entries);
        let wider = last.and_then(|last| self.widen(&launch, &last, &outcome, fuel));
        let (region, known) = wider.unwrap_or_else(|| (launch.region(), outcome.clone()));
        let values = region.values.iter().map(|range| range.map(|range| range.low..=range.high));
        let known = Arc::new(Known {
            grid: region.grid.map(|range| range.low as u64..=range.high as u64),
            values: self.program.inputs.iter().copied().zip(values).collect(),
            outcome: known,
        });
        let mut entries = self.memo.0.write().unwrap_or_else(PoisonError::into_inner);
        entries.truncate(MAX_REGIONS - 1);
        entries.insert(0, Entry { block: sizes.block, region, known });
        outcome
    }

    /// A region around `launch` in the sizes that have changed since `last`.
    fn widen(
        &self,
        launch: &Launch,
        last: &Region,
        outcome: &Outcome,
        fuel: &Fuel,
    ) -> Option<(Region, Outcome)> {
        let around = |bits: u32, is_near: bool| {
            let widen = |value: i128, last: Option<Range>, most: i128| {
                if last == Some(Range::of(value)) {
                    return Range::of(value);
                }
                let (size, least) = (value.abs(), if is_near { value.abs() * 3 / 4 } else { 1 });
                let high = match bits {
                    0 => size + size / 8,
                    _ => size.max(8) << bits,
                };
                Range::new(least.min(size), high.min(most).max(size))
                    .times(Range::of(if value < 0 { -1 } else { 1 }))
            };
            let grid =
                [(Axis::X, i32::MAX), (Axis::Y, 65_535), (Axis::Z, 65_535)].map(|(axis, most)| {
                    let range = widen(
                        launch.grid[axis].into(),
                        Some(last.grid[axis as usize]),
                        most.into(),
                    );
                    Range::new(range.low.max(1), range.high)
                });
            let values = launch.values.iter().zip(&last.values).zip(&self.program.inputs);
            let values = values.map(|((value, last), input)| {
                let bits = 8 * input.bytes - usize::from(input.is_signed != Some(false));
                value.map(|value| widen(value, *last, (1 << bits) - 1))
            });
            Region { grid, block: launch.block, values: values.collect() }
        };
        if let Outcome::Wraps(_) = outcome {
            return None;
        }
        let tries = GROWTH.map(|bits| (bits, false)).into_iter().chain([(0, true)]);
        let mut regions = tries.map(|(bits, is_near)| around(bits, is_near));
        let is_proved =
            |region: &Region| matches!(prove(&self.program, region, false, fuel), Proof::Holds);
        if *outcome == Outcome::Safe
            && let Some(region) = regions.find(is_proved)
        {
            return Some((region, Outcome::Safe));
        }
        // Indices grow with the sizes, so where the largest launch shows no wrap, none is looked for.
        let is_quiet = |region: &Region| {
            let [x, y, z] = region.grid.map(|range| range.high as u64);
            let end = |range: Range| if range.low < 0 { range.low } else { range.high };
            let values = region.values.iter().map(|range| range.map(end)).collect();
            let largest = Launch { grid: Dim3::new(x, y, z), block: region.block, values };
            !matches!(self.decide(&largest, fuel), Outcome::Wraps(_))
        };
        let quiet = [(2, false), (0, true)]
            .into_iter()
            .map(|(bits, is_near)| around(bits, is_near))
            .find(is_quiet);
        quiet.map(|region| (region, Outcome::Unknown))
    }
}
