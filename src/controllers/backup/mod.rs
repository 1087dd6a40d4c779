//! The `DatabaseBackup` controller, and the backups and restores that the `Database` controller asks for.
//!
//! A backup has no owner reference, because it must outlive its database.

mod controller;
mod final_backup;
mod objects;
mod restore;
mod retention;
mod schedule;
mod store;
mod transfer;

pub use self::{
    controller::run,
    final_backup::{SKIP_FINAL_BACKUP, take_final_backup},
    restore::restore,
    schedule::follow_schedule,
};
