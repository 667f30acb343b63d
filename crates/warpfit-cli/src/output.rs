//! Standard output, with colour on a terminal only.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result};
use serde::Serialize;
pub use warpfit_port::style::{ERROR, GOOD, HEADING, LABEL, WARNING, painted};

/// A reader that has gone, as `head` does, is no error: the rest is dropped, and the status stands.
pub struct Output {
    stream: BufWriter<anstream::Stdout>,
    is_closed: bool,
}

impl Output {
    pub fn new() -> Self {
        Self { stream: BufWriter::new(anstream::stdout()), is_closed: false }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub fn line(&mut self, text: impl Display) -> Result<()> {
        self.attempt(|stream| writeln!(stream, "{text}"))
    }

    /// One line.
    pub fn json(&mut self, value: &impl Serialize) -> Result<()> {
        self.line(serde_json::to_string(value)?)
    }

    /// For what people keep in a file.
    pub fn pretty_json(&mut self, value: &impl Serialize) -> Result<()> {
        self.line(serde_json::to_string_pretty(value)?)
    }

    /// For a report of many lines.
    pub fn write(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.attempt(|stream| write(stream))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.attempt(Write::flush)
    }

    fn attempt(
        &mut self,
        write: impl FnOnce(&mut BufWriter<anstream::Stdout>) -> io::Result<()>,
    ) -> Result<()> {
        if self.is_closed {
            return Ok(());
        }
        match write(&mut self.stream) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.is_closed = true,
            result => result.context("cannot write the output")?,
        }
        Ok(())
    }
}
