//! The line of a watched program that made a launch.

use std::collections::HashMap;
use std::path::Path;

use warpfit_port::Name;
use warpfit_watch::wire::{Frame, Site};

use super::caller;
use super::symbols::{self, Call, Symbols};

/// nvcc's function for a kernel's `<<<>>>`, and the one in CUDA 13's runtime that only it calls.
const STUB: &str = "__device_stub_";
const CHEVRONS: &str = "__cudaLaunchKernel";

/// The starts of functions that only pass a launch on.
const PLUMBING: &str = "
    __cuda cudaLaunch cudaGraph cudart:: libcudart_static hipLaunch hipExtLaunch cuda::launch
    cudarc:: <cudarc:: warpfit:: <warpfit:: warpfit_cuda:: <warpfit_cuda:: warpfit_hip:: <warpfit_hip::
    warpfit_backend:: <warpfit_backend::";

/// Standard libraries, whose iterators and threads are on the way but are no site.
const STANDARD: [&str; 3] = ["std::", "core::", "alloc::"];

/// How many frames of the user's own may lie between two of plumbing.
const GAP: usize = 6;

/// Python files that are a package's, or generated.
const NOT_YOURS: [&str; 5] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
    "torchinductor",
    "/torch_compile_cache/",
];

/// Python files that only pass a Triton launch on.
const PYTHON_PLUMBING: [&str; 4] =
    ["-packages/triton/", "-packages/torch/", "/triton/runtime/", "/warpfit/_"];

/// Who wrote a kernel's launch, which decides what more a site names than the program's own line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    YouInTriton,
    YouInNativeCode,
    Other,
}

const REMEMBERED: usize = 4096;

/// What the native calls show.
#[derive(Clone, Default)]
pub struct Native {
    /// The first call that is not plumbing.
    text: Option<String>,
    has_line: bool,
    /// The kernel whose `<<<>>>` stub is on the stack.
    pub stub: Option<String>,
    has_chevrons: bool,
}

#[derive(Default)]
pub struct Sites {
    pub symbols: Symbols,
    known: HashMap<Vec<Frame>, Native>,
}

impl Sites {
    /// `model.py:88, in attention`. Python's line comes first, and an extension's or a package's after it.
    pub fn name(&mut self, site: &Site, kernel: &Name, author: Author) -> Option<String> {
        let python = python_line(&site.python, author);
        let is_packaged = |frame: &Frame| {
            NOT_YOURS.iter().any(|part| symbols::path(frame).to_string_lossy().contains(part))
        };
        let is_native_yours = author == Author::YouInNativeCode
            && caller::caller(&site.frames).is_some_and(|own| !is_packaged(own));
        let native =
            (python.is_none() || is_native_yours).then(|| self.native(&site.frames, kernel));
        match (python, native.unwrap_or_default()) {
            (Some(python), Native { text: Some(text), has_line: true, .. }) => {
                Some(format!("{python} ({text})"))
            }
            (python, native) => python.or(native.text),
        }
    }

    /// Whether a refusal stays unread, unless the library sees a call for the last error. It sees
    /// none in a static runtime, but there the file shows whether anyone makes one.
    pub fn discards_error(&mut self, frames: &[Frame], kernel: &Name) -> bool {
        let Some(runtime) = frames.iter().find(|frame| !caller::is_driver(frame)) else {
            return false;
        };
        self.native(frames, kernel).has_chevrons
            && (caller::is_shared_runtime(runtime) || self.symbols.never_asks_for_errors(runtime))
    }

    pub fn native(&mut self, frames: &[Frame], kernel: &Name) -> Native {
        if let Some(known) = self.known.get(frames) {
            return known.clone();
        }
        let (mut found, mut since_plumbing) = (Native::default(), 0);
        for frame in frames {
            if caller::is_vendors(frame) && !caller::is_shared_runtime(frame) {
                (found.text, since_plumbing) = (None, 0);
                continue;
            }
            for call in self.symbols.calls(frame) {
                let function = call.function.as_deref().map(Name::new);
                let qualified = function.as_ref().map_or("", |name| &name.qualified);
                let stub = qualified.split_once(STUB).map(|(_, kernel)| kernel);
                found.stub = found.stub.or(stub.map(str::to_owned));
                found.has_chevrons |= stub.is_some() || qualified.starts_with(CHEVRONS);
                let is_plumbing =
                    PLUMBING.split_whitespace().any(|start| qualified.starts_with(start));
                // A kernel has a host function of the same name.
                let is_kernels = qualified == kernel.qualified
                    || found
                        .stub
                        .as_ref()
                        .is_some_and(|stub| Name::new(stub).qualified == qualified);
                if stub.is_some()
                    || is_plumbing
                    || caller::is_vendors(frame)
                    || is_kernels && !qualified.is_empty()
                {
                    (found.text, since_plumbing) = (None, 0);
                } else if found.text.is_none()
                    && !STANDARD
                        .iter()
                        .any(|own| qualified.trim_start_matches('<').starts_with(own))
                {
                    found.has_line = call.line.is_some();
                    found.text = Some(describe(frame, &call, function.as_ref()));
                }
            }
            since_plumbing += 1;
            if since_plumbing > GAP {
                break;
            }
        }
        if self.known.len() == REMEMBERED {
            self.known.clear();
        }
        self.known.insert(frames.to_vec(), found.clone());
        found
    }
}

