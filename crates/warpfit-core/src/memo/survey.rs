//! Finds the region around a request, by asking the planner at its corners.

use std::iter::successors;

use super::region::{ROW_LEN, SMEM, Sizes, sizes_of};
use super::steady::{Course, Track};
use super::{Reach, Region};
use crate::judge::Case;
use crate::plan::cell_end;
use crate::{Block, Crossing, Device, Kernel, LaunchPlanner, Plan, Request};

/// The costs of a region and of a corner, in the misses that earn as much. A cell costs 1.
const REGION_COST: u32 = 256;
const CORNER_COST: u32 = 8;
/// A region stops growing once it has cost this much.
const MOST_COST: u32 = 8192;

/// A request and its plan, around which a [`Region`] is wanted.
pub struct Survey<'a> {
    /// The planner that made the plan.
    pub planner: &'a LaunchPlanner,
    /// The kernel that was planned.
    pub kernel: &'a Kernel,
    /// The request.
    pub request: &'a Request,
    /// What the owner makes of each plan, if it may be remembered. What it takes must be a box
    /// of grids and of shared memory.
    pub amend: &'a dyn Fn(Plan) -> Option<Plan>,
}

/// The state of a survey.
struct Growth<'a> {
    survey: &'a Survey<'a>,
    region: Region,
    covers: [bool; 3],
    own: Course,
    /// On each extra target.
    elsewhere: Vec<Course>,
}

impl Survey<'_> {
    /// The region around the request, whose amended `plan` is not empty. At the least it holds
    /// that request.
    pub fn region(&self, plan: Plan) -> Region {
        let mut region = Region::point(self.request, plan);
        region.cost = REGION_COST;
        let Some((covers, own, elsewhere)) = self.courses() else {
            return region;
        };
        let mut growth = Growth { survey: self, region: region.clone(), covers, own, elsewhere };
        let bounds = growth.take_laws();
        if !growth.is_alike_at(sizes_of(self.request)) {
            return region;
        }
        growth.grow(bounds);
        growth.region
    }

    /// The requests around this one that are planned alike, even if their plans need a recompile.
    pub fn reach(&self) -> Option<Reach> {
        let plan = self.planner.plan_unlogged(self.kernel, self.request).and_then(self.amend)?;
        (!plan.is_empty()).then(|| Reach(self.region(plan)))
    }

    fn courses(&self) -> Option<([bool; 3], Course, Vec<Course>)> {
        let case = Case::new(self.planner.device(), self.kernel, self.request);
        let covers = case.covers_as_written();
        let targets = self.planner.extra_targets().iter();
        let there = |target| self.on(target, self.request, |case| case.course(covers));
        Some((covers, case.course(covers)?, targets.map(there).collect::<Option<_>>()?))
    }

    fn on<T>(&self, target: &Device, request: &Request, then: impl FnOnce(&Case) -> T) -> T {
        let crossing = Crossing::new(Some(self.planner.device().arch()), target);
        let (kernel, request) = crossing.carry(self.kernel, request);
        then(&Case::new(target, &kernel, &request))
    }
}

