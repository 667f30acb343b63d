//! Many modules and many launches, on AMD's runtime.

#![cfg(test)]

use std::collections::HashSet;
use std::thread;

use warpfit::hip::{self, LaunchConfig};
use warpfit::{Contract, Request, Rule, Source};
use warpfit_tests::allocations::{self, Counting};
use warpfit_tests::{shapes, standin};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const CONFIG: LaunchConfig =
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (512, 1, 1), shared_mem_bytes: 0 };

fn source(bound: u32) -> Source {
    let text = format!("extern \"C\" __global__ __launch_bounds__({bound}) void k(long) {{}}");
    Source::new("k.hip", &text)
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn a_function_at_a_reused_handle_is_judged_by_its_own_bounds() {
    const ROUNDS: u64 = 50;
    standin::on("mi300x", || {
        let context = hip::context(0).unwrap();
        let arch = hip::device(&context).unwrap().arch();
        let binaries = [512, 64].map(|bound| hip::compile(&source(bound), arch).unwrap());
        let reload = || {
            let (stream, mut last_legal) = (context.new_stream().unwrap(), None);
            let handles = (0..ROUNDS).map(|round| {
                // The module goes out of scope here, and its function must keep it loaded.
                let code = binaries[round as usize % 2].code();
                let function = hip::load(&context, code).unwrap().load_function("k").unwrap();
                let kernel = stream.declare(&function, Contract::new()).unwrap();
                // SAFETY: the stand-in runs nothing.
                let checked = unsafe { stream.fit_builder(&function).arg(&round).launch(CONFIG) };
                if round % 2 == 0 {
                    checked.unwrap();
                    last_legal = Some(kernel.plan(Request::for_grid(1).block(512)).unwrap());
                } else {
                    assert!(checked.unwrap_err().report().unwrap().breaks(Rule::LaunchBounds));
                    let stale = last_legal.as_ref().unwrap();
                    // SAFETY: as above.
                    let error = unsafe { stream.plan_builder(&kernel).arg(&round).execute(stale) };
                    assert!(error.unwrap_err().to_string().contains("another kernel"));
                }
                function.as_raw().addr()
            });
            handles.collect::<HashSet<_>>().len() as u64
        };
        let distinct = thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(reload)).map(|thread| thread.join().unwrap())
        });
        assert!(distinct.iter().any(|&count| count < ROUNDS), "no handle was reused");
        let packets = standin::take_dispatches();
        assert_eq!(packets.len() as u64, 4 * ROUNDS / 2);
        assert!(packets.iter().all(|packet| packet.word(0) % 2 == 0));
    });
}

#[test]
#[ignore = "needs the HIP stand-in"]
fn launches_keep_no_memory() {
    standin::on("mi300x", || {
        let (stream, module) = shapes::load(&source(512)).unwrap();
        let function = module.load_function("k").unwrap();
        let kernel = stream.declare(&function, Contract::new()).unwrap();
        let round = |tag: u64| {
            let request = Request::for_grid(1 + tag).block(64);
            // SAFETY: the stand-in runs nothing.
            unsafe {
                stream.fit_builder(&function).arg(&tag).launch(CONFIG).unwrap();
                let _ = stream.plan_builder(&kernel).arg(&tag).launch(request).unwrap();
            }
        };
        round(0);
        assert_eq!(allocations::kept(|| (1..2_500).for_each(round)), 0);
        stream.synchronize().unwrap();
        assert_eq!(standin::take_dispatches().len(), 5_000);
    });
}
