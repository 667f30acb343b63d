//! Timings by kernel, source, device and shape, and how two sets of them merge.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, SystemTime};

use super::Space;
use crate::{Device, Result};

/// What the tuner found for one variant at one shape. Outcomes are ordered from best to worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Outcome {
    /// It ran, in this time.
    Timed(Duration),
    /// It does not fit the device or the shape, for this reason.
    Dropped(String),
    /// Its output differed in this way. No lookup on that device offers it, at any shape.
    Wrong(String),
}

impl Outcome {
    /// The time, if it has one.
    pub fn time(&self) -> Option<Duration> {
        match self {
            Self::Timed(time) => Some(*time),
            _ => None,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timed(time) => write!(f, "{time:.1?}"),
            Self::Dropped(reason) => write!(f, "dropped: {reason}"),
            Self::Wrong(difference) => write!(f, "wrong: {difference}"),
        }
    }
}

/// One kernel's source on one device.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub kernel: String,
    pub source: String,
    pub device: String,
    /// Kept as text, so that a table with an architecture unknown here still opens.
    pub arch: String,
    pub sm_count: Option<u64>,
    pub dimensions: Vec<String>,
}

impl Key {
    pub fn new<const N: usize>(device: &Device, space: &Space<N>) -> Self {
        Self {
            kernel: space.name().to_owned(),
            source: space.digest(),
            device: device.name().to_owned(),
            arch: device.arch().to_string(),
            sm_count: device.limits().sm_count,
            dimensions: space.dimensions().to_vec(),
        }
    }

    pub fn has_kernel_of(&self, other: &Self) -> bool {
        (&self.kernel, &self.dimensions) == (&other.kernel, &other.dimensions)
    }

    /// Drivers and the catalogue spell one product in several ways.
    pub fn has_device_of(&self, other: &Self) -> bool {
        let product = |name| Device::named(name).ok();
        (&self.arch, self.sm_count) == (&other.arch, other.sm_count)
            && (self.device == other.device
                || product(&self.device).is_some_and(|own| Some(own) == product(&other.device)))
    }
}

/// Of two for one variant the greater is kept: the later, or at one instant the more cautious.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Finding {
    pub unix_ms: u64,
    pub outcome: Outcome,
}

pub(super) type Findings = BTreeMap<String, Finding>;
pub(super) type Section = BTreeMap<Vec<u64>, Findings>;

/// Timings of any number of kernels, devices and shapes.
///
/// It prints as its file format and parses from it, which is also how to embed one in a binary:
/// `include_str!("tuned.json").parse::<Table>()`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Table {
    pub(super) sections: BTreeMap<Key, Section>,
}

impl Table {
    /// An empty table.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether it has no entry.
    pub fn is_empty(&self) -> bool {
        self.sections.is_empty()
    }

    /// Adds what `other` has. Where both have a variant at one shape, the later outcome stays, so
    /// the order of merging does not matter.
    pub fn merge(&mut self, other: &Self) {
        for entry in other.entries() {
            let findings = entry.findings.iter().map(|(name, found)| (name.clone(), found.clone()));
            self.insert(entry.key, entry.shape, findings);
        }
    }

