//! A plan, and the search that finds it.

mod adjustment;
mod blocks;
mod coarse;
mod grid;
mod launch;
mod preference;
mod read;
mod search;
mod slices;
mod timing;

use std::marker::PhantomData;
use std::sync::Arc;

pub use adjustment::{Adjustment, Change};
pub(crate) use coarse::cell_end;
pub(crate) use launch::narrow;
pub use launch::{Launch, PlainLaunch, SliceArg};
pub(crate) use search::MAX_LAUNCHES;

use crate::judge::Cautions;
use crate::{Device, Dim3, Kernel, PassedOver, Rule, RuleSet, Verdict, Warning};

/// Marks a plan that a backend can execute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiled {}

/// Marks a plan for a block that the kernel is not yet compiled for. No backend takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uncompiled {}

/// Launches that are legal on one device and do one kernel's work exactly once: none, one, or slices.
///
/// Only a [`LaunchPlanner`](crate::LaunchPlanner) makes one, and it cannot be edited:
///
/// ```compile_fail,E0616
/// # use warpfit_core::*;
/// fn edit(plan: &mut Plan) {
///     plan.outline.needs_recompile = false;
/// }
/// ```
///
/// Nor can one that needs a recompile pass for one that does not:
///
/// ```compile_fail,E0308
/// # use warpfit_core::*;
/// fn forge(plan: Plan<Uncompiled>) -> Plan {
///     plan
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan<Stage = Compiled> {
    pub(crate) outline: Outline,
    stage: PhantomData<Stage>,
}

/// A plan's content, before it is known whether it needs a compile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Outline {
    pub device: u64,
    pub kernel: u64,
    pub variant: usize,
    /// Few plans have any, and the others should not pay to build and drop them.
    notes: Option<Arc<Notes>>,
    pub cautions: Cautions,
    pub unchecked: RuleSet,
    pub allowed: RuleSet,
    pub needs_recompile: bool,
    block: Dim3,
    smem: u64,
    lanes: u64,
    /// The logical grid.
    grid: Dim3,
    /// The grid of a full slice.
    slice: Dim3,
    launch_count: u64,
    takes_slice: bool,
    cluster: Option<Dim3>,
    cooperative: bool,
    /// These two are as before any repair.
    pub asked_grid: Dim3,
    asked_smem: u64,
    /// `None` if nothing was repaired.
    asked: Option<Asked>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Notes {
    pub passed_over: Vec<PassedOver>,
    /// The chosen variant's name, if another was preferred.
    pub chosen: String,
    /// About the kernel's code, and extra targets.
    pub warnings: Vec<Warning>,
    pub gap: Option<String>,
}

impl Outline {
    pub fn notes(&self) -> &Notes {
        static NONE: Notes = Notes {
            passed_over: Vec::new(),
            chosen: String::new(),
            warnings: Vec::new(),
            gap: None,
        };
        self.notes.as_deref().unwrap_or(&NONE)
    }

    pub fn notes_mut(&mut self) -> &mut Notes {
        Arc::make_mut(self.notes.get_or_insert_default())
    }

    /// The same plan with other figures, for a [`Region`](crate::memo::Region).
    #[inline(always)]
    pub fn resized(&self, grid: Dim3, smem: u64, asked_grid: Dim3) -> Self {
        let asked_smem = self.asked_smem.wrapping_add(smem).wrapping_sub(self.smem);
        let slice = if self.launch_count == 1 { grid } else { self.slice };
        Self { notes: self.notes.clone(), grid, slice, smem, asked_grid, asked_smem, ..*self }
    }
}

/// The block before its repair, and the rule behind each repair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Asked {
    block: Dim3,
    num_warps: Option<u64>,
    block_cause: Option<Rule>,
    grid_causes: [Option<Rule>; 3],
    slice_cause: Option<Rule>,
}

impl<Stage> Plan<Stage> {
    #[inline]
    pub(crate) fn new(outline: Outline) -> Self {
        Self { outline, stage: PhantomData }
    }

    /// `Fits`, `Repaired` or `Empty`.
    pub fn verdict(&self) -> Verdict {
        if self.is_empty() {
            Verdict::Empty
        } else if self.outline.is_repaired() {
            Verdict::Repaired
        } else {
            Verdict::Fits
        }
    }

    /// Whether there is nothing to launch.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.outline.launch_count == 0
    }

    /// The grid, over all slices. Size any buffer or argument that depends on it from here.
    #[inline]
    pub fn grid(&self) -> Dim3 {
        self.outline.grid
    }

    /// The block, in threads.
    #[inline]
    pub fn block(&self) -> Dim3 {
        self.outline.block
    }

    /// The block, in this device's warps.
    pub fn num_warps(&self) -> u64 {
        crate::dim::saturate(self.outline.block.product()).div_ceil(self.outline.lanes)
    }

    /// Bytes of dynamic shared memory.
    #[inline]
    pub fn smem(&self) -> u64 {
        self.outline.smem
    }

    /// The number of launches.
    #[inline]
    pub fn launch_count(&self) -> u64 {
        self.outline.launch_count
    }

    /// The position of the chosen variant; 0 if there was no choice.
    #[inline]
    pub fn variant(&self) -> usize {
        self.outline.variant
    }

    /// The preferred variants that were not taken.
    pub fn passed_over(&self) -> &[PassedOver] {
        &self.outline.notes().passed_over
    }

    /// Each change to the launch as written, with its rule.
    pub fn adjustments(&self) -> Vec<Adjustment> {
        self.outline.adjustments()
    }

    /// What breaks no rule, but may be wrong.
    pub fn warnings(&self) -> Vec<Warning> {
        [self.outline.cautions.warnings(), self.outline.notes().warnings.clone()].concat()
    }

    /// Whether there is any of [`warnings`](Self::warnings), without their words.
    #[doc(hidden)]
    #[inline]
    pub fn has_warnings(&self) -> bool {
        self.outline.cautions.warn() || !self.outline.notes().warnings.is_empty()
    }

    /// The rules that could not be judged in full.
    pub fn unchecked(&self) -> RuleSet {
        self.outline.unchecked
    }
}

impl Plan {
    /// The launches, in order, in constant memory.
    #[inline]
    pub fn launches(&self) -> impl Iterator<Item = Launch> + '_ {
        self.outline.launches()
    }

    /// The launch of a plan that has exactly one, if that is plain.
    #[doc(hidden)]
    #[inline(always)]
    pub fn plain_launch(&self) -> Option<PlainLaunch> {
        let Outline { launch_count, grid, block, smem, cluster, cooperative, takes_slice, .. } =
            &self.outline;
        (*launch_count == 1 && cluster.is_none() && !cooperative && !takes_slice)
            .then(|| PlainLaunch { grid: narrow(*grid), block: narrow(*block), smem: *smem as u32 })
    }

    /// Whether the plan was made for `device`, under its own or lowered limits.
    #[inline]
    pub fn is_for_device(&self, device: &Device) -> bool {
        self.outline.device == device.fingerprint()
    }

    /// Whether the plan was made for `kernel`, with these facts and this contract.
    #[inline]
    pub fn is_for_kernel(&self, kernel: &Kernel) -> bool {
        self.outline.kernel == kernel.fingerprint()
    }
}
