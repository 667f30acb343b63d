//! Instructions that access memory or take an address.

use smallvec::smallvec;
use warpfit_core::reading::Input;

use super::{Lowering, Values, int_of, tag};
use crate::flat::{Instruction, Operand, Term};
use crate::graph::{Action, FALSE, Id, Int, Misfit, Op, Space, UNDEFINED, ZERO};

fn spaces<'a>(at: &Instruction<'a>) -> impl Iterator<Item = Space> + use<'a> {
    at.parts().filter_map(|part| match part {
        "global" => Some(Space::Global),
        "shared" => Some(Space::Shared),
        "local" => Some(Space::Local),
        "const" | "param" => Some(Space::Constant),
        _ => None,
    })
}

/// The type of each part that a load or a store moves.
fn element(at: &Instruction) -> Int {
    let kind = at.parts().next_back().unwrap_or_default();
    int_of(kind).unwrap_or(Int::signed(if kind.ends_with("64") { 64 } else { 32 }))
}

impl Lowering<'_> {
    pub(super) fn memory(
        &mut self,
        at: &Instruction,
        results: &[Term],
        sources: &[Operand],
    ) -> Option<Values> {
        match (at.opcode(), sources) {
            ("cvta", [address]) => Some(smallvec![self.cast(at, address)]),
            ("prefetch" | "prefetchu" | "applypriority" | "discard", _) => Some(smallvec![]),
            ("ld" | "ldu", [address, ..]) if address.is_address => {
                let address = self.scalar(address, 64);
                let inputs = self.inputs(address, element(at), results);
                Some(
                    inputs.unwrap_or_else(|| self.access(at, Action::Load, address, ZERO, results)),
                )
            }
            ("st", [address, values, ..]) if address.is_address => {
                let (address, int) = (self.scalar(address, 64), element(at));
                for (part, &term) in (0..).zip(&values.terms) {
                    let address =
                        self.build.with(Op::Add, address, part * i128::from(int.bits / 8));
                    let value = self.value(term, int.bits);
                    self.access(at, Action::Store, address, value, &[]);
                }
                Some(smallvec![])
            }
            ("atom" | "red", [address, values @ ..]) if address.is_address => {
                let (address, terms) =
                    (self.scalar(address, 64), values.iter().flat_map(|own| &own.terms));
                let values: Values =
                    terms.map(|&term| self.value(term, element(at).bits)).collect();
                let (action, value) = match values[..] {
                    [value] if at.has("add") => (Action::AtomicAdd(element(at).bits), value),
                    _ => (Action::Atomic(tag(at.head)), self.opaque(at, &values, Int::signed(64))),
                };
                Some(self.access(at, action, address, value, results))
            }
            (
                "cp" | "ldmatrix" | "stmatrix" | "mbarrier" | "tensormap" | "multimem" | "tex"
                | "tld4" | "suld" | "sust" | "sured" | "wmma",
                _,
            ) if sources.iter().any(|own| own.is_address) => Some(self.bulk(at, results, sources)),
            _ => None,
        }
    }

    /// `cvta` leaves an address as it is, and tells which space it points into.
    fn cast(&mut self, at: &Instruction, address: &Operand) -> Id {
        let (address, space) = (self.scalar(address, 64), spaces(at).next().unwrap_or(Space::Any));
        if let Op::Input(input) = self.build.graph[address].op {
            self.build.graph[address].op = Op::Pointer(input);
        }
        self.spaces.insert(address, space);
        address
    }

    /// The space of a generic address, from what it was added to.
    fn space_of(&self, address: Id, depth: u32) -> Space {
        let node = &self.build.graph[address];
        let of = |at: usize| self.space_of(node.args[at], depth / 2);
        match (self.spaces.get(&address), node.op) {
            (Some(&space), _) => space,
            _ if depth == 0 => Space::Any,
            (_, Op::Pointer(_)) => Space::Global,
            (_, Op::Input(input)) if input.bytes == 8 => Space::Global,
            (_, Op::Parameter(_)) => Space::Constant,
            (_, Op::Carried) => of(0),
            (_, Op::Select) if of(1) == of(2) => of(1),
            // A 64-bit argument may as well be an offset into another space.
            (_, Op::Add | Op::Or) => match (of(0), of(1)) {
                (Space::Any, space) | (space, Space::Any | Space::Global) => space,
                (_, space) => space,
            },
            _ => Space::Any,
        }
    }

    /// What a load gives if it is from a known place in the kernel's parameters.
    fn inputs(&mut self, mut address: Id, int: Int, results: &[Term]) -> Option<Values> {
        let (graph, mut start) = (&self.build.graph, 0);
        for _ in 0..8 {
            if graph[address].op == Op::Add {
                start += graph.constant(graph[address].args[1])?;
                address = graph[address].args[0];
            }
        }
        let Op::Parameter(parameter) = graph[address].op else { return None };
        let (parameter, bytes) = (parameter as usize, usize::from(int.bits / 8));
        let declared = self.flat.signature.parameters[parameter];
        let input = |(part, &result): (usize, &Term)| {
            let offset = usize::from(u16::try_from(start).ok()?) + part * bytes;
            let is_field = declared.is_array || declared.size > 8;
            // Loading a part of a scalar narrows it, and what is left out matters.
            let (first, length) =
                if is_field { (offset, bytes) } else { (0, declared.size as usize) };
            let input =
                Input { parameter, offset: first, bytes: length, is_field, is_signed: None };
            let op = if declared.is_pointer { Op::Pointer(input) } else { Op::Input(input) };
            let mut value = self.build.pure(op, &[]);
            if offset != first {
                let amount = self.build.constant(8 * offset as i128);
                value = self.shift_right(value, amount, Int::signed(8 * length as u8));
            }
            ((offset + bytes) as u64 <= declared.size).then(|| self.extended(value, int, result))
        };
        results.iter().enumerate().map(input).collect()
    }

    fn access(
        &mut self,
        at: &Instruction,
        action: Action,
        address: Id,
        value: Id,
        results: &[Term],
    ) -> Values {
        let space = spaces(at).next().unwrap_or_else(|| self.space_of(address, 1 << 9));
        let int = element(at);
        let value = match space.may_be_scratch() && int.bits == 16 {
            true => self.build.read(value, Int::signed(16), Misfit::Doubtful, false),
            false => value,
        };
        let access = self.touch(space, action, self.guard, address, value);
        let part = |(part, &result): (u8, &Term)| {
            // Of itself a register's content has no sign. Taking it as signed keeps -1 small.
            let is_signed = int.is_signed || int.bits >= 32 && self.width(result) <= int.bits;
            self.build.push(Op::Loaded(part, Int { is_signed, ..int }), &[access])
        };
        (0..=u8::MAX).zip(results).map(part).collect()
    }

    fn touch(&mut self, space: Space, action: Action, guard: Id, address: Id, value: Id) -> Id {
        if guard == FALSE {
            return UNDEFINED;
        }
        // An index that is handed on through memory looks like data to whoever loads it.
        let is_relayed = space.may_be_scratch() && self.build.graph.constant(value).is_none();
        let value = match is_relayed {
            true => self.build.read(value, Int::signed(32), Misfit::Doubtful, false),
            false => value,
        };
        self.build.push(Op::Access(space, action), &[guard, address, value])
    }

    /// Copies, tiles and textures: each address may have coordinates, and the first is written
    /// unless the instruction has a result.
    fn bulk(&mut self, at: &Instruction, results: &[Term], sources: &[Operand]) -> Values {
        let (places, others): (Vec<_>, Vec<_>) = sources.iter().partition(|own| own.is_address);
        let terms = others.iter().flat_map(|own| &own.terms);
        let mut values: Values = terms.map(|&term| self.value(term, 32)).collect();
        let mut guard = self.guard;
        // `cp.async` reads nothing if its second size is 0, or its predicate holds.
        if let ("cp", false, [_, second, ..]) = (at.opcode(), at.has("bulk"), &others[..])
            && let Some(&term) = second.terms.first().filter(|&&term| self.width(term) <= 32)
        {
            let value = self.value(term, 32);
            let is_skipped =
                if self.width(term) == 1 { value } else { self.build.equal(value, ZERO, 32) };
            let is_read = self.build.not(is_skipped);
            guard = self.build.both(guard, is_read);
        }
        let spaces: Vec<Space> = spaces(at).collect();
        let writes = results.is_empty() && !at.has("prefetch") || at.opcode() == "mbarrier";
        for (place, operand) in places.iter().enumerate().rev() {
            let mut address = self.scalar(operand, 64);
            let space = match (spaces.get(place), at.opcode()) {
                (Some(&space), _) => space,
                (_, "cp" | "ldmatrix" | "stmatrix" | "mbarrier") => Space::Shared,
                (_, "wmma") => self.space_of(address, 1 << 9),
                _ => Space::Global,
            };
            for &term in operand.terms.iter().skip(1) {
                let coordinate = self.value(term, 32);
                let coordinate = self.build.read(coordinate, Int::signed(32), Misfit::Wraps, false);
                address = self.build.binary(Op::Add, address, coordinate);
            }
            if place == 0 && writes {
                let value = self.opaque(at, &values, Int::signed(32));
                self.touch(space, Action::Atomic(tag(at.head)), self.guard, address, value);
            } else {
                let access = self.touch(space, Action::Load, guard, address, ZERO);
                values.push(self.build.push(Op::Loaded(0, Int::signed(32)), &[access]));
            }
        }
        if at.opcode() == "mbarrier" {
            values.push(self.build.push(Op::Volatile, &[]));
        }
        self.opaque_results(at, results, &values)
    }
}
