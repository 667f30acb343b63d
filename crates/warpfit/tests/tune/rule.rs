//! Between tuned shapes, the table against its author's rule.

use warpfit::tune::{Estimate, Lookup, Origin};

use super::*;

const TILES: [u64; 3] = [16, 64, 256];

/// The tiles that the busiest of 8 SMs takes.
fn turns([rows, _]: [u64; 2], variant: usize) -> u64 {
    rows.div_ceil(TILES[variant]).div_ceil(8)
}

fn true_time(shape: [u64; 2], variant: usize) -> u64 {
    5 + turns(shape, variant) * (TILES[variant] + 60) * shape[1]
}

/// It knows nothing of a tile's fixed cost, so it takes tiles that are too small.
fn rough_rule(shape: [u64; 2], variant: usize) -> Option<Estimate> {
    let turns = turns(shape, variant) as f64;
    Some(Estimate::new(turns * TILES[variant] as f64).terms([turns * shape[1] as f64]))
}

fn tuned(shapes: impl IntoIterator<Item = [u64; 2]>) -> Table {
    table_of(
        shapes.into_iter().map(|shape| (shape, [0, 1, 2].map(|variant| true_time(shape, variant)))),
    )
}

fn grid() -> Table {
    tuned((5..15).flat_map(|power| [1, 4, 16].map(|columns| [1 << power, columns])))
}

fn between() -> impl Iterator<Item = [u64; 2]> {
    (40..9000).step_by(37).map(|rows| [rows, 7])
}

/// The least speed of the first choice, as a share of the best.
fn worst(first: impl Fn([u64; 2]) -> usize) -> f64 {
    let best = |shape| (0..3).map(|variant| true_time(shape, variant)).min().unwrap_or(0);
    between()
        .map(|shape| best(shape) as f64 / true_time(shape, first(shape)) as f64)
        .fold(1.0, f64::min)
}

fn by(table: &Table, rule: fn([u64; 2], usize) -> Option<Estimate>) -> Lookup<2> {
    table.lookup_by(&device("h100"), &space(), rule)
}

#[test]
fn fitted_times_beat_both_the_rule_and_the_nearest_shape() {
    let (lookup, untuned) = (by(&grid(), rough_rule), by(&Table::new(), rough_rule));
    let first =
        |lookup: &Lookup<2>, shape| lookup.choose_by(shape, |at| rough_rule(shape, at)).order()[0];
    assert!(worst(|shape| first(&lookup, shape)) > 0.97);
    assert!(worst(|shape| first(&untuned, shape)) < 0.5);
    assert!(worst(|shape| lookup.choose(shape).order()[0]) < 0.9);

    let origin = |shape| lookup.choose_by(shape, |at| rough_rule(shape, at)).origin();
    assert_eq!(
        [[4096, 4], [6000, 7], [40, 7]].map(origin),
        [Origin::Tuned, Origin::Fitted, Origin::AuthorRule]
    );
}

#[test]
fn a_rule_that_is_right_stands_against_terms_that_mislead() {
    let rule = |shape, variant| {
        Some(Estimate::new(true_time(shape, variant) as f64).terms([shape[1] as f64]))
    };
    let lookup = by(&grid(), rule);
    assert_eq!(worst(|shape| lookup.choose_by(shape, |at| rule(shape, at)).order()[0]), 1.0);
}

#[test]
fn shapes_that_never_varied_a_term_decide_nothing_where_it_does() {
    let rule = |shape: [u64; 2], variant| {
        let turns = turns(shape, variant) as f64;
        rough_rule(shape, variant).map(|rough| rough.terms([turns, turns * shape[1] as f64]))
    };
    let lookup = by(&tuned((5..15).map(|power| [1 << power, 4])), rule);
    let origin = |shape| lookup.choose_by(shape, |at| rule(shape, at)).origin();
    assert_eq!([[6000, 4], [6000, 400]].map(origin), [Origin::Fitted, Origin::AuthorRule]);
}

#[test]
fn a_variant_that_cannot_run_or_was_wrong_never_leads() {
    let mut table = Table::new();
    let outcomes = [
        (SMALL, Outcome::Dropped("too large".into())),
        (WIDE, Outcome::Wrong("off".into())),
        (LARGE, timed(9)),
    ];
    table.record(&device("h100"), &space(), [8, 8], outcomes).unwrap();
    let lookup = by(&table, rough_rule);
    assert_eq!(lookup.choose_by([99, 99], |at| rough_rule([99, 99], at)).order(), [LARGE, SMALL]);
}

#[test]
fn estimates_that_make_no_sense_leave_a_whole_order() {
    for bad in [f64::NAN, f64::INFINITY, -1.0, 0.0, f64::MAX] {
        let rule = |_, _| Some(Estimate::new(bad).terms([bad, 1.0]));
        let lookup = grid().lookup_by(&device("h100"), &space(), rule);
        assert_eq!(lookup.choose_by([u64::MAX, 0], |at| rule([0, 0], at)).order().len(), 3);
    }
}

#[test]
fn without_a_rule_the_authors_first_stands_where_winners_do_not_carry_over() {
    // Up to 2^10 rows the winner changes from each shape to the next, and from there on it stays.
    let times = |power: u32| {
        if power <= 10 && power.is_multiple_of(2) {
            [102, 100, 200]
        } else if power <= 10 {
            [102, 200, 100]
        } else {
            [200, 200, 100]
        }
    };
    let table = table_of((3..24).map(|power| ([1 << power, 64], times(power))));
    let lookup = table.lookup(&device("h100"), &space());
    let first = |rows| (lookup.choose([rows, 64]).order()[0], lookup.choose([rows, 64]).origin());
    assert_eq!(
        [64, 70, 700_000].map(first),
        [(WIDE, Origin::Tuned), (SMALL, Origin::AuthorRule), (LARGE, Origin::Nearest)]
    );
}
