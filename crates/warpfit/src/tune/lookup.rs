//! The choice of a variant at run time.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::bucket::{Points, bucket};
use super::guess::{Guess, Guesser, Rule};
use super::ranking::{Ranking, rankings, timed, trusted};
use super::table::{Key, Section, ShapeText, keep_latest};
use super::{Estimate, Outcome, Space, Table};
use crate::{Device, Error, Result};

/// A memo slot holds an index in its low bits, and the rest of a bucket's hash above them.
const INDEX_MASK: u64 = (1 << 20) - 1;
const MEMO_SLOTS: usize = 8192;

/// Where a choice comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// A shape in the same bucket was tuned.
    Tuned,
    /// None was, so the nearest tuned shape decides.
    Nearest,
    /// The table has nothing for this kernel's source on this device.
    AuthorOrder,
    /// No shape in the bucket was tuned, and the table does not guess better there than the author.
    AuthorRule,
    /// No shape in the bucket was tuned, and times that were fitted to the others beat the author's rule.
    Fitted,
}

/// One kernel's part of a [`Table`] for one device, ready for fast choices. Threads can share it.
pub struct Lookup<const N: usize> {
    /// In the order of their buckets.
    buckets: Vec<Bucket<N>>,
    points: Points<N>,
    /// The nearest tuned bucket to those that were asked for lately.
    memo: Box<[AtomicU64]>,
    author_order: Vec<usize>,
    /// If there is a rule. With it comes, for each variant, the author's order with that one first.
    guesser: Option<(Guesser, Vec<Vec<usize>>)>,
    why_untuned: String,
}

struct Bucket<const N: usize> {
    id: [u8; N],
    /// Never empty, and in ascending order.
    shapes: Vec<Ranking<N>>,
}

impl Table {
    /// Prepares the choices among the variants of `space` on `device`.
    ///
    /// ```
    /// use std::time::Duration;
    /// use warpfit::Device;
    /// use warpfit::tune::{Origin, Outcome, Space, Table};
    ///
    /// let h100 = Device::named("h100")?;
    /// let space = Space::new("transpose", ["rows", "columns"], ["32x32", "64x64"])?;
    /// let timed = |microseconds| Outcome::Timed(Duration::from_micros(microseconds));
    /// let mut table = Table::new();
    /// table.record(&h100, &space, [4096, 4096], [(0, timed(61)), (1, timed(47))])?;
    ///
    /// let lookup = table.lookup(&h100, &space);
    /// let choice = lookup.choose([3000, 5000]);
    /// assert_eq!((choice.order(), choice.origin()), (&[1, 0][..], Origin::Nearest));
    /// # Ok::<(), warpfit::Error>(())
    /// ```
    pub fn lookup<const N: usize>(&self, device: &Device, space: &Space<N>) -> Lookup<N> {
        self.prepare(device, space, None)
    }

    /// The same for a launcher with a rule of its own, which then calls [`Lookup::choose_by`]. `rule` gives
    /// the estimate for a variant at a tuned shape, or `None` if the variant cannot take that shape.
    ///
    /// ```
    /// use warpfit::Device;
    /// use warpfit::tune::{Estimate, Space, Table};
    ///
    /// let space = Space::new("copy", ["n"], ["256", "4096"])?;
    /// let rule = |[n]: [u64; 1], variant: usize| {
    ///     let tile = [256, 4096][variant];
    ///     let blocks = n.div_ceil(tile).div_ceil(132) as f64;
    ///     Some(Estimate::new(blocks * (tile + 1000) as f64).terms([blocks]))
    /// };
    /// let lookup = Table::new().lookup_by(&Device::named("h100")?, &space, rule);
    /// let shape = [1 << 24];
    /// assert_eq!(lookup.choose_by(shape, |variant| rule(shape, variant)).order(), [1, 0]);
    /// # Ok::<(), warpfit::Error>(())
    /// ```
    pub fn lookup_by<const N: usize>(
        &self,
        device: &Device,
        space: &Space<N>,
        rule: impl Fn([u64; N], usize) -> Option<Estimate>,
    ) -> Lookup<N> {
        self.prepare(device, space, Some(&rule))
    }

    fn prepare<const N: usize>(
        &self,
        device: &Device,
        space: &Space<N>,
        rule: Option<Rule<N>>,
    ) -> Lookup<N> {
        let wanted = Key::new(device, space);
        let ours = |key: &Key| key.has_kernel_of(&wanted) && key.has_device_of(&wanted);
        let mut section = Section::new();
        for (_, part) in
            self.sections.iter().filter(|(key, _)| ours(key) && key.source == wanted.source)
        {
            for (shape, findings) in part {
                keep_latest(section.entry(shape.clone()).or_default(), findings.clone());
            }
        }
        let why_untuned = if !section.is_empty() {
            format!("no variant of `{}` has a time on {device}", space.name())
        } else if self.sections.keys().any(ours) {
            format!("the source of `{}` has changed since it was tuned on {device}", space.name())
        } else {
            format!("`{}` has not been tuned on {device}", space.name())
        };
        Lookup { why_untuned, ..Lookup::new(&section, space, rule) }
    }
}

