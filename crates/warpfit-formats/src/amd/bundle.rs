//! Clang offload bundles, plain and compressed.

use super::{Kernel, metadata};
use crate::bytes::Bytes;
use crate::unpack::Unpacker;
use crate::{Error, Result, limits};

const PLAIN_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";

#[derive(Default)]
pub(crate) struct Bundled {
    pub kernels: Vec<Kernel>,
    /// The ids of the entries that hold device code in another form than a code object.
    pub uncompiled: Vec<String>,
}

pub(crate) fn is_bundle(image: &[u8]) -> bool {
    image.starts_with(PLAIN_MAGIC) || image.starts_with(COMPRESSED_MAGIC)
}

/// Reads every bundle in `image`: a linked library has one for each source file.
pub(crate) fn read_bundles(image: &[u8], unpacker: &Unpacker) -> Result<Bundled> {
    let mut found = Bundled::default();
    read_sequence(image, unpacker, 0, &mut found)?;
    Ok(found)
}

fn read_sequence(
    image: &[u8],
    unpacker: &Unpacker,
    depth: usize,
    found: &mut Bundled,
) -> Result<()> {
    let mut rest = Bytes::new(image, "HIP bundle").skip_padding();
    while !rest.data.is_empty() {
        let after = if rest.data.starts_with(PLAIN_MAGIC) {
            read_plain(rest, found)?
        } else if rest.data.starts_with(COMPRESSED_MAGIC) {
            let (content, after) = unpack(rest, unpacker)?;
            read_sequence(&content, unpacker, limits::descend(depth)?, found)?;
            after
        } else {
            return Err(rest
                .corrupt(format!("no bundle starts at offset {}", image.len() - rest.data.len())));
        };
        rest = after.skip_padding();
    }
    Ok(())
}

/// Returns what follows the bundle.
fn read_plain<'a>(bundle: Bytes<'a>, found: &mut Bundled) -> Result<Bytes<'a>> {
    let mut table = bundle.skip(32)?;
    let (mut end, mut total) = (0, 0);
    for _ in 0..bundle.uint(24, 8)? {
        let (offset, size, id_len) = (table.uint(0, 8)?, table.uint(8, 8)?, table.uint(16, 8)?);
        let id = String::from_utf8_lossy(table.slice(24, id_len)?.data);
        table = table.skip(24 + id_len)?;
        let entry = bundle.slice(offset, size)?.data;
        end = end.max(offset + size);
        // Entries that share their bytes would multiply the work.
        total += size;
        if total > end {
            return Err(bundle.corrupt("its entries overlap"));
        }
        if metadata::is_code_object(entry) {
            found.kernels.extend(metadata::read_code_object(entry, metadata::target_id(&id))?);
        } else if !entry.is_empty() && !id.starts_with("host-") {
            found.uncompiled.push(id.into_owned());
        }
    }
    bundle.skip(end.max(bundle.len() - table.len()))
}

/// Returns the content and what follows the bundle.
fn unpack<'a>(bundle: Bytes<'a>, unpacker: &Unpacker) -> Result<(Vec<u8>, Bytes<'a>)> {
    let (header_len, total, size) = match bundle.uint(4, 2)? {
        1 => (20, None, bundle.uint(8, 4)?),
        2 => (24, Some(bundle.uint(8, 4)?), bundle.uint(12, 4)?),
        3 => (32, Some(bundle.uint(8, 8)?), bundle.uint(16, 8)?),
        version => {
            return Err(Error::Unsupported(format!(
                "a compressed HIP bundle of version {version}, where 1 to 3 are known; build with --no-offload-compress"
            )));
        }
    };
    let mut packed = bundle.slice(0, total.unwrap_or(bundle.len()))?.skip(header_len)?;
    let content = match bundle.uint(6, 2)? {
        0 => unpacker.drain(flate2::bufread::ZlibDecoder::new(&mut packed.data), size, bundle)?,
        1 => unpacker.zstd(&mut packed, size)?,
        method => return Err(bundle.corrupt(format!("unknown compression method {method}"))),
    };
    Ok((content, total.map_or(Ok(packed), |total| bundle.skip(total))?))
}
