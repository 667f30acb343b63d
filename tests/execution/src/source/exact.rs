//! What a kernel would do if its indices had no width. The threads of a block run in step.

use super::expression::{Expr, Node, Operator, Type};
use super::{Element, Exchange, Kernel, Loop, Statement};
use crate::launch::{Launch, Point};
use crate::memory::{Buffer, Data, Effect, Global, Recorder, Trace};

/// 64 bits are taken as wide enough, so a run that comes near them says nothing.
const WIDEST: i128 = 1 << 52;

pub(crate) struct Run {
    pub traces: Vec<Trace>,
    /// For each thread, whether a 32-bit value left its type where that can matter: in signed
    /// arithmetic, or where it is widened, compared, divided or shifted right.
    pub escapes: Vec<bool>,
    pub steps: u64,
}

/// Runs some threads of one block. There is no answer if that takes over `most_steps`, divides by
/// 0, or leaves 64 bits.
pub(crate) fn run(
    kernel: &Kernel,
    launch: &Launch,
    (block, threads): (Point, &[Point]),
    data: Data,
    most_steps: u64,
) -> Option<Run> {
    let mut evaluator = Evaluator::new(kernel, launch, block, threads, data, most_steps);
    evaluator.block(&kernel.body, &(0..threads.len()).collect::<Vec<_>>())?;
    let Evaluator { recorder, escapes, fuel, .. } = evaluator;
    Some(Run { traces: recorder.finish(), escapes, steps: most_steps - fuel })
}

/// An expression of the arguments and the block.
pub(crate) fn on_host(kernel: &Kernel, launch: &Launch, expr: Expr) -> Option<i128> {
    Evaluator::new(kernel, launch, [0; 3], &[[0; 3]], Data::Zero, u64::MAX).value(expr, 0)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Runs,
    Continues,
    Breaks,
    Returns,
}

struct Evaluator<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch,
    block: Point,
    threads: &'a [Point],
    /// By variable, then by thread.
    variables: Vec<i128>,
    arrays: Vec<Vec<i128>>,
    flows: Vec<Flow>,
    escapes: Vec<bool>,
    recorder: Recorder,
    fuel: u64,
}

impl<'a> Evaluator<'a> {
    fn new(
        kernel: &'a Kernel,
        launch: &'a Launch,
        block: Point,
        threads: &'a [Point],
        data: Data,
        fuel: u64,
    ) -> Self {
        let count = threads.len();
        let copies = |is_shared| if is_shared { 1 } else { count };
        Self {
            variables: vec![0; kernel.variables.len() * count],
            arrays: kernel.arrays.iter().map(|it| vec![0; it.len * copies(it.is_shared)]).collect(),
            flows: vec![Flow::Runs; count],
            escapes: vec![false; count],
            recorder: Recorder::new(data, count),
            kernel,
            launch,
            block,
            threads,
            fuel,
        }
    }

    fn variable(&mut self, number: usize, thread: usize) -> &mut i128 {
        &mut self.variables[number * self.threads.len() + thread]
    }

    fn item(&mut self, array: usize, index: Expr, thread: usize) -> Option<&mut i128> {
        let (index, shape) = (self.read(index, thread)? as usize, &self.kernel.arrays[array]);
        assert!(index < shape.len, "{} leaves an array", self.kernel.name);
        Some(&mut self.arrays[array][index + if shape.is_shared { 0 } else { thread * shape.len }])
    }

    fn block(&mut self, statements: &[Statement], active: &[usize]) -> Option<()> {
        let mut active = active.to_vec();
        for statement in statements {
            active.retain(|&thread| self.flows[thread] == Flow::Runs);
            match *statement {
                _ if active.is_empty() => break,
                Statement::If(condition, ref body) => {
                    let taken = self.those(condition, &active)?;
                    self.block(body, &taken)?;
                }
                Statement::For(ref repeat) => self.repeat(repeat, active.clone())?,
                Statement::Outlined(ref body) => self.block(body, &active)?,
                Statement::Shuffle { into, value, how, by } => {
                    for &thread in &active {
                        let (lane, by) = (thread % 32, self.value(by, thread)? as usize);
                        let source = match how {
                            Exchange::Down if lane + by < 32 => lane + by,
                            Exchange::Down => lane,
                            Exchange::Xor => lane ^ by,
                            Exchange::From => by,
                        };
                        *self.variable(into, thread) = self.value(value, thread - lane + source)?;
                    }
                }
                _ => active.iter().try_for_each(|&thread| self.simple(statement, thread))?,
            }
        }
        Some(())
    }

    fn those(&mut self, condition: Expr, active: &[usize]) -> Option<Vec<usize>> {
        let mut chosen = Vec::new();
        for &thread in active {
            if self.value(condition, thread)? != 0 {
                chosen.push(thread);
            }
        }
        Some(chosen)
    }

    fn repeat(&mut self, repeat: &Loop, mut active: Vec<usize>) -> Option<()> {
        let mut value = repeat.start;
        while !active.is_empty() {
            for &thread in &active {
                *self.variable(repeat.variable, thread) = self.value(value, thread)?;
            }
            active = self.those(repeat.condition, &active)?;
            self.block(&repeat.body, &active)?;
            active.retain(|&thread| {
                let flow = self.flows[thread];
                self.flows[thread] = if flow == Flow::Returns { flow } else { Flow::Runs };
                matches!(flow, Flow::Runs | Flow::Continues)
            });
            value = repeat.next;
        }
        Some(())
    }

