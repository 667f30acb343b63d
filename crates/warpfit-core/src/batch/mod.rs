//! Requests and results as JSON: the lines of `warpfit check --batch`, launch records, and the
//! keywords of the Python package. The JSON is stable, and docs/cli.md lists it. These types are
//! internal to warpfit, and may change in any release.
//!
//! ```
//! use warpfit_core::Device;
//! use warpfit_core::batch::Query;
//!
//! let query = Query::from_json(r#"{"device": "mi300x", "grid": 4096, "num_warps": 32}"#)?;
//! let answer = query.plan(&query.planner(Device::named)?)?;
//! assert_eq!(answer.num_warps, Some(16));
//! # Ok::<(), warpfit_core::InvalidInput>(())
//! ```

mod answer;
mod arguments;
mod count;
mod doubt;
mod facts;
mod lower;
mod query;
mod record;
mod repeats;
mod value;

pub use answer::Answer;
pub use arguments::Args;
pub use count::Count;
pub use query::Query;
pub use repeats::repeated_keys;
pub use value::{IndexingFlag, List, Size, SizeOrNone};
