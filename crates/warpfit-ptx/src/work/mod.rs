//! Estimates how much a thread does, for the choice of a fast block.
//!
//! Unlike the rest of a reading this may guess, since it makes no plan legal or illegal. It walks
//! every block once, as if each branch were taken both ways.

mod value;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;
use warpfit_core::reading::{Effort, Work};

use crate::flat::{Flat, Instruction, Operand, Register, Term};
use crate::flow::Flow;
use value::Value;

/// The turns of a loop that steps by neither the block nor the grid.
const GUESSED_TURNS: f32 = 8.0;
/// More come only from guessing at loops within loops.
const MOST_INSTRUCTIONS: f32 = 1e9;
/// Atomics on a whole table, one for each thread, hold up other blocks as long as this many on one word.
const TABLE_ATOMICS: f32 = 4.0;
/// More elements than this between neighbouring threads are a pitch, and not a vector.
const WIDEST: f32 = 16.0;

/// The kernel, or one turn of a loop.
#[derive(Default)]
struct Region {
    work: Work,
    /// What each register that it writes held before.
    before: HashMap<Register, Value>,
    /// The arrays that it touches.
    arrays: HashSet<u32>,
    /// From one thread's access to the next thread's: the most elements, and the fewest bytes.
    width: f32,
    apart: Option<f32>,
    /// Whether it computes on 16-bit floats, which may be loaded as anything.
    has_halves: bool,
    /// Whether it compares a multiple of the block with a constant, as a loop over a table does.
    has_fixed_end: bool,
    /// The last pass over a row, if no barrier has followed it.
    pass: Option<Pass>,
}

struct Pass {
    /// How many of the source's turns the compiler has put into one.
    unrolled: f32,
    follows_grid: bool,
    effort: Effort,
}

struct Walk<'f> {
    flat: &'f Flat<'f>,
    values: Vec<Value>,
    region: Region,
    around: Vec<Region>,
    /// The arrays that earlier passes over the row have touched, before the last barrier.
    touched: HashSet<u32>,
    /// The bytes that were counted at each address, since its register was last written.
    counted: HashMap<(Register, bool), f32>,
    /// The waits so far: when this block began, at the last store, and by now.
    began: u32,
    stored: u32,
    now: u32,
    /// When the last load will have arrived.
    arrived: u32,
}

pub(crate) fn read(flat: &Flat, flow: &Flow) -> Option<Work> {
    let mut walk = Walk {
        flat,
        values: vec![Value::default(); flat.widths.len()],
        region: Region::default(),
        around: Vec::new(),
        touched: HashSet::default(),
        counted: HashMap::default(),
        began: 0,
        stored: 0,
        now: 0,
        arrived: 0,
    };
    for &block in &flow.order {
        match flow.within[block].map(|own| &flow.loops[own]) {
            Some(own) if own.header == block => walk.open_loop(),
            Some(own) if own.latch == block => walk.close_loop(),
            _ => {}
        }
        walk.began = walk.now;
        for instruction in &flat.instructions[flat.blocks[block].instructions.clone()] {
            walk.run(instruction);
        }
    }
    let work = walk.region.work;
    let total = work.once + work.per_item + work.per_element;
    (flat.gap.is_none() && total.instructions <= MOST_INSTRUCTIONS).then_some(work)
}

