//! Tuning by shape: a stored table of timings, and the choice of a variant from it at run time.

mod bucket;
mod error;
mod format;
mod lookup;
mod space;
mod store;
mod table;

pub use error::TableError;
pub use lookup::{Choice, Lookup, Origin};
pub use space::Space;
pub use table::{Entry, Outcome, Table};
