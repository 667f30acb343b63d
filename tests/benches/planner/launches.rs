//! Host time of a wrapped launch, over a raw one of the same grid. Every launch has a new size, and
//! every kernel is read, so its indices are judged.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use log::{LevelFilter, Log, Metadata, Record};
use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::{
    CudaFunction, CudaModule, CudaSlice, CudaStream, LaunchConfig, PushKernelArg,
};
use warpfit::{
    Axis, BlockRule, Contract, DeclaredKernel, GridPolicy, Plan, Request, Rule, Verdict,
};

use crate::{Result, median, ratio};

/// Few enough that the driver's queue never fills, which would time the GPU.
const LAUNCHES: usize = 200;
const ROUNDS: usize = 240;
/// The sizes are drawn from this many, and none comes twice in a case.
const SIZES: u32 = 1 << 19;
const WAYS: [&str; 6] = ["raw", "raw again", "checked", "config", "planned", "kept"];

const KERNELS: &str = include_str!("../../data/cuda/launches.ptx");

/// Takes every line, and drops it.
struct Sink;

impl Log for Sink {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        black_box(record);
    }

    fn flush(&self) {}
}

struct Bench<'a> {
    stream: &'a Arc<CudaStream>,
    module: Arc<CudaModule>,
    y: CudaSlice<f32>,
    x: CudaSlice<f32>,
    /// Only the cases whose name holds this are run.
    only: &'a str,
}

/// One kernel, with the request and the last argument that each number stands for.
#[derive(Clone, Copy)]
struct Case<C, F> {
    symbol: &'static str,
    contract: C,
    verdict: Verdict,
    launch: F,
}

pub fn run(stream: &Arc<CudaStream>, only: &str) -> Result<()> {
    let (y, x) = (stream.alloc_zeros(1 << 21)?, stream.alloc_zeros(1)?);
    let module = warpfit::cuda::load(stream.context(), KERNELS.as_bytes())?;
    let mut bench = Bench { stream, module, y, x, only };
    log::set_logger(&Sink).map_err(|error| error.to_string())?;

    let any = || Contract::new().block(BlockRule::AnyWarps);
    let (symbol, contract, verdict) = ("direct", || any().items_per_thread(1), Verdict::Fits);
    let items = |n: u32| Request::for_items(u64::from(n));
    let stated = Case { symbol, contract, verdict, launch: |n| (items(n).block(256), n) };
    let launch = |n| (items(n).block(2048), n);
    let clamped = Case { symbol, contract, verdict: Verdict::Repaired, launch };
    let open = Case { symbol, contract, verdict, launch: |n| (items(n), n) };
    let launch = |n: u32| (open.launch)((n >> (n % 16)).max(1));
    let scattered = Case { symbol, contract, verdict, launch };
    let capped = Case {
        symbol: "strided",
        contract: || contract().stride(Axis::X),
        verdict: Verdict::Repaired,
        launch: |n| (items(SIZES + n).block(256).policy(GridPolicy::Fill), SIZES + n),
    };
    let split = |n: u32| (u64::from(1 + n % 256), 1 + n / 256);
    let launch = |n| (Request::for_grid(split(n).0).block(128), split(n).1);
    let grid = Case { symbol: "rows", contract: Contract::new, verdict, launch };
    let launch = |n| (Request::for_rows(split(n).0, split(n).1.into()), split(n).1);
    let rows = Case { symbol: "rows", contract: any, verdict, launch };
    // Elsewhere the compiler knows all but the sizes, as it does at most call sites.
    let launch = |n| black_box((stated.launch)(n));
    let opaque = Case { symbol, contract: || black_box(contract()), verdict, launch };

    println!("\nHost time of a launch over a raw one: medians of {ROUNDS} rounds of {LAUNCHES}");
    println!("  {:<38}{}", "", WAYS.map(|way| format!("{way:>10}")).concat());
    bench.time("a stated block", LevelFilter::Off, stated)?;
    bench.time("a stated grid, and an index × argument", LevelFilter::Off, grid)?;
    bench.time("an open block", LevelFilter::Off, open)?;
    bench.time("an open block, sizes of any magnitude", LevelFilter::Off, scattered)?;
    bench.time("an open block, rows × their length", LevelFilter::Off, rows)?;
    bench.time("a clamped block", LevelFilter::Off, clamped)?;
    bench.time("a capped grid", LevelFilter::Off, capped)?;
    bench.time("nothing known to the compiler", LevelFilter::Off, opaque)?;
    bench.time("a logger at info", LevelFilter::Info, stated)?;
    bench.time("a logger at warn, a clamped block", LevelFilter::Warn, clamped)?;
    bench.time("a logger at trace: a line each", LevelFilter::Trace, stated)?;
    bench.time("a logger at info, clamped: two lines", LevelFilter::Info, clamped)
}

/// What one round launches.
struct Round {
    numbers: Vec<u32>,
    plans: Vec<Plan>,
    configs: Vec<LaunchConfig>,
}

