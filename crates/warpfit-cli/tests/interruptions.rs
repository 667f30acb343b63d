//! A closed pipe, a full disk and Ctrl-C, for every command that writes and needs no GPU.

#![cfg(test)]
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../warpfit-formats/tests/data");
const TABLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../warpfit/tests/data/table-v1.json");
const SIGINT: i32 = 2;
const SIGXFSZ: i32 = 25;

/// Each with its exit status.
const WRITE_TO_STDOUT: [(&str, i32); 20] = [
    ("--help", 0),
    ("--version", 0),
    ("port --help", 0),
    ("completions bash", 0),
    ("devices", 0),
    ("devices h100 --json", 0),
    ("explain registers", 0),
    ("check --device h100 --block 2048", 1),
    ("check --device h100 --block 2048 --json", 1),
    ("check --device h100 --batch last-fails.jsonl", 1),
    ("plan --device h100 --grid 1,99999999 --block 32 --indexing direct,offset", 0),
    ("plan --device h100 --grid 1 --batch last-fails.jsonl", 1),
    ("inspect data/nvcc/app.fatbin", 0),
    ("inspect data/nvcc/app.fatbin --json", 0),
    ("port data/traces/nsys.csv --to mi300x", 1),
    ("port data/traces/nsys.csv --to mi300x --json", 1),
    ("port data/traces/nsys.csv --to mi300x --html", 1),
    ("tune --show --table table.json", 0),
    ("tune --show --table table.json --json", 0),
    ("tune --merge table.json --table merged.json", 0),
];

/// Each with the file that it writes, and an older content for that.
const WRITE_A_FILE: [(&str, &str, &str); 2] = [
    ("port data/traces/nsys.csv --to mi300x --html page.html", "page.html", "<p>older</p>"),
    ("tune --merge table.json --table merged.json", "merged.json", ""),
];

/// The inputs of those commands, and room for their output.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        symlink(DATA, folder.0.path().join("data")).unwrap();
        folder.write("table.json", &fs::read_to_string(TABLE).unwrap());
        folder.write("last-fails.jsonl", &("{\"block\": 32}\n".repeat(500) + "{\"block\": 2048}"));
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.0.path().join(name)).ok()
    }

    /// Runs warpfit after the shell has run `setup`.
    fn command(&self, setup: &str, arguments: &str) -> Command {
        let mut command = Command::new("sh");
        let script = format!("{setup}\nexec \"$0\" {arguments}");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_warpfit")]).current_dir(&self.0);
        command
    }

    fn run(&self, setup: &str, arguments: &str) -> Output {
        self.command(setup, arguments).output().unwrap()
    }
}

unsafe extern "C" {
    fn signal(number: i32, handler: usize) -> usize;
}

/// A background job ignores Ctrl-C, and its children would inherit that.
fn heed_ctrl_c() -> io::Result<()> {
    // SAFETY: handler 0 is the default action.
    unsafe { signal(SIGINT, 0) };
    Ok(())
}

fn closed_pipe() -> io::PipeWriter {
    io::pipe().unwrap().1
}

fn full_disk() -> File {
    File::create("/dev/full").unwrap()
}

fn stderr(output: &Output) -> &str {
    str::from_utf8(&output.stderr).unwrap()
}

#[test]
fn a_closed_pipe_is_quiet_and_the_status_stands() {
    let folder = Folder::new();
    for (arguments, status) in WRITE_TO_STDOUT {
        let output = folder.command("", arguments).stdout(closed_pipe()).output().unwrap();
        assert_eq!((output.status.code(), stderr(&output)), (Some(status), ""), "{arguments}");
    }
}

#[test]
fn a_closed_pipe_ends_an_endless_batch() {
    let folder = Folder::new();
    let mut command = folder.command("", "check --device h100 --batch -");
    let mut child = command.stdin(Stdio::piped()).stdout(closed_pipe()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    assert!((0..100_000).any(|_| input.write_all(b"{\"block\": 32}\n").is_err()));
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

#[test]
fn a_full_disk_is_an_error_even_where_it_cannot_be_said() {
    let folder = Folder::new();
    for (arguments, _) in WRITE_TO_STDOUT {
        let mut command = folder.command("", arguments);
        let output = command.stdout(full_disk()).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{arguments}");
        assert!(stderr(&output).contains("cannot write"), "{arguments}: {}", stderr(&output));
        assert_eq!(command.stderr(full_disk()).status().unwrap().code(), Some(2), "{arguments}");
    }
}

/// A limit of 512 bytes on any file stands in for the full disk. Its signal, unless it is ignored,
/// kills the process in the middle of the write, as Ctrl-C would at the worst moment.
#[test]
fn a_write_that_fails_or_is_killed_halfway_leaves_the_older_file() {
    for (arguments, file, older) in WRITE_A_FILE {
        for older in [None, Some(older)] {
            let (folder, draft) = (Folder::new(), format!("{file}.partial"));
            older.inspect(|text| folder.write(file, text));

            let failed = folder.run("ulimit -f 1; trap '' XFSZ", arguments);
            assert_eq!(failed.status.code(), Some(2), "{arguments}");
            assert!(stderr(&failed).contains(&format!("cannot write {file}")), "{arguments}");
            assert_eq!((folder.read(file).as_deref(), folder.read(&draft)), (older, None));

            let killed = folder.run("ulimit -f 1; ulimit -c 0", arguments);
            assert_eq!(killed.status.signal(), Some(SIGXFSZ), "{arguments}");
            assert_eq!(folder.read(file).as_deref(), older, "{arguments}");

            assert_eq!(stderr(&folder.run("", arguments)), "");
            assert!(folder.read(file).unwrap().len() > 512 && folder.read(&draft).is_none());
        }
    }
}

#[test]
fn a_page_goes_through_a_link_and_into_a_pipe() {
    let folder = Folder::new();
    let port =
        |page| folder.run("", &format!("port data/traces/nsys.csv --to mi300x --html {page}"));
    symlink("page.html", folder.0.path().join("link.html")).unwrap();
    port("link.html");
    assert!(port("/dev/stdout").stdout.starts_with(folder.read("page.html").unwrap().as_bytes()));
}

#[test]
fn ctrl_c_ends_a_command_that_waits_for_input_and_changes_no_file() {
    for arguments in [
        "check --device h100 --batch -",
        "plan --device h100 --batch -",
        "inspect -",
        "port - --to mi300x --html page.html",
        "tune --merge /dev/stdin --table table.json",
    ] {
        let folder = Folder::new();
        folder.write("page.html", "<p>older</p>");
        let files = || ["page.html", "table.json"].map(|file| folder.read(file));
        let before = files();
        let mut command = folder.command("", arguments);
        // SAFETY: `signal` may be called between fork and exec.
        unsafe { command.pre_exec(heed_ctrl_c) };
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // That is more than a pipe holds, so the command is reading by the time it is written.
        let mut input = child.stdin.take().unwrap();
        input.write_all(&[b' '; 100_000]).unwrap();
        let kill = format!("kill -INT {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        drop(input);
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.signal(), stderr(&output)), (Some(SIGINT), ""), "{arguments}");
        assert_eq!(files(), before, "{arguments}");
    }
}
