//! `check` and occupancy against AMD's runtime. Each difference that is allowed here is in docs/hip.md.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use warpfit::hip::{self, HipFunction, HipStream, LaunchConfig};
use warpfit::{
    Contract, Device, Dim3, Facts, Kernel, LaunchPlanner, Report, Request, Resource, Rule,
    Violation,
};
use warpfit_tests::standin::{self, DEVICES};
use warpfit_tests::{raw_hip, shapes};

const LDS: u64 = 65_536;

fn rows<T: DeserializeOwned>(table: &str, device: &str) -> Vec<T> {
    let text = standin::recorded(table, device);
    let rows = csv::Reader::from_reader(text.as_bytes()).into_deserialize();
    let rows: Vec<_> = rows.collect::<Result<_, _>>().expect("the recording is well formed");
    assert!(rows.len() > 200, "{table}-{device} has lost its rows");
    rows
}

#[derive(Debug, Deserialize)]
struct OccupancyRow {
    kernel: String,
    vgprs: u64,
    sgprs: u64,
    static_lds: u64,
    max_threads: u64,
    block: u64,
    dynamic_lds: u64,
    blocks_per_multiprocessor: u64,
}

impl OccupancyRow {
    fn kernel(&self, contract: Contract) -> Kernel {
        let mut facts = Facts::new()
            .registers(self.vgprs)
            .static_smem(self.static_lds)
            .max_threads(self.max_threads);
        facts.scalar_registers = Some(self.sgprs);
        Kernel::new(&self.kernel, facts, contract)
    }
}

#[derive(Debug, Deserialize)]
struct VerdictRow {
    api: String,
    kernel: String,
    grid_x: u64,
    grid_y: u64,
    grid_z: u64,
    block_x: u64,
    block_y: u64,
    block_z: u64,
    dynamic_lds: u64,
    outcome: String,
}

/// The documented rule under which `check` may refuse a launch that HIP dispatches faithfully.
fn stricter_by(report: &Report, device: &Device, static_smem: u64) -> Option<Rule> {
    let (grid, block, limits) = (report.grid()?, report.block()?, device.limits());
    let smem = static_smem + report.smem();
    let holds = |rule| match rule {
        Rule::GridDim => grid.x >= 1 << 31 || grid.y.max(grid.z) > 65_535,
        Rule::ThreadsPerBlock => block.product() >= 1 << 32,
        Rule::ThreadsPerLaunch => block.product().saturating_mul(grid.product()) >= 1 << 32,
        Rule::SharedMemory => smem > LDS,
        Rule::Residency => limits.lanes == 32 || !smem.is_multiple_of(limits.smem_granule),
        _ => false,
    };
    report.violations().iter().map(Violation::rule).find(|&rule| holds(rule))
}

#[test]
fn check_passes_no_recorded_launch_that_hip_refused_or_mangled() {
    for device in DEVICES {
        let planner = LaunchPlanner::new(Device::named(device).unwrap());
        let kernels = rows::<OccupancyRow>("occupancy", device);
        for row in rows::<VerdictRow>("verdicts", device) {
            let mut contract = Contract::new();
            contract.cooperative = row.api.contains("Cooperative");
            let known = kernels.iter().find(|known| known.kernel == row.kernel).unwrap();
            let grid = Dim3::new(row.grid_x, row.grid_y, row.grid_z);
            let block = Dim3::new(row.block_x, row.block_y, row.block_z);
            let request = Request::for_grid(grid).block(block).smem(row.dynamic_lds);
            let report = &planner.check(&known.kernel(contract), &request);
            match (report.violations(), row.outcome == "dispatched") {
                ([], dispatched) => assert!(dispatched, "{device}: {row:?}"),
                (_, false) => {}
                (_, true) => {
                    let rule = stricter_by(report, planner.device(), known.static_lds);
                    assert!(rule.is_some(), "{device}: {row:?}: {report}");
                }
            }
        }
    }
}

/// The blocks that one unit of an RX 7900 XTX holds if a kernel is given `vgprs` registers.
fn blocks_on_an_rdna_unit(row: &OccupancyRow, vgprs: u64) -> u64 {
    let waves = 2 * (1536 / vgprs).min(16);
    (waves / row.block.div_ceil(32)).min(LDS / (row.static_lds + row.dynamic_lds).max(1))
}

