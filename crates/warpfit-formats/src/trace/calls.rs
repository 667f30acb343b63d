//! Joins the kernels of a trace to the calls that launched them, by their correlation ids.

use std::collections::HashMap;
use std::hash::Hash;

use super::tally::Tally;
use super::{Geometry, Shape};

/// What a launch call says, apart from its geometry.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Call {
    in_threads: bool,
    through_driver: bool,
    /// The kernel that it names, among [`Calls::names`].
    name: Option<usize>,
}

#[derive(Default)]
pub(super) struct Calls {
    calls: Log<Call>,
    names: HashMap<Box<str>, usize>,
    /// On ROCm a kernel's geometry, and the unit of its grid, are on the call that launched it.
    waiting: Log<usize>,
    /// The kernels that were counted at once, each with its correlation id.
    counted: Vec<(u32, u32)>,
}

impl Calls {
    /// Whether the runtime or driver function of this name launches one kernel.
    pub fn is_launch(function: &str) -> bool {
        function.contains("Launch") && function.contains("Kernel")
    }

    pub fn add_call(&mut self, id: u64, function: &str, kernel: &str, shape: Option<Shape>) {
        let starts = |prefixes: [&str; 2]| prefixes.iter().any(|own| function.starts_with(own));
        if !kernel.is_empty() && !self.names.contains_key(kernel) {
            self.names.insert(kernel.into(), self.names.len());
        }
        let call = Call {
            in_threads: starts(["hipExtModuleLaunch", "hipHccModuleLaunch"]),
            through_driver: starts(["cuLaunch", "hipModuleLaunch"]),
            name: self.names.get(kernel).copied(),
        };
        self.calls.push(id, call, shape);
    }

    pub fn add_waiting(&mut self, id: u64, kernel: usize, shape: Option<Shape>) {
        self.waiting.push(id, kernel, shape);
    }

    pub fn add_counted(&mut self, id: u64, kernel: usize) {
        self.counted.push((id as u32, kernel as u32));
    }

    /// Counts the waiting kernels, and the calls that no kernel followed but that say what they
    /// asked for. Gives the number of those that do not say.
    pub fn finish(mut self, tally: &mut Tally, is_amd: bool) -> usize {
        self.calls.entries.sort_unstable_by_key(|entry| entry.correlation);
        self.calls.entries.dedup_by_key(|entry| entry.correlation);
        let calls = &self.calls;
        let asked = |entry| {
            let (call, shape) = calls.get(entry);
            (call, shape.map(|own| if call.in_threads { own.with_grid_in_threads() } else { own }))
        };
        let mut is_followed = vec![false; calls.entries.len()];
        let mut join = |tally: &mut Tally, id: u32, kernel: usize| {
            let at = calls.entries.binary_search_by_key(&id, |call| call.correlation).ok()?;
            let (call, shape) = asked(&calls.entries[at]);
            is_followed[at] = true;
            tally.saw_call(kernel, call.through_driver);
            shape
        };
        for &(id, kernel) in &self.counted {
            join(tally, id, kernel as usize);
        }
        for entry in &self.waiting.entries {
            let (kernel, own) = self.waiting.get(entry);
            let own = if is_amd { own.map(with_unknown_unit) } else { own };
            let shape = join(tally, entry.correlation, kernel).or(own);
            tally.count(kernel, shape, 1);
        }
        let names: HashMap<_, _> = self.names.iter().map(|(name, &at)| (at, name)).collect();
        let mut silent = 0;
        for (entry, _) in calls.entries.iter().zip(is_followed).filter(|(_, own)| !own) {
            let (call, Some(shape)) = asked(entry) else {
                silent += 1;
                continue;
            };
            let kernel = tally.kernel(call.name.map_or("(a call with no kernel)", |at| names[&at]));
            tally.saw_call(kernel, call.through_driver);
            tally.count(kernel, Some(shape), 1);
        }
        silent
    }
}

/// A grid smaller than its block on some axis cannot be in work-items.
fn with_unknown_unit(shape: Shape) -> Shape {
    let may_be_threads = shape.grid.iter().zip(shape.block).all(|(&grid, block)| grid >= block);
    Shape {
        geometry: if may_be_threads { Geometry::GridUnitUnknown } else { Geometry::Exact },
        ..shape
    }
}

/// Events held until the end of the file, in 12 bytes each: launches mostly differ in `grid.x` alone.
#[derive(Default)]
struct Log<T> {
    entries: Vec<LogEntry>,
    rests: Vec<(T, Option<Shape>)>,
    rest_index: HashMap<(T, Option<Shape>), u32>,
}

struct LogEntry {
    correlation: u32,
    low_grid_x: u32,
    rest: u32,
}

impl<T: Copy + Eq + Hash> Log<T> {
    fn push(&mut self, correlation: u64, tag: T, mut shape: Option<Shape>) {
        let low_grid_x = shape.map_or(0, |shape| shape.grid[0] as u32);
        shape.iter_mut().for_each(|shape| shape.grid[0] -= u64::from(low_grid_x));
        let rest = *self.rest_index.entry((tag, shape)).or_insert_with(|| {
            self.rests.push((tag, shape));
            self.rests.len() as u32 - 1
        });
        // The ids are consecutive, so their low half tells apart all the calls of one trace.
        self.entries.push(LogEntry { correlation: correlation as u32, low_grid_x, rest });
    }

    fn get(&self, entry: &LogEntry) -> (T, Option<Shape>) {
        let (tag, mut shape) = self.rests[entry.rest as usize];
        shape.iter_mut().for_each(|shape| shape.grid[0] += u64::from(entry.low_grid_x));
        (tag, shape)
    }
}
