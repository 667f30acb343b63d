//! Corrections that need the whole graph: sums that were written as `or`, hashes, and data.

use warpfit_core::Axis;

use super::{Builtin, Graph, Id, Int, MAX_SWEEPS, Misfit, Op, odd_part};

impl Graph {
    pub fn refine(&mut self) {
        let (is_computed, ones) = (self.computed(), self.possible_ones());
        for id in self.ids() {
            match (self[id].op, &self[id].args[..]) {
                (Op::Or | Op::Xor, &[a, b]) if is_computed[id] && ones[a] & ones[b] == 0 => {
                    self[id].op = Op::Add;
                }
                // A compiler extends the sign of some low bits by shifting them up and down again.
                (Op::Read { int, reduces, misfit: Misfit::Meant }, &[a])
                    if int.bits == 64
                        && ones[a].trailing_zeros()
                            >= if int.is_signed && reduces { 8 } else { 32 }
                        && self.is_shifted_up(a) =>
                {
                    self[id].op = Op::Read { int, misfit: Misfit::Wraps, reduces };
                }
                _ => {}
            }
        }
        self.hide_hashes();
        let is_computed = self.computed();
        // Triton packs lane numbers and masks into 16 bits, and those grow with no size.
        let is_sized = self.spread(|id, marks| match self[id].op {
            Op::Builtin(Builtin::Block | Builtin::GridDim, _) | Op::Input(_) => true,
            Op::Carried | Op::Loaded(..) => true,
            Op::Select => self[id].args[1..].iter().any(|&arg| marks[arg]),
            _ => self.operands(id).iter().any(|&arg| marks[arg]),
        });
        for id in self.ids() {
            if let Op::Read { int, reduces, .. } = self[id].op
                && (!is_computed[self[id].args[0]] || int.bits < 25 && !is_sized[id])
            {
                self[id].op = Op::Read { int, misfit: Misfit::Meant, reduces };
            }
        }
    }

    /// Whether it is a multiple of a power of two by arithmetic, and not the upper half of some value.
    fn is_shifted_up(&self, id: Id) -> bool {
        matches!(self[id].op, Op::Mul | Op::Add | Op::Carried)
    }

    /// Marks what may be too large for its register. The rest is data, as it was loaded or with
    /// some of its bits picked.
    fn computed(&self) -> Vec<bool> {
        self.spread(|id, marks| match self[id].op {
            Op::Add | Op::Mul | Op::Pow2 | Op::Input(_) => true,
            Op::Builtin(..) | Op::WarpSize | Op::Lane => true,
            Op::Select => self[id].args[1..].iter().any(|&arg| marks[arg]),
            op if op.is_data() => false,
            Op::Collective { .. } => marks[self[id].args[0]],
            _ => self.operands(id).iter().any(|&arg| marks[arg]),
        })
    }

    /// For each node, the low 64 bits that can be 1 on the hardware.
    pub fn possible_ones(&self) -> Vec<u64> {
        let mut ones = vec![0; self.nodes.len()];
        for sweep in 0..=MAX_SWEEPS {
            let mut is_settled = true;
            for id in self.ids() {
                let is_given_up = sweep == MAX_SWEEPS && self[id].op == Op::Carried;
                ones[id] |= if is_given_up { u64::MAX } else { self.ones_of(id, &ones) };
                if self[id].op == Op::LoopEnd {
                    let mut carried = self.carried(self[id].args[1]);
                    is_settled &= carried.all(|own| self.ones_of(own, &ones) & !ones[own] == 0);
                }
            }
            if is_settled {
                break;
            }
        }
        ones
    }

