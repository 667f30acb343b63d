//! Automatic sliced twins.

use warpfit_backend::twin::{self, CodeObjects};
use warpfit_core::Contract;
use warpfit_formats::amd;

use crate::{Binary, DeclaredKernel, Error, HipContext, HipModule, Result};

/// A module that keeps the twins of its [`Binary`].
///
/// ```no_run
/// use warpfit_core::{Contract, IndexWidth, Request};
/// use warpfit_hip::{Source, TwinModule};
///
/// # fn run(stream: &warpfit_hip::HipStream, text: &str, mut x: warpfit_hip::HipSlice<u8>) -> warpfit_hip::Result<()> {
/// let source = Source::new("fill.hip", text).twin("fill");
/// let binary = warpfit_hip::compile(&source, "gfx942".parse()?)?;
/// let contract = Contract::new().index_width(IndexWidth::U64);
/// let fill = TwinModule::load(stream.context(), binary)?.declare("fill", contract)?;
/// let request = Request::for_items(5_000_000_000).block(256);
/// unsafe { stream.plan_builder(&fill).arg(&mut x).launch(request) }?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct TwinModule {
    context: HipContext,
    module: HipModule,
    binary: Binary,
}

impl TwinModule {
    /// Loads the result of compiling a [`Source::twin`](crate::Source::twin).
    ///
    /// # Errors
    /// The code is not for this device.
    pub fn load(context: &HipContext, binary: Binary) -> Result<Self> {
        Ok(Self { context: context.clone(), module: crate::load(context, binary.code())?, binary })
    }

    /// The kernel called `name` under `contract`, followed by its twin if it has one.
    ///
    /// # Errors
    /// There is no such kernel, or the contract allows no twin: it is cooperative, has an offset
    /// axis or strides on every axis.
    pub fn declare(&self, name: &str, contract: Contract) -> Result<DeclaredKernel> {
        twin::declare(&self.binary, name, contract, |own_code, symbol| match own_code {
            None => Ok(self.module.load_function(symbol)?.0),
            Some(code) => Ok(crate::load(&self.context, code)?.load_function(symbol)?.0),
        })
    }

    /// The module of the kernels as they were written.
    pub fn module(&self) -> &HipModule {
        &self.module
    }
}

pub(crate) struct Reader;

fn unreadable(error: warpfit_formats::Error) -> Error {
    Error::invalid(format!("cannot read what hiprtc made: {error}"))
}

impl CodeObjects for Reader {
    fn max_threads(&self, code: &[u8], symbol: &str) -> Result<u32> {
        Ok(crate::module::find(&amd::read_kernels(code).map_err(unreadable)?, symbol)?.max_threads)
    }

    fn writable_variables(&self, code: &[u8]) -> Result<Vec<String>> {
        amd::writable_variables(code).map_err(unreadable)
    }
}
