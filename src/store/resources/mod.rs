//! Resources. `Resource` is a row as users see it, and `StoredResource` is the locked row that writers work on.

mod filter;
mod read;
mod write;

pub use self::{filter::*, read::*, write::*};