impl<const N: usize> Lookup<N> {
    pub(super) fn new(section: &Section, space: &Space<N>, rule: Option<Rule<N>>) -> Self {
        let author_order = trusted(section, space);
        let timed = timed(section, space, &author_order);
        let mut rankings = rankings(&timed, &author_order);
        let guesser = rule.map(|rule| {
            let may_run = author_order
                .iter()
                .filter(|&&variant| !never_ran(section, &space.variants()[variant]));
            let (guesser, losses) = Guesser::new(&timed, &Vec::from_iter(may_run.copied()), rule);
            rankings.iter_mut().zip(losses).for_each(|(ranking, loss)| ranking.loss_of_fits = loss);
            let led_by = |first: usize| {
                let mut order = author_order.clone();
                order.sort_by_key(|&variant| variant != first);
                order
            };
            (guesser, (0..space.variants().len()).map(led_by).collect())
        });
        rankings.sort_by_key(|ranking| ranking.shape.map(bucket));

        let mut buckets: Vec<Bucket<N>> = Vec::new();
        for ranking in rankings {
            let id = ranking.shape.map(bucket);
            match buckets.last_mut() {
                Some(last) if last.id == id => last.shapes.push(ranking),
                _ => buckets.push(Bucket { id, shapes: vec![ranking] }),
            }
        }
        let slots = if buckets.is_empty() { 0 } else { MEMO_SLOTS };
        Self {
            points: Points::new(&buckets.iter().map(|bucket| bucket.id).collect::<Vec<_>>()),
            memo: (0..slots).map(|_| AtomicU64::new(INDEX_MASK)).collect(),
            buckets,
            author_order,
            guesser,
            why_untuned: String::new(),
        }
    }

