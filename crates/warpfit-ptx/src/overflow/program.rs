//! The part of a graph that decides which global memory is accessed.

use foldhash::{HashMap, HashSet};
use warpfit_core::reading::Input;

use super::relays::Relays;
use crate::graph::{Action, Graph, Id, Misfit, Node, Op, Space, UNDEFINED};

/// Marks what a thread loads from its own memory, where unoptimised code keeps struct arguments.
pub(super) const SPILLED: u32 = u32::MAX;

pub(super) struct Program {
    /// Each node stands as early as it can, so what a loop does not change lies before the loop.
    /// An access is `[guard, address]`; for one of shared or local memory, `[guard, value]`.
    pub graph: Graph,
    pub inputs: Vec<Input>,
    slots: HashMap<Input, usize>,
    /// For a loop's variable that grows by the same in each turn, the terms of that step.
    pub steps: HashMap<Id, Vec<Id>>,
    /// What is stored to scratch memory, if an index that is loaded from there is read as unsigned.
    pub relayed_unsigned: HashSet<Id>,
}

pub(super) fn is_checked(op: Op) -> bool {
    matches!(op, Op::Read { misfit, .. } if !matches!(misfit, Misfit::Meant | Misfit::Guessed))
}

impl Program {
    pub fn of(whole: &Graph) -> Self {
        let relays = Relays::of(whole);
        let graph = hoisted(whole, &needed(whole, &relays.spaces));
        let stores = graph.accesses(|space, action| {
            relays.are_unsigned && space.may_be_scratch() && action != Action::Load
        });
        let relayed_unsigned = stores.filter_map(|id| graph[id].args.last().copied()).collect();
        let step = |id: Id| {
            let is_fixed = |addends: &Vec<Id>| addends.iter().all(|&own| own < graph[id].args[2]);
            Some((id, graph.addends(id).filter(is_fixed)?))
        };
        let steps =
            graph.ids().filter(|&id| graph[id].op == Op::Carried).filter_map(step).collect();
        let mut signs: HashMap<Id, [bool; 2]> = HashMap::default();
        for node in &graph.nodes {
            if let Op::Read { int, misfit: Misfit::Wraps | Misfit::WrapsUnlessNegative, .. } =
                node.op
            {
                // `n - 1` is read as `n` would be.
                let value = match (graph[node.args[0]].op, &graph[node.args[0]].args[..]) {
                    (Op::Add, &[value, offset]) if graph.constant(offset).is_some() => value,
                    _ => node.args[0],
                };
                signs.entry(value).or_default()[usize::from(int.is_signed)] = true;
            }
        }
        let (mut inputs, mut slots) = (Vec::new(), HashMap::default());
        for id in graph.ids() {
            if let Op::Input(input) = graph[id].op {
                let [unsigned, signed] = signs.get(&id).copied().unwrap_or_default();
                slots.insert(input, inputs.len());
                inputs.push(Input { is_signed: (signed != unsigned).then_some(signed), ..input });
            }
        }
        Self { graph, inputs, slots, steps, relayed_unsigned }
    }

    /// The position among the inputs of the one that a node names.
    pub fn slot(&self, input: Input) -> usize {
        self.slots[&input]
    }

    pub fn sinks(&self) -> impl Iterator<Item = Id> {
        self.graph.accesses(|_, _| true)
    }
}

/// The nodes to keep, each with the arguments that it keeps.
fn needed(graph: &Graph, relaying_spaces: &[Space]) -> Vec<Option<Vec<Id>>> {
    let all = |id: Id| {
        let Node { op, args, within, .. } = &graph[id];
        let own = if matches!(op, Op::Loaded(..) | Op::Access(..)) { &[] } else { &args[..] };
        own.iter().copied().chain(within.filter(|_| *op == Op::Loop))
    };
    let is_at_risk =
        graph.spread(|id, marks| is_checked(graph[id].op) || all(id).any(|arg| marks[arg]));

    let mut kept: Vec<Option<Vec<Id>>> = vec![None; graph.nodes.len()];
    let mut seen = HashSet::default();
    let mut pending: Vec<Id> = (0..=UNDEFINED).collect();
    let mut add_sink = |id: Id, mut value: Id, pending: &mut Vec<Id>, kept: &mut Vec<_>| {
        while graph[value].op == Op::Add && graph.constant(graph[value].args[1]).is_some() {
            value = graph[value].args[0];
        }
        let (guard, within) = (graph[id].args[0], graph[id].within);
        let roots = || [guard, value].into_iter().chain(within);
        if roots().any(|own| is_at_risk[own]) && seen.insert((guard, value, within)) {
            kept[id] = Some(vec![guard, value]);
            pending.extend(roots());
        }
    };
    for id in graph.accesses(|space, _| space.may_be_global()) {
        add_sink(id, graph[id].args[1], &mut pending, &mut kept);
    }
    for &space in relaying_spaces {
        for id in graph.accesses(|own, action| own.overlaps(space) && action != Action::Load) {
            // An access that may be of either kind is kept for its address, with the value added.
            match kept[id].as_mut() {
                Some(args) => args.push(graph[id].args[2]),
                None => add_sink(id, graph[id].args[2], &mut pending, &mut kept),
            }
            pending.extend(kept[id].iter().flatten());
        }
    }
    while let Some(id) = pending.pop() {
        if kept[id].is_none() {
            let mut args: Vec<Id> =
                all(id).filter(|&arg| is_at_risk[arg] || !graph[id].op.is_data()).collect();
            pending.extend(&args);
            args.truncate(graph[id].args.len());
            kept[id] = Some(args);
        }
    }
    kept
}

/// The kept nodes, with each pure one moved up to just after the last that it depends on.
fn hoisted(graph: &Graph, kept: &[Option<Vec<Id>>]) -> Graph {
    let mut latest: Vec<Id> = vec![0; graph.nodes.len()];
    let mut order: Vec<Id> = graph.ids().filter(|&id| kept[id].is_some()).collect();
    for &id in &order {
        latest[id] = match graph[id].op {
            Op::Carried => graph[id].args[2],
            Op::Loop | Op::LoopEnd | Op::Access(..) | Op::Collective { .. } => id,
            op if op.is_data() && id > UNDEFINED => id,
            _ => kept[id].iter().flatten().map(|&arg| latest[arg]).max().unwrap_or(0),
        };
    }
    order.sort_by_key(|&id| latest[id]);
    let mut new_id = vec![0; graph.nodes.len()];
    order.iter().enumerate().for_each(|(at, &id)| new_id[id] = at);
    let node = |&id: &Id| {
        let Node { mut op, site, within, .. } = graph[id];
        if let Op::Loaded(_, int) = op
            && let Op::Access(Space::Local, _) = graph[graph[id].args[0]].op
        {
            op = Op::Opaque(SPILLED, int);
        }
        let args = kept[id].iter().flatten().map(|&arg| new_id[arg]).collect();
        let within = within.filter(|_| matches!(op, Op::Loop | Op::Access(..)));
        Node { op, args, site, within: within.map(|start| new_id[start]) }
    };
    Graph { nodes: order.iter().map(node).collect(), gap: graph.gap.clone(), ..*graph }
}
