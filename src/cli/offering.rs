//! `automat offering`: commands that help to write offerings.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, anyhow, bail, ensure};
use kube::ResourceExt;
use serde::Deserialize;
use serde_json::Value;

use super::{client::impact, files::read_documents, output::print};
use crate::{
    catalog::{
        Blueprint, Catalog, Diagnostic, KindSchemas, PolicyListing, Schema,
        lint::{self, LintReport},
        names, starter,
    },
    cluster::Cluster,
    crd::{Offering, PlatformPolicy, Target, Team},
    model::Kind,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a starter offering for a CRD that is installed
    #[command(
        after_help = "Examples:\n  automat offering init --crd clusters.postgresql.cnpg.io > cluster.yaml"
    )]
    Init {
        /// The CRD's name, such as clusters.postgresql.cnpg.io
        #[arg(long, value_name = "NAME")]
        crd: String,
    },
    /// Name each mistake in offerings, Teams and policies, and warn where they give a requester much power. Exits 1 on a mistake
    #[command(
        after_help = "Examples:\n  automat offering check cluster.yaml\n  automat offering check --impact cluster.yaml"
    )]
    Check {
        /// Files with offerings, Teams or policies, or - for standard input. A CRD among them is used instead of the cluster's
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Also ask the portal which existing resources would change, and which would be refused. Exits 1 on a refusal
        #[arg(long)]
        impact: bool,
    },
    /// Print the ClusterRoles that the portal needs for offerings
    #[command(after_help = "Examples:\n  automat offering rbac cluster.yaml | kubectl apply -f -")]
    Rbac {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Init { crd } => {
            let cluster = connect().await?;
            let (kind, schema) = cluster
                .kind_of_crd(&crd)
                .await
                .context(UNREACHABLE)?
                .map_err(|problem| anyhow!(problem.message))?;
            let taken = match cluster.list_names(&Kind::of::<Offering>()).await {
                // Automat is not installed there yet.
                Err(error) if error.code() == Some(404) => Vec::new(),
                Err(error) => {
                    eprintln!(
                        "Warning: the cluster's offerings cannot be listed, so check that none has this name. {error}"
                    );
                    Vec::new()
                }
                Ok(names) => names,
            };
            print(&starter::offering(&kind.target, &schema, &taken))
        }
        Command::Check { files, impact } => check(&read_all(&files, &CHECKED_KINDS)?, impact).await,
        Command::Rbac { files } => {
            let cluster = connect().await?;
            let mut roles = Vec::new();
            for (file, document) in
                read_all(&files, &["Offering"])?.iter().filter(|(_, document)| document["kind"] == "Offering")
            {
                let offering = lint::parse::<Offering>(document)
                    .0
                    .with_context(|| format!("{file} has mistakes; run automat offering check on it."))?;
                let permissions = cluster
                    .required_permissions(&offering.spec)
                    .await
                    .context(UNREACHABLE)?
                    .map_err(|problem| anyhow!("{file}: {}", problem.message))?;
                let for_children = cluster.child_permissions(&offering.spec).await.context(UNREACHABLE)?;
                let permissions = [permissions, for_children].concat();
                // A stack needs none of its own, unless one of its fields picks objects.
                if !permissions.is_empty() {
                    roles.push(starter::roles(&offering.name_any(), &permissions));
                }
            }
            print(&roles.join("---\n"))
        }
    }
}

const CHECKED_KINDS: [&str; 3] = ["Offering", "Team", "PlatformPolicy"];
const UNREACHABLE: &str = "Cannot ask the cluster about its kinds. Check KUBECONFIG";

async fn connect() -> Result<Cluster> {
    Ok(Cluster::new(super::cluster_config().await?)?)
}

/// Returns each document with the name of its file. One of them must be of a `wanted` kind.
fn read_all(files: &[PathBuf], wanted: &[&str]) -> Result<Vec<(String, Value)>> {
    let mut documents = Vec::new();
    for file in files {
        documents.extend(
            read_documents(file, crate::catalog::yaml::documents)?
                .into_iter()
                .map(|document| (file.display().to_string(), document)),
        );
    }
    ensure!(
        documents.iter().any(|(_, document)| wanted.iter().any(|kind| document["kind"] == *kind)),
        "There is no document with \"kind: {}\" here. automat offering init prints an offering to start from.",
        wanted.join("\" or \"kind: ")
    );
    Ok(documents)
}

async fn check(documents: &[(String, Value)], with_impact: bool) -> Result<()> {
    let (mut total, mut broken) = (0, 0);
    let teams: Vec<Team> = documents
        .iter()
        .filter(|(_, document)| document["kind"] == "Team")
        .filter_map(|(_, document)| lint::parse(document).0)
        .collect();
    let mut earlier_teams = Vec::new();
    for (file, document) in documents {
        let LintReport { errors: mistakes, warnings } = match document["kind"].as_str() {
            Some("Offering") => check_offering(document, documents).await?,
            Some("Team") => check_team(document, &mut earlier_teams),
            Some("PlatformPolicy") => check_policy(document, &teams),
            _ if is_of_unknown_kind(document) => unknown_kind(document),
            _ => continue,
        };
        let name = document["metadata"]["name"].as_str().unwrap_or("the document");
        let findings = mistakes
            .iter()
            .map(|mistake| ("error", mistake))
            .chain(warnings.iter().map(|warning| ("warning", warning)));
        print(
            &findings
                .map(|(level, finding)| format!("{file}: {name}: {level}: {finding}\n"))
                .collect::<String>(),
        )?;
        if mistakes.is_empty() {
            print(&format!("{file}: {name} has no mistakes.\n"))?;
            if with_impact && document["kind"] == "Offering" {
                broken += impact::report(file, document).await?;
            }
        }
        total += mistakes.len();
    }
    if total > 0 {
        bail!("Mistakes found: {total}.");
    }
    ensure!(broken == 0, "Resources and stacks that this would break: {broken}.");
    Ok(())
}

