//! The use cases. Each takes an [`Actor`], checks their right, and writes with its audit entry.
//!
//! Pages, the API and the workers all come through here, so they cannot disagree about a rule.

mod actions;
mod actor;
mod admin;
mod approvals;
mod assessment;
mod attention;
mod audit;
mod behind;
mod chain;
mod checks;
mod clusters;
mod configuration;
mod context;
mod courier;
mod create;
mod credentials;
mod decisions;
mod delete;
mod delivery;
mod effects;
mod error;
mod git;
mod hub;
mod inspection;
mod lifetimes;
mod lookup;
mod memo;
mod metrics;
mod notices;
mod notifications;
mod observation;
mod people;
mod picks;
mod plan;
mod proposals;
mod quota;
mod readings;
mod render;
mod revise;
mod routing;
mod settings;
mod shipped;
mod sign_in;
mod status;
mod submit;
mod tokens;
mod unmanaged;
mod verify;

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use sqlx::PgPool;
use tokio::sync::watch;

pub use actions::{OfferedAction, Product};
pub use actor::{Actor, Origin, TeamRole};
pub use admin::{Overview, PauseOrder};
pub use behind::{BulkUpdate, Raised};
pub use chain::{AuditKey, Head, Verdict};
pub use clusters::{ClusterReport, Registered};
pub use configuration::Configured;
pub use create::Order;
pub use error::{Conflict, Error, Result};
pub use hub::{Hub, Topic};
pub use inspection::Inspection;
pub use notifications::{PreferenceChange, TestOrder};
pub use people::Departure;
pub use plan::{Ask, Intent, NewInputs, Plan, Update};
pub use proposals::Proposal;
pub use quota::Allowance;
pub use settings::Settings;
pub use shipped::ShippedOffering;
pub use sign_in::{Credential, DEV_ROLES, DevRole, random_secret};
pub use tokens::issue_dev_token;
pub use tokens::{Issued, TokenOrder};

use self::memo::Memo;
use crate::{catalog::Catalog, cluster::Cluster};

/// See [`clusters`] for how there is one of these for each cluster.
pub struct Portal {
    pub db: PgPool,
    pub cluster: Cluster,
    pub cluster_name: String,
    pub hub: Arc<Hub>,
    pub settings: Arc<Settings>,
    /// The local cluster, which holds Automat's own Secrets.
    home: Cluster,
    shared: Arc<clusters::Shared>,
    catalog: watch::Sender<Arc<Catalog>>,
    /// A form is checked at every pause in typing, which must not each be a call to the cluster.
    pickable: Memo<String, Option<Vec<String>>>,
    readings: readings::Readings,
}

const PICKS_LAST: Duration = Duration::from_secs(5);

impl Portal {
    /// The one for the local cluster.
    pub fn new(db: PgPool, cluster: Cluster, settings: Settings) -> Arc<Self> {
        let portal = Arc::new(Self {
            db,
            home: cluster.clone(),
            cluster,
            cluster_name: crate::crd::LOCAL.into(),
            settings: settings.into(),
            hub: Arc::default(),
            shared: Arc::default(),
            catalog: watch::Sender::default(),
            readings: Default::default(),
            pickable: Memo::lasting(PICKS_LAST),
        });
        portal.register(
            &portal.cluster_name,
            Some(Registered { portal: Some(portal.clone()), ..Registered::default() }),
        );
        portal
    }

    /// The one for a further cluster.
    pub fn beside(&self, name: &str, cluster: Cluster) -> Arc<Self> {
        Arc::new(Self {
            db: self.db.clone(),
            home: self.home.clone(),
            cluster,
            cluster_name: name.into(),
            settings: self.settings.clone(),
            hub: self.hub.clone(),
            shared: self.shared.clone(),
            catalog: watch::Sender::default(),
            readings: Default::default(),
            pickable: Memo::lasting(PICKS_LAST),
        })
    }

    /// One in Automat's own namespace.
    pub async fn own_secret(
        &self,
        name: &str,
    ) -> crate::cluster::Result<Option<k8s_openapi::api::core::v1::Secret>> {
        self.home.secret(&self.settings.namespace, name).await
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.borrow().clone()
    }

    pub fn catalog_changes(&self) -> watch::Receiver<Arc<Catalog>> {
        self.catalog.subscribe()
    }

    /// Open streams are woken too, since an edited team may change what they may show.
    pub fn publish(&self, catalog: Catalog) {
        self.catalog.send_replace(Arc::new(catalog));
        self.shared.changes.send_replace(());
        self.hub.wake_all();
    }

    pub async fn is_ready(&self) -> bool {
        async { crate::store::now(&mut *self.db.acquire().await?).await }.await.is_ok()
    }
}

/// A value from the cluster without the NUL characters that PostgreSQL cannot store.
fn storable(value: Value) -> Value {
    match value {
        Value::String(text) => text.replace('\0', "").into(),
        Value::Array(items) => items.into_iter().map(storable).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, value)| (key.replace('\0', ""), storable(value))).collect()
        }
        other => other,
    }
}
