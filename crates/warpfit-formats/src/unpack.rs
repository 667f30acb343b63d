//! Decompression of GPU code within the limits.

use std::io::Read;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::bytes::Bytes;
use crate::{Error, Result, limits};

/// GPU code seldom unpacks to more than this multiple.
const USUAL_RATIO: u64 = 32;

/// Unpacks the pieces of one file, and keeps count so that they stay within the limits together.
pub(crate) struct Unpacker {
    file_size: u64,
    unpacked: AtomicU64,
}

impl Unpacker {
    pub fn for_file(file: &[u8]) -> Self {
        Self { file_size: file.len() as u64, unpacked: AtomicU64::new(0) }
    }

    /// Admits a piece that claims to unpack to `size` bytes, before any work is done on it.
    pub fn admit(&self, size: u64) -> Result<()> {
        if size > limits::MAX_UNPACKED_PIECE {
            return Err(Error::OverLimit(format!(
                "a compressed piece claims to unpack to {} MiB; the limit is {} MiB",
                size >> 20,
                limits::MAX_UNPACKED_PIECE >> 20
            )));
        }
        limits::check_unpacked_size(
            self.file_size,
            self.unpacked.fetch_add(size, Ordering::Relaxed) + size,
        )
    }

    /// Unpacks the zstd frame at the start of `packed`, and moves `packed` past it.
    pub fn zstd(&self, packed: &mut Bytes<'_>, size: u64) -> Result<Vec<u8>> {
        let whole = *packed;
        let mut decoder = zstd::Decoder::with_buffer(&mut packed.data)?.single_frame();
        // Clang matches over long distances, beyond the window that is accepted by default.
        decoder.window_log_max(30)?;
        self.drain(decoder, size, whole)
    }

    /// Reads exactly `size` bytes. Memory grows with what really comes out, not with the claim.
    pub fn drain(&self, decoder: impl Read, size: u64, source: Bytes<'_>) -> Result<Vec<u8>> {
        self.admit(size)?;
        let likely = size.min(source.len().saturating_mul(USUAL_RATIO));
        let mut unpacked = Vec::with_capacity(likely.min(limits::FREE_UNPACKED_BYTES) as usize);
        decoder.take(size + 1).read_to_end(&mut unpacked).map_err(|error| source.corrupt(error))?;
        if unpacked.len() as u64 != size {
            return Err(
                source.corrupt(format!("the content does not unpack to the stated {size} bytes"))
            );
        }
        Ok(unpacked)
    }
}
