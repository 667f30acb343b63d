//! The shapes and launch configurations that are timed.

use std::time::Duration;

use anyhow::Result;
use warpfit::{Device, Grouped, Plan};
use warpfit_kernels::workloads::{
    BiasGradient, CrossEntropy, GemmShape, GemmVariant, GroupedGemm, SparseAdagrad,
};

use super::rig::Rig;
use super::{Table, Workload};

impl Workload {
    pub(super) fn shapes(self) -> &'static [&'static [usize]] {
        match self {
            Self::Copy => &[&[1 << 30]],
            Self::CrossEntropy => &[&[8192, 32_000], &[8192, 128_256], &[131_072, 1000]],
            Self::SparseAdagrad => &[&[1 << 23, 128], &[(1 << 27) + 100_001, 17]],
            Self::GroupedGemm => {
                &[&[64, 64, 4096, 16], &[64, 64, 4096, 1024], &[8, 2048, 4096, 4096]]
            }
            Self::BiasGradient => &[&[65_536, 768], &[65_536, 3072]],
        }
    }

    pub(super) fn measure(self, rig: &Rig, shape: &[usize], table: &mut Table) -> Result<()> {
        match (self, shape) {
            (Self::Copy, &[bytes]) => copy(rig, bytes, table),
            (Self::CrossEntropy, &[rows, columns]) => cross_entropy(rig, rows, columns, table),
            (Self::SparseAdagrad, &[rows, width]) => sparse_adagrad(rig, rows, width, table),
            (Self::GroupedGemm, &[groups, m, k, n]) => grouped_gemm(rig, [groups, m, k, n], table),
            (Self::BiasGradient, &[rows, columns]) => bias_gradient(rig, rows, columns, table),
            _ => anyhow::bail!("{shape:?} is not a shape of {self:?}"),
        }
    }
}

fn copy(rig: &Rig, bytes: usize, table: &mut Table) -> Result<()> {
    let (from, mut to) = (rig.random_bf16(bytes / 2)?, rig.gpu.zeros(bytes / 2)?);
    table.bytes = 2 * bytes;
    table.other("copy", rig.time(|| to.copy_from(&from))?.0)
}

fn cross_entropy(rig: &Rig, rows: usize, columns: usize, table: &mut Table) -> Result<()> {
    let original = rig.random_bf16(rows * columns)?;
    let (mut logits, mut losses) = (original.try_clone()?, rig.gpu.zeros(rows)?);
    let targets: Vec<_> = (0..rows).map(|row| (row * 7919 % columns) as i32).collect();
    let targets = rig.gpu.upload(&targets)?;
    table.bytes = 2 * 2 * rows * columns;
    table.other("copy", rig.time(|| logits.copy_from(&original))?.0)?;

    let mut time = |workload: &CrossEntropy| -> Result<(String, Duration)> {
        let plan = workload.run(&mut logits, columns, &targets, 1.0, &mut losses)?;
        let time = rig.median(|| {
            logits.copy_from(&original)?;
            rig.time_once(|| workload.run(&mut logits, columns, &targets, 1.0, &mut losses))
        })?;
        Ok((format!("{} warps", plan.num_warps()), time))
    };
    let planned = CrossEntropy::new(&rig.gpu)?.tuned(table.tuning);
    let (configuration, planned_time) = time(&planned)?;
    table.planned(&configuration, planned_time)?;
    let limits = rig.gpu.device().limits();
    for warps in table.sweep(powers_of_two(limits.max_threads_per_block / limits.lanes)) {
        let (configuration, time) = time(&planned.clone().num_warps(warps))?;
        table.other(&configuration, time)?;
    }
    Ok(())
}

fn sparse_adagrad(rig: &Rig, rows: usize, width: usize, table: &mut Table) -> Result<()> {
    let (mut weights, mut moments) = (rig.random_f32(rows * width)?, rig.gpu.zeros(rows)?);
    let (indices, gradients) = (rig.scattered(rows, rows)?, rig.random_f32(rows * width)?);
    table.bytes = 4 * 3 * rows * (width + 1);
    let mut time = |gpu| -> Result<(Duration, Plan)> {
        let update = SparseAdagrad::new(gpu, 0.01, 1e-8)?;
        Ok(rig.time(|| update.run(&mut weights, &mut moments, width, &indices, &gradients))?)
    };
    let describe = |plan: &Plan| {
        format!("{}, {} blocks", ["direct", "twin"][plan.variant()], Grouped(plan.grid().x))
    };
    let (planned_time, plan) = time(&rig.gpu)?;
    table.planned(&describe(&plan), planned_time)?;

    // An MI300X's cap brings in the twin where it bites, and elsewhere a cap just below this launch.
    let threads = plan.grid().x * plan.block().x * plan.block().y;
    let mi300x = Device::named("mi300x")?.limits().max_threads_per_launch;
    let cap = mi300x.unwrap_or(u64::MAX).min(threads - 1);
    let capped = rig.gpu.lowered(|limits| limits.max_threads_per_launch = Some(cap))?;
    let (time, plan) = time(&capped)?;
    table.other(&describe(&plan), time)
}

fn grouped_gemm(rig: &Rig, [groups, m, k, n]: [usize; 4], table: &mut Table) -> Result<()> {
    let shape = GemmShape::new(&rig.gpu, &vec![m; groups], k, n)?;
    let (a, b) = (rig.random_bf16(groups * m * k)?, rig.random_bf16(groups * n * k)?);
    let mut c = rig.gpu.zeros(groups * m * n)?;
    table.bytes = 2 * (a.len() + b.len() + c.len());
    table.operations = Some(2 * groups * m * k * n);

    let gemm = GroupedGemm::new(&rig.gpu).tuned(table.tuning);
    let (time, (variant, _)) = rig.time(|| gemm.run(&shape, &a, &b, &mut c))?;
    table.planned(&variant.to_string(), time)?;
    for variant in table.sweep(GemmVariant::on(rig.gpu.device())) {
        match rig.time(|| gemm.run_first_of(&[variant], &shape, &a, &b, &mut c)) {
            Err(refused) if refused.report().is_some() => {}
            outcome => table.other(&variant.to_string(), outcome?.0)?,
        }
    }
    Ok(())
}

fn bias_gradient(rig: &Rig, rows: usize, columns: usize, table: &mut Table) -> Result<()> {
    let (gradient, mut sums) = (rig.random_bf16(rows * columns)?, rig.gpu.zeros(columns)?);
    table.bytes = 2 * rows * columns + 4 * columns;
    let mut time = |workload: &mut BiasGradient| -> Result<(String, Duration)> {
        let (time, plan) = rig.time(|| workload.run(&gradient, rows, &mut sums))?;
        Ok((format!("{} blocks", plan.grid().product()), time))
    };
    let mut workload = BiasGradient::new(&rig.gpu)?.tuned(table.tuning);
    let (configuration, planned_time) = time(&mut workload)?;
    table.planned(&configuration, planned_time)?;
    for blocks in table.sweep(powers_of_two(1024)) {
        workload = workload.row_blocks(blocks);
        let (configuration, time) = time(&mut workload)?;
        table.other(&configuration, time)?;
    }
    Ok(())
}

fn powers_of_two(most: u64) -> impl Iterator<Item = u64> {
    (0..=most.ilog2()).map(|exponent| 1 << exponent)
}
