//! Shows that every value fits where an access needs it.
//!
//! Compilers compute addresses ahead of their guards, and Triton computes those of masked lanes
//! too. So a read is held to its type only under the conditions on which something depends on it.

use foldhash::HashMap;
use warpfit_core::Dim3;

use super::Region;
use super::atoms::Kind;
use super::form::{Atom, Form};
use super::fuel::Fuel;
use super::model::Model;
use super::program::Program;
use super::query::Query;
use super::range::Range;
use super::witness::Thread;
use crate::graph::{Builtin, Id, Misfit, Op};

const MAX_DEPTH: usize = 160;
/// The failed reads for which threads are looked for.
const MAX_FAILURES: usize = 6;

pub(super) enum Proof {
    Holds,
    /// With threads in which a value seems not to fit.
    Fails(Vec<Thread>),
}

/// Conditions that are assumed, as a position in [`Prover::contexts`].
type Context = usize;
const ANYWHERE: Context = 0;

struct Prover<'m> {
    model: &'m Model<'m>,
    /// Whether a node depends on a read that does not fit by ranges alone.
    is_suspect: Vec<bool>,
    /// Each is an earlier one, and one more condition.
    contexts: Vec<(Context, Id, bool)>,
    context_ids: HashMap<(Context, Id, bool), Context>,
    settled: HashMap<(Id, Context), bool>,
    inductions: HashMap<Id, bool>,
    suspects: Option<Vec<Thread>>,
    failures: usize,
    is_reversed: bool,
}

pub(super) fn prove(
    program: &Program,
    region: &Region,
    wants_suspects: bool,
    fuel: &Fuel,
) -> Proof {
    let (graph, model) = (&program.graph, &Model::of(program, region, fuel));
    let misfits = |id: Id| {
        allowed(program, id)
            .is_some_and(|own| !model.range(&model.forms[graph[id].args[0]]).is_within(own))
    };
    let is_suspect = graph.spread(|id, marks| {
        graph[id].args.iter().chain(&graph[id].within).any(|&arg| marks[arg]) || misfits(id)
    });
    let mut prover = Prover {
        model,
        is_suspect,
        contexts: vec![(ANYWHERE, 0, false)],
        context_ids: HashMap::default(),
        settled: HashMap::default(),
        inductions: HashMap::default(),
        suspects: wants_suspects.then(Vec::new),
        failures: 0,
        is_reversed: false,
    };
    let mut holds = true;
    for sink in program.sinks() {
        holds &= prover.needs(sink, ANYWHERE, 0);
        if !holds && (!wants_suspects || prover.failures >= MAX_FAILURES) {
            break;
        }
    }
    // What was shown under a false assumption does not stand.
    holds &= prover.inductions.values().all(|&holds| holds);
    if holds { Proof::Holds } else { Proof::Fails(prover.suspects.unwrap_or_default()) }
}

/// The values that a read must stay within.
fn allowed(program: &Program, id: Id) -> Option<Range> {
    let Op::Read { int, misfit, .. } = program.graph[id].op else { return None };
    Some(match misfit {
        Misfit::Meant | Misfit::Guessed => return None,
        Misfit::Doubtful if program.relayed_unsigned.contains(&id) => Range::new(0, int.max()),
        Misfit::Wraps | Misfit::Doubtful => Range::of_type(int),
        Misfit::WrapsUnlessNegative => Range::new(-int.count() / 2, int.max()),
        Misfit::Difference => Range::new(1 - int.count(), int.count() - 1),
    })
}

