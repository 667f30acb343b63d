//! Recognising a file by its content, and reading it.

use std::io::{BufRead, Cursor, Read};
use std::path::Path;

use serde_json::Value;

use crate::binary::{self, Binary};
use crate::text::TextReader;
use crate::trace::{Trace, json_stream, kineto, table, transposed};
use crate::{Error, Result, advice, limits, triton};

/// The start of a file, by which it is recognised.
const HEAD_BYTES: usize = 256 << 10;

/// How much of a program's own output may precede a profiler's table.
const MAX_BANNER_BYTES: usize = 64 << 20;

const MAX_LINES_BEFORE_JSON: usize = 200;

const ROCPROF_KEY: &str = "\"rocprofiler-sdk-tool\"";

/// The content of a file.
pub enum Input<'a> {
    /// Compiled kernels, PTX included.
    Binary(Binary),
    /// The JSON beside a compiled Triton kernel.
    Triton(triton::Metadata),
    /// A profiler's output.
    Trace(Trace),
    /// warpfit's own launch records, as clean text with one JSON object a line.
    Records(Box<dyn BufRead + 'a>),
}

/// Reads `source`, whatever it is. Traces are streamed; a binary is held in memory.
///
/// `path` is used only to give better advice about a file that is not recognised.
///
/// # Errors
///
/// [`Error::Unrecognised`] for an unrelated file, [`Error::Unsupported`] for a profiler's output in
/// a form that lacks the launches, and the other kinds for a known file that cannot be read.
pub fn read<'a>(source: impl Read + 'a, path: &Path) -> Result<Input<'a>> {
    read_content(source).map_err(|error| {
        if matches!(error, Error::Unrecognised(_)) && path.to_string_lossy().ends_with(".xplane.pb")
        {
            return advice::for_xplane();
        }
        match (&error, path.extension().and_then(|extension| extension.to_str())) {
            (Error::Unrecognised(_), Some(extension)) => {
                advice::for_extension(extension).unwrap_or(error)
            }
            _ => error,
        }
    })
}

fn read_content<'a>(mut source: impl Read + 'a) -> Result<Input<'a>> {
    let mut bytes = Vec::new();
    source.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut bytes)?;
    if binary::is_binary(&bytes) {
        source.read_to_end(&mut bytes)?;
        return binary::read(&bytes).map(|found| Input::Binary(Binary { image: bytes, ..found }));
    }
    if let Some(advice) = advice::for_database(&bytes) {
        return Err(advice);
    }
    let mut reader = TextReader::new(Cursor::new(bytes).chain(source))?;
    let mut head = String::new();
    while head.len() < HEAD_BYTES && reader.append_to(&mut head)? {}

    if head.trim().is_empty() && head.len() < HEAD_BYTES {
        Err(Error::Unrecognised("the file is empty".into()))
    } else if head.bytes().take(512).filter(|&byte| byte == 0).count() > 1 && !binary::is_ptx(&head)
    {
        let is_tar = head.get(..1024).is_some_and(|start| start.contains("ustar"));
        Err(Error::Unrecognised(
            if is_tar {
                "a tar archive; unpack it first"
            } else {
                "binary data of an unknown kind"
            }
            .into(),
        ))
    } else if binary::is_ptx(&head) {
        while reader.append_to(&mut head)? {
            if head.len() as u64 > limits::MAX_UNPACKED_PIECE {
                return Err(Error::OverLimit(format!(
                    "PTX longer than the limit of {} GiB",
                    limits::MAX_UNPACKED_PIECE >> 30
                )));
            }
        }
        let kernels = binary::read_ptx(&head)?;
        Ok(Input::Binary(Binary { kernels, unread: Vec::new(), image: head.into_bytes() }))
    } else {
        // The program that was profiled may print JSON of its own before the table.
        let has_table = head.contains("==PROF==")
            || head.lines().any(|line| table::header_delimiter(line).is_some());
        match json_start(&head) {
            Some(start) if !has_table || head.contains("\"traceEvents\"") => {
                read_json(head, start, reader)
            }
            _ => read_table(head, reader),
        }
    }
}

/// Where JSON starts: at the top, or after banner lines if it looks like ours.
fn json_start(head: &str) -> Option<usize> {
    let opens_json = |text: &str| {
        let text = text.trim_ascii_start();
        text.starts_with('{')
            || text
                .strip_prefix('[')
                .is_some_and(|rest| rest.trim_ascii_start().starts_with(['{', ']']))
    };
    let line_starts = std::iter::once(0).chain(head.match_indices('\n').map(|(at, _)| at + 1));
    let start =
        line_starts.take(MAX_LINES_BEFORE_JSON).find(|&start| opens_json(&head[start..]))?;
    let is_source_code = head[..start].contains(['(', '=']) && head[start..].contains(";\n");
    (start == 0 || (looks_like_ours(&head[start..]) && !is_source_code)).then_some(start)
}

fn looks_like_ours(json: &str) -> bool {
    [
        "\"traceEvents\"",
        "\"schemaVersion\"",
        "\"deviceProperties\"",
        "\"ph\"",
        ROCPROF_KEY,
        "\"num_warps\"",
        "\"warp_size\"",
        "\"grid\"",
        "\"items\"",
    ]
    .iter()
    .any(|key| json.contains(key))
}

