//! Git delivery: commits through the `git` program, and pull requests through the API of a forge (GitHub,
//! GitLab or Gitea).

mod credentials;
mod error;
mod failure;
mod forge;
mod http;
mod repository;
mod urls;

pub use self::{
    credentials::Credentials,
    error::{Error, Result},
    forge::{Forge, PullRequest, PullRequestState},
    repository::{Clones, Repository},
    urls::commit_url,
};
