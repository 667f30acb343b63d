//! Tries each figure of a help text on the launch, so that none is offered that `check` refuses.

use super::{Breach, Case, Shape};
use crate::{Block, Facts, Request};

/// A launch that breaks a rule, and the changes that would cure that.
pub(super) struct Advice<'a> {
    pub case: &'a Case<'a>,
    pub shape: &'a Shape,
    pub breach: Breach,
    /// The request, with the block that was judged.
    pub launch: Request,
    broken: Vec<Breach>,
    is_undecided: bool,
}

impl<'a> Advice<'a> {
    pub fn new(case: &'a Case<'a>, shape: &'a Shape, breach: Breach) -> Self {
        let mut advice = Self {
            case,
            shape,
            breach,
            launch: *case.request,
            broken: Vec::new(),
            is_undecided: false,
        };
        let judged = case.written_shape().map_or(1.into(), |written| written.block);
        if shape.block != judged {
            advice.launch = advice.with_block(shape, true);
            advice.launch.smem = advice.launch.smem.map(|_| shape.smem);
        }
        (advice.broken, advice.is_undecided) = advice.breaches(case.facts, &advice.launch);
        advice
    }

    /// The launch with another block, and if `regrid`, with the grid that then does its work.
    pub fn with_block(&self, shape: &Shape, regrid: bool) -> Request {
        let block = match self.launch.block {
            Block::Warps(_) => Block::Warps(shape.block.x / self.case.lanes),
            _ => Block::Threads(shape.block),
        };
        let grid =
            self.launch.grid.map(|grid| if regrid { self.case.first_grid(shape) } else { grid });
        Request { block, grid, ..self.launch }
    }

    /// What a launch breaks, and whether its residency is undecided.
    pub fn breaches(&self, facts: &Facts, request: &Request) -> (Vec<Breach>, bool) {
        let (case, mut all) = (self.case.changed(facts, request), Vec::new());
        let (shape, grid) = case.written_faults(|fault, _, _| all.push(fault.breach));
        let doubt = grid.and_then(|grid| case.undecided_residency(&shape, grid));
        (all, doubt.is_some())
    }

    /// How many breaches a change leaves, if it cures this one and adds none.
    pub fn left_with(&self, facts: &Facts, request: &Request) -> Option<usize> {
        let (left, is_undecided) = self.breaches(facts, request);
        let is_other = |breach: &Breach| *breach != self.breach && self.broken.contains(breach);
        let adds_doubt = is_undecided && !self.is_undecided && !is_other(&Breach::Residency);
        (left.iter().all(is_other) && !adds_doubt).then_some(left.len() + usize::from(is_undecided))
    }

    pub fn left(&self, request: &Request) -> Option<usize> {
        self.left_with(self.case.facts, request)
    }
}

/// The first of the `candidates` that leave the least.
pub(super) fn best<T>(
    candidates: impl IntoIterator<Item = T>,
    left: impl Fn(&T) -> Option<usize>,
) -> Option<T> {
    let mut best: Option<(usize, T)> = None;
    for candidate in candidates {
        match left(&candidate) {
            Some(0) => return Some(candidate),
            Some(count) if best.as_ref().is_none_or(|(least, _)| count < *least) => {
                best = Some((count, candidate));
            }
            _ => {}
        }
    }
    best.map(|(_, candidate)| candidate)
}

/// The largest multiple of `unit` up to `most` that leaves no more than one unit does.
pub(super) fn largest(unit: u64, most: u64, left: impl Fn(u64) -> Option<usize>) -> Option<u64> {
    let mut above = most / unit;
    let least = left(unit).filter(|_| above != 0)?;
    let cures = |units: u64| left(units * unit).is_some_and(|count| count <= least);
    if cures(above) {
        return Some(above * unit);
    }
    let mut sound = 1;
    while above - sound > 1 {
        let middle = sound.midpoint(above);
        *(if cures(middle) { &mut sound } else { &mut above }) = middle;
    }
    Some(sound * unit)
}
