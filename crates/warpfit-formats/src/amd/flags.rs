//! The target that a code object's ELF header names. Hand-written kernels often state it nowhere else.

use crate::bytes::Bytes;
use crate::{Error, Result};

/// The low byte of `e_flags`, as LLVM's assembler sets it.
const PROCESSORS: &str = "2c=900 2d=902 2e=904 2f=906 30=908 31=909 32=90c 3f=90a 40=940 4b=941
    4c=942 4f=950 33=1010 34=1011 35=1012 42=1013 36=1030 37=1031 38=1032 39=1033 3e=1034 3d=1035
    45=1036 41=1100 46=1101 47=1102 44=1103 43=1150 4a=1151 55=1152 58=1153 48=1200 4e=1201 49=1250
    5a=1251 51=9-generic 5f=9-4-generic 52=10-1-generic 53=10-3-generic 54=11-generic 59=12-generic
    5b=12-5-generic";

/// The ELF ABI version of code object version 4, from which a feature takes two bits.
const VERSION_4: u64 = 2;

pub(super) fn target(header: Bytes<'_>) -> Result<String> {
    let flags = header.uint(48, 4)?;
    let key = format!("{:02x}=", flags & 0xff);
    let Some(processor) = PROCESSORS.split_whitespace().find_map(|own| own.strip_prefix(&key))
    else {
        return Err(Error::Unsupported(format!(
            "an AMD code object for the unknown processor {:#x}; add `amdhsa.target` to its metadata",
            flags & 0xff
        )));
    };
    let mut target = format!("gfx{processor}");
    if header.uint(8, 1)? >= VERSION_4 {
        for (feature, setting) in [("sramecc", flags >> 10 & 3), ("xnack", flags >> 8 & 3)] {
            if setting >= 2 {
                target += &format!(":{feature}{}", if setting == 3 { '+' } else { '-' });
            }
        }
    }
    Ok(target)
}
