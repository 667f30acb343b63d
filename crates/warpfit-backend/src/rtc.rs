//! Run-time compilation. NVRTC and hiprtc have the same functions under different prefixes.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;

use crate::library::{Library, copy_text};
use crate::{Binary, Error, Result, Source};

/// The text of `warpfit.h`.
pub const HEADER: &str = include_str!("../include/warpfit.h");

pub(crate) const PORTABLE_HEADERS: &[(&str, &str)] = &[
    ("warpfit.h", HEADER),
    ("warpfit_data.h", include_str!("../include/warpfit_data.h")),
    ("warpfit_matrix.h", include_str!("../include/warpfit_matrix.h")),
];

type Handle = *mut c_void;
type Strings = *const *const c_char;
type GetSize = unsafe extern "C" fn(Handle, *mut usize) -> u32;
type GetBytes = unsafe extern "C" fn(Handle, *mut c_char) -> u32;

/// NVRTC or hiprtc.
#[derive(Clone, Copy, Debug)]
pub struct Rtc {
    library: Library,
    prefix: &'static str,
}

/// What a vendor adds to a compile.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// The architecture, for messages.
    pub name: &'a str,
    /// Options that come before the source's own.
    pub options: &'a [String],
    /// The vendor's part of `warpfit.h`, as names and texts.
    pub headers: &'a [(&'a str, &'a str)],
    /// The form of the result.
    pub output: Output,
}

/// What a compile gives.
#[derive(Clone, Copy, Debug)]
pub enum Output {
    /// NVIDIA machine code.
    Cubin,
    /// PTX text.
    Ptx,
    /// AMD machine code.
    CodeObject,
}

impl Output {
    /// The word in the functions that fetch it. Others of that pattern have other signatures.
    fn word(self) -> &'static str {
        match self {
            Self::Cubin => "CUBIN",
            Self::Ptx => "PTX",
            Self::CodeObject => "Code",
        }
    }
}

/// From ROCm 7 on, no macro tells `warpfit.h` that a Radeon was asked for 64 lanes.
fn lanes_macro(options: &[String]) -> Option<&'static str> {
    let last = options.iter().rfind(|option| option.ends_with("wavefrontsize64"))?;
    (last == "-mwavefrontsize64").then_some("-DWARPFIT_LANES=64")
}

fn c_strings<'a>(texts: impl Iterator<Item = &'a str>) -> Result<Vec<CString>> {
    texts
        .map(|text| {
            CString::new(text)
                .map_err(|_| Error::invalid("a source, header or option holds a NUL byte"))
        })
        .collect()
}

fn pointers(texts: &[CString]) -> (Vec<*const c_char>, c_int) {
    (texts.iter().map(|text| text.as_ptr()).collect(), texts.len() as c_int)
}

impl Rtc {
    /// The compiler in `library`, whose functions start with `prefix`.
    ///
    /// # Safety
    /// The library must be NVRTC with the prefix `nvrtc`, or hiprtc with `hiprtc`.
    pub unsafe fn new(library: Library, prefix: &'static str) -> Self {
        Self { library, prefix }
    }

    /// # Safety
    /// As [`Library::function`].
    unsafe fn function<F: Copy>(self, name: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type.
        unsafe { self.library.function(&format!("{}{name}", self.prefix)) }
            .map_err(Error::Unavailable)
    }

    fn check(self, call: &'static str, code: u32) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        // SAFETY: both libraries declare `const char *GetErrorString(result)`, a static string.
        let text = unsafe {
            copy_text(self
                .function::<unsafe extern "C" fn(u32) -> *const c_char>("GetErrorString")?(
                code
            ))
        };
        Err(Error::driver(
            call,
            code,
            text.unwrap_or_else(|| format!("unknown {} error", self.prefix)),
        ))
    }

    /// The compiler's major and minor version.
    pub fn version(self) -> Result<(i32, i32)> {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the signature is the documented one, and both pointers are to live integers.
        let code = unsafe {
            self.function::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> u32>("Version")?(
                &raw mut major,
                &raw mut minor,
            )
        };
        self.check("rtcVersion", code).map(|()| (major, minor))
    }

