//! `warpfit_check` and `warpfit_plan`.

use std::ffi::{CStr, c_int};
use std::fmt;

use smallvec::SmallVec;
use warpfit_backend::{Error, Result};
use warpfit_core::{LaunchPlanner, PlanError, Verdict};

use crate::abi::{self, Outcome, Text, flag, verdict};
use crate::boundary::{guard, null, stated_size, write};
use crate::outcome::code;
use crate::planner::Handle;
use crate::report::Draft;
use crate::request::{Asked, bits};

/// Nobody compiles more, so a larger count is a mistake, and the array is not read.
const MOST_VARIANTS: usize = 4096;

type Verb = fn(&LaunchPlanner, &[Asked], Option<&mut Draft>) -> Result<(c_int, Outcome)>;

/// What both functions take.
struct Call {
    handle: *const Handle,
    variants: *const abi::Request,
    count: usize,
    site: Site,
    outcome: *mut Outcome,
}

/// The file is null, or a C string that outlives this.
struct Site(Text, u64);

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_null() {
            return f.write_str("an unstated site");
        }
        // SAFETY: see the type.
        write!(f, "{}:{}", unsafe { CStr::from_ptr(self.0) }.to_string_lossy(), self.1)
    }
}

impl Call {
    #[inline(always)]
    unsafe fn answer(&self, verb: Verb, mut draft: Option<&mut Draft>) -> Result<c_int> {
        let mut variants = SmallVec::<[Asked; 2]>::new();
        // SAFETY: the pointers are as the header says, and the variants all have the first's size.
        let Handle { planner, recorder } = unsafe {
            // So that no failure leaves launches to make.
            write(self.outcome, &Outcome::default())?;
            if !(1..=MOST_VARIANTS).contains(&self.count) {
                let count = self.count;
                return Err(Error::invalid(format!(
                    "there are {count} variants, but there must be 1 to {MOST_VARIANTS}"
                )));
            }
            let size = stated_size(self.variants)?;
            for position in 0..self.count {
                let variant = self.variants.byte_add(position * size);
                if stated_size(variant)? != size {
                    return Err(Error::invalid("the variants differ in size"));
                }
                variants.push(Asked::read(variant)?);
            }
            self.handle.as_ref().ok_or_else(|| null("the planner"))?
        };
        if let Some(draft) = &mut draft {
            draft.subject(variants[0].kernel().name(), &self.site);
        }
        for variant in variants.iter_mut().filter(|variant| variant.unmet_need.is_none()) {
            variant.counted =
                variant.handle.with_residency(planner, &variant.request)?.map(Box::new);
        }
        if let Some(recorder) = recorder {
            let launches = variants.iter().map(Asked::variant);
            recorder.write_launch(planner.device(), launches, &self.site)?;
        }
        let (verdict, mut outcome) = verb(planner, &variants, draft.as_deref_mut())?;
        match recorder {
            None => outcome.flags |= flag::REPEATABLE,
            Some(_) => outcome.flags &= !flag::COVERS_SMALLER,
        }
        if let Some(draft) = draft.filter(|_| verdict >= 0 || outcome.launch_count > 0) {
            draft.may_launch();
        }
        // SAFETY: as above.
        unsafe { write(self.outcome, &outcome) }.map(|()| verdict)
    }
}

fn check(
    planner: &LaunchPlanner,
    variants: &[Asked],
    draft: Option<&mut Draft>,
) -> Result<(c_int, Outcome)> {
    let (kernel, request) = (variants[0].kernel(), &variants[0].request);
    if let Some(need) = variants[0].unmet_need {
        return Err(Error::invalid(format!("the kernel needs {need}")));
    }
    let report = planner.check(kernel, request);
    let runs_here = match report.verdict() {
        Verdict::Unknown => LaunchPlanner::new(planner.device().clone()).fits(kernel, request),
        verdict => verdict == Verdict::Fits,
    };
    if let Some(draft) = draft {
        draft.report(&report);
    }
    Ok((code(report.verdict()), Outcome::of_check(&report, runs_here, kernel, request)))
}

#[inline]
fn plan(
    planner: &LaunchPlanner,
    variants: &[Asked],
    draft: Option<&mut Draft>,
) -> Result<(c_int, Outcome)> {
    let choice = variants.iter().map(Asked::variant);
    let planned = match variants[0].max_launches {
        0 => planner.choose(choice),
        most => planner.clone().max_launches(most).choose(choice),
    };
    match &planned {
        Ok(plan) => {
            if let Some(draft) = draft {
                draft.plan(plan);
            }
            Ok((code(plan.verdict()), Outcome::of_plan(plan)))
        }
        Err(error @ PlanError::Recompile(plan)) => {
            if let Some(draft) = draft {
                draft.line(error);
                draft.plan(plan);
            }
            Ok((verdict::RECOMPILE, Outcome::of_outline(plan)))
        }
        Err(PlanError::Refused(report)) => {
            if let Some(draft) = draft {
                draft.report(report);
            }
            let verdict =
                if report.violations().is_empty() { verdict::UNKNOWN } else { verdict::FAILS };
            Ok((verdict, Outcome { unchecked: bits(report.unchecked()), ..Outcome::default() }))
        }
        Err(error) => Err(Error::invalid(error.to_string())),
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfit_check(
    handle: *const Handle,
    request: *const abi::Request,
    file: Text,
    line: u64,
    outcome: *mut Outcome,
    report: *mut *mut abi::Report,
) -> c_int {
    let call = Call { handle, variants: request, count: 1, site: Site(file, line), outcome };
    // SAFETY: the pointers are as the header says.
    unsafe { guard(report, verdict::ERROR, |draft| call.answer(check, draft)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfit_plan(
    handle: *const Handle,
    variants: *const abi::Request,
    count: usize,
    file: Text,
    line: u64,
    outcome: *mut Outcome,
    report: *mut *mut abi::Report,
) -> c_int {
    let call = Call { handle, variants, count, site: Site(file, line), outcome };
    // SAFETY: the pointers are as the header says.
    unsafe { guard(report, verdict::ERROR, |draft| call.answer(plan, draft)) }
}
