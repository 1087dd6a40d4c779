//! Keeps the catalog in step with the cluster's Offerings, Teams and CRDs, and says on each Offering
//! and Team what is wrong with it.

mod access;
mod inspector;
mod mirror;
pub mod remotes;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use kube::ResourceExt;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;

use self::{inspector::Inspector, mirror::Mirror};
use super::logged;
use crate::{
    catalog::{Catalog, Problem, ProblemReason},
    cluster::{Detail, Kind, Mode},
    crd::{Conditions, Offering, Progress, Team},
    health::drift::FIELD_MANAGER,
    portal::{Configured, Portal},
    store,
};

/// Namespaces and rights are not watched. While one is lacking, it is checked at least this often.
const LONGEST_RECHECK: Duration = Duration::from_secs(10);
/// How long discovery may lag behind a new CRD.
const DISCOVERY_LAG: Duration = Duration::from_secs(5);

/// Checks a catalog against a cluster once, and tells nobody.
pub async fn inspect(
    cluster: &crate::cluster::Cluster,
    own_namespace: &str,
    bare: Catalog,
) -> crate::cluster::Result<Catalog> {
    let mut definitions = Mirror::new(cluster.watch(Kind::definitions(), None, Detail::Metadata), Vec::new());
    while !definitions.has_heard() {
        definitions.changed().await;
    }
    Inspector::new(cluster.clone(), own_namespace).inspect(bare, definitions.objects()).await
}

pub struct Follower {
    portal: Arc<Portal>,
    offerings: Mirror,
    teams: Mirror,
    definitions: Mirror,
    inspector: Inspector,
    /// What this replica last said of each object, so that two which disagree do not overwrite each other for ever.
    reported: HashMap<String, (Option<i64>, Option<Problem>)>,
}

impl Follower {
    /// Publishes the catalog as it was last stored, and starts watching.
    pub async fn new(portal: Arc<Portal>, selector: Option<String>) -> anyhow::Result<Self> {
        let mut db = portal.db.acquire().await?;
        let mirror = |kind: Kind, known| {
            Mirror::new(portal.cluster.watch(kind, selector.clone(), Detail::Whole), known)
        };
        let follower = Self {
            offerings: mirror(
                Kind::of::<Offering>(),
                store::catalog::all(&mut db, Configured::Offering.into()).await?,
            ),
            teams: mirror(Kind::of::<Team>(), store::catalog::all(&mut db, Configured::Team.into()).await?),
            definitions: Mirror::new(
                portal.cluster.watch(Kind::definitions(), None, Detail::Metadata),
                Vec::new(),
            ),
            inspector: Inspector::new(portal.cluster.clone(), &portal.settings.namespace),
            reported: HashMap::new(),
            portal,
        };
        follower.portal.publish(follower.uninspected());
        Ok(follower)
    }

    /// Returns once the cluster has answered, one way or the other.
    pub async fn catch_up(&mut self) {
        while ![&self.offerings, &self.teams, &self.definitions].iter().all(|mirror| mirror.has_heard()) {
            self.next_change().await;
        }
        logged("check the catalog", self.refresh().await);
    }

    pub async fn run(mut self) {
        let mut changed_at = Instant::now();
        loop {
            let refreshed = logged("check the catalog", self.refresh().await).is_some();
            let catalog = self.portal.catalog();
            let problems = catalog
                .offerings
                .values()
                .map(|listing| &listing.problem)
                .chain(catalog.teams.values().map(|team| &team.problem));
            let may_pass = problems.flatten().any(|problem| match problem.reason {
                ProblemReason::RightsMissing | ProblemReason::NamespaceMissing => true,
                ProblemReason::KindNotInstalled => changed_at.elapsed() < DISCOVERY_LAG,
                ProblemReason::Invalid | ProblemReason::NamespaceTaken => false,
            });
            let patience = if may_pass || !refreshed {
                (changed_at.elapsed() / 2).clamp(Duration::from_millis(200), LONGEST_RECHECK)
            } else {
                Duration::MAX
            };
            if timeout(patience, self.next_change()).await.is_ok() {
                changed_at = Instant::now();
            }
        }
    }

