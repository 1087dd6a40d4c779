//! The clusters that Automat works on: the local one, and one for each `RemoteCluster`.

mod handle;
mod registry;
mod ttl_cache;

pub(super) use self::handle::{MAX_LISTED, redacted};
pub use self::{
    handle::ClusterHandle,
    registry::{ClusterReport, Clusters, Registration},
};
