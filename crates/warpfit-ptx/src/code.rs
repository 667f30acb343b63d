//! A module that is indexed once, and whose kernels are read on demand.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use warpfit_core::reading::Reading;

use crate::flat::{Flat, MAX_CALL_DEPTH, Unit};
use crate::flow::Flow;
use crate::overflow::Overflow;
use crate::source::Sources;
use crate::syntax::{Function, Malformed, Module, Start};
use crate::{axes, lanes, lower, work};

/// The most bytes of PTX in a kernel and the functions that it calls.
const MAX_BYTES: usize = 16 << 20;

/// A PTX module.
///
/// ```
/// use warpfit_core::reading::{Argument, Outcome, Sizes};
///
/// let code = warpfit_ptx::Code::parse(".version 8.0 .target sm_80
/// .entry clear_rows(.param .u64 out, .param .u32 pitch) {
///     .reg .b32 %r<3>; .reg .b64 %rd<3>;
///     ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [pitch]; mov.u32 %r1, %ctaid.x;
///     mul.lo.s32 %r2, %r1, %r0; cvt.s64.s32 %rd1, %r2; add.s64 %rd2, %rd0, %rd1;
///     st.global.u8 [%rd2], 0;
/// }".into())?;
/// let indices = code.read("clear_rows").and_then(|reading| reading.indices).unwrap();
/// let arguments = &vec![Argument::Other, Argument::Integer(1 << 16)];
/// let rows = |rows: u64| indices.judge(Sizes { grid: rows.into(), block: 1.into(), arguments });
/// assert_eq!(rows(32_768), Outcome::Safe);
/// assert!(matches!(rows(32_769), Outcome::Wraps(wrap) if wrap.value == 1 << 31));
/// # Ok::<(), warpfit_ptx::Malformed>(())
/// ```
pub struct Code {
    text: String,
    target: String,
    kernels: Vec<String>,
    functions: HashMap<String, Start>,
    sources: Arc<Sources>,
}

impl Code {
    /// Finds the module's functions, in time that is linear in its length.
    ///
    /// # Errors
    /// The text is not PTX, or is cut short.
    pub fn parse(text: String) -> Result<Self, Malformed> {
        let module = Module::parse(&text)?;
        let starts = module.functions.iter().map(|own| (own.name.to_owned(), own.start()));
        Ok(Self {
            target: module.target.to_owned(),
            kernels: module.kernels().map(|kernel| kernel.name.to_owned()).collect(),
            functions: starts.collect(),
            sources: Arc::new(Sources::new(module.files, Box::new(|_| None))),
            text,
        })
    }

    /// Lets a reading see the source: `open` gives the text of a file that the PTX names. It is
    /// called only for a finding, and at most once for each file.
    #[must_use]
    pub fn with_sources(
        self,
        open: impl Fn(&str) -> Option<String> + Send + Sync + std::panic::RefUnwindSafe + 'static,
    ) -> Self {
        Self { sources: Arc::new(self.sources.opened_by(Box::new(open))), ..self }
    }

    /// The architecture, such as `sm_90a`.
    pub fn target(&self) -> &str {
        &self.target
    }

    /// The names of the entry points, in order.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.kernels.iter().map(String::as_str)
    }

    /// The source files that it names, other than those of toolkits and libraries.
    pub fn source_files(&self) -> Vec<&str> {
        self.sources.own_files()
    }

    /// Reads the entry point `name`, if there is one. Code that is damaged or too large gives a
    /// reading that knows nothing, and says why.
    pub fn read(&self, name: &str) -> Option<Reading> {
        let kernel = self.function(name).filter(|function| function.is_kernel)?;
        let parameters = kernel.signature().unwrap_or_default().parameters;
        let parameters = parameters.iter().map(|parameter| parameter.size).collect();
        let unread = |gap| Reading { gap: Some(gap), ..Reading::default() };
        Some(Reading { parameters, ..self.follow(kernel).unwrap_or_else(unread) })
    }

    fn function(&self, name: &str) -> Option<Function<'_>> {
        Function::at(&self.text, *self.functions.get(name)?)
    }

    fn follow(&self, kernel: Function) -> Result<Reading, String> {
        let units = self.with_callees(kernel)?;
        let mut flat = Flat::of(&units, &self.sources)?;
        let flow = Flow::of(&mut flat)?;
        let graph = lower::lower(&flat, &flow)?;
        let overflow = Overflow::of(&graph, self.sources.clone());
        let (lanes, mut findings) = lanes::read(&graph, &self.sources);
        let (index_width, condition) = overflow.width();
        findings.extend(axes::fixed_block(&graph, &self.sources));
        findings.extend(condition);
        Ok(Reading {
            names: Vec::new(),
            axes: axes::read(&graph, &self.sources),
            index_width,
            lanes,
            findings,
            parameters: Vec::new(),
            indices: Some(Arc::new(overflow)),
            work: work::read(&flat, &flow),
            gap: graph.gap,
        })
    }

    /// The kernel, then the functions that it calls by name, as deep as they are inlined.
    fn with_callees<'a>(&'a self, kernel: Function<'a>) -> Result<Vec<Unit<'a>>, String> {
        let mut seen = foldhash::HashSet::from_iter([kernel.name]);
        let (mut units, mut pending, mut bytes) = (Vec::new(), VecDeque::from([(kernel, 1)]), 0);
        while let Some((function, depth)) = pending.pop_front() {
            bytes += function.code().len();
            if bytes > MAX_BYTES {
                return Err(format!("it has more than {} MiB of PTX", MAX_BYTES >> 20));
            }
            let tokens = function.lex();
            let mut is_in_call = false;
            for token in &tokens {
                is_in_call = token.text != ";" && (is_in_call || token.text.starts_with("call"));
                if is_in_call && depth < MAX_CALL_DEPTH && seen.insert(token.text) {
                    pending.extend(self.function(token.text).map(|callee| (callee, depth + 1)));
                }
            }
            units.push(Unit { function, tokens });
        }
        Ok(units)
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Code({} kernels for {})", self.kernels.len(), self.target)
    }
}
