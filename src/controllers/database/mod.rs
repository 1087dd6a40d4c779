//! The `Database` controller: a database and its owner role on a shared server, and a Secret with the
//! credentials.

mod claim;
mod controller;
mod deletion;
mod drift_check;
mod logins;
mod secret_copies;
mod usage;

pub use self::controller::run;
