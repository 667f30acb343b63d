//! Global memory. It starts as a function of the address, so a launch of any size needs none.

use foldhash::HashMap;

/// The pointers that every kernel takes, each to 32-bit words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffer {
    /// For results.
    Out,
    /// For sums and other side results.
    Aux,
    /// Noise, so that a value tells where it was loaded from.
    In,
    /// What gathers and branches on data read.
    Keys,
}

impl Buffer {
    /// In the order of the parameters.
    pub const ALL: [Self; 4] = [Self::Out, Self::Aux, Self::In, Self::Keys];

    /// The address of a word.
    pub fn address(self, index: i128) -> u64 {
        ((self as u64 + 1) << 56).wrapping_add((index * 4) as u64)
    }

    pub(crate) fn name(self) -> &'static str {
        ["out", "aux", "in", "keys"][self as usize]
    }
}

/// What [`Buffer::Keys`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data {
    /// 0 to 7.
    Small,
    /// Any `int` that is not negative.
    Large,
    /// The largest `int`.
    Most,
    /// 0.
    Zero,
}

impl Data {
    pub(crate) const ALL: [Self; 4] = [Self::Small, Self::Large, Self::Most, Self::Zero];

    /// The word at `address` before a launch.
    pub fn at(self, address: u64) -> u32 {
        let mixed = (address ^ address >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let noise = ((mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as u32;
        match self {
            _ if address.wrapping_add(1 << 55) >> 56 != Buffer::Keys as u64 + 1 => noise,
            Self::Small => noise & 7,
            Self::Large => noise >> 1,
            Self::Most => u32::MAX >> 1,
            Self::Zero => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Store,
    Add,
    Max,
}

impl Effect {
    pub(crate) fn apply(self, old: u32, value: u32) -> u32 {
        match self {
            Self::Store => value,
            Self::Add => old.wrapping_add(value),
            Self::Max => old.max(value),
        }
    }
}

/// What threads access. `thread` is a place in the list of those that run together.
pub(crate) trait Global {
    fn load(&mut self, thread: usize, address: u64) -> u32;
    fn write(&mut self, thread: usize, address: u64, effect: Effect, value: u32);
}

/// One thread's accesses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Trace {
    pub loads: Vec<u64>,
    pub writes: Vec<(u64, Effect, u32)>,
    /// With those that repeat.
    pub accesses: usize,
}

/// Notes each access, and changes nothing.
pub(crate) struct Recorder {
    data: Data,
    traces: Vec<Trace>,
}

impl Recorder {
    pub(crate) fn new(data: Data, threads: usize) -> Self {
        Self { data, traces: vec![Trace::default(); threads] }
    }

    /// The traces, without what a compiler may change: order, repeated loads, overwritten stores.
    pub(crate) fn finish(mut self) -> Vec<Trace> {
        for Trace { loads, writes, accesses } in &mut self.traces {
            *accesses = loads.len() + writes.len();
            loads.sort_unstable();
            loads.dedup();
            writes.reverse();
            writes.sort_by_key(|write| write.0);
            writes.dedup_by(|older, newer| older.0 == newer.0 && newer.1 == Effect::Store);
        }
        self.traces
    }
}

impl Global for Recorder {
    fn load(&mut self, thread: usize, address: u64) -> u32 {
        self.traces[thread].loads.push(address);
        self.data.at(address)
    }

    fn write(&mut self, thread: usize, address: u64, effect: Effect, value: u32) {
        self.traces[thread].writes.push((address, effect, value));
    }
}

struct Cell {
    value: u32,
    writer: (usize, usize),
    effect: Effect,
}

/// Memory after a whole launch on [`Data::Small`].
#[derive(Default)]
pub struct Memory {
    cells: HashMap<u64, Cell>,
    pub(crate) block: usize,
    /// Whether the result depends on the order of threads.
    pub has_race: bool,
    /// One past the last word that was accessed in any buffer. A negative index makes it huge.
    pub words: u64,
}

impl Memory {
    /// The word at `address`.
    pub fn at(&self, address: u64) -> u32 {
        self.cells.get(&address).map_or_else(|| Data::Small.at(address), |cell| cell.value)
    }

    /// The addresses that were written, in any order.
    pub fn written(&self) -> impl Iterator<Item = u64> {
        self.cells.keys().copied()
    }

    /// The lowest address at which the two differ.
    pub fn difference(&self, other: &Self) -> Option<u64> {
        let written = self.cells.keys().chain(other.cells.keys());
        written.copied().filter(|&address| self.at(address) != other.at(address)).min()
    }

    fn touch(&mut self, address: u64) {
        self.words = self.words.max(address % (1 << 56) / 4 + 1);
    }
}

impl Global for Memory {
    fn load(&mut self, thread: usize, address: u64) -> u32 {
        self.touch(address);
        let reader = (self.block, thread);
        self.has_race |= self.cells.get(&address).is_some_and(|cell| cell.writer != reader);
        self.at(address)
    }

    fn write(&mut self, thread: usize, address: u64, effect: Effect, value: u32) {
        self.touch(address);
        let (writer, value) = ((self.block, thread), effect.apply(self.at(address), value));
        if let Some(old) = self.cells.insert(address, Cell { value, writer, effect }) {
            let commutes = old.effect == effect && (effect != Effect::Store || old.value == value);
            self.has_race |= old.writer != writer && !commutes;
        }
    }
}
