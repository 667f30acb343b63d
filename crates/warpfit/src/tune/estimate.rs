//! What an author knows of a variant at a shape, before anything is timed.

/// With the constant that every estimate starts with.
pub(super) const TERMS: usize = 12;
pub(super) type Terms = [f64; TERMS];

/// Keeps sums of squares finite.
const LARGEST_TERM: f64 = 1e60;

/// One variant at one shape, by its author's rule: the variant with the lowest cost is taken.
///
/// Between tuned shapes a table overrides the rule only where its timings show that it guesses better.
/// For that it fits each variant's time as a constant plus multiples of the [`terms`](Self::terms).
///
/// ```
/// use warpfit::tune::Estimate;
///
/// let (tiles, depth) = (300_u64, 4096.0);
/// let waves = tiles.div_ceil(132) as f64;
/// let estimate = Estimate::new(waves).terms([waves, waves * depth]);
/// # assert_ne!(estimate, Estimate::new(waves));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub(super) cost: f64,
    pub(super) terms: Terms,
}

impl Estimate {
    /// A `cost` in any unit, which is also the only term so far.
    #[inline]
    pub fn new(cost: f64) -> Self {
        Self { cost, terms: [0.0; TERMS] }.terms([cost])
    }

    /// Up to 11 counts that the time grows with, such as waves of blocks or bytes. Each needs a few tuned
    /// shapes, and keeps its place at every shape. One that is negative or not a number counts as 0.
    #[inline]
    #[must_use]
    pub fn terms<const M: usize>(self, counts: [f64; M]) -> Self {
        const { assert!(M < TERMS, "an estimate has at most 11 terms") };
        let mut terms = [0.0; TERMS];
        terms[0] = 1.0;
        for (term, count) in terms[1..].iter_mut().zip(counts) {
            *term = if count > 0.0 { count.min(LARGEST_TERM) } else { 0.0 };
        }
        Self { terms, ..self }
    }
}
