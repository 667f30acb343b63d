//! Whether a turn of a stride loop is free of the turns before it.

use super::Scratch;
use super::stride::require;
use super::terms::{Shape, Term, Terms};
use crate::graph::{Action, Id, Op, Space};

impl Terms<'_> {
    /// What the number of turns of a loop depends on.
    pub fn turns_shape(&mut self, start: Id) -> Shape {
        let literals = self.literals(self.kernel.conditions[&start].iter().copied());
        literals.iter().fold(Shape::Free, |shape, own| shape.join(self.shape(own)))
    }

    /// Inner loops and scratch memory were taken to be at the position of their stride loop.
    pub fn check_assumptions(&mut self) -> Option<()> {
        let (graph, mut atom, mut checked) = (self.graph(), 0, Vec::new());
        while let Some(known) = self.atoms.get(atom) {
            atom += 1;
            let (assumed @ Shape::At(_), Term::Turns(id) | Term::State(id) | Term::Scratch(id)) =
                (known.shape.clone(), known.term.clone())
            else {
                continue;
            };
            let (mut values, mut shape) = (Vec::new(), assumed.clone());
            match graph[id].op {
                Op::Loop => shape = shape.join(self.turns_shape(id)),
                // The turns of its loop are an atom too.
                Op::Carried => values.extend(graph.operands(id)),
                _ => {
                    let (access, start) = (graph[id].args[0], self.stride_loop_around(id)?);
                    let key = (self.kernel.scratch(access)?, start);
                    values.push(graph[access].args[1]);
                    if !checked.contains(&key) {
                        checked.push(key);
                        self.starts_afresh(key.0, start)?;
                    }
                }
            }
            for value in values {
                let poly = self.poly(value);
                shape = shape.join(self.shape(&poly));
            }
            require(shape == assumed)?;
        }
        Some(())
    }

    /// Whether no turn can depend on what an earlier one left in scratch memory. Any position is
    /// some block's first, so that is so if nothing is stored before the loop, and a barrier parts
    /// the last loads of a turn from the first stores of the next.
    fn starts_afresh(&self, scratch: Scratch, start: Id) -> Option<()> {
        let graph = self.graph();
        let (kernel, end) = (self.kernel, graph[start].args[1]);
        let writes: Vec<Id> = kernel.writes_to(scratch).collect();
        require(
            writes
                .iter()
                .all(|&write| write > start && (write < end || graph[start].within.is_none())),
        )?;
        let barriers = || (start..end).filter(|&id| graph[id].op == Op::Barrier);
        // With none, threads can share memory only in lockstep, which keeps their turns apart too.
        let (Some(first), Some(last)) = (barriers().next(), barriers().next_back()) else {
            return Some(());
        };
        let ones = graph.possible_ones();
        let span = |access: Id| {
            let (mut pending, mut low, mut high) = (vec![graph[access].args[1]], 0_i128, 16);
            for _ in 0..64 {
                match pending.pop().map(|id| (id, graph[id].op)) {
                    None => return (low, high),
                    Some((id, Op::Add)) => pending.extend(&graph[id].args),
                    Some((_, Op::Constant(offset))) => (low, high) = (low + offset, high + offset),
                    Some((_, Op::Variable(..))) => {}
                    Some((id, _)) if ones[id] < 1 << 24 => high += i128::from(ones[id]),
                    Some(_) => break,
                }
            }
            (i128::MIN, i128::MAX)
        };
        let loads = graph.accesses(|space, action| space != Space::Local && action == Action::Load);
        let loads: Vec<_> = loads
            .filter(|&id| {
                (last..end).contains(&id)
                    && kernel.scratch(id).is_some_and(|own| own.overlaps(scratch))
            })
            .map(span)
            .collect();
        let mut stores = writes.into_iter().filter(|&write| write < first).map(span);
        require(stores.all(|store| loads.iter().all(|load| store.1 <= load.0 || load.1 <= store.0)))
    }
}
