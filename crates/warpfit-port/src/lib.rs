//! Would these launches run on another GPU? [`Evidence`] goes in, from files or from a caller,
//! and a [`Report`] comes out: for a terminal, as JSON or as a web page.
//!
//! This crate is internal to warpfit and makes no promise of a stable interface.
//!
//! ```
//! use warpfit_core::{Device, Kernel, Request};
//! use warpfit_port::{Evidence, Launched, Options, Report, Verdict};
//!
//! let mut launched = Launched::new(Kernel::default(), Request::for_grid(64).block(256).smem(98_304));
//! launched.made_on = Some(Device::named("h100")?.arch());
//! launched.site = Some("train.cu:41".into());
//! let mut evidence = Evidence::default();
//! evidence.add_launches("./train", Some("NVIDIA H100".into()), [launched]);
//!
//! let report = Report::new(&Device::named("mi300x")?, evidence, &Options::default());
//! assert_eq!(report.outcome(), Verdict::Fails);
//! let json = serde_json::to_value(&report)?;
//! assert_eq!(json["kernels"][0]["violations"][0]["source"], "train.cu:41");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod assessment;
mod dry;
mod evidence;
mod form;
mod html;
mod judge;
pub mod lookup;
mod names;
mod options;
mod owner;
mod parallel;
pub mod ported;
mod reading;
mod repair;
mod report;
mod run;
pub mod style;
mod text;

pub use assessment::{Verdict, is_echo};
pub use dry::{Mention, Unreached};
pub use evidence::{Evidence, Launched, Problem};
pub use form::Form;
pub use names::{Name, Pattern, printable};
pub use options::Options;
pub use owner::Owner;
pub use parallel::in_parallel;
pub use reading::ShownReading;
pub use repair::{help, spare_warning};
pub use report::{Report, counted};
pub use run::some_of;
