//! Seeded inputs, and comparison with float64.

use warpfit_kernels::workloads::bf16;

/// The most that rounding to bfloat16 changes a value, as a share of it.
pub const BF16_ROUNDING: f64 = 1.0 / 256.0;

/// `len` values between `-bound` and `bound`, which depend on `seed` alone.
pub fn noise(seed: usize, len: usize, bound: f32) -> Vec<f32> {
    let mut state = seed as u64;
    let next = |_| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state >> 40) as f32 / (1 << 23) as f32 - 1.0) * bound
    };
    (0..len).map(next).collect()
}

/// The same in bfloat16.
pub fn bf16_noise(seed: usize, len: usize, bound: f32) -> Vec<bf16> {
    noise(seed, len, bound).into_iter().map(bf16::from_f32).collect()
}

/// The values, exactly.
pub fn widen<T: Copy + Into<f64>>(values: &[T]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

/// Asserts that each value is within `relative` of its reference, plus `absolute`. NaN matches only NaN.
#[track_caller]
pub fn assert_close<T: Copy + Into<f64>>(
    case: &str,
    values: &[T],
    reference: &[f64],
    (relative, absolute): (f64, f64),
) {
    assert_eq!(values.len(), reference.len(), "{case}");
    for (index, (value, &wanted)) in widen(values).into_iter().zip(reference).enumerate() {
        let close = (value - wanted).abs() <= relative * wanted.abs() + absolute;
        let same = value == wanted || (value.is_nan() && wanted.is_nan());
        assert!(close || same, "{case}: value {index} is {value:e}, not {wanted:e}");
    }
}
