//! Automatic sliced twins: drives `warpfit-twin` through a vendor's compiler, and declares the
//! result as a kernel's second variant.

use std::sync::Arc;

use warpfit_core::Contract;
use warpfit_twin::{MAX_GRID, Refusal, cuda, hip, ptx};

use crate::runtime::Function;
use crate::source::Twin;
use crate::{Binary, DeclaredKernel, Error, Result, Source};

fn refused(kernel: &str, reason: Refusal) -> Error {
    Error::NoTwin { kernel: kernel.to_owned(), reason }
}

impl Binary {
    /// This PTX, with a sliced twin of `kernel`, which is named as the PTX names it. Declaring that
    /// kernel then gives both, and the twin takes over where the grid does not fit.
    ///
    /// # Errors
    /// [`Error::NoTwin`] if the code is not PTX text, or the twin could not be made safe.
    pub fn twin(self, kernel: &str) -> Result<Self> {
        self.add_ptx_twins(&[kernel], |ptx| ptx::Module::parse(ptx))
    }

    fn add_ptx_twins(
        mut self,
        kernels: &[&str],
        parse: fn(&str) -> Result<ptx::Module<'_>, Refusal>,
    ) -> Result<Self> {
        let text = String::from_utf8_lossy(&self.code).into_owned();
        let module = parse(&text).map_err(|reason| refused(&kernels.join("`, `"), reason))?;
        self.code
            .truncate(self.code.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        for &kernel in kernels {
            let twin =
                module.twin(self.symbol(kernel)).map_err(|reason| refused(kernel, reason))?;
            if self.twins.iter().all(|earlier| earlier.symbol != twin.name()) {
                self.code.extend(twin.text().as_bytes());
            }
            self.twins.push(Twin {
                kernel: kernel.to_owned(),
                symbol: twin.name().to_owned(),
                code: None,
                max_grid: twin.max_grid(),
                untested_compiler: twin.untested_compiler().map(str::to_owned),
            });
        }
        Ok(self.with_source_noted())
    }
}

/// Whether `source` asks for any twin.
pub fn is_wanted(source: &Source) -> bool {
    !source.twins.is_empty()
}

/// The PTX of `source` with its twins. `compile` is NVRTC, for a `compute_` target.
pub fn through_nvrtc(
    source: &Source,
    compile: impl Fn(&Source) -> Result<Binary>,
) -> Result<Binary> {
    let kernels: Vec<&str> = source.twins.iter().map(String::as_str).collect();
    let hidden = Source { text: cuda::hide_index_ranges(&source.text), ..source.clone() };
    match compile(&hidden) {
        Ok(binary) => Binary { source: Some(source.clone().into()), ..binary }
            .add_ptx_twins(&kernels, |ptx| ptx::Module::parse_hidden(ptx)),
        // Either the source is wrong, which it should be told in its own terms, or it has a
        // `gridDim` of its own. Its plain PTX is then as good as its compiler.
        Err(Error::Compile { log, .. }) => {
            let plain = compile(source)?.add_ptx_twins(&kernels, |ptx| ptx::Module::parse(ptx))?;
            if plain.twins.iter().any(|twin| twin.untested_compiler.is_some()) {
                log::warn!(
                    "{}: its twins stay within the hardware's grid, since the block index cannot be hidden from the compiler:\n{log}",
                    source.name
                );
            }
            Ok(plain)
        }
        Err(error) => Err(error),
    }
}

/// What only the HIP backend can read from a code object.
pub trait CodeObjects {
    /// The launch bound of the kernel with this symbol.
    fn max_threads(&self, code: &[u8], symbol: &str) -> Result<u32>;

    /// The symbols of the variables that can be written.
    fn writable_variables(&self, code: &[u8]) -> Result<Vec<String>>;
}

/// The code object of `source`, and one for each of its twins. `compile` is hiprtc.
pub fn through_hiprtc(
    source: &Source,
    compile: impl Fn(&Source) -> Result<Binary>,
    reader: &impl CodeObjects,
) -> Result<Binary> {
    let mut binary = compile(source)?;
    for kernel in &source.twins {
        add_hiprtc_twin(&mut binary, source, (kernel, kernel), &compile, reader)?;
    }
    Ok(binary)
}

/// Adds the twin of a kernel of `binary`: `kernel` is its name there, and `spelling` that in `source`.
pub(crate) fn add_hiprtc_twin(
    binary: &mut Binary,
    source: &Source,
    (kernel, spelling): (&str, &str),
    compile: &dyn Fn(&Source) -> Result<Binary>,
    reader: &impl CodeObjects,
) -> Result<()> {
    let (names, headers): (Vec<String>, Vec<&str>) =
        source.headers.iter().map(|(name, text)| (name.clone(), text.as_str())).unzip();
    let max_threads = reader.max_threads(&binary.code, binary.symbol(kernel))?;
    let twin = hip::Twin::new(&source.text, &headers, spelling, max_threads);
    // Only an optimiser can tell which refusals this kernel reaches.
    let optimised = source.options.iter().filter(|option| *option != "-O0").cloned();
    let rewritten = Source {
        text: twin.source().to_owned(),
        headers: names.iter().cloned().zip(twin.headers().iter().cloned()).collect(),
        instances: vec![twin.name().to_owned()],
        options: optimised.chain(twin.options()).collect(),
        ..source.clone()
    };
    let compiled = compile(&rewritten).map_err(|error| match error {
        Error::Compile { log, .. } => refused(kernel, hip::refusal(&log)),
        error => error,
    })?;
    let is_hiprtcs_own =
        |symbol: &str| symbol.starts_with("__hip_cuid") || symbol.contains("__amdgcn_name_expr");
    if let Some(variable) = reader
        .writable_variables(&compiled.code)?
        .into_iter()
        .find(|symbol| !is_hiprtcs_own(symbol))
    {
        return Err(refused(kernel, Refusal::separate_state(variable)));
    }
    binary.twins.push(Twin {
        kernel: kernel.to_owned(),
        symbol: compiled.symbol(twin.name()).to_owned(),
        code: Some(compiled.code),
        max_grid: MAX_GRID,
        untested_compiler: None,
    });
    Ok(())
}

/// Declares the kernel `name` of a loaded `binary`, followed by its twin if it has one.
///
/// `function` finds a symbol in the loaded binary or, given other code, loads that and finds it there.
pub fn declare(
    binary: &Binary,
    name: &str,
    contract: Contract,
    function: impl Fn(Option<&[u8]>, &str) -> Result<Arc<dyn Function>>,
) -> Result<DeclaredKernel> {
    let symbol = binary.symbol(name);
    let original = DeclaredKernel::new(function(None, symbol)?, contract)?.named(name);
    let Some(twin) = binary.twins.iter().find(|twin| binary.symbol(&twin.kernel) == symbol) else {
        return Ok(original);
    };
    let mut sliced = DeclaredKernel::new(
        function(twin.code.as_deref(), &twin.symbol)?,
        contract.sliced_twin()?,
    )?;
    let entry = &mut sliced.entries[0];
    entry.kernel = entry.kernel.with_facts(entry.kernel.facts().max_logical_grid(twin.max_grid));
    // Over the logical grid, a twin computes what the original's code says.
    if let Some(reading) = original.entries[0].kernel.reading() {
        entry.kernel = entry.kernel.with_reading(reading.clone()).judged_at_launch();
    }
    entry.twin_suffix = Some(match &twin.untested_compiler {
        Some(compiler) => format!(", sliced (PTX from {compiler})"),
        None => ", sliced".to_owned(),
    });
    Ok(original.or(sliced)?.named(name))
}
