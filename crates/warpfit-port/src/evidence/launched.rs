//! A launch that comes with its kernel's facts and contract.

use warpfit_core::{Arch, Kernel, Request, Violation};

use crate::owner::Owner;

/// One distinct launch, from a record or from a caller that saw it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launched {
    /// The kernel's name, mangled or not. Evidence is joined by it.
    pub name: String,
    /// The architecture that it was made on. Without one, it is taken for another than the target's.
    pub made_on: Option<Arch>,
    /// How often it was made.
    pub count: u64,
    /// Where it was made, such as `train.py:41`.
    pub site: Option<String>,
    /// Whose the kernel is. Without an owner, it is guessed from the name.
    pub owner: Option<Owner>,
    /// Whether it is judged as written, since nothing will plan it on the target.
    pub is_as_written: bool,
    /// What the caller has to add, such as what the driver answered.
    pub note: Option<String>,
    /// Why the kernel cannot be said to fit, whatever the rules find.
    pub doubt: Option<String>,
    /// Why the target's compiler gave no kernel to launch.
    pub uncompiled: Vec<Violation>,
    /// A cure for too much shared or tensor memory, which the caller found by compiling.
    pub advice: Option<String>,
    /// What the launch is called, if the program goes on with another when it is refused, as an
    /// autotuner does. What it breaks is then a warning.
    pub spare: Option<String>,
    /// In order of preference; never empty.
    pub(crate) variants: Vec<(Kernel, Request)>,
}

impl Launched {
    /// One launch of `kernel`, with any reading and arguments that it carries. Without a reading,
    /// it gets that of the same kernel in any compiled code among the evidence.
    pub fn new(kernel: Kernel, request: Request) -> Self {
        Self::of_variants(vec![(kernel, request)])
    }

    pub(super) fn of_variants(variants: Vec<(Kernel, Request)>) -> Self {
        Self {
            name: variants[0].0.name().to_owned(),
            made_on: None,
            count: 1,
            site: None,
            owner: None,
            is_as_written: false,
            note: None,
            doubt: None,
            uncompiled: Vec::new(),
            advice: None,
            spare: None,
            variants,
        }
    }
}
