//! AMD's runtime accepts every launch of every plan, and its packets cover the work exactly once.
//!
//! The packets are judged against the request and the contract alone, never against the plan.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use warpfit::hip::{HipFunction, HipStream};
use warpfit::{
    Block, BlockRule, Contract, Dim3, GridPolicy, IndexWidth, Indexing, Mapping, Request, Result,
};
use warpfit_tests::shapes;
use warpfit_tests::standin::{self, Dispatch};

/// Plans with something to launch, for each device.
const PLANS: u64 = 10_000;

#[derive(Debug)]
struct Case<'a> {
    function: &'a HipFunction,
    contract: Contract,
    request: Request,
    /// A lower limit on the grid, to get slices along every axis at once.
    toy_grid: Option<Dim3>,
}

fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

/// Up to about 2^`bits`, evenly by magnitude, and often next to a power of two.
fn size(rng: &mut Rng, bits: u32) -> u64 {
    let power = 1 << rng.u32(0..=bits).max(rng.u32(0..=bits));
    (if rng.bool() { power + rng.u64(0..3) - 1 } else { rng.u64(power / 2..=power) }).max(1)
}

fn random_contract(rng: &mut Rng) -> Contract {
    use {Indexing::*, Mapping::*};
    let mut contract = Contract::new();
    contract.indexing = [(); 3].map(|()| pick(rng, &[Direct, Stride, Offset]));
    contract.mapping = [(); 3]
        .map(|()| pick(rng, &[Unstated, PerThread(1), PerThread(4), PerBlock(1), PerBlock(1000)]));
    contract.granule = [(); 3].map(|()| pick(rng, &[1, 1, 1, 2, 3])).into();
    contract.block = pick(rng, &[BlockRule::Fixed, BlockRule::AnyWarps, BlockRule::Pow2Warps]);
    contract.index_width =
        pick(rng, &[None, Some(IndexWidth::U64), Some(IndexWidth::U64), Some(IndexWidth::U32)]);
    contract.cooperative = rng.u8(..6) == 0;
    match rng.u8(..4) {
        0 => contract.smem(size(rng, 14), size(rng, 10), size(rng, 7)),
        _ => contract,
    }
}

fn random_case<'a>(rng: &mut Rng, pairs: &'a [[HipFunction; 2]]) -> Case<'a> {
    let contract = random_contract(rng);
    let toy_grid = (rng.u8(..5) == 0).then(|| [(); 3].map(|()| rng.u64(3..20)).into());
    let bits = match toy_grid {
        Some(_) => [6, 5, 5],
        None => {
            pick(rng, &[[28, 0, 0], [28, 0, 0], [6, 20, 0], [4, 0, 20], [18, 10, 0], [9, 9, 9]])
        }
    };
    let blocks = bits.map(|bits| if bits == 0 { 1 } else { size(rng, bits) });
    let mut request = match rng.u8(..6) {
        0 => Request::new(),
        1 => Request::new().num_warps(1 << rng.u32(0..7)),
        2 => Request::new().block([size(rng, 6), size(rng, 3), size(rng, 2)]),
        3 => Request::new().block(size(rng, 11)),
        _ => Request::new().block(64 << rng.u32(0..6)),
    };
    let block = stated_block(&request, 64).unwrap_or([256, 1, 1]);
    let items = std::array::from_fn::<_, 3, _>(|axis| {
        let tile = tile(contract.mapping[axis], block[axis]);
        blocks[axis] * tile - rng.u64(..tile)
    });
    (request.grid, request.items) = match rng.u8(..4) {
        0 => (Some(blocks.into()), None),
        1 => (Some(blocks.into()), Some(items.into())),
        _ => (None, Some(items.into())),
    };
    request.smem = (contract.smem.is_none() && rng.u8(..3) == 0).then(|| size(rng, 16));
    request.policy = if rng.bool() { GridPolicy::OverflowOnly } else { pick(rng, GridPolicy::ALL) };
    let function = &pairs[rng.usize(..pairs.len())][usize::from(contract.takes_slice())];
    Case { function, contract, request, toy_grid }
}

fn stated_block(request: &Request, lanes: u64) -> Option<[u64; 3]> {
    match request.block {
        Block::Threads(block) => Some(block.into()),
        Block::Warps(warps) => Some([warps * lanes, 1, 1]),
        _ => None,
    }
}

/// The items that a block of this many threads takes along an axis.
fn tile(mapping: Mapping, threads: u64) -> u64 {
    match mapping {
        Mapping::PerBlock(items) => items,
        Mapping::PerThread(items) => items * threads,
        _ => threads,
    }
}

