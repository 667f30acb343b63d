//! Opening and saving.

use std::fs;

use tempfile::tempdir;

use super::format::VERSION_1;
use super::*;

fn one_shape(size: u64) -> Table {
    table_of([([size, size], [1, 2, 3])])
}

#[test]
fn a_save_creates_the_file_and_later_ones_add_to_it() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("new folder/tuned é.json");
    assert!(Table::open(&path).unwrap_err().to_string().contains("tuned é.json"));
    assert!(Table::open_or_empty(&path).unwrap().is_empty());
    let (mut first, second) = (one_shape(1), one_shape(2));
    first.save(&path).unwrap();
    second.save(&path).unwrap();
    first.merge(&second);
    assert_eq!(Table::open(&path).unwrap(), first);
}

#[test]
fn a_file_with_no_bytes_can_be_saved_into() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("tuned.json");
    fs::write(&path, "").unwrap();
    assert!(Table::open(&path).is_err());
    one_shape(1).save(&path).unwrap();
    assert_eq!(Table::open(&path).unwrap().entries().count(), 1);
}

#[test]
fn a_damaged_newer_or_foreign_file_is_named_and_left_as_it_is() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("tuned.json");
    let newer = VERSION_1.replace("\"version\": 1", "\"version\": 2");
    for (bytes, problem) in [
        (&VERSION_1.as_bytes()[..400], "tuned.json is not a valid tuning table: EOF"),
        (newer.as_bytes(), "tuned.json is a tuning table of version 2"),
        (b"{\"name\": \"my settings\"}", "tuned.json is not a valid tuning table"),
        (b"\x7fELF\xff\xfe", "tuned.json is not a valid tuning table: invalid utf-8"),
    ] {
        fs::write(&path, bytes).unwrap();
        for error in
            [Table::open_or_empty(&path).unwrap_err(), one_shape(1).save(&path).unwrap_err()]
        {
            assert!(error.to_string().contains(problem), "{error}");
        }
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
}

#[test]
fn a_folder_or_a_read_only_file_is_not_replaced() {
    let folder = tempdir().unwrap();
    let error = one_shape(1).save(folder.path()).unwrap_err();
    assert!(error.to_string().ends_with("it is not a regular file"), "{error}");
    assert!(one_shape(1).save("").unwrap_err().to_string().ends_with("the path names no file"));

    let path = folder.path().join("tuned.json");
    fs::write(&path, VERSION_1).unwrap();
    let mut permissions = fs::metadata(&path).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions).unwrap();
    assert!(one_shape(1).save(&path).unwrap_err().to_string().ends_with("it is read-only"));
    assert_eq!(fs::read_to_string(&path).unwrap(), VERSION_1);
}

#[cfg(unix)]
#[test]
fn a_save_goes_through_a_link_and_keeps_the_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempdir().unwrap();
    let [link, file, circle] = ["link", "file", "circle"].map(|name| folder.path().join(name));
    symlink("file", &link).unwrap();
    one_shape(1).save(&link).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o660)).unwrap();
    one_shape(2).save(&link).unwrap();
    assert!(link.is_symlink());
    assert_eq!(Table::open(&file).unwrap().entries().count(), 2);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o660);

    symlink("circle", &circle).unwrap();
    assert!(one_shape(1).save(&circle).is_err());
}
