//! The choice at run time.

use proptest::prelude::*;
use warpfit::tune::Origin;
use warpfit::{Contract, Error, Facts, Kernel, LaunchPlanner, Request};

use super::*;

#[test]
fn a_choice_says_where_it_comes_from() {
    let lookup = table_of([([64, 4096], [3, 1, 2])]).lookup(&device("h100"), &space());
    for (shape, origin, text) in [
        ([64, 4096], Origin::Tuned, "tuned at 64x4096"),
        ([60, 4000], Origin::Tuned, "tuned at 64x4096"),
        ([65, 4096], Origin::Nearest, "from the nearest tuned shape, 64x4096"),
        ([0, u64::MAX], Origin::Nearest, "from the nearest tuned shape, 64x4096"),
    ] {
        let choice = lookup.choose(shape);
        assert_eq!((choice.origin(), &*choice.to_string()), (origin, text));
        assert_eq!(choice.order(), [WIDE, LARGE, SMALL]);
    }
}

#[test]
fn nearness_goes_by_each_dimension_and_not_by_the_element_count() {
    let table = table_of([([1, 4096], [2, 1, 3]), ([128, 128], [3, 2, 1])]);
    let lookup = table.lookup(&device("h100"), &space());
    assert_eq!(lookup.choose([64, 64]).order()[0], LARGE);
    assert_eq!(lookup.choose([2, 8192]).order()[0], WIDE);
}

#[test]
fn halfway_between_two_shapes_the_larger_decides() {
    let table = table_of([([16, 64], [1, 2, 3]), ([64, 64], [3, 2, 1])]);
    let lookup = table.lookup(&device("h100"), &space());
    assert_eq!(
        [20, 28, 32].map(|rows| lookup.choose([rows, 64]).order()[0]),
        [SMALL, LARGE, LARGE]
    );
}

#[test]
fn beside_a_tuned_shape_its_neighbours_settle_a_near_tie_and_nothing_else() {
    let table = table_of([([64, 64], [100, 102, 110]), ([256, 64], [900, 300, 100])]);
    let lookup = table.lookup(&device("h100"), &space());
    assert_eq!(lookup.choose([64, 64]).order(), [SMALL, WIDE, LARGE]);
    assert_eq!(lookup.choose([70, 64]).order(), [WIDE, SMALL, LARGE]);
}

#[test]
fn another_device_or_source_gets_the_authors_order_and_the_reason() {
    let table = table_of([([64, 64], [3, 2, 1])]);
    for (name, space, why) in [
        ("h200", space(), "`gemm` has not been tuned on NVIDIA H200"),
        ("h100 pcie", space(), "`gemm` has not been tuned on NVIDIA H100 PCIe"),
        ("h100", space_of("edited"), "has changed since it was tuned on NVIDIA H100"),
    ] {
        let lookup = table.lookup(&device(name), &space);
        let choice = lookup.choose([64, 64]);
        assert_eq!((choice.origin(), choice.tuned_shape()), (Origin::AuthorOrder, None));
        assert_eq!(choice.order(), [SMALL, WIDE, LARGE]);
        assert!(choice.to_string().ends_with(why), "{choice}");
    }
}

#[test]
fn a_variant_that_was_wrong_anywhere_is_never_offered() {
    let mut table = table_of([([64, 64], [3, 2, 1])]);
    let wrong = |variant| (variant, Outcome::Wrong("it differs".into()));
    table.record(&device("h100"), &space(), [7, 7], [wrong(LARGE)]).unwrap();
    let lookup = table.lookup(&device("h100"), &space());
    assert_eq!(lookup.choose([64, 64]).order(), [WIDE, SMALL]);
    assert_eq!(lookup.choose([7, 7]).origin(), Origin::Nearest);

    table.record(&device("h100"), &space(), [7, 7], [wrong(SMALL), wrong(WIDE)]).unwrap();
    let error = table.lookup(&device("h100"), &space()).choose([64, 64]).first_fit(Ok).unwrap_err();
    assert!(error.to_string().contains("every variant as wrong"), "{error}");
}

#[test]
fn a_winner_that_does_not_fit_the_real_shape_gives_way_to_the_runner_up() {
    let planner = LaunchPlanner::new(device("h100"));
    let kernel = Kernel::new("gemm", Facts::new(), Contract::new());
    let lookup = table_of([([64, 64], [1, 3, 2])]).lookup(planner.device(), &space());
    let fitting = |rows: u64| {
        lookup.choose([rows, 64]).first_fit(|variant| {
            let request = Request::for_grid([1, rows / [16, 16, 128][variant]]).block(128);
            let plan = planner.plan(&kernel, &request);
            plan.map(|_| variant).map_err(|cause| Error::invalid(format!("{variant}: {cause}")))
        })
    };
    assert_eq!(fitting(1 << 19).unwrap(), SMALL);
    assert_eq!(fitting(1 << 21).unwrap(), LARGE);
    assert!(fitting(1 << 30).unwrap_err().to_string().starts_with("0: error[grid-dim]"));
}

#[test]
fn a_missing_compiler_is_no_reason_to_try_the_next_variant() {
    let mut tried = 0;
    let result = Table::new().lookup(&device("h100"), &space()).choose([1, 1]).first_fit(|_| {
        tried += 1;
        Err::<(), _>(Error::Unavailable("no compiler".into()))
    });
    assert!(matches!((result, tried), (Err(Error::Unavailable(_)), 1)));
}

proptest! {
    #[test]
    fn every_tuned_shape_gets_its_own_winner(
        runs in prop::collection::btree_map([0..80_u64, 0..80_u64], [1..99_u64, 1..99, 1..99], 1..60),
    ) {
        let lookup = table_of(runs.clone()).lookup(&device("h100"), &space());
        for (shape, times) in runs {
            let choice = lookup.choose(shape);
            prop_assert_eq!((choice.origin(), choice.tuned_shape()), (Origin::Tuned, Some(&shape[..])));
            prop_assert!(choice.order().is_sorted_by_key(|&variant| times[variant]));
        }
    }
}

#[test]
fn a_choice_does_not_depend_on_what_was_asked_before() {
    let table = table_of((0..64).map(|at| ([1 << (at / 8 * 5), 1 << (at % 8 * 5)], [1, 2, 3])));
    let sizes = || (0..160).map(|quarter| (f64::from(quarter) / 4.0).exp2() as u64);
    let shapes: Vec<_> = sizes().flat_map(|a| sizes().map(move |b| [a, b])).collect();
    let [forward, backward] = [(); 2].map(|()| table.lookup(&device("h100"), &space()));
    let expected: Vec<_> =
        shapes.iter().map(|&shape| forward.choose(shape).tuned_shape()).collect();
    for (&shape, expected) in shapes.iter().zip(expected).rev() {
        assert_eq!(backward.choose(shape).tuned_shape(), expected, "{shape:?}");
    }
}
