//! Launches of a generated kernel, and the threads of one that are worth running.

use fastrand::Rng;
use warpfit_core::reading::{Argument, Input, SafeSize};

use crate::memory::Buffer;
use crate::source::{Kernel, exact};

pub(crate) type Point = [u64; 3];

const MAX_GRID: Point = [(1 << 31) - 1, 65_535, 65_535];

/// The sizes and the integer arguments of a launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Launch {
    /// Blocks on x, y and z.
    pub grid: [u64; 3],
    /// Threads on x, y and z.
    pub block: [u64; 3],
    pub(crate) arguments: Vec<i128>,
}

/// Every point below `size`, with x running fastest.
pub(crate) fn points([x, y, z]: Point) -> impl Iterator<Item = Point> {
    (0..x * y * z).map(move |at| [at % x, at / x % y, at / x / y])
}

/// A number up to `most`, as likely to have one length as another, and often a round one.
pub(crate) fn any_size(rng: &mut Rng, most: i128) -> i128 {
    let power = 1 << rng.u32(0..=most.ilog2() + 1);
    let size = if rng.u8(..3) == 0 { power + rng.i128(-1..=1) } else { rng.i128(power..2 * power) };
    size.clamp(1, most)
}

#[derive(Clone, Copy)]
enum Knob {
    /// The grid follows it.
    Argument(usize),
    /// The arguments stay, so the guards must hold off the blocks that are too many.
    Blocks(usize),
}

/// Launches that differ in one size.
pub(crate) struct Series {
    base: Launch,
    knob: Knob,
    /// How often a thread goes round on an axis that loops.
    rounds: i128,
    pub most: i128,
}

impl Kernel {
    /// A launch that is small enough to run whole.
    pub fn small_launch(&self, rng: &mut Rng) -> Launch {
        let block =
            self.extents.each_ref().map(|it| it.blocks[rng.usize(..it.blocks.len().min(3))]);
        let arguments = self.parameters.iter().map(|it| rng.i128(it.small.clone())).collect();
        let mut launch = self.covering(Launch { grid: [1; 3], block, arguments }, 1);
        for axis in (0..3).filter(|&axis| self.extents[axis].loops) {
            launch.grid[axis] = rng.u64(3..=5);
        }
        launch
    }

    pub(crate) fn series(&self, rng: &mut Rng) -> Series {
        let block = self.extents.each_ref().map(|it| it.blocks[rng.usize(..it.blocks.len())]);
        let arguments = self.parameters.iter().map(|parameter| match rng.u8(..4) {
            0 => rng.i128(parameter.small.clone()),
            1 => any_size(rng, parameter.most),
            _ => any_size(rng, parameter.most.min(1 << 17)),
        });
        let base = Launch { grid: [1; 3], block, arguments: arguments.collect() };
        let large = (0..self.parameters.len()).filter(|&at| self.parameters[at].most > 1 << 20);
        let axes = (0..3).filter(|&axis| self.extents[axis].work.is_some());
        let knobs: Vec<Knob> =
            large.flat_map(|at| [Knob::Argument(at); 3]).chain(axes.map(Knob::Blocks)).collect();
        let knob = knobs[rng.usize(..knobs.len())];
        let most = match knob {
            Knob::Argument(at) => self.parameters[at].most,
            Knob::Blocks(axis) => MAX_GRID[axis].into(),
        };
        Series { base, knob, rounds: [1, 1, 2, 3, 5, 9][rng.usize(..6)], most }
    }

    /// With the grid that a host would compute, as far as the hardware has it.
    fn covering(&self, mut launch: Launch, rounds: i128) -> Launch {
        for (axis, extent) in self.extents.iter().enumerate() {
            let Some((work, each)) = extent.work else { continue };
            let value = |expr| exact::on_host(self, &launch, expr).unwrap_or(1 << 52).max(1);
            let each = value(each) * if extent.loops { rounds } else { 1 };
            launch.grid[axis] = ((value(work) + each - 1) / each).min(MAX_GRID[axis].into()) as u64;
        }
        launch
    }

    /// For each integer, its parameter and its offset in that.
    fn layout(&self) -> Vec<(usize, usize)> {
        let (first, mut end) = (Buffer::ALL.len(), 0_usize);
        let place = |(number, parameter): (usize, &crate::source::Parameter)| {
            let offset = end.next_multiple_of(parameter.kind.bytes());
            end = offset + parameter.kind.bytes();
            if self.takes_struct { (first, offset) } else { (first + number, 0) }
        };
        self.parameters.iter().enumerate().map(place).collect()
    }

