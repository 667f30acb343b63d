//! The registers whose value depends on the path that a thread took. Most have one definition
//! above all their uses, and need no place at the joins.

use crate::flat::{Flat, Register, Term};
use crate::flow::Flow;

fn register(term: &Term) -> Option<Register> {
    match *term {
        Term::Register(register) | Term::Negated(register) => Some(register),
        _ => None,
    }
}

/// In ascending order.
pub(super) fn of(flat: &Flat, flow: &Flow) -> Vec<Register> {
    let mut home = vec![None; flat.widths.len()];
    let mut is_variable = vec![false; flat.widths.len()];
    for &block in &flow.order {
        let mut note = |terms: &mut dyn Iterator<Item = &Term>, is_written: bool| {
            for register in terms.filter_map(register) {
                is_variable[register] |= match is_written {
                    true => *home[register].get_or_insert(block) != block,
                    false => home[register].is_none_or(|home| !flow.dominators.covers(home, block)),
                };
            }
        };
        for instruction in &flat.instructions[flat.blocks[block].instructions.clone()] {
            let (results, sources) = flat.split(instruction);
            note(&mut sources.iter().flat_map(|own| &own.terms).chain(&instruction.guard), false);
            if instruction.guard.is_some() || instruction.opcode() == "wgmma" {
                note(&mut results.iter(), false);
            }
            note(&mut results.iter(), true);
        }
        note(&mut flat.blocks[block].condition.iter().map(|(term, _)| term), false);
    }
    (0..is_variable.len()).filter(|&register| is_variable[register]).collect()
}

/// Those of `variables` that the loop `own` writes.
pub(super) fn written_in(
    flat: &Flat,
    flow: &Flow,
    own: usize,
    variables: &[Register],
) -> Vec<Register> {
    let ends = &flow.loops[own];
    let blocks = &flow.order[flow.position[ends.header]..=flow.position[ends.latch]];
    let instructions = blocks
        .iter()
        .flat_map(|&block| &flat.instructions[flat.blocks[block].instructions.clone()]);
    let written = instructions.flat_map(|own| flat.split(own).0).filter_map(register);
    let mut written: Vec<_> = written.filter(|own| variables.binary_search(own).is_ok()).collect();
    written.sort_unstable();
    written.dedup();
    written
}
