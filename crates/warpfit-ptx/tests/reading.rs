//! Readings of kernels that real code or execution once showed to be hard.

#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use warpfit_core::reading::{Argument, AxisUse, Indices, Outcome, Sizes, Wrap};
use warpfit_core::{Axis, IndexWidth, Rule};
use warpfit_ptx::Code;

fn indices(kernel: &str) -> Arc<dyn Indices> {
    let source = |_: &str| Some(include_str!("data/indices.cu").to_owned());
    let code = Code::parse(include_str!("data/indices.ptx").into()).unwrap().with_sources(source);
    code.read(kernel).unwrap().indices.unwrap()
}

fn arguments(n: u64) -> Vec<Argument> {
    vec![Argument::Other, Argument::Other, Argument::Integer(n.into())]
}

fn judge(kernel: &str, blocks: u64, n: u64) -> Outcome {
    indices(kernel).judge(Sizes { grid: blocks.into(), block: 64.into(), arguments: &arguments(n) })
}

fn wrap(kernel: &str, blocks: u64, n: u64) -> Wrap {
    match judge(kernel, blocks, n) {
        Outcome::Wraps(wrap) => *wrap,
        other => panic!("{kernel} is {other:?}"),
    }
}

#[test]
fn each_axis_is_read_as_its_name_says() {
    let code = Code::parse(include_str!("data/axes.ptx").into()).unwrap();
    let read = |name: &str| code.read(name).unwrap().axes;
    let is_wrong = |name: &&str| !name.starts_with(read(name)[0].usage.name());
    assert_eq!((code.kernels().count(), code.kernels().filter(is_wrong).collect()), (17, vec![]));
    assert!(read("stride_by_warps")[0].needs_whole_warps);
    assert!(!read("stride_unrolled")[0].needs_whole_warps);
    assert!(read("stride_over_three_axes").iter().all(|axis| axis.usage == AxisUse::Stride));
}

#[test]
fn an_index_by_the_thread_alone_is_a_sign_of_one_block_size() {
    let has_sign = |directive: &str, more: &str| {
        let ptx = format!(
            ".version 8.0 .target sm_90 .entry k(.param .u64 out) {directive} {{
            .reg .b32 %r<2>; .reg .b64 %rd<2>; ld.param.u64 %rd0, [out]; mov.u32 %r0, %tid.x; {more}
            mad.wide.u32 %rd1, %r0, 4, %rd0; st.global.u32 [%rd1], 0; }}"
        );
        let findings = Code::parse(ptx).unwrap().read("k").unwrap().findings;
        findings.iter().any(|finding| finding.rule == Rule::BlockRule)
    };
    assert!(has_sign("", ""));
    assert!(!has_sign(".reqntid 64", ""));
    assert!(!has_sign("", "mov.u32 %r1, %ntid.x;"));
    assert!(!has_sign("", "tcgen05.wait::st.sync.aligned;"));
}

#[test]
fn what_wraps_on_purpose_is_no_finding() {
    assert_eq!(judge("backwards", 3, 411), Outcome::Safe);
    assert_eq!(judge("chunk", 3, 411), Outcome::Safe);
    assert!(!matches!(judge("scaled_hash", 100, 1 << 20), Outcome::Wraps(_)));
    assert_eq!(judge("hashed", 1 << 30, 1000), Outcome::Safe);
}

/// `x % 256 * 131072`, as Inductor's transposes compile: only 15 bits of the mask survive the shift.
#[test]
fn a_mask_that_the_compiler_cut_short_is_no_finding() {
    let ptx = ".version 8.0 .target sm_90 .entry k(.param .u64 out) {
        .reg .b32 %r<4>; .reg .b64 %rd<3>; ld.param.u64 %rd0, [out]; mov.u32 %r0, %ctaid.x;
        and.b32 %r1, %r0, 32512; sub.s32 %r2, %r0, %r1; shl.b32 %r3, %r2, 17;
        mul.wide.s32 %rd1, %r3, 2; add.s64 %rd2, %rd0, %rd1; st.global.u16 [%rd2], 0; }";
    let indices = Code::parse(ptx.into()).unwrap().read("k").unwrap().indices.unwrap();
    let launch = Sizes { grid: 65_536.into(), block: 64.into(), arguments: &arguments(0) };
    assert_eq!(indices.judge(launch), Outcome::Safe);
}

#[test]
fn a_shift_that_is_compiled_to_a_permutation_wraps() {
    assert_eq!(judge("padded", 1 << 24, 1 << 30), Outcome::Safe);
    let wrap = wrap("padded", (1 << 24) + 1, (1 << 30) + 1);
    assert_eq!((wrap.value, wrap.width, wrap.block.x), (1 << 32, IndexWidth::U32, 1 << 24));
}

