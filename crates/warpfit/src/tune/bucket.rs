//! Which shapes count as the same, and which of several is nearest to another.

use std::hint::select_unpredictable;

/// Each doubling of a size is cut into 2^this buckets.
const STEP_BITS: u32 = 2;
const STEPS: u64 = 1 << STEP_BITS;

/// A size's bucket, as about four times its logarithm.
///
/// Buckets end at 0, 1, ... 8, 10, 12, 14, 16, 20, 24, 28, 32, 40 and so on: a round size is the last
/// of its bucket, since one more item can need one more tile.
#[inline]
pub(super) fn bucket(size: u64) -> u8 {
    let small = [0, 4, 8, 10, 12][size.min(STEPS) as usize];
    let last = size.saturating_sub(1).max(STEPS);
    let shift = last.ilog2() - STEP_BITS;
    let large = u64::from(shift + STEP_BITS) * STEPS + (last >> shift) + 1;
    select_unpredictable(size <= STEPS, small, large.min(u8::MAX.into()) as u8)
}

const LANES: usize = 64;

/// Points by their buckets, laid out so that the compiler turns the search into vector code.
pub(super) struct Points<const N: usize> {
    /// The last is filled up with copies of the last point.
    blocks: Vec<[[u8; LANES]; N]>,
    len: usize,
}

impl<const N: usize> Points<N> {
    pub fn new(points: &[[u8; N]]) -> Self {
        let block = |points: &[[u8; N]]| {
            std::array::from_fn(|axis| {
                std::array::from_fn(|lane| points[lane.min(points.len() - 1)][axis])
            })
        };
        Self { blocks: points.chunks(LANES).map(block).collect(), len: points.len() }
    }

    /// The position of the point that is the fewest doublings away, summed over the dimensions.
    /// Of several it is the last.
    ///
    /// The way down to a smaller size counts twice: a winner often just fills its tiles or the GPU,
    /// and so loses more on a little more work than on a little less.
    pub fn nearest(&self, to: [u8; N]) -> Option<usize> {
        // A plain loop: with `min_by_key` each block costs a call, and the search takes far longer.
        let (mut index, mut least) = (0, u8::MAX);
        for (at, block) in self.blocks.iter().enumerate() {
            let own = distances(block, to).iter().fold(u8::MAX, |least, &each| least.min(each));
            index = select_unpredictable(own <= least, at, index);
            least = least.min(own);
        }
        let block = self.blocks.get(index)?;
        // With the lane in the low bits, one minimum finds it. Signed words have the widest support.
        let distances = distances(block, to);
        let keys = (0..LANES)
            .map(|lane| i16::from(distances[lane]) * LANES as i16 + (LANES - 1 - lane) as i16);
        let lane = LANES - 1 - keys.fold(i16::MAX, i16::min) as usize % LANES;
        Some((index * LANES + lane).min(self.len - 1))
    }
}

#[inline(always)]
fn distances<const N: usize>(block: &[[u8; LANES]; N], to: [u8; N]) -> [u8; LANES] {
    let mut sums = [0_u8; LANES];
    for (along, to) in block.iter().zip(to) {
        for lane in 0..LANES {
            let (up, down) = (along[lane].saturating_sub(to), to.saturating_sub(along[lane]));
            sums[lane] = sums[lane].saturating_add(up | down).saturating_add(down);
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn buckets_end_at_round_sizes() {
        let ends: Vec<u64> = (0..45).filter(|&size| bucket(size) != bucket(size + 1)).collect();
        assert_eq!(ends, [0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40]);
    }

    #[test]
    fn every_doubling_is_as_far() {
        for power in 0..62 {
            assert_eq!(bucket(1 << power), 4 * (power + 1));
        }
        assert_eq!(bucket(u64::MAX), u8::MAX);
    }

    proptest! {
        #[test]
        fn the_search_agrees_with_a_plain_one(
            points in prop::collection::vec([0..40_u8, 0..40, 0..40], 0..300),
            to in [0..40_u8, 0..40, 0..40],
        ) {
            let along = |(&at, to): (&u8, u8)| if at < to { 2 * (to - at) } else { at - to };
            let distance = |at: &usize| points[*at].iter().zip(to).map(along).sum::<u8>();
            prop_assert_eq!(Points::new(&points).nearest(to), (0..points.len()).rev().min_by_key(distance));
        }
    }
}
