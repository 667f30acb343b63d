//! Names for the addresses on a watched program's stack, from its files.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use object::{Architecture, Object, ObjectSection, ObjectSymbol, ReadCache, SectionKind};
use warpfit_watch::wire::Frame;

/// One call. A frame has several where calls were inlined.
pub struct Call {
    /// As stored, or demangled if it is Rust's.
    pub function: Option<String>,
    pub line: Option<(String, u32)>,
}

#[derive(Default)]
pub struct Symbols {
    debug_information: HashMap<PathBuf, Option<Loader>>,
    never_asks: HashMap<PathBuf, bool>,
    texts: HashMap<(PathBuf, &'static str), bool>,
}

pub fn path(frame: &Frame) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(&frame.object.0).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(&frame.object.0).into_owned().into();
}

type Binary<'a> = object::File<'a, &'a ReadCache<File>>;

fn with_file<T>(path: &Path, read: impl FnOnce(&Binary) -> Option<T>) -> Option<T> {
    read(&Binary::parse(&ReadCache::new(File::open(path).ok()?)).ok()?)
}

fn address_of(file: &Binary, name: &str) -> Option<u64> {
    let mut symbols = file.symbols().chain(file.dynamic_symbols());
    Some(symbols.find(|own| own.is_definition() && own.name() == Ok(name))?.address())
}

impl Symbols {
    /// The innermost first, and never none.
    pub fn calls(&mut self, frame: &Frame) -> Vec<Call> {
        let known = self.debug_information.entry(path(frame));
        let loader = known.or_insert_with_key(|path| Loader::new(path).ok()).as_ref();
        let mut inlined = loader.and_then(|loader| loader.find_frames(frame.address).ok());
        let mut calls = Vec::new();
        while let Some(Ok(Some(call))) = inlined.as_mut().map(|inlined| inlined.next()) {
            let function = call.function.and_then(|name| Some(name.demangle().ok()?.into_owned()));
            let line = call.location.and_then(|at| Some((at.file?.to_owned(), at.line?)));
            calls.push(Call { function, line });
        }
        if calls.is_empty() {
            calls.push(Call { function: None, line: None });
        }
        if let Some(outermost) = calls.last_mut().filter(|call| call.function.is_none()) {
            outermost.function = with_file(&path(frame), |file| {
                let mut symbols = file.symbols().chain(file.dynamic_symbols());
                let symbol =
                    symbols.find(|own| frame.address.wrapping_sub(own.address()) < own.size())?;
                Some(addr2line::demangle_auto(symbol.name().ok()?.into(), None).into_owned())
            });
        }
        calls
    }

    pub fn defines_any(&mut self, frame: &Frame, names: &[&str]) -> bool {
        with_file(&path(frame), |file| names.iter().find_map(|name| address_of(file, name)))
            .is_some()
    }

    pub fn has_text(&mut self, frame: &Frame, text: &'static str) -> bool {
        let search = |file: &Binary| {
            let constants = file.section_by_name(".rodata")?.data().ok()?;
            constants.windows(text.len()).position(|own| own == text.as_bytes())
        };
        *self
            .texts
            .entry((path(frame), text))
            .or_insert_with_key(|(path, _)| with_file(path, search).is_some())
    }

    /// Whether the frame's file holds a CUDA runtime of its own, and nothing in it calls for that
    /// runtime's last error. No other file can.
    pub fn never_asks_for_errors(&mut self, frame: &Frame) -> bool {
        const CALL: u8 = 0xe8;
        const JUMP: u8 = 0xe9;
        const LOAD_ADDRESS: u8 = 0x8d;
        let scan = |file: &Binary| {
            let names = ["cudaGetLastError", "cudaPeekAtLastError"];
            let [get, peek] = names.map(|name| address_of(file, name));
            let functions = [get.filter(|_| file.architecture() == Architecture::X86_64)?, peek?];
            for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
                for (end, code) in (section.address() + 6..).zip(section.data().ok()?.windows(6)) {
                    let distance = i32::from_le_bytes(code[2..].try_into().ok()?);
                    let refers = matches!(code, [_, CALL | JUMP, ..] | [LOAD_ADDRESS, ..]);
                    if refers && functions.contains(&end.wrapping_add_signed(distance.into())) {
                        return None;
                    }
                }
            }
            Some(())
        };
        *self
            .never_asks
            .entry(path(frame))
            .or_insert_with_key(|path| with_file(path, scan).is_some())
    }
}
