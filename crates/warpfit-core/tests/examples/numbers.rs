//! Numbers as people type them.

use warpfit_core::batch::Count;

use crate::{assert_rows, check, list, plan};

#[test]
fn a_count_is_read_or_the_forms_are_listed() {
    let read = |text: &str| match text.parse::<Count>() {
        Ok(count) => count.0.to_string(),
        Err(error) => {
            error.to_string().contains("2^32-1, 1<<20 or 48KiB").then_some("forms").unwrap().into()
        }
    };
    assert_rows(
        read,
        "
        48KiB => 49152
        2 MiB => 2097152
        2**32 => 4294967296
        1<<20 => 1048576
        2^32-1 => 4294967295
        2^31 + 1 => 2147483649
        2^64-1 => 18446744073709551615
        1e+3 => 1000
        2^64 => forms
        1<<200 => forms
        1<<20-1 => forms
        1-2 => forms
        -1 => forms
        48KB => forms
        0x10 => forms
        ",
    );
}

#[test]
fn a_size_that_could_be_one_number_keeps_its_reading_and_warns() {
    let rows = r#"
        grid=16,777,216 => grid `16,777,216` is read as the axes 16 × 777 × 216; for the one number 16,777,216, write 16777216
        items=0x100000000 => items `0x100000000` is read as the axes 0 × 100,000,000; for the one number 4,294,967,296, write 4294967296
        variants=[{"name":"a","grid":"65,535"}] => grid `65,535` is read as the axes 65 × 535; for the one number 65,535, write 65535
        grid=[16,777,216] =>
        grid=16x777x216 =>
        grid=64,128 =>
        grid=1000,100 =>
        "#;
    for verb in [check, plan] {
        let warnings = |launch: &str| verb(&format!("h100 block=32 {launch}")).warnings;
        assert_rows(|launch| list(warnings(launch).iter().map(|own| &own.message)), rows);
    }
}
