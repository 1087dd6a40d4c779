//! A compiled `PlatformPolicy`. Compiling never fails: a policy with errors is kept, so that it can block what it might
//! match.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{
    Catalog, Diagnostic, ExprContext, Lifetime, Problem, ProblemReason, Requirement,
    compile::Compiler,
    expr::{Expr, Scope},
    names::{self, lists},
    unknown_names,
};
use crate::crd::{ApprovedOperation, Conditions, PlatformPolicySpec, PolicyApproval, PolicyMatch};

pub struct PolicyListing {
    pub name: String,
    pub metadata: kube::api::ObjectMeta,
    pub status: Option<Conditions>,
    /// If the object cannot be parsed, this has only its `match`, or else matches everything.
    pub spec: PlatformPolicySpec,
    /// Changes whenever the spec does.
    pub version: String,
    pub errors: Vec<Diagnostic>,
    pub lifetime: Lifetime,
    rules: Vec<(Expr, String)>,
    approvals: Vec<(Option<Expr>, PolicyApproval)>,
}

impl PolicyListing {
    pub fn compile(object: &Value) -> Self {
        let mut compiler = Compiler::default();
        let declared = object.get("spec").filter(|spec| !spec.is_null());
        let spec = declared.map_or(Ok(PlatformPolicySpec::default()), PlatformPolicySpec::deserialize);
        let spec = spec.unwrap_or_else(|error| {
            compiler.error("spec", format!("It cannot be read: {error}."));
            let matches = PolicyMatch::deserialize(&object["spec"]["match"]).unwrap_or_default();
            PlatformPolicySpec { matches, ..PlatformPolicySpec::default() }
        });
        let mut rules = Vec::new();
        for (index, rule) in spec.rules.iter().enumerate() {
            let message = rule.message.clone().unwrap_or_else(|| format!("It requires {}.", rule.expr));
            rules.extend(compiler.expr(&format!("spec.rules[{index}].expr"), &rule.expr).zip(Some(message)));
        }
        let mut approvals = Vec::new();
        for (index, approval) in spec.approvals.iter().enumerate() {
            let when = approval.agreement.when.as_deref();
            approvals.push((
                compiler.optional_expr(&format!("spec.approvals[{index}].when"), when),
                approval.clone(),
            ));
        }
        let lifetime = Lifetime::compile(&mut compiler, spec.lifetime.as_ref());
        let unknown = compiler.expressions.iter().flat_map(|used| unknown_names::in_expr(used, false));
        let errors = unknown.chain(compiler.mistakes.iter().cloned()).collect();
        let metadata = kube::api::ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default();
        let status = Conditions::deserialize(&object["status"]).ok();
        Self {
            name: metadata.name.clone().unwrap_or_default(),
            metadata,
            status,
            version: hex::encode(&Sha256::digest(object["spec"].to_string())[..8]),
            spec,
            errors,
            lifetime,
            rules,
            approvals,
        }
    }

    pub fn problem(&self) -> Option<Problem> {
        let errors: Vec<_> = self.errors.iter().map(ToString::to_string).collect();
        let message =
            format!("It blocks every request that it matches until this is fixed. {}", errors.join(" "));
        (!errors.is_empty()).then(|| ProblemReason::Invalid.because(message))
    }

    /// Whether it is unknown which lifetime the policy means to set.
    pub fn has_broken_lifetime(&self) -> bool {
        self.errors.iter().any(|error| error.place == "spec" || error.place.starts_with("spec.lifetime"))
    }

    pub fn matches(&self, context: &ExprContext) -> bool {
        self.matches_place(&context.team, context.stage.as_ref())
            && self.matches_offering(&context.offering, context.category.as_deref())
    }

    pub fn matches_place(&self, team: &str, stage: Option<&String>) -> bool {
        lists(&self.spec.matches.teams, Some(team))
            && lists(&self.spec.matches.stages, stage.map(String::as_str))
    }

    pub fn matches_offering(&self, offering: &str, category: Option<&str>) -> bool {
        let is_same =
            |listed: &String| category.is_some_and(|own| own.to_lowercase() == listed.to_lowercase());
        lists(&self.spec.matches.offerings, Some(offering))
            && self.spec.matches.categories.as_ref().is_none_or(|listed| listed.iter().any(is_same))
    }

