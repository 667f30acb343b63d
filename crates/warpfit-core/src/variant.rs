//! A choice among compiled entry points.

use std::fmt;

use crate::{Kernel, Report, Request, Violation};

/// One way to do the work: a tile size, a stage count, or the strided twin of a direct kernel.
#[derive(Clone, Copy, Debug)]
pub struct Variant<'a> {
    pub(crate) kernel: &'a Kernel,
    pub(crate) request: Request,
    pub(crate) unmet_need: Option<&'a str>,
}

impl<'a> Variant<'a> {
    /// `kernel`, with its own block and shared memory in `request`.
    #[inline]
    pub fn new(kernel: &'a Kernel, request: Request) -> Self {
        Self { kernel, request, unmet_need: None }
    }

    /// The shape predicate: unless it `holds`, the variant is passed over for want of `need`.
    #[inline]
    pub fn needs(mut self, need: &'a str, holds: bool) -> Self {
        self.unmet_need = self.unmet_need.or((!holds).then_some(need));
        self
    }

    /// The variant's kernel.
    pub fn kernel(&self) -> &'a Kernel {
        self.kernel
    }

    /// The first need that does not hold.
    #[doc(hidden)]
    pub fn unmet_need(&self) -> Option<&'a str> {
        self.unmet_need
    }

    /// The variant's request.
    pub fn request(&self) -> &Request {
        &self.request
    }
}

/// A variant that was not taken, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct PassedOver {
    /// The variant's name.
    pub name: String,
    /// Why, in a sentence.
    pub reason: String,
    /// The rules that it breaks. There are none if its shape predicate ruled it out.
    pub violations: Vec<Violation>,
}

impl PassedOver {
    #[doc(hidden)]
    pub fn new(name: &str, reason: String, refusal: Option<&Report>) -> Self {
        let violations = refusal.map_or_else(Vec::new, |report| report.violations.clone());
        Self { name: name.to_owned(), reason, violations }
    }
}

impl fmt::Display for PassedOver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "passed over `{}`: {}", self.name, self.reason)
    }
}
