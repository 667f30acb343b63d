//! A box of requests whose plans differ only in figures that follow from the sizes by a [`Law`].

use std::ops::RangeInclusive;

use super::{Form, Law, work_of};
use crate::plan::narrow;
use crate::{Dim3, PlainLaunch, Plan, Request};

/// The work on x, y and z, the row's length and the shared memory: what may differ within a region.
pub(super) type Sizes = [u64; 5];

pub(super) const ROW_LEN: usize = 3;
pub(super) const SMEM: usize = 4;

pub(super) fn sizes_of(request: &Request) -> Sizes {
    let [x, y, z] = work_of(request).map_or([0; 3], Into::into);
    [x, y, z, request.row_len.unwrap_or(0), request.smem.unwrap_or(0)]
}

/// The requests of one form whose sizes lie within bounds, and the plan of each.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Region {
    pub(super) form: Form,
    pub(super) least: Sizes,
    /// How far each size may lie above its least.
    pub(super) spread: Sizes,
    planned: [Law; 3],
    /// What a plan's shared memory is above its request's, modulo 2^64.
    smem_shift: u64,
    /// Whether it has any step, a cluster, or a grid beside the items.
    is_intricate: bool,
    is_plain: bool,
    block: [u32; 3],
    /// What the survey took, in misses that earn as much.
    pub(super) cost: u32,
    /// The grid before its repairs. A grid that is stated beside the items must be this one.
    asked: [Law; 3],
    /// The plan of the request that was surveyed, and the same with its index width settled.
    plans: [Plan; 2],
    /// That request.
    pub(super) like: Request,
    /// The work is a multiple of these.
    pub(super) steps: [u64; 3],
}

#[inline(always)]
fn grid_by(laws: &[Law; 3], Dim3 { x, y, z }: Dim3) -> Dim3 {
    Dim3::new(laws[0].blocks(x), laws[1].blocks(y), laws[2].blocks(z))
}

impl Region {
    /// The region of `request` alone.
    pub(super) fn point(request: &Request, plan: Plan) -> Self {
        let asked = request.grid.unwrap_or(plan.outline.asked_grid);
        let fixed = |grid: Dim3| [grid.x, grid.y, grid.z].map(Law::fixed);
        let least = sizes_of(request);
        let mut settled = plan.clone();
        settled.settle_index_width();
        Self {
            form: Form::of(request),
            is_plain: plan.plain_launch().is_some(),
            block: narrow(plan.block()),
            like: *request,
            least,
            spread: [0; 5],
            planned: fixed(plan.grid()),
            smem_shift: plan.smem().wrapping_sub(least[SMEM]),
            is_intricate: request.cluster.is_some() || request.grid.and(request.items).is_some(),
            cost: 0,
            asked: fixed(asked),
            steps: [1; 3],
            plans: [plan, settled],
        }
    }

    /// The same for requests that state no policy and allow no rule, for an owner whose notes tell
    /// those apart.
    #[must_use]
    pub fn without_settings(mut self) -> Self {
        (self.like.policy, self.like.allowed) = Default::default();
        self.form = Form::of(&self.like);
        self
    }

    pub(super) fn follow(&mut self, axis: usize, asked: Law, planned: Law, step: u64) {
        (self.asked[axis], self.planned[axis], self.steps[axis]) = (asked, planned, step);
        self.is_intricate |= step != 1;
    }

    #[inline(always)]
    fn spans(&self, at: usize, size: u64) -> bool {
        size.wrapping_sub(self.least[at]) <= self.spread[at]
    }

    /// `form` and `work` are the request's.
    #[inline(always)]
    pub(super) fn holds(&self, form: Form, work: Dim3, request: &Request) -> bool {
        let (row_len, smem) = (request.row_len, request.smem);
        self.form == form
            && self.spans_work(work)
            && row_len.is_none_or(|size| self.spans(ROW_LEN, size))
            && smem.is_none_or(|size| self.spans(SMEM, size))
            && (!self.is_intricate || self.holds_intricately(&request.rebuilt()))
    }

    #[inline(always)]
    fn spans_work(&self, work: Dim3) -> bool {
        self.spans(0, work.x) && self.spans(1, work.y) && self.spans(2, work.z)
    }

