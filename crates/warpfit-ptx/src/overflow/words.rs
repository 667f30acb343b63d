//! Indices in words: their width, and the expression that wraps.

use warpfit_core::reading::{Finding, Matters, Wrap};
use warpfit_core::{IndexWidth, Rule};

use super::Overflow;
use super::value::Blame;
use super::witness::Witness;
use crate::graph::{Builtin, Id, Int, Misfit, Op};

const MAX_DEPTH: usize = 6;

/// How tightly an expression holds together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Sum,
    Product,
    Word,
}

fn width_of(int: Int) -> IndexWidth {
    if int.is_signed { IndexWidth::I32 } else { IndexWidth::U32 }
}

impl Overflow {
    pub(super) fn describe(&self, Witness { thread, blame, access, needs_data }: Witness) -> Wrap {
        let Blame { int, origin, value } = blame;
        let (index, shift) = self.unshifted(origin, int);
        let graph = &self.program.graph;
        // A loop's variable grows where its next value is made.
        let grown = if graph[origin].op == Op::Carried { graph[origin].args[1] } else { origin };
        Wrap {
            block: thread.block,
            thread: thread.thread,
            index,
            value: value >> shift,
            width: width_of(int),
            place: self
                .sources
                .place(graph[if self.was_moved(grown) { access } else { grown }].site),
            needs_data,
        }
    }

    /// A product that a compiler moves out of a loop takes the line of whatever precedes it. That
    /// line then has more products than its source shows.
    fn was_moved(&self, id: Id) -> bool {
        let (graph, site) = (&self.program.graph, self.program.graph[id].site);
        let is_product =
            |id: Id| graph[id].op == Op::Mul && graph.constant(graph[id].args[1]).is_none();
        let is_in = graph.cone([id], |own| graph.operands(own).iter().copied());
        let products =
            graph.ids().filter(|&own| is_in[own] && graph[own].site == site && is_product(own));
        self.sources
            .statement(site)
            .is_some_and(|text| products.count() > text.matches('*').count())
    }

    /// A compiler may convert an index after scaling it, in a type that is wider by as many bits.
    fn unshifted(&self, id: Id, int: Int) -> (String, u8) {
        let (graph, shift) = (&self.program.graph, int.bits.saturating_sub(32));
        let words = match graph[id].args[..] {
            _ if shift == 0 => self.words(id, Binding::Sum, 0),
            [index, factor] if graph.constant(factor) == Some(1 << shift) => {
                self.words(index, Binding::Sum, 0)
            }
            _ => "an index".to_owned(),
        };
        (words, shift)
    }

    /// The narrowest type that an index grows in, and when that wraps.
    pub fn width(&self) -> (Option<IndexWidth>, Option<Finding>) {
        let graph = &self.program.graph;
        let is_block = |id: Id| matches!(graph[id].op, Op::Builtin(Builtin::Block, _));
        let (follows_block, has_input) =
            (graph.users_of(is_block), graph.users_of(|id| matches!(graph[id].op, Op::Input(_))));
        let grows = graph.spread(|id, marks| match graph[id].op {
            Op::Add | Op::Mul => follows_block[id],
            Op::Select | Op::Carried | Op::Or | Op::Xor | Op::And => {
                graph.operands(id).iter().any(|&arg| marks[arg])
            }
            _ => false,
        });
        let reads = graph.nodes.iter().filter_map(|node| match node.op {
            Op::Read { int, misfit: Misfit::Wraps | Misfit::WrapsUnlessNegative, .. }
                if grows[node.args[0]] =>
            {
                Some((int, node.args[0]))
            }
            _ => None,
        });
        // An index that an argument scales wraps first, and the earliest is the simplest.
        let Some((int, index)) =
            reads.clone().min_by_key(|&(int, index)| (!has_input[index], !int.is_signed))
        else {
            return (graph.gap.is_none().then_some(IndexWidth::U64), None);
        };
        let words = self.unshifted(index, int).0;
        let (width, bits) = (width_of(int), 32 - u8::from(int.is_signed));
        let finding = Finding {
            rule: Rule::IndexWidth,
            message: format!("an index is computed in {width}, and wraps once `{words}` reaches 2^{bits}"),
            help: "state the arguments to decide a launch; to lift the limit, widen the first factor to 64 bits".into(),
            place: self.sources.place(graph[index].site),
            matters: Matters::WithoutArguments,
        };
        (reads.map(|(int, _)| width_of(int)).min(), Some(finding))
    }

    fn words(&self, id: Id, outer: Binding, depth: usize) -> String {
        let graph = &self.program.graph;
        let node = &graph[graph.unread(id)];
        let arg = |at: usize, binding| self.words(node.args[at], binding, depth + 1);
        let infix = |sign: &str, binding| {
            (format!("{} {sign} {}", arg(0, binding), arg(1, binding)), binding)
        };
        let word = |text: String| (text, Binding::Word);
        let negated = |at: usize| {
            let own = &graph[node.args[at]];
            (own.op == Op::Mul && graph.constant(own.args[1]) == Some(-1)).then(|| own.args[0])
        };
        let (text, binding) = match node.op {
            Op::Constant(value) => word(value.to_string()),
            Op::Builtin(Builtin::Thread, axis) => word(format!("threadIdx.{axis}")),
            Op::Builtin(Builtin::Block, axis) => word(format!("blockIdx.{axis}")),
            Op::Builtin(Builtin::BlockDim, axis) => word(format!("blockDim.{axis}")),
            Op::Builtin(Builtin::GridDim, axis) => word(format!("gridDim.{axis}")),
            Op::WarpSize => word("warpSize".into()),
            Op::Input(input) if input.is_field => {
                word(format!("byte {} of argument {}", input.offset, input.parameter))
            }
            Op::Input(input) => word(format!("argument {}", input.parameter)),
            Op::Loaded(..) => word("data".into()),
            _ if depth >= MAX_DEPTH => word("…".into()),
            Op::Add => match negated(1) {
                Some(own) => (
                    format!(
                        "{} - {}",
                        arg(0, Binding::Sum),
                        self.words(own, Binding::Product, depth + 1)
                    ),
                    Binding::Sum,
                ),
                None => (infix("+", Binding::Sum).0.replace("+ -", "- "), Binding::Sum),
            },
            Op::Mul => infix("×", Binding::Product),
            Op::Div | Op::Floor => {
                (format!("{} / {}", arg(0, Binding::Product), arg(1, Binding::Word)), Binding::Sum)
            }
            Op::Rem => {
                (format!("{} % {}", arg(0, Binding::Product), arg(1, Binding::Word)), Binding::Sum)
            }
            Op::And => word(format!("({} & {})", arg(0, Binding::Word), arg(1, Binding::Word))),
            Op::Carried => {
                match self.program.steps.get(&graph.unread(id)).map(|steps| &steps[..]) {
                    Some(&[step, ..]) => {
                        let step = self.words(step, Binding::Product, depth + 1);
                        (format!("{} + turn × {step}", arg(0, Binding::Sum)), Binding::Sum)
                    }
                    _ => word("a loop's variable".into()),
                }
            }
            _ => word("…".into()),
        };
        if binding < outer { format!("({text})") } else { text }
    }
}
