//! The catalog: listing offerings and teams, recording their edits, and the choices of their fields.

mod choices;
mod entries;
mod history;
mod list;
mod shipped;
mod starters;

pub(super) use self::choices::{referenced_resources, tailored_inputs};
pub use self::{
    entries::CatalogEntry, history::ConfigKind, shipped::ShippedOffering, starters::StarterOffering,
};
