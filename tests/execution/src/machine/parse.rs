//! From text to instructions whose names are resolved.

use foldhash::HashMap;

use super::Program;
use super::arithmetic::{Arithmetic, Type};
use crate::memory::Effect;

#[derive(Clone, Debug)]
pub(super) enum Operand {
    Register(usize),
    Number(u64),
    /// `%tid`, `%ntid`, `%ctaid` or `%nctaid`, and an axis.
    Special(usize, usize),
    Lane,
    /// A parameter or a local variable: its offset in the frame, and its size.
    Framed(usize, usize),
    Address(Box<Operand>, u64),
    List(Vec<Operand>),
    /// A label or a function, in [`Function::names`].
    Name(usize),
}

/// Parameters live in local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Space {
    Generic,
    Global,
    Shared,
    Local,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Operation {
    Arithmetic(Arithmetic),
    Move,
    Load(Space),
    Store(Space),
    Atomic(Space, Effect),
    ToGeneric(Space),
    FromGeneric(Space),
    Shuffle(Shuffle),
    Barrier,
    Branch,
    Call,
    Return,
}

#[derive(Debug)]
pub(super) struct Instruction {
    /// A predicate, and the value that it must have.
    pub guard: Option<(usize, bool)>,
    pub operation: Operation,
    pub kind: Type,
    pub operands: Vec<Operand>,
}

#[derive(Default)]
pub(super) struct Function {
    pub code: Vec<Instruction>,
    /// The offset in the frame of each parameter, and of the result.
    pub parameters: Vec<usize>,
    pub result: usize,
    pub registers: usize,
    pub frame_bytes: usize,
    pub shared_bytes: usize,
    /// Each with the instruction that it labels, if it is a label.
    pub names: Vec<(String, usize)>,
}

impl Program {
    /// Parses a module.
    ///
    /// # Panics
    /// It has an instruction that is not implemented.
    pub fn parse(ptx: &str) -> Self {
        let mut program = Self { functions: Vec::new(), by_name: HashMap::default() };
        let lines = ptx.lines().map(|line| line.split("//").next().unwrap_or_default().trim_end());
        let mut lines = lines.take_while(|line| !line.trim_start().starts_with(".section"));
        while let Some(line) = lines.next() {
            if !line.split_whitespace().any(|word| word == ".entry" || word == ".func") {
                continue;
            }
            let mut head = line.to_owned();
            while !head.ends_with(['{', ';']) {
                head += lines.next().expect("a function's head ends");
            }
            if head.ends_with('{') {
                let mut scope = Scope::default();
                program.by_name.insert(scope.head(&head), program.functions.len());
                scope.body(&mut lines);
                program.functions.push(scope.function);
            }
        }
        program
    }
}

#[derive(Default)]
struct Scope {
    function: Function,
    symbols: HashMap<String, Operand>,
}

impl Scope {
    /// Declares the result and the parameters, and returns the function's name.
    fn head(&mut self, head: &str) -> String {
        let parts: Vec<&str> = head.split(['(', ')']).collect();
        let has_result = parts.len() == 5;
        if has_result {
            self.function.result = self.declare(parts[1]);
        }
        let at = if has_result { 2 } else { 0 };
        for parameter in parts[at + 1].split(',').filter(|text| !text.trim().is_empty()) {
            let offset = self.declare(parameter);
            self.function.parameters.push(offset);
        }
        parts[at].split_whitespace().last().expect("a function has a name").to_owned()
    }

    fn declare(&mut self, text: &str) -> usize {
        let words: Vec<&str> = text.split_whitespace().collect();
        let kind = words.iter().find_map(|word| Type::named(word.strip_prefix('.')?));
        let mut last = words[words.len() - 1].split(['[', ']']);
        let name = last.next().unwrap_or_default().to_owned();
        let count: usize = last.next().map_or(1, |count| count.parse().expect("a length"));
        let bytes = count * kind.expect("a variable has a type").bytes();
        let is_shared = words[0] == ".shared";
        let function = &mut self.function;
        let end = if is_shared { &mut function.shared_bytes } else { &mut function.frame_bytes };
        let offset = std::mem::replace(end, (*end + bytes).next_multiple_of(16));
        let symbol =
            if is_shared { Operand::Number(offset as u64) } else { Operand::Framed(offset, bytes) };
        self.symbols.insert(name, symbol);
        offset
    }

