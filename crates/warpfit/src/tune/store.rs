//! Tables in files. A reader sees the whole of one save, and no save undoes another.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use fs4::FileExt;
use warpfit_backend::file;

use super::{Table, TableError};

/// Far above any real table, whose shapes take a few KB each.
const MAX_BYTES: u64 = 256 << 20;

impl Table {
    /// Reads the table at `path`.
    ///
    /// # Errors
    /// The file cannot be read, is damaged or above 256 MiB, or is from a newer warpfit.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, TableError> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        let read =
            File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(TableError::io("read", path))? as u64 > MAX_BYTES {
            let problem = format!("it is above the limit of {} MiB", MAX_BYTES >> 20);
            return Err(TableError::damaged(problem).in_file(path));
        }
        let text = String::from_utf8(bytes).map_err(TableError::damaged);
        text.and_then(|text| text.parse()).map_err(|error| error.in_file(path))
    }

    /// As [`open`](Self::open), but a file that is missing or has no bytes is an empty table.
    ///
    /// # Errors
    /// As there.
    pub fn open_or_empty(path: impl AsRef<Path>) -> Result<Self, TableError> {
        match fs::metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::new()),
            Ok(metadata) if metadata.is_file() && metadata.len() == 0 => Ok(Self::new()),
            _ => Self::open(path),
        }
    }

    /// [Merges](Self::merge) this table into the file at `path`, which is created if need be.
    ///
    /// Any number of processes can save at once, and one that is killed leaves the file whole. They
    /// take turns by a lock on `PATH.lock`, an empty file that stays.
    ///
    /// # Errors
    /// The file is damaged, is from a newer warpfit, or cannot be written. It is left as it is.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), TableError> {
        let path = &file::follow_links(path.as_ref());
        file::replaceable(path).map_err(TableError::io("write", path))?;
        let folder = file::folder(path);
        fs::create_dir_all(folder).map_err(TableError::io("create", folder))?;

        let lock_path = file::beside(path, ".lock");
        let _turn = lock(&lock_path).map_err(TableError::io("lock", &lock_path))?;
        let mut merged = Self::open_or_empty(path)?;
        merged.merge(self);

        file::replace(path, merged.to_string().as_bytes()).map_err(TableError::io("write", path))
    }
}

/// The system releases the lock when the file is closed or its process dies.
fn lock(path: &Path) -> io::Result<File> {
    let writable = File::options().write(true).create(true).truncate(false).open(path);
    // Another user's lock file may only be readable.
    let file = writable.or_else(|error| File::open(path).map_err(|_| error))?;
    loop {
        match FileExt::lock(&file) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            locked => return locked.map(|()| file),
        }
    }
}
