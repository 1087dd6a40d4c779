//! The portal's access to Kubernetes: discovery, reads, dry runs, applies and watches, on objects as plain
//! JSON.
//!
//! `Cluster` is the client for one cluster. The other files each add one group of methods to it.

mod client;
mod discovery;
mod error;
mod kind;
mod kubeconfig;
mod logs;
mod page;
mod permissions;
mod read;
mod secrets;
mod versions;
mod watch;
mod write;

pub use self::{
    client::{Cluster, connect},
    discovery::{Lookup, kind_from_crd},
    error::{Error, Result},
    kubeconfig::kubeconfig,
    logs::{LogStream, end_of_log},
    read::Selector,
    secrets::secret_values,
    watch::{WatchDetail, WatchUpdate},
    write::WriteMode,
};
