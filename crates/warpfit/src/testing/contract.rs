//! Tests a contract by running the kernel in every way that the contract allows.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;

use super::catch_quietly;
use super::trials::{Claim, Trial};
use crate::{DeclaredKernel, Error, Grouped, Plan, Request, Result};

/// Runs a kernel under lowered limits, with other blocks and as each of its variants, and compares
/// each result with that of the plain launch.
///
/// ```no_run
/// # use warpfit::{DeclaredKernel, Gpu, Request, testing::ContractTest};
/// # fn test(gpu: &Gpu, fill: &DeclaredKernel) -> Result<(), Box<dyn std::error::Error>> {
/// let tested = ContractTest::new(fill, Request::for_items).run(|n, plan| {
///     let out = gpu.zeros::<u32>(n as usize)?;
///     // SAFETY: `fill` takes a pointer and a count, and stays within them under any grid.
///     unsafe { gpu.execute(fill, plan, &[&out, &n]) }?;
///     out.to_vec()
/// })?;
/// assert!(tested.untested.is_empty());
/// # Ok(()) }
/// ```
#[must_use]
pub struct ContractTest<'a> {
    kernel: &'a DeclaredKernel,
    request: Box<dyn Fn(u64) -> Request + 'a>,
    sizes: RangeInclusive<u64>,
}

/// A contract that held in every trial.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tested {
    /// The plans that were compared with a plain launch.
    pub trials: u64,
    /// The claims that no size put to the test, such as a stride on an axis of one block.
    pub untested: Vec<String>,
}

/// The smallest failure that was found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Counterexample {
    /// The variant's name.
    pub kernel: String,
    /// The claim that is false, in words.
    pub claim: String,
    /// The problem size.
    pub size: u64,
    /// The plan of the plain launch.
    pub plain: Plan,
    /// The plan whose result differs.
    pub tried: Plan,
    /// How it differs, in words.
    pub difference: String,
}

/// Why a [`ContractTest`] did not pass.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum ContractError {
    /// The contract is false.
    #[error("{0}")]
    Broken(Box<Counterexample>),
    /// Two plain launches disagree, so there is nothing to compare with.
    #[error(
        "two plain launches at size {size} differ: {difference}; start each from the same data, and compare sums of floats with `run_comparing`"
    )]
    #[non_exhaustive]
    NotRepeatable {
        /// The problem size.
        size: u64,
        /// How they differ, in words.
        difference: String,
    },
    /// No trial ran or wrote anything, so passing would mean nothing.
    #[error("nothing was tested: {0}")]
    NothingTested(&'static str),
    /// The plain launch was refused or failed.
    #[error(transparent)]
    Plain(#[from] Error),
}

impl<'a> ContractTest<'a> {
    /// A test of `kernel` at sizes from 1 to 5,000. `request` gives the launch for a size.
    pub fn new(kernel: &'a DeclaredKernel, request: impl Fn(u64) -> Request + 'a) -> Self {
        Self { kernel, request: Box::new(request), sizes: 1..=5000 }
    }

    /// The sizes to draw from. The largest should need ten blocks or more.
    pub fn sizes(self, sizes: RangeInclusive<u64>) -> Self {
        Self { sizes, ..self }
    }

    /// `launch` sets up the data for a size, executes the plan and returns the results, which must
    /// be equal under every plan. It also gets an empty plan at each size: where the results are
    /// the same without a launch, they show nothing.
    ///
    /// # Errors
    /// A result differs, nothing could be tested, or the plain launch fails.
    pub fn run<T: PartialEq + fmt::Debug>(
        &self,
        launch: impl FnMut(u64, &Plan) -> Result<Vec<T>>,
    ) -> Result<Tested, ContractError> {
        // A NaN is unequal even to itself, but two of them are the same result.
        #[expect(clippy::eq_op)]
        self.run_comparing(launch, |a, b| a == b || a != a && b != b)
    }

    /// As [`run`](Self::run), with your own test of whether two values are the `same`: another
    /// block may add floats in another order.
    ///
    /// # Errors
    /// As there.
    pub fn run_comparing<T: fmt::Debug>(
        &self,
        launch: impl FnMut(u64, &Plan) -> Result<Vec<T>>,
        same: impl Fn(&T, &T) -> bool,
    ) -> Result<Tested, ContractError> {
        let trials = Trial::all(self.kernel);
        if trials.is_empty() {
            return Err(ContractError::NothingTested("the contract allows no change"));
        }
        let mut run =
            Run { test: self, trials, launch, same, passed: 0, idle: 0, held: BTreeSet::new() };
        let mut sound = None;
        for size in ladder(&self.sizes) {
            if let Some(found) = run.at(size)? {
                return Err(ContractError::Broken(Box::new(run.shrink(sound, found))));
            }
            sound = Some(size);
        }
        if run.passed == 0 {
            return Err(ContractError::NothingTested(match run.idle {
                0 => "no size has another plan than the plain one",
                _ => {
                    "the output never changed: it is the same with no launch at all; return what the \
                     kernel writes, on a GPU that executes it"
                }
            }));
        }
        let claims = self.kernel.kernels().enumerate().flat_map(|(variant, kernel)| {
            let untested =
                Claim::all(variant, kernel).filter(|&claim| !run.held.contains(&(variant, claim)));
            untested.map(|claim| format!("`{}`: {claim}", kernel.name())).collect::<Vec<_>>()
        });
        Ok(Tested { trials: run.passed, untested: claims.collect() })
    }
}

fn is_zero(result: &impl fmt::Debug) -> bool {
    format!("{result:?}").parse() == Ok(0.0)
}

/// Both ends, and each power of two with its neighbours and an odd size on the way to the next.
fn ladder(sizes: &RangeInclusive<u64>) -> BTreeSet<u64> {
    let steps = (0..u64::BITS - 1)
        .map(|shift| 1_u64 << shift)
        .flat_map(|power| [power - 1, power, power + 1, (power + power / 2) | 1]);
    steps.chain([*sizes.start(), *sizes.end()]).filter(|size| sizes.contains(size)).collect()
}

struct Run<'a, Launch, Same> {
    test: &'a ContractTest<'a>,
    trials: Vec<Trial>,
    launch: Launch,
    same: Same,
    passed: u64,
    /// The trials that agreed on an output which no launch had changed.
    idle: u64,
    held: BTreeSet<(usize, Claim)>,
}

