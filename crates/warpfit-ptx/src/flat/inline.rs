//! Turns statements into blocks, and copies each callee into its caller.

use foldhash::HashMap;

use super::names::{Frame, Globals, bits_of};
use super::{Block, Flat, Instruction, MAX_CALL_DEPTH, Operand, Term, Unit};
use crate::source::{Site, Sources};
use crate::syntax::{Body, Malformed, Signature, Statement, Token};

const MAX_STATEMENTS: usize = 400_000;
const MAX_BLOCKS: usize = 20_000;

/// The driver supplies these, and they write nothing that the kernel reads.
const HARMLESS_CALLS: [&str; 2] = ["vprintf", "__assertfail"];

struct Parsed<'a> {
    signature: Signature<'a>,
    body: Body<'a>,
}

struct Inliner<'p, 'a> {
    functions: &'p HashMap<&'a str, Parsed<'a>>,
    sources: &'p Sources,
    flat: Flat<'a>,
    globals: Globals<'a>,
    /// The block that instructions are added to.
    current: usize,
    stack: Vec<&'a str>,
    statements: usize,
}

impl<'a> Flat<'a> {
    /// The first of `units` is the kernel.
    pub fn of(units: &'a [Unit<'a>], sources: &Sources) -> Result<Self, String> {
        let parse = |unit: &'a Unit<'a>| {
            let (signature, body) = (unit.function.signature()?, Body::parse(&unit.tokens)?);
            Ok((unit.function.name, Parsed { signature, body }))
        };
        let functions: HashMap<_, _> = (units.iter().map(parse).collect::<Result<_, _>>())
            .map_err(|error: Malformed| format!("its PTX is damaged: {error}"))?;
        let name = units[0].function.name;
        let signature = functions[name].signature.clone();
        let mut frame = Frame::default();
        frame.parameters.extend(signature.parameters.iter().map(|own| own.name).zip(0..));
        // Triton requires a block, and appends a pointer to scratch memory.
        let is_triton = signature.required_block.is_some()
            && signature.parameters.last().is_some_and(|last| last.is_pointer && last.size == 8);
        let mut inliner = Inliner {
            functions: &functions,
            sources,
            flat: Flat { blocks: vec![Block::default()], signature, is_triton, ..Flat::default() },
            globals: Globals::default(),
            current: 0,
            stack: Vec::new(),
            statements: 0,
        };
        let end = inliner.new_block();
        inliner.inline(name, frame, Site::default(), end)?;
        Ok(inliner.flat)
    }
}

