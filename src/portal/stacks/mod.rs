//! Rolls a stack's delivered request out to its components. `model::rollout` says which step is next.

mod rollout;
mod submit;
