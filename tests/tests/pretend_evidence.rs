//! The tuner and the contract test, on a driver that executes nothing and so gives no evidence.

#![cfg(test)]
#![cfg(target_os = "linux")]

use std::time::Duration;

use warpfit::cuda::FitStream;
use warpfit::testing::ContractTest;
use warpfit::tune::{Space, Trial, Tuner};
use warpfit::{Axis, Contract, DeclaredKernel, Gpu, Request};
use warpfit_tests::pretend::{self, ptx, take_launches};

fn strided() -> (Gpu, DeclaredKernel) {
    let gpu = Gpu::open(0).unwrap();
    let module = gpu.load(ptx("k", &["u64"], "", "").into_bytes()).unwrap();
    (gpu, module.declare("k", Contract::new().stride(Axis::X)).unwrap())
}

#[test]
fn a_contract_test_does_not_pass_if_nothing_was_written() {
    pretend::on(|| {
        let (gpu, kernel) = strided();
        let test = ContractTest::new(&kernel, |n| Request::for_items(n).block(64));
        let outcome = test.run(|n, plan| {
            let out = gpu.upload(&Vec::from_iter(0..n))?;
            // SAFETY: the kernel takes one pointer.
            unsafe { gpu.execute(&kernel, plan, &[&out]) }?;
            out.to_vec()
        });
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains("the output never changed"), "{error}");
    });
}

#[test]
fn the_tuner_refuses_a_trial_on_the_callers_own_stream() {
    pretend::on(|| {
        let (gpu, kernel) = strided();
        let mut stream = warpfit::cuda::context(0).unwrap().new_stream().unwrap();
        // SAFETY: the kernel takes one `u64`.
        let trial = Trial::new([1], &mut stream, |_, stream| unsafe {
            stream.plan_builder(&kernel).arg(&0_u64).launch(Request::for_grid(1).block(64))
        });
        let (mut tuner, space) = (Tuner::new(&gpu), Space::new("k", ["n"], ["a", "b"]).unwrap());
        let error = tuner.tune(&space, trial).unwrap_err().to_string();
        assert!(error.contains("launched nothing on the tuner's `Gpu`"), "{error}");
        assert_eq!((take_launches().len(), tuner.table().entries().count()), (1, 0));
    });
}

/// The pretend driver lacks `cuEventElapsedTime_v2`, for want of which cudarc panics.
#[test]
fn timing_works_on_a_driver_before_12_8() {
    pretend::on(|| {
        let pause = Duration::from_millis(2);
        let work = || {
            std::thread::sleep(pause);
            Ok(())
        };
        assert!(Gpu::open(0).unwrap().time(work).unwrap() >= pause);
    });
}
