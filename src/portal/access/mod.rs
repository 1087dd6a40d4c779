//! Who is calling: sessions, tokens, workloads and people.

mod dev_roles;
mod logins;
mod people;
mod sessions;
mod submissions;
mod tokens;
mod workloads;

pub(super) use self::sessions::person_actor;
pub use self::{
    dev_roles::{DEV_ROLES, DevRole},
    logins::StartedLogin,
    people::PersonDetails,
    sessions::{Credential, random_secret},
    submissions::Submission,
    tokens::{CreateToken, IssuedToken, issue_dev_token},
};
