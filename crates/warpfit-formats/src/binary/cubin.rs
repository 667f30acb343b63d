//! NVIDIA machine code. The attribute numbers are observed in cuobjdump's output, not specified.

use std::collections::HashMap;

use object::read::elf::{ElfFile64, SectionHeader, Sym};
use object::{LittleEndian as LE, SectionIndex};

use super::{Form, Kernel};
use crate::bytes::{Bytes, elf_machine};
use crate::{Error, Result};

const FORMAT: &str = "cubin";
const EM_CUDA: u64 = 190;
const ET_REL: u64 = 1;
const STO_CUDA_ENTRY: u8 = 0x10;

const MAX_THREADS: u64 = 0x05;
const REQUIRED_THREADS: u64 = 0x10;
const MIN_STACK_SIZE: u64 = 0x12;
const PARAM_BYTES: u64 = 0x19;
const REGISTER_COUNT: u64 = 0x2f;
const BLOCKS_PER_CLUSTER: u64 = 0x3d;
/// In `.nv.compat`: the code runs on its own architecture only.
const ARCH_SPECIFIC: u64 = 0x09;

/// From sm_90 on, linking lays a kernel's shared memory out after this much of the driver's.
const RESERVED_SHARED_BYTES: u64 = 1024;

pub(super) fn is_cubin(image: &[u8]) -> bool {
    elf_machine(image) == Some(EM_CUDA)
}

/// `suffix` is the architecture's `a` or `f`, where a fatbin states it.
pub(super) fn read_cubin(image: &[u8], suffix: Option<&str>) -> Result<Vec<Kernel>> {
    let header = Bytes::new(image, FORMAT);
    let file = ElfFile64::<LE>::parse(image).map_err(corrupt)?;
    let table = file.elf_section_table();
    let mut sections = HashMap::with_capacity(table.len());
    for section in table.iter() {
        sections.insert(table.section_name(LE, section).map_err(corrupt)?, section);
    }
    let section = |prefix: &str, name: &[u8]| sections.get(&[prefix.as_bytes(), name].concat()[..]);
    let attributes_in = |prefix: &str, name: &[u8]| match section(prefix, name) {
        Some(section) => attributes(Bytes::new(section.data(LE, image).map_err(corrupt)?, FORMAT)),
        None => Ok(Vec::new()),
    };

    let flags = header.uint(48, 4)?;
    let (sm, flagged) = match header.uint(8, 1)? {
        ..=7 => (flags & 0xff, flags & 0x800 != 0),
        _ => (flags >> 8 & 0xff, flags & 0x8 != 0),
    };
    let declared = attributes_in(".nv.compat", b"")?
        .iter()
        .any(|(id, value)| *id == ARCH_SPECIFIC && value.data == [1, 0]);
    let arch = format!(
        "sm_{sm}{}",
        suffix.unwrap_or(if sm >= 90 && (flagged || declared) { "a" } else { "" })
    );
    let reserved =
        if sm >= 90 && header.uint(16, 2)? != ET_REL { RESERVED_SHARED_BYTES } else { 0 };

    let mut by_symbol = HashMap::new();
    for (id, value) in attributes_in(".nv.info", b"")? {
        if matches!(id, REGISTER_COUNT | MIN_STACK_SIZE) {
            by_symbol.insert((id, value.uint(0, 4)? as usize), value.uint(4, 4)? as u32);
        }
    }

    let symbols = file.elf_symbol_table();
    let (mut kernels, mut name_bytes) = (Vec::new(), 0);
    for (index, symbol) in symbols.enumerate() {
        if symbol.st_type() != object::elf::STT_FUNC || symbol.st_other().0 & STO_CUDA_ENTRY == 0 {
            continue;
        }
        let Some(code): Option<SectionIndex> =
            symbols.symbol_section(LE, symbol, index).map_err(corrupt)?
        else {
            continue;
        };
        let name = symbols.symbol_name(LE, symbol).map_err(corrupt)?;
        // Symbols that share one long name would take far more memory than the file.
        name_bytes += name.len();
        if name_bytes > image.len() {
            return Err(header.corrupt("its kernels' names overlap"));
        }
        let mut kernel = Kernel::nvidia(&String::from_utf8_lossy(name), &arch, Form::Cubin);
        // Before the attribute existed, the count was kept in the code section's header.
        let in_header = table.section(code).map_err(corrupt)?.sh_info(LE) >> 24;
        kernel.registers = by_symbol
            .get(&(REGISTER_COUNT, index.0))
            .copied()
            .or(Some(in_header).filter(|&n| n > 0));
        // All ones stands for a size that recursion leaves open.
        kernel.stack_bytes =
            by_symbol.get(&(MIN_STACK_SIZE, index.0)).copied().filter(|&size| size != u32::MAX);
        kernel.static_smem = section(".nv.shared.", name)
            .map_or(0, |shared| shared.sh_size(LE).saturating_sub(reserved));
        for (id, value) in attributes_in(".nv.info.", name)? {
            match id {
                MAX_THREADS => kernel.bound_threads(triple(value)?),
                REQUIRED_THREADS => kernel.require_block(triple(value)?),
                BLOCKS_PER_CLUSTER => kernel.cluster = Some(triple(value)?),
                PARAM_BYTES => kernel.param_bytes = value.uint(0, 2)?,
                _ => {}
            }
        }
        kernels.push(kernel);
    }
    Ok(kernels)
}

/// Each record is a format byte, an attribute byte and a `u16`: the value, or in format 4 its length.
fn attributes(mut records: Bytes<'_>) -> Result<Vec<(u64, Bytes<'_>)>> {
    let mut found = Vec::new();
    while !records.data.is_empty() {
        let (start, len) = if records.uint(0, 1)? == 4 { (4, records.uint(2, 2)?) } else { (2, 2) };
        found.push((records.uint(1, 1)?, records.slice(start, len)?));
        records = records.skip(start + len)?;
    }
    Ok(found)
}

fn triple(value: Bytes<'_>) -> Result<[u32; 3]> {
    Ok([value.uint(0, 4)? as u32, value.uint(4, 4)? as u32, value.uint(8, 4)? as u32])
}

pub(super) fn corrupt(error: object::Error) -> Error {
    Error::corrupt(FORMAT, error)
}
