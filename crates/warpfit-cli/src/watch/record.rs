//! `--record`: each distinct launch as a batch line.

use std::collections::HashSet;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use anyhow::{Context, Error, Result};
use warpfit::batch::Query;
use warpfit_backend::hooks::Recorder;

use super::subject::Subject;

/// These spare a launch that recurs the making of its line.
const REMEMBERED: usize = 1 << 14;

pub struct Record {
    recorder: Recorder,
    recent: HashSet<u64>,
    hasher: RandomState,
    error: Option<Error>,
}

impl Record {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path);
        file.with_context(|| format!("cannot write {}", path.display()))?;
        let recorder = Recorder::new(path, "--record");
        Ok(Self { recorder, recent: HashSet::new(), hasher: RandomState::new(), error: None })
    }

    /// `number` tells the subject from the others.
    pub fn write(&mut self, number: usize, subject: &Subject, words: &[u64], site: Option<&str>) {
        if self.recent.len() == REMEMBERED {
            self.recent.clear();
        }
        if self.error.is_some() || !self.recent.insert(self.hasher.hash_one((number, words, site)))
        {
            return;
        }
        let (kernel, request) = subject.launch(words);
        let mut query = Query::describing(subject.device(), &kernel, &request);
        (query.site, query.owner) =
            (site.map(str::to_owned), Some(subject.owner.name().to_owned()));
        self.error = self.recorder.write(&query).err().map(Into::into);
    }

    /// What ended the recording.
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }
}