fn describe(frame: &Frame, call: &Call, function: Option<&Name>) -> String {
    let place = match &call.line {
        Some((file, line)) => format!("{}:{line}", shorten(file)),
        None => {
            let path = symbols::path(frame);
            format!("{}+{:#x}", path.file_name().unwrap_or_default().display(), frame.address)
        }
    };
    function.map_or(place.clone(), |function| format!("{place}, in {}", function.short))
}

fn shorten(file: &str) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let inside = Path::new(file).strip_prefix(&here).ok().filter(|_| here.parent().is_some());
    inside.map_or(file.to_owned(), |path| path.display().to_string())
}

/// The innermost line that is the user's own, or else the innermost. A package's line that launches
/// a Triton kernel is named too, since that is the one to change.
fn python_line(traceback: &str, author: Author) -> Option<String> {
    let calls = traceback.lines().filter_map(|line| {
        let (file, rest) = line.strip_prefix("  File \"")?.rsplit_once("\", line ")?;
        Some((file, rest.split_once(" in ")?))
    });
    let is_yours = |file: &str| {
        let is_generated = file.starts_with('<') && !matches!(file, "<string>" | "<stdin>");
        !is_generated && !NOT_YOURS.iter().any(|part| file.contains(part))
    };
    let describe = |(file, (line, function)): (&str, (&str, &str))| {
        format!("{}:{line}, in {}", shorten(&unescape(file)), unescape(function))
    };
    let is_plumbing = |file: &str| PYTHON_PLUMBING.iter().any(|part| file.contains(part));
    let launch = calls.clone().find(|(file, _)| !is_plumbing(file));
    let launch =
        launch.filter(|(file, _)| author == Author::YouInTriton && file.contains("-packages/"));
    // A named file says more than `<string>`, which may also be generated.
    let best = calls.min_by_key(|(file, _)| (!is_yours(file), file.starts_with('<')))?;
    Some(match launch.map(describe) {
        Some(launch) if is_yours(best.0) => format!("{} ({launch})", describe(best)),
        launch => launch.unwrap_or_else(|| describe(best)),
    })
}

/// `faulthandler` writes ASCII, with `\xe9`, `\u4e2d` or `\U0001f600` for the rest.
fn unescape(text: &str) -> String {
    let mut pieces = text.split('\\');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |done, piece| {
        let escape = || {
            let digits = [('x', 2), ('u', 4), ('U', 8)]
                .into_iter()
                .find(|(mark, _)| piece.starts_with(*mark))?
                .1;
            let (number, rest) = piece[1..].split_at_checked(digits)?;
            Some(format!("{}{rest}", char::from_u32(u32::from_str_radix(number, 16).ok()?)?))
        };
        done + &escape().unwrap_or_else(|| format!("\\{piece}"))
    })
}

#[cfg(test)]
mod tests {
    use super::Author;

    fn python_line(traceback: &str) -> Option<String> {
        super::python_line(traceback, Author::Other)
    }

    #[test]
    fn a_packages_triton_launch_is_named_too_and_alone_on_autograds_thread() {
        let backward =
            "  File \"/v/site-packages/triton/backends/nvidia/driver.py\", line 713 in __call__
  File \"/v/site-packages/ops/norm.py\", line 40 in run
  File \"/v/site-packages/torch/autograd/function.py\", line 311 in apply\n";
        let forward = format!("{backward}  File \"/m/train.py\", line 9 in step");
        let [backward, forward] =
            [backward, &forward].map(|own| super::python_line(own, Author::YouInTriton).unwrap());
        assert_eq!(backward, "/v/site-packages/ops/norm.py:40, in run");
        assert_eq!(forward, format!("/m/train.py:9, in step ({backward})"));
    }

    #[test]
    fn the_line_is_the_users_own_below_packages_and_generated_code() {
        let packaged = "Stack (most recent call first):
  File \"/venv/lib/python3.12/site-packages/triton/runtime/jit.py\", line 744 in run
  File \"/tmp/torchinductor_me/ab/cabc.py\", line 90 in call
  File \"<eval_with_key>.3\", line 5 in forward\n";
        let whole = format!(
            "{packaged}  File \"/m/mod\\xe8le.py\", line 88 in attention\n  File \"/m/a.py\", line 1 in f"
        );
        assert_eq!(python_line(&whole).as_deref(), Some("/m/modèle.py:88, in attention"));
        assert!(python_line(packaged).is_some_and(|line| line.ends_with("jit.py:744, in run")));
        assert_eq!(python_line(""), None);
    }
}