impl Walk<'_> {
    fn value(&self, term: Term) -> Value {
        match term {
            Term::Register(register) | Term::Negated(register) => self.values[register],
            _ => Value::of(term),
        }
    }

    fn run(&mut self, at: &Instruction) {
        let (results, operands) = self.flat.split(at);
        let terms = operands.iter().flat_map(|operand| &operand.terms);
        let sources: SmallVec<[Value; 4]> = terms.map(|&term| self.value(term)).collect();
        let mut value = Value::computed(at.opcode(), &sources);
        let (cost, is_access) = (cost(at), is_global_access(at));
        // Within a block the assembler issues each load as early as it may.
        let is_ordered = is_access && !at.has("nc");
        value.ready = value.ready.max(self.began).max(if is_ordered { self.stored } else { 0 });
        if cost > 0.0 {
            self.region.work.once.instructions += cost;
            self.wait_until(value.ready);
        }
        self.region.has_halves |= is_on_halves(at, &sources);
        match (at.opcode(), operands.iter().rfind(|operand| operand.is_address)) {
            ("ld", _) if at.has("param") => value = sources.first().copied().unwrap_or(value),
            ("setp", _) => {
                let is_fixed = |end: &Value| end.constant.is_some_and(|end| end > 1);
                self.region.has_fixed_end |= matches!(&sources[..], [index, end] if index.threads > 0.0 && index.block_dims > 0.0 && is_fixed(end));
            }
            ("bar" | "barrier", _) if !at.has("warp") => {
                self.region.work.once.barriers += 1.0;
                self.region.pass = None;
                self.touched.extend(self.region.arrays.drain());
            }
            (opcode, Some(address)) if is_access => {
                self.access(at, address);
                if opcode == "st" {
                    self.stored = value.ready;
                }
                (value.ready, value.is_own) = (value.ready + 1, true);
                if matches!(opcode, "ld" | "ldu") {
                    self.arrived = self.arrived.max(value.ready);
                }
            }
            _ => {}
        }
        for &result in results {
            if let Term::Register(register) = result {
                self.region.before.entry(register).or_insert(self.values[register]);
                self.values[register] = value;
                self.counted.remove(&(register, false));
                self.counted.remove(&(register, true));
            }
        }
    }

    fn wait_until(&mut self, time: u32) {
        self.region.work.once.waits += time.saturating_sub(self.now) as f32;
        self.now = self.now.max(time);
    }

    fn access(&mut self, at: &Instruction, address: &Operand) {
        let Some(&base) = address.terms.first() else { return };
        let (address, (element, count)) = (self.value(base), size(at));
        let (is_atomic, is_store) = (matches!(at.opcode(), "atom" | "red"), at.opcode() == "st");
        let effort = &mut self.region.work.once;
        // What every block reads, such as weights, stays in cache.
        if !address.is_own {
            if is_atomic {
                effort.contended += if address.threads == 0.0 { 1.0 } else { TABLE_ATOMICS };
            }
            return;
        }
        let mut bytes = element * count;
        let apart = address.threads.abs();
        if (bytes..=WIDEST * element).contains(&apart)
            && let Term::Register(register) = base
        {
            // The taps of a stencil overlap those of its neighbours.
            let counted = self.counted.entry((register, is_store)).or_default();
            bytes = bytes.min(apart - *counted).max(0.0);
            *counted += bytes;
            self.region.width = self.region.width.max(apart / element);
            self.region.apart = Some(self.region.apart.map_or(apart, |least| least.min(apart)));
        }
        match address.array.is_some_and(|array| self.touched.contains(&array)) {
            _ if is_store || is_atomic => effort.stored += bytes,
            true => effort.reloaded += bytes,
            false => effort.loaded += bytes,
        }
        self.region.arrays.extend(address.array);
    }

    fn open_loop(&mut self) {
        // What was loaded before the loop is waited for once.
        self.wait_until(self.arrived);
        self.around.push(std::mem::take(&mut self.region));
    }

    /// Adds the turn that has just ended to the region around it.
    fn close_loop(&mut self) {
        let turn = std::mem::replace(&mut self.region, self.around.pop().unwrap_or_default());
        let (mut follows_grid, mut unrolled) = (false, None::<f32>);
        for (&register, before) in &turn.before {
            let after = self.values[register];
            // A register that was not set before the loop is no variable of it.
            if before.constant.is_some() || before.threads != 0.0 || before.is_own {
                follows_grid |= after.follows_grid && !before.follows_grid;
                let steps = (after.block_dims - before.block_dims) / before.threads.max(1.0);
                if steps >= 1.0 {
                    unrolled = Some(unrolled.map_or(steps, |least| least.min(steps)));
                }
            }
            self.region.before.entry(register).or_insert(*before);
        }
        let Region { work, arrays, pass, .. } = &mut self.region;
        arrays.extend(turn.arrays);
        work.width = work.width.max(turn.work.width);
        let (own, inner) = (turn.work.once, turn.work);
        let (times, effort, total) = match unrolled {
            _ if follows_grid => (1.0, own * unrolled.map_or(1.0, f32::recip), &mut work.per_item),
            Some(_) if turn.has_fixed_end => (1.0, own, &mut work.once),
            Some(unrolled) => {
                let halves =
                    turn.apart.filter(|_| turn.has_halves).map_or(0.0, |apart| apart / 2.0);
                let width = turn.width.max(halves).max(1.0);
                work.width = work.width.max(width);
                (1.0, own * (unrolled * width).recip(), &mut work.per_element)
            }
            None => (GUESSED_TURNS, own, &mut work.once),
        };
        // An unrolled loop comes with another for the remainder, which adds no work.
        let unrolled = unrolled.filter(|_| follows_grid || !turn.has_fixed_end);
        match pass.take().filter(|last| last.follows_grid == follows_grid).zip(unrolled) {
            Some((last, own)) if own < last.unrolled => return,
            Some((last, own)) if own > last.unrolled => *total = *total + last.effort * -1.0,
            _ => *pass = unrolled.map(|unrolled| Pass { unrolled, follows_grid, effort }),
        }
        *total = *total + effort * times;
        work.per_item = work.per_item + inner.per_item * times;
        work.per_element = work.per_element + inner.per_element * times;
    }
}

/// A generic address is taken to be global.
fn is_global_access(at: &Instruction) -> bool {
    match at.opcode() {
        "ld" | "ldu" | "st" | "atom" | "red" => {
            !at.parts().any(|part| matches!(part, "shared" | "local" | "const" | "param"))
        }
        opcode => opcode == "cp" && at.has("global"),
    }
}

fn is_on_halves(at: &Instruction, sources: &[Value]) -> bool {
    const UPPER_HALF: Option<i32> = Some(-0x1_0000);
    at.parts().any(|part| matches!(part, "f16" | "bf16" | "f16x2" | "bf16x2"))
        || at.opcode() == "and"
            && matches!(sources, [data, mask] if data.ready > 0 && mask.constant == UPPER_HALF)
}

/// The bytes of an access's element, and how many it moves.
fn size(at: &Instruction) -> (f32, f32) {
    if at.opcode() == "cp" {
        return (4.0, 4.0);
    }
    let number = |part: &str, prefix: &[char]| part.strip_prefix(prefix)?.parse::<u8>().ok();
    let bits = at.parts().next_back().and_then(|kind| number(kind, &['b', 's', 'u', 'f']));
    let count = at.parts().find_map(|part| number(part, &['v']));
    (f32::from(bits.unwrap_or(32).max(8) / 8), count.unwrap_or(1).max(1).into())
}

/// Roughly the machine instructions that one of PTX becomes.
fn cost(at: &Instruction) -> f32 {
    match at.opcode() {
        "mov" | "cvta" => 0.0,
        "ld" if at.has("param") => 0.0,
        "div" | "rem" | "sqrt" | "rcp" if !at.has("approx") => 12.0,
        _ => 1.0,
    }
}
