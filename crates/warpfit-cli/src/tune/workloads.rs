//! The workloads that have something to tune, their shapes, and random data to tune them on.

use std::fmt;
use std::str::FromStr;

use anyhow::ensure;
use clap::ValueEnum;
use serde::Serialize;
use warpfit::Result;
use warpfit::tune::{Entry, Space, Table, Tunable, Tuner};
use warpfit_kernels::workloads::{BiasGradient, CrossEntropy, GemmShape, GroupedGemm, bf16};

use crate::bench::rig::Rig;

/// No GPU has room for a buffer of more values, and no product of a shape's sizes overflows below it.
const MOST_VALUES: u64 = 1 << 56;
/// The host keeps a list of the rows or groups.
const MOST_ROWS: u64 = 1 << 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    /// Its tile and stages, by groups × rows of each × k × n
    GroupedGemm,
    /// Its warps, by rows × columns
    CrossEntropy,
    /// Its grid, by rows × columns
    BiasGradient,
}

#[derive(Clone, Debug)]
pub struct Shape(pub Vec<u64>);

impl FromStr for Shape {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let sizes =
            text.split(['x', 'X', '×', ',']).map(|size| size.trim().replace('_', "").parse().ok());
        let sizes = sizes.map(|size| size.filter(|&size| size > 0)).collect::<Option<_>>();
        sizes.map(Self).ok_or("a shape is whole numbers above zero, such as 8192x32000")
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.iter().map(u64::to_string).collect::<Vec<_>>().join("x"))
    }
}

impl Workload {
    pub fn shapes(self) -> Vec<Shape> {
        let by_columns = |rows: u64, columns: &[u64]| {
            columns.iter().map(|&each| Shape(vec![rows, each])).collect()
        };
        match self {
            Self::GroupedGemm => {
                GroupedGemm::tuning_shapes().map(|shape| Shape(shape.into())).collect()
            }
            Self::CrossEntropy => by_columns(8192, &[1000, 32_000]),
            Self::BiasGradient => by_columns(65_536, &[768, 3072]),
        }
    }

    pub fn accept(self, shape: &Shape) -> anyhow::Result<Shape> {
        let (count, form) = match self {
            Self::GroupedGemm => (4, "groups x rows x k x n"),
            Self::CrossEntropy | Self::BiasGradient => (2, "rows x columns"),
        };
        ensure!(shape.0.len() == count, "the shape {shape} is not {form}");
        let values = shape.0.iter().fold(1_u64, |product, &size| product.saturating_mul(size));
        ensure!(
            values <= MOST_VALUES && shape.0[0] <= MOST_ROWS,
            "the shape {shape} is too large to tune"
        );
        Ok(shape.clone())
    }
}

/// Keeps what is compiled from one shape to the next.
pub struct Session<'a> {
    rig: Rig,
    tuner: Tuner<'a>,
    compares: bool,
    gemm: GroupedGemm,
}

impl<'a> Session<'a> {
    pub fn new(rig: Rig, tuner: Tuner<'a>, compares: bool) -> Self {
        Self { gemm: GroupedGemm::new(&rig.gpu), rig, tuner, compares }
    }

    pub fn table(&self) -> &Table {
        self.tuner.table()
    }

    pub fn is_in(&self, table: &Table, workload: Workload, shape: &Shape) -> bool {
        match workload {
            Workload::GroupedGemm => self.has(table, self.gemm.space(), shape),
            Workload::CrossEntropy => self.has(table, CrossEntropy::space(), shape),
            Workload::BiasGradient => self.has(table, BiasGradient::space(), shape),
        }
    }

    fn has<const N: usize>(&self, table: &Table, space: &Space<N>, shape: &Shape) -> bool {
        shape.0[..]
            .try_into()
            .is_ok_and(|sizes| table.get(self.rig.gpu.device(), space, sizes).is_some())
    }

    /// `shape` is one that the workload [accepts](Workload::accept).
    pub fn tune(&mut self, workload: Workload, shape: &Shape) -> Result<Entry<'_>> {
        let size = |axis: usize| shape.0[axis] as usize;
        match workload {
            Workload::GroupedGemm => self.grouped_gemm(std::array::from_fn(size)),
            Workload::CrossEntropy => self.cross_entropy(std::array::from_fn(size)),
            Workload::BiasGradient => self.bias_gradient(std::array::from_fn(size)),
        }
    }

    fn grouped_gemm(&mut self, [groups, rows, k, n]: [usize; 4]) -> Result<Entry<'_>> {
        let rig = &self.rig;
        let (a, b) = (rig.random_bf16(groups * rows * k)?, rig.random_bf16(groups * n * k)?);
        let mut c = rig.gpu.zeros(groups * rows * n)?;
        let shape = GemmShape::new(&rig.gpu, &vec![rows; groups], k, n)?;
        let mut trial = self.gemm.trial(&shape, &a, &b, &mut c);
        if self.compares {
            trial = trial.compare(|c| c, close::<bf16>(k));
        }
        self.tuner.tune(&self.gemm, trial)
    }

    fn cross_entropy(&mut self, [rows, columns]: [usize; 2]) -> Result<Entry<'_>> {
        let gpu = &self.rig.gpu;
        let mut outputs = (self.rig.random_bf16(rows * columns)?, gpu.zeros(rows)?);
        let targets = gpu.zeros(rows)?;
        let mut trial = CrossEntropy::new(gpu)?.trial(&mut outputs, columns, &targets);
        if self.compares {
            trial = trial
                .compare(|(logits, _)| logits, close(0))
                .compare(|(_, losses)| losses, close(1));
        }
        self.tuner.tune(CrossEntropy::space(), trial)
    }

    fn bias_gradient(&mut self, [rows, columns]: [usize; 2]) -> Result<Entry<'_>> {
        let (gradient, mut sums) =
            (self.rig.random_bf16(rows * columns)?, self.rig.gpu.zeros(columns)?);
        let mut workload = BiasGradient::new(&self.rig.gpu)?;
        let mut trial = workload.trial(&gradient, rows, &mut sums);
        if self.compares {
            trial = trial.compare(|sums| sums, close(rows));
        }
        self.tuner.tune(BiasGradient::space(), trial)
    }
}

/// Allows for two roundings to bfloat16, and for another order in a sum of `terms` values near 1.
fn close<T: Into<f64>>(terms: usize) -> impl Fn(T, T) -> bool {
    move |a, b| {
        let (a, b): (f64, f64) = (a.into(), b.into());
        (a - b).abs() <= b.abs() / 64.0 + terms as f64 * 1e-5
    }
}
