//! Leader election on a Kubernetes Lease, so that one replica reconciles at a time.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{
    Api,
    api::{ObjectMeta, PostParams},
};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Context;

pub const NAME: &str = "automat-controller";
const DURATION: Duration = Duration::from_secs(12);
/// A leader that cannot renew stops well before another may start.
const GIVE_UP_AFTER: Duration = Duration::from_secs(8);
const HEARTBEAT: Duration = Duration::from_secs(2);

pub struct Candidate {
    leases: Api<Lease>,
    identity: String,
    /// The version of the lease last seen, and since when. Only our own clock is trusted to age it.
    seen: (Option<String>, Instant),
}

impl Candidate {
    pub fn new(context: &Context) -> Self {
        let leases = Api::namespaced(context.client.clone(), &context.settings.namespace);
        Self { leases, identity: uuid::Uuid::new_v4().to_string(), seen: (None, Instant::now()) }
    }

    pub async fn acquire(&mut self) {
        while timeout(GIVE_UP_AFTER, self.claim(true)).await != Ok(true) {
            sleep(HEARTBEAT).await;
        }
    }

    /// Returns when the lease is lost.
    pub async fn keep(&mut self) {
        let mut deadline = Instant::now() + GIVE_UP_AFTER;
        while Instant::now() < deadline {
            let asked_at = Instant::now();
            if timeout_at(deadline, self.claim(true)).await == Ok(true) {
                deadline = asked_at + GIVE_UP_AFTER;
            }
            sleep(HEARTBEAT).await;
        }
    }

    pub async fn release(&mut self) {
        _ = timeout(HEARTBEAT, self.claim(false)).await;
    }

    /// Takes or gives up the lease, unless it is someone else's.
    async fn claim(&mut self, hold: bool) -> bool {
        self.write(hold).await.unwrap_or_else(|error| {
            tracing::warn!("Could not write the lease {NAME}: {error}");
            false
        })
    }

    async fn write(&mut self, hold: bool) -> kube::Result<bool> {
        let spec = Some(LeaseSpec {
            holder_identity: hold.then(|| self.identity.clone()),
            lease_duration_seconds: DURATION.as_secs().try_into().ok(),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        });
        let Some(current) = self.leases.get_opt(NAME).await? else {
            let metadata = ObjectMeta { name: Some(NAME.into()), ..ObjectMeta::default() };
            return self.leases.create(&PostParams::default(), &Lease { metadata, spec }).await.map(|_| true);
        };
        if current.metadata.resource_version != self.seen.0 {
            self.seen = (current.metadata.resource_version.clone(), Instant::now());
        }
        let holder = current.spec.and_then(|spec| spec.holder_identity);
        if holder.is_some_and(|holder| holder != self.identity) && self.seen.1.elapsed() < DURATION {
            return Ok(false);
        }
        self.leases
            .replace(NAME, &PostParams::default(), &Lease { metadata: current.metadata, spec })
            .await
            .map(|_| true)
    }
}
