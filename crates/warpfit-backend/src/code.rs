//! The code of a loaded module, whose kernels are each read when they are first used.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use warpfit_core::Arch;
use warpfit_core::reading::Reading;
use warpfit_formats::code::Program;

use crate::{Binary, Source};

/// The source of each [`Binary`] that still exists, by the hash of its code. A loader is given
/// only those bytes.
static COMPILED: Mutex<Vec<(u64, Weak<Source>)>> = Mutex::new(Vec::new());

fn hash(code: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(code);
    hasher.finish()
}

impl Binary {
    /// Lets findings in this code quote its source.
    pub(crate) fn with_source_noted(self) -> Self {
        if let Some(source) = &self.source {
            let entry = (hash(&self.code), Arc::downgrade(source));
            let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
            compiled.retain(|(_, source)| source.strong_count() > 0);
            compiled.push(entry);
        }
        self
    }
}

/// A copy of a module's image, and what has been read from it.
#[derive(Debug)]
pub struct ModuleCode {
    program: Program,
    readings: Mutex<HashMap<String, Result<Arc<Reading>, String>>>,
}

impl ModuleCode {
    /// Nothing is parsed yet.
    pub fn new(image: &[u8]) -> Self {
        let mut program = Program::new(image);
        if let Some(source) = source_of(image) {
            program = program.with_source(&source.name, &source.text);
            for (name, text) in &source.headers {
                program = program.with_source(name, text);
            }
        }
        Self { program, readings: Mutex::default() }
    }

    /// What the code of `symbol` shows, or why there is none to read.
    pub fn reading(&self, symbol: &str, gpu: Arch) -> Result<Arc<Reading>, String> {
        let mut readings = self.readings.lock().unwrap_or_else(PoisonError::into_inner);
        let read = || self.program.read(symbol, Some(gpu)).map(Arc::new);
        readings.entry(symbol.to_owned()).or_insert_with(read).clone()
    }
}

fn source_of(image: &[u8]) -> Option<Arc<Source>> {
    let compiled = || COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    let has_any = !compiled().is_empty();
    let wanted = has_any.then(|| hash(image))?;
    compiled().iter().rev().filter(|(own, _)| *own == wanted).find_map(|(_, own)| own.upgrade())
}
