//! Automat, a self-service portal for Kubernetes platforms. `docs/contributors/architecture.md` is the map.
//!
//! This library is not an interface for others. What is public is so for the binary and the tests.

pub mod catalog;
pub mod cli;
mod cluster;
mod controllers;
pub mod crd;
pub mod dev;
mod git;
pub mod health;
mod model;
mod notify;
mod portal;
mod store;
mod supervise;
pub mod values;
pub mod web;
mod workers;
