//! What the compiled code is to say of itself, in the form that `warpfit_formats::amd` reads.
//!
//! A note on a statement is a label in the machine code, so the optimiser decides which kernels
//! it concerns, and it reaches whoever loads the code later.

use std::fmt::Write;

/// Each is a kind (`stop` or `warn`), a kernel (`*` for those with its label), and a text.
#[derive(Default)]
pub(super) struct Notes(Vec<String>);

impl Notes {
    fn add(&mut self, kind: &str, kernel: &str, text: &str) -> usize {
        let line = format!("{kind}\t{kernel}\t{}", text.replace('\n', " "));
        self.0.iter().position(|own| *own == line).unwrap_or_else(|| {
            self.0.push(line);
            self.0.len() - 1
        })
    }

    fn label(&mut self, kind: &str, text: &str) -> String {
        format!("asm volatile(\"warpfit.note.{}.%=:\" : :);", self.add(kind, "*", text))
    }

    /// Statements that make each kernel that has them unusable. It traps if it is run all the same.
    pub fn stop(&mut self, text: &str) -> String {
        self.label("stop", text) + " __builtin_trap();"
    }

    /// A statement that gives each kernel that has it a warning.
    pub fn caution(&mut self, text: &str) -> String {
        self.label("warn", text)
    }

    pub fn left_out(&mut self, kernel: &str, text: &str) {
        self.add("stop", kernel, text);
    }

    /// A warning for the whole source.
    pub fn warn(&mut self, text: &str) {
        self.add("warn", "", text);
    }

    /// The variable that holds them all.
    pub fn table(&self) -> String {
        let mut table =
            "static __device__ __attribute__((used)) const char warpfit_cuda_notes[] = \""
                .to_owned();
        for byte in self.0.join("\n").bytes() {
            match byte {
                b' '..=b'~' if !b"\"\\?".contains(&byte) => table.push(byte.into()),
                _ => drop(write!(table, "\\{byte:03o}")),
            }
        }
        table + "\";\n"
    }
}
