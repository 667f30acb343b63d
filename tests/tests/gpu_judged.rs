//! What a kernel's code permits is right on a GPU, and what it forbids never runs.

#![cfg(test)]

use warpfit::tune::{Candidate, TunedKernel};
use warpfit::{Buffer, Contract, Gpu, Request, Source, Verdict};

const PITCH: i32 = 1 << 16;
const MOST: u64 = 1 << 15;

fn source() -> Source {
    Source::new("rows.cu", include_str!("../data/cuda/rows.cu"))
}

fn marks(buffer: &Buffer<u8>) -> u64 {
    let (bytes, zeros) = (buffer.to_vec().unwrap(), [0; 4096]);
    let marked = bytes.chunks(zeros.len()).filter(|chunk| *chunk != zeros);
    marked.flatten().map(|&byte| u64::from(byte)).sum()
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_wrap_is_refused_with_its_source_line_and_the_last_safe_size_runs() {
    let gpu = Gpu::open(0).unwrap();
    for source in [source(), source().twin("mark_rows")] {
        let mark = gpu.compile(&source).unwrap().declare("mark_rows", Contract::new()).unwrap();
        let out = gpu.zeros::<u8>((1 << 31) + 1).unwrap();
        // SAFETY: every row starts within the buffer, and one whose index wraps is refused.
        let launch =
            |rows| unsafe { gpu.launch(&mark, Request::for_grid(rows).block(1), &[&out, &PITCH]) };
        let refusal = launch(MOST + 1).unwrap_err().to_string();
        assert!(refusal.contains("rows.cu:5\n   | out[(int)blockIdx.x * pitch] = 1;"), "{refusal}");
        assert_eq!(marks(&out), 0);
        launch(MOST).unwrap();
        assert_eq!(marks(&out), MOST);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_tuned_kernel_passes_over_the_variant_that_wraps() {
    let gpu = Gpu::open(0).unwrap();
    let candidates = ["mark_rows", "mark_rows_wide"].map(|name| {
        let request = |[rows]: [u64; 1]| Request::for_grid(rows).block(1);
        Candidate::new(name, source(), Contract::new(), request).entry(name)
    });
    let mark = TunedKernel::new(&gpu, "mark", ["rows"], candidates).unwrap();
    let out = gpu.zeros::<u8>((1 << 31) + 1).unwrap();
    // SAFETY: every row starts within the buffer, and a variant whose index wraps is passed over.
    let variant = |rows| unsafe { mark.launch([rows], &[&out, &PITCH]) }.unwrap().variant;
    assert_eq!((variant(MOST), variant(MOST + 1), marks(&out)), (0, 1, MOST + 1));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn an_inferred_stride_does_all_the_work_once() {
    let (gpu, rows) = (Gpu::open(0).unwrap(), 200_000_u64);
    let module = gpu.compile(&source()).unwrap();
    let count = module.declare("count_strided", Contract::new().infer()).unwrap();
    let out = gpu.zeros::<u8>(rows as usize).unwrap();
    // SAFETY: the kernel stays within its rows.
    let plan = unsafe { gpu.launch(&count, Request::for_grid([1, rows]).block(1), &[&out, &rows]) };
    assert_eq!(plan.unwrap().verdict(), Verdict::Repaired);
    assert!(out.to_vec().unwrap().iter().all(|&count| count == 1));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_twin_of_more_than_2_to_the_31_threads_needs_no_stated_width() {
    let (gpu, cells) = (Gpu::open(0).unwrap(), 128 * 70_000 * 256_u64);
    let module = gpu.compile(&source().twin("mark_cells")).unwrap();
    let mark = module.declare("mark_cells", Contract::new()).unwrap();
    let (out, request) =
        (gpu.zeros::<u8>(cells as usize).unwrap(), Request::for_grid([128, 70_000]));
    // SAFETY: the kernel stays within its cells.
    let plan = unsafe { gpu.launch(&mark, request.block(256), &[&out, &cells]) }.unwrap();
    assert_eq!(plan.launch_count(), 2);
    assert!(out.to_vec().unwrap().chunks(256).all(|chunk| chunk == [1; 256]));
}
