//! One question to `check` or `plan`, with the command line's names.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::doubt::Doubt;
use super::{Args, Count, IndexingFlag, List, Size, SizeOrNone};
use crate::{
    Arch, Axis, BlockRule, Device, GridPolicy, IndexWidth, InvalidInput, Lanes, LaunchPlanner, Rule,
};

macro_rules! query {
    ($($(#[$doc:meta])* $key:ident: $type:ty,)+) => {
        /// A device, a kernel and a request. Each field is a JSON key and, with `-` for `_`, a flag.
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        #[non_exhaustive]
        pub struct Query {
            $(
                $(#[$doc])*
                #[serde(default, skip_serializing_if = "Option::is_none")]
                pub $key: Option<$type>,
            )+
            #[serde(skip)]
            pub(super) doubts: Vec<Doubt>,
        }

        impl Query {
            const KEYS: &[&str] = &[$(stringify!($key)),+];

            fn or_each(self, base: &Self) -> Self {
                let doubts = [self.doubts, base.doubts.clone()].concat();
                Self { $($key: self.$key.or_else(|| base.$key.clone()),)+ doubts }
            }
        }
    };
}

query! {
    /// The kernel's or variant's name.
    name: String,
    /// Where a recorded launch was made. It is not judged.
    site: String,
    /// Whose a recorded kernel is, for `port`: `yours`, `framework` or `library`.
    owner: String,
    /// A catalogue name, or whatever else the caller can resolve.
    device: String,
    /// Extra targets.
    also: List<String>,
    /// The grid, in blocks.
    grid: Size,
    /// The work. Alone, it means one item a thread.
    items: Size,
    /// The items that each thread takes.
    items_per_thread: Size,
    /// The items that each block takes.
    items_per_block: Size,
    /// The grid axis along which each row of the block takes one item.
    item_per_block_row: Axis,
    /// The block, in threads.
    block: Size,
    /// The block, in warps. Alone, it means Triton's block rule.
    num_warps: Count,
    /// The length of the row that each block works on.
    row_len: Count,
    /// Bytes of dynamic shared memory; with the next two keys, the fixed share.
    smem: Count,
    /// Bytes of dynamic shared memory for each warp.
    smem_per_warp: Count,
    /// Bytes of dynamic shared memory for each thread.
    smem_per_thread: Count,
    /// The kernel's arguments: integers, and `null` for a pointer or a float.
    args: Args,
    /// Bytes of static shared memory.
    static_smem: Count,
    /// Registers per thread.
    registers: Count,
    /// Scalar registers per warp, on AMD.
    scalar_registers: Count,
    /// The launch bounds.
    max_threads: Count,
    /// The block that the kernel was compiled for, or `none`.
    required_block: SizeOrNone,
    /// The cluster that the kernel was compiled for.
    required_cluster: Size,
    /// The warp size that the code was compiled for.
    compiled_lanes: Count,
    /// The warp size that the source sees: 32 for CUDA source that was compiled for AMD.
    logical_lanes: Count,
    /// Bytes of parameters.
    param_bytes: Count,
    /// Columns of tensor memory.
    tensor_memory: Count,
    /// Bytes of stack per thread.
    stack_bytes: Count,
    /// The architecture that the kernel was compiled for.
    arch: Arch,
    /// The driver's count of resident blocks per SM.
    blocks_per_sm: Count,
    /// The driver's count of resident clusters on the device.
    resident_clusters: Count,
    /// The dynamic shared memory that the kernel is opted in to, where nothing will raise that.
    smem_opt_in: Count,
    /// The largest grid, over all slices, that the code is right for.
    max_logical_grid: Size,
    /// Whether a tool made the offset axes, so that all the work must fit the index width.
    rewritten: bool,
    /// Whether Triton compiles the kernel and launches it.
    triton: bool,
    /// Whether blocks wait for each other.
    cooperative: bool,
    /// The cluster, in blocks.
    cluster: Size,
    /// Whether the kernel has permission for clusters above 8.
    large_clusters: bool,
    /// The indexing of x, y and z. One value is x only.
    indexing: List<IndexingFlag>,
    /// Caps and slices are multiples of this many blocks.
    granule: Size,
    /// Which blocks the kernel is right for.
    block_rule: BlockRule,
    /// The only counts of threads that the kernel is right for. Alone, it means the rule `any`.
    block_sizes: List<Count>,
    /// Whether the blocks must cover the items exactly.
    no_bounds_check: bool,
    /// The axis along which a block of several axes may change.
    block_axis: Axis,
    /// The kernel's index type.
    index_width: IndexWidth,
    /// The warp size that the code assumes: 32, 64 or `any`.
    lanes: Lanes,
    /// When a strided axis is reduced.
    policy: GridPolicy,
    /// Policy rules to switch off.
    allow: List<Rule>,
    /// In order of preference, each with a name and any keys that override these.
    variants: Vec<Query>,
}

impl Query {
    /// Reads one JSON object.
    ///
    /// # Errors
    /// The error names the key whose value is wrong, or the key that is unknown.
    pub fn from_json(text: &str) -> Result<Self, InvalidInput> {
        let value = serde_json::from_str(text)
            .map_err(|error| InvalidInput::new(format!("not JSON: {error}")))?;
        Self::from_value(&value)
    }

    /// As [`from_json`](Self::from_json), from a parsed value.
    ///
    /// # Errors
    /// As there.
    pub fn from_value(value: &Value) -> Result<Self, InvalidInput> {
        let Value::Object(object) = value else {
            return Err(InvalidInput::new(
                "expected a JSON object, such as {\"device\": \"h100\", \"block\": 256}",
            ));
        };
        let mut query = Self::deserialize(value).map_err(|error| {
            let blamed = object.iter().find_map(|(key, value)| Self::fault_of(key, value));
            InvalidInput::new(blamed.unwrap_or_else(|| error.to_string()))
        })?;
        query.note_texts(value);
        Ok(query)
    }

    fn fault_of(key: &str, value: &Value) -> Option<String> {
        if !Self::KEYS.contains(&key) {
            let nearest =
                Self::KEYS.iter().min_by_key(|known| strsim::damerau_levenshtein(key, known))?;
            return Some(format!("unknown key `{key}`; the nearest is `{nearest}`"));
        }
        if let ("variants", Value::Array(variants)) = (key, value) {
            let fault = |(at, variant)| {
                Some(format!("variant {}: {}", at + 1, Self::from_value(variant).err()?))
            };
            return variants.iter().enumerate().find_map(fault);
        }
        let alone = Value::Object([(key.to_owned(), value.clone())].into_iter().collect());
        Self::deserialize(&alone).err().map(|error| format!("`{key}`: {error}"))
    }

    /// These keys, and those of `base` where they are absent. A key also displaces its
    /// alternative: `num_warps` displaces the `block` of `base`.
    #[must_use]
    pub fn over(self, base: &Self) -> Self {
        let mut base = base.clone();
        if self.block.is_some() || self.num_warps.is_some() {
            (base.block, base.num_warps) = (None, None);
        }
        if self.items_per_thread.is_some() || self.items_per_block.is_some() {
            (base.items_per_thread, base.items_per_block) = (None, None);
        }
        self.or_each(&base)
    }

    /// A planner for the query's device and extra targets, which `resolve` finds by name.
    ///
    /// # Errors
    /// There is no device, or `resolve` fails.
    pub fn planner<E: From<InvalidInput>>(
        &self,
        mut resolve: impl FnMut(&str) -> Result<Device, E>,
    ) -> Result<LaunchPlanner, E> {
        let name = self.device.as_deref().ok_or_else(|| {
            InvalidInput::new("no device is stated: name one, such as h100 or mi300x")
        })?;
        let planner = LaunchPlanner::new(resolve(name)?);
        let mut extra_targets = self.also.iter().flat_map(|names| &names.0);
        extra_targets.try_fold(planner, |planner, name| Ok(planner.also(resolve(name)?)))
    }
}
