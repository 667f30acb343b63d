//! Tunes a transpose on the first GPU, saves the table, and launches by it.
//!
//! `cargo run --release --example tune [FILE]`

use warpfit::tune::{Candidate, Table, Trial, TunedKernel, Tuner};
use warpfit::{Contract, Gpu, Request, Result, Source};

const TRANSPOSE: &str = r#"
#include "warpfit.h"
using namespace warpfit;

extern "C" __global__ void transpose(const u32* in, u32* out, u64 rows, u64 columns) {
    extern __shared__ u32 tile[];
    const u64 top = block_index<Y>() * TILE, left = block_index<X>() * TILE;
    for (u32 at = threadIdx.x; at < TILE * TILE; at += blockDim.x) {
        const u32 y = at / TILE, x = at % TILE;
        if (top + y < rows && left + x < columns) tile[y * (TILE + 1) + x] = in[(top + y) * columns + left + x];
    }
    __syncthreads();
    for (u32 at = threadIdx.x; at < TILE * TILE; at += blockDim.x) {
        const u32 x = at / TILE, y = at % TILE;
        if (top + y < rows && left + x < columns) out[(left + x) * rows + top + y] = tile[y * (TILE + 1) + x];
    }
}"#;

fn candidate(tile: u64, warps: u64) -> Candidate<2> {
    let source = Source::new("transpose.cu", TRANSPOSE).define("TILE", tile);
    let contract = Contract::new().items_per_block([tile, tile]);
    Candidate::new(format!("{tile}x{tile}w{warps}"), source, contract, move |[rows, columns]| {
        Request::for_items([columns, rows]).num_warps(warps).smem(4 * tile * (tile + 1))
    })
}

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).unwrap_or("transpose.json".into());
    let gpu = Gpu::open(0)?;
    // No GPU has room for the largest tile, so it is never compiled.
    let candidates = [16, 32, 64, 256].map(|tile| [2, 8, 32].map(|warps| candidate(tile, warps)));
    let transpose =
        TunedKernel::new(&gpu, "transpose", ["rows", "columns"], candidates.into_iter().flatten())?;

    let input = gpu.upload(&Vec::from_iter(0..1_u32 << 24))?;
    let mut output = gpu.zeros::<u32>(input.len())?;
    let mut tuner = Tuner::new(&gpu);
    for shape @ [rows, columns] in [[4096, 4096], [262_144, 16]] {
        // SAFETY: the arguments match the kernel, and both buffers hold rows × columns values.
        let trial = Trial::new(shape, &mut output, |variant, output| unsafe {
            transpose.launch_variant(variant, shape, &[&input, output, &rows, &columns])
        });
        tuner.tune(&transpose, trial.compare(|output| output, |a, b| a == b))?;
        tuner.table().save(&path)?;
    }

    let transpose = transpose.tuned(&Table::open(&path)?);
    // The last shape has more rows than 65,535 small tiles cover.
    for shape @ [rows, columns] in [[4000, 4096], [100_000, 12], [3_000_000, 5]] {
        // SAFETY: as above.
        let chosen = unsafe { transpose.launch(shape, &[&input, &output, &rows, &columns]) }?;
        println!("{rows} x {columns}: {chosen}");
    }
    Ok(())
}
