//! The SQL that the controllers run on shared PostgreSQL servers.
//!
//! A tenant is one `Database`'s share of a server: a role, and a database of the same name that the role
//! owns.

mod login;
mod server;
mod sql;
mod tenant;

pub use self::{
    login::{Login, LoginCache},
    server::Server,
    tenant::{Tenant, connection_limit},
};
