//! The third way to wrap a launch: a contract declared once, with its variants.

use std::fmt;
use std::panic::Location;
use std::sync::{Arc, OnceLock};

use warpfit_core::memo::Form;
use warpfit_core::{Contract, Kernel, LaunchPlanner, Limits, Plan, Request, Variant};

use crate::args::before_slice;
use crate::plans::{PLANS, next_serial};
use crate::runtime::Function;
use crate::{Error, Result, local};

type Adapt = Arc<dyn Fn(Request) -> Request + Send + Sync>;
type Predicate = Arc<dyn Fn(&Request) -> bool + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Entry {
    pub function: Arc<dyn Function>,
    pub kernel: Kernel,
    /// For an automatic twin, what its name has after that of the entry before it.
    pub twin_suffix: Option<String>,
    pub is_dependent: bool,
    /// The size of each argument of the first launch that was checked and made. It opens the quick
    /// way, so a dependent kernel has none.
    pub arg_sizes: OnceLock<Box<[usize]>>,
    adapt: Option<Adapt>,
    needs: Vec<(&'static str, Predicate)>,
}

/// A loaded kernel with its contract, and any variants in order of preference. Its plans clamp,
/// cap, switch and slice. Threads can share it.
#[derive(Clone)]
pub struct DeclaredKernel {
    pub(crate) planner: LaunchPlanner,
    /// Never empty, and all in one context.
    pub(crate) entries: Vec<Entry>,
    pub(crate) context: usize,
    /// Stands for the planner and the entries in each thread's memory, so a change renews it.
    pub(crate) serial: u64,
    /// Whether the first variant takes every request as it is.
    pub(crate) starts_plain: bool,
}

impl DeclaredKernel {
    #[doc(hidden)]
    pub fn new(function: Arc<dyn Function>, contract: Contract) -> Result<Self> {
        let kernel = function.kernel().with_contract(contract);
        if let Some(sizes) = function.param_sizes().filter(|_| contract.takes_slice()) {
            before_slice(kernel.name(), sizes)?;
        }
        let planner = function.planner().clone();
        let entry = Entry {
            function,
            kernel,
            twin_suffix: None,
            is_dependent: false,
            arg_sizes: OnceLock::new(),
            adapt: None,
            needs: Vec::new(),
        };
        Ok(Self::assemble(planner, vec![entry]))
    }

    pub(crate) fn assemble(planner: LaunchPlanner, entries: Vec<Entry>) -> Self {
        let first = &entries[0];
        let starts_plain = first.adapt.is_none() && first.needs.is_empty();
        let context = first.function.context();
        Self { planner, entries, context, serial: next_serial(), starts_plain }
    }

    /// Adds the variants of `next`, which run when none before them fits: a strided twin, fewer
    /// stages, a smaller tile. They take the same arguments, apart from any trailing slice.
    ///
    /// # Errors
    /// `next` is loaded on another GPU or in another context.
    pub fn or(mut self, next: Self) -> Result<Self> {
        if self.context != next.context {
            let [own, next] = [&self, &next].map(|kernel| kernel.name());
            return Err(Error::invalid(format!(
                "`{own}` and `{next}` are loaded in different contexts"
            )));
        }
        self.entries.extend(next.entries);
        Ok(Self::assemble(self.planner, self.entries))
    }

    /// Names the last variant, for messages and tuning tables.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        self.with_last(|entry| {
            let suffix = entry.twin_suffix.as_deref().unwrap_or_default();
            entry.kernel = entry.kernel.with_name(&format!("{name}{suffix}"));
        })
    }

    /// Gives the last variant its own part of each request, such as its block or shared memory.
    #[must_use]
    pub fn adapt(self, adapt: impl Fn(Request) -> Request + Send + Sync + 'static) -> Self {
        let adapt: Adapt = Arc::new(adapt);
        self.with_last(|entry| entry.adapt = Some(adapt.clone()))
    }

    /// Gives the last variant a shape predicate: unless it `holds`, the variant is passed over for
    /// want of `need`.
    #[must_use]
    pub fn needs(
        self,
        need: &'static str,
        holds: impl Fn(&Request) -> bool + Send + Sync + 'static,
    ) -> Self {
        let holds: Predicate = Arc::new(holds);
        self.with_last(|entry| entry.needs.push((need, holds.clone())))
    }

    /// Gives the last variant CUDA's programmatic dependent launch: it may start while the kernel
    /// before it still runs, so it must call `cudaGridDependencySynchronize` before it touches that
    /// kernel's memory. The launch is an ordinary one on AMD, before sm_90, for a cooperative
    /// kernel, and for each slice after the first.
    #[must_use]
    pub fn dependent_launch(self) -> Self {
        self.with_last(|entry| (entry.is_dependent, entry.arg_sizes) = (true, OnceLock::new()))
    }

    /// A kernel and its automatic twin are one variant to their user.
    fn with_last(mut self, change: impl FnMut(&mut Entry)) -> Self {
        let last = self.entries.iter().rposition(|entry| entry.twin_suffix.is_none());
        self.entries.iter_mut().skip(last.unwrap_or(0)).for_each(change);
        Self::assemble(self.planner, self.entries)
    }

    /// The same kernel under [lower limits](warpfit_core::Device::lowered).
    ///
    /// # Errors
    /// As there.
    pub fn lowered(&self, lower: impl FnOnce(&mut Limits)) -> Result<Self> {
        Ok(Self::assemble(self.planner.lowered(lower)?, self.entries.clone()))
    }

    /// Also judges each request on `device`: see [`LaunchPlanner::also`].
    #[must_use]
    pub fn also(self, device: warpfit_core::Device) -> Self {
        Self::assemble(self.planner.also(device), self.entries)
    }

    /// Without its extra targets, for a caller that judges those over more variants.
    #[doc(hidden)]
    pub fn alone(self) -> Self {
        Self::assemble(LaunchPlanner::new(self.planner.device().clone()), self.entries)
    }

    /// The planner that makes this kernel's plans.
    pub fn planner(&self) -> &LaunchPlanner {
        &self.planner
    }

    /// The name of the first variant.
    pub fn name(&self) -> &str {
        self.entries[0].kernel.name()
    }

    /// Each variant's facts and contract, in order of preference.
    pub fn kernels(&self) -> impl ExactSizeIterator<Item = &Kernel> + Clone {
        self.entries.iter().map(|entry| &entry.kernel)
    }

    /// Each variant with its form of `request`, in order of preference.
    pub fn variants(&self, request: Request) -> impl ExactSizeIterator<Item = Variant<'_>> + Clone {
        self.entries.iter().map(move |entry| {
            let variant = Variant::new(
                &entry.kernel,
                entry.adapt.as_ref().map_or(request, |adapt| adapt(request)),
            );
            entry
                .needs
                .iter()
                .fold(variant, |variant, (need, holds)| variant.needs(need, holds(&request)))
        })
    }

    /// Plans the first variant that fits.
    ///
    /// # Errors
    /// None fits. The error has the violations and the call site.
    #[track_caller]
    pub fn plan(&self, request: Request) -> Result<Plan> {
        // SAFETY: it is dropped here.
        if let Some(memo) = unsafe { local::borrow(&PLANS) }
            && let Some((recalled, note)) = self.recall(&memo, Form::of(&request), &request)
            && note.level > log::max_level()
        {
            return Ok(recalled.plan());
        }
        self.choose_at(self.variants(request), Location::caller())
    }

    /// Plans the first that fits among `variants`: some of [`variants`](Self::variants), in
    /// another order or with further needs.
    ///
    /// # Errors
    /// As [`plan`](Self::plan).
    #[track_caller]
    pub fn choose<'a>(
        &self,
        variants: impl IntoIterator<Item = Variant<'a>, IntoIter: Clone>,
    ) -> Result<Plan> {
        self.choose_at(variants.into_iter(), Location::caller())
    }
}

impl fmt::Debug for DeclaredKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernels: Vec<_> = self.kernels().collect();
        f.debug_struct("DeclaredKernel")
            .field("device", &self.planner.device().name())
            .field("variants", &kernels)
            .finish()
    }
}
