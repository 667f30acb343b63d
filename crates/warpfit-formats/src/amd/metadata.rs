//! The MessagePack note of a code object.

use object::LittleEndian as LE;
use object::read::elf::{ElfFile64, ProgramHeader, SectionHeader};
use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use rmpv::ValueRef;

use super::{Argument, Kernel};
use crate::bytes::{Bytes, elf_machine};
use crate::{Error, Result, limits};

const FORMAT: &str = "AMD code object";
const EM_AMDGPU: u64 = 224;
const NT_AMDGPU_METADATA: u32 = 32;

pub(crate) fn is_code_object(image: &[u8]) -> bool {
    elf_machine(image) == Some(EM_AMDGPU)
}

/// `bundle_target` stands in for a target that the metadata leaves out, or else the ELF header does.
pub(crate) fn read_code_object(image: &[u8], bundle_target: Option<&str>) -> Result<Vec<Kernel>> {
    crate::extent::check_elf(image, FORMAT)?;
    let notes = metadata_notes(image).map_err(corrupt)?;
    if notes.is_empty() {
        return Err(Error::Unsupported(
            "an AMD code object without kernel metadata; recompile it as code object version 4 or later".into(),
        ));
    }
    let mut kernels = Vec::new();
    let logical_lanes = super::notes::has_half_waves(image).then_some(32);
    for mut note in notes {
        let root = rmpv::decode::read_value_ref_with_max_depth(&mut note, limits::MAX_VALUE_DEPTH)
            .map_err(corrupt)?;
        let target = Map(&root).text("amdhsa.target").and_then(target_id).or(bundle_target);
        let in_header = || super::flags::target(Bytes::new(image, FORMAT));
        let target = target.map_or_else(in_header, |target| Ok(target.to_owned()))?;
        for entry in Map(&root).array("amdhsa.kernels") {
            kernels.push(Kernel { logical_lanes, ..read_kernel(Map(entry), &target)? });
        }
    }
    Ok(kernels)
}

pub(super) fn writable_variables(image: &[u8]) -> Result<Vec<String>> {
    let file = ElfFile64::<LE>::parse(image).map_err(corrupt)?;
    let mut names = Vec::new();
    for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Data) {
        let section = symbol.section_index().and_then(|index| file.section_by_index(index).ok());
        let name = symbol.name().map_err(corrupt)?;
        // From ROCm 7 on, `__constant__` is among the read-only data, exported for the host to write.
        let is_exported = symbol.is_global() && !name.ends_with(".kd");
        if section.is_some_and(|section| {
            is_exported
                || matches!(section.kind(), SectionKind::Data | SectionKind::UninitializedData)
        }) {
            names.push(name.to_owned());
        }
    }
    Ok(names)
}

/// `gfx942:xnack-` from `amdgcn-amd-amdhsa--gfx942:xnack-`.
pub(super) fn target_id(triple: &str) -> Option<&str> {
    triple.find("gfx").map(|start| &triple[start..])
}

fn metadata_notes(image: &[u8]) -> object::Result<Vec<&[u8]>> {
    let file = ElfFile64::<LE>::parse(image)?;
    // A relocatable object has no segments, and a stripped one may have no sections.
    let lists: object::Result<Vec<_>> = match file.elf_program_headers() {
        [] => file.elf_section_table().iter().map(|section| section.notes(LE, image)).collect(),
        segments => segments.iter().map(|segment| segment.notes(LE, image)).collect(),
    };
    let mut found = Vec::new();
    for note in lists?.into_iter().flatten().flatten() {
        let note = note?;
        if note.name() == b"AMDGPU" && note.n_type(LE).0 == NT_AMDGPU_METADATA {
            found.push(note.desc());
        }
    }
    Ok(found)
}

fn read_kernel(entry: Map<'_>, target: &str) -> Result<Kernel> {
    let mut arguments = Vec::new();
    for argument in entry.array(".args").iter().map(Map) {
        if !argument.text(".value_kind").is_some_and(|kind| kind.starts_with("hidden_")) {
            arguments.push(Argument {
                offset: argument.number(".offset")?,
                size: argument.number(".size")?,
            });
        }
    }
    let required_block = match entry.array(".reqd_workgroup_size") {
        [x, y, z] => [x, y, z].map(|axis| to_u32(axis).unwrap_or(0)),
        _ => [0; 3],
    };
    Ok(Kernel {
        name: entry.text(".name").ok_or_else(|| corrupt("a kernel has no name"))?.to_owned(),
        target: target.to_owned(),
        lanes: entry.number(".wavefront_size")?,
        logical_lanes: None,
        max_threads: entry.number(".max_flat_workgroup_size")?,
        required_block: (!required_block.contains(&0)).then_some(required_block),
        static_lds: entry.number(".group_segment_fixed_size")?,
        scratch: entry.number(".private_segment_fixed_size")?,
        vgprs: entry.number(".vgpr_count")?,
        sgprs: entry.number(".sgpr_count")?,
        kernarg_size: entry.number(".kernarg_segment_size")?,
        arguments,
    })
}

#[derive(Clone, Copy)]
struct Map<'a>(&'a ValueRef<'a>);

impl<'a> Map<'a> {
    fn get(self, key: &str) -> Option<&'a ValueRef<'a>> {
        let ValueRef::Map(entries) = self.0 else { return None };
        entries.iter().find(|(name, _)| to_str(name) == Some(key)).map(|(_, value)| value)
    }

    fn text(self, key: &str) -> Option<&'a str> {
        self.get(key).and_then(to_str)
    }

    fn array(self, key: &str) -> &'a [ValueRef<'a>] {
        match self.get(key) {
            Some(ValueRef::Array(items)) => items,
            _ => &[],
        }
    }

    fn number(self, key: &str) -> Result<u32> {
        self.get(key)
            .and_then(to_u32)
            .ok_or_else(|| corrupt(format!("`{key}` is missing or not a number")))
    }
}

fn to_str<'a>(value: &'a ValueRef<'a>) -> Option<&'a str> {
    match value {
        ValueRef::String(text) => text.as_str(),
        _ => None,
    }
}

fn to_u32(value: &ValueRef<'_>) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn corrupt(detail: impl std::fmt::Display) -> Error {
    Error::corrupt(FORMAT, detail)
}
