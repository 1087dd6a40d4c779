//! Who is calling: sessions, tokens and people.

mod dev_roles;
mod people;
mod sessions;
mod tokens;

pub(super) use self::sessions::person_actor;
pub use self::{
    dev_roles::{DEV_ROLES, DevRole},
    people::PersonDetails,
    sessions::{Credential, random_secret},
    tokens::{CreateToken, IssuedToken, issue_dev_token},
};
