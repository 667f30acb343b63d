//! The size at which a launch starts to wrap, by bisection.

use warpfit_core::Axis;
use warpfit_core::reading::{Outcome, SafeSize};

use super::fuel::Fuel;
use super::{Launch, Overflow};
use crate::graph::{Builtin, Id, Op};

/// The sizes that grow together with the work along one axis.
#[derive(Clone)]
struct Scale {
    axis: Option<Axis>,
    /// Positions among the inputs.
    inputs: Vec<usize>,
}

impl Scale {
    /// The size that the others follow: an argument if there is one, since it is the finer.
    fn measure(&self, launch: &Launch) -> Option<i128> {
        let argument = self.inputs.first().and_then(|&slot| launch.values[slot]);
        argument
            .or(self.axis.map(|axis| launch.grid[axis].into()))
            .filter(|size| (1..1 << 62).contains(size))
    }

    fn at(&self, launch: &Launch, size: i128) -> Launch {
        let before = self.measure(launch).unwrap_or(1);
        let scaled = |value: i128| {
            (value.saturating_mul(size).saturating_add(before - 1) / before).min(u64::MAX.into())
        };
        let mut launch = launch.clone();
        if let Some(axis) = self.axis {
            launch.grid[axis] = scaled(launch.grid[axis].into()) as u64;
        }
        self.inputs.iter().for_each(|&slot| launch.values[slot] = launch.values[slot].map(scaled));
        launch
    }
}

impl Overflow {
    pub(super) fn largest_below(&self, launch: &Launch, fuel: &Fuel) -> Option<SafeSize> {
        let mut axes: Vec<Axis> = Axis::ALL.to_vec();
        axes.sort_by_key(|&axis| u64::MAX - launch.grid[axis]);
        let scales: Vec<Scale> = axes.into_iter().map(|axis| self.scale(launch, axis)).collect();
        let alone =
            (0..launch.values.len().min(16)).map(|slot| Scale { axis: None, inputs: vec![slot] });
        let (scale, lowered) = scales.into_iter().chain(alone).find_map(|scale| {
            let lowered = self.bisect(launch, &scale, scale.measure(launch)?, fuel)?;
            // If only the grid or only the arguments matter, the other stays as it is.
            let by_grid =
                !self.wraps(&Launch { values: launch.values.clone(), ..lowered.clone() }, fuel)?;
            let by_arguments =
                !self.wraps(&Launch { grid: launch.grid, ..lowered.clone() }, fuel)?;
            let part = match (by_grid, by_arguments) {
                (true, false) => Scale { inputs: Vec::new(), ..scale },
                (false, true) => Scale { axis: None, ..scale },
                _ => return Some((scale, lowered)),
            };
            Some((part.clone(), self.bisect(launch, &part, part.measure(launch)?, fuel)?))
        })?;
        let argument = |&slot: &usize| Some((self.program.inputs[slot], lowered.values[slot]?));
        let axis = scale.axis.filter(|&axis| lowered.grid[axis] != launch.grid[axis]);
        Some(SafeSize {
            blocks: axis.map(|axis| (axis, lowered.grid[axis])),
            arguments: scale.inputs.iter().filter_map(argument).collect(),
            is_proved: self.decide(&lowered, fuel) == Outcome::Safe,
        })
    }

    pub(super) fn headroom(&self, launch: &Launch, axis: Axis, fuel: &Fuel) -> Option<u64> {
        let scale = self.scale(launch, axis);
        let most = if axis == Axis::X { i32::MAX.into() } else { 65_535 };
        let largest =
            (scale.measure(launch)? * most).checked_div(launch.grid[axis].into())?.min(1 << 62);
        self.wraps(&scale.at(launch, largest), fuel)?
            .then(|| self.bisect(launch, &scale, largest, fuel))?
            .map(|own| own.grid[axis])
    }

    /// The launch at a size below `wrapping` that does not wrap, while the next does.
    fn bisect(
        &self,
        launch: &Launch,
        scale: &Scale,
        mut wrapping: i128,
        fuel: &Fuel,
    ) -> Option<Launch> {
        let mut safe = Some(1)
            .filter(|_| wrapping > 1 && self.wraps(&scale.at(launch, 1), fuel) == Some(false))?;
        while wrapping - safe > 1 {
            let middle = safe.midpoint(wrapping);
            if self.wraps(&scale.at(launch, middle), fuel)? {
                wrapping = middle
            } else {
                safe = middle
            }
        }
        Some(scale.at(launch, safe))
    }

    /// The axis, with the arguments that its block index is compared with. Of a bound such as
    /// `rows × columns` that is the factor which no index is multiplied or divided by.
    fn scale(&self, launch: &Launch, axis: Axis) -> Scale {
        let graph = &self.program.graph;
        let follows = graph.users_of(|id| graph[id].op == Op::Builtin(Builtin::Block, axis));
        let other_side = |id: Id| match graph[id].args[..] {
            [a, b] if follows[a] != follows[b] => Some(if follows[a] { b } else { a }),
            _ => None,
        };
        let sides = |test: fn(Op) -> bool| {
            graph.ids().filter(move |&id| test(graph[id].op)).filter_map(other_side)
        };
        let operands = |id: Id| graph.operands(id).iter().copied();
        let is_factor = graph.cone(sides(|op| matches!(op, Op::Mul | Op::Div | Op::Rem)), operands);
        let bound = |side: Id| {
            let is_in = graph.cone([side], operands);
            let inputs = graph.ids().filter(|&id| is_in[id]).filter_map(|id| match graph[id].op {
                Op::Input(input) => {
                    Some((is_factor[id], input.parameter, self.program.slot(input)))
                }
                _ => None,
            });
            let inputs: Vec<_> = inputs.filter(|own| launch.values[own.2] > Some(0)).collect();
            inputs.iter().min().filter(|own| !own.0 || inputs.len() == 1).map(|own| own.2)
        };
        let mut inputs = Vec::new();
        for slot in sides(|op| op == Op::Less).take(64).filter_map(bound) {
            // A bound far smaller than the grid is of something else, such as a row's length.
            if !inputs.contains(&slot)
                && launch.values[slot] >= Some((launch.grid[axis] / 2).into())
                || inputs.is_empty()
            {
                inputs.push(slot);
            }
        }
        Scale { axis: Some(axis), inputs }
    }
}
