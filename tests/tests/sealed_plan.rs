//! A plan cannot be edited. `cargo xtask api` holds the record that this reads to the code.

#[test]
fn a_plan_has_no_public_field_and_no_method_that_changes_it() {
    let record = include_str!("../../xtask/api/warpfit-core.txt");
    let is_of_plan = |line: &&str| {
        let path = line.trim_start_matches("pub ").trim_start_matches("fn ");
        path.starts_with("warpfit_core::Plan::") || path.starts_with("warpfit_core::Plan<")
    };
    let members: Vec<_> = record.lines().filter(is_of_plan).collect();
    assert!(members.len() > 10, "the record has another form");
    for member in members {
        assert!(member.starts_with("pub fn ") && member.contains("(&self"), "{member}");
    }
}
