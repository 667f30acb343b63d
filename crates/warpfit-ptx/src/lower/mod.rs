//! Turns blocks into a graph: registers become values, and branches become guards.

mod arithmetic;
mod bits;
mod memory;
mod other;
mod variables;

use foldhash::HashMap;

use crate::flat::{Flat, Instruction, Operand, Register, Term};
use crate::flow::Flow;
use crate::graph::{Builder, Collective, FALSE, Graph, Id, Int, Op, Space, TRUE, UNDEFINED};

const MAX_NODES: usize = 1_000_000;
/// Blocks times the registers that differ between blocks.
const MAX_CELLS: usize = 20_000_000;

/// How a block is reached and left.
#[derive(Clone, Default)]
struct Visit {
    /// The block runs if this earlier one does and `condition` holds.
    after: usize,
    condition: Id,
    /// Whether it runs.
    guard: Id,
    is_taken: Id,
    /// The values of the variables at its end.
    variables: Vec<Id>,
}

struct Lowering<'f> {
    flat: &'f Flat<'f>,
    flow: &'f Flow,
    build: Builder,
    /// What each register holds now.
    values: Vec<Id>,
    /// The registers whose value depends on the path.
    variables: Vec<Register>,
    visits: Vec<Visit>,
    /// Whether the current instruction runs.
    guard: Id,
    /// The space of each value that `cvta` was applied to.
    spaces: HashMap<Id, Space>,
}

pub(crate) fn lower(flat: &Flat, flow: &Flow) -> Result<Graph, String> {
    let too_large = || Err("it has too many values and paths to follow".to_owned());
    let variables = variables::of(flat, flow);
    if variables.len() * flow.order.len() > MAX_CELLS {
        return too_large();
    }
    let (required_block, gap) = (flat.signature.required_block, flat.gap.clone());
    let graph = Graph { required_block, is_triton: flat.is_triton, gap, ..Graph::default() };
    let mut lowering = Lowering {
        flat,
        flow,
        build: Builder::new(graph),
        values: vec![UNDEFINED; flat.widths.len()],
        variables,
        visits: vec![Visit::default(); flat.blocks.len()],
        guard: TRUE,
        spaces: HashMap::default(),
    };
    let mut open_loops = Vec::new();
    for &block in &flow.order {
        lowering.enter(block);
        match flow.within[block].map(|own| (own, &flow.loops[own])) {
            Some((own, ends)) if ends.header == block => open_loops.push(lowering.open_loop(own)),
            Some((_, ends)) if ends.latch == block => {
                lowering.close_loop(&open_loops.pop().unwrap_or_default());
            }
            _ => {}
        }
        lowering.run(block);
        if lowering.build.graph.nodes.len() > MAX_NODES {
            return too_large();
        }
    }
    let mut graph = lowering.build.graph;
    graph.refine();
    Ok(graph)
}

