//! The flags of `check` and `plan`. Each is a key of a batch line too.

use std::fs::File;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result};
use serde_json::json;
use warpfit::batch::{Args, Count, IndexingFlag, List, Query, Size, SizeOrNone};
use warpfit::{Arch, Axis, BlockRule, GridPolicy, IndexWidth, InvalidInput, Lanes, Rule};
use warpfit_formats::text;
use warpfit_port::Pattern;
use warpfit_port::lookup::FromFile;

use super::warn_of_repeats;

const LAUNCH: &str = "The launch (a SIZE is 4, 4,2 or 4x2x3; missing axes are 1)";
const FACTS: &str = "Facts of the kernel (what is left out is reported as unchecked)";
const CONTRACT: &str = "The kernel's contract (every repair needs its permission)";

/// A size with its text, which may be ambiguous.
#[derive(Clone)]
struct Typed(Size, String);

impl FromStr for Typed {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        Ok(Self(text.parse()?, text.to_owned()))
    }
}

#[derive(clap::Args)]
pub struct Flags {
    /// A catalogue name, a device file, or live[:N]
    #[arg(short, long, required_unless_present = "batch")]
    device: Option<String>,
    /// Also judge the request on these devices
    #[arg(long, value_name = "DEVICE", value_delimiter = ',', num_args = 1..)]
    also: Vec<String>,

    /// The grid, in blocks
    #[arg(long, value_name = "SIZE", help_heading = LAUNCH)]
    grid: Option<Typed>,
    /// The work; alone, it means one item a thread
    #[arg(long, value_name = "SIZE", help_heading = LAUNCH)]
    items: Option<Typed>,
    /// The block, in threads; without it or --num-warps, `plan` chooses
    #[arg(long, value_name = "SIZE", help_heading = LAUNCH)]
    block: Option<Typed>,
    /// The block, in warps; alone, it means Triton's: --block-rule recompile
    #[arg(long, value_name = "N", help_heading = LAUNCH)]
    num_warps: Option<Count>,
    /// One block works on each row of this length; the items are then rows
    #[arg(long, value_name = "N", help_heading = LAUNCH)]
    row_len: Option<Count>,
    /// Dynamic shared memory
    #[arg(long, value_name = "BYTES", help_heading = LAUNCH)]
    smem: Option<Count>,
    /// The cluster, in blocks; the grid is still in blocks
    #[arg(long, value_name = "SIZE", help_heading = LAUNCH)]
    cluster: Option<Size>,
    /// The kernel's arguments, to judge its indices by, with --from: integers, and _ for a pointer or a float
    #[arg(long, value_name = "LIST", allow_hyphen_values = true, help_heading = LAUNCH)]
    args: Option<Args>,
    /// When a strided axis is reduced: overflow-only (the default), always, fill or never
    #[arg(long, help_heading = LAUNCH)]
    policy: Option<GridPolicy>,
    /// Switch off a rule: threads-per-launch, empty-grid, index-width or contract
    #[arg(long, value_name = "RULE", value_delimiter = ',', num_args = 1.., help_heading = LAUNCH)]
    allow: Vec<Rule>,
    /// A JSON array of variants in order of preference: each has a name, and keys that override these flags
    #[arg(long, value_name = "FILE", help_heading = LAUNCH)]
    variants: Option<PathBuf>,

    /// Take the facts from a compiled file or a Triton cache folder, in its build for the device, and read its PTX; other flags override them
    #[arg(long, value_name = "FILE", help_heading = FACTS)]
    from: Option<PathBuf>,
    /// Which kernel of that file, if it has several; * stands for any text
    #[arg(long, value_name = "NAME", help_heading = FACTS)]
    kernel: Option<Pattern>,
    /// Static shared memory
    #[arg(long, value_name = "BYTES", help_heading = FACTS)]
    static_smem: Option<Count>,
    /// Registers per thread
    #[arg(long, value_name = "N", help_heading = FACTS)]
    registers: Option<Count>,
    /// Scalar registers per warp, on AMD
    #[arg(long, value_name = "N", help_heading = FACTS)]
    scalar_registers: Option<Count>,
    /// The launch bounds
    #[arg(long, value_name = "N", help_heading = FACTS)]
    max_threads: Option<Count>,
    /// The one block that it was compiled for, or none
    #[arg(long, value_name = "SIZE", help_heading = FACTS)]
    required_block: Option<SizeOrNone>,
    /// The one cluster that it was compiled for
    #[arg(long, value_name = "SIZE", help_heading = FACTS)]
    required_cluster: Option<Size>,
    /// The warp size that it was compiled for, where the device offers two
    #[arg(long, value_name = "N", help_heading = FACTS)]
    compiled_lanes: Option<Count>,
    /// The warp size that its source sees: 32 for CUDA source that was compiled for AMD
    #[arg(long, value_name = "N", help_heading = FACTS)]
    logical_lanes: Option<Count>,
    /// The size of its parameters
    #[arg(long, value_name = "BYTES", help_heading = FACTS)]
    param_bytes: Option<Count>,
    /// The tensor memory that a block allocates
    #[arg(long, value_name = "COLUMNS", help_heading = FACTS)]
    tensor_memory: Option<Count>,
    /// The stack of one thread
    #[arg(long, value_name = "BYTES", help_heading = FACTS)]
    stack_bytes: Option<Count>,
    /// What it was compiled for, such as sm_90a, compute_80 or gfx942
    #[arg(long, help_heading = FACTS)]
    arch: Option<Arch>,
    /// The driver's count of resident blocks per SM
    #[arg(long, value_name = "N", help_heading = FACTS)]
    blocks_per_sm: Option<Count>,
    /// The driver's count of resident clusters
    #[arg(long, value_name = "N", help_heading = FACTS)]
    resident_clusters: Option<Count>,
    /// The dynamic shared memory that it is opted in to, where nothing will raise that
    #[arg(long, value_name = "BYTES", help_heading = FACTS)]
    smem_opt_in: Option<Count>,
    /// It has permission for clusters above 8
    #[arg(long, help_heading = FACTS)]
    large_clusters: bool,
    /// The largest grid, over all slices, that its code is right for
    #[arg(long, value_name = "SIZE", help_heading = FACTS)]
    max_logical_grid: Option<Size>,

