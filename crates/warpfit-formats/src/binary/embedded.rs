//! The PTX that a cubin keeps when it is built with line information. The layout is observed.
//!
//! The text has lost its `.loc` and `.file` directives. Two DWARF line tables give them back: one
//! leads from an address to a line of PTX, and the other from there to a line of source.

use std::collections::HashMap;
use std::fmt::Write;

use gimli::{DebugLine, DebugLineOffset, LineInstruction, LineRow, Reader};
use object::read::elf::ElfFile64;
use object::{LittleEndian as LE, Object, ObjectSection};

use super::cubin::corrupt;
use crate::{Error, Result};

/// NVIDIA's opcode for "the next rows were inlined at this row of the sequence".
const INLINED_AT: gimli::DwLne = gimli::DwLne(0x90);
const MAX_INLINE_DEPTH: usize = 32;

/// One text, or in a linked cubin one for each source file.
pub(super) fn ptx_texts(cubin: &[u8]) -> Result<Vec<String>> {
    let file = ElfFile64::<LE>::parse(cubin).map_err(corrupt)?;
    let (mut texts, mut bytes) = (Vec::new(), 0);
    for section in file.sections() {
        if section.name_bytes().map_err(corrupt)?.starts_with(b".nv_debug_ptx_txt") {
            let text = section.data().map_err(corrupt)?;
            bytes += text.len();
            if bytes > cubin.len() {
                return Err(Error::corrupt("cubin", "its sections overlap"));
            }
            texts.push(String::from_utf8_lossy(text).replace('\0', "\n"));
        }
    }
    // Without its lines the code can still be read.
    if let [text] = &mut texts[..]
        && let Some(located) = with_source_lines(text, &file)
    {
        *text = located;
    }
    Ok(texts)
}

fn with_source_lines(text: &str, file: &ElfFile64<LE>) -> Option<String> {
    let source = Table::of(file, ".debug_line")?;
    let lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    let places = places_of_locs(&lines);
    // For the place of each `.loc`: the first line of PTX that it covers, and the row for that.
    let mut locs = HashMap::new();
    for (function, rows) in Table::of(file, ".nv_debug_line_sass")?.functions {
        let Some(own) = source.functions.get(&function) else { continue };
        for row in rows {
            let place = places.get((row.line as usize).wrapping_sub(1)).copied().flatten();
            let at = own.partition_point(|own| own.address <= row.address).checked_sub(1);
            if let Some((place, at)) = place.zip(at) {
                let known = locs.entry(place).or_insert((row.line, &own[..], at));
                if row.line < known.0 {
                    *known = (row.line, own, at);
                }
            }
        }
    }
    let mut located = String::with_capacity(text.len());
    for (index, line) in lines.iter().enumerate() {
        if let Some(&(_, rows, at)) = locs.get(&index) {
            write_loc(&mut located, rows, at).ok()?;
        }
        writeln!(located, "{line}").ok()?;
    }
    for (number, name) in (1..).zip(&source.files) {
        writeln!(located, ".file {number} \"{}\"", name.replace('\\', r"\\")).ok()?;
    }
    Some(located)
}

/// For each instruction, the blank line where its `.loc` would have stood.
fn places_of_locs(lines: &[&str]) -> Vec<Option<usize>> {
    let (mut blank, mut is_between_statements) = (None, false);
    let place = |(index, line): (usize, &&str)| {
        if line.is_empty() {
            blank = is_between_statements.then_some(index).or(blank);
        } else {
            is_between_statements = line.ends_with([';', ':', '{', '}']);
        }
        blank.filter(|_| line.ends_with(';') && !line.starts_with('.'))
    };
    lines.iter().enumerate().map(place).collect()
}

/// The calls that the row was inlined through, outermost first, and then its own line.
fn write_loc(text: &mut String, rows: &[Row], at: usize) -> std::fmt::Result {
    let callers = std::iter::successors(rows.get(at), |row| rows.get(row.caller?));
    let (chain, mut outer) = (callers.take(MAX_INLINE_DEPTH).collect::<Vec<_>>(), None::<&Row>);
    for row in chain.into_iter().rev() {
        write!(text, ".loc {} {} 0", row.file, row.line)?;
        if let Some(call) = outer.replace(row) {
            write!(text, ", function_name inlined, inlined_at {} {} 0", call.file, call.line)?;
        }
        text.push(' ');
    }
    Ok(())
}

struct Row {
    address: u64,
    file: u64,
    line: u64,
    caller: Option<usize>,
}

struct Table {
    files: Vec<String>,
    /// By the function's symbol, in order of address.
    functions: HashMap<u64, Vec<Row>>,
}

impl Table {
    fn of(file: &ElfFile64<LE>, name: &str) -> Option<Self> {
        let data = file.section_by_name(name)?.data().ok()?;
        let section = DebugLine::new(data, gimli::LittleEndian);
        let mut program = section.program(DebugLineOffset(0), 8, None, None).ok()?;
        let header = program.header().clone();
        let mut symbols = relocated_symbols(file, name).into_iter();
        let (mut functions, mut rows, mut symbol) = (HashMap::new(), Vec::new(), None);
        let (mut row, mut caller) = (LineRow::new(&header), None);
        let mut instructions = header.instructions();
        while let Some(instruction) = instructions.next_instruction(&header).ok()? {
            match instruction {
                LineInstruction::SetAddress(_) => symbol = symbols.next(),
                LineInstruction::UnknownExtended(INLINED_AT, mut operands) => {
                    caller = (operands.read_uleb128().ok()? as usize).checked_sub(1);
                }
                _ => {}
            }
            if row.execute(instruction, &mut program).ok()? {
                if row.end_sequence() {
                    functions.insert(symbol?, std::mem::take(&mut rows));
                    caller = None;
                } else {
                    let line = row.line().map_or(0, u64::from);
                    rows.push(Row { address: row.address(), file: row.file_index(), line, caller });
                }
                row.reset(&header);
            }
        }
        let text = |value| match value {
            gimli::AttributeValue::String(text) => gimli::EndianSlice::to_string(&text).ok(),
            _ => None,
        };
        let (mut files, mut bytes) = (Vec::new(), 0);
        for entry in header.file_names() {
            let name = text(entry.path_name())?;
            let folder = entry.directory(&header).and_then(text).filter(|_| !name.starts_with('/'));
            let path = folder.map_or_else(|| name.to_owned(), |folder| format!("{folder}/{name}"));
            // Files that share one long folder would take far more memory than the cubin.
            bytes += path.len();
            if bytes > file.data().len() {
                return None;
            }
            files.push(path.replace(['"', '\n'], "?"));
        }
        Some(Self { files, functions })
    }
}

/// The function that each sequence of a line table is for, in the table's order.
fn relocated_symbols(file: &ElfFile64<LE>, table: &str) -> Vec<u64> {
    let mut found = Vec::new();
    for (prefix, size) in [(".rel", 16), (".rela", 24)] {
        let section = file.section_by_name(&format!("{prefix}{table}"));
        let entries = section.and_then(|section| section.data().ok()).unwrap_or_default();
        found.extend(entries.chunks_exact(size).filter_map(|entry| {
            let entry = crate::bytes::Bytes::new(entry, "cubin");
            entry.uint(0, 8).ok().zip(entry.uint(12, 4).ok())
        }));
    }
    found.sort_unstable();
    found.into_iter().map(|(_, symbol)| symbol).collect()
}
