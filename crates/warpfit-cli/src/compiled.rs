//! Compiled kernels as the core's facts.

use std::path::Path;

use anyhow::{Context, Result, bail};
use warpfit::{Arch, Device, Dim3, Facts, RequiredBlock};
use warpfit_formats::binary::{Binary, Form, Kernel};
use warpfit_formats::input::Input;

use crate::progress::read_input;

/// Reads a file that must hold compiled kernels.
pub fn read(path: &Path) -> Result<Binary> {
    let shown = path.display();
    if path.is_dir() {
        bail!(
            "{shown} is a folder: name a compiled file in it, or give the folder to `warpfit port`"
        );
    }
    let what = match read_input(path).with_context(|| format!("cannot read {shown}"))? {
        Input::Binary(binary) => return Ok(binary),
        Input::Triton(_) => {
            "Triton's metadata: name the .cubin or .hsaco beside it, or give their folder"
        }
        Input::Trace(_) => "a trace, not compiled code: give it",
        Input::Records(_) => "a file of launch records, not compiled code: give it",
    };
    bail!("{shown} is {what} to `warpfit port`")
}

/// The target of the machine code, then that of the PTX, as far as the kernel has them.
fn targets(kernel: &Kernel) -> impl Iterator<Item = Arch> {
    let machine = (kernel.form != Form::Ptx).then(|| kernel.arch.clone());
    let ptx = matches!(kernel.form, Form::Ptx | Form::CubinAndPtx)
        .then(|| kernel.arch.replace("sm_", "compute_"));
    machine.into_iter().chain(ptx).filter_map(|name| name.parse().ok())
}

/// The target of the code that `device` would run, if it can run any.
pub fn target_on(kernel: &Kernel, device: &Device) -> Option<Arch> {
    targets(kernel).find(|arch| arch.runs_on(device.arch()))
}

fn is_machine_code_for(kernel: &Kernel, device: &Device) -> bool {
    kernel.form != Form::Ptx
        && targets(kernel).next().is_some_and(|arch| arch.runs_on(device.arch()))
}

/// Among builds of one kernel, the one that a driver would load on `device`: the newest machine
/// code that runs, or else the newest PTX. If none runs, the newest from the device's vendor.
pub fn preference(kernel: &Kernel, device: &Device) -> impl Ord + use<> {
    let arch = targets(kernel).next();
    let is_same_vendor = arch.is_some_and(|arch| arch.vendor() == device.arch().vendor());
    (
        is_machine_code_for(kernel, device),
        target_on(kernel, device).is_some(),
        is_same_vendor,
        arch.map(Arch::version),
    )
}

pub fn dim3(axes: [u32; 3]) -> Dim3 {
    axes.map(u64::from).into()
}

/// What the author wrote, which holds for any build.
pub fn source_facts(kernel: &Kernel) -> Facts {
    let mut facts = Facts::new().static_smem(kernel.static_smem).param_bytes(kernel.param_bytes);
    facts.max_threads = kernel.max_threads;
    facts.required_block = kernel
        .required_block
        .map_or(RequiredBlock::None, |block| RequiredBlock::Exactly(dim3(block)));
    facts.required_cluster = kernel.cluster.map(dim3);
    // The permission is given when the kernel is launched, and no file records it.
    facts.large_clusters = true;
    facts
}

/// The facts of this build on `device`. Registers count only where its machine code runs.
pub fn facts_on(kernel: &Kernel, device: &Device) -> Facts {
    let mut facts = source_facts(kernel);
    facts.arch = target_on(kernel, device).or_else(|| targets(kernel).next());
    if is_machine_code_for(kernel, device) {
        facts.registers = kernel.registers.map(u64::from);
        facts.scalar_registers = kernel.scalar_registers.map(u64::from);
        facts.lanes = Some(kernel.lanes.into());
    }
    facts
}
