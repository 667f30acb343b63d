//! A Triton cache, or one entry of it, as the folder that `from` names.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use warpfit_core::batch::{Count, Query, Size};
use warpfit_core::{Arch, Crossing, Device};
use warpfit_formats::input::Input;
use warpfit_formats::triton::Metadata;

use super::Reader;

/// One compiled kernel.
pub struct CacheEntry {
    pub name: String,
    json: PathBuf,
    metadata: Metadata,
}

/// The entries in `folder` and in the folders directly below it. There is at least one.
pub fn entries(folder: &Path, read: Reader) -> Result<Vec<CacheEntry>> {
    let list = |folder: &Path| {
        let paths = fs::read_dir(folder).and_then(|all| all.map(|own| Ok(own?.path())).collect());
        paths.with_context(|| format!("cannot read {}", folder.display()))
    };
    let mut paths: Vec<PathBuf> = list(folder)?;
    for below in paths.clone().iter().filter(|path| path.is_dir()) {
        paths.extend(list(below)?);
    }
    paths.sort();
    let mut entries = Vec::new();
    for json in paths {
        let is_beside_code = json.extension().is_some_and(|end| end == "json")
            && json.is_file()
            && first_beside(&json, ["cubin", "hsaco", "ptx"]).is_some();
        if is_beside_code
            && let Input::Triton(metadata) =
                read(&json).with_context(|| format!("cannot read {}", json.display()))?
        {
            let stem = json.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            entries.push(CacheEntry {
                name: metadata.name.clone().unwrap_or(stem),
                json,
                metadata,
            });
        }
    }
    if entries.is_empty() {
        bail!(
            "{} is a folder, but no Triton cache: name a compiled file in it, or give the folder to `warpfit port`",
            folder.display()
        );
    }
    Ok(entries)
}

/// The one entry of this name, or else the one for `gpu`. Each has code of its own, so none is guessed.
pub fn choose<'e>(entries: &'e [CacheEntry], name: &str, gpu: &Device) -> Result<&'e CacheEntry> {
    let is_native = |entry: &&CacheEntry| {
        let arch = entry.metadata.arch.as_ref().and_then(|arch| arch.parse::<Arch>().ok());
        Crossing::new(arch, gpu).is_native()
    };
    let mut named: Vec<_> = entries.iter().filter(|entry| entry.name == name).collect();
    if named.iter().any(is_native) {
        named.retain(is_native);
    }
    if let [entry] = named[..] {
        return Ok(entry);
    }
    let folders = named.iter().take(8).filter_map(|entry| entry.json.parent());
    let folders: Vec<_> = folders.map(|folder| folder.display().to_string()).collect();
    bail!(
        "it has {} builds of `{name}`, so name the folder of one: {}",
        named.len(),
        folders.join(", ")
    )
}

impl CacheEntry {
    /// The keys that the metadata states.
    pub fn launch(&self) -> Query {
        let Metadata { num_warps, num_ctas, shared, cooperative, .. } = self.metadata;
        let mut query = Query::default();
        query.triton = Some(true);
        query.num_warps = Some(Count(num_warps.into()));
        query.smem = Some(Count(shared));
        query.tensor_memory = self.metadata.tensor_memory.map(Count);
        query.cluster = (num_ctas > 1).then(|| Size(u64::from(num_ctas).into()));
        query.cooperative = cooperative.then_some(true);
        query
    }

    /// The file with the most facts, and the one that is most likely to hold PTX.
    pub fn files(&self) -> Result<[PathBuf; 2]> {
        let binary = first_beside(&self.json, ["cubin", "hsaco", "ptx"]);
        let both = binary.zip(first_beside(&self.json, ["ptx", "cubin", "hsaco"]));
        both.map(Into::into).with_context(|| format!("no code lies beside {}", self.json.display()))
    }
}

fn first_beside(json: &Path, extensions: [&str; 3]) -> Option<PathBuf> {
    extensions.into_iter().map(|end| json.with_extension(end)).find(|path| path.is_file())
}
