//! Replaces a file whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// Where Linux, too, takes a chain of symbolic links for a loop.
const MAX_LINKS: usize = 40;

/// Writes `PATH.partial`, then renames it. A writer that fails or is killed leaves `path` as it was.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = &follow_links(path);
    let draft = beside(path, ".partial");
    let written = write_new(&draft, bytes, replaceable(path)?);
    if let Err(cause) = written.and_then(|()| fs::rename(&draft, path)) {
        let _ = fs::remove_file(&draft);
        return Err(cause);
    }
    // This makes the rename outlast a power cut. Not every system can open a folder.
    let _ = File::open(folder(path)).and_then(|folder| folder.sync_all());
    Ok(())
}

/// As [`replace`], but a pipe or a device, such as /dev/stdout, is written to.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if is_stream(path) { fs::write(path, bytes) } else { replace(path, bytes) }
}

/// Finds before a long run what would stop [`write()`] after it.
pub fn probe(path: &Path) -> io::Result<()> {
    if !folder(path).is_dir() || path.is_dir() {
        return Err(io::Error::other("no such folder, or it is one"));
    }
    if is_stream(path) {
        return Ok(());
    }
    replaceable(path)?;
    let trial = beside(&follow_links(path), &format!(".{}", std::process::id()));
    File::create_new(&trial).and_then(|_| fs::remove_file(trial))
}

fn is_stream(path: &Path) -> bool {
    path.exists() && !path.is_file()
}

/// The folder that holds `path`.
pub fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(".".as_ref())
}

/// A rename would replace a link itself, and writers that use different links need one lock.
pub fn follow_links(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), next);
    chain.take(MAX_LINKS).last().unwrap_or_default()
}

/// The permissions to keep, if the file exists. A rename heeds neither them nor the file's type.
pub fn replaceable(path: &Path) -> io::Result<Option<Permissions>> {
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

/// `path` with `suffix` after its name.
pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn write_new(path: &Path, bytes: &[u8], permissions: Option<Permissions>) -> io::Result<()> {
    // A writer that was killed may have left one.
    let _ = fs::remove_file(path);
    let mut file = File::create_new(path)?;
    permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))?;
    file.write_all(bytes)?;
    file.sync_all()
}
