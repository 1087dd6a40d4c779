//! Resources that a reorganisation has left behind, and passing them to the team that has their namespace now.

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    crd::LOCAL_CLUSTER,
    model::{Actor, Conflict, Placement, Result},
    portal::Portal,
    store::{
        audit::{Action, Subject},
        ownership,
        signals::{self, ChangeSignal},
        timeline,
    },
};

/// The resources of one team in one namespace, which that team no longer has.
#[derive(Serialize, ToSchema)]
pub struct Stranded {
    pub team: String,
    /// False if the Team has been deleted.
    pub team_exists: bool,
    pub cluster: String,
    pub namespace: String,
    /// How many there are.
    pub resources: i64,
    /// The team that has the namespace now, and that they can pass to.
    pub claimed_by: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    pub namespace: String,
    /// Left out: local.
    pub cluster: Option<String>,
    /// The team that the resources belong to.
    #[schema(example = "payments")]
    pub from: String,
    /// The team whose Team has the namespace now.
    #[schema(example = "checkout")]
    pub to: String,
}

impl Portal {
    pub async fn stranded(&self, actor: &Actor) -> Result<Vec<Stranded>> {
        actor.must_see_everything()?;
        let (catalog, db) = (self.catalog(), &mut *self.db.acquire().await?);
        let mut stranded = Vec::new();
        for place in ownership::places_in_use(db).await? {
            let owner = catalog.owner_of(&place.cluster, &place.namespace).map(|owner| owner.name.clone());
            if owner.as_ref() != Some(&place.team) {
                let resources = ownership::count_in(db, &place).await?;
                let Placement { team, cluster, namespace } = place;
                let team_exists = catalog.teams.contains_key(&team);
                stranded.push(Stranded {
                    team,
                    team_exists,
                    cluster,
                    namespace,
                    resources,
                    claimed_by: owner,
                });
            }
        }
        Ok(stranded)
    }

    /// Changes only Automat's own records. Returns what is still stranded.
    pub async fn transfer(
        &self,
        actor: &Actor,
        Transfer { namespace, cluster, from, to }: &Transfer,
    ) -> Result<Vec<Stranded>> {
        actor.must_administer()?;
        let cluster = cluster.as_deref().unwrap_or(LOCAL_CLUSTER);
        if from == to || self.catalog().owner_of(cluster, namespace).is_none_or(|owner| owner.name != *to) {
            return Err(Conflict::TeamNotReady.because(format!(
                "Team {to} has not taken over the namespace {namespace} on the cluster {cluster}. First give it to that Team, as its namespace or a stage's, and take it from team {from}."
            )));
        }
        let mut tx = self.db.begin().await?;
        let place = Placement { team: from.clone(), cluster: cluster.into(), namespace: namespace.clone() };
        let moved = ownership::transfer(&mut tx, &place, to).await?;
        if moved.is_empty() {
            return Err(Conflict::WrongState
                .because(format!("Team {from} has no resource in the namespace {namespace}.")));
        }
        let message = format!("It has passed from team {from} to team {to}.");
        for id in &moved {
            let entry =
                timeline::New { actor: Some(&actor.who.name), ..timeline::Kind::Ownership.entry(&message) };
            timeline::add(&mut tx, *id, entry).await?;
        }
        let detail =
            json!({"cluster": cluster, "namespace": namespace, "from": from, "to": to, "resources": moved});
        for team in [from, to] {
            let subject = Subject { team: Some(team), name: Some(namespace), ..Subject::default() };
            self.record(&mut tx, actor, Action::NamespaceTransferred, subject, detail.clone()).await?;
        }
        signals::send(&mut tx, ChangeSignal::Everything).await?;
        tx.commit().await?;
        self.stranded(actor).await
    }
}
