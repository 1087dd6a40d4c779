//! Carries inputs to and from an HTML form without changing them.
//!
//! A [`Draft`] is what stands in the form, as text, whether or not it makes sense. It is written from
//! inputs or parsed from a submitted form; it is read back into inputs; and it is laid out as
//! [`Control`]s. The server keeps nothing between submissions.

mod controls;
mod draft;
mod finder;
mod reading;

pub use controls::{Control, Layout, Notice, Picks, Section, Widget};
pub use draft::{Blank, Draft, Key};
pub use finder::{Match, find};
pub use reading::Reading;
