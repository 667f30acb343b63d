//! The launches for which it is worth seeking the size at which an index wraps.
//!
//! That search takes many proofs, and a run can have thousands of sizes. Indices grow with the
//! sizes, so a launch that another exceeds in every size has at least that one's headroom.

use std::sync::Arc;

use warpfit_core::reading::Argument;
use warpfit_core::{Kernel, Request};

/// Of the launches of one build that none exceeds, this many of the largest are kept.
const KEPT: usize = 4;

#[derive(Default)]
pub(super) struct Largest(Vec<Vec<Sized>>);

struct Sized {
    kernel: Kernel,
    request: Request,
    /// The grid, then each argument.
    sizes: Vec<u128>,
}

impl Sized {
    fn is_at_least(&self, other: &Self) -> bool {
        let is_opaque = |own: &&Argument| matches!(own, Argument::Bytes(_));
        let [own, others] = [self, other].map(|launch| {
            Vec::from_iter(launch.kernel.arguments().into_iter().flatten().filter(is_opaque))
        });
        (self.request.block, self.sizes.len(), own)
            == (other.request.block, other.sizes.len(), others)
            && self.sizes.iter().zip(&other.sizes).all(|(own, other)| own >= other)
    }

    /// The logarithm of the product of its sizes.
    fn magnitude(&self) -> f64 {
        self.sizes.iter().map(|&size| (size.max(1) as f64).ln()).sum()
    }
}

impl Largest {
    /// Takes a launch, unless it lacks the code, the arguments or the grid for a search.
    pub fn takes(&mut self, kernel: &Kernel, request: &Request) -> bool {
        let (Some(reading), Some(arguments), Some(grid)) =
            (kernel.reading(), kernel.arguments(), request.grid)
        else {
            return false;
        };
        let size = |argument: &Argument| match argument {
            Argument::Integer(value) => value.unsigned_abs(),
            _ => 0,
        };
        let sizes = <[u64; 3]>::from(grid).map(u128::from).into_iter();
        let sizes = sizes.chain(arguments.iter().map(size)).collect();
        let new = Sized { kernel: kernel.clone(), request: *request, sizes };
        let is_same_build = |kept: &&mut Vec<Sized>| {
            kept[0].kernel.reading().is_some_and(|own| Arc::ptr_eq(own, reading))
        };
        match self.0.iter_mut().find(is_same_build) {
            None => self.0.push(vec![new]),
            Some(kept) if kept.iter().any(|own| own.is_at_least(&new)) => {}
            Some(kept) => {
                kept.retain(|own| !new.is_at_least(own));
                kept.push(new);
                kept.sort_by(|a, b| b.magnitude().total_cmp(&a.magnitude()));
                kept.truncate(KEPT);
            }
        }
        true
    }

    pub fn launches(self) -> impl Iterator<Item = (Kernel, Request)> {
        self.0.into_iter().flatten().map(|own| (own.kernel, own.request))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_many_sizes_a_few_that_none_exceeds_are_left() {
        let build = Kernel::default().with_reading(Arc::default());
        let left = |launches: &mut dyn Iterator<Item = (u64, i128)>| {
            let mut largest = Largest::default();
            for (rows, pitch) in launches {
                let kernel = build.with_arguments(vec![Argument::Other, Argument::Integer(pitch)]);
                assert!(largest.takes(&kernel, &Request::for_grid(rows).block(64)));
            }
            Vec::from_iter(largest.launches().filter_map(|(_, request)| Some(request.grid?.x)))
        };
        assert_eq!(left(&mut (1..=1000).map(|rows| (rows, 64)).chain([(9, 65)])), [1000, 9]);
        assert_eq!(left(&mut (1..20).map(|rows| (rows, 41 - 2 * rows as i128))), [10, 11, 9, 12]);
        assert!(!Largest::default().takes(&build, &Request::for_grid(1)));
    }
}