/// Whether the document claims to be one of Automat's, but of a kind that Automat does not have.
fn is_of_unknown_kind(document: &Value) -> bool {
    let is_ours =
        document["apiVersion"].as_str().is_some_and(|version| version.starts_with("automat.internal/"));
    is_ours
        && crate::crd::definitions().iter().all(|definition| document["kind"] != definition.spec.names.kind)
}

fn unknown_kind(document: &Value) -> LintReport {
    let kind = document["kind"].as_str().unwrap_or_default();
    let message = format!("Automat has no kind \"{kind}\".{}", names::suggestion(kind, CHECKED_KINDS));
    LintReport { errors: vec![Diagnostic { place: "kind".into(), message }], warnings: Vec::new() }
}

async fn check_offering(document: &Value, documents: &[(String, Value)]) -> Result<LintReport> {
    let (offering, mut errors) = lint::parse(document);
    let Some(offering) = offering else { return Ok(LintReport { errors, warnings: Vec::new() }) };
    let kinds = kinds_of(&offering, documents, &mut errors).await?;
    let report = lint::check(&offering, &kinds, &component_offerings(&offering, documents).await?);
    Ok(LintReport { errors: [errors, report.errors].concat(), ..report })
}

/// The offerings among the files, and the cluster's too if the files lack a component's. Only the components' are compiled.
async fn component_offerings(stack: &Offering, documents: &[(String, Value)]) -> Result<Catalog> {
    let mut found: Vec<Value> = documents
        .iter()
        .map(|(_, document)| document)
        .filter(|document| document["kind"] == "Offering")
        .cloned()
        .collect();
    let needed: BTreeSet<_> = stack.spec.components.iter().map(|component| &component.offering).collect();
    if needed.iter().any(|name| found.iter().all(|offering| offering["metadata"]["name"] != **name)) {
        let applied = connect().await?.list_all(&Kind::of::<Offering>(), None).await.context(UNREACHABLE)?;
        // Of two offerings with one name, the catalog keeps the later.
        found.splice(..0, applied);
    }
    let offerings = found.iter().filter_map(|offering| Offering::deserialize(offering).ok());
    let mut catalog = Catalog::of(offerings.map(Arc::new), std::iter::empty());
    for listing in catalog.offerings.values_mut().filter(|listing| needed.contains(&listing.name)) {
        let kinds = kinds_of(&listing.offering, documents, &mut Vec::new()).await?;
        listing.blueprint = Blueprint::compile(&listing.offering, &kinds).ok().map(Arc::new);
    }
    Ok(catalog)
}

fn check_team(document: &Value, earlier: &mut Vec<Team>) -> LintReport {
    let (team, errors) = lint::parse(document);
    let report = team.as_ref().map(|team| lint::check_team(team, earlier)).unwrap_or_default();
    earlier.extend(team);
    LintReport { errors: [errors, report.errors].concat(), ..report }
}

/// Its stages are compared with those of the Teams among the files, if there are any.
fn check_policy(document: &Value, teams: &[Team]) -> LintReport {
    let (parsed, errors) = lint::parse::<PlatformPolicy>(document);
    if parsed.is_none() {
        return LintReport { errors, warnings: Vec::new() };
    }
    let policy = PolicyListing::compile(document);
    let stages = teams.iter().flat_map(|team| &team.spec.stages).map(|stage| stage.name.as_str());
    let unknown = if teams.is_empty() { Vec::new() } else { policy.unknown_stages(stages) };
    let warnings =
        unknown.into_iter().map(|message| Diagnostic { place: "spec.match.stages".into(), message });
    LintReport { warnings: warnings.collect(), errors: [errors, policy.errors].concat() }
}

/// Looks up the schemas of an offering's kinds. A kind that cannot be offered is recorded as a mistake, and
/// gets a schema that allows anything, so that the rest is still checked.
async fn kinds_of(
    offering: &Offering,
    documents: &[(String, Value)],
    mistakes: &mut Vec<Diagnostic>,
) -> Result<KindSchemas> {
    let mut kinds = KindSchemas::new();
    for (place, target) in offering.spec.targets_with_places() {
        let found = match documents.iter().find(|(_, document)| defines(document, target)) {
            Some((_, definition)) => crate::cluster::kind_from_crd(definition, Some(target.version())),
            None => connect().await?.offerable_kind(target).await.context(UNREACHABLE)?,
        };
        let schema = found.map(|(_, schema)| schema).unwrap_or_else(|problem| {
            if !problem.is_tolerated(&offering.spec, target) {
                mistakes.push(Diagnostic { place, message: problem.message });
            }
            Schema::anything()
        });
        kinds.insert(target.clone(), schema.into());
    }
    Ok(kinds)
}

fn defines(document: &Value, target: &Target) -> bool {
    document["kind"] == "CustomResourceDefinition"
        && document["spec"]["group"] == target.group()
        && document["spec"]["names"]["kind"] == target.kind
}
