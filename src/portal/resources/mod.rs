//! Reading resources, and keeping their stored status current.

mod actions;
mod children;
mod credentials;
mod diagnosis;
mod events;
mod list;
mod logs;
mod operations;
mod ownership;
mod recreation;
mod related;
mod reservations;
mod stack_state;
mod stages;
mod state;
pub(super) mod status;
mod tree;

pub use self::{
    actions::{ActionObject, OfferedAction},
    diagnosis::Diagnosis,
    recreation::{Origin, Source},
    stack_state::{ComponentStatus, Components},
    stages::AcrossStages,
    tree::Inspection,
};
pub(super) use self::{
    ownership::find_person,
    reservations::{claim_names, lock_name, reserve_component, update_reservations},
    stack_state::stack_state,
    state::{lock_state, parent_of, read_state},
    tree::inspect_object,
};
