//! `WARPFIT_ALSO` and `WARPFIT_RECORD`. Each is read once, and costs a load and a branch when unset.

use std::collections::HashSet;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};

use warpfit_core::batch::Query;
use warpfit_core::{Device, InvalidInput, LaunchPlanner, Variant};

use crate::{Error, Result};

/// A device by catalogue name, or from a device file.
pub fn find_device(name: &str) -> Result<Device, InvalidInput> {
    let path = Path::new(name);
    let in_file = |problem: &dyn std::fmt::Display| InvalidInput::new(format!("{name}: {problem}"));
    // A slash alone says little: HIP calls one GPU "AMD Instinct MI250X/MI250".
    let is_path = name.contains('.') || name.starts_with(['/', '\\']);
    match Device::named(name) {
        Ok(device) if !is_path => Ok(device),
        Err(unknown) if !is_path && !path.exists() => Err(unknown),
        // A MIG slice's name has a dot too.
        Err(unknown) if name.contains(' ') && !path.exists() => {
            Err(InvalidInput::new(format!("{unknown}; and there is no such file")))
        }
        _ => {
            let file = File::open(path).map_err(|error| in_file(&error))?;
            let text =
                warpfit_formats::text::read_to_string(file).map_err(|error| in_file(&error))?;
            Device::from_json(&text).map_err(|error| in_file(&error))
        }
    }
}

/// The devices that `WARPFIT_ALSO` names, with commas between them.
pub fn extra_targets() -> Result<&'static [Device], InvalidInput> {
    static TARGETS: LazyLock<Result<Vec<Device>, InvalidInput>> = LazyLock::new(|| {
        let names =
            std::env::var_os("WARPFIT_ALSO").unwrap_or_default().to_string_lossy().into_owned();
        let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
        names
            .map(find_device)
            .collect::<Result<_, _>>()
            .map_err(|error| InvalidInput::new(format!("WARPFIT_ALSO: {error}")))
    });
    TARGETS.as_deref().map_err(Clone::clone)
}

/// The planner for a live `device`, with the extra targets of `WARPFIT_ALSO`.
pub fn planner(device: Device) -> Result<LaunchPlanner> {
    Ok(extra_targets()?.iter().cloned().fold(LaunchPlanner::new(device), LaunchPlanner::also))
}

/// Beyond this many distinct launches, repeats may be written again, and memory stays flat.
const REMEMBERED_LAUNCHES: usize = 1 << 18;

/// The file that `WARPFIT_RECORD` names.
#[derive(Debug)]
pub struct Recorder {
    path: PathBuf,
    setting: &'static str,
    hasher: RandomState,
    written: Mutex<HashSet<u64>>,
}

/// The recorder, if `WARPFIT_RECORD` is set.
#[inline]
pub fn recorder() -> Option<&'static Recorder> {
    static RECORDER: LazyLock<Option<Recorder>> = LazyLock::new(|| {
        let path = std::env::var_os("WARPFIT_RECORD").filter(|path| !path.is_empty())?;
        Some(Recorder::new(path.as_ref(), "WARPFIT_RECORD"))
    });
    RECORDER.as_ref()
}

/// Whether an earlier writer was stopped in the middle of a record. A pipe is never read.
fn ends_inside_a_line(path: &Path) -> bool {
    let open_end = || {
        let (mut file, mut byte) = (File::open(path).ok()?, [0]);
        let end = file.seek(SeekFrom::End(-1)).ok()?;
        file.read_exact(&mut byte).ok()?;
        (byte != *b"\n").then_some(end)
    };
    // Another process's write shows page by page, so only an end that stays is torn.
    let stays = |end| {
        (0..200).all(|_| {
            std::thread::sleep(std::time::Duration::from_millis(1));
            open_end() == Some(end)
        })
    };
    path.is_file() && open_end().is_some_and(stays)
}

impl Recorder {
    /// Errors name the `setting` that gave the path.
    #[doc(hidden)]
    pub fn new(path: &Path, setting: &'static str) -> Self {
        // The program may change its directory later.
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        Self { path, setting, hasher: RandomState::new(), written: Mutex::default() }
    }

    /// Appends `query` as a `--batch` line, unless this process already has.
    pub fn write(&self, query: &Query) -> Result<()> {
        let failed = |cause: &dyn std::fmt::Display| {
            Error::io(format!("{}: cannot write {}: {cause}", self.setting, self.path.display()))
        };
        let line = serde_json::to_string(query).map_err(|error| failed(&error))? + "\n";
        let key = self.hasher.hash_one(&line);
        let mut written = self.written.lock().unwrap_or_else(PoisonError::into_inner);
        if !written.contains(&key) {
            // One write in append mode keeps the lines of several processes apart.
            let file = File::options().create(true).append(true).open(&self.path);
            let start = if ends_inside_a_line(&self.path) { "\n" } else { "" };
            file.and_then(|mut file| file.write_all(format!("{start}{line}").as_bytes()))
                .map_err(|error| failed(&error))?;
            if written.len() == REMEMBERED_LAUNCHES {
                written.clear();
            }
            written.insert(key);
        }
        Ok(())
    }

    /// Appends a launch with all of its usable variants.
    #[cold]
    pub fn write_launch<'a>(
        &self,
        device: &Device,
        variants: impl Iterator<Item = Variant<'a>>,
        site: &dyn std::fmt::Display,
    ) -> Result<()> {
        let usable = variants.filter(|variant| variant.unmet_need().is_none());
        let mut queries: Vec<_> = usable
            .map(|variant| Query::describing(device, variant.kernel(), variant.request()))
            .collect();
        let mut query = Query::default();
        match queries.len() {
            0 => return Ok(()),
            1 => query = queries.remove(0),
            _ => {
                query.name = queries[0].name.clone();
                query.device = queries.iter_mut().fold(None, |_, variant| variant.device.take());
                query.variants = Some(queries);
            }
        }
        query.site = Some(site.to_string());
        self.write(&query)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_starts_on_a_new_line_after_a_torn_one() {
        let path = std::env::temp_dir().join(format!("warpfit-torn-{}.jsonl", std::process::id()));
        std::fs::write(&path, "{\"na").unwrap();
        for _ in 0..2 {
            let (path, written) = (path.clone(), Mutex::default());
            Recorder { path, setting: "WARPFIT_RECORD", hasher: RandomState::new(), written }
                .write(&Query::default())
                .unwrap();
        }
        let text = std::fs::read_to_string(&path).unwrap();
        std::fs::remove_file(path).unwrap();
        assert_eq!(text, "{\"na\n{}\n{}\n");
    }
}
