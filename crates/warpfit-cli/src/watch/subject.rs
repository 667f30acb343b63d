//! One kernel of a watched program, and what the core makes of each of its launches.

use std::rc::Rc;
use std::sync::Arc;

use warpfit::reading::{Argument, Indices, Input, Outcome, Reading, Sizes};
use warpfit::{
    BlockRule, Contract, Crossing, Device, Dim3, Facts, Kernel, LaunchPlanner, Report, Request,
    RequiredBlock, Rule, Vendor,
};
use warpfit_port::{Name, Owner, ported};
use warpfit_watch::wire::{flag, word};

use super::site::Author;

pub struct Subject {
    pub name: Name,
    pub owner: Owner,
    pub live: Rc<LaunchPlanner>,
    /// The live GPU, then the extra targets that get this kernel. None if it is ignored.
    pub targets: Vec<Rc<LaunchPlanner>>,
    pub kernel: Kernel,
    pub reading: Option<Arc<Reading>>,
    pub allowed: Vec<Rule>,
}

/// What its code shows of a launch's indices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Index {
    #[default]
    Unread,
    Safe,
    Unproved,
    MayWrap,
    Wraps,
}

/// The rules that a launch breaks on each target, and on which axes.
pub type Broken = Vec<(usize, Rule, Option<warpfit::Axis>)>;

/// A verdict without its figures. Launches with the same one are counted together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Class {
    pub broken: Broken,
    pub index: Index,
    pub status: u64,
}

impl Class {
    pub fn fails(&self) -> bool {
        !self.broken.is_empty() || self.index == Index::Wraps || self.status != 0
    }

    /// Whether there is something to say, and so a site to find.
    pub fn has_finding(&self) -> bool {
        self.fails() || self.index == Index::MayWrap
    }

    /// Whether the driver refused a launch that breaks no rule on the live GPU.
    pub fn is_unexplained(&self) -> bool {
        self.status != 0 && self.broken.iter().all(|(target, ..)| *target != 0)
    }
}

pub fn axes(words: &[u64], first: usize) -> Dim3 {
    Dim3::new(words[first], words[first + 1], words[first + 2])
}

impl Subject {
    pub fn device(&self) -> &Device {
        self.live.device()
    }

    pub fn is_triton(&self) -> bool {
        self.kernel.contract().triton
    }

    pub fn author(&self) -> Author {
        match (self.owner, self.is_triton()) {
            (Owner::Yours, true) => Author::YouInTriton,
            (Owner::Yours, false) => Author::YouInNativeCode,
            _ => Author::Other,
        }
    }

    fn indices(&self) -> Option<&dyn Indices> {
        self.reading.as_ref()?.indices.as_deref()
    }

    /// Those that a launch has words for.
    pub fn inputs(&self) -> &[Input] {
        let all = self.indices().map_or(&[][..], Indices::inputs);
        &all[..all.len().min(word::MOST - word::INPUTS)]
    }

    fn bits(&self, words: &[u64], input: &Input) -> Option<u64> {
        let place = self.inputs().iter().position(|own| own == input)?;
        Some(words[word::INPUTS + place]).filter(|&bits| bits != word::UNKNOWN)
    }

    /// The launch, without the code.
    fn stated(&self, words: &[u64]) -> (Kernel, Request) {
        let (mut facts, mut contract): (Facts, Contract) =
            (*self.kernel.facts(), *self.kernel.contract());
        let (mut grid, block) = (axes(words, word::GRID), axes(words, word::BLOCK));
        facts.smem_opt_in = words[word::OPT_IN].checked_sub(1);
        facts.large_clusters = words[word::FLAGS] & flag::PORTABLE_CLUSTERS == 0;
        contract.cooperative = words[word::FLAGS] & flag::COOPERATIVE != 0;
        if words[word::STATUS] == 0
            && self.device().arch().vendor() == Vendor::Nvidia
            && let (RequiredBlock::Exactly(_), Some(cluster)) =
                (facts.required_block, facts.required_cluster)
            && !grid.x.is_multiple_of(cluster.x)
        {
            // The driver takes such a grid only from a `__block_size__` kernel, where it counts clusters.
            grid = Dim3::new(grid.x * cluster.x, grid.y * cluster.y, grid.z * cluster.z);
        }
        let mut request = Request::for_grid(grid).block(block).smem(words[word::SMEM]);
        request.cluster =
            Some(axes(words, word::CLUSTER)).filter(|&cluster| cluster != Dim3::new(0, 0, 0));
        let lanes = facts.lanes.unwrap_or(self.device().limits().lanes);
        if contract.triton && block == block.x.into() && block.x.is_multiple_of(lanes) {
            let warps = block.x / lanes;
            request = request.num_warps(warps);
            // Any other number comes of Triton's own warp specialisation.
            contract.block =
                if warps.is_power_of_two() { BlockRule::Recompile } else { BlockRule::Fixed };
        }
        let request = self.allowed.iter().fold(request, |request, &rule| request.allow(rule));
        (Kernel::new(self.kernel.name(), facts, contract), request)
    }

