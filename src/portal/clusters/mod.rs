//! The clusters that Automat works on: the local one, and one for each `RemoteCluster`.

mod handle;
mod registry;
mod summary;
mod ttl_cache;

pub use self::{
    handle::ClusterHandle,
    registry::{ClusterReport, Clusters, Registration},
};
pub(super) use self::{handle::redacted, summary::Summary};
