//! A compiled kernel as the core's facts.

use warpfit_core::{Arch, Facts, RequiredBlock};

use super::{Form, Kernel};

impl Kernel {
    /// What the author wrote, which holds for any build.
    pub fn source_facts(&self) -> Facts {
        let dim3 = |axes: [u32; 3]| axes.map(u64::from).into();
        let mut facts = Facts::new().static_smem(self.static_smem).param_bytes(self.param_bytes);
        facts.max_threads = self.max_threads;
        facts.required_block =
            self.required_block.map(dim3).map_or(RequiredBlock::None, RequiredBlock::Exactly);
        facts.required_cluster = self.cluster.map(dim3);
        facts.stack_bytes = self.stack_bytes.map(u64::from);
        facts.tensor_memory = self.tensor_memory;
        facts.logical_lanes = self.logical_lanes.map(u64::from);
        facts
    }

    /// The facts of this build where its machine code is loaded, apart from the architecture.
    pub fn machine_facts(&self) -> Facts {
        let mut facts = self.source_facts();
        facts.registers = self.registers.map(u64::from);
        facts.scalar_registers = self.scalar_registers.map(u64::from);
        facts.lanes = Some(self.lanes.into());
        facts
    }

    /// The facts of this build on `gpu`. Registers count only where its machine code runs.
    pub fn facts_on(&self, gpu: Arch) -> Facts {
        let mut facts =
            if self.is_machine_code_for(gpu) { self.machine_facts() } else { self.source_facts() };
        facts.arch = self.target_on(gpu).or_else(|| self.targets().next());
        facts
    }

    /// The target of the code that `gpu` would run, if it can run any.
    pub fn target_on(&self, gpu: Arch) -> Option<Arch> {
        self.targets().find(|arch| arch.runs_on(gpu))
    }

    /// Among builds of one kernel, the greatest is the one that a driver would load on `gpu`: the
    /// newest machine code that runs, or else the newest PTX. If none runs, it is the newest from
    /// the GPU's vendor.
    pub fn preference(&self, gpu: Arch) -> impl Ord + use<> {
        let arch = self.targets().next();
        (
            self.is_machine_code_for(gpu),
            self.target_on(gpu).is_some(),
            arch.is_some_and(|arch| arch.vendor() == gpu.vendor()),
            arch.map(Arch::version),
        )
    }

    /// The target of the machine code, then that of the PTX, as far as the kernel has them.
    fn targets(&self) -> impl Iterator<Item = Arch> {
        let machine = (self.form != Form::Ptx).then(|| self.arch.clone());
        let ptx = matches!(self.form, Form::Ptx | Form::CubinAndPtx)
            .then(|| self.arch.replace("sm_", "compute_"));
        machine.into_iter().chain(ptx).filter_map(|name| name.parse().ok())
    }

    fn is_machine_code_for(&self, gpu: Arch) -> bool {
        self.form != Form::Ptx && self.targets().next().is_some_and(|arch| arch.runs_on(gpu))
    }
}
