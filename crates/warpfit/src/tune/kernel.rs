//! A kernel whose variants are compiled when they are first chosen.

use std::fmt;
use std::panic::Location;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use warpfit_backend::wrap::Site;

use super::lookup::reason;
use super::{Choice, Estimate, Lookup, Space, Table, Tunable};
use crate::{
    Arg, Contract, DeclaredKernel, Error, Facts, Gpu, Kernel, LaunchPlanner, Module, PassedOver,
    Plan, Request, Result, Source, Variant,
};

type OfShape<T, const N: usize> = Box<dyn Fn([u64; N]) -> T + Send + Sync>;

/// One variant of a [`TunedKernel`]: a tile, a number of stages or warps, a grid policy.
pub struct Candidate<const N: usize> {
    /// Its name and contract, with none of the facts that only a compiler knows.
    uncompiled: Kernel,
    source: Source,
    entry: Option<String>,
    request: OfShape<Request, N>,
    needs: Vec<(&'static str, OfShape<bool, N>)>,
    estimate: Option<OfShape<Estimate, N>>,
}

impl<const N: usize> Candidate<N> {
    /// The variant called `name` in tables, with its `request` for each shape. A table cannot see into
    /// `request`, so give the variant a new name when you change it.
    pub fn new(
        name: impl AsRef<str>,
        source: Source,
        contract: Contract,
        request: impl Fn([u64; N]) -> Request + Send + Sync + 'static,
    ) -> Self {
        let uncompiled = Kernel::new(name.as_ref(), Facts::new(), contract);
        Self {
            uncompiled,
            source,
            entry: None,
            request: Box::new(request),
            needs: Vec::new(),
            estimate: None,
        }
    }

    /// Names its function in the source, where that is not the name of the tuned kernel.
    #[must_use]
    pub fn entry(self, function: &str) -> Self {
        Self { entry: Some(function.to_owned()), ..self }
    }

    /// Gives it a shape predicate: unless it `holds`, the variant is passed over for want of `need`.
    #[must_use]
    pub fn needs(
        mut self,
        need: &'static str,
        holds: impl Fn([u64; N]) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.needs.push((need, Box::new(holds)));
        self
    }

    /// Gives it a place in your own rule, which then replaces the order of the candidates. Outside the tuned
    /// buckets a candidate without an estimate comes after the best one that has one.
    #[must_use]
    pub fn estimate(self, estimate: impl Fn([u64; N]) -> Estimate + Send + Sync + 'static) -> Self {
        Self { estimate: Some(Box::new(estimate)), ..self }
    }

    fn estimated(&self, shape: [u64; N]) -> Option<Estimate> {
        self.estimate
            .as_ref()
            .filter(|_| self.unmet_need(shape).is_none())
            .map(|estimate| estimate(shape))
    }

    fn unmet_need(&self, shape: [u64; N]) -> Option<&'static str> {
        self.needs.iter().find(|(_, holds)| !holds(shape)).map(|&(need, _)| need)
    }

    fn check_needs(&self, shape: [u64; N]) -> Result<()> {
        self.unmet_need(shape)
            .map_or(Ok(()), |need| Err(Error::invalid(format!("it needs {need}"))))
    }
}

impl<const N: usize> fmt::Debug for Candidate<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Candidate").field(&self.uncompiled.name()).finish()
    }
}

#[derive(Debug)]
struct Slot<const N: usize> {
    candidate: Candidate<N>,
    /// Shared by the candidates of one source. The compiler's refusal is kept too, since asking
    /// again would hold up every launch.
    module: Arc<Mutex<Option<Result<Module, String>>>>,
    compiled: OnceLock<DeclaredKernel>,
}

/// Variants that take the same arguments, of which each launch takes the best that fits its shape.
/// A variant is compiled when it is first planned, and never if it cannot fit. Threads can share it.
#[derive(Debug)]
pub struct TunedKernel<const N: usize> {
    gpu: Gpu,
    /// With no extra target: one of those must suit some variant, but not the one that runs here.
    alone: LaunchPlanner,
    space: Space<N>,
    slots: Vec<Slot<N>>,
    lookup: Lookup<N>,
}