    async fn next_change(&mut self) {
        // An offering's condition can depend on another cluster, which is looked at again now and then.
        let is_concerned = self.portal.clusters().len() > 1
            && self.portal.catalog().offerings.values().any(|listing| listing.problem.is_some());
        let remote_change = tokio::time::sleep(if is_concerned { LONGEST_RECHECK } else { Duration::MAX });
        tokio::select! {
            () = self.offerings.changed() => {}
            () = self.teams.changed() => {}
            () = remote_change => {}
            () = self.definitions.changed() => {}
        }
        for mirror in [&mut self.offerings, &mut self.teams, &mut self.definitions] {
            mirror.drain();
        }
    }

    async fn refresh(&mut self) -> anyhow::Result<()> {
        // Membership takes effect first, since what follows waits for the cluster.
        let Catalog { teams, is_current, .. } = self.uninspected();
        self.portal.publish(Catalog { teams, is_current, ..(*self.portal.catalog()).clone() });
        if !is_current {
            return Ok(());
        }
        let catalog = self.inspector.inspect(self.uninspected(), self.definitions.objects()).await?;
        self.portal.publish(catalog.clone());
        if let Some(mut local) =
            self.portal.clusters().remove(crate::crd::LOCAL).filter(|local| local.version.is_none())
        {
            local.version = self.portal.cluster.version().await.ok();
            self.portal.register(crate::crd::LOCAL, Some(local));
        }
        self.portal.remember(Configured::Team, self.teams.objects()).await?;
        self.portal.remember(Configured::Offering, self.offerings.objects()).await?;
        for listing in catalog.offerings.values() {
            self.report(
                &*listing.offering,
                &listing.offering.status,
                &self.portal.at_its_best(listing, |_| true).problem,
                "It can be requested.",
            )
            .await;
        }
        for listing in catalog.teams.values() {
            self.report(
                &*listing.team,
                &listing.team.status,
                &listing.problem,
                "Its members can make requests.",
            )
            .await;
        }
        Ok(())
    }

    fn uninspected(&self) -> Catalog {
        let known = self.portal.catalog();
        let mut catalog = Catalog::of(parsed(&self.offerings), parsed(&self.teams));
        for team in catalog.teams.values_mut() {
            team.problem = known.teams.get(&team.name).and_then(|known| known.problem.clone());
        }
        let is_current =
            [&self.offerings, &self.teams, &self.definitions].iter().all(|mirror| mirror.is_current());
        Catalog { is_current, ..catalog }
    }

    async fn report<K: kube::Resource<DynamicType = ()>>(
        &mut self,
        object: &K,
        status: &Option<Conditions>,
        problem: &Option<Problem>,
        all_well: &str,
    ) {
        let (uid, generation) = (object.uid().unwrap_or_default(), object.meta().generation);
        let verdict = (generation, problem.clone());
        if self.reported.get(&uid) == Some(&verdict) {
            return;
        }
        let standing = match problem {
            Some(problem) => Progress::Stalled.because(problem.reason.into(), &problem.message),
            None => Progress::Ready.because("Ready", all_well),
        };
        let old = status.clone().unwrap_or_default();
        let new = old.updated(generation, &standing);
        let (kind, name) = (Kind::of::<K>(), object.name_any());
        if new == old
            || logged(
                "write a status",
                self.portal
                    .cluster
                    .patch_status(
                        kind.cluster_wide(&name),
                        &json!({"status": new}),
                        FIELD_MANAGER,
                        Mode::Real,
                    )
                    .await,
            )
            .is_some()
        {
            self.reported.insert(uid, verdict);
        }
    }
}

/// One object that cannot be read takes no other down.
fn parsed<K: DeserializeOwned>(mirror: &Mirror) -> impl Iterator<Item = Arc<K>> {
    mirror.objects().values().filter_map(|object: &Value| {
        logged(&format!("read {}", object["metadata"]["name"]), K::deserialize(object)).map(Arc::new)
    })
}
