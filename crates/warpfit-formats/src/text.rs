//! Text as people have it, turned into clean UTF-8 while it is read.

use std::cell::Cell;
use std::io::{self, BufRead, Read};
use std::rc::Rc;

use flate2::read::MultiGzDecoder;

use crate::{Error, Result, limits};

const CHUNK: usize = 128 << 10;
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

/// A reader that yields valid UTF-8 with `\n` line ends and no leading byte-order mark.
///
/// It unpacks gzip, decodes UTF-16 (with or without a mark), and takes bytes that are not UTF-8 as
/// Latin-1, which is what older spreadsheets write. It never waits for more input than it needs, so
/// it can answer a pipe line by line.
pub struct TextReader<'a> {
    source: Box<dyn Read + 'a>,
    encoding: Encoding,
    /// Bytes read but not decoded: the start of a character that the next read completes.
    undecoded: Vec<u8>,
    decoded: String,
    position: usize,
    after_carriage_return: bool,
    line_len: usize,
}

#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    Utf16(fn([u8; 2]) -> u16),
}

impl<'a> TextReader<'a> {
    /// Looks at the first bytes of `source` to learn how it is stored.
    ///
    /// # Errors
    ///
    /// If reading fails, or the text is UTF-32 or in an archive other than gzip.
    pub fn new(source: impl Read + 'a) -> Result<Self> {
        let packed = Rc::new(Cell::new(0));
        let mut source: Box<dyn Read + 'a> =
            Box::new(Counted { inner: source, count: packed.clone() });
        let mut head = read_head(&mut source)?;
        let mut depth = 0;
        while head.starts_with(GZIP_MAGIC) {
            depth = limits::descend(depth)?;
            let decoder = MultiGzDecoder::new(io::Cursor::new(head).chain(source));
            source = Box::new(Gunzip { decoder, packed: packed.clone(), unpacked: 0 });
            head = read_head(&mut source)?;
        }
        let (encoding, mark_len) = detect_encoding(&head)?;
        Ok(Self {
            source: Box::new(io::Cursor::new(head.split_off(mark_len)).chain(source)),
            encoding,
            undecoded: Vec::new(),
            decoded: String::new(),
            position: 0,
            after_carriage_return: false,
            line_len: 0,
        })
    }

    /// Appends the next piece of text to `text`. Returns false at the end.
    ///
    /// Unlike [`Read`] and [`BufRead`], this puts no limit on the length of a line.
    ///
    /// # Errors
    ///
    /// If reading fails, or gzip data is damaged or unpacks beyond the [`limits`].
    pub fn append_to(&mut self, text: &mut String) -> Result<bool> {
        if self.position == self.decoded.len() {
            self.refill()?;
        }
        let piece = &self.decoded.as_bytes()[self.position..];
        match self.decoded.get(self.position..) {
            Some(piece) => text.push_str(piece),
            None => text.push_str(&String::from_utf8_lossy(piece)),
        }
        self.position = self.decoded.len();
        Ok(!piece.is_empty())
    }

    fn refill(&mut self) -> io::Result<()> {
        self.decoded.clear();
        self.position = 0;
        let mut at_end = false;
        while self.decoded.is_empty() && !at_end {
            let kept = self.undecoded.len();
            self.undecoded.resize(kept + CHUNK, 0);
            let read = read_some(&mut self.source, &mut self.undecoded[kept..]);
            self.undecoded.truncate(kept + read.as_ref().copied().unwrap_or(0));
            at_end = read? == 0;
            let used = match self.encoding {
                Encoding::Utf8 => decode_utf8(&self.undecoded, at_end, &mut self.decoded),
                Encoding::Utf16(unit) => {
                    decode_utf16(&self.undecoded, unit, at_end, &mut self.decoded)?
                }
            };
            self.undecoded.drain(..used);
            self.normalise_line_ends();
        }
        Ok(())
    }

