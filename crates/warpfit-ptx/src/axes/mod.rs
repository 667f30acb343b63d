//! How a kernel finds its work along each grid axis.

mod poly;
mod schedule;
mod stride;
mod terms;

use foldhash::HashMap;
use warpfit_core::reading::{AxisReading, AxisUse, Finding, Matters};
use warpfit_core::{Axis, Rule};

use crate::graph::{Action, Builtin, Graph, Id, Op, Space};
use crate::source::Sources;

/// A graph, with what all axes ask of it.
struct Kernel<'g> {
    graph: &'g Graph,
    /// For each loop, the conditions for another turn beyond those for entering it.
    conditions: HashMap<Id, Vec<(Id, bool)>>,
    /// The accesses that write, in any space.
    writes: Vec<Id>,
}

pub(crate) fn read(graph: &Graph, sources: &Sources) -> [AxisReading; 3] {
    if graph.gap.is_some() {
        return Default::default();
    }
    let kernel = Kernel::of(graph);
    [Axis::X, Axis::Y, Axis::Z].map(|axis| kernel.axis(axis, sources))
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
        Self {
            graph,
            conditions,
            writes: graph.accesses(|_, action| action != Action::Load).collect(),
        }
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
        let mut spaces: Vec<Space> = Vec::new();
        loop {
            let marks = graph.spread(|id, marks| {
                let (node, any) = (&graph[id], |ids: &[Id]| ids.iter().any(|&own| marks[own]));
                test(id)
                    || match node.op {
                        Op::Loop => self.conditions[&id].iter().any(|&(own, _)| marks[own]),
                        Op::Access(..) => {
                            any(&node.args) || graph.loops_around(id).any(|own| marks[own])
                        }
                        Op::Loaded(..) => space_of(graph, node.args[0]).is_some_and(|space| {
                            marks[graph[node.args[0]].args[1]]
                                || space.may_be_scratch()
                                    && spaces.iter().any(|own| own.overlaps(space))
                        }),
                        _ => any(&node.args),
                    }
            });
            let written =
                self.writes.iter().filter(|&&id| marks[id]).filter_map(|&id| space_of(graph, id));
            match written
                .into_iter()
                .find(|space| space.may_be_scratch() && !spaces.contains(space))
            {
                Some(space) => spaces.push(space),
                None => return marks,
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
        let by_grid = self.dependents(is(Builtin::GridDim));
        for needs_whole_warps in [false, true] {
            if stride::is_proved(self, axis, [&by_block, &by_grid], needs_whole_warps) {
                return AxisReading { needs_whole_warps, ..reading(AxisUse::Stride) };
            }
        }
        match self.direct_write(&by_block, &by_grid) {
            Some(write) => {
                AxisReading { place: sources.place(graph[write].site), ..reading(AxisUse::Direct) }
            }
            None => reading(AxisUse::Unknown),
        }
    }

    /// A write that is lost with its block. A loop might make up for that block: one that follows
    /// the grid, takes tickets from a counter, or steps by an argument that the host may derive
    /// from the grid. Then the write must have nothing to do with that loop.
    fn direct_write(&self, by_block: &[bool], by_grid: &[bool]) -> Option<Id> {
        let graph = self.graph;
        let by_input = graph.users_of(|id| matches!(graph[id].op, Op::Input(_) | Op::Loaded(..)));
        let by_step = self.dependents(|id| match (graph[id].op, &graph[id].args[..]) {
            (Op::Loaded(..), &[access]) => matches!(graph[access].op, Op::Access(Space::Global | Space::Any, own) if own != Action::Load),
            (Op::Carried, &[first, ..]) => {
                by_block[first] && graph.addends(id).is_some_and(|step| step.iter().any(|&own| by_input[own] && !by_block[own]))
            }
            _ => false,
        });
        let may_make_up = |id: Id| graph[id].op == Op::Loop && (by_grid[id] || by_step[id]);
        let has_such_loop = graph.ids().any(may_make_up);
        let is_entangled = self.dependents(may_make_up);
        let arrays = self.arrays();
        let array = |write: Id| arrays[graph[write].args[1]];
        let entangled: foldhash::HashSet<_> =
            self.global_writes().filter(|&id| is_entangled[id]).map(array).collect();
        self.global_writes().find(|&id| {
            let [_, address, value] = [0, 1, 2].map(|at| by_block[graph[id].args[at]]);
            let adds_up =
                matches!(graph[id].op, Op::Access(_, Action::AtomicAdd)) && (value || by_block[id]);
            match has_such_loop {
                true => address && !by_grid[id] && !entangled.contains(&array(id)),
                false => address || adds_up,
            }
        })
    }

    /// For each address, the pointer or variable that it is an offset from.
    fn arrays(&self) -> Vec<Option<Id>> {
        let mut arrays = vec![None; self.graph.nodes.len()];
        for id in self.graph.ids() {
            arrays[id] = match self.graph[id].op {
                Op::Pointer(_) | Op::Variable(_) => Some(id),
                Op::Add | Op::Select | Op::Carried => {
                    self.graph.operands(id).iter().find_map(|&arg| arrays[arg])
                }
                _ => None,
            };
        }
        arrays
    }
}
