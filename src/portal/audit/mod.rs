//! The audit log, and the chain of seals that makes it tamper-evident.

mod chain;
mod keyring;
mod log;

pub use self::chain::{Head, Verification};
