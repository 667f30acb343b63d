//! What the code shows of each axis may refute a stride, and with `infer` it may permit one.

use super::Case;
use crate::dim::AXES;
use crate::location::Location;
use crate::reading::{AxisReading, AxisUse};
use crate::{Axis, Contract, Dim3, Indexing, Kernel, Report, Rule, Violation, Warning};

/// Whether the contract says that `axis` strides, and the code that it does not.
pub(super) fn is_refuted(kernel: &Kernel, axis: Axis) -> bool {
    kernel.contract().indexing[axis as usize] == Indexing::Stride
        && axis_reading(kernel, axis).is_some_and(|read| read.usage == AxisUse::Direct)
}

fn axis_reading(kernel: &Kernel, axis: Axis) -> Option<&AxisReading> {
    kernel.reading().map(|reading| &reading.axes[axis as usize])
}

fn refutation(axis: Axis) -> (String, String) {
    let message = format!(
        "the contract says that the kernel strides on {axis}, but its code needs a block for every tile"
    );
    let help = format!(
        "a smaller grid would lose work: loop over {axis} in steps of the grid, or drop the claim \
         and use a sliced twin; if you know better, allow contract"
    );
    (message, help)
}

impl Case<'_> {
    /// The contract that one launch is judged under. Without a `block`, it is whole warps.
    pub(crate) fn contract_as_read(&self, block: Option<Dim3>) -> Contract {
        let indexing = AXES.map(|axis| match self.kernel.contract().indexing[axis as usize] {
            Indexing::Infer if self.is_proved_to_stride(axis, block) => Indexing::Stride,
            _ if self.refutes(axis) => Indexing::Direct,
            stated => stated,
        });
        Contract { indexing, ..*self.contract }
    }

    fn is_proved_to_stride(&self, axis: Axis, block: Option<Dim3>) -> bool {
        let is_whole = block.is_none_or(|block| block.x.is_multiple_of(self.lanes));
        axis_reading(self.kernel, axis).is_some_and(|read| {
            read.usage == AxisUse::Stride && (is_whole || !read.needs_whole_warps)
        })
    }

    fn refutes(&self, axis: Axis) -> bool {
        is_refuted(self.kernel, axis) && self.enforces(Rule::Contract)
    }

    fn evidence(&self, axis: Axis) -> Location {
        Location::of(axis_reading(self.kernel, axis).and_then(|read| read.place.as_ref()))
    }

    /// A warning for each refuted axis.
    pub(super) fn refutations(&self) -> impl Iterator<Item = Warning> {
        AXES.into_iter().filter(|&axis| self.refutes(axis)).map(|axis| {
            let (message, help) = refutation(axis);
            Warning { rule: Rule::Contract, message, help: Some(help), at: self.evidence(axis) }
        })
    }

    /// Makes a violation of each refutation that a violation in `report` hangs on.
    pub(super) fn blame_contract(&self, report: &mut Report) {
        for axis in AXES.into_iter().filter(|&axis| self.refutes(axis)) {
            let has_blocks = report.grid.is_none_or(|grid| grid[axis] > 1);
            let wants_stride = |own: &&Violation| {
                (own.rule.limits_grid() || matches!(own.rule, Rule::Coverage | Rule::Residency))
                    && own.limit > 0
                    && own.axis.map_or(has_blocks, |own| own == axis)
            };
            let Some(cause) = report.violations.iter().find(wants_stride).cloned() else {
                continue;
            };
            let (message, help) = refutation(axis);
            report.findings.retain(|warning| warning.message != message);
            let (rule, at, axis) = (Rule::Contract, self.evidence(axis), Some(axis));
            report
                .violations
                .insert(0, Violation { rule, message, help, note: None, axis, at, ..cause });
        }
    }

    /// Why an axis that is judged as direct gets no cap, and what would change that.
    pub(super) fn why_no_cap(&self, axis: Axis) -> String {
        let block = self.written_shape().map(|shape| shape.block);
        let usage = axis_reading(self.kernel, axis).map(|read| read.usage);
        let obstacle = match (self.indexing(axis), usage) {
            (Indexing::Direct, _) if self.is_proved_to_stride(axis, block) => {
                return format!("nothing permits a cap{}", suggestion(axis));
            }
            (_, Some(AxisUse::Direct)) => {
                return format!(
                    "the code needs a block for every tile on {axis}, so a smaller grid drops work: \
                     make it stride, or use a sliced twin"
                );
            }
            (Indexing::Infer, None) => "there is no PTX to infer a stride from, and ".to_owned(),
            (Indexing::Infer, Some(AxisUse::Stride)) => {
                format!("the code strides only if block.x is a multiple of {}, and ", self.lanes)
            }
            (Indexing::Infer, Some(_)) => {
                let gap = self.kernel.reading().and_then(|reading| reading.gap.as_ref());
                let gap = gap.map(|gap| format!(" ({gap})")).unwrap_or_default();
                format!("the code is not proved to stride on {axis}{gap}, and ")
            }
            _ => String::new(),
        };
        format!(
            "{obstacle}a smaller grid drops work unless the kernel is written for it: declare \
             stride or offset indexing on {axis}, or use a sliced twin"
        )
    }

    /// What `infer` would do, or could not do, about a limit on the whole grid.
    pub(super) fn inference_hint(&self) -> String {
        let block = self.written_shape().map(|shape| shape.block);
        let would_do = |&axis: &Axis| {
            self.indexing(axis) == Indexing::Direct && self.is_proved_to_stride(axis, block)
        };
        match AXES.into_iter().find(would_do) {
            Some(axis) => suggestion(axis),
            None if self.contract.indexing == [Indexing::Infer; 3] => {
                "; no axis is proved to stride, so none is capped".to_owned()
            }
            None => String::new(),
        }
    }
}

fn suggestion(axis: Axis) -> String {
    format!(
        "; the code strides on {axis}, so `plan` can cap it with `--indexing infer` (`Contract::infer`)"
    )
}
