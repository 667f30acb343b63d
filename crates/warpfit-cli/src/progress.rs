//! Opening input files, with progress on stderr once a read takes long.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use warpfit_formats::input::{self, Input};
use warpfit_port::printable;

/// Reads a file of any kind, or stdin for `-`.
pub fn read_input(path: &Path) -> warpfit_formats::Result<Input<'static>> {
    if path == Path::new("-") {
        return input::read(Progress::new(io::stdin(), path, 0), path);
    }
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    input::read(Progress::new(file, path, size), path)
}

struct Progress<R> {
    source: R,
    label: String,
    /// Zero for a pipe.
    size: u64,
    done: u64,
    due: Instant,
    /// A terminal's line is drawn over; a log gets a new line now and then.
    redraws: bool,
    shown: bool,
}

impl<R> Progress<R> {
    fn new(source: R, path: &Path, size: u64) -> Self {
        let label = printable(&path.file_name().unwrap_or_default().to_string_lossy());
        let due = Instant::now() + Duration::from_millis(700);
        Self {
            source,
            label,
            size,
            done: 0,
            due,
            redraws: io::stderr().is_terminal(),
            shown: false,
        }
    }

    fn show(&mut self) {
        let share =
            (self.done * 100).checked_div(self.size).map(|percent| format!(" ({percent}%)"));
        let line = format!(
            "reading {}: {} MB{}",
            self.label,
            self.done / 1_000_000,
            share.unwrap_or_default()
        );
        let (end, pause) = if self.redraws { ("\x1b[K\r", 100) } else { ("\n", 5000) };
        // Progress that cannot be shown is no reason to stop.
        let _ = write!(io::stderr(), "{line}{end}");
        (self.due, self.shown) = (Instant::now() + Duration::from_millis(pause), true);
    }
}

impl<R: Read> Read for Progress<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(16 << 20);
        let read = self.source.read(&mut buffer[..len])?;
        self.done += read as u64;
        if Instant::now() >= self.due && self.done >= 1_000_000 {
            self.show();
        }
        Ok(read)
    }
}

impl<R> Drop for Progress<R> {
    fn drop(&mut self) {
        if self.shown && self.redraws {
            let _ = write!(io::stderr(), "\x1b[K");
        }
    }
}