    /// The launch with all the evidence.
    pub fn launch(&self, words: &[u64]) -> (Kernel, Request) {
        let (kernel, request) = self.stated(words);
        let Some(reading) = self.reading.clone().filter(|_| words[word::STATUS] == 0) else {
            return (kernel, request);
        };
        let mut arguments = vec![Argument::Other; reading.parameters.len()];
        for input in self.inputs() {
            let (Some(bits), Some(argument)) =
                (self.bits(words, input), arguments.get_mut(input.parameter))
            else {
                continue;
            };
            if !input.is_field {
                *argument = input.decode(bits).map_or(Argument::Other, Argument::Integer);
                continue;
            }
            let mut bytes = match argument {
                Argument::Bytes(bytes) => bytes.to_vec(),
                _ => Vec::new(),
            };
            let end = input.offset + input.bytes;
            bytes.resize(bytes.len().max(end), 0);
            bytes[input.offset..end].copy_from_slice(&bits.to_le_bytes()[..input.bytes]);
            *argument = Argument::Bytes(bytes.into());
        }
        (kernel.with_reading(reading).with_arguments(arguments), request)
    }

    fn crossing<'a>(&self, target: &'a LaunchPlanner) -> Crossing<'a> {
        Crossing::new(Some(self.device().arch()), target.device())
            .retuned(self.owner == Owner::Framework)
    }

    /// Whether its warps are too many for the target at `place`, on which the program may differ.
    pub fn may_be_ported(&self, place: usize, report: &Report) -> bool {
        let target = &self.targets[place];
        self.is_triton() && ported::may_be_ported(self.crossing(target), target.device(), report)
    }

    /// The report on each target, in words. This can take many proofs.
    pub fn reports(&self, words: &[u64]) -> Vec<Report> {
        let (kernel, request) = self.launch(words);
        self.targets.iter().map(|target| self.crossing(target).check(&kernel, &request)).collect()
    }

    pub fn broken(&self, words: &[u64]) -> Broken {
        let ((kernel, request), mut broken) = (self.stated(words), Broken::new());
        for (place, target) in self.targets.iter().enumerate() {
            let crossing = self.crossing(target);
            let (carried, firm) = crossing.carry(&kernel, &request);
            if !target.fits(&carried, &firm) {
                let report = crossing.check(&kernel, &request);
                broken
                    .extend(report.violations().iter().map(|own| (place, own.rule(), own.axis())));
            }
        }
        broken
    }

    /// Unless it `is_thorough`, this may answer from an earlier proof for a range of sizes.
    pub fn index(&self, words: &[u64], is_thorough: bool) -> Index {
        let (grid, block) = (axes(words, word::GRID), axes(words, word::BLOCK));
        let has_run = words[word::STATUS] == 0 && grid.product() != 0 && block.product() != 0;
        if self.reading.is_none() || !has_run || self.allowed.contains(&Rule::IndexWidth) {
            return Index::Unread;
        }
        let Some(indices) = self.indices() else { return Index::Unproved };
        let arguments = |input: &Input| input.decode(self.bits(words, input)?);
        let sizes = Sizes { grid, block, arguments: &arguments };
        match if is_thorough { indices.judge(sizes) } else { indices.judge_often(sizes) } {
            Outcome::Safe => Index::Safe,
            Outcome::Unknown => Index::Unproved,
            Outcome::Wraps(wrap) if wrap.needs_data => Index::MayWrap,
            Outcome::Wraps(_) => Index::Wraps,
        }
    }

    pub fn class(&self, words: &[u64]) -> Class {
        if self.targets.is_empty() {
            return Class::default();
        }
        // A launch that wraps waits every time, so what is remembered of it must do.
        let index = match self.index(words, false) {
            Index::Unproved => self.index(words, true),
            known => known,
        };
        Class { broken: self.broken(words), index, status: words[word::STATUS] }
    }
}
