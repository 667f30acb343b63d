//! The facts that PTX text states of its kernels.

use std::collections::{BTreeSet, HashMap, HashSet};

pub use warpfit_ptx::syntax::is_ptx;
use warpfit_ptx::syntax::{Body, Function, Malformed, Module, Variable, integer, variables};

use super::{Form, Kernel};
use crate::{Error, Result};

/// Lists the kernels of a PTX module. Registers are virtual in PTX, so none are stated.
///
/// # Errors
///
/// If the text is not PTX, ends inside a definition, or has a malformed directive.
pub fn read_ptx(text: &str) -> Result<Vec<Kernel>> {
    kernels(text).map_err(|malformed| Error::corrupt("PTX", malformed))
}

fn kernels(text: &str) -> Result<Vec<Kernel>, Malformed> {
    let module = Module::parse(text)?;
    let uses = module.functions.iter().map(|function| Uses::of(&module, function));
    let mut uses: Vec<Uses> = uses.collect::<Result<_, _>>()?;
    add_callees(&mut uses);
    let mut layouts = HashMap::new();
    let kernel = |(function, own): (&Function, _)| {
        let (signature, own): (_, &Uses) = (function.signature()?, &uses[own]);
        let mut kernel = Kernel::nvidia(function.name, module.target, Form::Ptx);
        kernel.param_bytes = end_of(&signature.parameters, 0);
        let start =
            end_of(&own.declared, end_of(own.named.iter().map(|&at| &module.shared[at]), 0));
        kernel.static_smem = *layouts
            .entry((start, &own.named, &own.callees))
            .or_insert_with(|| with_shared_of_callees(&module, &uses, own, start));
        kernel.stack_bytes = (own.stack > 0).then(|| own.stack.try_into().unwrap_or(u32::MAX));
        kernel.tensor_memory = Some(own.tensor_memory).filter(|&columns| columns > 0);
        kernel.cluster = signature.cluster;
        signature.max_block.into_iter().for_each(|block| kernel.bound_threads(block));
        signature.required_block.into_iter().for_each(|block| kernel.require_block(block));
        Ok(kernel)
    };
    module
        .functions
        .iter()
        .zip(0..)
        .filter(|(function, _)| function.is_kernel)
        .map(kernel)
        .collect()
}

/// What a function adds to the memory of a kernel that runs it.
#[derive(Default)]
struct Uses<'a> {
    /// Its own shared variables, without their names.
    declared: Vec<Variable<'static>>,
    /// The module's shared variables that it names.
    named: BTreeSet<&'a str>,
    /// The functions that it names.
    callees: BTreeSet<usize>,
    /// Bytes of local variables. The assembler may add spills.
    stack: u64,
    /// The most columns that it allocates at once, where that is a constant.
    tensor_memory: u64,
}

impl<'a> Uses<'a> {
    fn of(module: &Module<'a>, function: &Function<'a>) -> Result<Self, Malformed> {
        let (mut uses, code) = (Self::default(), function.code());
        let words = [".shared", ".local", "call", "tcgen05.alloc"];
        if module.shared.is_empty() && !words.iter().any(|word| code.contains(word)) {
            return Ok(uses);
        }
        let (tokens, mut constants) = (function.lex(), HashMap::new());
        for statement in Body::parse(&tokens)?.statements {
            match (statement.head.text, statement.operands) {
                (".shared", operands) => {
                    uses.declared.extend(variables(operands)?.iter().map(Variable::unnamed));
                }
                (".local", operands) => uses.stack = end_of(&variables(operands)?, uses.stack),
                ("mov.u32" | "mov.b32", [to, _, from]) => {
                    constants.insert(to.text, integer(from.text));
                }
                (head, [.., count]) if head.starts_with("tcgen05.alloc") => {
                    let columns = integer(count.text).or_else(|| *constants.get(count.text)?);
                    uses.tensor_memory = uses.tensor_memory.max(columns.unwrap_or(0));
                }
                _ => {}
            }
        }
        for token in tokens.iter().filter(|token| !token.text.starts_with('%')) {
            uses.named.extend(module.shared.get_key_value(token.text).map(|(&name, _)| name));
            uses.callees.extend(module.position(token.text));
        }
        Ok(uses)
    }

    fn has_shared(&self) -> bool {
        !self.declared.is_empty() || !self.named.is_empty()
    }
}

/// Adds to each function the deepest stack and the most tensor memory under it, and leaves as its
/// callees only those that lead to shared variables. A recursion counts once.
fn add_callees(uses: &mut [Uses]) {
    let (mut is_seen, mut is_done) = (vec![false; uses.len()], vec![false; uses.len()]);
    let mut pending: Vec<_> = (0..uses.len()).map(|index| (index, false)).collect();
    while let Some((index, is_leaving)) = pending.pop() {
        if !is_leaving {
            if !std::mem::replace(&mut is_seen[index], true) {
                pending.push((index, true));
                pending.extend(uses[index].callees.iter().map(|&callee| (callee, false)));
            }
            continue;
        }
        let (mut stack, mut columns, mut kept) = (0, 0, BTreeSet::new());
        for &at in &uses[index].callees {
            let callee = &uses[at];
            if is_done[at] {
                (stack, columns) = (stack.max(callee.stack), columns.max(callee.tensor_memory));
            }
            if is_done[at] && !callee.has_shared() && callee.callees.len() < 2 {
                kept.extend(&callee.callees);
            } else {
                kept.insert(at);
            }
        }
        let own = &mut uses[index];
        own.stack = own.stack.saturating_add(stack);
        (own.tensor_memory, own.callees) = (own.tensor_memory.max(columns), kept);
        is_done[index] = true;
    }
}

/// Lays the shared variables of all that a kernel calls out after its own, which end at `total`.
fn with_shared_of_callees(module: &Module, uses: &[Uses], entry: &Uses, mut total: u64) -> u64 {
    let (mut names, mut seen) = (entry.named.clone(), HashSet::new());
    let mut pending = Vec::from_iter(&entry.callees);
    while let Some(&index) = pending.pop() {
        // A kernel that is named is launched, not called.
        if seen.insert(index) && !module.functions[index].is_kernel {
            let new = uses[index].named.iter().filter(|name| names.insert(name));
            total = end_of(new.map(|&name| &module.shared[name]), total);
            total = end_of(&uses[index].declared, total);
            pending.extend(&uses[index].callees);
        }
    }
    total
}

fn end_of<'a>(variables: impl IntoIterator<Item = &'a Variable<'a>>, start: u64) -> u64 {
    variables.into_iter().fold(start, |offset, variable| variable.end_after(offset))
}
