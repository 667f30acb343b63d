//! What is compiled, what is chosen, and what a seed saves.

use crate::tests::fake::Fake;
use crate::tune::{Candidate, Estimate, Origin, Space, Table, Trial, TunedKernel, Tuner};
use crate::{Contract, Device, Error, Gpu, Kernel, LaunchPlanner, Request, Result, Rule, Source};

/// `code` is the microseconds that it takes, then its registers.
fn candidate(name: &str, code: &str, warps: u64, smem: u64) -> Candidate<1> {
    let contract = Contract::new().items_per_block(1);
    let request = move |[n]: [u64; 1]| Request::for_items(n).num_warps(warps).smem(smem);
    Candidate::new(name, Source::new("k.cu", code), contract, request)
}

fn kernel(gpu: &Gpu, candidates: impl IntoIterator<Item = Candidate<1>>) -> TunedKernel<1> {
    TunedKernel::new(gpu, "k", ["n"], candidates).unwrap()
}

fn tune(tuner: Tuner, kernel: &TunedKernel<1>) -> Result<Table> {
    let mut tuner = tuner.on_progress(|_| {});
    // SAFETY: nothing runs.
    let launch = |variant, _: &mut ()| unsafe { kernel.launch_variant(variant, [64], &[]) };
    tuner.tune(kernel, Trial::new([64], &mut (), launch))?;
    Ok(tuner.table().clone())
}

fn outcomes(table: &Table) -> Vec<String> {
    let outcomes = table.entries().flat_map(|entry| entry.outcomes());
    outcomes.map(|(name, outcome)| format!("{name} {outcome}")).collect()
}

fn compiled(fake: &Fake) -> Vec<String> {
    let mut sources = fake.state().compiled.clone();
    sources.sort();
    sources
}

#[test]
fn misfits_are_dropped_as_early_as_they_can_be_known() {
    let (fake, gpu) = Fake::gpu("rtx3090");
    let kernel = kernel(
        &gpu,
        [
            candidate("8 stages", "1 32", 4, 131_072),
            candidate("odd", "2 32", 4, 0).needs("an odd n", |[n]| n % 2 == 1),
            candidate("broken", "oops", 4, 0),
            candidate("32 warps", "3 200", 32, 0),
            candidate("4 warps", "3 200", 4, 0),
        ],
    );
    let found = outcomes(&tune(Tuner::new(&gpu), &kernel).unwrap());
    assert_eq!(compiled(&fake), ["3 200", "oops"], "once each, and only what might fit");
    assert_eq!(found[0], "4 warps 3.0µs");
    for (name, cause) in [
        ("8 stages", "101,376"),
        ("odd", "it needs an odd n"),
        ("broken", "it does not compile: error: oops"),
        ("32 warps", "registers"),
    ] {
        let says =
            |line: &String| line.starts_with(&format!("{name} dropped")) && line.contains(cause);
        assert!(found.iter().any(says), "{name} in {found:#?}");
    }
}

#[test]
fn a_launch_takes_the_winner_or_the_runner_up_and_never_times() {
    let (fake, gpu) = Fake::gpu("h100");
    let candidates = || {
        let fast = candidate("fast", "1 32", 4, 0).needs("an even n", |[n]| n % 2 == 0);
        [candidate("slow", "9 32", 4, 0), candidate("second", "2 32", 4, 0), fast]
    };
    let untuned = kernel(&gpu, candidates());
    let first = untuned.plan([64]).unwrap().to_string();
    assert_eq!(first, "`slow`, in the author's order: `k` has not been tuned on NVIDIA H100");
    assert_eq!(compiled(&fake), ["9 32"]);
    let table = tune(Tuner::new(&gpu), &untuned).unwrap();

    let (fake, gpu) = Fake::gpu("h100");
    fake.state().capturing = true;
    let tuned = kernel(&gpu, candidates()).tuned(&table.to_string().parse().unwrap());
    // SAFETY: nothing runs.
    let launch = |n| unsafe { tuned.launch([n], &[]) }.unwrap();
    assert_eq!(launch(64).to_string(), "`fast`, tuned at 64");
    assert_eq!(
        launch(63).to_string(),
        "`second`, tuned at 64; passed over `fast`: it needs an even n"
    );
    assert_eq!((launch(1000).variant, launch(1000).choice.origin()), (2, Origin::Nearest));
    assert!(launch(0).plan.is_empty());
    assert_eq!(compiled(&fake), ["1 32", "2 32"]);
    assert_eq!(fake.state().timings, 0);
}

#[test]
fn a_refusal_has_the_violations_of_every_variant_and_the_call_site() {
    let (_, gpu) = Fake::gpu("h100");
    let kernel = kernel(&gpu, [candidate("a", "1 32", 4, 1 << 20), candidate("b", "1 255", 32, 0)]);
    let error = kernel.plan([1]).unwrap_err();
    let report = error.report().unwrap();
    assert!(report.breaks(Rule::SharedMemory) && report.breaks(Rule::Registers), "{error}");
    assert!(error.to_string().contains(file!()), "{error}");
    // SAFETY: nothing runs.
    assert!(unsafe { kernel.launch_variant(2, [1], &[]) }.is_err());
}

#[test]
fn a_source_that_does_not_compile_is_tried_once_and_a_missing_compiler_again() {
    let (fake, gpu) = Fake::gpu("h100");
    let kernel = kernel(&gpu, [candidate("a", "oops", 4, 0), candidate("b", "1 32", 4, 0)]);
    fake.state().lacks_compiler = true;
    assert!(matches!(kernel.plan([1]), Err(Error::Unavailable(_))));
    assert!(matches!(tune(Tuner::new(&gpu), &kernel), Err(Error::Unavailable(_))));
    fake.state().lacks_compiler = false;
    for _ in 0..3 {
        let chosen = kernel.plan([1]).unwrap();
        assert_eq!(chosen.passed_over[0].reason, "it does not compile: error: oops");
    }
    assert_eq!(compiled(&fake), ["1 32", "oops"]);
}