impl Growth<'_> {
    /// Gives the region the laws of each axis that may grow. Returns the bounds on each size.
    fn take_laws(&mut self) -> [Sizes; 2] {
        let Survey { request, kernel, planner, .. } = *self.survey;
        let sizes = sizes_of(request);
        let [mut least, mut most] = [sizes; 2];
        for axis in 0..3 {
            // A y or z of 1 is an axis that the kernel does not use.
            let is_used = axis == 0 || sizes[axis] > 1;
            let Some(Track { asked, planned, step }) = self.track(axis) else { continue };
            let limit = asked.most_work().min(planned.most_work());
            if is_used && sizes[axis] <= limit && sizes[axis].is_multiple_of(step) {
                self.region.follow(axis, asked, planned, step);
                (least[axis], most[axis]) = (step, limit);
            }
        }
        if sizes[ROW_LEN] != 0 {
            (least[ROW_LEN], most[ROW_LEN]) = (1, u64::MAX / 2);
        }
        // Otherwise the occupancy has a say, which is no simple function of the shared memory.
        if request.smem.is_some()
            && request.block != Block::Open
            && kernel.contract().smem.is_none()
            && Case::new(planner.device(), kernel, request).keeps_legal_grid()
        {
            (least[SMEM], most[SMEM]) = (0, u64::MAX / 2);
        }
        [least, most]
    }

    /// An extra target's repair of the grid is a warning with figures, unless it is our own cap.
    fn track(&self, axis: usize) -> Option<Track> {
        let own = self.own.tracks[axis]?;
        let cause = self.own.causes[axis];
        let has_our_cap = |course: &Course| cause.is_some() && course.causes[axis] == cause;
        let agrees = |course: &Course| {
            course.tracks[axis].is_some_and(|theirs| {
                own.step.is_multiple_of(theirs.step)
                    && (theirs.asked == theirs.planned || (theirs == own && has_our_cap(course)))
                    && (self.survey.request.grid.is_none() || theirs.asked == own.asked)
            })
        };
        self.elsewhere.iter().all(agrees).then_some(own)
    }

    /// Each side moves out in turn, by strides that double until one fails, and then halve.
    fn grow(&mut self, [least, most]: [Sizes; 2]) {
        let sizes = sizes_of(self.survey.request);
        let steps: Sizes = std::array::from_fn(|at| *self.region.steps.get(at).unwrap_or(&1));
        // Smaller sizes use up no room of the others, so a lower side tries its bound at once.
        let down: Sizes = std::array::from_fn(|at| (sizes[at] - least[at]) / steps[at]);
        let up: Sizes = std::array::from_fn(|at| (sizes[at] / steps[at]).max(1));
        let mut sides = [down, up].map(|strides| strides.map(|stride| (stride, false)));
        let mut corners = [sizes; 2];
        let mut bounds = [least, most];
        let mut is_moving = true;
        while std::mem::take(&mut is_moving) && self.region.cost < MOST_COST {
            for (side, at) in (0..5).flat_map(|at| [(0, at), (1, at)]) {
                let (stride, has_failed) = &mut sides[side][at];
                let room = corners[side][at].abs_diff(bounds[side][at]) / steps[at];
                if room == 0 {
                    continue;
                }
                is_moving = true;
                let by = if *has_failed { room.div_ceil(2) } else { room.min(*stride) } * steps[at];
                let (from, mut slab) = (corners[side][at], corners);
                let to = if side == 0 { from - by } else { from + by };
                slab[side][at] = to;
                let corner = slab[side];
                slab[1 - side][at] = from;
                if self.is_alike_at(corner) && self.has_one_choice(slab) {
                    corners[side] = corner;
                    *stride = stride.saturating_mul(2);
                } else {
                    *has_failed = true;
                    bounds[side][at] = if side == 0 { to + steps[at] } else { to - steps[at] };
                }
            }
        }
        self.region.least = corners[0];
        self.region.spread = std::array::from_fn(|at| corners[1][at] - corners[0][at]);
    }

    /// Whether the request of these `sizes` takes the same course, and gets the region's plan.
    fn is_alike_at(&mut self, sizes: Sizes) -> bool {
        self.region.cost += CORNER_COST;
        let Survey { planner, kernel, amend, .. } = *self.survey;
        let (request, recalled) = self.region.sized(sizes);
        let course = |case: &Case| case.course(self.covers);
        let mut elsewhere = planner.extra_targets().iter().zip(&self.elsewhere);
        // The courses come first, since a refusal takes long to put into words.
        course(&Case::new(planner.device(), kernel, &request)) == Some(self.own)
            && elsewhere.all(|(target, own)| self.survey.on(target, &request, course) == Some(*own))
            && planner.plan_unlogged(kernel, &request).and_then(amend) == Some(recalled.plan())
    }

    /// Whether an open block is chosen alike in every cell between two corners, on every device.
    fn has_one_choice(&mut self, corners: [Sizes; 2]) -> bool {
        let Survey { planner, kernel, request, .. } = *self.survey;
        if request.block != Block::Open {
            return true;
        }
        let region = &self.region;
        let mut cost = region.cost;
        let mut is_constant = |case: &Case, block| {
            cells(case, corners).all(|sizes| {
                cost += 1;
                let request = Request { smem: case.request.smem, ..region.sized(sizes).0 };
                cost < MOST_COST && case.under(case.contract, &request).first_block() == Some(block)
            })
        };
        let mut elsewhere = planner.extra_targets().iter().zip(&self.elsewhere);
        let holds = is_constant(&Case::new(planner.device(), kernel, request), self.own.block)
            && elsewhere.all(|(target, course)| {
                self.survey.on(target, request, |case| is_constant(case, course.block))
            });
        self.region.cost = cost;
        holds
    }
}

/// Some sizes from each cell between two corners.
fn cells(case: &Case, [least, most]: [Sizes; 2]) -> impl Iterator<Item = Sizes> {
    let has_rows = most[1] > 1 || most[2] > 1;
    let along = move |at: usize| {
        let end = move |size| match at {
            0 if has_rows => case.width_cell_end(size),
            ROW_LEN => case.row_cell_end(size),
            _ => cell_end(size),
        };
        let next = move |&size: &u64| end(size).checked_add(1).filter(|&next| next <= most[at]);
        successors(Some(least[at]), next)
    };
    let rows = move || along(1).flat_map(move |y| along(2).map(move |z| (y, z)));
    along(0).flat_map(move |x| {
        rows().flat_map(move |(y, z)| along(ROW_LEN).map(move |row| [x, y, z, row, least[SMEM]]))
    })
}
