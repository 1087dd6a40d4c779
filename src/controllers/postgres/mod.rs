//! The SQL that the controllers run on shared PostgreSQL servers.
//!
//! A tenant is one `Database`'s share of a server: a role, and a database of the same name that the role
//! owns. A comment on each role that Automat creates says what it is for:
//!
//! | Comment | Role |
//! |---|---|
//! | `automat:UID` | The tenant of the `Database` with that UID |
//! | `automat:UID released NAMESPACE/NAME` | The same, after that object went and left its data behind |
//! | `automat-login:DATABASE` | A further login for that tenant |
//! | `automat-scratch:ID` | A tenant in which a backup is being verified |

mod extra_role;
mod login;
mod ownership;
mod privileges;
mod scratch;
mod server;
mod sql;
mod tenant;

pub use self::{
    extra_role::ExtraRole,
    login::{Login, LoginCache},
    ownership::tenants_on,
    scratch::{remove_abandoned_scratch_databases, with_scratch_database},
    server::Server,
    tenant::{Tenant, connection_limit},
};
