//! How a kernel finds its work along each grid axis.

mod derive;
mod poly;
mod schedule;
mod stride;
mod terms;
mod turn;

use foldhash::HashMap;
use warpfit_core::reading::{AxisReading, AxisUse, Finding, Matters};
use warpfit_core::{Axis, Rule};

use crate::graph::{Action, Builtin, Graph, Id, Op, Space};
use crate::source::Sources;

/// Beyond this many, the variables of scratch memory are not told apart.
const MAX_VARIABLES: usize = 16;

/// A graph, with what all axes ask of it.
struct Kernel<'g> {
    graph: &'g Graph,
    /// For each loop, the conditions for another turn beyond those for entering it.
    conditions: HashMap<Id, Vec<(Id, bool)>>,
    /// The accesses that write, in any space.
    writes: Vec<Id>,
    /// For each address, the pointer or variable that it is an offset from.
    arrays: Vec<Option<Id>>,
}

/// A part of shared or local memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Scratch {
    space: Space,
    /// If it is known: a variable of its own, or else one of those that may share their memory.
    variable: Option<Option<u32>>,
}

impl Scratch {
    fn overlaps(self, other: Self) -> bool {
        self.space.overlaps(other.space)
            && self.variable.zip(other.variable).is_none_or(|(a, b)| a == b)
    }
}

pub(crate) fn read(graph: &Graph, sources: &Sources) -> [AxisReading; 3] {
    if graph.gap.is_some() {
        return Default::default();
    }
    let kernel = Kernel::of(graph);
    let axes = [Axis::X, Axis::Y, Axis::Z].map(|axis| kernel.axis(axis, sources));
    let is_open =
        axes[0].usage == AxisUse::Unknown && axes.iter().all(|axis| axis.usage != AxisUse::Unused);
    is_open
        .then(|| kernel.stride(None))
        .flatten()
        .map_or(axes, |stride| [(); 3].map(|()| stride.clone()))
}

/// A sign that the kernel is written for one block size: `threadIdx.x` picks what is written, and
/// `blockDim.x` is never read.
pub(crate) fn fixed_block(graph: &Graph, sources: &Sources) -> Option<Finding> {
    let reads = |id: Id, builtin| graph[id].op == Op::Builtin(builtin, Axis::X);
    if graph.required_block.is_some()
        || graph.gap.is_some()
        || graph.ids().any(|id| reads(id, Builtin::BlockDim))
    {
        return None;
    }
    let follows = graph.users_of(|id| reads(id, Builtin::Thread));
    let mut accesses = graph.accesses(|space, _| space.may_be_global());
    let access = accesses.find(|&id| follows[graph[id].args[1]])?;
    Some(Finding {
        rule: Rule::BlockRule,
        message: "the kernel indexes by threadIdx.x and never reads blockDim.x, so it seems written for one block size".into(),
        help: "keep the block fixed, or index by blockDim.x".into(),
        place: sources.place(graph[access].site),
        matters: Matters::IfBlockChanges,
    })
}

fn space_of(graph: &Graph, access: Id) -> Option<Space> {
    match graph[access].op {
        Op::Access(space, _) => Some(space),
        _ => None,
    }
}

impl<'g> Kernel<'g> {
    fn of(graph: &'g Graph) -> Self {
        let own = |start: Id| {
            let (entry, again) = (graph[start].args[0], graph.again(start));
            (start, graph.conjuncts_beyond(again, true, entry).collect())
        };
        let conditions = graph.ids().filter(|&id| graph[id].op == Op::Loop).map(own).collect();
        let writes = graph.accesses(|_, action| action != Action::Load).collect();
        Self { graph, conditions, writes, arrays: arrays(graph) }
    }

    /// The scratch memory that an access may touch.
    fn scratch(&self, access: Id) -> Option<Scratch> {
        let graph = self.graph;
        let space = space_of(graph, access).filter(|space| space.may_be_scratch())?;
        let variable = self.arrays[graph[access].args[1]].and_then(|array| match graph[array].op {
            Op::Variable(number, is_own) => Some(is_own.then_some(number)),
            _ => None,
        });
        Some(Scratch { space, variable })
    }

    fn writes_to(&self, scratch: Scratch) -> impl Iterator<Item = Id> {
        self.writes
            .iter()
            .copied()
            .filter(move |&id| self.scratch(id).is_some_and(|own| own.overlaps(scratch)))
    }

    /// Whether a node is what an atomic in global memory gave.
    fn is_ticket(&self, id: Id) -> bool {
        let is_atomic = |op| matches!(op, Op::Access(space, action) if space.may_be_global() && action != Action::Load);
        matches!(self.graph[id].op, Op::Loaded(..))
            && is_atomic(self.graph[self.graph[id].args[0]].op)
    }

    fn global_writes(&self) -> impl Iterator<Item = Id> {
        self.writes
            .iter()
            .copied()
            .filter(|&id| space_of(self.graph, id).is_some_and(Space::may_be_global))
    }