    /// Each thread takes this many items
    #[arg(long, value_name = "SIZE", help_heading = CONTRACT)]
    items_per_thread: Option<Typed>,
    /// Each block takes this many items
    #[arg(long, value_name = "SIZE", help_heading = CONTRACT)]
    items_per_block: Option<Typed>,
    /// Each row of the block takes one item along this axis of the grid
    #[arg(long, value_name = "AXIS", help_heading = CONTRACT)]
    item_per_block_row: Option<Axis>,
    /// direct, stride, offset, twin or infer, for x[,y[,z]]; one value is x only, but infer alone is every axis
    #[arg(long, help_heading = CONTRACT)]
    indexing: Option<List<IndexingFlag>>,
    /// Caps and slices are multiples of this many blocks
    #[arg(long, value_name = "SIZE", help_heading = CONTRACT)]
    granule: Option<Size>,
    /// The blocks that it is right for: fixed, any, any-warps, pow2-threads, pow2-warps or recompile
    #[arg(long, value_name = "RULE", help_heading = CONTRACT)]
    block_rule: Option<BlockRule>,
    /// The only counts of threads that it is right for, such as 32,1024; alone, it means --block-rule any
    #[arg(long, value_name = "LIST", help_heading = CONTRACT)]
    block_sizes: Option<List<Count>>,
    /// It has no bounds check, so the blocks must cover the items exactly
    #[arg(long, help_heading = CONTRACT)]
    no_bounds_check: bool,
    /// The axis along which a block of several axes may change
    #[arg(long, value_name = "AXIS", help_heading = CONTRACT)]
    block_axis: Option<Axis>,
    /// Its index type: i32, u32 or u64
    #[arg(long, value_name = "TYPE", help_heading = CONTRACT)]
    index_width: Option<IndexWidth>,
    /// The warp size that it assumes: 32, 64 or any
    #[arg(long, help_heading = CONTRACT)]
    lanes: Option<Lanes>,
    /// Dynamic shared memory for each warp, on top of --smem
    #[arg(long, value_name = "BYTES", help_heading = CONTRACT)]
    smem_per_warp: Option<Count>,
    /// Dynamic shared memory for each thread, on top of --smem
    #[arg(long, value_name = "BYTES", help_heading = CONTRACT)]
    smem_per_thread: Option<Count>,
    /// Its blocks wait for each other
    #[arg(long, help_heading = CONTRACT)]
    cooperative: bool,
    /// It is a sliced twin, so all its work must fit the index width
    #[arg(long, help_heading = CONTRACT)]
    rewritten: bool,
    /// Triton compiles and launches it
    #[arg(long, help_heading = CONTRACT)]
    triton: bool,
}

impl Flags {
    pub fn into_query(self) -> Result<(Query, FromFile)> {
        let mut query = Query::default();
        macro_rules! copy {
            ($($key:ident)+) => { $(query.$key = self.$key;)+ };
        }
        copy! {
            device num_warps row_len smem cluster args policy
            static_smem registers scalar_registers max_threads required_block param_bytes arch blocks_per_sm
            item_per_block_row indexing granule block_rule block_sizes block_axis
            index_width lanes smem_per_warp smem_per_thread max_logical_grid smem_opt_in
            required_cluster compiled_lanes logical_lanes resident_clusters tensor_memory stack_bytes
        }
        macro_rules! copy_typed {
            ($($key:ident)+) => {$(
                if let Some(Typed(size, text)) = self.$key {
                    query.$key = Some(size);
                    query.note_text(stringify!($key), &text);
                }
            )+};
        }
        copy_typed! { grid items block items_per_thread items_per_block }
        query.no_bounds_check = self.no_bounds_check.then_some(true);
        query.also = (!self.also.is_empty()).then_some(List(self.also));
        query.allow = (!self.allow.is_empty()).then_some(List(self.allow));
        query.cooperative = self.cooperative.then_some(true);
        query.rewritten = self.rewritten.then_some(true);
        query.triton = self.triton.then_some(true);
        query.large_clusters = self.large_clusters.then_some(true);
        if let Some(path) = self.variants {
            let read = || -> Result<_> {
                let text = text::read_to_string(File::open(&path)?)?;
                let variants: serde_json::Value = serde_json::from_str(&text)?;
                warn_of_repeats(path.display(), &text);
                Ok(Query::from_value(&json!({ "variants": variants }))?.variants)
            };
            query.variants = read()
                .with_context(|| format!("cannot read the variants in {}", path.display()))?;
        }
        Ok((query, FromFile { from: self.from, kernel: self.kernel }))
    }
}
