//! Finds a planted bug on a GPU: a kernel that is declared to stride, and does not.
//!
//! ```text
//! cargo run -p warpfit --example find_false_stride
//! ```

use warpfit::testing::ContractTest;
use warpfit::{Axis, Contract, Gpu, Request, Source};

const KERNELS: &str = r#"
    #include "warpfit.h"
    using namespace warpfit;

    extern "C" __global__ void strides(u32* out, u64 n) {
        for (u64 i = thread_index(); i < n; i += thread_count()) out[i] += i * i;
    }
    extern "C" __global__ void does_not(u32* out, u64 n) {
        const u64 i = thread_index();
        if (i < n) out[i] += i * i;
    }"#;

fn main() -> warpfit::Result<()> {
    let gpu = Gpu::open(0)?;
    let module = gpu.compile(&Source::new("squares.cu", KERNELS))?;
    for name in ["strides", "does_not"] {
        let kernel = module.declare(name, Contract::new().items_per_thread(1).stride(Axis::X))?;
        let outcome =
            ContractTest::new(&kernel, |n| Request::for_items(n).block(192)).run(|n, plan| {
                let out = gpu.zeros::<u32>(n as usize)?;
                // SAFETY: the arguments match, and both kernels stay within `n` words under any grid.
                unsafe { gpu.execute(&kernel, plan, &[&out, &n]) }?;
                out.to_vec()
            });
        match outcome {
            Ok(tested) => println!("`{name}`: {tested}"),
            Err(error) => println!("{error}"),
        }
    }
    Ok(())
}
