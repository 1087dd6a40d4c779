//! The `DatabaseBackup` controller, and the backups and restores that the `Database` controller asks for.
//!
//! A backup has no owner reference, because it must outlive its database.

mod archive;
mod bucket;
mod clients;
mod controller;
mod final_backup;
mod objects;
mod process;
mod record;
mod restore;
mod retention;
mod schedule;
mod source;
mod store;
mod transfer;
mod verification;

pub use self::{
    clients::Client,
    controller::run,
    final_backup::{FinalBackup, discard_final_backup, take_final_backup},
    restore::restore,
    schedule::follow_schedule,
    source::remove_grant,
    store::check_store,
};
