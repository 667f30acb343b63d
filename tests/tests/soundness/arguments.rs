//! The sizes of the arguments of `fit_builder`.

use log::LevelFilter::Warn;
use warpfit::cuda::cudarc::driver::{DeviceRepr, LaunchArgs, PushKernelArg};
use warpfit::cuda::{FitBuilder, FitStream};
use warpfit_tests::logs;

use super::{assert_invalid, config, idle, stream};

fn launch(builder: &mut FitBuilder) -> warpfit::Result<()> {
    // SAFETY: the kernel does nothing, and a narrow argument is followed by readable bytes.
    unsafe { builder.launch(config([1, 1], 32, 0)) }.map(drop)
}

pub fn a_narrow_argument_is_refused_also_after_a_launch_that_passed() {
    let stream = stream();
    let function = idle(stream.context(), &["u64", "u64"], "");
    let (mut data, narrow) = (stream.alloc_zeros::<f32>(4).unwrap(), [4_u32; 2]);
    for _ in 0..2 {
        let start = || stream.fit_builder(&function);
        let cause = "takes arguments of [8, 8] bytes, and was given [8, 4]";
        assert_invalid(launch(start().arg(&data).arg(&narrow[0])), cause);
        assert_invalid(launch(start().arg(&mut data).arg(&narrow[0])), cause);
        assert_invalid(launch(start().arg(&data.as_view()).arg(&narrow[0])), cause);
        assert_invalid(launch(start().arg(&mut data.as_view_mut()).arg(&narrow[0])), cause);
        launch(start().arg(&mut data).arg(&4_usize)).unwrap();
    }
}

pub fn a_wide_or_spare_argument_is_launched_with_a_warning() {
    let stream = stream();
    let function = idle(stream.context(), &["u32"], "");
    let warnings = logs::during(Warn, || {
        for _ in 0..2 {
            launch(stream.fit_builder(&function).arg(&1_u32)).unwrap();
            launch(stream.fit_builder(&function).arg(&1_u64)).unwrap();
            launch(stream.fit_builder(&function).arg(&1_u32).arg(&1_u8)).unwrap();
        }
    });
    let given = warnings.iter().map(|warning| warning.split_once("was given ").unwrap().1);
    assert_eq!(given.collect::<Vec<_>>(), ["[8]", "[4, 1]", "[8]", "[4, 1]"]);
}

pub fn arguments_of_unknown_size_raise_no_alarm() {
    #[repr(C)]
    struct Pair(u64, u64);
    // SAFETY: it is plain data.
    unsafe impl DeviceRepr for Pair {}

    let stream = stream();
    let function = idle(stream.context(), &["u32", "b8 [16]", "u16"], "");
    let push_pair = |args: &mut LaunchArgs| _ = args.arg(&Pair(1, 2));
    let warnings = logs::during(Warn, || {
        launch(stream.fit_builder(&function).arg(&1_u32).arg(&Pair(1, 2)).arg(&3_u16)).unwrap();
        let mut builder = stream.fit_builder(&function);
        push_pair(builder.arg(&1_u32));
        launch(builder.arg(&3_u16)).unwrap();
    });
    assert_eq!(warnings, [""; 0]);
}