#[test]
fn occupancy_differs_from_hips_only_for_the_documented_reasons() {
    let counts = DEVICES.map(|device| {
        let planner = LaunchPlanner::new(Device::named(device).unwrap());
        let is_rdna = device == "rx7900xtx";
        // On RDNA, HIP counts one unit of a pair. A pair may hold one block more than two halves.
        let (units, granule) = if is_rdna { (2, 1024) } else { (1, 512) };
        let [mut same, mut lds_granule, mut vgpr_rounding] = [0; 3];
        for row in rows::<OccupancyRow>("occupancy", device) {
            let ours = planner.occupancy(&row.kernel(Contract::new()), row.block, row.dynamic_lds);
            let (blocks, hips) = (ours.blocks_per_sm, row.blocks_per_multiprocessor);
            let lds = row.static_lds + row.dynamic_lds;
            // A reason must give both figures.
            if blocks / units == hips {
                same += 1;
            } else if ours.limited_by == Resource::SharedMemory
                && blocks == units * LDS / lds.next_multiple_of(granule)
                && (blocks / units + 1..=LDS / lds).contains(&hips)
            {
                lds_granule += 1;
            } else if is_rdna
                && blocks / units == blocks_on_an_rdna_unit(&row, row.vgprs.next_multiple_of(24))
                && hips == blocks_on_an_rdna_unit(&row, (row.vgprs + 23) & !23)
            {
                vgpr_rounding += 1;
            } else {
                panic!("{device}: {ours:?} for {row:?}");
            }
        }
        [same, lds_granule, vgpr_rounding]
    });
    assert_eq!(counts, [[355, 5, 0], [355, 5, 0], [300, 3, 33]]);

    let [(cdna, cdna_same), _, (rdna, rdna_same)] = counts.map(|n| (n.iter().sum::<u32>(), n[0]));
    let claim = format!(
        "Of the {cdna} recorded answers of HIP 6.3.3 for each of MI300X and MI250X, warpfit gives the \
         same for {cdna_same}. Of the {rdna} for RX 7900 XTX, it gives the same for {rdna_same},"
    );
    assert!(include_str!("../../docs/hip.md").replace('\n', " ").contains(&claim), "{claim}");
}

/// A size that is small, or next to one of `edges`.
fn near(rng: &mut Rng, edges: &[u64]) -> u32 {
    let edge = edges[rng.usize(..edges.len())];
    u32::try_from((edge + rng.u64(0..3)).saturating_sub(1)).unwrap_or(u32::MAX)
}

fn random_config(rng: &mut Rng, facts: &Facts, cooperative: bool, sm_count: u64) -> LaunchConfig {
    let (bound, free) = (facts.max_threads.unwrap_or(0), LDS - facts.static_smem.unwrap_or(0));
    let mut block = match rng.u8(..12) {
        0 => [near(rng, &[1, bound, 1024, 65_536]), 1, 1],
        1 => [rng.u32(1..40), rng.u32(1..12), rng.u32(1..5)],
        2 => [[2048, 2048, 1024], [641, 6_700_417, 1], [65_536, 65_537, 1]][rng.usize(..3)],
        3..6 => [rng.u32(1..=bound as u32), 1, 1],
        _ => [32 << rng.u32(0..6), 1, 1],
    };
    let mut grid = [1; 3];
    let axis = [0, 0, 1, 2][rng.usize(..4)];
    block.swap(0, if rng.bool() { axis } else { 0 });
    let wraps_at = (1 << 32) / u64::from(block[axis].max(1));
    grid[axis] = match cooperative && rng.u8(..8) > 0 {
        true => {
            let blocks = sm_count * rng.u64(1..=33).min(rng.u64(1..=33));
            near(rng, &[blocks])
        }
        false => near(rng, &[1, 1000, 65_535, 65_536, 1 << 21, 1 << 31, wraps_at, wraps_at + 1]),
    };
    if rng.u8(..4) == 0 {
        grid[(axis + 1) % 3] = near(rng, &[3, 4096, 65_535]);
    }
    let fraction = LDS / rng.u64(2..12);
    let shared_mem_bytes =
        if rng.bool() { 0 } else { near(rng, &[1, fraction, fraction, free, LDS]) };
    LaunchConfig { grid_dim: grid.into(), block_dim: block.into(), shared_mem_bytes }
}

