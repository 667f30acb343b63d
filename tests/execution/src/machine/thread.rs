//! One thread, which runs until it must wait for others.

use super::Call;
use super::parse::{Function, Instruction, Operand, Operation, Shuffle, Space};
use crate::launch::Point;
use crate::memory::{Effect, Global};

/// Where the other spaces lie among generic addresses, and how much each takes.
const SHARED: u64 = 0xa5a5 << 48;
const LOCAL: u64 = 0xb6b6 << 48;
const WINDOW: u64 = 1 << 24;

pub(super) struct Block<'a> {
    pub call: &'a Call<'a>,
    pub index: Point,
    pub shared: Vec<u8>,
    pub global: &'a mut dyn Global,
    pub fuel: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Running,
    AtBarrier,
    AtShuffle { value: u64, source: usize, into: usize },
    Ended,
}

#[derive(Clone, Copy, Default)]
struct Frame {
    function: usize,
    next: usize,
    /// Where its registers and its variables start.
    registers: usize,
    variables: usize,
    /// Where the caller wants the result, and its size.
    result: (usize, usize),
}

pub(super) struct Thread {
    pub state: State,
    place: usize,
    index: Point,
    frame: Frame,
    callers: Vec<Frame>,
    registers: Vec<u64>,
    local: Vec<u8>,
}

impl Thread {
    pub(super) fn new(call: &Call<'_>, entry: usize, place: usize, index: Point) -> Self {
        let function = &call.program.functions[entry];
        let mut local = vec![0; function.frame_bytes];
        for (&offset, bytes) in function.parameters.iter().zip(&call.parameters) {
            local[offset..][..bytes.len()].copy_from_slice(bytes);
        }
        let frame = Frame { function: entry, ..Frame::default() };
        let registers = vec![0; function.registers];
        Self { state: State::Running, place, index, frame, callers: Vec::new(), registers, local }
    }

    pub(super) fn resume_with(&mut self, register: usize, value: u64) {
        self.registers[self.frame.registers + register] = value;
        self.state = State::Running;
    }

    /// False if the block ran out of fuel.
    pub(super) fn run(&mut self, block: &mut Block<'_>) -> bool {
        while self.state == State::Running {
            let Some(left) = block.fuel.checked_sub(1) else { return false };
            block.fuel = left;
            let function = &block.call.program.functions[self.frame.function];
            let instruction = &function.code[self.frame.next];
            self.frame.next += 1;
            let holds = |(predicate, wanted): (usize, bool)| {
                (self.registers[self.frame.registers + predicate] & 1 == 1) == wanted
            };
            if instruction.guard.is_none_or(holds) {
                self.execute(instruction, function, block);
            }
        }
        true
    }

    fn get(&self, operand: &Operand, block: &Block<'_>) -> u64 {
        match *operand {
            Operand::Register(register) => self.registers[self.frame.registers + register],
            Operand::Number(number) => number,
            Operand::Special(which, axis) => {
                let launch = block.call.launch;
                [self.index, launch.block, block.index, launch.grid][which][axis]
            }
            Operand::Lane => self.place as u64 % 32,
            Operand::Framed(offset, _) => (self.frame.variables + offset) as u64,
            Operand::Address(ref base, offset) => self.get(base, block).wrapping_add(offset),
            Operand::List(_) | Operand::Name(_) => panic!("{operand:?} has no value"),
        }
    }

    fn set(&mut self, operand: &Operand, value: u64) {
        let Operand::Register(register) = operand else { panic!("{operand:?} is no register") };
        self.registers[self.frame.registers + register] = value;
    }

    fn execute(&mut self, instruction: &Instruction, function: &Function, block: &mut Block<'_>) {
        let Instruction { operation, kind, ref operands, .. } = *instruction;
        match operation {
            Operation::Arithmetic(arithmetic) => {
                let mut values = [0; 4];
                for (value, operand) in values.iter_mut().zip(&operands[1..]) {
                    *value = self.get(operand, block);
                }
                self.set(&operands[0], arithmetic.apply(kind, values));
            }
            Operation::Move => {
                let (to, from) = (parts(&operands[0]), parts(&operands[1]));
                let piece = |count: usize| kind.bits as usize / count;
                let whole = from.iter().enumerate().fold(0, |whole, (at, part)| {
                    let low = self.get(part, block) & u64::MAX >> (64 - piece(from.len()));
                    whole | low << (at * piece(from.len()))
                });
                for (at, part) in to.iter().enumerate() {
                    self.set(part, whole >> (at * piece(to.len())));
                }
            }
            Operation::Load(space) => {
                let (space, start) = resolve(space, self.get(&operands[1], block));
                for (at, part) in parts(&operands[0]).iter().enumerate() {
                    let address = start.wrapping_add((at * kind.bytes()) as u64);
                    let bits = self.load(space, address, kind.bytes(), block);
                    self.set(part, kind.read(bits) as u64);
                }
            }
            Operation::Store(space) => {
                let (space, start) = resolve(space, self.get(&operands[0], block));
                for (at, part) in parts(&operands[1]).iter().enumerate() {
                    let address = start.wrapping_add((at * kind.bytes()) as u64);
                    self.store(space, address, kind.bytes(), self.get(part, block), block);
                }
            }
            // No generated kernel reads what an atomic returns.
            Operation::Atomic(space, effect) => {
                let value = self.get(&operands[2], block) as u32;
                match resolve(space, self.get(&operands[1], block)) {
                    (Space::Global, at) => block.global.write(self.place, at, effect, value),
                    (space, at) => {
                        let old = self.load(space, at, 4, block) as u32;
                        self.store(space, at, 4, effect.apply(old, value).into(), block);
                    }
                }
            }
            Operation::ToGeneric(space) => {
                self.set(&operands[0], self.get(&operands[1], block).wrapping_add(window(space)));
            }
            Operation::FromGeneric(space) => {
                self.set(&operands[0], self.get(&operands[1], block).wrapping_sub(window(space)));
            }
            Operation::Shuffle(mode) => {
                let [value, by, bounds] = [1, 2, 3].map(|at| self.get(&operands[at], block));
                let (source, is_inside) = source_lane(mode, self.place as i64 % 32, by, bounds);
                let results = parts(&operands[0]);
                results[1..].iter().for_each(|predicate| self.set(predicate, is_inside.into()));
                let Operand::Register(into) = results[0] else { panic!("{instruction:?}") };
                self.state = State::AtShuffle { value, source, into };
            }
            Operation::Barrier => self.state = State::AtBarrier,
            Operation::Branch => {
                let Operand::Name(label) = operands[0] else { panic!("{instruction:?}") };
                self.frame.next = function.names[label].1;
            }
            Operation::Call => self.call(operands, function, block),
            Operation::Return => {
                let Some(caller) = self.callers.pop() else { return self.state = State::Ended };
                let Frame { registers, variables, result: (to, bytes), .. } = self.frame;
                let from = variables + function.result;
                self.local.copy_within(from..from + bytes, to);
                self.local.truncate(variables);
                self.registers.truncate(registers);
                self.frame = caller;
            }
        }
    }

