//! Generated values that print only what is not a default.

use std::fmt;
use std::ops::Deref;

use crate::{Block, Contract, Device, Dim3, Facts, Kernel, Request};

/// A generated value. It dereferences to `T`, and prints as one short line in a counterexample.
pub struct Brief<T>(pub(super) T);

impl<T> Brief<T> {
    /// The value itself.
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T> Deref for Brief<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// `name: value` for each of the fields that differ between two structs.
macro_rules! changes {
    ($own:expr, $usual:expr; $($($field:ident).+),+) => {
        [$(($own.$($field).+ != $usual.$($field).+).then(|| {
            let value = format!("{:?}", $own.$($field).+);
            let bare = value.strip_prefix("Some(").and_then(|inner| inner.strip_suffix(')'));
            format!("{}: {}", stringify!($($field).+), bare.unwrap_or(&value))
        })),+]
    };
}

fn write(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    fields: impl IntoIterator<Item = Option<String>>,
) -> fmt::Result {
    let fields: Vec<String> = fields.into_iter().flatten().collect();
    if fields.is_empty() {
        f.write_str(name)
    } else {
        write!(f, "{name} {{ {} }}", fields.join(", "))
    }
}

fn size(name: &str, size: Option<Dim3>) -> Option<String> {
    size.map(|size| format!("{name}: {size}"))
}

impl fmt::Debug for Brief<Device> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = Device::catalogue().find(|(_, whole)| {
            whole.fingerprint() == self.fingerprint() && self.name().starts_with(whole.name())
        });
        let Some((name, whole)) = whole else { return self.0.fmt(f) };
        let lowered = changes!(self.limits(), whole.limits(); max_grid.x, max_grid.y, max_grid.z, max_threads_per_block, max_threads_per_axis, max_threads_per_launch);
        write(f, &name, lowered)
    }
}

impl fmt::Debug for Brief<Kernel> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let facts = changes!(self.facts(), Facts::new(); registers, static_smem, max_threads, required_block, param_bytes, tensor_memory, stack_bytes);
        let contract = changes!(self.contract(), Contract::new(); mapping, indexing, granule.x, block, block_sizes, index_width, smem, lanes, no_bounds_check, cooperative, triton);
        write(f, "Kernel", facts.into_iter().chain(contract))
    }
}

impl fmt::Debug for Brief<Request> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let block = match self.block {
            Block::Open => None,
            Block::Threads(threads) => size("block", Some(threads)),
            Block::Warps(warps) => Some(format!("num_warps: {warps}")),
        };
        let sizes = [
            size("grid", self.grid),
            size("items", self.items),
            block,
            size("cluster", self.cluster),
        ];
        write(
            f,
            "Request",
            sizes.into_iter().chain(changes!(self, Request::new(); row_len, smem, policy)),
        )
    }
}