    /// The variants in the order to try for `shape`. It allocates nothing, takes no lock and makes no
    /// call to the GPU, so it is as good during graph capture.
    #[inline]
    pub fn choose(&self, shape: [u64; N]) -> Choice<'_> {
        self.choice(self.ranking(shape))
    }

    /// As [`choose`](Self::choose), for a lookup from [`Table::lookup_by`]. Outside the tuned buckets the
    /// first variant is that of the lowest `estimate` for the real shape, unless the timings know better.
    #[inline]
    pub fn choose_by(
        &self,
        shape: [u64; N],
        estimate: impl FnMut(usize) -> Option<Estimate>,
    ) -> Choice<'_> {
        let found = self.ranking(shape);
        let (Some((guesser, led_by)), None | Some((_, false))) = (&self.guesser, found) else {
            return self.choice(found);
        };
        let loss = found.map_or(f32::INFINITY, |(ranking, _)| ranking.loss_of_fits);
        let (first, basis) = match guesser.guess(loss, estimate) {
            None => return self.choice(found),
            Some(Guess::Fit(variant)) => (variant, Basis::Fitted),
            Some(Guess::Rule(variant)) if found.is_some() => (variant, Basis::Rule),
            Some(Guess::Rule(variant)) => (variant, Basis::Untuned(&self.why_untuned)),
        };
        Choice { order: &led_by[first], basis }
    }

    #[inline]
    fn choice<'a>(&'a self, found: Option<(&'a Ranking<N>, bool)>) -> Choice<'a> {
        let (order, basis) = match found {
            None => (&self.author_order, Basis::Untuned(&self.why_untuned)),
            Some((ranking, true)) => (&ranking.order, Basis::Tuned(&ranking.shape)),
            Some((ranking, _)) if ranking.is_outguessed => (&self.author_order, Basis::Rule),
            Some((ranking, _)) => (&ranking.order_nearby, Basis::Nearest(&ranking.shape)),
        };
        Choice { order, basis }
    }

    /// That of the nearest tuned shape, and whether `shape` is in its bucket.
    #[inline]
    pub(super) fn ranking(&self, shape: [u64; N]) -> Option<(&Ranking<N>, bool)> {
        let id = std::array::from_fn(|axis| bucket(shape[axis]));
        let nearest = self.nearest(id)?;
        // Shapes that were tuned within one bucket each keep their own winner.
        let after = nearest.shapes.partition_point(|ranking| ranking.shape < shape);
        Some((&nearest.shapes[after.min(nearest.shapes.len() - 1)], nearest.id == id))
    }

    #[inline]
    fn nearest(&self, id: [u8; N]) -> Option<&Bucket<N>> {
        let hash = id.iter().fold(0, |hash: u64, &part| {
            (hash.rotate_left(26) ^ u64::from(part)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        });
        let slot = self.memo.get((hash >> (u64::BITS - MEMO_SLOTS.ilog2())) as usize)?;
        let (tag, remembered) = (hash << INDEX_MASK.count_ones(), slot.load(Relaxed));
        if remembered ^ tag < INDEX_MASK {
            return self.buckets.get((remembered ^ tag) as usize);
        }
        let index = self.points.nearest(id)?;
        slot.store(tag | INDEX_MASK.min(index as u64), Relaxed);
        self.buckets.get(index)
    }
}

/// Whether the tuner tried the variant, and dropped it at every shape.
fn never_ran(section: &Section, variant: &str) -> bool {
    let mut outcomes = section.values().filter_map(|findings| findings.get(variant)).peekable();
    outcomes.peek().is_some() && outcomes.all(|found| matches!(found.outcome, Outcome::Dropped(_)))
}

impl<const N: usize> fmt::Debug for Lookup<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lookup").field("buckets", &self.buckets.len()).finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, Debug)]
enum Basis<'a> {
    Tuned(&'a [u64]),
    Nearest(&'a [u64]),
    Untuned(&'a str),
    Rule,
    Fitted,
}

/// The order in which to try the variants for one shape. It prints as where that order comes from.
#[derive(Clone, Copy, Debug)]
pub struct Choice<'a> {
    order: &'a [usize],
    basis: Basis<'a>,
}

impl<'a> Choice<'a> {
    /// The variants' positions, the winner first. None has been checked against the real shape yet.
    #[inline]
    pub fn order(&self) -> &'a [usize] {
        self.order
    }

    /// Where the order comes from.
    #[inline]
    pub fn origin(&self) -> Origin {
        match self.basis {
            Basis::Tuned(_) => Origin::Tuned,
            Basis::Nearest(_) => Origin::Nearest,
            Basis::Untuned(_) => Origin::AuthorOrder,
            Basis::Rule => Origin::AuthorRule,
            Basis::Fitted => Origin::Fitted,
        }
    }

    /// The shape whose timings gave the order.
    pub fn tuned_shape(&self) -> Option<&'a [u64]> {
        match self.basis {
            Basis::Tuned(shape) | Basis::Nearest(shape) => Some(shape),
            Basis::Untuned(_) | Basis::Rule | Basis::Fitted => None,
        }
    }

    /// Calls `plan` with each variant in turn, until one fits the real shape. A refusal, a compiler's
    /// error or invalid input passes to the runner-up.
    ///
    /// # Errors
    /// The winner's error if none fits, or at once any error of another kind.
    #[inline]
    pub fn first_fit<T>(&self, mut plan: impl FnMut(usize) -> Result<T>) -> Result<T> {
        let mut first_error = None;
        for &variant in self.order {
            match plan(variant) {
                Err(error) if is_misfit(&error) => drop(first_error.get_or_insert(error)),
                done => return done,
            }
        }
        let all_wrong =
            || Error::invalid("the tuning table marks the output of every variant as wrong");
        Err(first_error.unwrap_or_else(all_wrong))
    }
}

/// The cause of a misfit in one line, with no call site, since it may be stored.
pub(super) fn reason(error: &Error) -> String {
    let text = match (error.report().and_then(|report| report.violations().first()), error) {
        (Some(violation), _) => violation.message().to_owned(),
        (_, Error::Refused { cause, .. }) => cause.to_string(),
        (_, Error::Compile { log, .. }) => {
            format!(
                "it does not compile: {}",
                log.lines().find(|line| line.contains("error")).unwrap_or(log)
            )
        }
        _ => error.to_string(),
    };
    text.lines().next().unwrap_or_default().to_owned()
}

/// Whether `error` speaks against one variant, and not against the GPU or the installation.
pub(super) fn is_misfit(error: &Error) -> bool {
    matches!(error, Error::Refused { .. } | Error::Compile { .. } | Error::Invalid(_))
}

impl fmt::Display for Choice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.basis {
            Basis::Tuned(shape) => write!(f, "tuned at {}", ShapeText(shape)),
            Basis::Nearest(shape) => {
                write!(f, "from the nearest tuned shape, {}", ShapeText(shape))
            }
            Basis::Untuned(why) => write!(f, "in the author's order: {why}"),
            Basis::Rule => {
                f.write_str("by the author's rule, which the table does not beat at this shape")
            }
            Basis::Fitted => f.write_str("by times that were fitted to the tuned shapes"),
        }
    }
}
