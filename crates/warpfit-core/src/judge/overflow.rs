//! The rule `index-width`, as far as a kernel's code decides it.

use super::{Case, Cautions};
use crate::dim::AXES;
use crate::location::Location;
use crate::reading::{Arguments, Indices, Input, Matters, Outcome, SafeSize, Sizes, Wrap};
use crate::{
    Axis, Contract, Device, Dim3, GridPolicy, Grouped, Indexing, Rule, RuleSet, SliceArg,
    Violation, Warning,
};

/// Whether a thread wraps on a path that needs no data.
pub(crate) fn refuses(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Wraps(wrap) if !wrap.needs_data)
}

/// An outcome in words.
#[derive(Default)]
pub(crate) struct Said {
    pub violation: Option<Violation>,
    pub warning: Option<Warning>,
    /// Why the code did not decide the rule.
    gap: Option<String>,
    replaces_guess: bool,
}

impl Said {
    /// Takes back what was said for want of the code. Gives the reason if the rule stays unchecked.
    pub fn amend(&self, unchecked: &mut RuleSet, cautions: &mut Cautions) -> Option<String> {
        if self.replaces_guess {
            cautions.settle_index_width();
        }
        if self.gap.is_none() {
            *unchecked = unchecked.without(Rule::IndexWidth);
        }
        self.gap.clone().filter(|_| unchecked.contains(Rule::IndexWidth))
    }
}

impl Contract {
    /// Whether the code that was read sees one slice, and not the logical grid as a twin's does.
    #[inline]
    pub(crate) fn reads_its_slice(&self) -> bool {
        self.takes_slice() && !self.rewritten
    }
}

impl Case<'_> {
    pub(crate) fn judges_overflow(&self) -> bool {
        self.enforces(Rule::IndexWidth) && !self.kernel.is_judged_at_launch()
    }

    fn indices(&self) -> Option<&dyn Indices> {
        self.kernel.reading()?.indices.as_deref()
    }

    /// Calls `judge` on one launch. Its `slice` is the last argument, if the code takes one.
    fn sized<T>(
        &self,
        grid: Dim3,
        block: Dim3,
        slice: SliceArg,
        judge: impl FnOnce(Sizes) -> T,
    ) -> T {
        let parameters = self.kernel.reading().map_or(&[][..], |reading| &reading.parameters);
        let takes_slice = self.contract.reads_its_slice()
            && parameters.last() == Some(&(size_of::<SliceArg>() as u64));
        let arguments = |input: &Input| {
            if takes_slice && input.parameter + 1 == parameters.len() {
                let words = slice.offset.iter().chain(&slice.grid);
                return input.read(&words.flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>());
            }
            self.kernel.arguments()?.value(input)
        };
        judge(Sizes { grid, block, arguments: &arguments })
    }

    /// What the code shows of one slice of a launch, unless that is not to be judged.
    pub(crate) fn slice_overflow(
        &self,
        grid: Dim3,
        block: Dim3,
        slice: SliceArg,
    ) -> Option<Outcome> {
        (self.judges_overflow() && !grid.has_zero() && !block.has_zero()).then(|| {
            let judge =
                |indices: &dyn Indices| self.sized(grid, block, slice, |own| indices.judge(own));
            self.indices().map_or(Outcome::Unknown, judge)
        })
    }

    /// The same for a launch in one piece.
    pub(crate) fn overflow(&self, grid: Dim3, block: Dim3) -> Option<Outcome> {
        self.slice_overflow(grid, block, whole(grid))
    }

    /// A strided axis, with the most blocks at which a launch that wraps is proved safe.
    pub(crate) fn cure(&self, grid: Dim3, block: Dim3) -> Option<(Axis, u64)> {
        if self.request.policy == GridPolicy::Never {
            return None;
        }
        AXES.into_iter().filter(|&axis| self.indexing(axis) == Indexing::Stride).find_map(|axis| {
            let unit = self.unit(axis);
            let is_safe =
                |units| self.overflow(grid.with(axis, units * unit), block) == Some(Outcome::Safe);
            let (mut safe, mut above) = (1, grid[axis].div_ceil(unit));
            if safe >= above || !is_safe(safe) {
                return None;
            }
            while above - safe > 1 {
                let middle = safe + (above - safe) / 2;
                *(if is_safe(middle) { &mut safe } else { &mut above }) = middle;
            }
            Some((axis, safe * unit))
        })
    }

    pub(super) fn most_blocks_before_a_wrap(
        &self,
        grid: Dim3,
        block: Dim3,
        axis: Axis,
    ) -> Option<u64> {
        let is_wanted = self.enforces(Rule::IndexWidth) && self.kernel.arguments().is_some();
        let indices = self.indices().filter(|_| is_wanted && !block.has_zero())?;
        self.sized(grid, block, whole(grid), |launch| indices.most_blocks(launch, axis))
    }

    pub(crate) fn say(&self, outcome: &Outcome, grid: Dim3, block: Dim3) -> Said {
        let settled = Said { replaces_guess: true, ..Said::default() };
        let wrap = match outcome {
            Outcome::Safe => return settled,
            Outcome::Unknown => return self.say_unknown(None),
            Outcome::Wraps(wrap) => wrap,
        };
        let cure = if wrap.needs_data { None } else { self.cure(grid, block) };
        let help = match cure {
            Some((axis, blocks)) => format!(
                "grid.{axis} = {} is safe; the kernel strides, so `plan` can cap the grid",
                Grouped(blocks)
            ),
            None => wrap_help(self.indices().and_then(|indices| {
                self.sized(grid, block, whole(grid), |launch| indices.safe_size(launch))
            })),
        };
        let (wrap, help) =
            (Wrap { index: self.named(&wrap.index), ..Wrap::clone(wrap) }, self.named(&help));
        match wrap.needs_data {
            true => Said {
                warning: Some(wrap.warning(help)),
                gap: Some("whether an index wraps depends on the data".to_owned()),
                ..settled
            },
            false => Said { violation: Some(wrap.violation(help, self.device)), ..settled },
        }
    }

    pub(super) fn say_unknown(&self, lack: Option<&str>) -> Said {
        let Some(reading) = self.kernel.reading() else { return Said::default() };
        let stated = self.kernel.arguments();
        let condition =
            reading.findings.iter().find(|own| own.matters == Matters::WithoutArguments);
        let warning = condition.filter(|_| stated.is_none()).map(Warning::from);
        let inputs = self.indices().map_or(&[][..], Indices::inputs);
        let is_missing = |input: &&Input| stated.and_then(|stated| stated.value(input)).is_none();
        let missing: Vec<_> = inputs.iter().filter(is_missing).map(name).collect();
        let gap = reading.gap.clone().or(lack.map(str::to_owned)).unwrap_or_else(|| match missing
            .is_empty()
        {
            true => "no index was found to wrap, but not all are proved to fit".to_owned(),
            false => format!("an index depends on what is not stated: {}", missing.join(", ")),
        });
        Said {
            violation: None,
            replaces_guess: warning.is_some(),
            warning,
            gap: Some(self.named(&gap)),
        }
    }

    fn named(&self, text: &str) -> String {
        self.kernel.reading().map_or_else(|| text.to_owned(), |reading| reading.named(text))
    }
}

