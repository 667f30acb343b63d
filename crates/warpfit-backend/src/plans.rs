//! Each thread's memory of the plans of declared kernels.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

use log::Level;
use warpfit_core::memo::{Form, Memo, Recalled, Survey};
use warpfit_core::{Plan, Request};

use crate::{DeclaredKernel, doubts, hooks, local};

/// One variant of a declaration, and what its plans log.
pub(crate) struct Note {
    serial: u64,
    position: usize,
    /// Below this level they log nothing.
    pub level: Level,
}

thread_local! {
    pub(crate) static PLANS: RefCell<Memo<Note>> = const { RefCell::new(Memo::new()) };
}

/// A number that no other state of any declaration has had.
pub(crate) fn next_serial() -> u64 {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed)
}

impl DeclaredKernel {
    /// The plan of `request`, if the first variant takes it as it is, and this thread has lately
    /// planned its like.
    #[inline(always)]
    pub(crate) fn recall<'a>(
        &self,
        memo: &'a Memo<Note>,
        form: Form,
        request: &Request,
    ) -> Option<(Recalled<'a>, &'a Note)> {
        let is_first =
            |note: &Note| self.starts_plain && note.serial == self.serial && note.position == 0;
        memo.recall(self.serial, form, request, is_first)
    }

    /// The plan of the variant at `position` for its own `request`, if this thread remembers it.
    pub(crate) fn search(&self, position: usize, request: &Request) -> Option<Plan> {
        // SAFETY: it is dropped here.
        let memo = unsafe { local::borrow(&PLANS) }?;
        let is_its = |note: &Note| (note.serial, note.position) == (self.serial, position);
        Some(memo.search(self.number(position), request, is_its)?.0.plan())
    }

    fn number(&self, position: usize) -> u64 {
        self.serial ^ (position as u64) << 20
    }

    /// Remembers such a plan and its like.
    pub(crate) fn remember(&self, position: usize, request: &Request, plan: &Plan) {
        let (planner, kernel) = (&self.planner, &self.entries[position].kernel);
        // A recording needs to see every launch, and the driver has a say in a cooperative one.
        if hooks::recorder().is_some() || kernel.contract().cooperative || plan.is_empty() {
            return;
        }
        _ = PLANS.try_with(|memo| {
            let Ok(mut memo) = memo.try_borrow_mut() else { return };
            // An extra target may have taken another variant, whose request is not in the key.
            let stands_alone =
                || planner.extra_targets().is_empty() || planner.plans_alone(kernel, request, plan);
            if memo.missed() && stands_alone() {
                let region = Survey { planner, kernel, request, amend: &Some }.region(plan.clone());
                let level = doubts::level(self.name(), plan);
                memo.keep(
                    self.number(position),
                    region,
                    Note { serial: self.serial, position, level },
                );
            }
        });
    }
}
