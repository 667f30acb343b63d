//! The launches that a profiler recorded, grouped by kernel.

mod calls;
mod columns;
mod described;
pub(crate) mod json_stream;
pub(crate) mod kineto;
mod number;
mod rocprof;
mod row;
pub(crate) mod table;
mod tally;
pub(crate) mod transposed;

pub use tally::MAX_SHAPES_PER_KERNEL;

/// What one profile holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trace {
    /// The tool that wrote it: `Nsight Compute CSV`.
    pub format: &'static str,
    /// The GPU that it was recorded on.
    pub recorded_on: Gpu,
    /// Each distinct kernel name, in the order of first appearance.
    pub kernels: Vec<TracedKernel>,
    /// What else the file holds that may matter, in sentences.
    pub notes: Vec<String>,
}

/// Who made a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vendor {
    /// CUDA.
    Nvidia,
    /// ROCm.
    Amd,
}

/// As much as a file says of its GPU.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Gpu {
    /// Its maker.
    pub vendor: Option<Vendor>,
    /// The driver's name for it.
    pub name: Option<String>,
    /// `sm_90` or `gfx942`.
    pub arch: Option<String>,
    /// Lanes in a warp.
    pub lanes: Option<u32>,
}

/// The launches of one kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TracedKernel {
    /// The full name, as the profiler wrote it.
    pub name: String,
    /// All its launches.
    pub launches: u64,
    /// Those with a grid and a block.
    pub launches_with_geometry: u64,
    /// Each distinct shape with its count of launches. Past [`MAX_SHAPES_PER_KERNEL`] only shapes
    /// that are the largest in some respect are listed, so the counts may fall short of the total.
    pub shapes: Vec<(Shape, u64)>,
    /// The trace says that Triton compiled it.
    pub is_triton: bool,
    /// It was launched as Triton launches: with `cuLaunchKernel` or `hipModuleLaunchKernel`.
    pub through_driver: bool,
}

/// The configuration of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Shape {
    /// In blocks, whatever unit the profiler used.
    pub grid: [u64; 3],
    /// In threads.
    pub block: [u64; 3],
    /// How far `grid` and `block` can be taken at their word.
    pub geometry: Geometry,
    /// Static plus dynamic shared memory; in PyTorch's ROCm traces, the dynamic part alone.
    pub shared: Option<Rounded>,
    /// Registers for each thread.
    pub registers: Option<u32>,
    /// The cluster in blocks, if the launch has one.
    pub cluster: Option<[u64; 3]>,
}

impl Shape {
    fn new(grid: [u64; 3], block: [u64; 3]) -> Self {
        Self {
            grid,
            block,
            geometry: Geometry::Exact,
            shared: None,
            registers: None,
            cluster: None,
        }
    }

    /// The same launch if `grid` counts work-items, as AMD's dispatch packets do.
    #[must_use]
    pub fn with_grid_in_threads(self) -> Self {
        Self {
            grid: std::array::from_fn(|axis| self.grid[axis].div_ceil(self.block[axis].max(1))),
            ..self
        }
    }
}

/// What a profiler left open about a grid and a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Geometry {
    /// Nothing.
    Exact,
    /// Only the products of the axes were recorded. They are given on x.
    Flattened,
    /// The grid counts blocks or work-items: the launch call that decides it was not recorded.
    GridUnitUnknown,
}

/// A size in bytes that a profiler may have rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rounded {
    /// The least that it can be.
    pub least: u64,
    /// The figure as written.
    pub stated: u64,
    /// The most that it can be.
    pub most: u64,
}

impl Rounded {
    /// A size known to the byte.
    pub fn exact(bytes: u64) -> Self {
        Self { least: bytes, stated: bytes, most: bytes }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            least: self.least.saturating_add(other.least),
            stated: self.stated.saturating_add(other.stated),
            most: self.most.saturating_add(other.most),
        }
    }
}
