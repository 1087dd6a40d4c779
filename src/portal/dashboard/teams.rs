//! One team in full: its stages, its people, and who can do what where.

use serde::Serialize;
use utoipa::ToSchema;

use super::costs::{CostQuery, CostReport};
use crate::{
    catalog::{PolicyListing, TeamListing},
    crd::{LOCAL_CLUSTER, Stage, TeamSpec, Trust},
    model::{Actor, Error, PersonId, Placement, QuotaUsage, Result, TeamRole, Time, TokenLimits, workload},
    portal::{Portal, access::person_actor},
    store::{
        costs::CostGrouping,
        people::{self, Person},
        tallies,
        tokens::{self, Token},
    },
};

const MAX_PEOPLE: i64 = 500;

#[derive(Serialize, ToSchema)]
pub struct TeamDetails {
    pub name: String,
    pub title: String,
    pub namespace: String,
    /// What is wrong with the team's set-up.
    pub problem: Option<String>,
    /// The groups of its members.
    pub members: Vec<String>,
    /// The groups of its approvers.
    pub approvers: Vec<String>,
    /// One for each stage. A team without stages has one, whose `stage` is null.
    pub places: Vec<TeamPlace>,
    /// The first 500 members who have signed in, by name.
    pub people: Vec<TeamPerson>,
    /// Its team tokens that still work.
    pub tokens: Vec<Token>,
    /// Its trust entries, in the order in which they are tried.
    pub trust: Vec<TrustedWorkload>,
    pub quota: QuotaUsage,
    /// This month, by stage, or else by offering.
    pub costs: CostReport,
}

#[derive(Serialize, ToSchema)]
pub struct TrustedWorkload {
    pub name: String,
    pub issuer: String,
    pub when: String,
    pub limits: TokenLimits,
}

impl TrustedWorkload {
    fn of(team: &TeamSpec, trust: &Trust) -> Self {
        let Trust { name, issuer, when, .. } = trust.clone();
        Self { name, issuer, when, limits: workload::limits_of(team, trust) }
    }
}

#[derive(Serialize, ToSchema)]
pub struct TeamPlace {
    pub stage: Option<String>,
    pub cluster: String,
    pub namespace: String,
    /// The groups of the members who may request and change resources. Null means every member.
    pub requesters: Option<Vec<String>>,
    /// The groups of the members who may read credentials and logs. Null means every member.
    pub credential_readers: Option<Vec<String>>,
    /// The platform policies that apply to some or all offerings here.
    pub policies: Vec<String>,
    /// The groups whose approval those policies can require.
    pub approver_groups: Vec<String>,
    /// Null unless the stage has a quota of its own.
    pub quota: Option<QuotaUsage>,
}

#[derive(Serialize, ToSchema)]
pub struct TeamPerson {
    pub id: PersonId,
    pub name: String,
    pub email: Option<String>,
    pub role: TeamRole,
    /// Their groups are as of this time.
    #[schema(value_type = String, format = DateTime)]
    pub signed_in_at: Time,
    /// The stages in which they can request and change resources.
    pub requests_in: Vec<String>,
    /// The stages in which they can read credentials and logs.
    pub reads_credentials_in: Vec<String>,
}

impl Portal {
    pub async fn team(&self, actor: &Actor, name: &str) -> Result<TeamDetails> {
        let catalog = self.catalog();
        let listing = catalog.teams.get(name).ok_or(Error::NotFound("team"))?;
        actor.must_see(name, "team")?;
        actor.must_be_unlimited()?;
        let spec = &listing.team.spec;
        let mut places = Vec::new();
        for stage in spec.stages.iter().map(Some).chain(spec.stages.is_empty().then_some(None)) {
            places.push(self.team_place(listing, stage).await?);
        }
        let by = if spec.stages.is_empty() { CostGrouping::Offering } else { CostGrouping::Stage };
        let costs = self.costs(actor, &CostQuery { month: None, by, team: Some(name.into()) }).await?;
        let people = self.known_members(name).await?;
        let db = &mut *self.db.acquire().await?;
        Ok(TeamDetails {
            name: name.into(),
            title: listing.title().into(),
            namespace: spec.namespace.clone(),
            problem: self.clusters.team_problem(listing).map(|problem| problem.message),
            members: spec.members.clone(),
            approvers: spec.approvers.clone(),
            places,
            people: people.into_iter().filter_map(|person| self.team_person(listing, person)).collect(),
            tokens: self.with_warnings(tokens::active_of_teams(db, Some(name)).await?),
            trust: spec.trust.iter().map(|trust| TrustedWorkload::of(spec, trust)).collect(),
            quota: QuotaUsage::of(
                name,
                spec.quota.as_ref(),
                &tallies::usage(db, Some(&[name.into()])).await?,
            ),
            costs,
        })
    }

    /// The people who were in the team at their last sign-in.
    pub async fn known_members(&self, team: &str) -> Result<Vec<Person>> {
        let groups = self.catalog().teams.get(team).map(|listing| listing.team.spec.groups());
        let groups: Vec<_> = groups.iter().flatten().map(|group| group.trim().to_owned()).collect();
        Ok(people::in_groups(&mut *self.db.acquire().await?, &groups, MAX_PEOPLE).await?)
    }

    async fn team_place(&self, team: &TeamListing, stage: Option<&Stage>) -> Result<TeamPlace> {
        let place = stage.map_or_else(
            || Placement::own(team, LOCAL_CLUSTER),
            |stage| Placement::of_stage(&team.name, stage),
        );
        let catalog = self.catalog();
        let name = stage.map(|stage| stage.name.clone());
        let policies: Vec<&PolicyListing> = catalog
            .policies
            .iter()
            .map(AsRef::as_ref)
            .filter(|policy: &&PolicyListing| policy.matches_place(&team.name, name.as_ref()))
            .collect();
        let groups = policies
            .iter()
            .flat_map(|policy| &policy.spec.approvals)
            .flat_map(|approval| &approval.agreement.groups);
        Ok(TeamPlace {
            stage: name,
            requesters: stage.and_then(|stage| stage.requesters.clone()),
            credential_readers: stage.and_then(Stage::readers).map(Into::into),
            approver_groups: groups.cloned().collect::<std::collections::BTreeSet<_>>().into_iter().collect(),
            policies: policies.iter().map(|policy| policy.name.clone()).collect(),
            quota: self.stage_quota(&mut *self.db.acquire().await?, &place).await?,
            cluster: place.cluster,
            namespace: place.namespace,
        })
    }

    fn team_person(&self, team: &TeamListing, person: Person) -> Option<TeamPerson> {
        let actor = person_actor(person.clone(), &self.catalog(), &self.settings);
        let stages = || {
            team.team
                .spec
                .stages
                .iter()
                .map(|stage| (stage.name.clone(), actor.access(&Placement::of_stage(&team.name, stage))))
        };
        Some(TeamPerson {
            role: *actor.teams.get(&team.name)?,
            requests_in: stages().filter(|(_, access)| access.requests).map(|(name, _)| name).collect(),
            reads_credentials_in: stages()
                .filter(|(_, access)| access.reads_credentials)
                .map(|(name, _)| name)
                .collect(),
            id: person.id,
            name: person.name,
            email: person.email,
            signed_in_at: person.signed_in_at,
        })
    }
}
