//! The HIP rewriter, on text alone. What hiprtc makes of its output is tested in `tests/`.

use proptest::prelude::*;
use warpfit_twin::hip::{Twin, refusal};

/// The user's part of the program.
fn marked(source: &str, headers: &[&str]) -> String {
    let twin = Twin::new(source, headers, "k", 1024);
    twin.source().split_once("#line 1\n").map(|(_, own)| own.to_owned()).unwrap_or_default()
}

#[test]
fn marks_each_kind_of_loop_that_polls() {
    for (source, expected) in [
        ("while (atomicAdd(p, 0u) < n);", "while (@atomicAdd(p, 0u) < n);"),
        ("do { v = flag.load(); } while (!v);", "do { v = flag.load(); } while (@!v);"),
        ("for (;;) if (*(volatile int*)p) break;", "for (;@true;) if (*(volatile int*)p) break;"),
        ("for (int i = 0; !atomicOr(p, 0); ++i) {}", "for (int i = 0; @!atomicOr(p, 0); ++i) {}"),
        ("while (atomicAdd(p, z) < n);", "while (@atomicAdd(p, z) < n);"),
        (
            "do v = atomicCAS(p, v, v); while (v != n);",
            "do v = atomicCAS(p, v, v); while (@v != n);",
        ),
        ("volatile int* f = p; while (!f[1]) {}", "volatile int* f = p; while (@!f[1]) {}"),
        (
            "#define PEEK(p) \\\n atomicOr(p, 0)\nwhile (!PEEK(p));",
            "#define PEEK(p) \\\n atomicOr(p, 0)\nwhile (@!PEEK(p));",
        ),
    ] {
        assert_eq!(marked(source, &[]).replace(" ::warpfit_twin::polls(), ", "@"), expected);
    }
    let header = "int peek(int* p) { return __hip_atomic_load(p, 2, 4); }";
    assert!(marked("while (!peek(p));", &[header]).contains("polls()"));
}

#[test]
fn marks_a_narrowed_index_and_a_recursion_that_polls() {
    for source in [
        "unsigned short row = blockIdx.y;",
        "const uint16_t row = 2 * (gridDim.z - 1);",
        "p[(short)blockIdx.y] = 1;",
        "p[static_cast<ushort>(1 + blockIdx.z)] = 1;",
        "__builtin_assume(blockIdx.y < 65536);",
    ] {
        assert!(marked(source, &[]).contains("narrows()"), "{source}");
    }
    let header = "int row() { return hipBlockIdx_y; }";
    assert!(marked("void k() { short own = min(row(), n); }", &[header]).contains("narrows()"));
    let spin = "void spin(int* f) { if (!atomicOr(f, 0)) spin(f); }";
    assert!(marked(spin, &[]).contains("polls();"));
}

#[test]
fn leaves_other_code_as_it_is() {
    for source in [
        "do { was = old; old = atomicCAS(p, was, was + 1); } while (old != was);",
        "while ((job = atomicAdd(next, chunk)) < n) work(job);",
        "while (i < n) { if (x[i]) atomicMax(p, x[i]); i += step; }",
        "for (int i = 0; i < n; ++i) sum += ((volatile int*)p)[i];",
        "volatile __shared__ int s[64]; while (i < n) s[i++] = 0;",
        "do { v = atomicOr(p, 1); } while (0);",
        "short v = in[blockIdx.y], w = (short)f(blockIdx.y); unsigned short x = blockIdx.x;",
        "int sum(int n) { __builtin_assume(n < 9); return n ? sum(n - 1) : 0; }",
        "void k() { int i = blockIdx.y; p[i] = (short)i; float f = i; short s = f; }",
        "void a() { int i = blockIdx.y; } void b(int i) { short s = i; }",
        "while (i--) asm volatile(\"s_nop 0\");",
        "// while (atomicOr(p, 0));\nconst char* s = R\"x(\" while (atomicOr(p, 0));)x\"; int n = 1'000;",
    ] {
        assert_eq!(marked(source, &[]), source);
    }
}

#[test]
fn reads_the_reason_from_the_log() {
    let log = "/a/input/k.cu:9:17: error: call to 'warpfit_twin::polls()' declared with 'error' attribute: warpfit waits: a loop\n";
    assert!(refusal(log).to_string().contains("(a loop, at k.cu:9:17)"));
    assert_eq!(
        refusal("error: no\n").to_string(),
        "the kernel does not compile as a twin:\nerror: no"
    );
}

proptest! {
    #[test]
    fn marking_any_text_only_inserts_calls(
        words in prop::collection::vec(prop::sample::select(vec![
            "while", "do", "for", "else", "(", ")", "{", "}", ";", ",", "atomicOr(", "atomicCAS(", "volatile", "asm", "x",
            "\"ttmp\"", "\"", "'", "R\"", "\\", "\n", "#", "define", "/*", "é", "break", "return",
            "short", "blockIdx.y", "=", "[", "]", "<", ">", "& 65535", "typedef", "using", ".", "->", "::", "__assume(",
        ]), 0..24),
    ) {
        let source = words.join(" ");
        let calls = [" ::warpfit_twin::polls(); ", " ::warpfit_twin::polls(), true", " ::warpfit_twin::polls(), ", "if (::warpfit_twin::assembly(), false) {} else ", "* (::warpfit_twin::narrows() + 1) ", " ::warpfit_twin::narrows() + ", " ::warpfit_twin::narrows(), "];
        prop_assert_eq!(calls.iter().fold(marked(&source, &[]), |text, call| text.replace(call, "")), source);
    }
}