    /// The bytes of each parameter, given the address of each [`Buffer`].
    pub fn parameter_bytes(&self, launch: &Launch, pointers: [u64; 4]) -> Vec<Vec<u8>> {
        let mut all = Vec::from(pointers.map(|pointer| pointer.to_le_bytes().to_vec()));
        for (number, (parameter, offset)) in self.layout().into_iter().enumerate() {
            all.resize(parameter + 1, Vec::new());
            all[parameter].resize(offset, 0);
            let bytes = self.parameters[number].kind.bytes();
            all[parameter].extend(&launch.arguments[number].to_le_bytes()[..bytes]);
        }
        if self.takes_struct {
            let widest = self.parameters.iter().map(|it| it.kind.bytes()).max().unwrap_or(1);
            let sizes = &mut all[pointers.len()];
            sizes.resize(sizes.len().next_multiple_of(widest), 0);
        }
        all
    }

    /// As a person would state them, or as a driver sees them.
    pub(crate) fn arguments(&self, launch: &Launch, as_bytes: bool) -> Vec<Argument> {
        let is_ambiguous = |value: &i128| ((1 << 32) - (1 << 24)..1 << 32).contains(value);
        if as_bytes && !launch.arguments.iter().any(is_ambiguous) || self.takes_struct {
            let bytes = self.parameter_bytes(launch, Buffer::ALL.map(|it| it.address(0)));
            return bytes.into_iter().map(|bytes| Argument::Bytes(bytes.into())).collect();
        }
        let integers = launch.arguments.iter().map(|&value| Argument::Integer(value));
        Buffer::ALL.map(|_| Argument::Other).into_iter().chain(integers).collect()
    }

    /// `launch` at a safe size, unless that names something that is no integer of this kernel.
    pub(crate) fn lowered(&self, launch: &Launch, size: &SafeSize) -> Option<Launch> {
        let (mut launch, layout) = (launch.clone(), self.layout());
        if let Some((axis, blocks)) = size.blocks {
            launch.grid[axis as usize] = blocks;
        }
        for &(Input { parameter, offset, .. }, value) in &size.arguments {
            launch.arguments[layout.iter().position(|&at| at == (parameter, offset))?] = value;
        }
        Some(launch)
    }
}

impl Launch {
    /// Bits alone do not tell a number just below 2^32 from a negative one, nor the low half of a
    /// struct's field from a whole field.
    pub(crate) fn has_plain_bits(&self) -> bool {
        self.arguments.iter().all(|&value| value < (1 << 32) - (1 << 24))
    }
}

impl Series {
    pub(crate) fn at(&self, kernel: &Kernel, size: i128) -> Launch {
        let (mut launch, size) = (self.base.clone(), size.clamp(1, self.most));
        if let Knob::Argument(at) = self.knob {
            launch.arguments[at] = size;
        }
        launch = kernel.covering(launch, self.rounds);
        if let Knob::Blocks(axis) = self.knob {
            launch.grid[axis] = size as u64;
        }
        launch
    }
}

impl Launch {
    /// Blocks, each with a thread: the corners, those that hold the last item of some argument or
    /// stand at a power of two, and random ones. The likeliest to wrap come first.
    pub(crate) fn probes(&self, random: usize) -> Vec<(Point, Point)> {
        let mut rng = Rng::with_seed(self.arguments.iter().sum::<i128>() as u64 ^ self.grid[0]);
        let edges = [0, 1, 2].map(|axis| self.edges(axis));
        let join = |parts: [(u64, u64); 3]| (parts.map(|it| it.0), parts.map(|it| it.1));
        let abreast = |at: usize| join([0, 1, 2].map(|axis| edges[axis][at]));
        let mut probes: Vec<_> = (0..edges[0].len()).map(abreast).collect();
        // With the other axes at their last item.
        for _ in 0..random {
            let last = [0, 1, 2].map(|axis| edges[axis][rng.usize(..2 + self.arguments.len())]);
            probes.push(join(last));
        }
        for _ in 0..random / 2 {
            probes.push((self.grid.map(|n| rng.u64(..n)), self.block.map(|n| rng.u64(..n))));
        }
        let mut seen = foldhash::HashSet::default();
        probes.retain(|&probe| seen.insert(probe));
        probes
    }

    fn edges(&self, axis: usize) -> Vec<(u64, u64)> {
        let (grid, block) = (self.grid[axis], self.block[axis]);
        let holder = |item: u64| (item / block % grid, item % block);
        let lasts = || self.arguments.iter().map(|&size| (size - 1).max(0) as u64);
        let mut edges = vec![(grid - 1, block - 1), (0, 0)];
        edges.extend(lasts().map(holder));
        edges.extend([(grid - 1, 0), (grid.saturating_sub(2), block - 1), (0, block - 1)]);
        for last in lasts() {
            edges.extend([holder(last + 1), holder(last / 4), (last % grid, block - 1)]);
            edges.extend([(last % grid, 0), (grid - 1, last % block)]);
        }
        edges.extend([1 << 31, 1 << 32].map(holder));
        edges
    }
}
