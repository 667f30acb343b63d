//! Executes each kind of plan on a GPU, and verifies that every item is visited exactly once.

use warpfit::{
    Arg, Axis, BlockRule, Contract, DeclaredKernel, Dim3, Gpu, GridPolicy, IndexWidth, Lanes,
    Limits, Module, Plan, Request, Result, Source,
};

/// More than 32 bits can count, and not a multiple of any block.
const HUGE: u64 = (1 << 32) + 1_000_003;

/// The self-test's kernels.
pub fn source() -> Source {
    Source::new("selftest.cu", include_str!("../kernels/selftest.cu"))
}

/// What one case of the self-test did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// What the case shows.
    pub name: &'static str,
    /// The items to visit.
    pub items: u64,
    /// The plan that ran, or what went wrong.
    pub result: Result<Plan, String>,
}

struct Case {
    name: &'static str,
    kernel: DeclaredKernel,
    request: Request,
    /// Whether the plan is of the kind that the case is there to run.
    is_intended: fn(&Plan) -> bool,
    last_arg: LastArg,
}

#[derive(Clone, Copy)]
enum LastArg {
    None,
    SmemBytes,
    Counter,
}

/// Compiles the kernels. Each case runs when the iterator reaches it.
///
/// # Errors
/// The kernels do not compile or load.
pub fn run(gpu: &Gpu) -> Result<impl Iterator<Item = Outcome>> {
    let module = gpu.compile(&source())?;
    let count = module.declare("count", per_thread().stride(Axis::X))?;
    Ok(cases(gpu, &module)?.into_iter().map(move |case| {
        let size = case.request.items.unwrap_or(Dim3::ONE);
        Outcome {
            name: case.name,
            items: size.x * size.y,
            result: verify(gpu, &count, &case, size),
        }
    }))
}

fn per_thread() -> Contract {
    Contract::new()
        .items_per_thread(1)
        .block(BlockRule::AnyWarps)
        .index_width(IndexWidth::U64)
        .lanes(Lanes::Any)
}

fn cases(gpu: &Gpu, module: &Module) -> Result<Vec<Case>> {
    let direct = module.declare("direct", per_thread())?;
    let strided = module.declare("strided", per_thread().stride(Axis::X).stride(Axis::Y))?;
    let sliced = module.declare("sliced", per_thread().offset(Axis::X).offset(Axis::Y))?;
    let twin = direct.clone().or(strided.clone())?;
    let reducing = module.declare("reducing", per_thread())?;
    let staging = module.declare("staging", per_thread())?;

    let toy = |limits: &mut Limits| limits.max_grid = Dim3::new(7, 3, 1);
    let hip_cap = |limits: &mut Limits| limits.max_threads_per_axis = Some(u32::MAX.into());
    let limits = gpu.device().limits();
    let line = Request::for_items(100_003);
    let plane = Request::for_items([5_003, 11]).block(128);
    let huge = Request::for_items(HUGE).block(256);

    let case = |name, kernel, request, is_intended| Case {
        name,
        kernel,
        request,
        is_intended,
        last_arg: LastArg::None,
    };
    let unchanged: fn(&Plan) -> bool = |plan| plan.adjustments().is_empty();
    let adjusted: fn(&Plan) -> bool =
        |plan| plan.launch_count() == 1 && !plan.adjustments().is_empty();
    let switched: fn(&Plan) -> bool = |plan| plan.variant() == 1;
    let in_slices: fn(&Plan) -> bool = |plan| plan.launch_count() > 1;
    let mut cases = vec![
        case("direct, with the planner's block", twin.clone(), line, unchanged),
        case("direct, with 64 warps clamped", direct, line.num_warps(64), adjusted),
        case("reductions over 3 warps", reducing.clone(), line.num_warps(3), unchanged),
        case("reductions over the largest block", reducing, line.block(4096), adjusted),
        case("strided, under toy limits", strided.lowered(toy)?, plane, adjusted),
        case("twin, under toy limits", twin.lowered(toy)?, plane, switched),
        case("sliced, under toy limits", sliced.lowered(toy)?, plane, in_slices),
        case(
            "sliced, with 200,000 on y",
            sliced.clone(),
            Request::for_items([70, 200_000]),
            in_slices,
        ),
        case("twin, past 2^32 threads", twin.lowered(hip_cap)?, huge, switched),
        case("sliced, past 2^32 threads", sliced.lowered(hip_cap)?, huge, in_slices),
        Case {
            last_arg: LastArg::SmemBytes,
            ..case(
                "all of the shared memory",
                staging,
                line.smem(limits.max_smem_per_block),
                unchanged,
            )
        },
    ];
    if limits.cooperative_threads_per_sm != 0 {
        let waiting = module.declare("waiting", per_thread().stride(Axis::X).cooperative())?;
        let request = Request::for_items(10_000_019).block(256);
        cases.push(Case {
            last_arg: LastArg::Counter,
            ..case("cooperative, reduced to what is resident", waiting, request, adjusted)
        });
    }
    Ok(cases)
}

fn verify(gpu: &Gpu, count: &DeclaredKernel, case: &Case, size: Dim3) -> Result<Plan, String> {
    let (plan, [visited, repeated]) =
        execute(gpu, count, case, size).map_err(|error| error.to_string())?;
    if !(case.is_intended)(&plan) {
        return Err(format!("the plan is not of the intended kind: {:?}", plan.adjustments()));
    }
    let items = size.x * size.y;
    if visited != items || repeated != 0 {
        return Err(format!("{visited} of {items} items were visited, with {repeated} repeats"));
    }
    Ok(plan)
}

/// Returns the plan, the items visited and the repeated visits.
fn execute(gpu: &Gpu, count: &DeclaredKernel, case: &Case, size: Dim3) -> Result<(Plan, [u64; 2])> {
    let words = (size.x * size.y).div_ceil(32);
    let (bits, tally, counter) =
        (gpu.zeros::<u32>(words as usize)?, gpu.zeros::<[u64; 2]>(1)?, gpu.zeros::<u32>(1)?);
    let plan = case.kernel.plan(case.request)?;
    let smem = plan.smem();
    let mut args: Vec<&dyn Arg> = vec![&bits, &tally, &size.x, &size.y];
    match case.last_arg {
        LastArg::None => {}
        LastArg::SmemBytes => args.push(&smem),
        LastArg::Counter => args.push(&counter),
    }
    // SAFETY: the arguments are those of kernels/selftest.cu, which touches a bit for each item,
    // two tallies and one counter.
    unsafe {
        gpu.execute(&case.kernel, &plan, &args)?;
        gpu.launch(
            count,
            Request::for_items(words).policy(GridPolicy::Fill),
            &[&bits, &tally, &words],
        )?;
    }
    Ok((plan, tally.to_vec()?[0]))
}
