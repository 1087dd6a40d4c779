//! The credentials for database servers: each server's admin login, and each `Database`'s own login.

mod admin;
mod password;
mod tenant;

pub use self::{
    admin::{find_server, is_admin_secret_unchanged, load_server},
    tenant::{tenant_login, tenant_of},
};