impl<const N: usize> TunedKernel<N> {
    /// The kernel called `name`, which takes its `candidates` in this order until it is
    /// [`tuned`](Self::tuned).
    ///
    /// # Errors
    /// There is no candidate, or two have one name.
    pub fn new(
        gpu: &Gpu,
        name: &str,
        dimensions: [&str; N],
        candidates: impl IntoIterator<Item = Candidate<N>>,
    ) -> Result<Self> {
        let mut slots: Vec<Slot<N>> = Vec::new();
        for candidate in candidates {
            let same = slots.iter().find(|slot| slot.candidate.source == candidate.source);
            let module = same.map_or_else(Arc::default, |slot| slot.module.clone());
            slots.push(Slot { candidate, module, compiled: OnceLock::new() });
        }
        let candidates = || slots.iter().map(|slot| &slot.candidate);
        let space = Space::new(name, dimensions, candidates().map(|each| each.uncompiled.name()))?;
        let space = candidates().fold(space, |space, each| {
            space.source(&each.source).code(each.entry.as_deref().unwrap_or(name))
        });
        let lookup = Table::new().lookup(gpu.device(), &space);
        let alone = LaunchPlanner::new(gpu.device().clone());
        Ok(Self { gpu: gpu.clone(), alone, space, slots, lookup }.tuned(&Table::new()))
    }

    /// Chooses by `table` from now on. What has been compiled stays.
    #[must_use]
    pub fn tuned(self, table: &Table) -> Self {
        let (device, space) = (self.gpu.device(), &self.space);
        let lookup = match self.slots.iter().any(|slot| slot.candidate.estimate.is_some()) {
            true => table
                .lookup_by(device, space, |shape, at| self.slots[at].candidate.estimated(shape)),
            false => table.lookup(device, space),
        };
        Self { lookup, ..self }
    }

