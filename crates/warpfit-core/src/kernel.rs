//! A kernel: what its binary says, and what its author promises.

use std::sync::Arc;

use crate::fingerprint::fingerprint;
use crate::reading::{Argument, Reading};
use crate::{Arch, Contract, Dim3, InvalidInput, RuleSet};

/// Whether a kernel was compiled for one exact block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RequiredBlock {
    /// Not known, so not checked.
    #[default]
    Unknown,
    /// It was not.
    None,
    /// It was, for this one.
    Exactly(Dim3),
}

/// What the driver or the binary says of a kernel. What is left out is reported as unchecked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Facts {
    /// Registers per thread: on AMD, `.vgpr_count`.
    pub registers: Option<u64>,
    /// Scalar registers per warp, on AMD.
    pub scalar_registers: Option<u64>,
    /// Bytes of static shared memory.
    pub static_smem: Option<u64>,
    /// The most threads per block: the launch bounds.
    pub max_threads: Option<u64>,
    /// The block that the kernel was compiled for.
    pub required_block: RequiredBlock,
    /// The cluster that the kernel was compiled for.
    pub required_cluster: Option<Dim3>,
    /// Whether the kernel has permission for clusters above the portable size.
    pub large_clusters: bool,
    /// The architecture that the code was compiled for.
    pub arch: Option<Arch>,
    /// The warp size that the code was compiled for, where the device offers two.
    pub lanes: Option<u64>,
    /// The warp size that the source sees, where each of the hardware's warps acts as several.
    /// Blocks are counted in these, and occupancy in the hardware's.
    pub logical_lanes: Option<u64>,
    /// Bytes of parameters.
    pub param_bytes: Option<u64>,
    /// Columns of tensor memory that a block allocates.
    pub tensor_memory: Option<u64>,
    /// Bytes of stack per thread: local memory on NVIDIA, scratch on AMD.
    pub stack_bytes: Option<u64>,
    /// The driver's count of resident blocks per SM, for the request's block and shared memory.
    pub blocks_per_sm: Option<u64>,
    /// The driver's count of resident clusters on the device, for the request's shape.
    pub resident_clusters: Option<u64>,
    /// The largest grid, over all slices, that the code is right for along its offset axes.
    #[doc(hidden)]
    pub max_logical_grid: Option<Dim3>,
    /// The dynamic shared memory that the kernel is opted in to, where warpfit will not raise that.
    #[doc(hidden)]
    pub smem_opt_in: Option<u64>,
}

impl Facts {
    /// No facts.
    pub fn new() -> Self {
        Self::default()
    }

    /// States the registers per thread.
    pub const fn registers(self, registers: u64) -> Self {
        Self { registers: Some(registers), ..self }
    }

    /// States the bytes of static shared memory.
    pub const fn static_smem(self, bytes: u64) -> Self {
        Self { static_smem: Some(bytes), ..self }
    }

    /// States the launch bounds.
    pub const fn max_threads(self, threads: u64) -> Self {
        Self { max_threads: Some(threads), ..self }
    }

    /// States the block that the kernel was compiled for.
    pub fn required_block(self, block: impl Into<Dim3>) -> Self {
        Self { required_block: RequiredBlock::Exactly(block.into()), ..self }
    }

    /// States the architecture that the code was compiled for.
    pub const fn arch(self, arch: Arch) -> Self {
        Self { arch: Some(arch), ..self }
    }

    /// States the bytes of parameters.
    pub const fn param_bytes(self, bytes: u64) -> Self {
        Self { param_bytes: Some(bytes), ..self }
    }

    /// States the columns of tensor memory.
    pub const fn tensor_memory(self, columns: u64) -> Self {
        Self { tensor_memory: Some(columns), ..self }
    }

    /// States the bytes of stack per thread.
    pub const fn stack_bytes(self, bytes: u64) -> Self {
        Self { stack_bytes: Some(bytes), ..self }
    }

    /// States the largest grid, over all slices, that the code is right for.
    #[doc(hidden)]
    pub fn max_logical_grid(self, grid: impl Into<Dim3>) -> Self {
        Self { max_logical_grid: Some(grid.into()), ..self }
    }

    /// States the driver's count of resident blocks per SM.
    pub const fn blocks_per_sm(self, blocks: u64) -> Self {
        Self { blocks_per_sm: Some(blocks), ..self }
    }
}

/// Facts plus a contract. The default has neither, and so allows no repair.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    name: Arc<str>,
    facts: Facts,
    contract: Contract,
    handle: usize,
    fingerprint: u64,
    code: Code,
    /// These three follow from the rest, and are kept to spare each launch the work.
    flaw: Option<&'static str>,
    unstated: RuleSet,
    quiet_lanes: u64,
}

/// What is known of the code and of its arguments. None of it is part of the fingerprint.
#[derive(Clone, Debug, Default)]
struct Code {
    reading: Option<Arc<Reading>>,
    arguments: Option<Arc<Vec<Argument>>>,
    is_judged_at_launch: bool,
}

impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        self.reading.as_ref().map(Arc::as_ptr) == other.reading.as_ref().map(Arc::as_ptr)
            && self.arguments == other.arguments
            && self.is_judged_at_launch == other.is_judged_at_launch
    }
}

