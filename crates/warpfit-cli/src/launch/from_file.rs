//! Kernel facts from a compiled file: `--from` and `--kernel`, and the batch keys of the same names.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use warpfit::{Device, Facts};
use warpfit_formats::binary::{Binary, Kernel};
use warpfit_port::{Name, Pattern};

use crate::compiled;

pub const FACTS: &str = "Facts of the kernel (what is left out is reported as unchecked)";

#[derive(Clone, clap::Args)]
pub struct FromFile {
    /// Take the facts from a compiled file, in its build for the device; other flags override them
    #[arg(long, value_name = "FILE", help_heading = FACTS)]
    from: Option<PathBuf>,
    /// Which kernel of that file, if it has several; * stands for any text
    #[arg(long, value_name = "NAME", help_heading = FACTS)]
    kernel: Option<Pattern>,
}

/// Reads each file once, however many lines use it.
#[derive(Default)]
pub struct Binaries(HashMap<PathBuf, Binary>);

impl FromFile {
    /// Takes the two keys out of a batch line, with these flags for those that it lacks.
    pub fn take_from(&self, line: &mut Value) -> Result<Self> {
        let mut take = |key: &str| match line.as_object_mut().and_then(|line| line.remove(key)) {
            Some(Value::String(text)) => Ok(Some(text)),
            None | Some(Value::Null) => Ok(None),
            Some(_) => bail!("`{key}`: expected a string"),
        };
        Ok(Self {
            from: take("from")?.map(PathBuf::from).or_else(|| self.from.clone()),
            kernel: take("kernel")?.as_deref().map(Pattern::new).or_else(|| self.kernel.clone()),
        })
    }

    /// No facts, if no file is named.
    pub fn facts(&self, device: &Device, binaries: &mut Binaries) -> Result<Facts> {
        let Some(path) = &self.from else {
            return match &self.kernel {
                Some(name) => {
                    bail!("the kernel `{name}` is named, but not the file that it is `from`")
                }
                None => Ok(Facts::new()),
            };
        };
        if !binaries.0.contains_key(path) {
            binaries.0.insert(path.clone(), compiled::read(path)?);
        }
        let kernel =
            self.select(&binaries.0[path], device).with_context(|| path.display().to_string())?;
        Ok(kernel.facts_on(device.arch()))
    }

    fn select<'b>(&self, binary: &'b Binary, device: &Device) -> Result<&'b Kernel> {
        let all: BTreeSet<_> = binary.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
        let is_wanted = |name: &&str| {
            self.kernel.as_ref().is_none_or(|pattern| pattern.matches(name, &Name::new(name)))
        };
        let wanted: BTreeSet<_> = all.iter().copied().filter(is_wanted).collect();
        let builds = binary.kernels.iter().filter(|kernel| wanted.contains(kernel.name.as_str()));
        match (builds.max_by_key(|build| build.preference(device.arch())), &self.kernel) {
            (Some(build), _) if wanted.len() == 1 => Ok(build),
            (Some(_), _) => bail!(
                "{} kernels could be meant, so name one with --kernel: {}",
                wanted.len(),
                some_names(&wanted)
            ),
            (None, Some(name)) if !all.is_empty() => {
                bail!("no kernel matches `{name}`; it has {}", some_names(&all))
            }
            (None, _) => bail!("it has no kernel whose facts can be read"),
        }
    }
}

fn some_names(names: &BTreeSet<&str>) -> String {
    const SHOWN: usize = 8;
    let shown = names.iter().take(SHOWN).map(|name| Name::new(name).short);
    let rest = (names.len() > SHOWN).then(|| "and more, which `warpfit inspect` lists".to_owned());
    shown.chain(rest).collect::<Vec<_>>().join(", ")
}
