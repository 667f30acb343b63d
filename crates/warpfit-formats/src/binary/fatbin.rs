//! NVIDIA's container of cubins and PTX. The offsets are observed, not specified.

use std::borrow::Cow;
use std::collections::HashSet;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use super::{Binary, Form, Kernel, cubin, embedded, ptx};
use crate::Result;
use crate::bytes::Bytes;
use crate::unpack::Unpacker;

const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
const PTX: u64 = 1;
const CUBIN: u64 = 2;
/// Several entries that are packed as one, by `nvcc --concat`.
const JOINED: u64 = 0x100;
/// The kinds up to this one are the two above, or intermediate code.
const LAST_INTERMEDIATE: u64 = 0x40;

const ZLIB: u64 = 0x1000;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const PACKED: u64 = ZLIB | LZ4 | ZSTD;
const ENCODED: u64 = 0x1_0000;
const ARCH_SPECIFIC: u64 = 0x10_0000;
const FAMILY_SPECIFIC: u64 = 0x20_0000;

#[derive(Clone)]
struct Entry<'a> {
    kind: u64,
    sm: u64,
    flags: u64,
    header: Bytes<'a>,
    payload: Bytes<'a>,
    /// For a part of a joined entry, whose header and payload it shares.
    part: Option<Part>,
}

#[derive(Clone)]
struct Part {
    start: u64,
    len: u64,
    /// The whole entry, once one of its parts has unpacked it.
    unpacked: Arc<Mutex<Option<Vec<u8>>>>,
}

pub(super) fn is_fatbin(image: &[u8]) -> bool {
    image.starts_with(&MAGIC)
}

pub(super) fn read_fatbins(image: &[u8], unpacker: &Unpacker, binary: &mut Binary) -> Result<()> {
    let mut jobs = Vec::new();
    for entries in containers(image)? {
        let archs = |kind| {
            entries.iter().filter(|e| e.holds(kind)).map(Entry::arch).collect::<HashSet<_>>()
        };
        let (cubins, ptxs) = (archs(CUBIN), archs(PTX));
        if cubins.is_empty() && ptxs.is_empty() && !entries.is_empty() {
            binary.unread.push(
                "LTO IR or other intermediate code, which has its facts only once it is linked"
                    .into(),
            );
        }
        for entry in entries {
            if entry.kind > LAST_INTERMEDIATE {
                binary.unread.push(format!("a fatbin entry of the unknown kind {:#x}", entry.kind));
            }
            // The cubin made from a PTX text says all that the text does, and more.
            if entry.holds(CUBIN) {
                let has_ptx = ptxs.contains(&entry.arch());
                jobs.push((entry, if has_ptx { Form::CubinAndPtx } else { Form::Cubin }));
            } else if entry.holds(PTX) && !cubins.contains(&entry.arch()) {
                jobs.push((entry, Form::Ptx));
            }
        }
    }
    for kernels in in_parallel(&jobs, |(entry, form)| entry.kernels(*form, unpacker))? {
        binary.kernels.extend(kernels);
    }
    Ok(())
}

pub(super) fn ptx_texts(image: &[u8], unpacker: &Unpacker) -> Result<Vec<String>> {
    let texts = in_parallel(&containers(image)?, |entries| {
        let holding = |kind| entries.iter().filter(move |entry| entry.holds(kind));
        let mut texts = holding(PTX).map(|ptx| ptx.text(unpacker)).collect::<Result<Vec<_>>>()?;
        if texts.is_empty() {
            for cubin in holding(CUBIN) {
                texts.extend(embedded::ptx_texts(&cubin.content(unpacker)?)?);
                // One source file is built with line information for every architecture, or none.
                if texts.is_empty() {
                    break;
                }
            }
        }
        Ok(texts)
    })?;
    Ok(texts.into_iter().flatten().collect())
}

/// A driver reads only the first container.
pub(super) fn check_extents(image: &[u8]) -> Result<()> {
    let image = Bytes::new(image, "fatbin");
    let first = image.slice(0, image.uint(6, 2)?.saturating_add(image.uint(8, 8)?).max(16))?;
    for entry in containers(first.data)?.iter().flatten() {
        if entry.flags & PACKED != 0 {
            entry.payload.slice(0, entry.header.uint(16, 4)?)?;
        } else if entry.holds(CUBIN) {
            crate::extent::check_elf(entry.cut(entry.payload)?, "cubin")?;
        }
    }
    Ok(())
}

/// The entries of each container: a linked file has one container for each source file.
fn containers(image: &[u8]) -> Result<Vec<Vec<Entry<'_>>>> {
    let mut found = Vec::new();
    let mut rest = Bytes::new(image, "fatbin").skip_padding();
    while !rest.data.is_empty() {
        let (header_len, body_len) = (rest.uint(6, 2)?, rest.uint(8, 8)?);
        if !is_fatbin(rest.data) || header_len < 16 {
            return Err(rest.corrupt(format!(
                "no container starts at offset {}",
                image.len() - rest.data.len()
            )));
        }
        let mut body = rest.slice(header_len, body_len)?;
        let mut entries = Vec::new();
        while !body.data.is_empty() {
            let header = body.slice(0, body.uint(4, 4)?)?;
            let payload = body.slice(header.len(), header.uint(8, 8)?)?;
            let (kind, sm, flags) = (header.uint(0, 2)?, header.uint(28, 4)?, header.uint(40, 8)?);
            let entry = Entry { kind, sm, flags, header, payload, part: None };
            entries.extend(if entry.holds(JOINED) { entry.parts()? } else { vec![entry] });
            body = body.skip(header.len() + payload.len())?;
        }
        found.push(entries);
        rest = rest.skip(header_len + body_len)?.skip_padding();
    }
    Ok(found)
}

