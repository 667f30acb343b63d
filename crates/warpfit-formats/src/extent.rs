//! Whether an ELF file holds all that its headers point to. A driver is given no length.

use object::LittleEndian as LE;
use object::read::elf::{ElfFile64, ProgramHeader, SectionHeader};

use crate::bytes::Bytes;
use crate::{Error, Result};

/// NVIDIA gives these sections types of its own, and a size that is not in the file.
const NOT_STORED: [&str; 3] = [".nv.shared", ".nv.local", ".nv.global"];

pub(crate) fn check_elf(image: &[u8], format: &'static str) -> Result<()> {
    let corrupt = |error| Error::corrupt(format, error);
    let (file, bytes) =
        (ElfFile64::<LE>::parse(image).map_err(corrupt)?, Bytes::new(image, format));
    for segment in file.elf_program_headers() {
        bytes.slice(segment.p_offset(LE), segment.p_filesz(LE))?;
    }
    let sections = file.elf_section_table();
    for section in sections.iter() {
        let name = String::from_utf8_lossy(sections.section_name(LE, section).map_err(corrupt)?);
        let is_stored =
            name.ends_with(".nv.global.init") || !NOT_STORED.iter().any(|part| name.contains(part));
        if let Some((start, len)) = section.file_range(LE).filter(|_| is_stored) {
            bytes.slice(start, len)?;
        }
    }
    Ok(())
}
