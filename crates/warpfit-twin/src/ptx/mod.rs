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
mod function;
mod lex;
mod loops;
mod reach;
mod waits;

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::{MAX_GRID, Refusal};
use function::Function;
use lex::Token;

/// A PTX module, read once for any number of twins.
pub struct Module<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    target: &'a str,
    functions: Vec<Function<'a>>,
    by_name: HashMap<&'a str, usize>,
    initialisers: HashSet<&'a str>,
    ranges_hidden: bool,
}

impl<'a> Module<'a> {
    /// Reads PTX from any compiler.
    pub fn parse(ptx: &'a str) -> Result<Self, Refusal> {
        let text = ptx.trim_end_matches('\0');
        if text.contains('\0') {
            return Err(Refusal::NoPtx);
        }
        let tokens = lex::tokens(text)?;
        let target =
            tokens.windows(2).find(|pair| pair[0].text == ".target").map(|pair| pair[1].text);
        let target = target
            .ok_or(Refusal::Malformed { line: 1, reason: "there is no `.target` directive" })?;
        let (functions, initialisers) = function::functions(&tokens)?;
        let by_name =
            functions.iter().enumerate().map(|(index, function)| (function.name, index)).collect();
        Ok(Self { text, tokens, target, functions, by_name, initialisers, ranges_hidden: false })
    }

    /// Reads what NVRTC made of [`hide_index_ranges`](crate::cuda::hide_index_ranges). Its twins
    /// can be given any grid, whatever the compiler's version and target.
    pub fn parse_hidden(ptx: &'a str) -> Result<Self, Refusal> {
        Ok(Self { ranges_hidden: true, ..Self::parse(ptx)? })
    }

    /// The names of its entry points.
    pub fn kernels(&self) -> impl Iterator<Item = &'a str> {
        self.functions.iter().filter(|function| function.is_kernel).map(|function| function.name)
    }

    /// The twin of the entry point `kernel`.
    pub fn twin(&self, kernel: &str) -> Result<Twin, Refusal> {
        let index =
            self.by_name.get(kernel).copied().filter(|&index| self.functions[index].is_kernel);
        let index = index.ok_or_else(|| self.unknown(kernel))?;
        let reach = reach::Reach::of(self, index)?;
        let is_hidden = self.ranges_hidden && reach.reads().all(|(token, _)| token.inline_asm);
        let untested_compiler =
            compiler::keeps_full_range(self.text, self.target).err().filter(|_| !is_hidden);
        let emitter = emit::Emitter::new(self, &reach, index);
        Ok(Twin { name: emitter.name(index), text: emitter.text(), untested_compiler })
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

    /// The functions that a pointer made in this module can lead to.
    fn address_taken(&self) -> Result<BTreeSet<usize>, Refusal> {
        let mut names = self.initialisers.clone();
        for function in &self.functions {
            let statements = function::statements(&self.tokens[function.body.clone()])?;
            let others = statements.iter().filter(|statement| statement.opcode() != "call");
            names.extend(others.flat_map(|statement| statement.operands).map(|token| token.text));
        }
        let is_taken = |function: &Function| !function.is_kernel && names.contains(function.name);
        Ok((0..self.functions.len()).filter(|&index| is_taken(&self.functions[index])).collect())
    }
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
