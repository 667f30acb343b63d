//! What judging the indices adds to a warm launch: the same code, loaded by warpfit and by cudarc.

use std::hint::black_box;
use std::sync::Arc;

use warpfit::cuda::FitStream;
use warpfit::cuda::cudarc::driver::{CudaStream, LaunchConfig, PushKernelArg};
use warpfit::cuda::cudarc::nvrtc::Ptx;
use warpfit::{Contract, Rule};

use crate::Result;
use crate::overhead::{LAUNCHES, ROUNDS, nanoseconds, row};

const ROWS: &str = include_str!("../../data/cuda/rows.ptx");
const MOST_ROWS: u32 = 61;
const MOST_PITCH: u32 = 4_093;

pub fn run(stream: &Arc<CudaStream>) -> Result<()> {
    let context = stream.context();
    let unread = context.load_module(Ptx::from_src(ROWS))?.load_function("mark_rows")?;
    let read = warpfit::cuda::load(context, ROWS.as_bytes())?.load_function("mark_rows")?;
    let kernels =
        [stream.declare(&unread, Contract::new())?, stream.declare(&read, Contract::new())?];
    let (functions, mut out) = ([unread, read], stream.alloc_zeros::<u8>(1 << 20)?);
    let mut launch = |way, side: usize, rows, pitch: u32| -> Result<()> {
        let config =
            LaunchConfig { grid_dim: (rows, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };
        let (function, request) = (&functions[side], warpfit::cuda::request(config));
        // SAFETY: `mark_rows` takes these arguments, and every row starts within the buffer.
        unsafe {
            match way {
                0 => drop(stream.fit_builder(function).arg(&mut out).arg(&pitch).launch(config)?),
                1 => {
                    let config = stream
                        .fit_config(function, Contract::new(), request)?
                        .ok_or("no config")?;
                    stream.launch_builder(function).arg(&mut out).arg(&pitch).launch(config)?;
                }
                _ => {
                    let builder = stream.plan_builder(&kernels[side]).arg(&mut out).arg(&pitch);
                    if builder.launch(request)?.unchecked().contains(Rule::IndexWidth)
                        != (side == 0)
                    {
                        return Err("only the code that was read must be proved safe".into());
                    }
                }
            }
        }
        Ok(())
    };
    println!(
        "\nHost time with no reading, then with one: medians of {ROUNDS} rounds of {LAUNCHES}"
    );
    for (way, name) in ["A", "B", "C"].into_iter().enumerate() {
        for (step, sizes) in [(0, "the same sizes"), (1, "new sizes each time")] {
            let (mut times, mut counts) = ([Vec::new(), Vec::new()], [7_u32; 2]);
            for side in (0..ROUNDS).flat_map(|round| [round % 2, 1 - round % 2]) {
                times[side].push(nanoseconds(LAUNCHES, || {
                    counts[side] += step;
                    let count = black_box(counts[side]);
                    launch(way, side, 1 + count % MOST_ROWS, 1 + count % MOST_PITCH)
                })?);
                stream.synchronize()?;
            }
            println!("{}", row(&format!("{name}: {sizes}"), &times[0], &times[0]));
            println!("{}", row("   judged", &times[1], &times[0]));
        }
    }
    Ok(())
}
