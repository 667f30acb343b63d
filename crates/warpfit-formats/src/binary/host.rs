//! Finding device code in executables, object files and libraries.

use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectSection};

use super::{Piece, cubin, fatbin};
use crate::{Error, Result, amd, limits};

const ARCHIVE_MAGIC: &[u8] = b"!<arch>\n";

/// `image` as a piece of device code, if it is one itself.
pub(super) fn bare_piece(image: &[u8]) -> Option<Piece<'_>> {
    if cubin::is_cubin(image) {
        Some(Piece::Cubin(image))
    } else if fatbin::is_fatbin(image) {
        Some(Piece::Fatbins(image))
    } else if amd::metadata::is_code_object(image) {
        Some(Piece::CodeObject(image))
    } else {
        amd::bundle::is_bundle(image).then_some(Piece::Bundles(image))
    }
}

pub(super) fn is_host_file(head: &[u8]) -> bool {
    // Text may start with "MZ" too, but has no zero bytes.
    let is_pe = head.starts_with(b"MZ") && head.iter().take(64).any(|&byte| byte == 0);
    let is_coff = matches!(FileKind::parse(head), Ok(FileKind::Coff | FileKind::CoffBig));
    is_pe || is_coff || head.starts_with(&object::elf::ELFMAG) || head.starts_with(ARCHIVE_MAGIC)
}

pub(super) fn collect_pieces<'a>(
    image: &'a [u8],
    depth: usize,
    pieces: &mut Vec<Piece<'a>>,
) -> Result<()> {
    if let Some(piece) = bare_piece(image) {
        pieces.push(piece);
    } else if image.starts_with(ARCHIVE_MAGIC) {
        let corrupt = |error| Error::corrupt("static library", error);
        for member in ArchiveFile::parse(image).map_err(corrupt)?.members() {
            let content = member.and_then(|member| member.data(image)).map_err(corrupt)?;
            collect_pieces(content, limits::descend(depth)?, pieces)?;
        }
    } else if is_host_file(image) {
        collect_sections(image, pieces)?;
    }
    Ok(())
}

fn collect_sections<'a>(image: &'a [u8], pieces: &mut Vec<Piece<'a>>) -> Result<()> {
    let corrupt = |error: object::Error| Error::corrupt("executable or library", error);
    let file = object::File::parse(image).map_err(corrupt)?;
    // The linked form of relocatable device code supersedes its parts.
    let is_linked =
        file.section_by_name(".nv_fatbin").or_else(|| file.section_by_name(".nv_fatb")).is_some();
    let mut total = 0;
    for section in file.sections() {
        // PE keeps only the first eight characters of a name.
        let piece: fn(&'a [u8]) -> Option<Piece<'a>> =
            match section.name_bytes().map_err(corrupt)? {
                b".nv_fatbin" | b".nv_fatb" => |data| Some(Piece::Fatbins(data)),
                b"__nv_relfatbin" | b"__nv_rel" if !is_linked => |data| Some(Piece::Fatbins(data)),
                b".hip_fatbin" | b".hip_fat" => {
                    |data| (!data.is_empty()).then_some(Piece::Bundles(data))
                }
                b".hipFatBinSegment" => |data| {
                    (data.starts_with(b"HIPK") || data.starts_with(b"KPIH"))
                        .then_some(Piece::Unread("device code kept in separate .kpack files"))
                },
                name if name.starts_with(b"__CLANG_OFFLOAD_BUNDLE__hip")
                    || name == b".llvm.offloading" =>
                {
                    |_| {
                        Some(Piece::Unread(
                            "relocatable device code, which has its facts only once it is linked",
                        ))
                    }
                }
                _ => continue,
            };
        let data = section.data().map_err(corrupt)?;
        total += data.len();
        if total > image.len() {
            return Err(Error::corrupt("executable or library", "its sections overlap"));
        }
        pieces.extend(piece(data));
    }
    Ok(())
}
