//! What is marked in CUDA source for AMD. `compile_cuda_on_amd` of the workspace's tests has the compiler.

use warpfit_twin::halves::{FILE, Program};

/// What hiprtc would be given. The headers' macros put the warp functions into a namespace.
fn marked(text: &str) -> String {
    let names = ["shfl", "syncwarp", "ballot", "activemask"];
    let text = names.iter().fold(text.to_owned(), |text, name| {
        text.replace(&format!("__{name}"), &format!("warpfit_cuda::{name}"))
    });
    let mut program = Program::new(&text, |path| (path, false), &[]);
    program.mark(false);
    program.text()
}

fn kernel(body: &str) -> String {
    let helpers = "constexpr int WARP = 32; const unsigned FULL = 0xffffffff;
        __device__ int sum(int v) { for (int d = 16; d; d /= 2) v += __shfl_xor_sync(FULL, v, d); return v; }
        __device__ int own_lane() { return threadIdx.x % WARP; }
        __device__ int peek(int* p) { return atomicAdd(p, 0); }
        __device__ void fold(volatile int* s, int t) { s[t] += s[t + 16]; }";
    marked(&format!(
        "{helpers} __global__ void k(int* p, int* s, int n, int v) {{ const int t = threadIdx.x; {body} }}"
    ))
}

#[test]
fn a_meeting_under_a_branch_that_parts_its_threads_gets_a_warning() {
    for body in [
        "if (t & 1) v = __shfl_sync(FULL, v, 0); else v = __shfl_sync(FULL, v, 1);",
        "if (t % 2) v = __shfl_sync(0xff, v, 0); else v = __shfl_sync(0xff, v, 1);",
        "if (own_lane() < 16) { int w = sum(v); }",
        "if (p[blockIdx.x * blockDim.x + t] > 0) __syncwarp();",
        "for (int i = t; i < n; i += blockDim.x) v += __ballot_sync(-1, i);",
        "switch (t % 4) { case 0: __syncthreads(); }",
        "if (t / WARP == 0) __syncthreads(); else { v++; __syncthreads(); }",
        "if (threadIdx.y) __syncthreads();",
        "v += (t & 1) ? __shfl_sync(FULL, v, 0) : 0;",
        "for (int i = 0; i < n; i++) { if (p[i + t] < 0) continue; v = sum(v); }",
    ] {
        assert!(kernel(body).contains("under a branch"), "{body}");
    }
}

#[test]
fn a_branch_of_whole_warps_or_a_fitting_mask_gets_none() {
    for body in [
        "if (t < 32) v = sum(v);",
        "v = sum(t < n ? p[t] : 0) + (n ? sum(v) : 0);",
        "v = (t < n ? p[t] : 0) + sum(v);",
        "for (int i = 0; i < 4; i++) { if (t + i >= n) break; v += p[t + i]; } v = sum(v);",
        "if (t <= 2 * WARP - 1 && n > 3) v = sum(v);",
        "int warp = static_cast<int>(t) >> 5; if (warp == 0) v = sum(v);",
        "int row = (blockIdx.x * blockDim.x + t) / warpSize; for (; row < n; row += 4) v = sum(v);",
        "if (t >= n) return; v = sum(v); __syncthreads();",
        "if (t % 32 < 16) v = __shfl_xor_sync(0xffff, v, 1);",
        "unsigned m = __ballot_sync(FULL, t < n); if (t < n) v = __shfl_sync(m, v, 0);",
        "if (t & 1) v = __shfl_sync(__activemask(), v, 1); else v = __shfl_sync(__activemask(), v, 0);",
        "v = p[t]; v += __shfl_xor_sync(FULL, v, 1); if (v) v = sum(v);",
        "__shared__ int go; if (t == 0) go = p[t]; __syncthreads(); if (go) __syncthreads();",
        "for (int h = blockDim.x / 2; h; h /= 2) { if (t < h) s[t] += s[t + h]; __syncthreads(); }",
    ] {
        assert!(!kernel(body).contains("under a branch"), "{body}");
    }
}

#[test]
fn a_wait_is_refused() {
    for body in [
        "volatile __shared__ int a, turn; while (turn != t / 32) {}",
        "__shared__ volatile int flags[2]; do { v = flags[t / 32]; } while (!v);",
        "while (atomicCAS(p, 0, 1) != 0); s[0]++; atomicExch(p, 0);",
        "bool done = false; while (!done) { if (atomicExch(p, 1) == 0) { s[0]++; done = true; } }",
        "for (;;) { if (*(volatile int*)p) break; }",
        "auto* flag = (volatile int*)p; for (int i = 0; i < 1000 && !*flag; i++);",
        "while (peek(p) < n) v++;",
        "while (*p == 0) __threadfence_block();",
        "auto wait = [&] { while (atomicOr(p, 0) == 0) {} }; wait();",
    ] {
        assert!(kernel(body).contains("waits for another thread"), "{body}");
    }
}

#[test]
fn a_loop_that_ends_by_itself_is_not() {
    for body in [
        "int old = *p, seen; do { seen = old; old = atomicCAS(p, seen, seen * v); } while (old != seen);",
        "while (true) { int job = atomicAdd(p, 1); if (job >= n) break; s[job] = 1; }",
        "int slot = v; while (atomicCAS(&p[slot], -1, v) != -1) slot = (slot + 1) % n;",
        "int i = t; while (i < n) { s[t] += p[i]; i += 64; } fold(s, t);",
        "volatile int* w = s; int d = 16; while (d) { w[t] += w[t + d]; d /= 2; }",
        "volatile int* found = p; for (int i = t; i < n; i += 64) { if (*found) break; s[i] = v; }",
        "__shared__ volatile int changed; do { changed = s[t]--; __syncthreads(); } while (changed);",
        "for (int i = 0; i < n; i++) { s[i] = v; __threadfence(); }",
    ] {
        assert!(!kernel(body).contains("waits for another thread"), "{body}");
    }
}

#[test]
fn no_damaged_source_panics() {
    let whole = "# 1 \"k.cu\"
        namespace a { template <class T, int N = 2> struct S : B<T> { S() : x{1} {} T operator()(int) const; int x; };
        extern \"C\" { [[nodiscard]] __global__ void k(volatile int* p, int q[2]) { int a = -threadIdx.x, b[] = {1};
        #pragma unroll
        for (;;) do { switch (a) { case 1: l: if constexpr (a < 1 >> 2) asm volatile(\"x;\" :: \"r\"(a)); else a <<= ++a; } } while (*p);
        if ((int)a ? f<1>(a) : a->b) __shfl_sync(1, a, 1); else k<1><<<1, 1>>>([&] { return atomicCAS(p, a, 1); }); } } }";
    let tokens = Vec::from_iter(whole.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_'));
    for at in 0..tokens.len() {
        let (before, after) = (tokens[..at].concat(), tokens[at + 1..].concat());
        for text in [format!("{before}{after}"), before, after] {
            marked(&text);
            let mut program = Program::new(&text, |path| (path, false), &[]);
            program.default_to_device();
            let error = |(line, column)| format!("{FILE}:{line}:{column}: error: no\n");
            let places = (at % 7..130).step_by(7).map(|line| (line, 1 + at % 5));
            program.repair(&places.map(error).collect::<String>());
            assert!(program.text().ends_with("\";\n"));
        }
    }
}