    /// Compiles `source`. Warnings go to [`log`] at the debug level.
    pub fn compile(self, source: &Source, target: Target) -> Result<Binary> {
        let program = Program::new(self, source, target.headers)?;
        let instances = c_strings(source.instances.iter().map(String::as_str))?;
        for instance in &instances {
            program.instantiate(instance)?;
        }
        let status = program.compile(
            target
                .options
                .iter()
                .chain(&source.options)
                .map(String::as_str)
                .chain(lanes_macro(&source.options)),
        )?;
        let log = program.fetch("ProgramLog")?;
        let log = String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).to_owned();
        if let Err(error) = self.check("rtcCompileProgram", status) {
            let log = if log.is_empty() { error.to_string() } else { log };
            return Err(Error::compile(&source.name, target.name, log));
        }
        if !log.is_empty() {
            log::debug!("{}: {log}", source.name);
        }
        let symbols = instances
            .iter()
            .map(|instance| program.symbol(instance))
            .collect::<Result<Vec<_>>>()?;
        let can_be_read = !matches!(target.output, Output::CodeObject);
        let binary = Binary {
            code: program.fetch(target.output.word())?,
            symbols: source.instances.iter().cloned().zip(symbols).collect(),
            twins: Vec::new(),
            source: can_be_read.then(|| source.clone().into()),
        };
        Ok(binary.with_source_noted())
    }
}

struct Program {
    rtc: Rtc,
    handle: Handle,
}

impl Program {
    fn new(rtc: Rtc, source: &Source, vendor_headers: &[(&str, &str)]) -> Result<Self> {
        let mut headers: Vec<_> =
            source.headers.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
        for &header in vendor_headers.iter().chain(PORTABLE_HEADERS) {
            if headers.iter().all(|(name, _)| *name != header.0) {
                headers.push(header);
            }
        }
        let main = c_strings([source.text.as_str(), &source.name].into_iter())?;
        let names = c_strings(headers.iter().map(|header| header.0))?;
        let texts = c_strings(headers.iter().map(|header| header.1))?;
        let ((names, count), (texts, _)) = (pointers(&names), pointers(&texts));
        let mut handle = ptr::null_mut();
        type Create = unsafe extern "C" fn(
            *mut Handle,
            *const c_char,
            *const c_char,
            c_int,
            Strings,
            Strings,
        ) -> u32;
        // SAFETY: the signature is the documented one. Both arrays hold `count` terminated strings,
        // which outlive the call and which the library copies.
        let code = unsafe {
            rtc.function::<Create>("CreateProgram")?(
                &raw mut handle,
                main[0].as_ptr(),
                main[1].as_ptr(),
                count,
                texts.as_ptr(),
                names.as_ptr(),
            )
        };
        rtc.check("rtcCreateProgram", code).map(|()| Self { rtc, handle })
    }

    fn instantiate(&self, kernel: &CString) -> Result<()> {
        type Add = unsafe extern "C" fn(Handle, *const c_char) -> u32;
        // SAFETY: the documented signature, a live program and a terminated string.
        let code =
            unsafe { self.rtc.function::<Add>("AddNameExpression")?(self.handle, kernel.as_ptr()) };
        self.rtc.check("rtcAddNameExpression", code)
    }

    fn compile<'a>(&self, options: impl Iterator<Item = &'a str>) -> Result<u32> {
        let options = c_strings(options)?;
        let (options, count) = pointers(&options);
        type Compile = unsafe extern "C" fn(Handle, c_int, Strings) -> u32;
        // SAFETY: the documented signature, a live program and `count` terminated strings.
        Ok(unsafe {
            self.rtc.function::<Compile>("CompileProgram")?(self.handle, count, options.as_ptr())
        })
    }

    fn symbol(&self, kernel: &CString) -> Result<String> {
        let mut symbol = ptr::null();
        type Lower = unsafe extern "C" fn(Handle, *const c_char, *mut *const c_char) -> u32;
        // SAFETY: the documented signature, a live program and a terminated string.
        let code = unsafe {
            self.rtc.function::<Lower>("GetLoweredName")?(
                self.handle,
                kernel.as_ptr(),
                &raw mut symbol,
            )
        };
        self.rtc.check("rtcGetLoweredName", code)?;
        // SAFETY: on success it is a terminated string that lives as long as the program.
        Ok(unsafe { copy_text(symbol) }.unwrap_or_default())
    }

    fn fetch(&self, what: &str) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: `Get...Size` of the log or an `Output` has this signature, and the program is live.
        let code = unsafe {
            self.rtc.function::<GetSize>(&format!("Get{what}Size"))?(self.handle, &raw mut size)
        };
        self.rtc.check("rtcGetSize", code)?;
        // hiprtc does not count its log's terminator.
        let mut bytes = vec![0_u8; size + 1];
        // SAFETY: its partner writes at most that size and a terminator.
        let code = unsafe {
            self.rtc.function::<GetBytes>(&format!("Get{what}"))?(
                self.handle,
                bytes.as_mut_ptr().cast(),
            )
        };
        bytes.truncate(size);
        self.rtc.check("rtcGet", code).map(|()| bytes)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the documented signature, and nothing uses the program afterwards.
        unsafe {
            if let Ok(destroy) =
                self.rtc.function::<unsafe extern "C" fn(*mut Handle) -> u32>("DestroyProgram")
            {
                destroy(&raw mut self.handle);
            }
        }
    }
}
