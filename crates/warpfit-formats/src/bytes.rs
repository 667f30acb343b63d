//! Bounds-checked access to little-endian binary data.

use crate::{Error, Result};

/// Bytes of a named format: reading past their end is an error that names it.
#[derive(Clone, Copy)]
pub(crate) struct Bytes<'a> {
    pub data: &'a [u8],
    format: &'static str,
}

impl<'a> Bytes<'a> {
    pub fn new(data: &'a [u8], format: &'static str) -> Self {
        Self { data, format }
    }

    pub fn len(self) -> u64 {
        self.data.len() as u64
    }

    pub fn slice(self, start: u64, len: u64) -> Result<Self> {
        let range =
            || Some(usize::try_from(start).ok()?..usize::try_from(start.checked_add(len)?).ok()?);
        match range().and_then(|range| self.data.get(range)) {
            Some(data) => Ok(Self { data, ..self }),
            None => Err(self.corrupt(format!(
                "{len} bytes are expected at offset {start} of only {}",
                self.len()
            ))),
        }
    }

    pub fn skip(self, start: u64) -> Result<Self> {
        self.slice(start, self.len().saturating_sub(start))
    }

    /// The unsigned integer of `width` bytes (at most 8) at `start`.
    pub fn uint(self, start: u64, width: u64) -> Result<u64> {
        Ok(self
            .slice(start, width)?
            .data
            .iter()
            .rev()
            .fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// What follows the zero bytes that linkers put between containers.
    pub fn skip_padding(self) -> Self {
        let padding = self.data.iter().take_while(|&&byte| byte == 0).count();
        Self { data: &self.data[padding..], ..self }
    }

    pub fn corrupt(self, detail: impl std::fmt::Display) -> Error {
        Error::corrupt(self.format, detail)
    }
}

/// The `e_machine` of an ELF file. The `object` crate has no name for either kind of GPU.
pub(crate) fn elf_machine(image: &[u8]) -> Option<u64> {
    Bytes::new(image, "ELF file")
        .uint(18, 2)
        .ok()
        .filter(|_| image.starts_with(&object::elf::ELFMAG))
}
