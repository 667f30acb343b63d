//! What is kept of a kernel's launches. It does not grow with their number.

use warpfit_port::{Launched, counted};
use warpfit_watch::wire::{Zone, word};

use super::subject::{Class, Subject, axes};
use super::zone::Reach;

/// Beyond this many, a new site is announced, but counted with an earlier one.
const MAX_GROUPS: usize = 256;

/// After this many findings with no new site, only some launches are asked for theirs.
const SITES_ASKED: u64 = 1000;
const BETWEEN_SAMPLES: u64 = 500;

/// After this many proofs, a kernel's arguments are taken to follow no pattern.
const ZONES_PROVED: u64 = 500;

const LEGAL_ZONES: usize = 16;

const MEASURES: usize = 8;

/// The launches with one verdict, from one site.
pub struct Group {
    pub class: Class,
    pub site: Option<String>,
    pub count: u64,
    /// The vendor's name for the refusal.
    pub error: String,
    /// The refusals that the program is known not to have read.
    pub unread: u64,
    /// The largest launch by each measure. Headroom and the worst violation are among them.
    peaks: [(u128, Vec<u64>); MEASURES],
}

pub struct Tally {
    pub subject: Subject,
    pub groups: Vec<Group>,
    /// The group of the last launch that waited.
    latest: usize,
    since_new_site: u64,
    zones: u64,
    /// The latest zones whose corners break no limit, without their inputs.
    legal: Vec<Zone>,
    pub has_slipped: bool,
    /// The error of a fault that followed a launch of it.
    pub fault: Option<&'static str>,
}

impl Tally {
    pub fn new(subject: Subject) -> Self {
        Self {
            subject,
            groups: Vec::new(),
            latest: 0,
            since_new_site: 0,
            zones: 0,
            legal: Vec::new(),
            has_slipped: false,
            fault: None,
        }
    }

    pub fn remember_legal(&mut self, zone: &Zone) {
        let [low, high] = [&zone.low, &zone.high].map(|corner| corner[..word::INPUTS].to_vec());
        self.legal.truncate(LEGAL_ZONES - 1);
        self.legal.insert(0, Zone { low, high, ..*zone });
    }

    /// The class of a launch that did not wait. A limit that holds at both corners of a zone holds
    /// between them, but an index can wrap anywhere.
    pub fn class_in_passing(&self, words: &[u64]) -> Class {
        let is_legal = self.legal.iter().any(|zone| zone.holds(words));
        let broken = if is_legal { Vec::new() } else { self.subject.broken(words) };
        Class { broken, index: self.subject.index(words, false), status: 0 }
    }

    /// The group for a launch that did not wait, and so has no site of its own.
    pub fn likeliest(&self, class: &Class) -> Option<usize> {
        let is_alike = |group: &Group| group.class == *class;
        let latest = self.groups.get(self.latest).is_some_and(is_alike).then_some(self.latest);
        latest.or_else(|| self.groups.iter().rposition(is_alike))
    }

    /// The group for a launch from `site`, and whether it is the first of its kind.
    pub fn group(&mut self, class: &Class, site: Option<&str>) -> (usize, bool) {
        let known =
            self.groups.iter().position(|own| own.class == *class && own.site.as_deref() == site);
        self.since_new_site = if known.is_some() { self.since_new_site + 1 } else { 0 };
        let overflow = || self.likeliest(class).filter(|_| self.groups.len() >= MAX_GROUPS);
        self.latest = known.or_else(overflow).unwrap_or(self.groups.len());
        if self.latest == self.groups.len() {
            let (class, site) = (class.clone(), site.map(str::to_owned));
            self.groups.push(Group {
                class,
                site,
                count: 0,
                error: String::new(),
                unread: 0,
                peaks: Default::default(),
            });
        }
        (self.latest, known.is_none())
    }

    /// How far the next zone reaches and for how many launches, unless each launch must wait.
    pub fn next_zone(&mut self, class: &Class) -> Option<(Reach, u64)> {
        let launches = match class.has_finding() {
            false => u64::MAX,
            true if class.status == 0 && self.since_new_site >= SITES_ASKED => BETWEEN_SAMPLES,
            true => return None,
        };
        self.zones += u64::from(!class.has_finding());
        Some(match (self.has_slipped, self.zones > ZONES_PROVED) {
            (true, _) => (Reach::Exact, launches),
            (false, true) => (Reach::AnyArguments, launches),
            (false, false) => (Reach::Proved, launches),
        })
    }

    pub fn launches(&self) -> u64 {
        self.groups.iter().map(|group| group.count).sum()
    }

    /// The evidence for a report. What the driver answered concerns only that of the live GPU.
    pub fn launched(&self, is_live: bool) -> Vec<Launched> {
        let mut all = Vec::new();
        for group in &self.groups {
            let mut peaks: Vec<_> = group.peaks.iter().map(|(_, words)| words).collect();
            peaks.sort();
            peaks.dedup();
            let refusal = group.refusal().filter(|_| is_live);
            for (place, words) in peaks.into_iter().filter(|words| !words.is_empty()).enumerate() {
                let (kernel, request) = self.subject.launch(words);
                let mut launched = Launched::new(kernel, request);
                launched.made_on = Some(self.subject.device().arch());
                launched.count = if place == 0 { group.count } else { 0 };
                (launched.site, launched.owner) = (group.site.clone(), Some(self.subject.owner));
                launched.is_as_written = true;
                *(if group.class.is_unexplained() {
                    &mut launched.doubt
                } else {
                    &mut launched.note
                }) = refusal.clone();
                all.push(launched);
            }
        }
        if let Some((error, launched)) = self.fault.zip(all.first_mut()).filter(|_| is_live) {
            launched.doubt.get_or_insert(format!("it was the last to be launched before {error}"));
        }
        all
    }
}

impl Group {
    pub fn add(&mut self, words: &[u64]) {
        self.count += 1;
        let (grid, block) = (axes(words, word::GRID), axes(words, word::BLOCK));
        let inputs = words[word::INPUTS..].iter().filter(|&&bits| bits < 1 << 44);
        let measures: [u128; MEASURES] = [
            grid.x.into(),
            grid.y.into(),
            grid.z.into(),
            u128::from(grid.x) * u128::from(block.x),
            grid.product().saturating_mul(block.product()),
            block.product(),
            words[word::SMEM].into(),
            inputs
                .fold(grid.product(), |product, &bits| product.saturating_mul(bits.max(1).into())),
        ];
        for ((most, peak), measure) in self.peaks.iter_mut().zip(measures) {
            if measure > *most || peak.is_empty() {
                *most = measure;
                words.clone_into(peak);
            }
        }
    }

    /// The largest product of a grid and its arguments.
    pub fn size(&self) -> u128 {
        self.peaks[MEASURES - 1].0
    }

    /// `3 launches at a.cu:7 refused with CUDA_ERROR_INVALID_VALUE; the program never read the error`.
    pub fn refusal(&self) -> Option<String> {
        let site = self.site.as_ref().map(|site| format!(" at {site},")).unwrap_or_default();
        let unread = match self.unread {
            0 => String::new(),
            unread if unread == self.count => "; the program never read the error".into(),
            unread => format!("; the program never read the error of {unread} of them"),
        };
        let launches = counted(self.count, "launch", "launches");
        (self.class.status != 0)
            .then(|| format!("{launches}{site} refused with {}{unread}", self.error))
    }
}
