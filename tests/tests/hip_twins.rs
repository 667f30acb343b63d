//! Twins on AMD's runtime: the packets that it dispatches for them.

#![allow(clippy::unwrap_used)]

use warpfit::hip::TwinModule;
use warpfit::{Contract, Gpu, IndexWidth, Request, Rule, Source};
use warpfit_tests::standin::{self, Dispatch};
use warpfit_tests::twins::{EXACT, RANGES, TEMPLATE, with_twins};

const FILL: &str = r#"
    extern "C" __global__ void fill(char* out, char value, size_t n) {
        const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) out[i] = value;
    }"#;

/// Asserts that the packets, whose slice starts at `word`, cover `grid` exactly once.
fn assert_cover(packets: &[Dispatch], word: usize, grid: [u64; 3]) {
    let span = |packet: &Dispatch, axis: usize| {
        packet.word(word + axis)..packet.word(word + axis) + packet.grid()[axis]
    };
    for (at, packet) in packets.iter().enumerate() {
        assert!(packet.kernel.contains("warpfit_twin"), "{}", packet.kernel);
        assert!(packet.threads.iter().product::<u64>() < 1 << 32 && packet.grid()[1] <= 65_535);
        assert!((0..3).all(|axis| packet.word(word + 3 + axis) == grid[axis]
            && span(packet, axis).end <= grid[axis]));
        for other in &packets[..at] {
            assert!((0..3).any(|axis| span(other, axis).end <= span(packet, axis).start
                || span(packet, axis).end <= span(other, axis).start));
        }
    }
    let blocks: u64 = packets.iter().map(|packet| packet.grid().iter().product::<u64>()).sum();
    assert_eq!(blocks, grid.iter().product::<u64>());
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn five_billion_threads_need_a_stated_width_and_arrive_exactly_once() {
    standin::on_each(|_| {
        let gpu = Gpu::open(0).unwrap();
        let module = gpu.compile(&Source::new("fill.hip", FILL).twin("fill")).unwrap();
        let launch = |contract, n: u64| {
            let fill = module.declare("fill", contract).unwrap();
            // SAFETY: the stand-in runs no kernel.
            let launched = unsafe {
                gpu.launch(&fill, Request::for_items(n).block(256), &[&0_u64, &7_u8, &n])
            };
            gpu.synchronize().unwrap();
            launched.map(|_| standin::take_dispatches())
        };

        let packets = launch(Contract::new().index_width(IndexWidth::U64), 5_000_000_000).unwrap();
        assert_eq!(packets.len(), 2);
        assert_cover(&packets, 3, [19_531_250, 1, 1]);
        assert!(
            packets
                .iter()
                .all(|packet| packet.arguments[8] == 7 && packet.word(2) == 5_000_000_000)
        );
        // The twin finds its slice just before the hidden arguments, which start with the block count.
        assert!(packets.iter().all(|packet| u64::from(packet.word(9) as u32) == packet.grid()[0]));

        let refused = launch(Contract::new(), 5_000_000_000).unwrap_err();
        assert!(refused.report().unwrap().breaks(Rule::IndexWidth), "{refused}");
        println!("{refused}");

        // The refusal dispatched nothing, and the kernel itself runs whenever it fits.
        let packets = launch(Contract::new(), 4_000_000_000).unwrap();
        assert_eq!(
            packets.iter().map(|packet| packet.kernel.as_str()).collect::<Vec<_>>(),
            ["fill"]
        );
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn long_rows_are_sliced_on_the_callers_own_stream() {
    standin::on("mi300x", || {
        let context = warpfit::hip::context(0).unwrap();
        let binary =
            warpfit::hip::compile(&with_twins(RANGES, ["divide"]), "gfx942".parse().unwrap())
                .unwrap();
        let divide =
            TwinModule::load(&context, binary).unwrap().declare("divide", Contract::new()).unwrap();
        let (stream, grid) = (context.new_stream().unwrap(), [3, 200_000, 2]);
        // SAFETY: the stand-in runs no kernel.
        unsafe {
            stream.plan_builder(&divide).arg(&0_u64).launch(Request::for_grid(grid).block(64))
        }
        .unwrap();
        stream.synchronize().unwrap();
        assert_cover(&standin::take_dispatches(), 1, grid);
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_twin_keeps_what_was_said_of_its_kernel() {
    standin::on("mi300x", || {
        let module = Gpu::open(0).unwrap().compile(&with_twins(EXACT, [TEMPLATE])).unwrap();
        let scaled = module.declare(TEMPLATE, Contract::new()).unwrap().named("scaled");
        let bounds: Vec<_> =
            scaled.kernels().map(|kernel| (kernel.name(), kernel.facts().max_threads)).collect();
        assert_eq!(bounds, [("scaled", Some(64)), ("scaled, sliced", Some(64))]);

        let even = |request: &Request| request.grid.is_some_and(|grid| grid.y % 2 == 0);
        let scaled = scaled.adapt(|request| request.block(64)).needs("an even count of rows", even);
        for (rows, variant) in [(8, Some(0)), (9, None), (70_000, Some(1)), (70_001, None)] {
            let plan = scaled.plan(Request::for_grid([1, rows]).block(512));
            assert_eq!(plan.ok().map(|plan| plan.variant()), variant, "{rows}");
        }
        let cooperative = module.declare(TEMPLATE, Contract::new().cooperative());
        assert!(cooperative.unwrap_err().to_string().contains("wait for each other"));
    });
}