impl<'a> Entry<'a> {
    fn holds(&self, kind: u64) -> bool {
        self.kind == kind && self.flags & ENCODED == 0
    }

    /// The header ends in a count and a table, with a short header of 64 bytes for each part.
    fn parts(&self) -> Result<Vec<Self>> {
        let (table, unpacked) = (self.header.skip(self.header.uint(20, 4)?)?, Arc::default());
        let mut end = 0;
        let part = |index: u64| {
            let row = table.slice(8 + 64 * index, 64)?;
            let (start, len) = (row.uint(4, 4)?, row.uint(8, 4)?);
            // Parts that share their bytes would multiply the work.
            if start < std::mem::replace(&mut end, start + len) {
                return Err(row.corrupt("the parts of an entry overlap"));
            }
            Ok(Self {
                kind: row.uint(0, 2)?,
                sm: row.uint(28, 4)?,
                flags: row.uint(40, 8)? & !PACKED | self.flags & PACKED,
                part: Some(Part { start, len, unpacked: Arc::clone(&unpacked) }),
                ..*self
            })
        };
        (0..table.uint(0, 4)?).map(part).collect()
    }

    /// Its own bytes among those of the `whole` entry.
    fn cut<'w>(&self, whole: Bytes<'w>) -> Result<&'w [u8]> {
        Ok(self.part.as_ref().map_or(Ok(whole), |part| whole.slice(part.start, part.len))?.data)
    }

    fn arch(&self) -> (u64, Option<&'static str>) {
        let suffixes = [(ARCH_SPECIFIC, "a"), (FAMILY_SPECIFIC, "f")];
        (
            self.sm,
            suffixes.iter().find(|(flag, _)| self.flags & flag != 0).map(|(_, suffix)| *suffix),
        )
    }

    fn kernels(&self, form: Form, unpacker: &Unpacker) -> Result<Vec<Kernel>> {
        if form == Form::Ptx {
            return ptx::read_ptx(&self.text(unpacker)?);
        }
        let mut kernels = cubin::read_cubin(&self.content(unpacker)?, self.arch().1)?;
        kernels.iter_mut().for_each(|kernel| kernel.form = form);
        Ok(kernels)
    }

    fn text(&self, unpacker: &Unpacker) -> Result<String> {
        let bytes = self.content(unpacker)?.into_owned();
        let mut text = String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        text.truncate(text.find('\0').unwrap_or(text.len()));
        Ok(text)
    }

    fn content(&self, unpacker: &Unpacker) -> Result<Cow<'a, [u8]>> {
        if self.flags & PACKED == 0 {
            return self.cut(self.payload).map(Cow::Borrowed);
        }
        let Some(part) = &self.part else { return self.unpack(unpacker).map(Cow::Owned) };
        let mut unpacked = part.unpacked.lock().unwrap_or_else(PoisonError::into_inner);
        let whole = match &mut *unpacked {
            Some(whole) => whole,
            unset => unset.insert(self.unpack(unpacker)?),
        };
        Ok(self.cut(Bytes::new(whole, "fatbin"))?.to_vec().into())
    }

    fn unpack(&self, unpacker: &Unpacker) -> Result<Vec<u8>> {
        let (mut packed, size) =
            (self.payload.slice(0, self.header.uint(16, 4)?)?, self.header.uint(56, 8)?);
        if self.flags & ZSTD != 0 {
            unpacker.zstd(&mut packed, size)
        } else if self.flags & LZ4 != 0 {
            unpack_lz4(packed, size, unpacker)
        } else {
            unpacker.drain(flate2::bufread::ZlibDecoder::new(packed.data), size, packed)
        }
    }
}

fn unpack_lz4(packed: Bytes<'_>, size: u64, unpacker: &Unpacker) -> Result<Vec<u8>> {
    unpacker.admit(size)?;
    // The output is allocated whole, so first rule out a size that LZ4 cannot reach.
    if size > packed.len() * 255 {
        return Err(
            packed.corrupt(format!("{} bytes of LZ4 cannot unpack to {size}", packed.len()))
        );
    }
    lz4_flex::block::decompress(packed.data, size as usize)
        .map_err(|error| packed.corrupt(format!("LZ4: {error}")))
}

/// Maps `jobs` on all cores, in order. Unpacking is nearly all of the time that a large library takes.
fn in_parallel<J: Sync, T: Send>(
    jobs: &[J],
    work: impl Fn(&J) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(job) = jobs.get(index) else { return done };
            let result = work(job);
            if result.is_err() {
                next.store(jobs.len(), Ordering::Relaxed);
            }
            done.push((index, result));
        }
    };
    let threads =
        thread::available_parallelism().map_or(1, NonZero::get).min(jobs.len() / 4).min(16);
    let mut done = thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        let others: Vec<_> =
            (1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, worker)).collect();
        let mut done = worker();
        for other in others {
            done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