    /// Adds outcomes, each for the variant at that position, in place of any earlier ones. The tuner
    /// calls it, and so can a program that has its own timer.
    ///
    /// # Errors
    /// A position is not a variant's. Nothing is added then.
    pub fn record<const N: usize>(
        &mut self,
        device: &Device,
        space: &Space<N>,
        shape: [u64; N],
        outcomes: impl IntoIterator<Item = (usize, Outcome)>,
    ) -> Result<()> {
        let key = Key::new(device, space);
        let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64);
        // The earlier ones may come from a machine whose clock runs ahead.
        let earlier =
            self.entry(&key, &shape).into_iter().flat_map(|entry| entry.findings.values());
        let unix_ms = earlier.map(|found| found.unix_ms.saturating_add(1)).fold(now, u64::max);
        let storable = Duration::from_nanos(1)..=Duration::from_nanos(u64::MAX);
        let findings = outcomes.into_iter().map(|(variant, mut outcome)| {
            if let Outcome::Timed(time) = &mut outcome {
                *time = (*time).clamp(*storable.start(), *storable.end());
            }
            Ok((space.variant(variant)?.to_owned(), Finding { unix_ms, outcome }))
        });
        self.insert(&key, &shape, findings.collect::<Result<Vec<_>>>()?);
        Ok(())
    }

    /// Each shape of each kernel on each device.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.sections.iter().flat_map(|(key, section)| {
            section.iter().map(move |(shape, findings)| Entry { key, shape, findings })
        })
    }

    /// The entry for exactly this device, source and shape.
    pub fn get<const N: usize>(
        &self,
        device: &Device,
        space: &Space<N>,
        shape: [u64; N],
    ) -> Option<Entry<'_>> {
        self.entry(&Key::new(device, space), &shape)
    }

    fn entry(&self, key: &Key, shape: &[u64]) -> Option<Entry<'_>> {
        let (key, section) = self.sections.get_key_value(key)?;
        section.get_key_value(shape).map(|(shape, findings)| Entry { key, shape, findings })
    }

    pub(super) fn insert(
        &mut self,
        key: &Key,
        shape: &[u64],
        findings: impl IntoIterator<Item = (String, Finding)>,
    ) {
        let mut findings = findings.into_iter().peekable();
        if findings.peek().is_some() {
            let section = self.sections.entry(key.clone()).or_default();
            keep_latest(section.entry(shape.to_vec()).or_default(), findings);
        }
    }
}

pub(super) fn keep_latest(known: &mut Findings, more: impl IntoIterator<Item = (String, Finding)>) {
    for (variant, finding) in more {
        if known.get(&variant).is_none_or(|known| *known < finding) {
            known.insert(variant, finding);
        }
    }
}

/// What a table holds for one shape of one kernel on one device. It prints as a one-line summary.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    key: &'a Key,
    shape: &'a [u64],
    findings: &'a Findings,
}

impl<'a> Entry<'a> {
    /// The kernel's name.
    pub fn kernel(&self) -> &'a str {
        &self.key.kernel
    }

    /// The device's name.
    pub fn device(&self) -> &'a str {
        &self.key.device
    }

    /// The shape that was timed.
    pub fn shape(&self) -> &'a [u64] {
        self.shape
    }

    /// Each variant's name and outcome, the fastest first.
    pub fn outcomes(&self) -> Vec<(&'a str, &'a Outcome)> {
        let mut outcomes: Vec<_> =
            self.findings.iter().map(|(name, found)| (name.as_str(), &found.outcome)).collect();
        outcomes.sort_by_key(|&(_, outcome)| outcome);
        outcomes
    }

    /// The fastest variant's name and time.
    pub fn winner(&self) -> Option<(&'a str, Duration)> {
        self.outcomes().first().and_then(|&(name, outcome)| Some((name, outcome.time()?)))
    }
}

impl fmt::Display for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: ", self.kernel(), ShapeText(self.shape))?;
        let outcomes = self.outcomes();
        let timed = outcomes.iter().filter(|(_, outcome)| outcome.time().is_some()).count();
        match self.winner() {
            Some((name, time)) => write!(f, "`{name}` in {time:.1?}, the fastest of {timed}")?,
            None => write!(f, "no variant ran")?,
        }
        let dropped = outcomes.iter().filter(|(_, found)| matches!(found, Outcome::Dropped(_)));
        match dropped.count() {
            0 => {}
            count => write!(f, "; {count} dropped")?,
        }
        let mut wrong = outcomes.iter().filter(|(_, found)| matches!(found, Outcome::Wrong(_)));
        wrong.try_for_each(|(name, outcome)| write!(f, "; `{name}` is {outcome}"))
    }
}

/// A shape as `64x4096`.
pub(super) struct ShapeText<'a>(pub &'a [u64]);

impl fmt::Display for ShapeText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.iter().map(u64::to_string).collect::<Vec<_>>().join("x"))
    }
}
