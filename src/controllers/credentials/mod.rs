//! The credentials for database servers: each server's admin login, and the logins for each `Database`.

mod admin;
mod password;
mod tenant;

pub use self::{
    admin::{find_server, is_admin_secret_unchanged, load_server},
    tenant::{extra_login, extra_role_of, tenant_login, tenant_of},
};
