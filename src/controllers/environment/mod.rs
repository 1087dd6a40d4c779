//! The `DevEnvironment` controller: an isolated namespace, a kubeconfig for it, and optionally a database.
//!
//! Kubernetes garbage-collects an object whose owner is in another namespace. So the objects inside an
//! environment have a label with its UID instead of an owner reference, and a finalizer deletes the
//! namespace.

mod addons;
mod controller;
mod database;
mod kubeconfig;
mod manifests;
mod schedule;
mod sleep;
mod workloads;

pub use self::controller::run;
