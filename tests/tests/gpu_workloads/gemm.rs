use std::thread;

use warpfit::{Buffer, Device, Gpu, Plan, Result, Rule};
use warpfit_kernels::workloads::{GemmShape, GemmVariant, GroupedGemm, bf16};
use warpfit_tests::numbers::{BF16_ROUNDING, assert_close, bf16_noise, widen};

const RAGGED: &[usize] = &[3, 0, 131, 17, 0];

/// A product's inputs on the GPU, and its result in float64.
struct Product {
    gpu: Gpu,
    shape: GemmShape,
    a: Buffer<bf16>,
    b: Buffer<bf16>,
    wanted: Vec<f64>,
}

impl Product {
    fn new(gpu: &Gpu, group_rows: &[usize], k: usize, n: usize) -> Self {
        let groups = (0..).zip(group_rows).flat_map(|(group, &rows)| vec![group; rows]);
        let a = bf16_noise(k, groups.clone().count() * k, 1.0);
        let b = bf16_noise(k + 1, group_rows.len() * n * k, 1.0);
        let (wide_a, wide_b) = (widen(&a), widen(&b));
        let mut wanted = Vec::new();
        for (row, group) in groups.enumerate() {
            wanted.extend((0..n).map(|column| {
                let pairs = wide_a[row * k..][..k].iter().zip(&wide_b[(group * n + column) * k..]);
                pairs.map(|(a, b)| a * b).sum::<f64>()
            }));
        }
        let shape = GemmShape::new(gpu, group_rows, k, n).unwrap();
        let [a, b] = [a, b].map(|values| gpu.upload(&values).unwrap());
        Self { gpu: gpu.clone(), shape, a, b, wanted }
    }

    fn verify(&self, gemm: &GroupedGemm, variants: &[GemmVariant]) -> Result<(GemmVariant, Plan)> {
        let mut c = self.gpu.upload(&vec![bf16::NAN; self.wanted.len()])?;
        let (variant, plan) = gemm.run_first_of(variants, &self.shape, &self.a, &self.b, &mut c)?;
        let case = format!("{variant} at {:?}", self.shape.dimensions());
        assert_close(&case, &c.to_vec()?, &self.wanted, (BF16_ROUNDING, 5e-4));
        Ok((variant, plan))
    }
}

/// Verifies each variant on its own, compiling them side by side. One that is too large is refused,
/// and so is one for Hopper whose rows are not aligned.
fn verify_every_variant(gpu: &Gpu, products: &[Product]) {
    let gemm = &GroupedGemm::new(gpu);
    let verify = |variant: GemmVariant| {
        for product in products {
            let outcome = product.verify(gemm, &[variant]);
            let is_portable = GemmVariant::all().any(|portable| portable == variant);
            if !is_portable && !product.shape.dimensions()[2].is_multiple_of(8) {
                assert!(outcome.unwrap_err().to_string().contains("multiple of 8"));
            } else if variant.smem() <= gpu.device().limits().max_smem_per_block {
                outcome.unwrap();
            } else {
                assert!(outcome.unwrap_err().report().unwrap().breaks(Rule::SharedMemory));
            }
        }
    };
    thread::scope(|scope| {
        for variant in GemmVariant::on(gpu.device()) {
            scope.spawn(move || verify(variant));
        }
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn every_variant_on_ragged_groups() {
    let gpu = Gpu::open(0).unwrap();
    let products = [(RAGGED, 72, 136), (&[5], 1096, 19), (&[19, 2], 261, 21)];
    verify_every_variant(&gpu, &products.map(|(rows, k, n)| Product::new(&gpu, rows, k, n)));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn huge_products_wrap_every_pipeline_and_stride() {
    let gpu = Gpu::open(0).unwrap().lowered(|limits| limits.max_grid.x = 5).unwrap();
    verify_every_variant(&gpu, &[Product::new(&gpu, &[257, 0, 40], 2312, 280)]);
}

/// More bands than run together, with a last few, and a row or a chunk past each kind of edge.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn many_bands_with_ragged_edges() {
    let gpu = Gpu::open(0).unwrap();
    let rows = [1, 64, 65, 0, 128, 129, 16, 17, 300, 0];
    let products = [(&rows[..], 8, 520), (&rows, 136, 129), (&[1], 8, 1)];
    verify_every_variant(&gpu, &products.map(|(rows, k, n)| Product::new(&gpu, rows, k, n)));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn degenerate_shapes_and_a_small_grid() {
    let gpu = Gpu::open(0).unwrap().lowered(|limits| limits.max_grid.x = 2).unwrap();
    let gemm = GroupedGemm::new(&gpu);
    let empty = [(&[][..], 8, 8), (&[0, 0], 8, 8), (&[4], 8, 0), (&[4], 0, 3)];
    for (rows, k, n) in empty.into_iter().chain([(&[1][..], 1, 1), (RAGGED, 8, 7)]) {
        let product = Product::new(&gpu, rows, k, n);
        let (_, plan) = product.verify(&gemm, &gemm.preference(&product.shape)).unwrap();
        assert_eq!(plan.is_empty(), product.wanted.is_empty());
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn eight_stages_give_way_to_a_smaller_cards_shared_memory() {
    let native = Gpu::open(0).unwrap();
    let product = Product::new(&native, &[70, 0, 9], 648, 40);
    let deepest_first: Vec<_> =
        GemmVariant::all().filter(|variant| variant.tile() == [64, 64, 64]).collect();
    assert_eq!(deepest_first[0].stages(), 8);

    let own_limit = native.device().limits().max_smem_per_block;
    for (card, stages) in [("h100", 8), ("rtx3090", 6), ("mi300x", 4)] {
        let limit = Device::named(card).unwrap().limits().max_smem_per_block;
        if limit > own_limit {
            continue;
        }
        let gpu = native.lowered(|limits| limits.max_smem_per_block = limit).unwrap();
        let (variant, plan) = product.verify(&GroupedGemm::new(&gpu), &deepest_first).unwrap();
        println!("with the {limit} bytes of {card}: {variant}");
        assert_eq!(variant.stages(), stages);
        assert_eq!(plan.passed_over().len() as u32, (8 - stages) / 2);
        for passed_over in plan.passed_over() {
            assert_eq!(passed_over.violations[0].rule(), Rule::SharedMemory);
        }
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn wrong_buffers_and_sizes_are_refused() {
    let gpu = Gpu::open(0).unwrap();
    let Product { shape, a, b, .. } = Product::new(&gpu, &[2, 3], 8, 4);
    let gemm = GroupedGemm::new(&gpu);
    let error = gemm.run(&shape, &a, &b, &mut gpu.zeros(19).unwrap()).unwrap_err();
    assert_eq!(error.to_string(), "`c` has 19 values, but its shape is [5, 4]");
    let error = GemmShape::new(&gpu, &[usize::MAX, 2], 8, 8).unwrap_err();
    assert!(error.to_string().starts_with("`rows` is "), "{error}");
    assert!(gemm.run_first_of(&[], &shape, &a, &b, &mut gpu.zeros(20).unwrap()).is_err());
}
