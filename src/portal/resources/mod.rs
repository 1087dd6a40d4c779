//! Reading resources, and keeping their stored status current.

mod actions;
mod credentials;
mod list;
mod related;
mod state;
pub(super) mod status;
mod tree;

pub use self::{
    actions::{ActionObject, OfferedAction},
    tree::Inspection,
};
pub(super) use self::{
    state::lock_state,
    tree::{inspect_object, pod_failure},
};