#[test]
fn a_narrowing_in_disguise_is_never_proved_safe() {
    assert_eq!(judge("triangle", 1 << 10, 65_536), Outcome::Safe);
    assert_eq!(wrap("triangle", 1 << 11, 65_537).width, IndexWidth::I32);
    assert_eq!(judge("in_a_short", 1 << 10, 0), Outcome::Safe);
    assert_eq!(judge("in_a_short", (1 << 10) + 1, 0), Outcome::Unknown);
    let bytes = Argument::Bytes((1_u64 << 32).to_le_bytes().into());
    let arguments = &vec![Argument::Other, Argument::Other, bytes];
    let launch = Sizes { grid: 1.into(), block: 64.into(), arguments };
    assert!(matches!(indices("narrowed_argument").judge(launch), Outcome::Wraps(_)));
}

#[test]
fn data_prevents_a_proof_and_a_refusal() {
    assert_eq!(judge("relayed", 1 << 15, 1 << 16), Outcome::Safe);
    assert_eq!(judge("relayed", (1 << 15) + 1, 1 << 16), Outcome::Unknown);
    assert_eq!(judge("gathered", 1, 2), Outcome::Unknown);
    assert!(wrap("behind_data", (1 << 15) + 1, 1 << 16).needs_data);
}

#[test]
fn a_product_that_was_moved_out_of_its_loop_keeps_its_line() {
    let wrap = wrap("hoisted", 1 << 10, 1 << 16);
    assert_eq!(wrap.place.unwrap().text.unwrap().trim(), "out[row * (int)n + column] = 1;");
    assert!(!wrap.needs_data);
}

#[test]
fn the_safe_size_and_the_headroom_are_the_last_that_do_not_wrap() {
    let (indices, arguments) = (indices("hoisted"), &arguments(1 << 16));
    let launch = |blocks: u64| Sizes { grid: blocks.into(), block: 64.into(), arguments };
    let size = indices.safe_size(launch(1 << 10)).unwrap();
    assert_eq!((size.blocks, size.is_proved), (Some((Axis::X, 512)), true));
    assert_eq!(indices.most_blocks(launch(3), Axis::X), Some(512));
}

#[test]
fn a_remembered_range_never_hides_a_wrap() {
    let (indices, mut random) = (indices("hoisted"), fastrand::Rng::with_seed(3));
    let mut proved = 0;
    for _ in 0..400 {
        let [blocks, n] = [(); 2].map(|()| {
            let bits = random.u32(1..18);
            random.u64(1..1 << bits)
        });
        let launch = Sizes { grid: blocks.into(), block: 64.into(), arguments: &arguments(n) };
        let outcome = indices.judge_often(launch);
        assert_eq!(
            matches!(outcome, Outcome::Wraps(_)),
            blocks * 64 * n > 1 << 31,
            "{blocks} × {n}"
        );
        proved += usize::from(outcome == Outcome::Safe);
    }
    assert!(proved > 300, "{proved}");
}

#[test]
fn a_negative_index_does_not_pass_through_memory_as_unsigned() {
    let judge = |load: &str, offset| {
        let ptx = format!(
            ".version 8.0 .target sm_90 .entry k(.param .u64 out, .param .u32 offset) {{
            .reg .b32 %r<4>; .reg .b64 %rd<4>; .shared .b32 slot; ld.param.u64 %rd0, [out];
            ld.param.u32 %r0, [offset]; mov.u32 %r1, %tid.x; add.s32 %r2, %r0, %r1;
            st.shared.u32 [slot], %r2; bar.sync 0; {load}
            cvta.to.global.u64 %rd3, %rd0; add.s64 %rd2, %rd3, %rd1; st.global.u8 [%rd2], 0; }}"
        );
        let indices = Code::parse(ptx).unwrap().read("k").unwrap().indices.unwrap();
        let arguments = &vec![Argument::Other, Argument::Integer(offset)];
        indices.judge(Sizes { grid: 1.into(), block: 64.into(), arguments })
    };
    for load in ["ld.shared.u32 %rd1, [slot];", "ld.shared.u32 %r3, [slot]; cvt.u64.u32 %rd1, %r3;"]
    {
        assert_eq!(judge(load, 4), Outcome::Safe);
        assert_ne!(judge(load, -4), Outcome::Safe);
    }
    assert_eq!(judge("ld.shared.s32 %rd1, [slot];", -4), Outcome::Safe);
}