    #[cold]
    #[inline(never)]
    fn holds_intricately(&self, request: &Request) -> bool {
        let Some(work) = work_of(request) else { return false };
        self.is_on_steps(work)
            && request.cluster == self.like.cluster
            && request.grid.is_none_or(|grid| grid == grid_by(&self.asked, work))
    }

    #[inline(never)]
    fn is_on_steps(&self, work: Dim3) -> bool {
        let is_on = |(size, step): (u64, u64)| step == 1 || size.is_multiple_of(step);
        [work.x, work.y, work.z].into_iter().zip(self.steps).all(is_on)
    }

    #[inline(always)]
    pub(super) fn at(&self, work: Dim3, smem: u64) -> Recalled<'_> {
        Recalled { region: self, work, smem }
    }

    /// The plan of the request that was surveyed, which has a grid and no items, with another grid.
    #[inline(always)]
    pub fn with_grid(&self, grid: Dim3) -> Option<Recalled<'_>> {
        (self.like.items.is_none()
            && self.spans_work(grid)
            && (!self.is_intricate || self.is_on_steps(grid)))
        .then(|| self.at(grid, self.like.smem.unwrap_or(0)))
    }

    /// The grids for which [`with_grid`](Self::with_grid) has a plan, if they are all those within
    /// bounds, and it has no cluster.
    pub fn grids(&self) -> Option<[RangeInclusive<u64>; 3]> {
        (self.like.items.is_none() && !self.is_intricate)
            .then(|| [0, 1, 2].map(|at| self.least[at]..=self.least[at] + self.spread[at]))
    }

    /// The request of its form that has these `sizes`, and its plan if the region holds it.
    pub(super) fn sized(&self, [x, y, z, row_len, smem]: Sizes) -> (Request, Recalled<'_>) {
        let (work, like) = (Dim3::new(x, y, z), &self.like);
        let grid = if like.items.is_some() { grid_by(&self.asked, work) } else { work };
        let request = Request {
            items: like.items.map(|_| work),
            grid: like.grid.map(|_| grid),
            row_len: like.row_len.map(|_| row_len),
            smem: like.smem.map(|_| smem),
            ..*like
        };
        (request, self.at(work, smem))
    }
}

/// A plan within a region, whose figures are worked out when they are asked for.
#[derive(Clone, Copy, Debug)]
pub struct Recalled<'a> {
    region: &'a Region,
    work: Dim3,
    /// The request's.
    smem: u64,
}

impl<'a> Recalled<'a> {
    /// As [`Plan::grid`].
    #[inline(always)]
    pub fn grid(self) -> Dim3 {
        grid_by(&self.region.planned, self.work)
    }

    /// As [`Plan::smem`].
    #[inline(always)]
    pub fn smem(self) -> u64 {
        self.smem.wrapping_add(self.region.smem_shift)
    }

    /// Its grid, block and shared memory, if it is one launch.
    #[inline(always)]
    pub fn sizes(self) -> PlainLaunch {
        PlainLaunch {
            grid: narrow(self.grid()),
            block: self.region.block,
            smem: self.smem() as u32,
        }
    }

    /// As [`Plan::plain_launch`].
    #[inline(always)]
    pub fn plain_launch(self) -> Option<PlainLaunch> {
        self.region.is_plain.then(|| self.sizes())
    }

    /// The whole plan.
    #[inline(always)]
    pub fn plan(self) -> Plan {
        self.settled_plan(false)
    }

    /// The same, with its [index width settled](Plan::settle_index_width) if it `is_proved`.
    #[inline(always)]
    pub fn settled_plan(self, is_proved: bool) -> Plan {
        let (like, asked) =
            (&self.region.plans[usize::from(is_proved)], grid_by(&self.region.asked, self.work));
        Plan::new(like.outline.resized(self.grid(), self.smem(), asked))
    }
}

/// The requests of a region, without their plans.
#[derive(Clone, Debug)]
pub struct Reach(pub(super) Region);

impl Reach {
    /// Whether [`Region::with_grid`] has a plan.
    #[inline(always)]
    pub fn holds_grid(&self, grid: Dim3) -> bool {
        self.0.with_grid(grid).is_some()
    }

    /// As [`Region::grids`].
    pub fn grids(&self) -> Option<[RangeInclusive<u64>; 3]> {
        self.0.grids()
    }
}
