//! Planning a new resource.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Actor, Conflict, Error, Plan, Portal, Result,
    actor::allow,
    submit::{Subject, name_taken, tidy_note},
};
use crate::{
    catalog::{Blueprint, Catalog, Circumstances, FieldError, ProblemReason, TeamListing, names},
    cluster::{self, Kind, LOCAL, Mode},
    crd::{ApprovedOperation, RESOURCE_LABEL, REVISION_ANNOTATION, Target},
    store::{
        ResourceId,
        objects::{self, Reference, Role},
        requests::{Effect, Operation, Step},
    },
};

/// A request for a new resource.
#[derive(Clone, Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Order {
    #[schema(example = "database")]
    pub offering: String,
    #[schema(example = "payments")]
    pub team: String,
    #[schema(example = "orders")]
    pub name: String,
    /// As the offering's `schema` describes.
    #[serde(default)]
    #[schema(value_type = Option<Object>, example = json!({"size": "small"}))]
    pub inputs: Value,
    pub reason: Option<String>,
    pub cluster: Option<String>,
}

/// An order that has passed every check that needs neither the cluster nor the database.
struct Rendered {
    plan: Plan,
    blueprint: Arc<Blueprint>,
    circumstances: Circumstances,
}

impl Portal {
    /// What expressions see while an order is filled in.
    pub fn circumstances(&self, actor: &Actor, order: &Order) -> Circumstances {
        let base = Circumstances {
            name: order.name.trim().into(),
            cluster: LOCAL.into(),
            operation: Operation::Create.to_string(),
            requester: actor.as_requester(),
            ..Circumstances::default()
        };
        let catalog = self.catalog();
        base.within(catalog.teams.get(&order.team).filter(|team| actor.sees(&team.name)))
    }

    /// The plan as far as it can be made without asking anyone: quick enough for every keystroke.
    pub fn preview(&self, actor: &Actor, order: &Order) -> Result<Plan> {
        Ok(self.render(actor, order)?.plan)
    }

    pub(super) async fn plan_create(&self, actor: &Actor, order: &Order) -> Result<Plan> {
        let Rendered { mut plan, blueprint, circumstances } = self.render(actor, order)?;
        self.check_with_others(&blueprint, &mut plan).await?;
        // Whoever picks a Secret's name must not be able to aim the resource at someone else's.
        let expected =
            Circumstances { object: plan.manifests.first().cloned().unwrap_or_default(), ..circumstances };
        let secret = blueprint.secret_name(&expected.scope(&plan.inputs));
        if let Some(secret) = secret
            && self.cluster.secret(&expected.namespace, &secret).await?.is_some()
        {
            let message = format!(
                "The Secret {secret}, which would hold the credentials, exists already. Choose another name."
            );
            return Err(Conflict::NameTaken.saying(message));
        }
        Ok(plan)
    }

    fn render(&self, actor: &Actor, order: &Order) -> Result<Rendered> {
        let catalog = self.catalog();
        let team = usable_team(&catalog, actor, &order.team)?;
        let listing = self.offering(actor, &order.offering).map_err(|_| {
            let offerings = self.offerings(actor);
            let suggestion =
                names::suggestion(&order.offering, offerings.iter().map(|listing| listing.name.as_str()));
            FieldError::on(
                "offering",
                format!("There is no offering \"{}\" in the catalog.{suggestion}", order.offering),
            )
        })?;
        allow(
            listing.offering.spec.is_open_to(&team.name),
            format!("{} is not on offer to team {}.", listing.name, team.name),
        )?;
        let blueprint = self.requestable(&listing)?;
        let circumstances = self.circumstances(actor, order);
        let mut errors: Vec<_> = names::complaint(&circumstances.name)
            .map(|complaint| FieldError::on("name", complaint))
            .into_iter()
            .collect();
        if order.cluster.as_deref().is_some_and(|cluster| cluster != LOCAL) {
            errors.push(FieldError::on("cluster", format!("The only cluster is \"{LOCAL}\".")));
        }
        let reason = tidy_note("reason", order.reason.as_deref()).unwrap_or_else(|error| {
            errors.push(error);
            None
        });
        let (inputs, manifests) = render_inputs(&blueprint, &order.inputs, &circumstances, errors)?;
        let scope = circumstances.scope(&inputs);
        let approvals =
            blueprint.policy.requirements(ApprovedOperation::Create, &scope).map_err(offering_fault)?;
        let monthly_cost = blueprint.policy.monthly_cost(&scope).map_err(offering_fault)?;
        let id = ResourceId::generate();
        let steps = manifests.iter().enumerate().map(|(position, manifest)| {
            let role = if position == 0 { Role::Target } else { Role::Companion };
            Ok(Step {
                object: reference(&catalog, manifest)?,
                role,
                effect: Effect::Create { manifest: stamped(manifest, id, 1) },
            })
        });
        let subject = Subject {
            id,
            offering: listing.name,
            team: team.name.clone(),
            name: circumstances.name.clone(),
            cluster: LOCAL.into(),
            namespace: circumstances.namespace.clone(),
            revision: None,
            monthly_cost: None,
        };
        let steps = steps.collect::<Result<_>>()?;
        let plan = Plan {
            manifests,
            needs_approval: !approvals.is_empty(),
            approvals,
            monthly_cost,
            quota: None,
            inputs,
            steps,
            subject,
            operation: Operation::Create,
            revision: 1,
            reason,
        };
        Ok(Rendered { plan, blueprint, circumstances })
    }