impl<'a> Inliner<'_, 'a> {
    fn new_block(&mut self) -> usize {
        self.flat.blocks.push(Block::default());
        self.flat.blocks.len() - 1
    }

    /// Ends the current block with a jump, and goes on in `next`.
    fn jump(&mut self, guard: Option<Term>, taken: Option<usize>, next: usize) {
        let taken = taken.or_else(|| guard.map(|_| self.new_block()));
        let block = &mut self.flat.blocks[self.current];
        (block.taken, block.condition) = (taken, guard.map(|guard| (guard, next)));
        let end = self.flat.instructions.len();
        (self.flat.blocks[next].instructions, self.current) = (end..end, next);
    }

    fn branch(&mut self, guard: Option<Term>, taken: Option<usize>) {
        let next = self.new_block();
        self.jump(guard, taken, next);
    }

    fn inline(
        &mut self,
        name: &'a str,
        mut frame: Frame<'a>,
        call: Site,
        after: usize,
    ) -> Result<(), String> {
        let body = &self.functions[name].body;
        self.statements += body.statements.len() + body.locs.len();
        if self.statements > MAX_STATEMENTS {
            return Err(format!("with its calls inlined it has over {MAX_STATEMENTS} statements"));
        }
        self.stack.push(name);
        let (sites, targets) = (self.sources.sites(&body.locs, call), body.targets());
        let labels = body.statements.iter().enumerate().filter(|(_, own)| own.is_label);
        let blocks: HashMap<usize, usize> = labels.map(|(at, _)| (at, self.new_block())).collect();
        for (at, statement) in body.statements.iter().enumerate() {
            if self.flat.blocks.len() > MAX_BLOCKS {
                return Err(format!("with its calls inlined it has over {MAX_BLOCKS} blocks"));
            }
            let damaged = |what| format!("{what}, at PTX line {}", statement.head.line);
            let site = statement.loc.map_or(call, |loc| sites[loc]);
            let guard = statement.guard.map(|name| frame.register(statement, name, &mut self.flat));
            let guard = match guard {
                Some(None) => return Err(damaged("a predicate is not declared")),
                Some(Some(register)) if statement.is_negated => Some(Term::Negated(register)),
                guard => guard.flatten().map(Term::Register),
            };
            let target = || targets(statement).pop().ok_or_else(|| damaged("a label is missing"));
            match statement.opcode() {
                _ if statement.is_label => self.jump(None, Some(blocks[&at]), blocks[&at]),
                "" => frame.declare(statement, &mut self.globals),
                "bra" => self.branch(guard, Some(blocks[&target()?])),
                "brx" if guard.is_none() => {
                    let table =
                        body.statements.get(target()? + 1).map(&targets).unwrap_or_default();
                    let index = self.operands(statement, &mut frame).swap_remove(0);
                    self.switch(&index, table.iter().map(|label| blocks[label]), site);
                }
                "ret" => self.branch(guard, Some(after)),
                "exit" | "trap" => self.branch(guard, None),
                "call" => self.call(statement, &mut frame, guard, site)?,
                "ld" | "st" if self.passes(statement, &mut frame, guard, site) => {}
                _ => {
                    let (head, start) = (statement.head, self.flat.operands.len());
                    for tokens in statement.split().filter(|tokens| !tokens.is_empty()) {
                        let own =
                            frame.operand(statement, tokens, &mut self.globals, &mut self.flat);
                        self.flat.operands.push(own);
                    }
                    let has_result = has_result(statement, self.flat.operands.get(start));
                    self.push(head.text, guard, start, has_result, site).is_inline_asm =
                        head.inline_asm;
                }
            }
        }
        self.jump(None, Some(after), after);
        self.stack.pop();
        Ok(())
    }

    fn operands(&mut self, statement: &Statement<'a>, frame: &mut Frame<'a>) -> Vec<Operand> {
        let operand = |tokens| frame.operand(statement, tokens, &mut self.globals, &mut self.flat);
        statement.split().map(operand).collect()
    }

    /// Adds an instruction whose operands are those from `start` on.
    fn push(
        &mut self,
        head: &'a str,
        guard: Option<Term>,
        start: usize,
        has_result: bool,
        site: Site,
    ) -> &mut Instruction<'a> {
        let (operands, at) = (start..self.flat.operands.len(), self.flat.instructions.len());
        let instruction =
            Instruction { head, guard, operands, has_result, site, is_inline_asm: false };
        self.flat.instructions.push(instruction);
        self.flat.blocks[self.current].instructions.end = at + 1;
        &mut self.flat.instructions[at]
    }

    fn add(&mut self, head: &'a str, guard: Option<Term>, operands: &[Operand], site: Site) {
        let start = self.flat.operands.len();
        self.flat.operands.extend_from_slice(operands);
        self.push(head, guard, start, true, site);
    }

    fn switch(&mut self, index: &Operand, cases: impl Iterator<Item = usize>, site: Site) {
        for (value, block) in (0..).zip(cases.take(MAX_BLOCKS)) {
            let is_it = Term::Register(self.flat.new_register(1));
            let operands = [is_it.into(), index.clone(), Term::Constant(value).into()];
            self.add("setp.eq.s32", None, &operands, site);
            self.branch(Some(is_it), Some(block));
        }
        self.branch(None, None);
    }

    fn call(
        &mut self,
        statement: &Statement<'a>,
        frame: &mut Frame<'a>,
        guard: Option<Term>,
        site: Site,
    ) -> Result<(), String> {
        let (callee, arguments) = statement.call().unwrap_or((statement.head, None));
        let results =
            statement.split().next().filter(|own| own.first().is_some_and(|t| t.text == "("));
        let is_new = !self.stack.contains(&callee.text) && self.stack.len() < MAX_CALL_DEPTH;
        let mut inner = Frame::default();
        let mut binds = |formal: &[crate::syntax::Variable<'a>], actual: Option<&[Token<'a>]>| {
            let names = actual.unwrap_or_default().iter().filter(|token| token.is_name());
            let passed: Vec<_> = names.map(|name| frame.passed(statement, name.text)).collect();
            let pairs = formal.iter().zip(&passed).filter_map(|(own, at)| Some((own.name, (*at)?)));
            inner.passed.extend(pairs.map(|(name, number)| ((None, name), number)));
            passed.len() == formal.len() && passed.iter().all(Option::is_some)
        };
        let can_inline =
            self.functions.get(callee.text).is_some_and(|Parsed { signature, .. }| {
                is_new
                    && binds(&signature.parameters, arguments)
                    && binds(&signature.results, results)
            });
        if can_inline {
            let after = self.new_block();
            if let Some(guard) = guard {
                let inside = self.new_block();
                self.jump(Some(guard), Some(inside), after);
                self.current = inside;
                let end = self.flat.instructions.len();
                self.flat.blocks[inside].instructions = end..end;
            }
            return self.inline(callee.text, inner, site, after);
        }
        if !HARMLESS_CALLS.contains(&callee.text) {
            let (name, line) = (callee.text.chars().take(80).collect::<String>(), callee.line);
            self.flat
                .note_gap(|| format!("the call of `{name}` at PTX line {line} cannot be followed"));
        }
        Ok(())
    }

    /// Turns a load or a store of a call's `.param` variable into moves, if it is one.
    fn passes(
        &mut self,
        statement: &Statement<'a>,
        frame: &mut Frame<'a>,
        guard: Option<Term>,
        site: Site,
    ) -> bool {
        let is_load = statement.opcode() == "ld";
        let (Some(address), Some(values)) =
            (statement.split().nth(is_load.into()), statement.split().nth((!is_load).into()))
        else {
            return false;
        };
        let name = address.get(1).filter(|_| statement.head.has("param"));
        let Some(variable) = name.and_then(|name| frame.passed(statement, name.text)) else {
            return false;
        };
        let start =
            frame.operand(statement, &address[2..], &mut self.globals, &mut self.flat).offset;
        let kind = statement.head.parts().next_back().unwrap_or_default();
        let (bits, values) =
            (bits_of(kind), frame.operand(statement, values, &mut self.globals, &mut self.flat));
        for (part, value) in (0..).zip(values.terms) {
            let key = (variable, start.wrapping_add(part * i64::from(bits / 8)));
            let known = self.globals.slots.get(&key).copied();
            let slot = known.unwrap_or_else(|| self.flat.new_register(bits));
            self.globals.slots.insert(key, slot);
            // Only `vprintf` leaves its result unwritten, and nothing reads that.
            let is_whole = known.is_some() && self.flat.widths[slot] >= bits;
            if is_load && !is_whole && self.stack.len() > 1 {
                let line = statement.head.line;
                self.flat
                    .note_gap(|| format!("the parameter at PTX line {line} is passed in parts"));
            }
            let slot = Term::Register(slot);
            match is_load {
                true => self.add(widening_move(kind), guard, &[value.into(), slot.into()], site),
                false => self.add(widening_move(kind), guard, &[slot.into(), value.into()], site),
            }
        }
        true
    }
}

/// A move that extends its value into a wider register, as a load of this type does.
fn widening_move(kind: &str) -> &'static str {
    match kind {
        "s8" => "cvt.s8.s8",
        "u8" | "b8" => "cvt.u8.u8",
        "s16" => "cvt.s16.s16",
        "u16" | "b16" => "cvt.u16.u16",
        "s32" => "cvt.s32.s32",
        "u32" | "b32" | "f32" => "cvt.u32.u32",
        _ => "mov.b64",
    }
}

fn has_result(statement: &Statement, first: Option<&Operand>) -> bool {
    let head = &statement.head;
    first.is_some_and(|first| !first.is_address)
        && match statement.opcode() {
            "bar" | "barrier" => head.has("red"),
            "tcgen05" => head.has("ld"),
            "nanosleep" | "setmaxnreg" | "stackrestore" | "cp" => false,
            _ => true,
        }
}