    /// Marks what depends on a node that passes `test`: through operands, addresses, the turns of
    /// loops and scratch memory. An access depends on its guard too, but what it loads does not.
    fn dependents(&self, test: impl Fn(Id) -> bool) -> Vec<bool> {
        let graph = self.graph;
        let mut written: Vec<Scratch> = Vec::new();
        loop {
            let marks = graph.spread(|id, marks| {
                let (node, any) = (&graph[id], |ids: &[Id]| ids.iter().any(|&own| marks[own]));
                let is_written = |scratch: Scratch| written.iter().any(|own| own.overlaps(scratch));
                test(id)
                    || match (node.op, &node.args[..]) {
                        (Op::Loop, _) => self.conditions[&id].iter().any(|&(own, _)| marks[own]),
                        (Op::Access(..), args) => {
                            any(args) || graph.loops_around(id).any(|own| marks[own])
                        }
                        (Op::Loaded(..), &[access]) => {
                            graph[access].args.get(1).is_some_and(|&address| marks[address])
                                || self.scratch(access).is_some_and(is_written)
                        }
                        (_, args) => any(args),
                    }
            });
            let before = written.len();
            for mut scratch in
                self.writes.iter().filter(|&&id| marks[id]).filter_map(|&id| self.scratch(id))
            {
                scratch.variable = scratch.variable.filter(|_| written.len() < MAX_VARIABLES);
                if !written.contains(&scratch) {
                    written.push(scratch);
                }
            }
            if written.len() == before {
                return marks;
            }
        }
    }

    fn axis(&self, axis: Axis, sources: &Sources) -> AxisReading {
        let graph = self.graph;
        let is = |builtin| move |id: Id| graph[id].op == Op::Builtin(builtin, axis);
        let reading = |usage| AxisReading { usage, ..AxisReading::default() };
        if !graph.ids().any(is(Builtin::Block)) {
            return reading(AxisUse::Unused);
        }
        let by_block = self.dependents(is(Builtin::Block));
        if !self.global_writes().any(|id| by_block[id]) {
            return reading(AxisUse::Unused);
        }
        if let Some(stride) = self.stride(Some(axis)) {
            return stride;
        }
        let by_grid = self.dependents(is(Builtin::GridDim));
        match self.direct_write(&by_block, &by_grid) {
            Some(write) => {
                AxisReading { place: sources.place(graph[write].site), ..reading(AxisUse::Direct) }
            }
            None => reading(AxisUse::Unknown),
        }
    }

    /// With no axis: whether the kernel strides over its blocks, numbered through all three.
    fn stride(&self, axis: Option<Axis>) -> Option<AxisReading> {
        let graph = self.graph;
        let is = |builtin| move |id: Id| matches!(graph[id].op, Op::Builtin(own, along) if own == builtin && axis.is_none_or(|axis| axis == along));
        if self.conditions.is_empty() || !graph.ids().any(is(Builtin::GridDim)) {
            return None;
        }
        let [by_block, by_grid] =
            [Builtin::Block, Builtin::GridDim].map(|own| self.dependents(is(own)));
        let is_proved =
            |&whole_warps: &bool| stride::is_proved(self, axis, [&by_block, &by_grid], whole_warps);
        let needs_whole_warps = [false, true].into_iter().find(is_proved)?;
        Some(AxisReading { usage: AxisUse::Stride, needs_whole_warps, place: None })
    }

    /// A write that is lost with its block. A loop might make up for that block: one that follows
    /// the grid, takes tickets from a counter, or steps by an argument that the host may derive
    /// from the grid. Then the write must have nothing to do with that loop.
    fn direct_write(&self, by_block: &[bool], by_grid: &[bool]) -> Option<Id> {
        let graph = self.graph;
        let by_input = graph.users_of(|id| matches!(graph[id].op, Op::Input(_) | Op::Loaded(..)));
        let by_threads =
            graph.users_of(|id| matches!(graph[id].op, Op::Builtin(Builtin::BlockDim, _)));
        let takes_others_work = |id: Id| {
            let (&[first, _, start], Some(step)) = (&graph[id].args[..], graph.addends(id)) else {
                return false;
            };
            let is_given = |&own: &Id| by_input[own] && !by_block[own];
            // A loop that steps by one block and runs to a common end does all later blocks' work.
            let is_block = |&own: &Id| by_threads[own] || graph.constant(own) == Some(1);
            let has_common_end =
                |&(own, _): &(Id, bool)| graph[own].args.iter().any(|&side| !by_block[side]);
            by_block[first]
                && (step.iter().any(is_given)
                    || step.iter().all(is_block)
                        && self.conditions[&start].iter().any(has_common_end))
        };
        let by_step = self.dependents(|id| {
            self.is_ticket(id) || graph[id].op == Op::Carried && takes_others_work(id)
        });
        let may_make_up = |id: Id| graph[id].op == Op::Loop && (by_grid[id] || by_step[id]);
        let has_such_loop = graph.ids().any(may_make_up);
        let is_entangled = self.dependents(may_make_up);
        let array = |write: Id| self.arrays[graph[write].args[1]];
        let entangled: foldhash::HashSet<_> =
            self.global_writes().filter(|&id| is_entangled[id]).map(array).collect();
        self.global_writes().find(|&id| {
            let [_, address, value] = [0, 1, 2].map(|at| by_block[graph[id].args[at]]);
            let adds_up = matches!(graph[id].op, Op::Access(_, Action::AtomicAdd(_)))
                && (value || by_block[id]);
            match has_such_loop {
                true => address && !by_grid[id] && !entangled.contains(&array(id)),
                false => address || adds_up,
            }
        })
    }
}

fn arrays(graph: &Graph) -> Vec<Option<Id>> {
    let mut arrays = vec![None; graph.nodes.len()];
    for id in graph.ids() {
        arrays[id] = match (graph[id].op, &graph[id].args[..]) {
            (Op::Pointer(_) | Op::Variable(..), _) => Some(id),
            (Op::Add, &[a, b]) => arrays[a].xor(arrays[b]),
            (Op::Read { .. }, &[a]) => arrays[a],
            (Op::Select, &[_, a, b]) if arrays[a] == arrays[b] => arrays[a],
            (Op::Carried, &[first, ..]) if graph.addends(id).is_some() => arrays[first],
            _ => None,
        };
    }
    arrays
}