    /// The checks that need the database or the cluster. It fills in the quota.
    pub(super) async fn check_with_others(&self, blueprint: &Blueprint, plan: &mut Plan) -> Result<()> {
        let (Subject { team, offering, .. }, growth) = (&plan.subject, plan.growth());
        self.must_be_pickable(blueprint, team, &plan.inputs).await?;
        self.must_be_unclaimed(plan).await?;
        plan.quota = self
            .allowance(&mut *self.db.acquire().await?, team)
            .await?
            .map(|allowance| allowance.with(offering, growth));
        plan.quota.as_ref().map(|quota| quota.must_fit(offering, growth)).transpose()?;
        self.dry_run(Some(blueprint), plan).await
    }

    async fn must_be_unclaimed(&self, plan: &Plan) -> Result<()> {
        let mut db = self.db.acquire().await?;
        for step in &plan.steps {
            let claim = objects::find(&mut db, &plan.subject.cluster, &step.object).await?;
            if claim.is_some_and(|claim| claim.resource_id != plan.subject.id) {
                return Err(name_taken(&step.object));
            }
        }
        Ok(())
    }

    /// Asks the API server about every manifest, and puts its complaints on the inputs behind them.
    pub(super) async fn dry_run(&self, blueprint: Option<&Blueprint>, plan: &Plan) -> Result<()> {
        let mut errors = Vec::new();
        for (position, (step, manifest)) in
            plan.steps.iter().filter_map(|step| Some((step, step.manifest()?))).enumerate()
        {
            let at = step.object.address();
            let outcome = match step.effect {
                // No version is sent, since a status write in between is no reason to refuse.
                Effect::Apply { .. } => self.cluster.apply(at, manifest, &Value::Null, Mode::DryRun).await,
                _ => self.cluster.create(at, manifest, Mode::DryRun).await,
            };
            let Err(error) = outcome else {
                continue;
            };
            match error {
                _ if error.is_lack_of_rights() => return Err(error.into()),
                cluster::Error::Refused { code: 409, .. } => return Err(name_taken(&step.object)),
                cluster::Error::Outage(_) | cluster::Error::Refused { code: 404, .. } => {
                    return Err(error.into());
                }
                refusal => {
                    let complaints = refusal.complaints().into_iter();
                    errors.extend(complaints.map(|(field, message)| {
                        blueprint.map_or_else(
                            || FieldError::on(&field, &message),
                            |blueprint| blueprint.blame(&plan.manifests, position, &field, &message),
                        )
                    }));
                }
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(Error::Invalid(errors)) }
    }
}

fn usable_team<'a>(catalog: &'a Catalog, actor: &Actor, name: &str) -> Result<&'a TeamListing> {
    if name.is_empty() {
        return Err(FieldError::on("team", "Choose a team.").into());
    }
    actor.must_act_for(name, "team")?;
    let team = catalog.teams.get(name).ok_or(Error::NotFound("team"))?;
    // Other problems may have been mended a moment ago, so those are left to the dry run.
    match team.problem.as_ref().filter(|problem| problem.reason == ProblemReason::NamespaceTaken) {
        Some(problem) => Err(Conflict::TeamNotReady
            .saying(format!("The platform team must mend team {name} first. {}", problem.message))),
        None => Ok(team),
    }
}

/// The settled inputs and their manifests, or everything that is wrong along with `errors`.
pub(super) fn render_inputs(
    blueprint: &Blueprint,
    given: &Value,
    circumstances: &Circumstances,
    mut errors: Vec<FieldError>,
) -> Result<(Value, Vec<Value>)> {
    let given = match given {
        Value::Null => &json!({}),
        Value::Object(_) => given,
        _ => {
            return Err(
                FieldError::on("inputs", "This must be an object with a field for each input.").into()
            );
        }
    };
    let (inputs, hidden) =
        blueprint.inputs.settle(given, |inputs| circumstances.scope(inputs)).map_err(offering_fault)?;
    let misfits = blueprint.inputs.check(&inputs, &hidden);
    match blueprint.policy.objections(&circumstances.scope(&inputs), &blueprint.inputs.schema) {
        Ok(objections) => errors.extend(
            objections
                .into_iter()
                .filter(|objection| misfits.iter().all(|misfit| misfit.place != objection.place)),
        ),
        // A rule cannot be expected to cope with inputs of the wrong shape.
        Err(cause) if misfits.is_empty() => return Err(offering_fault(cause)),
        Err(_) => {}
    }
    errors.extend(misfits);
    if errors.is_empty() {
        let manifests = blueprint.render(&inputs, circumstances).map_err(offering_fault)?;
        errors = blueprint.check_manifests(&manifests);
        if errors.is_empty() {
            return Ok((inputs, manifests));
        }
    }
    Err(Error::Invalid(errors))
}

pub(super) fn offering_fault(cause: String) -> Error {
    FieldError::at(
        &Default::default(),
        format!("The offering cannot handle these inputs. Tell the platform team: {cause}."),
    )
    .into()
}

pub(super) fn reference(catalog: &Catalog, manifest: &Value) -> Result<Reference> {
    let target = Target::deserialize(manifest).map_err(anyhow::Error::from)?;
    let plural = catalog
        .plurals
        .get(&target)
        .cloned()
        .ok_or_else(|| offering_fault(format!("{} is not installed", target.kind)))?;
    Ok(Reference::to(&Kind { target, plural }, manifest))
}

pub(super) fn stamped(manifest: &Value, resource: ResourceId, revision: i32) -> Value {
    let mut manifest = manifest.clone();
    let stamp = json!({"metadata": {"labels": {RESOURCE_LABEL: resource}, "annotations": {REVISION_ANNOTATION: revision.to_string()}}});
    json_patch::merge(&mut manifest, &stamp);
    manifest
}
