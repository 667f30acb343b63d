//! Axes that stride and near misses, each run with several grids.

use fastrand::Rng;
use warpfit_core::reading::{AxisUse, Outcome, Reading};

use crate::cases::{self, Case};
use crate::kernel::{self, Launch, Machine};
use crate::{seeds, sum_over};

fn all() -> impl Iterator<Item = Case> {
    cases::of(include_str!("strides.txt"))
}

/// Grids that differ on x alone, the first the largest.
fn launches(whole_warps: bool) -> impl Iterator<Item = [Launch; 4]> {
    let sizes =
        [(2, [17, 3, 1]), (4, [7, 2, 5]), (1, [80, 1, 2]), (1, [23, 4, 2]), (32, [70, 2, 3])];
    let sizes = sizes.into_iter().filter(move |(threads, _)| threads % 32 == 0 || !whole_warps);
    sizes.map(|(threads, values)| [9, 1, 2, 3].map(|blocks| Launch::new(blocks, threads, values)))
}

/// Pairs of launches with different results, each with whether either has a race.
fn changes(
    body: &str,
    launches: impl Iterator<Item = [Launch; 4]>,
) -> impl Iterator<Item = ([Launch; 2], bool)> {
    let machine = Machine::of(body);
    launches.flat_map(move |[whole, caps @ ..]| {
        let Some(memory) = machine.run(whole) else { return Vec::new() };
        let change = |cap| {
            let capped = machine.run(cap)?;
            capped.difference(&memory).map(|_| ([whole, cap], memory.has_race || capped.has_race))
        };
        caps.into_iter().filter_map(change).collect()
    })
}

fn label(reading: &Reading) -> &'static str {
    let axis = &reading.axes[0];
    if axis.needs_whole_warps { "stride by warps" } else { axis.usage.name() }
}

#[test]
fn each_case_is_read_as_labelled_and_runs_so() {
    let [wrong] = sum_over(all(), |Case { text, expectations, body }| {
        let (expected, reading) = (expectations[0], kernel::read(&body));
        let is_run = !expectations.contains(&"not run");
        let change = is_run.then(|| changes(&body, launches(expected == "stride by warps")).next());
        let is_harmless = expected.starts_with("stride") || expectations.contains(&"no change");
        let is_wrong = label(&reading) != expected
            || change.is_some_and(|change| change.is_none() != is_harmless);
        if is_wrong {
            eprintln!("{text}\nis read as {}, and changes: {change:?}\n", label(&reading));
        }
        [is_wrong.into()]
    });
    assert_eq!(wrong, 0);
}

/// Words that may stand for each other.
const KINDS: [&str; 6] = [
    "%first %all %block %blocks %thread %threads %n %a 0 1 2 3 4 -1",
    "add.s32 sub.s32 mul.lo.s32 min.s32 max.s32 and.b32 or.b32 xor.b32",
    "setp.lt.s32 setp.le.s32 setp.gt.s32 setp.ge.s32 setp.ne.s32 setp.eq.s32",
    "@%p @!%p",
    "@%q @!%q",
    "and.pred or.pred",
];

/// The body with one word changed. A register that is read may become one that is always set.
fn neighbour(body: &str, rng: &mut Rng) -> String {
    let mut words = Vec::from_iter(body.split_inclusive([' ', '\n', ',', ';', '[', ']', '}']));
    loop {
        let at = rng.usize(2..words.len());
        let (word, end) = words[at].split_at(words[at].len() - 1);
        let is_read = words[at - 2].ends_with(',') || end == "]";
        let is_index = is_read && word.starts_with('%') && !word.ends_with("64");
        let kind = KINDS.iter().find(|kind| kind.split(' ').any(|own| own == word));
        let is_predicate = word.starts_with("%p") || word.starts_with("%q");
        if let Some(kind) = kind.or((is_index && !is_predicate).then_some(&KINDS[0])) {
            let other = rng.choice(Vec::from_iter(kind.split(' '))).unwrap().to_owned() + end;
            words[at] = &other;
            return words.concat();
        }
    }
}

#[test]
fn a_neighbour_of_a_stride_is_believed_only_if_it_strides() {
    // The interpreter sees races in global memory alone.
    let is_plain = |case: &Case| {
        case.expectations == ["stride"]
            && !["tile", "shfl"].iter().any(|own| case.body.contains(own))
    };
    let bodies = Vec::from_iter(all().filter(is_plain).map(|case| case.body));
    let [believed] = sum_over(seeds(1500), |seed| {
        let mut rng = Rng::with_seed(seed);
        let body = neighbour(rng.choice(&bodies).unwrap(), &mut rng);
        let reading = kernel::read(&body);
        if reading.axes[0].usage != AxisUse::Stride {
            return [0];
        }
        let indices = reading.indices.unwrap();
        let wraps = |launch: &Launch| matches!(launch.judge(&*indices), Outcome::Wraps(_));
        let change = changes(&body, launches(reading.axes[0].needs_whole_warps).take(2))
            .find(|(pair, has_race)| !has_race && !pair.iter().any(wraps));
        assert!(change.is_none(), "{body}\n{change:?}");
        [1]
    });
    assert!(believed >= seeds(1500).count() / 5, "{believed}");
}
