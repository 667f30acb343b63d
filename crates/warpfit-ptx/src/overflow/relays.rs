//! Indices that pass through shared or local memory on their way to a global access.

use crate::graph::{Action, Graph, Id, Misfit, Op, Space};

pub(super) struct Relays {
    /// The scratch spaces from which something is loaded that a global access depends on.
    pub spaces: Vec<Space>,
    /// Whether any of that is read as unsigned, which a negative number does not survive.
    pub are_unsigned: bool,
}

impl Relays {
    pub fn of(graph: &Graph) -> Self {
        let mut spaces = Vec::new();
        let loop_of = |id: Id| graph[id].within.filter(|_| graph[id].op == Op::Loop);
        let global = graph.accesses(|space, _| space.may_be_global());
        let roots =
            global.flat_map(|id| graph[id].args[..2].iter().copied().chain(graph[id].within));
        let matters = graph.cone(roots, |id| match (graph[id].op, scratch_source(graph, id)) {
            (_, Some(space)) if !spaces.contains(&space) => {
                spaces.push(space);
                let stores =
                    graph.accesses(|own, action| own.overlaps(space) && action != Action::Load);
                stores.map(|store| graph[store].args[2]).collect()
            }
            (Op::Loaded(..), _) => Vec::new(),
            _ => graph[id].args.iter().copied().chain(loop_of(id)).collect(),
        });
        let are_unsigned = !spaces.is_empty()
            && {
                let is_relayed = graph.users_of(|id| scratch_source(graph, id).is_some());
                graph.ids().filter(|&id| matters[id] && is_relayed[id]).any(|id| {
                matches!(graph[id].op, Op::Loaded(_, int) | Op::Read { int, misfit: Misfit::Meant, .. }
                    if !int.is_signed && int.bits <= 32)
            })
            };
        Self { spaces, are_unsigned }
    }
}

/// The scratch space that a node may be loaded from.
fn scratch_source(graph: &Graph, id: Id) -> Option<Space> {
    match (graph[id].op, graph[id].args.first().map(|&arg| graph[arg].op)) {
        (Op::Loaded(..), Some(Op::Access(space, _))) if space.may_be_scratch() => Some(space),
        _ => None,
    }
}
