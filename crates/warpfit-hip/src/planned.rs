//! Declare: a contract declared once, whose plans clamp, cap, switch and slice.

use warpfit_backend::held::HeldArgs;
use warpfit_core::{Contract, Plan, Request};

use crate::{Arg, DeclaredKernel, HipFunction, HipStream, Result};

/// Collects the arguments of a [`DeclaredKernel`], and launches it once.
#[derive(Debug)]
#[must_use = "nothing runs until `launch` or `execute`"]
pub struct PlanBuilder<'a> {
    stream: &'a HipStream,
    kernel: &'a DeclaredKernel,
    args: HeldArgs<'a>,
}

impl HipStream {
    /// Declare: states a kernel's contract once, for any stream of this GPU.
    ///
    /// # Errors
    /// The kernel is on another GPU, or the contract has an offset axis and it takes no slice.
    pub fn declare(&self, function: &HipFunction, contract: Contract) -> Result<DeclaredKernel> {
        self.require(function)?;
        DeclaredKernel::new(function.0.clone(), contract)
    }

    /// Declare: starts a launch of a declared kernel.
    #[inline(always)]
    pub fn plan_builder<'a>(&'a self, kernel: &'a DeclaredKernel) -> PlanBuilder<'a> {
        PlanBuilder { stream: self, kernel, args: HeldArgs::default() }
    }
}

impl<'a> PlanBuilder<'a> {
    /// Appends an argument. Leave out the slice of an offset kernel: each launch gets its own.
    #[inline(always)]
    pub fn arg(mut self, arg: impl Arg<'a>) -> Self {
        self.push(arg);
        self
    }

    /// As [`arg`](Self::arg), through a reference.
    #[inline(always)]
    pub fn push(&mut self, arg: impl Arg<'a>) -> &mut Self {
        self.args.push(arg.raw());
        self
    }

    /// Plans `request` and executes the plan, which it returns.
    ///
    /// # Errors
    /// As [`DeclaredKernel::plan`] and [`execute`](Self::execute).
    ///
    /// # Safety
    /// As [`execute`](Self::execute).
    #[track_caller]
    #[inline(always)]
    pub unsafe fn launch(self, request: Request) -> Result<Plan> {
        // SAFETY: the stream is borrowed, and the caller vouches for the rest.
        unsafe { self.kernel.launch(&request, self.stream.raw(), self.args.iter()) }
    }

    /// Enqueues every launch of a plan that was made earlier.
    ///
    /// # Errors
    /// The plan is for another device or kernel, the arguments have the wrong sizes, or HIP fails.
    /// If a later slice fails, the error says how many were launched.
    ///
    /// # Safety
    /// As [`FitBuilder::launch`](crate::FitBuilder::launch), and the contract must be true.
    #[inline(always)]
    pub unsafe fn execute(self, plan: &Plan) -> Result<()> {
        // SAFETY: the stream is borrowed, and the caller vouches for the rest.
        unsafe { self.kernel.enqueue(plan, self.stream.raw(), self.args.iter(), None) }
    }
}