    fn body<'a>(&mut self, lines: &mut impl Iterator<Item = &'a str>) {
        let (mut depth, mut statement) = (1, String::new());
        while depth > 0 {
            match lines.next().expect("a body ends").trim() {
                "{" => depth += 1,
                "}" => depth -= 1,
                line if line.split_whitespace().next() == Some(".loc") => {}
                line if line.ends_with(':') => {
                    let name = self.name(line.trim_end_matches(':'));
                    self.function.names[name].1 = self.function.code.len();
                }
                line => {
                    statement = statement + " " + line;
                    if let Some(whole) = statement.strip_suffix(';') {
                        self.statement(whole.trim());
                        statement.clear();
                    }
                }
            }
        }
    }

    fn name(&mut self, name: &str) -> usize {
        let names = &mut self.function.names;
        names.iter().position(|known| known.0 == name).unwrap_or_else(|| {
            names.push((name.to_owned(), usize::MAX));
            names.len() - 1
        })
    }

    fn statement(&mut self, text: &str) {
        let split = |text| str::split_once(text, char::is_whitespace).unwrap_or((text, ""));
        let (mut opcode, mut rest) = split(text);
        match opcode {
            ".reg" | ".pragma" => return,
            ".param" | ".local" | ".shared" => {
                self.declare(text);
                return;
            }
            _ => {}
        }
        let guard = opcode.strip_prefix('@').map(|predicate| {
            (opcode, rest) = split(rest.trim_start());
            (self.register(predicate.trim_start_matches('!')), !predicate.starts_with('!'))
        });
        let words: Vec<&str> = opcode.split('.').collect();
        let operation = operation(&words).unwrap_or_else(|| panic!("not implemented: {text}"));
        let kind = words.iter().rev().find_map(|word| Type::named(word)).unwrap_or(Type::B64);
        let operands = self.operands(rest);
        self.function.code.push(Instruction { guard, operation, kind, operands });
    }

    fn operands(&mut self, text: &str) -> Vec<Operand> {
        let mut depth = 0;
        let is_separator = |letter| {
            depth += i32::from("({".contains(letter)) - i32::from(")}".contains(letter));
            letter == ',' && depth == 0
        };
        let parts = text.split(is_separator).map(str::trim).filter(|part| !part.is_empty());
        parts.map(|part| self.operand(part)).collect()
    }

    fn operand(&mut self, text: &str) -> Operand {
        let special = ["%tid.", "%ntid.", "%ctaid.", "%nctaid."]
            .iter()
            .enumerate()
            .find_map(|(which, name)| Some((which, "xyz".find(text.strip_prefix(name)?)?)));
        if let Some((which, axis)) = special {
            Operand::Special(which, axis)
        } else if text == "%laneid" {
            Operand::Lane
        } else if let Some(inner) = text.strip_prefix('[') {
            let inner = inner.trim_end_matches(']');
            let (base, offset) = inner.split_once('+').unwrap_or((inner, "0"));
            Operand::Address(Box::new(self.operand(base)), number(offset).expect("an offset"))
        } else if text.starts_with(['(', '{']) {
            Operand::List(self.operands(&text[1..text.len() - 1]))
        } else if text.contains('|') {
            Operand::List(self.operands(&text.replace('|', ",")))
        } else if let Some(number) = number(text) {
            Operand::Number(number)
        } else if text.starts_with('%') || text == "_" {
            Operand::Register(self.register(text))
        } else {
            self.symbols.get(text).cloned().unwrap_or_else(|| Operand::Name(self.name(text)))
        }
    }

    fn register(&mut self, name: &str) -> usize {
        if let Some(&Operand::Register(known)) = self.symbols.get(name) {
            return known;
        }
        let is_plain = name.ends_with(|last: char| last.is_ascii_digit() || last == '_');
        assert!(is_plain || name.starts_with("%SP"), "not implemented: {name}");
        self.symbols.insert(name.to_owned(), Operand::Register(self.function.registers));
        self.function.registers += 1;
        self.function.registers - 1
    }
}

fn number(text: &str) -> Option<u64> {
    match text.trim_end_matches('U') {
        "WARP_SZ" => Some(32),
        text => match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => text.parse::<i128>().ok().map(|value| value as u64),
        },
    }
}

fn operation(words: &[&str]) -> Option<Operation> {
    let has = |word| words.contains(&word);
    let space = words.iter().find_map(|&word| match word {
        "global" => Some(Space::Global),
        "shared" => Some(Space::Shared),
        "local" | "param" => Some(Space::Local),
        _ => None,
    });
    let space = space.unwrap_or(Space::Generic);
    Some(match words[0] {
        "mov" => Operation::Move,
        "ld" => Operation::Load(space),
        "st" => Operation::Store(space),
        "atom" if has("add") && has("u32") => Operation::Atomic(space, Effect::Add),
        "atom" if has("max") && has("u32") => Operation::Atomic(space, Effect::Max),
        "cvta" if has("to") => Operation::FromGeneric(space),
        "cvta" => Operation::ToGeneric(space),
        "shfl" if has("up") => Operation::Shuffle(Shuffle::Up),
        "shfl" if has("down") => Operation::Shuffle(Shuffle::Down),
        "shfl" if has("bfly") => Operation::Shuffle(Shuffle::Butterfly),
        "shfl" if has("idx") => Operation::Shuffle(Shuffle::Index),
        "bar" | "barrier" if words[1] == "sync" => Operation::Barrier,
        "bra" => Operation::Branch,
        "call" => Operation::Call,
        "ret" => Operation::Return,
        _ => Operation::Arithmetic(Arithmetic::named(words)?),
    })
}
