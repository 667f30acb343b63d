//! Tables in files. A reader sees the whole of one save, and no save undoes another.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use fs4::FileExt;

use super::{Table, TableError};

/// Where Linux, too, takes a chain of symbolic links for a loop.
const MAX_LINKS: usize = 40;

impl Table {
    /// Reads the table at `path`.
    ///
    /// # Errors
    /// The file cannot be read, is damaged, or is from a newer warpfit.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, TableError> {
        let path = path.as_ref();
        let bytes = fs::read(path).map_err(TableError::io("read", path))?;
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
        let path = &follow_links(path.as_ref());
        let permissions = replaceable(path).map_err(TableError::io("write", path))?;
        let folder =
            path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(".".as_ref());
        fs::create_dir_all(folder).map_err(TableError::io("create", folder))?;

        let lock_path = beside(path, ".lock");
        let _turn = lock(&lock_path).map_err(TableError::io("lock", &lock_path))?;
        let mut merged = Self::open_or_empty(path)?;
        merged.merge(self);

        let draft = beside(path, ".partial");
        let written = write_new(&draft, &merged.to_string(), permissions);
        if let Err(cause) = written.and_then(|()| fs::rename(&draft, path)) {
            let _ = fs::remove_file(&draft);
            return Err(TableError::io("write", path)(cause));
        }
        // This makes the rename outlast a power cut. Not every system can open a folder.
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

/// A rename would replace a link itself, and writers that use different links need one lock.
fn follow_links(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), next);
    chain.take(MAX_LINKS).last().unwrap_or_default()
}

/// The permissions to keep, if the file exists. A rename heeds neither them nor the file's type.
fn replaceable(path: &Path) -> io::Result<Option<Permissions>> {
    match fs::metadata(path) {
        _ if path.file_name().is_none() => Err(io::Error::other("the path names no file")),
        Ok(found) if !found.is_file() => Err(io::Error::other("it is not a regular file")),
        Ok(found) if found.permissions().readonly() => {
            Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"))
        }
        Ok(found) => Ok(Some(found.permissions())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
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

fn write_new(path: &Path, text: &str, permissions: Option<Permissions>) -> io::Result<()> {
    // A writer that was killed may have left one.
    let _ = fs::remove_file(path);
    let mut file = File::create_new(path)?;
    permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))?;
    file.write_all(text.as_bytes())?;
    file.sync_all()
}