impl Lowering<'_> {
    /// Finds the guard of `block`, and joins what its predecessors left in the variables.
    fn enter(&mut self, block: usize) {
        let flow = self.flow;
        let above = flow.dominators.parent[block];
        let mut ways: Vec<(Id, usize)> = Vec::new();
        for &from in &flow.predecessors[block] {
            ways.push((self.way(above, from, block), from));
        }
        let (after, condition) = match self.runs_with(block) {
            Some(after) => (after, TRUE),
            None => (above, ways.iter().fold(FALSE, |any, way| self.build.either(any, way.0))),
        };
        let before = if block == 0 { TRUE } else { self.visits[after].guard };
        self.guard = self.build.both(before, condition);
        self.visits[block] = Visit { after, condition, guard: self.guard, ..Visit::default() };

        if ways.iter().any(|way| way.0 != FALSE) {
            ways.retain(|way| way.0 != FALSE);
        }
        let Some(&(_, first)) = ways.first() else { return };
        for (at, &register) in self.variables.iter().enumerate() {
            // The first way usually skips the assignment, so the conditions are of those that made it.
            let usual = self.visits[first].variables[at];
            let mut value = usual;
            for &(condition, from) in &ways[1..] {
                match self.visits[from].variables[at] {
                    own if own == usual => {}
                    own if self.flat.widths[register] == 1 => {
                        value = self.build.select_truth(condition, own, value);
                    }
                    own => value = self.build.select(condition, own, value),
                }
            }
            self.values[register] = value;
        }
    }

    /// An earlier block that runs exactly when `block` does.
    fn runs_with(&self, block: usize) -> Option<usize> {
        let flow = self.flow;
        let mut above = flow.dominators.parent[block];
        while let Some(left) = flow.within[above].filter(|&own| !flow.contains(own, block)) {
            above = flow.dominators.parent[flow.loops[left].header];
        }
        flow.post_dominators.covers(block, above).then_some(above)
    }

    /// Whether a thread that has reached `above` goes on to `from`, and from there to `to`.
    fn way(&mut self, above: usize, from: usize, to: usize) -> Id {
        let (block, is_taken) = (&self.flat.blocks[from], self.visits[from].is_taken);
        let mut steps = vec![match block.condition {
            Some((_, other)) if block.taken != Some(to) && other == to => self.build.not(is_taken),
            Some((_, other)) if other != to => is_taken,
            _ => TRUE,
        }];
        let mut at = from;
        while !self.flow.dominators.covers(at, above) && self.build.graph.nodes.len() <= MAX_NODES {
            steps.push(self.visits[at].condition);
            at = self.visits[at].after;
        }
        steps.into_iter().rev().fold(TRUE, |all, step| self.build.both(all, step))
    }

    /// Returns the variables that the loop writes.
    fn open_loop(&mut self, own: usize) -> Vec<(Register, Id)> {
        let start = self.build.push(Op::Loop, &[self.guard, UNDEFINED]);
        self.build.within = Some(start);
        let mut carried = Vec::new();
        for register in variables::written_in(self.flat, self.flow, own, &self.variables) {
            let id = self.build.push(Op::Carried, &[self.values[register], UNDEFINED, start]);
            self.values[register] = id;
            carried.push((register, id));
        }
        carried
    }

    fn close_loop(&mut self, carried: &[(Register, Id)]) {
        let Some(start) = self.build.within else { return };
        for &(register, id) in carried {
            self.build.graph[id].args[1] = self.values[register];
        }
        self.build.graph[start].args[1] = self.build.push(Op::LoopEnd, &[self.guard, start]);
        self.build.within = self.build.graph[start].within;
    }

    fn run(&mut self, block: usize) {
        let (flat, reached) = (self.flat, self.guard);
        for instruction in &flat.instructions[flat.blocks[block].instructions.clone()] {
            self.build.site = instruction.site;
            let predicate = instruction.guard.map_or(TRUE, |guard| self.truth(guard));
            self.guard = self.build.both(reached, predicate);
            let (results, sources) = flat.split(instruction);
            let values = self.evaluate(instruction, results, sources);
            for (result, &value) in
                results.iter().zip(values.iter().chain([&UNDEFINED].into_iter().cycle()))
            {
                if let &Term::Register(register) = result {
                    self.values[register] = match flat.widths[register] {
                        1 => self.build.select_truth(predicate, value, self.values[register]),
                        _ => self.build.select(predicate, value, self.values[register]),
                    };
                }
            }
        }
        let is_taken = flat.blocks[block].condition.map_or(TRUE, |(term, _)| self.truth(term));
        self.visits[block].is_taken = self.without_division_shortcut(block, is_taken);
        self.visits[block].variables = self.variables.iter().map(|&own| self.values[own]).collect();
    }

    fn evaluate(&mut self, at: &Instruction, results: &[Term], sources: &[Operand]) -> Values {
        (self.arithmetic(at, results, sources))
            .or_else(|| self.memory(at, results, sources))
            .unwrap_or_else(|| self.other(at, results, sources))
    }

    /// The value of a term. A constant is taken as a signed number of this many bits.
    fn value(&mut self, term: Term, bits: u8) -> Id {
        match term {
            Term::Register(register) => self.values[register],
            Term::Negated(register) => self.build.not(self.values[register]),
            Term::Constant(value) if bits == 1 => self.build.constant((value != 0).into()),
            Term::Constant(value) => {
                self.build.constant(Int::signed(bits.clamp(8, 64)).wrap(value.into()))
            }
            Term::Builtin(builtin, axis) => self.build.pure(Op::Builtin(builtin, axis), &[]),
            Term::WarpSize => self.build.pure(Op::WarpSize, &[]),
            Term::Lane => self.build.pure(Op::Lane, &[]),
            Term::LaneMask => {
                let (lane, kind) = (self.value(Term::Lane, 32), Collective::Other);
                self.build.pure(Op::Collective { kind, is_inline_asm: true }, &[lane])
            }
            Term::Volatile => self.build.push(Op::Volatile, &[]),
            Term::Variable(number, is_own) => self.build.pure(Op::Variable(number, is_own), &[]),
            Term::Parameter(number) => self.build.pure(Op::Parameter(number), &[]),
            Term::Nothing => UNDEFINED,
        }
    }

    fn truth(&mut self, term: Term) -> Id {
        self.value(term, 1)
    }

    /// The first term of an operand, with its offset.
    fn scalar(&mut self, operand: &Operand, bits: u8) -> Id {
        let base = operand.terms.first().map_or(UNDEFINED, |&term| self.value(term, bits));
        self.build.with(Op::Add, base, operand.offset.into())
    }

    /// The bits of the register that a term names, or 0.
    fn width(&self, term: Term) -> u8 {
        match term {
            Term::Register(register) | Term::Negated(register) => self.flat.widths[register],
            _ => 0,
        }
    }
}

/// What an instruction gives to its results.
type Values = smallvec::SmallVec<[Id; 4]>;

/// The integer type that a part of an opcode names. Untyped bits count as unsigned.
fn int_of(part: &str) -> Option<Int> {
    let (kind, bits) = part.split_at_checked(1)?;
    let bits = bits.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits))?;
    ["s", "u", "b"].contains(&kind).then_some(Int { bits, is_signed: kind == "s" })
}

/// Tells one opcode from another.
fn tag(head: &str) -> u32 {
    head.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