    fn normalise_line_ends(&mut self) {
        if self.decoded.is_empty() {
            return;
        }
        let split_pair = self.after_carriage_return && self.decoded.starts_with('\n');
        self.after_carriage_return = self.decoded.ends_with('\r');
        if split_pair {
            self.decoded.remove(0);
        }
        if self.decoded.as_bytes().contains(&b'\r') {
            let mut lines = self.decoded.split('\r');
            let mut text = String::with_capacity(self.decoded.len());
            text.extend(lines.next());
            lines.for_each(|line| text.extend(["\n", line.strip_prefix('\n').unwrap_or(line)]));
            self.decoded = text;
        }
    }
}

impl BufRead for TextReader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position == self.decoded.len() {
            self.refill()?;
            self.line_len = match self.decoded.rfind('\n') {
                Some(end) => self.decoded.len() - end,
                None => self.line_len + self.decoded.len(),
            };
        }
        if self.line_len > limits::MAX_RECORD_BYTES {
            return Err(limits::too_long("a line").into());
        }
        Ok(&self.decoded.as_bytes()[self.position..])
    }

    fn consume(&mut self, amount: usize) {
        self.position = (self.position + amount).min(self.decoded.len());
    }
}

impl Read for TextReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.fill_buf()?.read(buffer)?;
        self.consume(read);
        Ok(read)
    }
}

/// Reads a whole small file, such as a device description.
///
/// # Errors
///
/// As [`TextReader::new`], and beyond [`limits::MAX_RECORD_BYTES`].
pub fn read_to_string(source: impl Read) -> Result<String> {
    let (mut reader, mut text) = (TextReader::new(source)?, String::new());
    while reader.append_to(&mut text)? {
        if text.len() > limits::MAX_RECORD_BYTES {
            return Err(limits::too_long("the text"));
        }
    }
    Ok(text)
}

fn read_some(source: &mut dyn Read, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match source.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// The first four bytes, or fewer if a line of plain text ends within them.
fn read_head(source: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    source.take(2).read_to_end(&mut head)?;
    if head.last() != Some(&b'\n') || head[0] == 0 {
        source.take(1).read_to_end(&mut head)?;
    }
    if head.last() != Some(&b'\n') || head.contains(&0) || !head.is_ascii() {
        source.take(1).read_to_end(&mut head)?;
    }
    Ok(head)
}

/// The encoding, and the length of its byte-order mark.
fn detect_encoding(head: &[u8]) -> Result<(Encoding, usize)> {
    let packed =
        |name| Err(Error::Unrecognised(format!("this is {name}, not text; unpack it first")));
    match head {
        [0xff, 0xfe, 0, 0] | [0, 0, 0xfe, 0xff] => {
            Err(Error::Unsupported("UTF-32 text; save it as UTF-8".into()))
        }
        [0xef, 0xbb, 0xbf, ..] => Ok((Encoding::Utf8, 3)),
        [0xff, 0xfe, ..] => Ok((Encoding::Utf16(u16::from_le_bytes), 2)),
        [0xfe, 0xff, ..] => Ok((Encoding::Utf16(u16::from_be_bytes), 2)),
        [1..=127, 0, 1..=127, 0] => Ok((Encoding::Utf16(u16::from_le_bytes), 0)),
        [0, 1..=127, 0, 1..=127] => Ok((Encoding::Utf16(u16::from_be_bytes), 0)),
        b"PK\x03\x04" => Err(Error::Unrecognised(
            "a zip archive or a spreadsheet; unpack it, or save the sheet as CSV".into(),
        )),
        [0x28, 0xb5, 0x2f, 0xfd] => packed("zstd data"),
        [0xfd, b'7', b'z', b'X'] => packed("xz data"),
        [b'B', b'Z', b'h', b'1'..=b'9'] => packed("bzip2 data"),
        _ => Ok((Encoding::Utf8, 0)),
    }
}

/// Returns how many bytes it used.
fn decode_utf8(bytes: &[u8], at_end: bool, text: &mut String) -> usize {
    if let Ok(valid) = str::from_utf8(bytes) {
        text.push_str(valid);
        return bytes.len();
    }
    let mut used = 0;
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        used += chunk.valid().len();
        if !at_end && used + chunk.invalid().len() == bytes.len() {
            break;
        }
        text.extend(chunk.invalid().iter().map(|&byte| char::from(byte)));
        used += chunk.invalid().len();
    }
    used
}

