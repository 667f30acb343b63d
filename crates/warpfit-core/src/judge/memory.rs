//! The rules on tensor memory and on the stack. No driver reports their limits.

use super::{Breach, Case, Fault};
use crate::{Arch, Grouped, Vendor};

/// The local memory of one thread on every NVIDIA GPU. AMD's compiler enforces its own limit.
const MAX_NVIDIA_STACK: u64 = 512 << 10;
/// A stack warns once all resident threads together take this much device memory.
const LARGE_STACKS: u64 = 4 << 30;

/// The columns of tensor memory that an SM has.
#[inline(always)]
pub(super) fn tensor_columns(arch: Arch) -> u64 {
    match (arch.vendor(), arch.version()) {
        (Vendor::Nvidia, (10, 7)) => 576,
        (Vendor::Nvidia, (10 | 11, _)) => 512,
        _ => 0,
    }
}

/// A stack that is legal, but may exhaust the device's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LargeStack {
    bytes: u32,
    threads: u32,
}

impl LargeStack {
    pub fn message(self) -> String {
        let total = u64::from(self.bytes) * u64::from(self.threads);
        format!(
            "{} bytes of stack for each of about {} resident threads are {} GB, which the driver \
             may reserve however small the grid is; the launch then fails as out of memory",
            Grouped(self.bytes),
            Grouped(self.threads),
            Grouped(total / 1_000_000_000)
        )
    }
}

impl Case<'_> {
    #[inline(always)]
    pub(super) fn memory_faults(&self, report: &mut impl FnMut(Fault)) {
        if let Some(columns @ 1..) = self.facts.tensor_memory {
            Breach::TensorMemory.if_above(columns, tensor_columns(self.device.arch()), report);
        }
        if let Some(bytes) = self.facts.stack_bytes
            && bytes > MAX_NVIDIA_STACK
            && self.device.arch().vendor() == Vendor::Nvidia
        {
            report(Breach::Stack.with(bytes, MAX_NVIDIA_STACK));
        }
    }

    #[inline(always)]
    pub(super) fn large_stack(&self) -> Option<LargeStack> {
        let bytes = self.facts.stack_bytes.filter(|&bytes| bytes != 0)?;
        let threads = self.resident_threads();
        let narrow = |count| u32::try_from(count).unwrap_or(u32::MAX);
        (bytes.saturating_mul(threads) >= LARGE_STACKS)
            .then(|| LargeStack { bytes: narrow(bytes), threads: narrow(threads) })
    }

    #[inline(always)]
    pub(crate) fn has_tensor_memory(&self) -> bool {
        tensor_columns(self.device.arch()) != 0
    }
}