fn read_json<'a>(mut head: String, start: usize, reader: TextReader<'a>) -> Result<Input<'a>> {
    let json = &head[start..];
    if json.contains("\"num_warps\"") && json.contains("\"shared\"") {
        match json_stream::mend(json).map(|(first, _)| serde_json::from_str(&first)) {
            Some(Ok(first)) if triton::is_metadata(&first) => {
                return triton::read_metadata(&first).map(Input::Triton);
            }
            Some(Err(error)) if start == 0 => return Err(Error::corrupt("Triton metadata", error)),
            _ => {}
        }
    }
    let is_trace = ["\"traceEvents\"", "\"ph\"", ROCPROF_KEY].iter().any(|key| json.contains(key));
    if !is_trace && json.lines().filter(|line| !line.trim().is_empty()).take(8).any(is_record) {
        // Banner lines become blank ones, so that lines keep their numbers.
        head.replace_range(..start, &"\n".repeat(head[..start].lines().count()));
        return Ok(Input::Records(Box::new(Cursor::new(head).chain(reader))));
    }
    if let Some(advice) = advice::for_text(json).filter(|_| !is_trace) {
        return Err(advice);
    }
    let is_ours = start == 0 && looks_like_ours(json);
    let other = |detail| {
        Error::Unrecognised(format!(
            "JSON that is not a PyTorch trace, Triton metadata or launch records{detail}"
        ))
    };
    match kineto::read(head.split_off(start), reader) {
        Ok(Some(trace)) => Ok(Input::Trace(trace)),
        Ok(None) => Err(other(String::new())),
        // It may as well be a document that quotes a trace.
        Err(error @ Error::Corrupt { format: "JSON", .. }) if start > 0 && is_trace => {
            Err(Error::Unsupported(error.to_string()))
        }
        Err(error @ Error::Corrupt { format: "JSON", .. }) if !is_ours => {
            Err(other(format!(" ({error})")))
        }
        Err(error) => Err(error),
    }
}

fn is_record(line: &str) -> bool {
    let is_size = |value: &Value| {
        value.is_number()
            || value[0].is_number()
            || value.as_str().is_some_and(|text| text.starts_with(|c: char| c.is_ascii_digit()))
    };
    // One size alone is not enough: Inductor's tuning results have a `num_warps` too.
    serde_json::from_str::<Value>(line).is_ok_and(|record| {
        let sizes = ["grid", "items", "block", "num_warps"]
            .iter()
            .filter(|key| is_size(&record[key]))
            .count();
        let sizes = sizes + usize::from(record["variants"].is_array());
        sizes > 1
            || (sizes == 1 && ["device", "name", "site"].iter().any(|key| record[key].is_string()))
    })
}

fn read_table<'a>(head: String, reader: TextReader<'a>) -> Result<Input<'a>> {
    let advice = advice::for_text(&head);
    let is_transposed = head.contains("Function Name") || head.contains("Kernel Name");
    let mut text = Cursor::new(head).chain(reader);
    let (mut line, mut skipped_lines, mut skipped_bytes) = (String::new(), 0, 0);
    loop {
        let unsearched = |limit: &dyn std::fmt::Display| {
            Error::OverLimit(format!(
                "no known format was found, and {limit}; if launches follow, remove the text before them"
            ))
        };
        match text.read_line(&mut line).map_err(Error::from) {
            Ok(0) => break,
            Ok(_) if skipped_bytes > MAX_BANNER_BYTES => {
                let mib = MAX_BANNER_BYTES >> 20;
                return Err(advice.unwrap_or_else(|| {
                    unsearched(&format!("the search ends at the limit of {mib} MiB"))
                }));
            }
            Ok(len) => skipped_bytes += len,
            Err(Error::OverLimit(limit)) => return Err(unsearched(&limit)),
            Err(error) => return Err(error),
        }
        let start = line.trim_start();
        if (start.starts_with('{') && start.contains("\"traceEvents\"")
            || start.starts_with("\"traceEvents\""))
            && (skipped_lines >= MAX_LINES_BEFORE_JSON as u64 || skipped_bytes > HEAD_BYTES)
        {
            return Err(Error::OverLimit(format!(
                "a trace starts near line {}, past the limit of {MAX_LINES_BEFORE_JSON} lines or {} KiB of other text; remove that text",
                skipped_lines + 1,
                HEAD_BYTES >> 10
            )));
        }
        if let Some(delimiter) = transposed::delimiter(&line).filter(|_| is_transposed) {
            match transposed::read(Cursor::new(line).chain(text), delimiter)? {
                Some(trace) => return Ok(Input::Trace(trace)),
                None => break,
            }
        }
        if let Some(delimiter) = table::header_delimiter(&line) {
            return table::read(Cursor::new(line).chain(text), delimiter, skipped_lines)
                .map(Input::Trace);
        }
        skipped_lines += 1;
        line.clear();
    }
    Err(advice.unwrap_or_else(|| {
        Error::Unrecognised("text that is not PTX, a trace or launch records: no CSV header names a kernel, its grid and its block".into())
    }))
}
