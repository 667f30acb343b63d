//! What a code object that was compiled from CUDA source says of itself.
//!
//! One symbol marks it. Another holds a table of notes, and a label `warpfit.note.N.*` in a function
//! puts line N on each kernel that reaches that function.

use std::collections::BTreeSet;

use object::LittleEndian as LE;
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

const MARK: &str = "warpfit_cuda_on_amd";
const TABLE: &str = "warpfit_cuda_notes";
const LABEL: &str = "warpfit.note.";

/// What is wrong with a kernel, or may be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// Its symbol, or its name in the source if it is not in the code. Empty for the whole source.
    pub kernel: String,
    /// Whether the kernel must not run.
    pub stops: bool,
    /// The file, the line and the cause.
    pub text: String,
}

struct Function<'a> {
    name: &'a str,
    start: u64,
    code: &'a [u8],
}

pub(super) fn has_half_waves(image: &[u8]) -> bool {
    ElfFile64::<LE>::parse(image).is_ok_and(|file| {
        file.symbols().any(|symbol| symbol.name().is_ok_and(|name| name.contains(MARK)))
    })
}

/// The notes of a code object, in the order of its table. Anything else has none.
pub fn read_notes(image: &[u8]) -> Vec<Note> {
    let Ok(file) = ElfFile64::<LE>::parse(image) else { return Vec::new() };
    let (mut table, mut functions) = (&[][..], Vec::new());
    let (mut kernels, mut labels) = (BTreeSet::new(), BTreeSet::new());
    for symbol in file.symbols() {
        let (name, start) = (symbol.name().unwrap_or_default(), symbol.address());
        let bytes = || {
            let section = file.section_by_index(symbol.section_index()?).ok()?;
            section.data_range(start, symbol.size()).ok()?
        };
        if let Some(label) = name.strip_prefix(LABEL) {
            let line = label.split('.').next().and_then(|line| line.parse::<usize>().ok());
            labels.extend(line.map(|line| (line, start)));
        } else if let Some(kernel) = name.strip_suffix(".kd") {
            kernels.insert(kernel);
        } else if symbol.kind() == SymbolKind::Text {
            functions.extend(bytes().map(|code| Function { name, start, code }));
        } else if name.contains(TABLE) {
            table = bytes().unwrap_or_default();
        }
    }
    functions.sort_by_key(|function| function.start);
    let calls = if labels.is_empty() { BTreeSet::new() } else { calls(&functions) };

    let mut notes = Vec::new();
    for (index, line) in String::from_utf8_lossy(table).trim_end_matches('\0').lines().enumerate() {
        let [kind, kernel, text] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else { continue };
        let note =
            |kernel: &str| Note { kernel: kernel.into(), stops: kind == "stop", text: text.into() };
        if kernel != "*" {
            notes.push(note(kernel));
            continue;
        }
        let holder = |(_, at): &(usize, u64)| {
            functions.partition_point(|own| own.start <= *at).checked_sub(1)
        };
        let holders = labels.range((index, 0)..=(index, u64::MAX)).filter_map(holder).collect();
        let is_kernel = |function: usize| kernels.contains(functions[function].name);
        match callers(holders, &calls, is_kernel) {
            Some(found) => notes.extend(found.into_iter().map(|own| note(functions[own].name))),
            None => notes.extend(kernels.iter().map(|kernel| note(kernel))),
        }
    }
    notes
}

/// Each function that is called, with its caller. A call adds a literal to the program counter,
/// which was read one or two words before that literal.
fn calls(functions: &[Function]) -> BTreeSet<(usize, usize)> {
    let mut calls = BTreeSet::new();
    for (caller, function) in functions.iter().enumerate() {
        for (word, bytes) in (0_u64..).zip(function.code.as_chunks::<4>().0) {
            let at = function.start.wrapping_add(4 * word);
            let target = at.wrapping_add_signed(i32::from_le_bytes(*bytes).into());
            for start in [4, 8].map(|back| target.wrapping_sub(back)) {
                let callee = functions.binary_search_by_key(&start, |own| own.start).ok();
                calls.extend(callee.map(|callee| (callee, caller)));
            }
        }
    }
    calls
}

/// The kernels that reach one of `functions`; `None` if any may, through a pointer.
fn callers(
    mut functions: Vec<usize>,
    calls: &BTreeSet<(usize, usize)>,
    is_kernel: impl Fn(usize) -> bool,
) -> Option<Vec<usize>> {
    let mut reached = BTreeSet::new();
    while let Some(function) = functions.pop() {
        if reached.insert(function) && !is_kernel(function) {
            let known = functions.len();
            let own = calls.range((function, 0)..=(function, usize::MAX));
            functions.extend(own.map(|(_, caller)| *caller).filter(|caller| *caller != function));
            (functions.len() > known).then_some(())?;
        }
    }
    Some(reached.into_iter().filter(|&function| is_kernel(function)).collect())
}