impl Bench<'_> {
    fn time<C, F>(&mut self, name: &str, level: LevelFilter, case: Case<C, F>) -> Result<()>
    where
        C: Fn() -> Contract,
        F: Fn(u32) -> (Request, u32) + Copy,
    {
        if !name.contains(self.only) {
            return Ok(());
        }
        let function = self.module.load_function(case.symbol)?;
        let kernel = self.stream.declare(&function, (case.contract)())?;
        let mut numbers = Vec::from_iter(1..=SIZES);
        fastrand::Rng::with_seed(1).shuffle(&mut numbers);
        let mut times = WAYS.map(|_| Vec::new());
        for (turn, numbers) in numbers.chunks(LAUNCHES).take(ROUNDS).enumerate() {
            let round = Round::new(numbers, &kernel, &case)?;
            for way in (0..WAYS.len()).map(|step| (step + turn) % WAYS.len()) {
                log::set_max_level(level);
                let start = Instant::now();
                // SAFETY: each kernel takes these arguments, and writes nothing while `x` is zero.
                unsafe {
                    match way {
                        0 | 1 => self.raw(&function, &round, &case),
                        2 => self.checked(&function, &round, &case),
                        3 => self.configured(&function, &round, &case),
                        4 => self.planned(&kernel, &round, &case),
                        _ => self.kept(&kernel, &round, &case),
                    }?;
                }
                times[way].push(start.elapsed().as_secs_f64() * 1e9 / LAUNCHES as f64);
                log::set_max_level(LevelFilter::Off);
                self.stream.synchronize()?;
            }
        }
        let (request, n) = (case.launch)(1000);
        let builder = self.stream.plan_builder(&kernel).arg(&mut self.y).arg(&self.x).arg(&n);
        // SAFETY: as above.
        if unsafe { builder.launch(request) }?.unchecked().contains(Rule::IndexWidth) {
            return Err(format!("{name}: the indices were not proved").into());
        }
        let ratios = times[1..].iter().map(|own| format!("{:>10.3}", ratio(own, &times[0])));
        println!("  {name:<38}{:>7.0} ns{}", median(times[0].clone()), String::from_iter(ratios));
        Ok(())
    }
}

impl Round {
    /// The plans come from the planner itself, so that no way has seen these sizes.
    fn new(
        numbers: &[u32],
        kernel: &DeclaredKernel,
        case: &Case<impl Fn() -> Contract, impl Fn(u32) -> (Request, u32)>,
    ) -> Result<Self> {
        let plan =
            |&number: &u32| kernel.planner().choose(kernel.variants((case.launch)(number).0));
        let plans = numbers.iter().map(plan).collect::<std::result::Result<Vec<_>, _>>()?;
        if plans.iter().any(|plan| plan.verdict() != case.verdict) {
            return Err(format!("not every plan is {:?}", case.verdict).into());
        }
        let config = |plan: &Plan| LaunchConfig {
            grid_dim: (plan.grid().x as u32, 1, 1),
            block_dim: (plan.block().x as u32, 1, 1),
            shared_mem_bytes: 0,
        };
        Ok(Self { numbers: numbers.to_vec(), configs: plans.iter().map(config).collect(), plans })
    }
}

/// Defines a way to launch a round.
macro_rules! way {
    ($name:ident: $subject:ty, |$self:ident, $kernel:ident, $round:ident[$at:ident], $case:ident, $request:pat, $n:ident| $body:expr) => {
        /// # Safety
        /// The kernel must be sound with the bench's buffers and the case's last argument.
        #[inline(never)]
        unsafe fn $name(
            &mut $self,
            $kernel: &$subject,
            $round: &Round,
            $case: &Case<impl Fn() -> Contract, impl Fn(u32) -> (Request, u32)>,
        ) -> Result<()> {
            for $at in 0..$round.numbers.len() {
                let ($request, $n) = ($case.launch)($round.numbers[$at]);
                // SAFETY: the caller's promise is the same.
                unsafe { $body }?;
            }
            Ok(())
        }
    };
}

impl Bench<'_> {
    way!(raw: CudaFunction, |self, function, round[at], case, _, n| {
        let mut builder = self.stream.launch_builder(function);
        builder.arg(&mut self.y).arg(&self.x).arg(&n).launch(round.configs[at])
    });

    way!(checked: CudaFunction, |self, function, round[at], case, _, n| {
        let mut builder = self.stream.fit_builder(function);
        builder.arg(&mut self.y).arg(&self.x).arg(&n).launch(round.configs[at])
    });

    way!(configured: CudaFunction, |self, function, round[at], case, request, n| {
        let config = self.stream.fit_config(function, (case.contract)(), request)?.ok_or("no config")?;
        let mut builder = self.stream.launch_builder(function);
        builder.arg(&mut self.y).arg(&self.x).arg(&n).launch(config)
    });

    way!(planned: DeclaredKernel, |self, kernel, round[at], case, request, n| {
        self.stream.plan_builder(kernel).arg(&mut self.y).arg(&self.x).arg(&n).launch(request)
    });

    way!(kept: DeclaredKernel, |self, kernel, round[at], case, _, n| {
        let builder = self.stream.plan_builder(kernel).arg(&mut self.y).arg(&self.x).arg(&n);
        builder.execute(&round.plans[at])
    });
}