impl Prover<'_> {
    fn under(&mut self, context: Context, condition: Id, truth: bool) -> Context {
        // A comparison of floats says nothing of an index.
        if self.model.program.graph[condition].op.is_data() {
            return context;
        }
        *self.context_ids.entry((context, condition, truth)).or_insert_with(|| {
            self.contexts.push((context, condition, truth));
            self.contexts.len() - 1
        })
    }

    fn chain(&self, context: Context) -> impl Iterator<Item = Context> {
        std::iter::successors(Some(context), |&own| (own != ANYWHERE).then(|| self.contexts[own].0))
    }

    /// Whether the node has its exact value on the hardware wherever `context` holds.
    fn needs(&mut self, id: Id, context: Context, depth: usize) -> bool {
        if !self.is_suspect[id]
            || self.chain(context).any(|own| self.settled.get(&(id, own)) == Some(&true))
        {
            return true;
        }
        if self.settled.contains_key(&(id, context))
            || depth > MAX_DEPTH
            || !self.model.fuel.burn(16)
        {
            return false;
        }
        let holds = self.examine(id, context, depth + 1);
        self.settled.insert((id, context), holds);
        holds
    }

    fn examine(&mut self, id: Id, context: Context, depth: usize) -> bool {
        let graph = &self.model.program.graph;
        let (node, args) = (&graph[id], &graph[id].args[..]);
        let needs_if = |prover: &mut Self, id, condition: Id, truth: bool| {
            let is_out = prover.model.forms[condition].as_constant() == Some((!truth).into());
            let context = prover.under(context, condition, truth);
            is_out || prover.needs(id, context, depth)
        };
        match node.op {
            Op::Access(..) => {
                node.within.is_none_or(|start| self.needs(start, ANYWHERE, depth))
                    & self.needs(args[0], context, depth)
                    & args[1..].iter().all(|&value| needs_if(self, value, args[0], true))
            }
            Op::Both | Op::Either => {
                let goes_on = node.op == Op::Both;
                let in_order = |prover: &mut Self, first, second| {
                    prover.needs(first, context, depth) && needs_if(prover, second, first, goes_on)
                };
                // Either side may guard the other. Trying both at every level would never end.
                in_order(self, args[0], args[1])
                    || !std::mem::replace(&mut self.is_reversed, true) && {
                        let holds = in_order(self, args[1], args[0]);
                        self.is_reversed = false;
                        holds
                    }
            }
            Op::Select => {
                self.needs(args[0], context, depth)
                    && needs_if(self, args[1], args[0], true)
                    && needs_if(self, args[2], args[0], false)
            }
            Op::Loop => self.by_induction(id, |prover| {
                node.within.is_none_or(|outer| prover.needs(outer, ANYWHERE, depth))
                    && prover.needs(graph.again(id), ANYWHERE, depth)
            }),
            Op::Carried => {
                let goes_on = self.under(ANYWHERE, graph.again(args[2]), true);
                self.needs(args[0], context, depth)
                    && self.needs(args[2], ANYWHERE, depth)
                    && self.by_induction(id, |prover| prover.needs(args[1], goes_on, depth))
            }
            // The value comes from another thread, whose conditions may differ.
            Op::Collective { .. } => args.iter().all(|&arg| self.needs(arg, ANYWHERE, depth)),
            _ => {
                args.iter().all(|&arg| self.needs(arg, context, depth))
                    && allowed(self.model.program, id)
                        .is_none_or(|allowed| self.fits(args[0], allowed, context))
            }
        }
    }

    /// Shows something of each turn of a loop once, and assumes it meanwhile of the turns before.
    fn by_induction(&mut self, id: Id, show: impl FnOnce(&mut Self) -> bool) -> bool {
        if let Some(&holds) = self.inductions.get(&id) {
            return holds;
        }
        self.inductions.insert(id, true);
        let holds = show(self);
        self.inductions.insert(id, holds);
        holds
    }

    fn fits(&mut self, value: Id, allowed: Range, context: Context) -> bool {
        let form = &self.model.forms[value];
        [form.scaled(1, -allowed.high - 1), form.scaled(-1, allowed.low - 1)].into_iter().all(
            |beyond| {
                if beyond.as_ref().is_some_and(|beyond| self.model.range(beyond).high < 0) {
                    return true;
                }
                let mut query = Query::new(self.model);
                query.add(beyond);
                for own in self.chain(context).filter(|&own| own != ANYWHERE) {
                    query.assume(self.contexts[own].1, self.contexts[own].2);
                }
                let Err(case) = query.refute() else { return true };
                self.failures += 1;
                if let Some(suspects) =
                    self.suspects.as_mut().filter(|_| self.failures <= MAX_FAILURES)
                {
                    suspects
                        .extend([true, false].map(|lowest| thread_in(self.model, &case, lowest)));
                }
                false
            },
        )
    }
}

/// The lowest or the highest thread for which the rows of `case` seem to hold.
fn thread_in(model: &Model, case: &Query, lowest: bool) -> Thread {
    let role = |atom: Atom| match model.kinds[atom] {
        Kind::Turns(_) => Some(None),
        Kind::Free(id) => match model.program.graph[id].op {
            Op::Builtin(builtin @ (Builtin::Block | Builtin::Thread), axis) => {
                Some(Some((builtin, axis)))
            }
            _ => None,
        },
        _ => None,
    };
    // The largest steps first, so that the smaller ones can make up the rest.
    let mut unknowns: Vec<_> =
        case.atoms.iter().filter_map(|&atom| Some((atom, role(atom)?))).collect();
    unknowns.sort_by_key(|(_, role)| {
        role.map(|(builtin, axis)| (builtin == Builtin::Thread, 2 - axis as u8))
    });
    let (mut case, mut thread) =
        (case.clone(), Thread { block: Dim3::new(0, 0, 0), thread: Dim3::new(0, 0, 0) });
    for (atom, role) in unknowns {
        let own = Form::atom(atom);
        let range = case.range(&own);
        let (end, inward) =
            if lowest || range.high > 1 << 64 { (range.low, 1) } else { (range.high, -1) };
        let fixed = |value| {
            let mut fixed = case.clone();
            fixed.bound(&own, Range::of(value));
            (!fixed.is_impossible()).then_some((value, fixed))
        };
        let Some((value, fixed)) = (0..3).find_map(|step| fixed(end + step * inward)) else {
            continue;
        };
        case = fixed;
        match role {
            Some((Builtin::Block, axis)) => thread.block[axis] = value as u64,
            Some((_, axis)) => thread.thread[axis] = value as u64,
            None => {}
        }
    }
    thread
}