impl<T: fmt::Debug, Launch: FnMut(u64, &Plan) -> Result<Vec<T>>, Same: Fn(&T, &T) -> bool>
    Run<'_, Launch, Same>
{
    /// The first trial that fails at this size.
    fn at(&mut self, size: u64) -> Result<Option<Counterexample>, ContractError> {
        let (kernel, request) = (self.test.kernel, (self.test.request)(size));
        let plain = kernel.plan(request)?;
        let (expected, again) = ((self.launch)(size, &plain)?, (self.launch)(size, &plain)?);
        if let Some(difference) = self.difference(&expected, &again) {
            return Err(ContractError::NotRepeatable { size, difference });
        }
        let shows_work = self.shows_work(size, &plain, &expected);
        for trial in &self.trials {
            let Some(tried) = trial.plan(kernel, request) else { continue };
            let difference = match (self.launch)(size, &tried) {
                Ok(results) => self.difference(&expected, &results),
                Err(error) => Some(format!("the launch failed: {error}")),
            };
            if let Some(difference) = difference {
                let name = kernel.kernels().nth(trial.variant).map_or("", |variant| variant.name());
                let (kernel, claim) = (name.to_owned(), trial.claim.to_string());
                return Ok(Some(Counterexample { kernel, claim, size, plain, tried, difference }));
            }
            if shows_work {
                self.passed += 1;
                self.held.insert((trial.variant, trial.claim));
            } else {
                self.idle += 1;
            }
        }
        Ok(None)
    }

    /// Whether the `plain` launch leaves other results than no launch does.
    fn shows_work(&mut self, size: u64, plain: &Plan, expected: &[T]) -> bool {
        let (kernel, nothing) = (self.test.kernel, Request::for_items(0).block(plain.block()));
        let own = kernel.kernels().nth(plain.variant());
        let empty = own.and_then(|own| kernel.planner().plan(own, &nothing).ok());
        match empty.map(|empty| catch_quietly(|| (self.launch)(size, &empty))) {
            Some(Ok(Ok(untouched))) => self.difference(expected, &untouched).is_some(),
            // A closure that cannot take an empty plan: all that is left is to distrust a blank.
            _ => expected.iter().any(|result| !is_zero(result)),
        }
    }

    /// Bisects between a size that is `sound` and the one that was `found` to fail.
    fn shrink(&mut self, sound: Option<u64>, mut found: Counterexample) -> Counterexample {
        let mut sound = sound.unwrap_or(found.size);
        while found.size - sound > 1 {
            let middle = sound.midpoint(found.size);
            match self.at(middle) {
                Ok(Some(smaller)) => found = smaller,
                Ok(None) => sound = middle,
                // A fault in a kernel fails every later launch of its context.
                Err(_) => break,
            }
        }
        found
    }

    fn difference(&self, expected: &[T], results: &[T]) -> Option<String> {
        if expected.len() != results.len() {
            return Some(format!(
                "there are {} results instead of {}",
                results.len(),
                expected.len()
            ));
        }
        let mut wrong =
            expected.iter().zip(results).enumerate().filter(|(_, (a, b))| !(self.same)(a, b));
        let (index, (expected, result)) = wrong.next()?;
        Some(format!(
            "result {index} is {result:?} instead of {expected:?} ({} of {} differ)",
            wrong.count() + 1,
            results.len()
        ))
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kernel, claim, size, plain, tried, difference } = self;
        writeln!(
            f,
            "the contract of `{kernel}` says that {claim}, which is false at size {}",
            Grouped(*size)
        )?;
        for (name, plan) in [("plain", plain), ("tried", tried)] {
            write!(f, "  {name}: grid {}, block {}", plan.grid(), plan.block())?;
            match plan.launch_count() {
                0 | 1 => writeln!(f)?,
                slices => writeln!(f, ", in {} slices", Grouped(slices))?,
            }
        }
        write!(f, "  {difference}")
    }
}

impl fmt::Display for Tested {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the contract held in {} trials", Grouped(self.trials))?;
        self.untested.iter().try_for_each(|claim| write!(f, "\n  not tested: {claim}"))
    }
}

/// The same as `Display`, because `unwrap` and `main` show errors this way.
impl fmt::Debug for ContractError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for ContractTest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ContractTest")
            .field("kernel", &self.kernel.name())
            .field("sizes", &self.sizes)
            .finish_non_exhaustive()
    }
}
