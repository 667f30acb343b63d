use warpfit::{Gpu, Plan, Rule};
use warpfit_kernels::workloads::{CrossEntropy, bf16};
use warpfit_tests::numbers::{BF16_ROUNDING, assert_close, bf16_noise, widen};

const SCALE: f32 = 0.25;

/// One row's loss and gradient.
fn reference(logits: &[f64], target: i32) -> (f64, Vec<f64>) {
    let Some(target_logit) = usize::try_from(target).ok().and_then(|at| logits.get(at)) else {
        let fill = if target < 0 { 0.0 } else { f64::NAN };
        return (fill, vec![fill; logits.len()]);
    };
    let peak = logits.iter().copied().fold(f64::MIN, f64::max);
    let sum: f64 = logits.iter().map(|logit| (logit - peak).exp()).sum();
    let gradient = (0..).zip(logits).map(|(column, logit)| {
        ((logit - peak).exp() / sum - f64::from(column == target)) * f64::from(SCALE)
    });
    (sum.ln() + (peak - target_logit), gradient.collect())
}

fn verify(gpu: &Gpu, workload: &CrossEntropy, logits: &[bf16], targets: &[i32]) -> Plan {
    let columns = logits.len() / targets.len();
    let mut gradient = gpu.upload(logits).unwrap();
    let mut losses = gpu.upload(&vec![-1.0; targets.len()]).unwrap();
    let plan = workload
        .run(&mut gradient, columns, &gpu.upload(targets).unwrap(), SCALE, &mut losses)
        .unwrap();

    let (gradient, losses) = (gradient.to_vec().unwrap(), losses.to_vec().unwrap());
    for (row, &target) in targets.iter().enumerate() {
        let case = format!("row {row} of {columns} columns, {} warps", plan.num_warps());
        let span = row * columns..(row + 1) * columns;
        let (loss, wanted) = reference(&widen(&logits[span.clone()]), target);
        assert_close(&case, &losses[row..=row], &[loss], (1e-5, 1e-5));
        // At the target, 1 is subtracted from a probability that is only known to a float's precision.
        let slack = if loss < 0.1 { 1e-6 } else { 1e-30 };
        assert_close(&case, &gradient[span], &wanted, (1.01 * BF16_ROUNDING, slack));
    }
    plan
}

/// Nine rows of an odd length start at every alignment.
fn verify_noise(gpu: &Gpu, workload: &CrossEntropy, columns: usize) -> Plan {
    let targets: Vec<_> = (0..9).map(|row| (row * (columns - 1) / 8) as i32).collect();
    verify(gpu, workload, &bf16_noise(columns, 9 * columns, 8.0), &targets)
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn any_row_length_and_alignment() {
    let gpu = Gpu::open(0).unwrap();
    let workload = CrossEntropy::new(&gpu).unwrap();
    let warps = [1, 2, 7, 8, 9, 15, 63, 257, 1024, 4099]
        .map(|columns| verify_noise(&gpu, &workload, columns).num_warps());
    assert!(warps[0] == 1 && warps[9] > 1, "{warps:?}");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn huge_rows_overflow_shared_memory() {
    let gpu = Gpu::open(0).unwrap();
    let workload = CrossEntropy::new(&gpu).unwrap();
    for columns in [32_000, 50_257, 128_256, 300_001] {
        verify_noise(&gpu, &workload, columns);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn any_block_grid_and_shared_memory() {
    let gpu = Gpu::open(0).unwrap();
    let toy = gpu.lowered(|limits| (limits.max_grid.x, limits.max_smem_per_block) = (2, 2000));
    let workload = CrossEntropy::new(&toy.unwrap()).unwrap();
    for warps in [1, 3, 32, 64] {
        let plan = verify_noise(&gpu, &workload.clone().num_warps(warps), 3001);
        assert_eq!(plan.num_warps(), warps.min(1024 / gpu.device().limits().lanes));
        assert!(plan.adjustments().iter().any(|adjustment| adjustment.rule == Rule::GridDim));
        assert!(plan.smem() <= 2000);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn masks_extremes_and_targets_outside_the_row() {
    const COLUMNS: usize = 1003;
    let gpu = Gpu::open(0).unwrap();
    let mut logits = bf16_noise(1, 8 * COLUMNS, 4.0);
    let masks = [bf16::NEG_INFINITY, bf16::MIN, bf16::from_f32(-1e30), bf16::from_f32(3e4)];
    for (row, mask) in logits.chunks_mut(COLUMNS).zip(masks) {
        row[..900].fill(mask);
    }
    logits[4 * COLUMNS + 500] = bf16::NAN;
    let targets = [950, 1002, 900, 901, 3, -100, 1003, i32::MAX];
    verify(&gpu, &CrossEntropy::new(&gpu).unwrap(), &logits, &targets);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn no_rows_launch_nothing_and_wrong_buffers_are_refused() {
    let (gpu, other) = (Gpu::open(0).unwrap(), Gpu::open(0).unwrap());
    let workload = CrossEntropy::new(&gpu).unwrap();
    let run = |owner: &Gpu, len, rows| {
        let (mut logits, mut losses) = (owner.zeros(len).unwrap(), gpu.zeros(rows).unwrap());
        workload.run(&mut logits, 10, &gpu.zeros(rows).unwrap(), 1.0, &mut losses)
    };
    assert!(run(&gpu, 0, 0).unwrap().is_empty());
    let message = |result: warpfit::Result<Plan>| result.unwrap_err().to_string();
    assert_eq!(message(run(&gpu, 29, 3)), "`logits` has 29 values, but its shape is [3, 10]");
    assert!(message(run(&other, 30, 3)).contains("`logits` belongs to another `Gpu`"));
}
