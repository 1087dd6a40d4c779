//! Carries inputs to and from an HTML form without changing them.
//!
//! A [`Draft`] holds the form's contents as text, valid or not. It is built from inputs or from a submitted
//! form. [`ParsedForm`] converts it back into inputs, and [`Layout`] arranges it as [`Control`]s for the
//! page. The server keeps no state between submissions.

mod controls;
mod draft;
mod parse;
mod search;
#[cfg(test)]
mod tests;

pub use controls::{Control, ErrorSummaryEntry, Layout, Picks, Section, Widget};
pub use draft::{Blank, Draft, Key};
pub use parse::ParsedDraft;
pub use search::{Match, find};