    /// The message of each rule that is broken.
    ///
    /// Without `sets_inputs`, a rule about the inputs applies only if it also reads `operation`. Otherwise a resource that
    /// is older than the rule could not even be deleted.
    pub fn violations(&self, scope: &Scope, sets_inputs: bool) -> Result<Vec<&str>, String> {
        let mut broken = Vec::new();
        for (expr, message) in &self.rules {
            let reads = |name: &str| expr.variables().iter().any(|variable| variable == name);
            let applies = sets_inputs || !reads("inputs") || reads("operation");
            if applies && !scope.must_wait_for(expr) && !evaluate(scope, expr)? {
                broken.push(message.as_str());
            }
        }
        Ok(broken)
    }

    /// The approvals for a request that counts as each of these operations.
    pub fn requirements(
        &self,
        operations: &[ApprovedOperation],
        scope: &Scope,
    ) -> Result<Vec<Requirement>, String> {
        let mut requirements = Vec::new();
        for (when, approval) in &self.approvals {
            let listed = approval.operations.as_deref().unwrap_or(operations);
            let is_covered = operations.iter().any(|operation| listed.contains(operation));
            let holds = |when| Ok::<_, String>(!scope.must_wait_for(when) && evaluate(scope, when)?);
            if is_covered && when.as_ref().map_or(Ok(true), holds)? {
                requirements.push(Requirement {
                    policy: Some(self.name.clone()),
                    ..Requirement::of(&approval.agreement)
                });
            }
        }
        Ok(requirements)
    }

    /// A sentence for each stage, team, offering or category in `match` that the catalog does not have.
    pub fn unknown_names(&self, catalog: &Catalog) -> Vec<String> {
        let PolicyMatch { teams, offerings, categories, .. } = &self.spec.matches;
        let all_categories =
            catalog.offerings.values().filter_map(|listing| listing.offering.spec.category.as_deref());
        let all_categories: BTreeSet<_> = all_categories.collect();
        let mut categories = categories.clone();
        if let Some(listed) = &mut categories {
            listed.retain(|name| {
                all_categories.iter().all(|known| known.to_lowercase() != name.to_lowercase())
            });
        }
        [
            self.unknown_stages(catalog.stage_names()),
            unknown("There is no team", teams, &catalog.teams.keys().map(String::as_str).collect()),
            unknown(
                "There is no offering",
                offerings,
                &catalog.offerings.keys().map(String::as_str).collect(),
            ),
            unknown("No offering has the category", &categories, &all_categories),
        ]
        .concat()
    }

    /// A sentence for each production stage that the policy misses, although it names another team's.
    pub fn missed_production_stages(&self, catalog: &Catalog) -> Vec<String> {
        let teams = catalog.teams.values().filter(|team| lists(&self.spec.matches.teams, Some(&team.name)));
        let production = teams.flat_map(|team| {
            team.team
                .spec
                .stages
                .iter()
                .filter(|stage| stage.is_production())
                .map(|stage| (&team.name, &stage.name))
        });
        let (matched, missed): (Vec<_>, Vec<_>) =
            production.partition(|(team, stage)| self.matches_place(team, Some(stage)));
        let missed = if matched.is_empty() { Vec::new() } else { missed };
        missed
            .iter()
            .map(|(team, stage)| {
                format!("It does not match the production stage \"{stage}\" of team {team}.")
            })
            .collect()
    }

    pub fn unknown_stages<'a>(&self, known: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        unknown("No team has the stage", &self.spec.matches.stages, &known.into_iter().collect())
    }
}

fn evaluate(scope: &Scope, expr: &Expr) -> Result<bool, String> {
    scope.eval_bool(expr).map_err(|failure| format!("{} failed: {failure}", expr.source))
}

fn unknown(complaint: &str, listed: &Option<Vec<String>>, known: &BTreeSet<&str>) -> Vec<String> {
    let unknown = listed.iter().flatten().filter(|name| !known.contains(name.as_str()));
    unknown
        .map(|name| format!("{complaint} \"{name}\".{}", names::suggestion(name, known.iter().copied())))
        .collect()
}
