//! The functions of `launcher/regions.h`, which is their safety contract.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use warpfit_backend::{Result, local};
use warpfit_core::memo::{Form, Memo, Recalled, Survey};

use crate::abi::{self, Outcome};
use crate::boundary::guard;
use crate::planner::Handle;
use crate::request::{Asked, sizes_of};

/// `warpfit_detail_answer`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Answer {
    note: *const c_void,
    verdict: c_int,
}

/// A subject, and the answer to the request that was surveyed.
struct Note {
    /// The serial, the place, and what [`sizes_of`] leaves out of a request, unread.
    subject: [u64; 4],
    answer: Answer,
    outcome: Outcome,
}

thread_local! {
    static REGIONS: RefCell<Memo<Note>> = const { RefCell::new(Memo::new()) };
}

#[inline(always)]
fn subject(serial: u64, place: u64, given: &abi::Request) -> [u64; 4] {
    [serial, place, given.allowed, given.policy.addr() as u64]
}

impl Note {
    #[inline(always)]
    fn is_for(&self, [serial, place, allowed, policy]: [u64; 4]) -> bool {
        let own = &self.subject;
        (own[0] ^ serial) | (own[1] ^ place) | (own[2] ^ allowed) | (own[3] ^ policy) == 0
    }

    #[inline(always)]
    fn answer(&self, plan: Recalled, outcome: &mut MaybeUninit<Outcome>) -> Answer {
        let (grid, smem) = (plan.grid().into(), plan.smem());
        outcome.write(Outcome { grid, slice_grid: grid, smem, ..self.outcome });
        self.answer
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn warpfit_detail_recall(
    serial: u64,
    place: u64,
    given: &abi::Request,
    outcome: &mut MaybeUninit<Outcome>,
) -> Answer {
    let is_its = |note: &Note| note.is_for(subject(serial, place, given));
    let request = &sizes_of(given);
    // SAFETY: it is dropped here.
    if let Some(regions) = unsafe { local::borrow(&REGIONS) }
        && let Some((plan, note)) = regions.recall(serial, Form::of(request), request, is_its)
    {
        return note.answer(plan, outcome);
    }
    search(serial, place, given, outcome).unwrap_or(Answer { note: ptr::null(), verdict: 0 })
}

#[cold]
#[inline(never)]
fn search(
    serial: u64,
    place: u64,
    given: &abi::Request,
    outcome: &mut MaybeUninit<Outcome>,
) -> Option<Answer> {
    // SAFETY: it is dropped here.
    let regions = unsafe { local::borrow(&REGIONS) }?;
    let is_its = |note: &Note| note.is_for(subject(serial, place, given));
    let (plan, note) = regions.search(serial, &sizes_of(given), is_its)?;
    Some(note.answer(plan, outcome))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfit_detail_remember(
    serial: u64,
    place: u64,
    Handle { planner, .. }: &Handle,
    given: &abi::Request,
    outcome: &Outcome,
    answer: Answer,
) -> c_int {
    let remember = |asked: &Asked, regions: &RefCell<Memo<Note>>| {
        let (kernel, request) = (asked.kernel(), &asked.request);
        // The runtime has a say in a cooperative launch.
        (outcome.launch_count == 1 && !kernel.contract().cooperative).then_some(())?;
        let mut regions = regions.try_borrow_mut().ok()?;
        regions.missed().then_some(())?;
        // Another variant may have been chosen, here or on an extra target.
        let plan = planner.plan(kernel, request).ok().filter(|plan| {
            let own = Outcome::of_plan(plan);
            !plan.has_warnings()
                && (own.launch_count, own.variant, own.grid, own.block, own.smem)
                    == (1, outcome.variant, outcome.grid, outcome.block, outcome.smem)
        })?;
        let region = Survey { planner, kernel, request, amend: &Some }.region(plan);
        let (subject, outcome) = (subject(serial, place, given), Outcome { ..*outcome });
        regions.keep(serial, region.without_settings(), Note { subject, answer, outcome });
        Some(())
    };
    let body = |_: Option<&mut _>| -> Result<c_int> {
        // SAFETY: the request is as `planner.h` says.
        let asked = unsafe { Asked::read(given) }?;
        Ok(matches!(REGIONS.try_with(|regions| remember(&asked, regions)), Ok(Some(()))).into())
    };
    // SAFETY: there is no report.
    unsafe { guard(ptr::null_mut(), 0, body) }
}
