//! Warp operations, barriers, and instructions whose result is only known to follow from their
//! operands.

use smallvec::smallvec;
use warpfit_core::Axis;

use super::{Lowering, Values, int_of, tag};
use crate::flat::{Instruction, Operand, Term};
use crate::graph::{Action, Builtin, Collective, Id, Int, Misfit, Op, Space, ZERO};

/// They touch no memory, and do not change where a thread goes.
const PURE: &str = "abs add addc and bfe bfi bfind bmsk brev clz cnot copysign cos createpolicy \
    cvt div dp2a dp4a ex2 fma fns isspacep lg2 lop3 mad mad24 madc max min mov mul mul24 neg not \
    or popc prmt rcp rem rsqrt sad selp set setp shf shl shr sin slct sqrt sub subc szext tanh \
    testp txq suq vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 \
    vmax4 vmin vmin2 vmin4 vset vset2 vset4 vshl vshr vsub vsub2 vsub4 xor";

/// They only order or delay other instructions.
const WITHOUT_EFFECT: &str = "cp fence griddepcontrol membar nanosleep pmevent setmaxnreg";

fn is_among(opcodes: &str, opcode: &str) -> bool {
    opcodes.as_bytes().split(|&byte| byte == b' ').any(|own| own == opcode.as_bytes())
}

impl Lowering<'_> {
    pub(super) fn other(
        &mut self,
        at: &Instruction,
        results: &[Term],
        sources: &[Operand],
    ) -> Values {
        let terms = sources.iter().flat_map(|operand| &operand.terms);
        let value = |&term| self.value(term, if self.width(term) == 1 { 1 } else { 32 });
        let mut args: Values = terms.map(value).collect();
        let kind = match at.opcode() {
            "shfl" if args.len() >= 3 => return self.shuffle(at, &args),
            "vote" if !at.has("ballot") => Collective::Vote,
            "vote" | "match" | "activemask" => Collective::Ballot,
            "redux" | "elect" => Collective::Reduce,
            "mma" | "wmma" | "movmatrix" => Collective::Matrix,
            "wgmma" => {
                let shared = self
                    .build
                    .push(Op::Access(Space::Shared, Action::Load), &[self.guard, ZERO, ZERO]);
                args.push(self.build.push(Op::Loaded(0, Int::signed(32)), &[shared]));
                args.extend(results.iter().map(|&term| self.value(term, 32)));
                Collective::Matrix
            }
            "bar" | "barrier" => {
                self.build.push(Op::Barrier, &[self.guard]);
                if !at.has("warp") {
                    return self.opaque_results(at, results, &args);
                }
                Collective::Other
            }
            opcode if results.is_empty() && is_among(WITHOUT_EFFECT, opcode) => return smallvec![],
            opcode => {
                if !is_among(PURE, opcode) || sources.iter().any(|own| own.is_address) {
                    let head: String = at.head.chars().take(60).collect();
                    self.build.graph.gap.get_or_insert_with(|| format!("`{head}` is not modelled"));
                }
                return self.opaque_results(at, results, &args);
            }
        };
        // The mask of lanes, which comes last, says nothing of the result.
        if at.has("sync") && kind != Collective::Matrix {
            args.pop();
        }
        let op = Op::Collective { kind, is_inline_asm: at.is_inline_asm };
        let collective = self.build.push(op, &args);
        self.opaque_results(at, results, &[collective])
    }

    fn shuffle(&mut self, at: &Instruction, args: &[Id]) -> Values {
        let modes =
            [("bfly", Collective::Butterfly), ("down", Collective::Down), ("up", Collective::Up)];
        let kind =
            modes.iter().find(|(mode, _)| at.has(mode)).map_or(Collective::Broadcast, |own| own.1);
        let value =
            self.build.push(Op::Collective { kind, is_inline_asm: at.is_inline_asm }, &args[..3]);
        let lane = self.build.pure(Op::Builtin(Builtin::Thread, Axis::X), &[]);
        let is_in_range =
            self.build.push(Op::Opaque(tag(at.head), Int::unsigned(1)), &[args[1], args[2], lane]);
        smallvec![value, is_in_range]
    }

    pub(super) fn opaque_results(
        &mut self,
        at: &Instruction,
        results: &[Term],
        args: &[Id],
    ) -> Values {
        let int_at = |result| match (self.width(result), at.opcode()) {
            (1, _) => Int::unsigned(1),
            (_, "popc" | "clz") => Int::unsigned(7),
            (bits @ (16 | 32), _) => Int::signed(bits),
            _ => Int::signed(64),
        };
        let ints: smallvec::SmallVec<[Int; 4]> = results.iter().copied().map(int_at).collect();
        match ints[..] {
            [] => smallvec![],
            [int] => smallvec![self.opaque(at, args, int)],
            _ => {
                let whole = self.opaque(at, args, Int::signed(64));
                let part = |(part, int)| self.build.push(Op::Opaque(part, int), &[whole]);
                (2..).zip(ints).map(part).collect()
            }
        }
    }

    /// Whatever an unmodelled operation makes of an integer, that integer must not have wrapped.
    pub(super) fn opaque(&mut self, at: &Instruction, args: &[Id], result: Int) -> Id {
        let source = at.parts().next_back().and_then(int_of).filter(|int| int.bits == 32);
        let read = |&arg: &Id| match (source, self.build.graph[arg].op) {
            (Some(int), op) if !op.is_data() => {
                self.build.read(arg, int, Misfit::WrapsUnlessNegative, true)
            }
            _ => arg,
        };
        let args: Values = args.iter().map(read).collect();
        self.build.push(Op::Opaque(tag(at.head), result), &args)
    }
}
