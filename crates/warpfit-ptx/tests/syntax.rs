//! The parser, on the habits of the compilers that write PTX.

use warpfit_ptx::syntax::{Body, Loc, Module, is_ptx};

const HEAD: &str = ".version 8.0\n.target sm_80\n";

#[test]
fn a_statement_keeps_its_negated_guard_and_its_inlined_line() {
    let text = format!(
        r#"{HEAD}.entry k() {{
            .loc 1 30 5
            .loc 2 7 1, function_name $L__info0, inlined_at 1 30 5
            .loc 2 422 9, function_name $L__info1+4, inlined_at 2 7 1
            @!%p1 ld.shared::cta.u32 %r1, [%r2+4];
            @%p1 ret;
        }}
        .file 1 "/src" "k.cu"
        .file 2 "/cuda/include/intrinsics.hpp", 1700000000, 512"#
    );
    let module = Module::parse(&text).unwrap();
    let tokens = module.functions[0].lex();
    let body = Body::parse(&tokens).unwrap();
    let [load, leave] = &body.statements[..] else { panic!("two statements") };
    assert_eq!((load.guard, load.is_negated, leave.is_negated), (Some("%p1"), true, false));
    assert_eq!((load.opcode(), load.head.has("shared"), load.split().count()), ("ld", true, 2));
    assert_eq!(body.locs[load.loc.unwrap()], Loc { file: 2, line: 422, caller: Some(1) });
    assert_eq!(body.locs[1], Loc { file: 2, line: 7, caller: Some(0) });
    assert_eq!(module.files[&1], "/src/k.cu");
    assert_eq!(module.files[&2], "/cuda/include/intrinsics.hpp");
}

#[test]
fn a_header_gives_parameters_results_and_bounds() {
    let text = format!(
        "{HEAD}.func (.param .b64 out) f(.param .b32 x) {{ ret; }}
        .entry k(.param .u64 .ptr .global .align 1 p, .param .align 8 .b8 s[24]) .reqntid 64, 2 {{}}"
    );
    let module = Module::parse(&text).unwrap();
    let [function, kernel] = [0, 1].map(|at| module.functions[at].signature().unwrap());
    assert_eq!((function.results[0].name, function.parameters[0].name), ("out", "x"));
    let parameters = kernel.parameters.iter().map(|own| (own.size, own.align, own.is_pointer));
    assert_eq!(parameters.collect::<Vec<_>>(), [(8, 8, true), (24, 8, false)]);
    assert_eq!(kernel.required_block, Some([64, 2, 1]));
}

#[test]
fn braces_in_comments_and_strings_close_nothing() {
    let text = format!("{HEAD}.entry k() {{ // }}\n /* }}\n */ .pragma \"}}\"; ret; }}");
    let module = Module::parse(&text).unwrap();
    assert_eq!(Body::parse(&module.functions[0].lex()).unwrap().statements[1].head.line, 5);
}

#[test]
fn what_is_cut_short_is_an_error_with_its_line() {
    for (tail, reason) in [
        ("/* open", "a comment is not closed"),
        (".file 1 \"open", "a string is not closed"),
        (".entry k() { ret;", "it ends inside a definition"),
        (".entry () {}", "a function has no name"),
    ] {
        let error = Module::parse(&format!("{HEAD}{tail}")).err().unwrap();
        assert_eq!((error.line, error.reason), (3, reason));
    }
    assert!(is_ptx("// banner\n.version 9.0\n.target sm_90 /* cut") && !is_ptx("/* .version"));
}
