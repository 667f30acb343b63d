//! Executes each kind of plan on a GPU, and verifies that every item is visited exactly once.

mod cases;

use cases::{CASES, Case, LastArg, Rig, Trial};
use warpfit::{Arg, DeclaredKernel, Dim3, Gpu, GridPolicy, Plan, Request, Result, Source};

/// The most items of a small case.
const SMALL: u64 = 1 << 20;

/// The self-test's portable kernels.
pub fn source() -> Source {
    Source::new("selftest.cu", include_str!("../kernels/selftest.cu"))
}

/// Its kernels in plain CUDA, which need 32 lanes.
#[doc(hidden)]
pub fn cuda_source() -> Source {
    Source::new("selftest_cuda.cu", include_str!("../kernels/selftest_cuda.cu")).cuda_on_amd()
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

/// The name of each case, in order, and whether it is small: at most 2^20 items.
#[doc(hidden)]
pub fn cases() -> impl Iterator<Item = (&'static str, bool)> {
    CASES.iter().map(|case| (case.name, case.size[0] * case.size[1] <= SMALL))
}

/// Compiles the kernels. Each case runs when the iterator reaches it.
///
/// # Errors
/// The kernels do not compile or load.
pub fn run(gpu: &Gpu) -> Result<impl Iterator<Item = Outcome>> {
    run_chosen(gpu, |_| true)
}

/// As [`run`], for the cases whose names are `chosen`. That is asked just before each would start.
/// A case that this GPU cannot run gives no outcome.
///
/// # Errors
/// As there.
#[doc(hidden)]
pub fn run_chosen(
    gpu: &Gpu,
    mut chosen: impl FnMut(&'static str) -> bool,
) -> Result<impl Iterator<Item = Outcome>> {
    let rig = Rig::new(gpu)?;
    let count = rig.count()?;
    Ok(CASES.iter().filter(move |case| chosen(case.name)).filter_map(move |case| {
        let trial = (case.prepare)(&rig, Request::for_items(case.size)).transpose()?;
        let trial = trial.map_err(|error| error.to_string());
        let result = trial.and_then(|trial| verify(gpu, &count, case, &trial));
        Some(Outcome { name: case.name, items: case.size[0] * case.size[1], result })
    }))
}

fn verify(gpu: &Gpu, count: &DeclaredKernel, case: &Case, trial: &Trial) -> Result<Plan, String> {
    let size = Dim3::from(case.size);
    let (plan, [visited, repeated]) =
        execute(gpu, count, trial, size).map_err(|error| error.to_string())?;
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
fn execute(
    gpu: &Gpu,
    count: &DeclaredKernel,
    trial: &Trial,
    size: Dim3,
) -> Result<(Plan, [u64; 2])> {
    let words = (size.x * size.y).div_ceil(32);
    let (bits, tally, counter) =
        (gpu.zeros::<u32>(words as usize)?, gpu.zeros::<[u64; 2]>(1)?, gpu.zeros::<u32>(1)?);
    let plan = trial.kernel.plan(trial.request)?;
    let smem = plan.smem();
    let mut args: Vec<&dyn Arg> = vec![&bits, &tally, &size.x, &size.y];
    match trial.last_arg {
        LastArg::None => {}
        LastArg::SmemBytes => args.push(&smem),
        LastArg::Counter => args.push(&counter),
    }
    // SAFETY: the arguments are those of the self-test's kernels, which touch a bit for each item,
    // two tallies and one counter.
    unsafe {
        gpu.execute(&trial.kernel, &plan, &args)?;
        gpu.launch(
            count,
            Request::for_items(words).policy(GridPolicy::Fill),
            &[&bits, &tally, &words],
        )?;
    }
    Ok((plan, tally.to_vec()?[0]))
}
