use warpfit::{Gpu, Plan};
use warpfit_kernels::workloads::BiasGradient;
use warpfit_tests::numbers::{assert_close, bf16_noise};

fn verify(gpu: &Gpu, workload: &mut BiasGradient, rows: usize, columns: usize) -> (Plan, Vec<f32>) {
    let gradient = bf16_noise(rows + columns, rows * columns, 1.0);
    let mut sums = gpu.upload(&vec![f32::NAN; columns]).unwrap();
    let plan = workload.run(&gpu.upload(&gradient).unwrap(), rows, &mut sums).unwrap();

    let mut wanted = vec![0.0; columns];
    for (index, value) in gradient.iter().enumerate() {
        wanted[index % columns] += value.to_f64();
    }
    let sums = sums.to_vec().unwrap();
    let tolerance = (0.0, 1e-5 * (rows as f64).sqrt());
    assert_close(&format!("{rows} × {columns}"), &sums, &wanted, tolerance);
    (plan, sums)
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn any_width() {
    let gpu = Gpu::open(0).unwrap();
    let mut workload = BiasGradient::new(&gpu).unwrap();
    let narrow = [(1, 1), (40_001, 1), (1001, 7), (517, 8), (300, 100), (0, 5), (5, 0)];
    for (rows, columns) in narrow.into_iter().chain([(131, 256), (70, 264), (9, 1001)]) {
        verify(&gpu, &mut workload, rows, columns);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn any_block_and_grid() {
    let gpu = Gpu::open(0).unwrap();
    let toy = gpu.lowered(|limits| (limits.max_threads_per_block, limits.max_grid.y) = (192, 3));
    let mut workload = BiasGradient::new(&toy.unwrap()).unwrap();
    let (plan, _) = verify(&gpu, &mut workload, 333, 256);
    assert_eq!((plan.block().y, plan.grid().y), (6, 3));
    for blocks in [1, 9] {
        let mut workload = BiasGradient::new(&gpu).unwrap().row_blocks(blocks);
        assert_eq!(verify(&gpu, &mut workload, 2001, 24).0.grid().y, blocks);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn huge_matrices_fill_the_gpu_and_repeat_their_bits() {
    let gpu = Gpu::open(0).unwrap();
    let sm_count = gpu.device().limits().sm_count.unwrap();
    let mut workload = BiasGradient::new(&gpu).unwrap();
    for (rows, columns) in [(16_387, 768), (201, 50_257)] {
        let (plan, sums) = verify(&gpu, &mut workload, rows, columns);
        assert!(plan.grid().product() >= sm_count.into(), "{plan:?}");
        assert_eq!(verify(&gpu, &mut workload, rows, columns).1, sums);
    }
}
