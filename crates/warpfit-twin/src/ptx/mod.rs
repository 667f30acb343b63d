//! The route from PTX.
//!
//! A twin is text to append to the module. The kernel itself is left as it is, and the two share
//! the module's variables.
//!
//! ```
//! let ptx = ".version 8.0\n.target sm_80\n.address_size 64
//! .visible .entry mark(.param .u64 out) {
//!     .reg .b32 %r; .reg .b64 %rd;
//!     ld.param.u64 %rd, [out]; mov.u32 %r, %ctaid.y; st.u32 [%rd], %r;
//! }";
//! let twin = warpfit_twin::ptx::Module::parse(ptx)?.twin("mark")?;
//! let loadable = format!("{ptx}{}", twin.text());
//! assert!(loadable.contains(&format!(".entry {}(", twin.name())));
//! // Nothing says which compiler made this, or what it assumed of `%ctaid.y`.
//! assert_eq!(twin.max_grid(), [(1 << 31) - 1, 65_535, 65_535]);
//! # Ok::<(), warpfit_twin::Refusal>(())
//! ```

mod compiler;
mod emit;
mod flow;
mod loops;
mod narrowing;
mod pointers;
mod reach;
mod waits;

use warpfit_ptx::syntax::{self, Body, Function, Token};

use crate::{MAX_GRID, Refusal};

/// A PTX module, read once for any number of twins.
pub struct Module<'a> {
    syntax: syntax::Module<'a>,
    /// The tokens of each function's body.
    bodies: Vec<Vec<Token<'a>>>,
    ranges_hidden: bool,
    /// The compiler, unless it is tested to leave the index its full range.
    untested_compiler: Option<String>,
    max_parameter_bytes: u64,
}

impl<'a> Module<'a> {
    /// Reads PTX from any compiler.
    pub fn parse(ptx: &'a str) -> Result<Self, Refusal> {
        let text = ptx.trim_end_matches('\0');
        if text.contains('\0') {
            return Err(Refusal::NoPtx);
        }
        let syntax = syntax::Module::parse(text).map_err(malformed)?;
        let bodies = syntax.functions.iter().map(Function::lex).collect();
        Ok(Self {
            untested_compiler: compiler::keeps_full_range(text, syntax.target).err(),
            max_parameter_bytes: compiler::max_parameter_bytes(text, syntax.target),
            syntax,
            bodies,
            ranges_hidden: false,
        })
    }

    /// Reads what NVRTC made of [`hide_index_ranges`](crate::cuda::hide_index_ranges). Its twins
    /// can be given any grid, whatever the compiler's version and target.
    pub fn parse_hidden(ptx: &'a str) -> Result<Self, Refusal> {
        Ok(Self { ranges_hidden: true, ..Self::parse(ptx)? })
    }

    /// The names of its entry points.
    pub fn kernels(&self) -> impl Iterator<Item = &'a str> {
        self.syntax.kernels().map(|function| function.name)
    }

    /// The twin of the entry point `kernel`.
    pub fn twin(&self, kernel: &str) -> Result<Twin, Refusal> {
        let module = &self.syntax;
        let index = module.position(kernel).filter(|&index| module.functions[index].is_kernel);
        let index = index.ok_or_else(|| self.unknown(kernel))?;
        let reach = reach::Reach::of(self, index)?;
        let is_hidden = self.ranges_hidden && reach.reads().all(|(token, _)| token.inline_asm);
        let untested_compiler = self.untested_compiler.clone().filter(|_| !is_hidden);
        // Within the hardware's ranges, 16 bits are enough.
        if untested_compiler.is_none()
            && let Some(Token { text, line, .. }) = narrowing::find(module, &reach)
        {
            return Err(Refusal::NarrowIndex { evidence: format!("`{text}` at PTX line {line}") });
        }
        self.require_room_for_slice(&module.functions[index])?;
        let emitter = emit::Emitter::new(module, &reach, index);
        Ok(Twin { name: emitter.name(index), text: emitter.text(), untested_compiler })
    }

    fn require_room_for_slice(&self, kernel: &Function) -> Result<(), Refusal> {
        let parameters = kernel.signature().map_err(malformed)?.parameters;
        let own = parameters.iter().fold(0, |end, parameter| parameter.end_after(end));
        let bytes = own.saturating_add(7 + emit::SLICE_BYTES) / 8 * 8;
        match self.max_parameter_bytes {
            limit if bytes > limit => Err(Refusal::NoRoomForSlice { requested: bytes, limit }),
            _ => Ok(()),
        }
    }

    fn body(&self, function: usize) -> Result<Body<'_>, Refusal> {
        Body::parse(&self.bodies[function]).map_err(malformed)
    }

    fn unknown(&self, name: &str) -> Refusal {
        let mut kernels: Vec<&str> = self.kernels().collect();
        kernels.sort_by_key(|kernel| !kernel.contains(name));
        let known = match kernels.len() {
            0 => "it has none".to_owned(),
            1..=5 => format!("it has {}", kernels.join(", ")),
            count => format!("it has {} and {} more", kernels[..5].join(", "), count - 5),
        };
        Refusal::UnknownKernel { name: name.to_owned(), known }
    }
}

fn malformed(syntax::Malformed { line, reason }: syntax::Malformed) -> Refusal {
    Refusal::Malformed { line, reason }
}

/// A kernel's sliced twin, as PTX to append to its module.
#[derive(Clone, Debug)]
pub struct Twin {
    name: String,
    text: String,
    untested_compiler: Option<String>,
}

impl Twin {
    /// The name of its entry point.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What to append to the module.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The largest logical grid on which it is known to be right.
    pub fn max_grid(&self) -> [u64; 3] {
        if self.untested_compiler.is_some() { compiler::HARDWARE_GRID } else { MAX_GRID }
    }

    /// The compiler and target that may have assumed the hardware's index ranges, if that is what
    /// holds [`max_grid`](Self::max_grid) down.
    pub fn untested_compiler(&self) -> Option<&str> {
        self.untested_compiler.as_deref()
    }
}