    /// Plans the best variant that fits `shape`. It never times anything, but it may compile: call it
    /// once before graph capture.
    ///
    /// # Errors
    /// No variant fits, or the compiler is missing.
    #[track_caller]
    pub fn plan(&self, shape: [u64; N]) -> Result<Chosen<'_>> {
        self.choose(shape, None, Location::caller())
    }

    fn choose(&self, shape: [u64; N], args: Option<&[&dyn Arg]>, site: Site) -> Result<Chosen<'_>> {
        let choice = self.lookup.choose_by(shape, |at| self.slots[at].candidate.estimated(shape));
        let mut passed_over = Vec::new();
        let any_fits = || self.fit(self.gpu.planner(), choice.order(), shape, site);
        if !self.gpu.planner().extra_targets().is_empty() {
            any_fits()?;
        }
        let found = choice.first_fit(|variant| {
            let planned = self.plan_variant(variant, shape, args, site).inspect_err(|error| {
                passed_over.push(PassedOver::new(
                    &self.space.variants()[variant],
                    reason(error),
                    error.report(),
                ));
            });
            planned.map(|(kernel, plan)| (variant, kernel, plan))
        });
        match found {
            Ok((variant, kernel, plan)) => {
                Ok(Chosen { variant, choice, kernel, plan, passed_over })
            }
            Err(error) if passed_over.is_empty() => Err(error),
            // The planner's refusal has the violations of every variant.
            Err(error) => Err(any_fits().err().unwrap_or(error)),
        }
    }

    /// Plans the best variant that fits `shape`, and executes the plan.
    ///
    /// # Errors
    /// As [`plan`](Self::plan) and [`Gpu::execute`].
    ///
    /// # Safety
    /// As [`Gpu::execute`], for every variant.
    #[track_caller]
    pub unsafe fn launch(&self, shape: [u64; N], args: &[&dyn Arg]) -> Result<Chosen<'_>> {
        let chosen = self.choose(shape, Some(args), Location::caller())?;
        // SAFETY: the caller's promise is the same.
        unsafe { self.gpu.enqueue(chosen.kernel, &chosen.plan, args, None) }.map(|()| chosen)
    }

    /// Launches the variant at this position and no other, as a [`Trial`](super::Trial) must.
    ///
    /// # Errors
    /// It does not fit, or as [`Gpu::execute`].
    ///
    /// # Safety
    /// As [`Gpu::execute`].
    #[track_caller]
    pub unsafe fn launch_variant(
        &self,
        variant: usize,
        shape: [u64; N],
        args: &[&dyn Arg],
    ) -> Result<Plan> {
        let (kernel, plan) = self.plan_variant(variant, shape, Some(args), Location::caller())?;
        // SAFETY: the caller's promise is the same.
        unsafe { self.gpu.enqueue(kernel, &plan, args, None) }.map(|()| plan)
    }

    fn plan_variant(
        &self,
        variant: usize,
        shape: [u64; N],
        args: Option<&[&dyn Arg]>,
        site: Site,
    ) -> Result<(&DeclaredKernel, Plan)> {
        let slot = self.slot(variant)?;
        slot.candidate.check_needs(shape)?;
        let kernel = match slot.compiled.get() {
            Some(kernel) => kernel,
            None => {
                self.fit(&self.alone, &[variant], shape, site).and_then(|()| self.declare(slot))?
            }
        };
        let variants = kernel.variants((slot.candidate.request)(shape));
        let plan = match args {
            Some(args) => kernel.choose_for(variants, crate::gpu::raw(args), site),
            None => kernel.choose_at(variants, site),
        };
        Ok((kernel, plan?))
    }

    /// Whether one of `variants` can fit, by what is known without compiling any more.
    fn fit(
        &self,
        planner: &LaunchPlanner,
        variants: &[usize],
        shape: [u64; N],
        site: Site,
    ) -> Result<()> {
        let variants = variants.iter().map(|&variant| {
            let Slot { candidate, compiled, .. } = &self.slots[variant];
            let kernel = compiled.get().and_then(|kernel| kernel.kernels().next());
            let need = candidate.unmet_need(shape);
            // A request may take its predicate for granted.
            let request = need.map_or_else(|| (candidate.request)(shape), |_| Request::new());
            Variant::new(kernel.unwrap_or(&candidate.uncompiled), request)
                .needs(need.unwrap_or_default(), need.is_none())
        });
        match planner.choose(variants) {
            // What is undecided, such as a cooperative grid, the compiled kernel will decide.
            Err(cause) if cause.report().is_none_or(|report| !report.violations().is_empty()) => {
                Err(Error::refused(self.space.name(), site, cause))
            }
            _ => Ok(()),
        }
    }

    fn slot(&self, variant: usize) -> Result<&Slot<N>> {
        self.space.variant(variant).map(|_| &self.slots[variant])
    }

    fn declare<'a>(&self, slot: &'a Slot<N>) -> Result<&'a DeclaredKernel> {
        let Candidate { uncompiled, source, entry, .. } = &slot.candidate;
        let mut module = slot.module.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(kernel) = slot.compiled.get() {
            return Ok(kernel);
        }
        let module = match &mut *module {
            Some(module) => module,
            None => match self.gpu.compile(source) {
                Err(error @ Error::Compile { .. }) => {
                    *module = Some(Err(reason(&error)));
                    return Err(error);
                }
                compiled => module.insert(Ok(compiled?)),
            },
        };
        let module = module.as_ref().map_err(|refusal| Error::invalid(refusal.as_str()))?;
        let kernel = module
            .declare(entry.as_deref().unwrap_or(self.space.name()), *uncompiled.contract())?;
        Ok(slot.compiled.get_or_init(|| kernel.named(uncompiled.name()).alone()))
    }
}

impl<const N: usize> Tunable<N> for TunedKernel<N> {
    fn space(&self) -> &Space<N> {
        &self.space
    }

    #[track_caller]
    fn check(&self, variant: usize, shape: [u64; N]) -> Result<()> {
        self.slot(variant)?.candidate.check_needs(shape)?;
        self.fit(&self.alone, &[variant], shape, Location::caller())
    }

    fn compile(&self, variant: usize, _: [u64; N]) -> Result<()> {
        self.declare(self.slot(variant)?).map(drop)
    }
}

/// The variant that a [`TunedKernel`] took for one shape. It prints as which one, and why.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Chosen<'a> {
    /// Its position among the candidates.
    pub variant: usize,
    /// The order that was tried, and where it comes from.
    pub choice: Choice<'a>,
    /// The compiled variant, under its name.
    pub kernel: &'a DeclaredKernel,
    /// Its plan for the real shape.
    pub plan: Plan,
    /// The variants before it that do not fit the real shape.
    pub passed_over: Vec<PassedOver>,
}

impl fmt::Display for Chosen<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`, {}", self.kernel.name(), self.choice)?;
        self.passed_over.iter().try_for_each(|variant| write!(f, "; {variant}"))
    }
}