/// Returns how many bytes it used.
fn decode_utf16(
    bytes: &[u8],
    unit: fn([u8; 2]) -> u16,
    at_end: bool,
    text: &mut String,
) -> Result<usize> {
    let (mut pairs, odd) = bytes.as_chunks::<2>();
    if at_end && !odd.is_empty() {
        return Err(Error::corrupt("UTF-16 text", "it ends inside a character"));
    }
    let starts_surrogate_pair = |pair: &[u8; 2]| (0xd800..0xdc00).contains(&unit(*pair));
    if !at_end && pairs.last().is_some_and(starts_surrogate_pair) {
        pairs = &pairs[..pairs.len() - 1];
    }
    let characters = char::decode_utf16(pairs.iter().copied().map(unit));
    text.extend(characters.map(|character| character.unwrap_or(char::REPLACEMENT_CHARACTER)));
    Ok(pairs.len() * 2)
}

struct Counted<R> {
    inner: R,
    count: Rc<Cell<u64>>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        self.count.set(self.count.get() + read as u64);
        Ok(read)
    }
}

/// One layer of gzip, measured against the bytes taken from the outermost source.
struct Gunzip<R> {
    decoder: MultiGzDecoder<R>,
    packed: Rc<Cell<u64>>,
    unpacked: u64,
}

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.decoder.read(buffer).map_err(|error| match Error::from(error) {
            Error::Io(error) if error.raw_os_error().is_none() => {
                Error::corrupt("gzip data", error)
            }
            other => other,
        })?;
        self.unpacked += read as u64;
        limits::check_unpacked_size(self.packed.get(), self.unpacked)?;
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const CLEAN: &str = "a,µs\n𝄞 b\n\nc";

    /// Delivers one byte at a time, so that every character and line end is split between reads.
    struct Trickle<'a>(&'a [u8]);

    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let len = buffer.len().min(1);
            self.0.read(&mut buffer[..len])
        }
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    }

    #[test]
    fn every_stored_form_gives_the_same_text() {
        let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
        let forms = [
            CLEAN.into(),
            CLEAN.replace('\n', "\r").into_bytes(),
            windows.clone().into_bytes(),
            utf16(&windows, u16::to_le_bytes),
            utf16(&windows, u16::to_be_bytes),
            utf16(CLEAN, u16::to_le_bytes),
            utf16(CLEAN, u16::to_be_bytes),
            gzip(&gzip(&utf16(&windows, u16::to_le_bytes))),
        ];
        for form in forms {
            assert_eq!(read_to_string(&form[..]).unwrap(), CLEAN);
            assert_eq!(
                io::read_to_string(TextReader::new(Trickle(&form)).unwrap()).unwrap(),
                CLEAN
            );
        }
    }

    #[test]
    fn bytes_that_are_not_utf8_are_latin1() {
        assert_eq!(read_to_string(Trickle(b"\xb5s \xe9")).unwrap(), "µs é");
    }

    #[test]
    fn damage_and_excess_are_named() {
        let message = |bytes: &[u8]| read_to_string(bytes).unwrap_err().to_string();
        assert!(
            message(&gzip(CLEAN.as_bytes())[..20]).starts_with("truncated or corrupt gzip data")
        );
        assert!(
            message(&(0..5).fold(CLEAN.into(), |bytes: Vec<u8>, _| gzip(&bytes)))
                .contains("nested")
        );
        assert!(message(b"\xff\xfe\0\0a\0\0\0").contains("UTF-32"));
        let endless_line = TextReader::new(io::repeat(b'a')).unwrap().read_line(&mut String::new());
        assert!(endless_line.unwrap_err().to_string().contains("16 MiB"));
    }
}
