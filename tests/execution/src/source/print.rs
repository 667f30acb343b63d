//! The tree as CUDA.

use super::expression::{Expr, Node, Operator, Type};
use super::{Element, Exchange, Kernel, Loop, Statement};
use crate::memory::Buffer;

/// The source of a module with these kernels.
pub fn module<'a>(kernels: impl IntoIterator<Item = &'a Kernel>) -> String {
    let print = |kernel| Printer { kernel, helpers: Vec::new() }.kernel();
    kernels.into_iter().map(print).collect()
}

struct Printer<'a> {
    kernel: &'a Kernel,
    helpers: Vec<String>,
}

impl Printer<'_> {
    fn kernel(mut self) -> String {
        let Kernel { name, arrays, body, takes_struct, .. } = self.kernel;
        let mut text = String::new();
        if *takes_struct {
            let fields: String = self.integers().map(|field| field + "; ").collect();
            text += &format!("struct {name}_sizes {{ {fields}}};\n");
        }
        let body = self.block(body, 1);
        text += &self.helpers.concat();
        text += &format!("extern \"C\" __global__ void {name}({}) {{\n", self.inputs().join(", "));
        for (number, array) in arrays.iter().enumerate() {
            let space = if array.is_shared { "__shared__ " } else { "" };
            text += &format!("  {space}{} s{number}[{}];\n", array.kind.name(), array.len);
        }
        text + &body + "}\n"
    }

    fn integers(&self) -> impl Iterator<Item = String> {
        let parameters = self.kernel.parameters.iter().enumerate();
        parameters.map(|(number, parameter)| format!("{} a{number}", parameter.kind.name()))
    }

    /// The declarations of the kernel's parameters.
    fn inputs(&self) -> Vec<String> {
        let restrict = if self.kernel.restricts { " __restrict__" } else { "" };
        let kinds = ["unsigned", "unsigned", "const unsigned", "const int"];
        let pointer =
            |buffer: Buffer| format!("{}*{restrict} {}", kinds[buffer as usize], buffer.name());
        let mut inputs = Vec::from(Buffer::ALL.map(pointer));
        if self.kernel.takes_struct {
            inputs.push(format!("{}_sizes p", self.kernel.name));
        } else {
            inputs.extend(self.integers());
        }
        inputs
    }

    /// Defines a function that takes whatever `body` names, and returns the call.
    fn helper(&mut self, head: &str, body: &str) -> String {
        let variables = (0..self.kernel.variables.len()).map(|number| self.declared(number));
        let (mut declarations, mut names) = (Vec::new(), Vec::new());
        for declaration in self.inputs().into_iter().chain(variables) {
            let name = declaration.rsplit(' ').next().unwrap_or_default();
            let is_named =
                body.split(|letter: char| !letter.is_alphanumeric()).any(|it| it == name);
            if is_named && !body.contains(&format!("{declaration} =")) {
                names.push(name.to_owned());
                declarations.push(declaration);
            }
        }
        let name = format!("{}_helper{}", self.kernel.name, self.helpers.len());
        let declarations = declarations.join(", ");
        self.helpers.push(format!("__device__ {head} {name}({declarations}) {{\n{body}}}\n"));
        format!("{name}({})", names.join(", "))
    }

    fn declared(&self, variable: usize) -> String {
        format!("{} v{variable}", self.kernel.variables[variable].name())
    }

    fn block(&mut self, statements: &[Statement], depth: usize) -> String {
        let indent = "  ".repeat(depth);
        let line = |statement| format!("{indent}{}\n", self.statement(statement, depth));
        statements.iter().map(line).collect()
    }

    fn statement(&mut self, statement: &Statement, depth: usize) -> String {
        let indent = "  ".repeat(depth);
        match *statement {
            Statement::Declare(to, value) => {
                format!("{} = {};", self.declared(to), self.bare(value))
            }
            Statement::Assign(to, value) => format!("v{to} = {};", self.bare(value)),
            Statement::Write(ref element, effect, value) => {
                let (element, value) = (self.element(element), self.bare(value));
                match effect {
                    crate::memory::Effect::Store => format!("{element} = {value};"),
                    atomic => format!("atomic{atomic:?}(&{element}, {value});"),
                }
            }
            Statement::CopyFour(index) => {
                format!("((uint4*)out)[{0}] = ((const uint4*)in)[{0}];", self.bare(index))
            }
            Statement::Put(array, index, value) => {
                format!("s{array}[{}] = {};", self.bare(index), self.bare(value))
            }
            Statement::Shuffle { into, value, how, by } => {
                let how = match how {
                    Exchange::Down => "_down",
                    Exchange::Xor => "_xor",
                    Exchange::From => "",
                };
                let (into, value, by) = (self.declared(into), self.bare(value), self.bare(by));
                format!("{into} = __shfl{how}_sync(0xffffffffu, {value}, {by});")
            }
            Statement::If(condition, ref body) => {
                let condition = self.bare(condition);
                format!("if ({condition}) {{\n{}{indent}}}", self.block(body, depth + 1))
            }
            Statement::For(Loop { variable, start, condition, next, pragma, ref body }) => {
                let [start, condition, next] = [start, condition, next].map(|part| self.bare(part));
                let first = self.declared(variable);
                let head = format!("for ({first} = {start}; {condition}; v{variable} = {next})");
                let pragma = if pragma.is_empty() {
                    String::new()
                } else {
                    format!("#pragma {pragma}\n{indent}")
                };
                format!("{pragma}{head} {{\n{}{indent}}}", self.block(body, depth + 1))
            }
            Statement::Outlined(ref body) => {
                let body = self.block(body, 1);
                self.helper("__noinline__ void", &body) + ";"
            }
            Statement::Barrier => "__syncthreads();".into(),
            Statement::Break => "break;".into(),
            Statement::Continue => "continue;".into(),
            Statement::Return => "return;".into(),
        }
    }

    fn element(&mut self, Element(buffer, terms): &Element) -> String {
        let (&last, first) = terms.split_last().expect("an element has an index");
        let add = |pointer, &term| format!("({pointer} + {})", self.operand(term));
        let pointer = first.iter().fold(buffer.name().to_owned(), add);
        format!("{pointer}[{}]", self.bare(last))
    }

    fn operand(&mut self, expr: Expr) -> String {
        match expr.node {
            Node::Binary(Operator::Min | Operator::Max, ..) => self.bare(expr),
            Node::Binary(..) | Node::Both(..) | Node::Select(..) => {
                format!("({})", self.bare(expr))
            }
            _ => self.bare(expr),
        }
    }

    fn bare(&mut self, expr: Expr) -> String {
        match *expr.node {
            Node::Number(value) if expr.kind == Type::Size => format!("(size_t){value}"),
            Node::Number(value) => {
                format!("{value}{}", ["", "u", "ll", "", "u"][expr.kind as usize])
            }
            Node::Variable(number) => format!("v{number}"),
            Node::Parameter(number) if self.kernel.takes_struct => format!("p.a{number}"),
            Node::Parameter(number) => format!("a{number}"),
            Node::Special(which, axis) => {
                let name = ["threadIdx", "blockDim", "blockIdx", "gridDim"][which as usize];
                format!("{name}.{}", ["x", "y", "z"][axis])
            }
            Node::Cast(inner) => format!("({}){}", expr.kind.name(), self.operand(inner)),
            Node::Binary(operator, a, b) => {
                let signs = "+ - * / % << >> & | ^ min max < <= >= == !=";
                match signs.split(' ').nth(operator as usize).expect("each operator has a sign") {
                    name @ ("min" | "max") => format!("{name}({}, {})", self.bare(a), self.bare(b)),
                    sign => format!("{} {sign} {}", self.operand(a), self.operand(b)),
                }
            }
            Node::Both(a, b) => format!("{} && {}", self.operand(a), self.operand(b)),
            Node::Select(condition, yes, no) => {
                let [condition, yes, no] = [condition, yes, no].map(|part| self.operand(part));
                format!("{condition} ? {yes} : {no}")
            }
            Node::Load(ref element) => self.element(element),
            Node::Item(array, index) => format!("s{array}[{}]", self.bare(index)),
            Node::Outlined(attribute, inner) => {
                let body = format!("  return {};\n", self.bare(inner));
                self.helper(&format!("{attribute} {}", expr.kind.name()), &body)
            }
        }
    }
}