impl Eq for Code {}

impl Kernel {
    /// A kernel called `name` in messages.
    pub fn new(name: &str, facts: Facts, contract: Contract) -> Self {
        Self::loaded(name, 0, facts, contract)
    }

    /// A kernel that a driver knows as `handle`, which tells it from others that look the same.
    #[doc(hidden)]
    pub fn loaded(name: &str, handle: usize, facts: Facts, contract: Contract) -> Self {
        Self::assemble(name.into(), handle, facts, contract)
    }

    /// The same code under another contract.
    pub fn with_contract(&self, contract: Contract) -> Self {
        Self::assemble(self.name.clone(), self.handle, self.facts, contract).with(self.code.clone())
    }

    /// The same code with other facts.
    pub fn with_facts(&self, facts: Facts) -> Self {
        Self::assemble(self.name.clone(), self.handle, facts, self.contract).with(self.code.clone())
    }

    /// The same code under another name.
    #[doc(hidden)]
    pub fn with_name(&self, name: &str) -> Self {
        Self::assemble(name.into(), self.handle, self.facts, self.contract).with(self.code.clone())
    }

    /// The same kernel, with what its code shows. For a twin, that is the original's code.
    #[doc(hidden)]
    pub fn with_reading(&self, reading: Arc<Reading>) -> Self {
        self.clone().with(Code { reading: Some(reading), ..self.code.clone() })
    }

    /// The same kernel, with the arguments of one launch. Those left out at the end are not known.
    #[doc(hidden)]
    pub fn with_arguments(&self, arguments: Vec<Argument>) -> Self {
        let (reading, arguments) = (self.code.reading.clone(), Some(Arc::new(arguments)));
        self.clone().with(Code { reading, arguments, is_judged_at_launch: false })
    }

    /// The same kernel for a backend, whose plans come before the arguments. `check` and `plan`
    /// leave overflow to [`judge_launch`](crate::LaunchPlanner::judge_launch), and so stay as fast
    /// as they are without a reading. [`with_arguments`](Self::with_arguments) undoes this.
    #[doc(hidden)]
    pub fn judged_at_launch(&self) -> Self {
        self.clone().with(Code { is_judged_at_launch: true, ..self.code.clone() })
    }

    fn with(mut self, code: Code) -> Self {
        self.code = code;
        self.flaw = self.contract.flaw().or(self.surplus().map(|_| "too many arguments"));
        self.quiet_lanes = crate::judge::quiet_lanes(&self);
        self
    }

    /// The counts of arguments and of parameters, if the first is larger.
    fn surplus(&self) -> Option<(usize, usize)> {
        let (stated, reading) = (self.arguments()?.len(), self.reading()?);
        let taken = reading.parameters.len();
        (stated > taken && (taken > 0 || reading.gap.is_none())).then_some((stated, taken))
    }

    /// The error for a `flaw` of this kernel, or of a request for it.
    #[cold]
    pub(crate) fn invalid(&self, flaw: &str) -> InvalidInput {
        InvalidInput::new(self.surplus().map_or(flaw.to_owned(), |(stated, taken)| {
            format!(
                "more arguments than parameters: {stated} are stated, and the kernel takes {taken}"
            )
        }))
    }

    fn assemble(name: Arc<str>, handle: usize, facts: Facts, contract: Contract) -> Self {
        // Residency is a fact of one request, and does not make it another kernel.
        let lasting = Facts { blocks_per_sm: None, resident_clusters: None, ..facts };
        let fingerprint = fingerprint(&(&name, handle, &lasting, &contract));
        let (flaw, unstated) = (contract.flaw(), crate::judge::unstated(&facts, &contract));
        let (code, quiet_lanes) = (Code::default(), u64::MAX);
        Self { name, facts, contract, handle, fingerprint, code, flaw, unstated, quiet_lanes }
    }

    /// The kernel's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the driver or the binary says.
    #[inline]
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// What the author promises.
    #[inline]
    pub fn contract(&self) -> &Contract {
        &self.contract
    }

    /// What the code shows, if it was read.
    #[doc(hidden)]
    #[inline]
    pub fn reading(&self) -> Option<&Arc<Reading>> {
        self.code.reading.as_ref()
    }

    /// The arguments, if they are stated.
    #[doc(hidden)]
    pub fn arguments(&self) -> Option<&Vec<Argument>> {
        self.code.arguments.as_deref()
    }

    pub(crate) fn is_judged_at_launch(&self) -> bool {
        self.code.is_judged_at_launch
    }

    /// The widest warp on which the reading has nothing to say of a legal launch.
    #[inline]
    pub(crate) fn quiet_lanes(&self) -> u64 {
        self.quiet_lanes
    }

    /// Why the contract has no meaning, if it has none.
    #[inline]
    pub(crate) fn flaw(&self) -> Option<&'static str> {
        self.flaw
    }

    /// The rules whose facts the kernel lacks.
    #[inline]
    pub(crate) fn unstated(&self) -> RuleSet {
        self.unstated
    }

    #[inline]
    pub(crate) fn fingerprint(&self) -> u64 {
        self.fingerprint
    }
}

impl Default for Kernel {
    fn default() -> Self {
        Self::new("kernel", Facts::new(), Contract::new())
    }
}