#[test]
fn a_cooperative_grid_is_left_to_the_compiled_kernel() {
    let (_, gpu) = Fake::gpu("h100");
    let request = |[n]: [u64; 1]| Request::for_grid(n).block(128);
    let only =
        Candidate::new("a", Source::new("k.cu", "1 32"), Contract::new().cooperative(), request);
    let kernel = kernel(&gpu, [only]);
    assert!(kernel.plan([132 * 4]).is_ok());
    assert!(kernel.plan([132 * 4 + 1]).unwrap_err().report().unwrap().breaks(Rule::Residency));
}

#[test]
fn variants_that_are_already_loaded_are_tuned_through_a_space() {
    let (_, gpu) = Fake::gpu("h100");
    let [slow, fast] = ["9 32", "1 255"].map(|code| {
        let module = gpu.compile(&Source::new("k.cu", code)).unwrap();
        module.declare(code, Contract::new()).unwrap()
    });
    let loaded = slow.or(fast).unwrap();
    let space = Space::new("k", ["threads"], loaded.kernels().map(Kernel::name)).unwrap();
    let plan = |variant, threads: u64| {
        loaded.choose(loaded.variants(Request::for_grid(1).block(threads)).nth(variant))
    };

    // SAFETY: nothing runs.
    let launch = |variant, _: &mut ()| unsafe { gpu.execute(&loaded, &plan(variant, 128)?, &[]) };
    let mut tuner = Tuner::new(&gpu).on_progress(|_| {});
    tuner.tune(&space, Trial::new([128], &mut (), launch)).unwrap();
    let lookup = tuner.table().lookup(gpu.device(), &space);
    let taken = |threads| {
        lookup.choose([threads]).first_fit(|variant| plan(variant, threads).map(|_| variant))
    };
    assert_eq!([128, 1024].map(|threads| taken(threads).unwrap()), [1, 0]);
}

#[test]
fn an_extra_target_must_suit_some_variant_and_changes_no_choice() {
    let [h100, mi300x] = ["h100", "mi300x"].map(|name| Device::named(name).unwrap());
    let (_, gpu) = Fake::planned_by(LaunchPlanner::new(h100).also(mi300x));
    let deep = || candidate("8 stages", "1 32", 4, 131_072);
    let both = kernel(&gpu, [deep(), candidate("4 stages", "2 32", 4, 65_536)]);
    assert_eq!(both.plan([64]).unwrap().variant, 0);
    assert_eq!(
        outcomes(&tune(Tuner::new(&gpu), &both).unwrap()),
        ["8 stages 1.0µs", "4 stages 2.0µs"]
    );
    let error = kernel(&gpu, [deep()]).plan([64]).unwrap_err();
    assert!(error.to_string().contains("MI300X"), "{error}");
}

#[test]
fn an_h100s_table_seeds_an_mi300x_with_the_best_that_fit_there() {
    let candidates = |third: &str| {
        vec![
            candidate("slowest", "9 32", 4, 0),
            candidate("8 stages", "1 32", 4, 131_072),
            candidate("32 warps", "2 32", 32, 0),
            candidate("third", third, 4, 0),
            candidate("fourth", "4 32", 4, 65_536),
            candidate("fifth", "5 32", 4, 0),
        ]
    };
    let (_, h100) = Fake::gpu("h100");
    let table = tune(Tuner::new(&h100), &kernel(&h100, candidates("3 32"))).unwrap();

    let (fake, mi300x) = Fake::gpu("mi300x");
    let seeded = || Tuner::new(&mi300x).seed(&table, 2);
    let found = outcomes(&tune(seeded(), &kernel(&mi300x, candidates("3 32"))).unwrap());
    assert_eq!(compiled(&fake), ["3 32", "4 32"]);
    assert_eq!(found[..2], ["third 3.0µs", "fourth 4.0µs"]);
    assert!(
        found.len() == 4 && found[2..].iter().all(|line| line.contains("dropped")),
        "{found:?}"
    );

    // A seed that fails there makes room for the next, and a new variant is always tried.
    let changed = candidates("oops").into_iter().chain([candidate("new", "7 32", 4, 0)]);
    let found = outcomes(&tune(seeded(), &kernel(&mi300x, changed)).unwrap());
    assert_eq!(found[..3], ["fourth 4.0µs", "fifth 5.0µs", "new 7.0µs"]);

    // A device's own results are no seed.
    let again = tune(Tuner::new(&h100).seed(&table, 1), &kernel(&h100, candidates("3 32")));
    assert_eq!(outcomes(&again.unwrap()), outcomes(&table));
}

#[test]
fn estimates_replace_the_order_of_the_candidates() {
    let (_, gpu) = Fake::gpu("h100");
    let small = candidate("small", "1 32", 4, 0).estimate(|[n]| Estimate::new(n as f64));
    let large = candidate("large", "2 32", 4, 0).estimate(|_| Estimate::new(500.0));
    let kernel = kernel(&gpu, [large.needs("an even n", |[n]| n % 2 == 0), small]);
    let kernel = {
        let table = tune(Tuner::new(&gpu), &kernel).unwrap();
        kernel.tuned(&table)
    };
    let chosen = [64, 300, 1000, 1001].map(|n| kernel.plan([n]).unwrap());
    assert_eq!(
        chosen.each_ref().map(|chosen| chosen.kernel.name()),
        ["small", "small", "large", "small"]
    );
    assert_eq!((chosen[2].choice.origin(), chosen[3].passed_over.len()), (Origin::AuthorRule, 0));
}
