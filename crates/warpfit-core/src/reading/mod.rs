//! What a kernel's code shows, with the evidence. `warpfit-ptx` makes a reading, and the rules
//! decide what it may be used for. Whatever is not modelled is unknown, never a guess.

mod arguments;
mod indices;
mod work;

use std::fmt;
use std::sync::{Arc, LazyLock};

pub use arguments::{Argument, Arguments, Input};
pub use indices::{Indices, Known, Outcome, SafeSize, Sizes, Wrap};
pub use work::{Effort, Work};

use crate::text::keyword_enum;
use crate::{IndexWidth, Lanes, Rule};

keyword_enum! {
    /// How the code finds its work along one grid axis.
    #[derive(Default)]
    AxisUse, "axis use" {
        /// Neither of the others could be shown.
        #[default]
        Unknown = "unknown",
        /// Some write needs a block of its own, so a smaller grid loses work.
        Direct = "direct",
        /// Everything written depends on the block through a loop's variable alone.
        Stride = "stride",
        /// The block index reaches no write.
        Unused = "unused",
    }
}

/// What the code shows of one grid axis.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AxisReading {
    /// How the axis is used.
    pub usage: AxisUse,
    /// For a stride over warps: it holds only if `block.x` is a whole number of warps.
    pub needs_whole_warps: bool,
    /// For a direct axis, a write that shows it.
    pub place: Option<Place>,
}

/// A line of a kernel's source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// As the compiler named it.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// The line itself, if the file was found.
    pub text: Option<String>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// A sign in the code that some launches or devices go wrong. It is never more than a warning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// `lanes`, `block-rule` or `index-width`.
    pub rule: Rule,
    /// What the code does.
    pub message: String,
    /// The cure.
    pub help: String,
    /// Where, if the code has line information.
    pub place: Option<Place>,
    /// When it matters.
    pub matters: Matters,
}

/// The launches that a [`Finding`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matters {
    /// Any on 64 lanes.
    OnWideWarps,
    /// Those on 64 lanes whose block has more than 32 threads.
    AcrossHalves,
    /// Those on 64 lanes whose block has fewer than 64 threads.
    InHalfAWarp,
    /// Those whose contract lets the block change.
    IfBlockChanges,
    /// Those whose arguments are not stated, unless the grid alone decides them.
    WithoutArguments,
}

/// What one kernel's code shows.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// For x, y and z.
    pub axes: [AxisReading; 3],
    /// The narrowest type that a block's index passes through on its way to an address.
    pub index_width: Option<IndexWidth>,
    /// `Exactly(32)` if there is a sign of 32 lanes.
    pub lanes: Lanes,
    /// At most one for each kind of sign and line.
    pub findings: Vec<Finding>,
    /// The size in bytes of each parameter.
    pub parameters: Vec<u64>,
    /// What the author calls each parameter, where that is known. Messages count the others.
    pub names: Vec<Option<String>>,
    /// What judges a launch for overflow, unless the code could not be followed.
    pub indices: Option<Arc<dyn Indices>>,
    /// How much a thread does, unless the code could not be followed.
    pub work: Option<Work>,
    /// What could not be followed, which keeps any launch from being proved safe.
    pub gap: Option<String>,
}

impl Reading {
    /// The launches around this one in which no index is found to wrap either, once
    /// [`judge_often`](Indices::judge_often) has seen one of them.
    pub fn quiet_around(&self, launch: Sizes) -> Option<Arc<Known>> {
        static UNJUDGED: LazyLock<Arc<Known>> = LazyLock::new(|| {
            let grid = [(); 3].map(|()| 1..=u64::MAX);
            Arc::new(Known { grid, values: Vec::new(), outcome: Outcome::Unknown })
        });
        let Some(indices) = &self.indices else { return Some(UNJUDGED.clone()) };
        indices.known(launch).filter(|known| !matches!(known.outcome, Outcome::Wraps(_)))
    }

    /// `text` with a name in place of each "argument 2" that has one.
    pub(crate) fn named(&self, text: &str) -> String {
        const WORD: &str = "argument ";
        let mut parts = text.split(WORD);
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |done, part| {
            let rest = part.trim_start_matches(|c: char| c.is_ascii_digit());
            let position = part[..part.len() - rest.len()].parse::<usize>().ok();
            match position.and_then(|position| self.names.get(position)?.as_ref()) {
                Some(name) => format!("{done}`{name}`{rest}"),
                None => format!("{done}{WORD}{part}"),
            }
        })
    }
}
