//! Way B: a config for the caller to launch, from each thread's memory where it has one.

use std::cell::RefCell;

use log::Level;
use warpfit_core::memo::{Form, Memo, Recalled, Survey, contract_word};
use warpfit_core::reading::{Outcome, Sizes};
use warpfit_core::{Contract, InvalidInput, Kernel, LaunchPlanner, PlainLaunch, Plan, Request};

use crate::passed::{Key, Shape};
use crate::runtime::{Function, narrow};
use crate::wrap::{Site, record, with_driver_residency};
use crate::{Error, Result, doubts, hooks, indices, local, values};

/// A function under a contract, and what its plans log.
struct Note {
    key: Key,
    contract_word: u64,
    /// Below this level they log nothing.
    level: Level,
    /// Apart, since a recall does not read it.
    kernel: Box<Kernel>,
}

thread_local! {
    static CONFIGS: RefCell<Memo<Note>> = const { RefCell::new(Memo::new()) };
}

#[inline(always)]
fn shape_of((plan, note): (Recalled, &Note), site: Site) -> Shape {
    if note.level <= log::max_level() {
        log(plan, note, site);
    }
    let PlainLaunch { grid, block, smem } = plan.sizes();
    Shape { grid: grid.into(), block: block.into(), smem }
}

#[cold]
#[inline(never)]
fn log(plan: Recalled, note: &Note, site: Site) {
    doubts::log_recalled(note.kernel.name(), site, plan, false);
}

/// What [`plan`] would give for the function of `key`, if this thread has lately planned its like.
#[inline(always)]
pub fn recall(key: Key, contract: &Contract, request: &Request, site: Site) -> Option<Shape> {
    let word = contract_word(contract);
    // SAFETY: it is dropped here.
    let memo = unsafe { local::borrow(&CONFIGS) }.filter(|_| word != 0)?;
    let is_its = |note: &Note| note.key == key && note.contract_word == word;
    Some(shape_of(memo.recall(key.number(), Form::of(request), request, is_its)?, site))
}

/// The same from all that this thread remembers, and for any contract.
pub fn search(key: Key, contract: &Contract, request: &Request, site: Site) -> Option<Shape> {
    // SAFETY: it is dropped here.
    let memo = unsafe { local::borrow(&CONFIGS) }?;
    let is_its = |note: &Note| note.key == key && note.kernel.contract() == contract;
    Some(shape_of(memo.search(key.number(), request, is_its)?, site))
}

/// Plans one launch that the caller makes, and makes its opt-in. `None` means nothing to launch.
/// The plan and its like are remembered under `key`, if the function has one.
pub fn plan(
    function: &(impl Function + ?Sized),
    key: Option<Key>,
    contract: Contract,
    request: &Request,
    site: Site,
) -> Result<Option<Shape>> {
    let mut planner = function.planner();
    let mut kernel = function.kernel().with_contract(contract);
    if contract.cooperative {
        kernel = with_driver_residency(function, planner, &kernel, request)?;
    }
    record(planner, &kernel, request, site)?;
    let unsliced;
    if contract.takes_slice() {
        unsliced = planner.clone().max_launches(1);
        planner = &unsliced;
    }
    let refused = |cause| Error::refused(kernel.name(), site, cause);
    let mut plan = planner.plan(&kernel, request).map_err(refused)?;
    // The arguments are not seen here, but the grid alone may decide.
    if indices::judge(planner, &kernel, (&plan).into(), &values::none, site)? {
        plan.settle_index_width();
    }
    doubts::log_plan(kernel.name(), site, &plan);
    let Some(launch) = plan.launches().next() else { return Ok(None) };
    if launch.cluster.is_some() && launch.cluster != kernel.facts().required_cluster {
        let problem =
            "a launch config cannot hold a cluster: declare the kernel, and launch its plans";
        return Err(refused(InvalidInput::new(problem).into()));
    }
    function.prepare(launch.smem)?;
    // A recording needs to see every launch, and the driver has a say in a cooperative one.
    if let Some(key) = key.filter(|_| hooks::recorder().is_none() && !contract.cooperative) {
        let most_smem = function.prepared_smem().max(launch.smem);
        remember(key, planner, &kernel, request, plan, most_smem);
    }
    let (grid, block) = (narrow(launch.grid).into(), narrow(launch.block).into());
    Ok(Some(Shape { grid, block, smem: launch.smem as u32 }))
}

/// The region stays within the opt-in that is made, and the grids whose indices are judged.
fn remember(
    key: Key,
    planner: &LaunchPlanner,
    kernel: &Kernel,
    request: &Request,
    plan: Plan,
    most_smem: u64,
) {
    _ = CONFIGS.try_with(|memo| {
        let mut memo = memo.try_borrow_mut().ok()?;
        memo.missed().then_some(())?;
        let (grid, block) = (plan.grid(), plan.block());
        let known = match kernel.reading_at_launch(grid, block, plan.allowed()) {
            Some(reading) => {
                let arguments = &values::of(reading, &values::none);
                Some(reading.quiet_around(Sizes { grid, block, arguments })?)
            }
            None => None,
        };
        let amend = &|mut plan: Plan| {
            if known.as_ref().is_some_and(|known| known.outcome == Outcome::Safe) {
                plan.settle_index_width();
            }
            let is_judged = known.as_ref().is_none_or(|known| known.holds_grid(plan.grid()));
            (is_judged && plan.smem() <= most_smem).then_some(plan)
        };
        let (contract_word, level) =
            (contract_word(kernel.contract()), doubts::level(kernel.name(), &plan));
        let note = Note { key, contract_word, level, kernel: Box::new(kernel.clone()) };
        memo.keep(key.number(), Survey { planner, kernel, request, amend }.region(plan), note);
        Some(())
    });
}