    fn simple(&mut self, statement: &Statement, thread: usize) -> Option<()> {
        match *statement {
            Statement::Declare(to, value) | Statement::Assign(to, value) => {
                *self.variable(to, thread) = self.value(value, thread)?;
            }
            Statement::Write(ref element, effect, value) => {
                let (value, address) = (self.value(value, thread)?, self.address(element, thread)?);
                self.recorder.write(thread, address, effect, value as u32);
            }
            Statement::CopyFour(index) => {
                let first = 4 * self.read(index, thread)?;
                for index in first..first + 4 {
                    let value = self.recorder.load(thread, Buffer::In.address(index));
                    self.recorder.write(thread, Buffer::Out.address(index), Effect::Store, value);
                }
            }
            Statement::Put(array, index, value) => {
                *self.item(array, index, thread)? = self.value(value, thread)?;
            }
            Statement::Break => self.flows[thread] = Flow::Breaks,
            Statement::Continue => self.flows[thread] = Flow::Continues,
            Statement::Return => self.flows[thread] = Flow::Returns,
            _ => {}
        }
        Some(())
    }

    fn address(&mut self, Element(buffer, terms): &Element, thread: usize) -> Option<u64> {
        // A pointer wraps as 64 bits do, so a negative `size_t` is as good as any.
        let term = |&term: &Expr| match term.kind.bytes() {
            8 => self.value(term, thread),
            _ => self.read(term, thread),
        };
        Some(buffer.address(terms.iter().map(term).sum::<Option<i128>>()?))
    }

    /// A value whose upper bits matter.
    fn read(&mut self, expr: Expr, thread: usize) -> Option<i128> {
        let value = self.value(expr, thread)?;
        self.confine(value, expr.kind, thread)
    }

    fn confine(&mut self, value: i128, kind: Type, thread: usize) -> Option<i128> {
        let is_inside = kind.range().contains(&value);
        self.escapes[thread] |= !is_inside;
        (is_inside || kind.bytes() == 4).then_some(value)
    }

    /// A negative number that is compared as unsigned is a range check, and means a large one.
    fn compared(&mut self, expr: Expr, thread: usize) -> Option<i128> {
        let (value, range) = (self.value(expr, thread)?, expr.kind.range());
        let is_range_check = range.start == 0 && (-range.end / 2..0).contains(&value);
        self.confine(if is_range_check { value + range.end } else { value }, expr.kind, thread)
    }

    /// A minimum or a maximum compares as any comparison does, and picks one of the values.
    fn extreme(&mut self, is_min: bool, sides: [Expr; 2], thread: usize) -> Option<i128> {
        let [a, b] = sides.map(|side| self.compared(side, thread));
        self.value(sides[usize::from((a? < b?) != is_min)], thread)
    }

    fn value(&mut self, expr: Expr, thread: usize) -> Option<i128> {
        self.fuel = self.fuel.checked_sub(1)?;
        let value = match *expr.node {
            Node::Number(value) => value,
            Node::Variable(number) => *self.variable(number, thread),
            Node::Parameter(number) => self.launch.arguments[number],
            Node::Special(which, axis) => {
                let all = [self.threads[thread], self.launch.block, self.block, self.launch.grid];
                all[which as usize][axis].into()
            }
            Node::Cast(inner) if expr.kind.bytes() > inner.kind.bytes() => {
                self.read(inner, thread)?
            }
            Node::Cast(inner) | Node::Outlined(_, inner) => self.value(inner, thread)?,
            Node::Binary(operator, a, b) => self.binary(operator, a, b, thread)?,
            Node::Both(a, b) => (self.value(a, thread)? != 0 && self.value(b, thread)? != 0).into(),
            Node::Select(condition, yes, no) => {
                let chosen = if self.value(condition, thread)? != 0 { yes } else { no };
                self.value(chosen, thread)?
            }
            Node::Load(ref element) => {
                let address = self.address(element, thread)?;
                self.recorder.load(thread, address).into()
            }
            Node::Item(array, index) => *self.item(array, index, thread)?,
        };
        let value = if expr.kind == Type::Word { (value as u32).into() } else { value };
        (value.abs() < WIDEST).then_some(value)
    }

    fn binary(&mut self, operator: Operator, a: Expr, b: Expr, thread: usize) -> Option<i128> {
        use Operator::*;
        let take = match operator {
            Add | Sub | Mul | Shl | BitAnd | BitOr | BitXor => Self::value,
            Div | Rem | Shr => Self::read,
            Min | Max => return self.extreme(operator == Min, [a, b], thread),
            Less | AtMost | AtLeast | Equal | Unequal => Self::compared,
        };
        let (kind, a, b) = (a.kind, take(self, a, thread)?, take(self, b, thread)?);
        let value = match operator {
            Add => a + b,
            Sub => a - b,
            Mul => a * b,
            Div => a.checked_div(b)?,
            Rem => a.checked_rem(b)?,
            Shl => a << b,
            Shr => a >> b,
            BitAnd => a & b,
            BitOr => a | b,
            BitXor => a ^ b,
            Min | Max => unreachable!("they compare"),
            Less => (a < b).into(),
            AtMost => (a <= b).into(),
            AtLeast => (a >= b).into(),
            Equal => (a == b).into(),
            Unequal => (a != b).into(),
        };
        if kind == Type::Int {
            [a, b, value].into_iter().for_each(|part| _ = self.confine(part, kind, thread));
        }
        Some(value)
    }
}
