//! The private folder that holds the library and the socket while a program runs.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::{env, process};

use tempfile::TempDir;

use crate::peer::{Mapping, memory_file};
use crate::wire::SOCKET;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
const NAME: &str = "libwarpfit-watch.so";

/// What `LD_PRELOAD` puts between paths.
const SEPARATORS: &[u8] = b": ";

pub struct Folder {
    folder: TempDir,
    pub listener: UnixListener,
    /// The library, if no code may run from the folder.
    _in_memory: Option<File>,
}

impl Folder {
    /// In the first of the temporary folders that will do. The home folder is never needed.
    pub fn create() -> io::Result<Self> {
        let named = ["TMPDIR", "XDG_RUNTIME_DIR"].into_iter().filter_map(env::var_os);
        let mut causes = Vec::new();
        for parent in
            named.chain(["/tmp", "/dev/shm", "/var/tmp"].map(Into::into)).map(PathBuf::from)
        {
            match Self::create_in(&parent) {
                Ok(folder) => return Ok(folder),
                Err(error) => causes.push(format!("{}: {error}", parent.display())),
            }
        }
        Err(io::Error::other(format!(
            "no temporary folder will do; set TMPDIR ({})",
            causes.join("; ")
        )))
    }

    fn create_in(parent: &Path) -> io::Result<Self> {
        let parent = parent.canonicalize()?;
        if parent
            .as_os_str()
            .as_bytes()
            .iter()
            .any(|byte| SEPARATORS.contains(byte) || *byte == b'$')
        {
            return Err(io::Error::other("LD_PRELOAD cannot name it"));
        }
        let private = Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix("warpfit-").permissions(private).tempdir_in(parent)?;
        let listener = UnixListener::bind(folder.path().join(SOCKET))?;
        listener.set_nonblocking(true)?;
        let path = folder.path().join(NAME);
        fs::write(&path, LIBRARY)?;
        let mut in_memory = None;
        if Mapping::new(&File::open(&path)?, LIBRARY.len(), libc::PROT_EXEC).is_err() {
            let file = in_memory.insert(memory_file()?);
            file.write_all(LIBRARY)?;
            fs::remove_file(&path)?;
            symlink(format!("/proc/{}/fd/{}", process::id(), file.as_raw_fd()), &path)?;
        }
        Ok(Self { folder, listener, _in_memory: in_memory })
    }

    /// The library, then the user's own. That of an outer `watch` would see each launch again.
    pub fn preload(&self) -> OsString {
        let mut list = self.folder.path().join(NAME).into_os_string();
        let theirs = env::var_os("LD_PRELOAD").unwrap_or_default();
        for path in theirs.as_bytes().split(|byte| SEPARATORS.contains(byte)) {
            if !path.is_empty() && !path.ends_with(NAME.as_bytes()) {
                list.extend([":".as_ref(), std::ffi::OsStr::from_bytes(path)]);
            }
        }
        list
    }
}