fn whole(grid: Dim3) -> SliceArg {
    SliceArg { offset: [0; 3], grid: grid.into() }
}

fn name(input: &Input) -> String {
    match input.is_field {
        true => format!("byte {} of argument {}", input.offset, input.parameter),
        false => format!("argument {}", input.parameter),
    }
}

fn signed(value: i128) -> String {
    format!("{}{}", if value < 0 { "-" } else { "" }, Grouped(value.unsigned_abs()))
}

/// `4,096`, or `(4096, 2, 0)`.
fn position(at: Dim3) -> String {
    match at {
        Dim3 { x, y: 0, z: 0 } => Grouped(x).to_string(),
        Dim3 { x, y, z } => format!("({x}, {y}, {z})"),
    }
}

fn wrap_help(safe: Option<SafeSize>) -> String {
    let cure = "compute this index in 64 bits, by widening an operand first";
    let Some(SafeSize { blocks, arguments, is_proved }) = safe else { return cure.to_owned() };
    let blocks = blocks.map(|(axis, blocks)| format!("grid.{axis} = {}", Grouped(blocks)));
    let arguments =
        arguments.iter().map(|(input, value)| format!("{} = {}", name(input), signed(*value)));
    let sizes: Vec<_> = blocks.into_iter().chain(arguments).collect();
    let what = if is_proved { "safe size" } else { "size at which no wrap was found" };
    format!("{cure}; the largest {what} is {}", sizes.join(" with "))
}

impl Wrap {
    fn message(&self) -> String {
        let (thread, block) = (position(self.thread), position(self.block));
        let range = match self.value < 0 {
            true => format!("that is below the range of {}", self.width),
            false => format!("{} holds {}", self.width, Grouped(self.width.max_index())),
        };
        format!(
            "{} is {} in thread {thread} of block {block}; {range}",
            self.index,
            signed(self.value)
        )
    }

    fn warning(&self, help: String) -> Warning {
        let message = format!("if the data lead there, {}", self.message());
        Warning {
            rule: Rule::IndexWidth,
            message,
            help: Some(help),
            at: Location::of(self.place.as_ref()),
        }
    }

    fn violation(&self, help: String, device: &Device) -> Violation {
        Violation {
            rule: Rule::IndexWidth,
            requested: self.value.unsigned_abs(),
            limit: self.width.max_index().into(),
            message: self.message(),
            help,
            note: None,
            axis: None,
            device: device.name().to_owned(),
            variant: None,
            at: Location::of(self.place.as_ref()),
        }
    }

    /// The same for a launch path, where a warning may recur and so must not cost many proofs.
    #[cold]
    pub(crate) fn at_launch(
        &self,
        indices: &dyn Indices,
        launch: Sizes,
        device: &Device,
    ) -> Result<Warning, Box<Violation>> {
        match self.needs_data {
            true => Ok(self.warning(wrap_help(None))),
            false => Err(Box::new(self.violation(wrap_help(indices.safe_size(launch)), device))),
        }
    }
}
