//! A request without its sizes, and a contract, as one word each. The compiler works the word out
//! wherever it knows the value, as it does at most call sites.

use crate::{Block, Contract, Dim3, Lanes, Mapping, Request, Rule, RuleSet};

/// Fields of a few bits each, one after another.
#[derive(Clone, Copy)]
struct Bits {
    word: u64,
    /// What did not fit.
    lost: u64,
}

impl Bits {
    /// The leading one keeps every word from being zero.
    const START: Self = Self { word: 1, lost: 0 };

    #[inline(always)]
    fn with(self, width: u32, value: impl Into<u64>) -> Self {
        let value = value.into();
        Self { word: self.word << width | value, lost: self.lost | value >> width }
    }

    /// Zero if anything was lost.
    #[inline(always)]
    fn word(self) -> u64 {
        if self.lost == 0 { self.word } else { 0 }
    }
}

/// All of a request but its sizes, its cluster and any grid beside its items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form(pub(super) u64);

impl Form {
    /// That of a block far beyond any device's, or of a request with no meaning. No region has it.
    pub(super) const NONE: Self = Self(0);

    /// The form of `request`.
    #[inline(always)]
    pub fn of(request: &Request) -> Self {
        let Request { grid, items, block, row_len, smem, cluster, policy, allowed } = request;
        let (kind, Dim3 { x, y, z }) = match *block {
            Block::Open => (0_u8, Dim3::ONE),
            Block::Threads(threads) => (1, threads),
            Block::Warps(warps) => (2, warps.into()),
        };
        let allowed = if allowed.is_empty() { 0 } else { policy_bits(*allowed) };
        let bits = (Bits::START.with(2, kind).with(20, x).with(14, y).with(14, z))
            .with(1, grid.is_some())
            .with(1, items.is_some())
            .with(1, row_len.is_some())
            .with(1, smem.is_some())
            .with(1, cluster.is_some())
            .with(3, *policy as u8)
            .with(4, allowed);
        Self(bits.word())
    }
}

/// Too large if it has any other rule.
#[inline(always)]
fn policy_bits(allowed: RuleSet) -> u8 {
    let rules = [Rule::ThreadsPerLaunch, Rule::EmptyGrid, Rule::IndexWidth, Rule::Contract];
    let others = rules.into_iter().fold(allowed, RuleSet::without);
    rules.into_iter().fold(u8::from(!others.is_empty()), |bits, rule| {
        bits << 1 | u8::from(allowed.contains(rule))
    })
}

/// A word that no other contract has, or else zero: it has room for the usual ones only.
#[inline(always)]
pub fn contract_word(contract: &Contract) -> u64 {
    let Contract {
        mapping,
        indexing,
        granule,
        block,
        block_sizes,
        block_axis,
        index_width,
        smem,
        lanes,
        no_bounds_check,
        cooperative,
        rewritten,
        triton,
    } = contract;
    let along = |bits: Bits, axis: usize, width: u32| {
        let (kind, items) = match mapping[axis] {
            Mapping::Unstated => (0_u8, 0),
            Mapping::PerThread(items) => (1, items),
            Mapping::PerBlock(items) => (2, items),
            Mapping::PerBlockRow => (3, 0),
        };
        bits.with(2, kind).with(width, items).with(2, indexing[axis] as u8)
    };
    let lanes = match *lanes {
        Lanes::Unstated => 0,
        Lanes::Any => 1,
        Lanes::Exactly(lanes) => lanes.saturating_add(2),
    };
    let is_unusual = *granule != Dim3::ONE
        || block_sizes.is_stated()
        || !block_sizes.is_valid()
        || smem.is_some();
    along(along(along(Bits::START, 0, 16), 1, 9), 2, 7)
        .with(3, *block as u8)
        .with(2, block_axis.map_or(0, |axis| axis as u8 + 1))
        .with(2, index_width.map_or(0, |width| width as u8 + 1))
        .with(7, lanes)
        .with(1, *no_bounds_check)
        .with(1, *cooperative)
        .with(1, *rewritten)
        .with(1, *triton)
        .with(0, is_unusual)
        .word()
}
