//! Reading C's requests, and its sets of rules.

use warpfit_backend::{Error, Result};
use warpfit_core::{Block, GridPolicy, Kernel, Request, Rule, RuleSet, Variant};

use crate::abi::stated::*;
use crate::abi::{self, Text};
use crate::boundary::{keyword, null, optional_text, read, stated};
use crate::kernel::Handle;

const NO_SUCH_RULE: u64 = 1 << 63;
const _: () = assert!(Rule::ALL.len() < 64);

#[inline]
fn bit(rule: Rule) -> u64 {
    1 << rule as u32
}

#[inline]
pub fn bits(rules: RuleSet) -> u64 {
    Rule::ALL.iter().filter(|&&rule| rules.contains(rule)).fold(0, |all, &rule| all | bit(rule))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpfit_rule_bit(name: Text) -> u64 {
    // SAFETY: the string is as the header says.
    let name = unsafe { optional_text(name, "the rule") }.ok().flatten();
    Rule::ALL.iter().find(|rule| Some(rule.name()) == name).map_or(NO_SUCH_RULE, |&rule| bit(rule))
}

/// One variant of a call.
pub struct Asked<'a> {
    pub handle: &'a Handle,
    /// In place of the handle's kernel, with the runtime's count of resident blocks.
    pub counted: Option<Box<Kernel>>,
    pub request: Request,
    pub unmet_need: Option<&'a str>,
    pub max_launches: u64,
}

impl Asked<'_> {
    #[inline]
    pub unsafe fn read(given: *const abi::Request) -> Result<Self> {
        // SAFETY: the struct and its pointers are as the header says.
        unsafe {
            let given = read(given)?;
            Ok(Self {
                handle: given.kernel.as_ref().ok_or_else(|| null("the request's kernel"))?,
                counted: None,
                request: request_of(&given)?,
                unmet_need: optional_text(given.unmet_need, "the unmet need")?,
                max_launches: given.max_launches,
            })
        }
    }

    #[inline]
    pub fn kernel(&self) -> &Kernel {
        self.counted.as_deref().unwrap_or(&self.handle.kernel)
    }

    #[inline]
    pub fn variant(&self) -> Variant<'_> {
        Variant::new(self.kernel(), self.request)
            .needs(self.unmet_need.unwrap_or_default(), self.unmet_need.is_none())
    }
}

/// The request without its policy and its allowed rules.
#[inline(always)]
pub fn sizes_of(given: &abi::Request) -> Request {
    let has = |bit| given.stated & bit != 0;
    let mut request = Request::new();
    request.grid = has(GRID).then_some(given.grid.into());
    request.items = has(ITEMS).then_some(given.items.into());
    request.block = match (has(BLOCK), has(NUM_WARPS)) {
        (true, _) => Block::Threads(given.block.into()),
        (false, true) => Block::Warps(given.num_warps),
        (false, false) => Block::Open,
    };
    request.row_len = has(ROW_LEN).then_some(given.row_len);
    request.smem = has(SMEM).then_some(given.smem);
    request.cluster = has(CLUSTER).then_some(given.cluster.into());
    request
}

#[inline]
unsafe fn request_of(given: &abi::Request) -> Result<Request> {
    let known = GRID | ITEMS | BLOCK | NUM_WARPS | ROW_LEN | SMEM | CLUSTER;
    let has = stated::<abi::Request>(given.stated, known)?;
    if has(BLOCK) && has(NUM_WARPS) {
        return Err(Error::invalid("state the block or num_warps, not both"));
    }
    let mut request = sizes_of(given);
    // SAFETY: the string is as the header says.
    request.policy = unsafe { keyword::<GridPolicy>(given.policy) }?.unwrap_or_default();
    if given.allowed != 0 {
        request = (Rule::ALL.iter().filter(|&&rule| given.allowed & bit(rule) != 0))
            .fold(request, |request, &rule| request.allow(rule));
        if bits(request.allowed) != given.allowed {
            return Err(Error::invalid("the request allows a rule of an unknown name"));
        }
    }
    Ok(request)
}
