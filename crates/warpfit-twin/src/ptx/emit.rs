//! Writes the twin: a copy of the kernel, and of each function under it that reads the index.
//!
//! The kernel's copy computes the logical values from its last parameter, and hands them down to
//! the other copies as arguments. So the slice lives in the launch alone, and any number of
//! launches can be in flight.

use std::collections::BTreeSet;

use warpfit_ptx::syntax::{Module, Statement};

use super::reach::{AXES, Reach, Register, Vector};

pub(super) const SLICE_BYTES: u64 = 48;

pub(super) struct Emitter<'a> {
    module: &'a Module<'a>,
    reach: &'a Reach<'a>,
    kernel: usize,
    registers: BTreeSet<Register>,
    /// The name of the new parameter, which must hide nothing that the kernel uses.
    slice: String,
}

/// Replaces the bytes of the module from the first offset to the second.
type Edit = (usize, usize, String);

impl<'a> Emitter<'a> {
    pub fn new(module: &'a Module<'a>, reach: &'a Reach<'a>, kernel: usize) -> Self {
        let (entry, mut slice) = (&module.functions[kernel], "warpfit_slice".to_owned());
        while module.text[entry.header[0].start..entry.close.start].contains(&slice) {
            slice.push('_');
        }
        Self {
            slice,
            module,
            reach,
            kernel,
            registers: reach.reads().map(|&(_, register)| register).collect(),
        }
    }

    /// The name of a function's copy. Each twin has its own, so that twins can share a module.
    pub fn name(&self, index: usize) -> String {
        format!("{}_warpfit_twin{}", self.module.functions[index].name, self.kernel)
    }

    pub fn text(&self) -> String {
        let helpers = || self.reach.readers.iter().copied().filter(|&index| index != self.kernel);
        let prototypes = helpers().map(|index| format!("\n{};\n", self.header(index)));
        let definitions =
            helpers().map(|index| format!("\n{}\n{}\n", self.header(index), self.body(index)));
        let kernel =
            format!("\n.visible {}\n{}\n", self.header(self.kernel), self.body(self.kernel));
        prototypes.chain(definitions).chain([kernel]).collect()
    }

    fn header(&self, index: usize) -> String {
        let function = &self.module.functions[index];
        let tokens = &function.header;
        let (keyword, name) = (tokens[0], tokens[function.name_at]);
        let (own_keyword, added) = match function.is_kernel {
            true => (".entry", format!(".param .align 8 .b8 {}[{SLICE_BYTES}]", self.slice)),
            false => (".func", self.register_list(".reg .b32 ")),
        };
        let parameters = match &function.parameters {
            None => insert(name.end(), format!("({added})")),
            Some(own) if own.is_empty() => insert(tokens[own.end].start, added),
            Some(own) if function.is_kernel => {
                insert(tokens[own.end - 1].end(), format!(",\n\t{added}"))
            }
            // First, because a function's last parameter may be an array with no size.
            Some(own) => insert(tokens[own.start].start, format!("{added},\n\t")),
        };
        let edits = vec![
            (keyword.start, keyword.end(), own_keyword.into()),
            (name.start, name.end(), self.name(index)),
            parameters,
        ];
        self.edited(keyword.start, tokens[tokens.len() - 1].end(), edits)
    }

    fn body(&self, index: usize) -> String {
        let function = &self.module.functions[index];
        let (open, body) = (function.open, &self.reach.bodies[&index]);
        let mut edits: Vec<Edit> = body
            .reads
            .iter()
            .map(|(token, register)| (token.start, token.end(), logical(*register)))
            .collect();
        if function.is_kernel {
            edits.push(insert(
                open.end(),
                self.registers.iter().map(|&register| compute(register, &self.slice)).collect(),
            ));
        }
        for (callee, arguments) in body.code.statements.iter().filter_map(Statement::call) {
            let Some(target) = self
                .module
                .position(callee.text)
                .filter(|target| self.reach.readers.contains(target))
            else {
                continue;
            };
            let added = self.register_list("");
            edits.push((callee.start, callee.end(), self.name(target)));
            edits.push(match arguments {
                Some([open, _, _, ..]) => insert(open.end(), format!("{added}, ")),
                Some([open, ..]) => insert(open.end(), added),
                _ => insert(callee.end(), format!(", ({added})")),
            });
        }
        self.edited(open.start, function.close.end(), edits)
    }

    fn register_list(&self, prefix: &str) -> String {
        self.registers
            .iter()
            .map(|&register| format!("{prefix}{}", logical(register)))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn edited(&self, mut from: usize, to: usize, mut edits: Vec<Edit>) -> String {
        edits.sort();
        let mut text = String::new();
        for (start, end, replacement) in edits {
            text += self.module.text.get(from..start).unwrap_or_default();
            text += &replacement;
            from = end;
        }
        text + self.module.text.get(from..to).unwrap_or_default()
    }
}

fn insert(at: usize, text: String) -> Edit {
    (at, at, text)
}

/// The ordinary register that stands in for a special one.
fn logical(register: Register) -> String {
    format!("%warpfit_{}_{}", register.vector.name(), AXES[register.axis])
}

/// The planner keeps the logical grid within 32 bits, so the low half of each field is all of it.
fn compute(register: Register, slice: &str) -> String {
    let (own, axis) = (logical(register), AXES[register.axis]);
    let is_index = matches!(register.vector, Vector::Block | Vector::Cluster);
    let field = 8 * register.axis + if is_index { 0 } else { 24 };
    let with = |opcode: &str, special: &str| {
        format!(
            "\n\t{{ .reg .b32 %warpfit_hardware; mov.u32 %warpfit_hardware, %{special}.{axis}; {opcode}.u32 {own}, {own}, %warpfit_hardware; }}"
        )
    };
    let mut text = format!("\n\t.reg .b32 {own};\n\tld.param.u32 {own}, [{slice}+{field}];");
    if is_index {
        text += &with("add", "ctaid");
    }
    if matches!(register.vector, Vector::Cluster | Vector::Clusters) {
        text += &with("div", "cluster_nctaid");
    }
    text
}
