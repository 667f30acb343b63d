//! FlashInfer's grouped product took 8 pipeline stages, which an RTX 3090 has no room for. Given
//! variants in order of preference, the planner takes the deepest pipeline that fits.

use warpfit::{Device, Gpu, Result};
use warpfit_kernels::workloads::{GemmShape, GemmVariant, GroupedGemm, bf16};

const GROUP_ROWS: [usize; 4] = [300, 0, 17, 129];
const K: usize = 512;
const N: usize = 200;

fn main() -> Result<()> {
    let native = Gpu::open(0)?;
    let rows: usize = GROUP_ROWS.iter().sum();
    let shape = GemmShape::new(&native, &GROUP_ROWS, K, N)?;
    let a = native.upload(&vec![bf16::ONE; rows * K])?;
    let b = native.upload(&vec![bf16::from_f32(0.5); GROUP_ROWS.len() * N * K])?;
    let deepest_first: Vec<_> =
        GemmVariant::all().filter(|variant| variant.tile() == [64, 64, 64]).collect();

    for card in ["rtx3090", "mi300x"] {
        let smem = Device::named(card)?.limits().max_smem_per_block;
        let gemm = GroupedGemm::new(&native.lowered(|limits| limits.max_smem_per_block = smem)?);
        let mut c = native.zeros(rows * N)?;
        println!("With the shared memory of {card}:");
        if let Err(error) = gemm.run_first_of(&deepest_first[..1], &shape, &a, &b, &mut c) {
            println!("naive: {error}");
        }

        let (variant, plan) = gemm.run_first_of(&deepest_first, &shape, &a, &b, &mut c)?;
        assert!(c.to_vec()?.iter().all(|value| value.to_f32() == K as f32 / 2.0));
        println!("planned: {variant} in {} bytes, every value right\n", plan.smem());
    }
    Ok(())
}