/// Whether HIP, with no check before it, dispatches exactly this launch.
fn hip_dispatches(
    stream: &HipStream,
    function: &HipFunction,
    config: LaunchConfig,
    cooperative: bool,
) -> bool {
    let (grid, block) = (Dim3::from(config.grid_dim), Dim3::from(config.block_dim));
    // HIP would divide by zero, and end the process.
    if cooperative && block.product() % (1 << 32) == 0 {
        return false;
    }
    // SAFETY: the kernel takes one `u64`.
    let status =
        unsafe { raw_hip::launch(function.as_raw(), stream.as_raw(), config, cooperative) };
    stream.synchronize().expect("the stream is healthy");
    let threads = [grid.x * block.x, grid.y * block.y, grid.z * block.z];
    let static_smem = function.kernel().facts().static_smem.unwrap_or(0);
    let wanted = (threads, block.into(), static_smem + u64::from(config.shared_mem_bytes));
    let packets = standin::take_dispatches();
    status == 0
        && matches!(&packets[..], [one] if (one.threads, one.block, one.shared_memory) == wanted)
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn check_passes_no_random_launch_that_hip_refuses_or_mangles() {
    standin::on_each(|device| {
        let (stream, modules) = shapes::load_at_each_warp_size().unwrap();
        let functions: Vec<_> = modules
            .iter()
            .flat_map(|module| shapes::NAMES.map(|name| module.load_function(name).unwrap()))
            .collect();
        let planner = LaunchPlanner::new(hip::device(stream.context()).unwrap());
        let sm_count = planner.device().limits().sm_count.unwrap();

        let mut rng = Rng::with_seed(sm_count);
        let mut outcomes = BTreeMap::<_, u32>::new();
        for _ in 0..20_000 {
            let function = &functions[rng.usize(..functions.len())];
            let mut contract = Contract::new();
            contract.cooperative = rng.bool();
            let kernel = function.kernel().with_contract(contract);
            let config = random_config(&mut rng, kernel.facts(), contract.cooperative, sm_count);
            let (grid, block) = (Dim3::from(config.grid_dim), Dim3::from(config.block_dim));
            let dynamic = config.shared_mem_bytes.into();

            let report =
                &planner.check(&kernel, &Request::for_grid(grid).block(block).smem(dynamic));
            let dispatched = hip_dispatches(&stream, function, config, contract.cooperative);
            let static_smem = kernel.facts().static_smem.unwrap();
            let outcome = match (report.violations(), dispatched) {
                ([], true) => Some("both accept"),
                ([], false) => None,
                (_, false) => Some("both refuse"),
                (_, true) => stricter_by(report, planner.device(), static_smem).map(Rule::name),
            };
            let outcome = outcome.unwrap_or_else(|| panic!("{config:?} of {kernel:?}: {report}"));
            *outcomes.entry(outcome).or_default() += 1;
        }
        println!("{device}: {outcomes:?}");
        assert!(outcomes["both accept"] > 2000 && outcomes["both refuse"] > 2000);
    });
}

/// Clang 19 takes no required block in HIP source, so this rewrites an entry of the metadata.
fn requiring_128_threads(code: &[u8]) -> Vec<u8> {
    let spare = b"\xb8.uniform_work_group_size\x01";
    let required = b"\xb4.reqd_workgroup_size\x93\xcc\x80\x01\x01";
    let at = code.windows(spare.len()).position(|bytes| bytes == spare).expect("the entry exists");
    [&code[..at], required, &code[at + required.len()..]].concat()
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn the_block_that_hip_would_silently_replace_is_refused() {
    standin::on("mi300x", || {
        let context = hip::context(0).unwrap();
        let source = warpfit::Source::new("k.hip", "extern \"C\" __global__ void k(long) {}");
        let binary = hip::compile(&source, "gfx942".parse().unwrap()).unwrap();
        let module = hip::load(&context, &requiring_128_threads(binary.code())).unwrap();
        let (stream, function) = (context.default_stream(), module.load_function("k").unwrap());
        let config = |threads| LaunchConfig {
            grid_dim: (2, 1, 1),
            block_dim: (threads, 1, 1),
            shared_mem_bytes: 0,
        };

        // SAFETY: the kernel takes one `u64`, and the stand-in runs nothing.
        unsafe {
            assert_eq!(raw_hip::launch(function.as_raw(), stream.as_raw(), config(256), false), 0);
            let error = stream.fit_builder(&function).arg(&0_u64).launch(config(256)).unwrap_err();
            assert!(error.report().unwrap().breaks(Rule::RequiredBlock));
            stream.fit_builder(&function).arg(&0_u64).launch(config(128)).unwrap();
        }
        stream.synchronize().unwrap();
        let packets = standin::take_dispatches();
        let shapes: Vec<_> =
            packets.iter().map(|packet| (packet.grid()[0], packet.block[0])).collect();
        assert_eq!(shapes, [(4, 128), (2, 128)]);
    });
}