    fn ones_of(&self, id: Id, ones: &[u64]) -> u64 {
        let args = &self[id].args;
        let [a, b, c] = [0, 1, 2].map(|at| args.get(at).map_or(0, |&arg| ones[arg]));
        let up_to = |most: u64| u64::MAX.checked_shr(most.leading_zeros()).unwrap_or(0);
        let from_bit = |bit: u32| u64::MAX.checked_shl(bit).unwrap_or(0);
        let of_type = |int: Int| if int.is_signed { u64::MAX } else { int.max() as u64 };
        let power = args.get(1).and_then(|&arg| self.constant(arg)).filter(|c| c.count_ones() == 1);
        match (self[id].op, power.map(i128::trailing_zeros)) {
            (Op::Constant(value), _) => value as u64,
            (Op::Builtin(Builtin::Thread, axis), _) => match self.required_block {
                Some(block) => up_to(block[axis as usize].saturating_sub(1).into()),
                None if axis == Axis::Z => 63,
                None => 1023,
            },
            (Op::Builtin(..), _) => u32::MAX.into(),
            (Op::Lane, _) => 31,
            (Op::Add, _) if a & b == 0 => a | b,
            (Op::Add, _) => up_to(a.saturating_add(b)) & from_bit((a | b).trailing_zeros()),
            (Op::Mul, Some(shift)) => a.checked_shl(shift).unwrap_or(0),
            (Op::Mul, _) => {
                up_to(a.saturating_mul(b)) & from_bit(a.trailing_zeros() + b.trailing_zeros())
            }
            (Op::And, _) => a & b,
            (Op::Or | Op::Xor | Op::Min | Op::Max, _) => a | b,
            (Op::Floor, Some(shift)) if a >> 63 == 0 && self.is_read(args[0]) => a >> shift.min(63),
            (Op::Rem, _) if (a | b) >> 63 == 0 => up_to(a.min(b)),
            (Op::Div, _) if (a | b) >> 63 == 0 => up_to(a),
            (Op::Read { int, .. }, _) => match a & Int::unsigned(int.bits).max() as u64 {
                low if i128::from(low) > int.max() => low | from_bit(int.bits.into()),
                low => low,
            },
            (Op::Select, _) => b | c,
            (Op::Carried, _) => from_bit((a | b).trailing_zeros()),
            (Op::Collective { kind, .. }, _) if kind.is_shuffle() => a,
            (Op::Opaque(_, int) | Op::Loaded(_, int), _) => of_type(int),
            _ => u64::MAX,
        }
    }

    /// Whether it has no bits above its low 64, which a shift would bring down.
    fn is_read(&self, id: Id) -> bool {
        matches!(self[id].op, Op::Read { .. } | Op::Builtin(..) | Op::Lane)
    }

    /// A product or an xor with a large odd factor, of which only a remainder, the top bits or a comparison
    /// is wanted, wraps on purpose. It becomes an opaque number.
    fn hide_hashes(&mut self) {
        let mut is_stirred = vec![false; self.nodes.len()];
        let mut is_hash = is_stirred.clone();
        // The second sweep sees what a loop carries round.
        for id in self.ids().chain(self.ids()) {
            let (node, operands) = (&self[id], self.operands(id));
            let any = |marks: &[bool]| operands.iter().any(|&arg| marks[arg]);
            is_stirred[id] = match node.op {
                Op::Mul => self.stirs(id) || any(&is_stirred),
                Op::Add | Op::Or | Op::Carried => any(&is_stirred),
                Op::Select => operands[1..].iter().any(|&arg| is_stirred[arg]),
                Op::Xor => {
                    let is_key = |&arg: &Id| self[arg].op == Op::Add && self.stirs(arg);
                    self.stirs(id)
                        || operands.iter().any(is_key)
                        || any(&is_stirred)
                        || any(&is_hash)
                }
                _ => false,
            };
            if let Op::Read { misfit, reduces, .. } = node.op
                && (reduces || !matches!(misfit, Misfit::Wraps | Misfit::Guessed))
                && let value = operands[0]
                && is_stirred[value]
                && self[value].op != Op::Carried
            {
                // Another read may take more of its bits than this one.
                self[value].op = Op::Opaque(1, Int::signed(64));
                (is_stirred[value], is_hash[value]) = (false, true);
            }
        }
    }

    fn stirs(&self, id: Id) -> bool {
        let (value, factor) = (self[id].args[0], self.constant(self[id].args[1]));
        // After a widening, a 32-bit factor is exact: that is how compilers divide by a constant.
        let is_widened = matches!(self[value].op, Op::Read { .. });
        let least = if is_widened { 1 << 34 } else { 1 << 20 };
        factor.is_some_and(|factor| odd_part(factor) >= least)
    }
}