impl Case<'_> {
    /// Whether there was a plan. HIP must accept all of it.
    fn launch(&self, stream: &HipStream, tag: u64) -> Result<bool> {
        let mut kernel = stream.declare(self.function, self.contract)?;
        if let Some(grid) = self.toy_grid {
            kernel = kernel.lowered(|limits| limits.max_grid = grid)?;
        }
        let Ok(plan) = kernel.plan(self.request) else { return Ok(false) };
        // SAFETY: the stand-in runs nothing.
        unsafe { stream.plan_builder(&kernel).arg(&tag).execute(&plan) }?;
        stream.synchronize().map(|()| true)
    }

    fn lanes(&self) -> u64 {
        self.function.kernel().facts().lanes.expect("the code object says")
    }

    /// The blocks that the work takes along `axis`, if they have `block` threads.
    fn blocks_needed(&self, axis: usize, block: [u64; 3]) -> u64 {
        let mapping = self.contract.mapping[axis];
        let items = match (self.request.items, self.request.grid) {
            (Some(items), _) => <[u64; 3]>::from(items)[axis],
            (None, grid) => {
                let stated = stated_block(&self.request, self.lanes()).unwrap_or(block);
                <[u64; 3]>::from(grid.expect("a request has work"))[axis]
                    * tile(mapping, stated[axis])
            }
        };
        items.div_ceil(tile(mapping, block[axis]))
    }

    /// Holds each packet to what HIP does not check.
    fn assert_sound(&self, packet: &Dispatch, tag: u64) {
        let (kernel, threads) = (self.function.kernel(), packet.block.iter().product::<u64>());
        let dynamic = match self.contract.smem {
            Some(smem) => {
                smem.fixed
                    + smem.per_warp * threads.div_ceil(self.lanes())
                    + smem.per_thread * threads
            }
            None => self.request.smem.unwrap_or(0),
        };
        assert_eq!((&*packet.kernel, packet.word(0)), (kernel.name(), tag));
        assert_eq!(Some(packet.shared_memory - dynamic), kernel.facts().static_smem);
        assert!(packet.shared_memory <= 65_536);
        assert!(Dim3::from(packet.threads).product() < 1 << 32);
        assert_eq!(packet.cooperative, self.contract.cooperative);
        if let Some(stated) = stated_block(&self.request, self.lanes()) {
            let may_shrink = self.contract.block != BlockRule::Fixed;
            assert!(packet.block == stated || may_shrink && packet.block < stated);
        }
    }

    /// Returns how the work was covered.
    fn assert_covered_once(&self, packets: &[Dispatch]) -> Vec<&'static str> {
        let block = packets[0].block;
        let slice = |packet: &Dispatch, axis: usize| match self.contract.takes_slice() {
            true => (packet.word(1 + axis), packet.word(4 + axis)),
            false => (0, packet.grid()[axis]),
        };
        let (mut ways, mut boxes) = (Vec::new(), 1);
        for axis in 0..3 {
            // The distinct runs of blocks along this axis must lie end to end.
            let runs: BTreeSet<_> =
                packets.iter().map(|packet| (slice(packet, axis), packet.grid()[axis])).collect();
            let whole = slice(&packets[0], axis).1;
            let end = runs.iter().fold(0, |next, &(slice, blocks)| {
                assert_eq!(slice, (next, whole), "a gap or an overlap on axis {axis}");
                next + blocks
            });
            assert_eq!(end, whole);
            boxes *= runs.len();

            let indexing = self.contract.indexing[axis];
            let granule = <[u64; 3]>::from(self.contract.granule)[axis];
            if runs.len() > 1 {
                assert_eq!(indexing, Indexing::Offset);
                assert!(runs.iter().all(|((offset, _), _)| offset % granule == 0));
                ways.push(["sliced on x", "sliced on y", "sliced on z"][axis]);
            }
            if whole < self.blocks_needed(axis, block) {
                let is_as_stated =
                    self.request.grid.is_some_and(|grid| <[u64; 3]>::from(grid)[axis] == whole);
                assert!(is_as_stated || whole % granule == 0);
                assert_eq!(indexing, Indexing::Stride, "axis {axis} is short");
                ways.push("strided");
            }
        }
        // Every combination of runs was launched, and none twice.
        let corners: BTreeSet<_> =
            packets.iter().map(|packet| [0, 1, 2].map(|axis| slice(packet, axis).0)).collect();
        assert_eq!((corners.len(), packets.len()), (boxes, boxes));
        assert!(packets.iter().all(|packet| packet.block == block));

        let is_shrunk =
            stated_block(&self.request, self.lanes()).is_some_and(|stated| stated != block);
        let threads =
            packets.iter().map(|packet| Dim3::from(packet.threads).product()).sum::<u128>();
        ways.extend(is_shrunk.then_some("smaller block"));
        ways.extend(self.contract.cooperative.then_some("cooperative"));
        ways.extend((threads >= 1 << 32).then_some("2^32 threads or more"));
        ways
    }
}

/// Names the case that a panic is about.
struct Blame<'a>(&'a Case<'a>);

impl Drop for Blame<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in {:?}", self.0);
        }
    }
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn random_plans_are_accepted_and_cover_the_work_once() {
    standin::on_each(|device| {
        let (stream, modules) = shapes::load_at_each_warp_size().unwrap();
        let pair = |module: &warpfit::hip::HipModule, name| {
            ["", "_sliced"].map(|suffix| module.load_function(&format!("{name}{suffix}")).unwrap())
        };
        let pairs: Vec<_> = modules
            .iter()
            .flat_map(|module| shapes::NAMES.map(|name| pair(module, name)))
            .collect();

        let mut rng = Rng::with_seed(device.bytes().map(u64::from).sum());
        let (mut requests, mut plans, mut launches) = (0, 0, 0);
        let mut ways = BTreeMap::<_, u64>::new();
        while plans < PLANS {
            requests += 1;
            assert!(requests < 5 * PLANS, "too many requests are refused");
            let case = random_case(&mut rng, &pairs);
            let _blame = Blame(&case);
            if case.launch(&stream, requests).unwrap() {
                let packets = standin::take_dispatches();
                packets.iter().for_each(|packet| case.assert_sound(packet, requests));
                for way in case.assert_covered_once(&packets) {
                    *ways.entry(way).or_default() += 1;
                }
                plans += 1;
                launches += packets.len();
            }
        }
        println!("{device}: {requests} requests, {plans} plans, {launches} launches, {ways:?}");
        assert!(
            ways.len() == 7 && ways.values().all(|&count| count >= 100),
            "a repair is hardly tried"
        );
    });
}
