//! Leader election on a Kubernetes Lease, so that one replica reconciles at a time.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};
use tokio::time::{Instant, sleep, timeout, timeout_at};

pub const NAME: &str = "automat-controller";
const LEASE_DURATION: Duration = Duration::from_secs(12);
/// A leader that cannot renew for this long stops, well before another replica may take over.
const RENEW_TIMEOUT: Duration = Duration::from_secs(8);
const RENEW_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
enum Intent {
    Hold,
    Release,
}

pub struct LeaderElection {
    leases: Api<Lease>,
    identity: String,
    /// The lease's resource version when it was last read.
    observed_version: Option<String>,
    /// When that version was first read. Expiry uses our own clock, because replicas' clocks may differ.
    observed_at: Instant,
}

impl LeaderElection {
    pub fn new(client: Client, namespace: &str) -> Self {
        let leases = Api::namespaced(client, namespace);
        Self {
            leases,
            identity: uuid::Uuid::new_v4().to_string(),
            observed_version: None,
            observed_at: Instant::now(),
        }
    }

    pub async fn acquire(&mut self) {
        while timeout(RENEW_TIMEOUT, self.try_write(Intent::Hold)).await != Ok(true) {
            sleep(RENEW_INTERVAL).await;
        }
    }

    pub async fn renew_until_lost(&mut self) {
        let mut deadline = Instant::now() + RENEW_TIMEOUT;
        while Instant::now() < deadline {
            let sent_at = Instant::now();
            if timeout_at(deadline, self.try_write(Intent::Hold)).await == Ok(true) {
                deadline = sent_at + RENEW_TIMEOUT;
            }
            sleep(RENEW_INTERVAL).await;
        }
    }

    pub async fn release(&mut self) {
        _ = timeout(RENEW_INTERVAL, self.try_write(Intent::Release)).await;
    }

    /// Takes, renews or releases the lease. Returns false if another replica holds it, or if the write fails.
    async fn try_write(&mut self, intent: Intent) -> bool {
        self.write(intent).await.unwrap_or_else(|error| {
            tracing::warn!("Could not write the lease {NAME}: {error}");
            false
        })
    }

    async fn write(&mut self, intent: Intent) -> kube::Result<bool> {
        let spec = Some(LeaseSpec {
            holder_identity: match intent {
                Intent::Hold => Some(self.identity.clone()),
                Intent::Release => None,
            },
            lease_duration_seconds: LEASE_DURATION.as_secs().try_into().ok(),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        });
        let Some(current) = self.leases.get_opt(NAME).await? else {
            let metadata = ObjectMeta { name: Some(NAME.into()), ..ObjectMeta::default() };
            return self.leases.create(&PostParams::default(), &Lease { metadata, spec }).await.map(|_| true);
        };
        if current.metadata.resource_version != self.observed_version {
            self.observed_version = current.metadata.resource_version.clone();
            self.observed_at = Instant::now();
        }
        let holder = current.spec.and_then(|spec| spec.holder_identity);
        if holder.is_some_and(|holder| holder != self.identity) && self.observed_at.elapsed() < LEASE_DURATION
        {
            return Ok(false);
        }
        self.leases
            .replace(NAME, &PostParams::default(), &Lease { metadata: current.metadata, spec })
            .await
            .map(|_| true)
    }
}
