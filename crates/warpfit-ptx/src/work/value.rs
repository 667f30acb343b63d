//! Roughly what a register holds: enough to tell how addresses and loop variables advance.

use crate::flat::Term;
use crate::graph::Builtin;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Value {
    pub constant: Option<i32>,
    /// The multiples of `threadIdx` and of `blockDim` in it. Some kernels take the second as an
    /// argument, so any argument counts as it.
    pub threads: f32,
    pub block_dims: f32,
    /// Whether it follows from the block's index or from loaded data, and from the grid's size.
    pub is_own: bool,
    pub follows_grid: bool,
    /// The parameter that it points into.
    pub array: Option<u32>,
    /// How often the thread has waited for memory by the time that it has this value.
    pub ready: u32,
}

impl Value {
    /// Of anything but a register.
    pub fn of(term: Term) -> Self {
        let plain = Self::default();
        match term {
            Term::Constant(bits) => Self { constant: (bits as i64).try_into().ok(), ..plain },
            Term::Builtin(Builtin::Thread, _) | Term::Lane => Self { threads: 1.0, ..plain },
            Term::Builtin(Builtin::BlockDim, _) => Self { block_dims: 1.0, ..plain },
            Term::Builtin(Builtin::Block, _) => Self { is_own: true, ..plain },
            Term::Builtin(Builtin::GridDim, _) => Self { follows_grid: true, ..plain },
            Term::Parameter(number) => Self { array: Some(number), block_dims: 1.0, ..plain },
            _ => plain,
        }
    }

    /// What an instruction makes of its sources.
    pub fn computed(opcode: &str, sources: &[Self]) -> Self {
        let mixed = Self::mixed(sources);
        match (opcode, sources) {
            // An array's address is never converted, so what is converted is a size.
            ("cvt", &[a]) => Self { array: None, ..a },
            ("mov" | "cvta", &[a]) => a,
            ("add" | "or", &[a, b]) => a.plus(b),
            ("sub", &[a, b]) => a.plus(b.scaled(-1.0)),
            ("mul", &[a, b]) => a.times(b),
            ("mad", &[a, b, c]) => a.times(b).plus(c),
            ("shl", &[a, Self { constant: Some(bits @ 0..32), .. }]) => {
                a.scaled((1_u32 << bits) as f32)
            }
            _ => mixed,
        }
    }

    /// Some function of all `sources`.
    pub fn mixed(sources: &[Self]) -> Self {
        Self {
            is_own: sources.iter().any(|source| source.is_own),
            follows_grid: sources.iter().any(|source| source.follows_grid),
            ready: sources.iter().map(|source| source.ready).max().unwrap_or(0),
            ..Self::default()
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            threads: self.threads + other.threads,
            block_dims: self.block_dims + other.block_dims,
            array: self.array.or(other.array),
            ..Self::mixed(&[self, other])
        }
    }

    fn scaled(self, factor: f32) -> Self {
        let (threads, block_dims) = (self.threads * factor, self.block_dims * factor);
        Self { threads, block_dims, ..Self::mixed(&[self]) }
    }

    fn times(self, other: Self) -> Self {
        match (self.constant, other.constant) {
            (_, Some(factor)) => self.scaled(factor as f32),
            (Some(factor), _) => other.scaled(factor as f32),
            // The threads of the grid are the step of a loop over items, as those of the block are
            // of a loop over a row.
            _ if self.follows_grid != other.follows_grid => {
                let block_dims = self.block_dims.max(1.0) * other.block_dims.max(1.0);
                Self { block_dims, ..Self::mixed(&[self, other]) }
            }
            _ => Self::mixed(&[self, other]),
        }
    }
}
