//! Which shapes count as the same, and how far apart the others are.

/// Each doubling of a size is cut into 2^this buckets.
const STEP_BITS: u32 = 2;
const STEPS: u64 = 1 << STEP_BITS;

/// Numbers the buckets in order. They end at 0, 1, ... 8, 10, 12, 14, 16, 20, 24, 28, 32, 40 and so
/// on: a round size is the last of its bucket, since one more item can need one more tile.
#[inline]
pub(super) fn bucket(size: u64) -> u8 {
    let Some(last) = size.checked_sub(1) else { return 0 };
    let shift = (last | STEPS).ilog2() - STEP_BITS;
    (u64::from(shift) * STEPS + (last >> shift) + 1) as u8
}

/// The logarithm of the largest size in `bucket`. Zero lies one doubling below one.
pub(super) fn position(bucket: u8) -> f32 {
    let Some(last) = u64::from(bucket).checked_sub(1) else { return -1.0 };
    let shift = (last / STEPS).saturating_sub(1);
    ((last - shift * STEPS + 1) as f32).log2() + shift as f32
}

/// The squared distance between two shapes, with each dimension counted in doublings.
#[inline]
pub(super) fn distance<const N: usize>(a: &[f32; N], b: &[f32; N]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_end_at_round_sizes() {
        let ends: Vec<u64> = (0..70).filter(|&size| bucket(size) != bucket(size + 1)).collect();
        assert_eq!(
            ends,
            [0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 56, 64]
        );
        for end in ends.into_iter().skip(1) {
            assert!((position(bucket(end)).exp2() - end as f32).abs() < 1e-3, "{end}");
        }
    }

    #[test]
    fn buckets_keep_their_order_up_to_the_largest_size() {
        for power in 3..64 {
            assert_eq!(bucket(1 << power) + 1, bucket((1 << power) + 1));
            assert_eq!(position(bucket(1 << power)), power as f32);
        }
        assert_eq!(position(bucket(u64::MAX)), 64.0);
    }
}
