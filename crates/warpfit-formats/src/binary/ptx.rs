//! The facts that PTX text states of its kernels.

use std::collections::{BTreeSet, HashSet};

pub use warpfit_ptx::syntax::is_ptx;
use warpfit_ptx::syntax::{Body, Function, Malformed, Module, Variable, variables};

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
    let uses: Vec<Uses> = uses.collect::<Result<_, _>>()?;
    let kernel = |(function, own): (&Function, &Uses)| {
        let signature = function.signature()?;
        let mut kernel = Kernel::nvidia(function.name, module.target, Form::Ptx);
        kernel.param_bytes = end_of(&signature.parameters, 0);
        kernel.static_smem = shared_bytes(&module, &uses, own);
        kernel.cluster = signature.cluster;
        signature.max_block.into_iter().for_each(|block| kernel.bound_threads(block));
        signature.required_block.into_iter().for_each(|block| kernel.require_block(block));
        Ok(kernel)
    };
    module
        .functions
        .iter()
        .zip(&uses)
        .filter(|(function, _)| function.is_kernel)
        .map(kernel)
        .collect()
}

/// What a function adds to the shared memory of a kernel that runs it.
#[derive(Default)]
struct Uses<'a> {
    /// Without their names.
    declared: Vec<Variable<'static>>,
    /// The module's shared variables and functions that it names.
    named: BTreeSet<&'a str>,
}

impl<'a> Uses<'a> {
    fn of(module: &Module<'a>, function: &Function<'a>) -> Result<Self, Malformed> {
        let (mut uses, code) = (Self::default(), function.code());
        if module.shared.is_empty() && !code.contains(".shared") && !code.contains("call") {
            return Ok(uses);
        }
        let tokens = function.lex();
        for statement in Body::parse(&tokens)?.statements {
            if statement.head.text == ".shared" {
                let declared = variables(statement.operands)?.into_iter();
                uses.declared.extend(declared.map(|variable| variable.unnamed()));
            }
        }
        let is_known = |name: &&str| {
            !name.starts_with('%')
                && (module.shared.contains_key(name) || module.position(name).is_some())
        };
        uses.named.extend(tokens.iter().map(|token| token.text).filter(is_known));
        Ok(uses)
    }
}

/// The shared variables of a kernel and of all that it calls, laid out one after another.
fn shared_bytes(module: &Module, uses: &[Uses], entry: &Uses) -> u64 {
    let (mut total, mut pending, mut seen) = (0, vec![entry], HashSet::new());
    while let Some(function) = pending.pop() {
        for name in function.named.iter().filter(|name| seen.insert(**name)) {
            total = end_of(module.shared.get(name), total);
            pending.extend(module.position(name).map(|index| &uses[index]));
        }
        total = end_of(&function.declared, total);
    }
    total
}

fn end_of<'a>(variables: impl IntoIterator<Item = &'a Variable<'a>>, start: u64) -> u64 {
    variables.into_iter().fold(start, |offset, variable| variable.end_after(offset))
}