    fn call(&mut self, operands: &[Operand], caller: &Function, block: &Block<'_>) {
        let own = self.frame.variables;
        let span = |operand: &Operand| match *operand {
            Operand::Framed(offset, bytes) => (own + offset, bytes),
            _ => panic!("{operand:?} is no parameter"),
        };
        let (result, name, arguments) = match operands {
            [Operand::List(result), Operand::Name(name), rest] => (span(&result[0]), name, rest),
            [Operand::Name(name), rest] => ((0, 0), name, rest),
            _ => panic!("not implemented: call {operands:?}"),
        };
        let function = block.call.program.by_name[&caller.names[*name].0];
        let callee = &block.call.program.functions[function];
        let (registers, variables) = (self.registers.len(), self.local.len());
        self.registers.resize(registers + callee.registers, 0);
        self.local.resize(variables + callee.frame_bytes, 0);
        for ((from, bytes), to) in parts(arguments).iter().map(span).zip(&callee.parameters) {
            self.local.copy_within(from..from + bytes, variables + to);
        }
        self.callers.push(self.frame);
        self.frame = Frame { function, next: 0, registers, variables, result };
    }

    fn load(&self, space: Space, address: u64, bytes: usize, block: &mut Block<'_>) -> u64 {
        let memory = match space {
            Space::Shared => &block.shared,
            Space::Local => &self.local,
            _ => {
                assert_eq!(bytes, 4, "global memory is accessed by words");
                return block.global.load(self.place, address).into();
            }
        };
        let own = &memory[address as u32 as usize..][..bytes];
        own.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    fn store(&mut self, space: Space, at: u64, bytes: usize, value: u64, block: &mut Block<'_>) {
        let memory = match space {
            Space::Shared => &mut block.shared,
            Space::Local => &mut self.local,
            _ => {
                assert_eq!(bytes, 4, "global memory is accessed by words");
                return block.global.write(self.place, at, Effect::Store, value as u32);
            }
        };
        memory[at as u32 as usize..][..bytes].copy_from_slice(&value.to_le_bytes()[..bytes]);
    }
}

fn parts(operand: &Operand) -> &[Operand] {
    match operand {
        Operand::List(parts) => parts,
        one => std::slice::from_ref(one),
    }
}

fn window(space: Space) -> u64 {
    match space {
        Space::Shared => SHARED,
        Space::Local => LOCAL,
        Space::Generic | Space::Global => 0,
    }
}

fn resolve(space: Space, address: u64) -> (Space, u64) {
    match space {
        Space::Generic if address.wrapping_sub(SHARED) < WINDOW => {
            (Space::Shared, address - SHARED)
        }
        Space::Generic if address.wrapping_sub(LOCAL) < WINDOW => (Space::Local, address - LOCAL),
        Space::Generic => (Space::Global, address),
        _ => (space, address),
    }
}

/// The lane that `shfl` reads, and whether that is the one asked for.
fn source_lane(mode: Shuffle, lane: i64, by: u64, bounds: u64) -> (usize, bool) {
    let (by, clamp, segment) = (by as i64 & 31, bounds as i64 & 31, bounds as i64 >> 8 & 31);
    let limit = lane & segment | clamp & !segment;
    let source = match mode {
        Shuffle::Up => lane - by,
        Shuffle::Down => lane + by,
        Shuffle::Butterfly => lane ^ by,
        Shuffle::Index => lane & segment | by & !segment,
    };
    let is_inside = if matches!(mode, Shuffle::Up) { source >= limit } else { source <= limit };
    (if is_inside { source } else { lane } as usize, is_inside)
}
