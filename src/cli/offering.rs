//! `automat offering`: commands that help to write offerings.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use kube::ResourceExt;
use serde_json::Value;

use super::{files::read_documents, output::print};
use crate::{
    catalog::{Diagnostic, KindSchemas, Schema, lint, starter},
    cluster::Cluster,
    crd::{Offering, Target},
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
    /// Name each mistake in offerings, and warn where they give a requester much power. Exits 1 on a mistake
    #[command(after_help = "Examples:\n  automat offering check cluster.yaml")]
    Check {
        /// Files with offerings, or - for standard input. A CRD among them is used instead of the cluster's
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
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
            let (kind, schema) = connect()
                .await?
                .kind_of_crd(&crd)
                .await
                .context(UNREACHABLE)?
                .map_err(|problem| anyhow!(problem.message))?;
            print(&starter::offering(&kind.target, &schema))
        }
        Command::Check { files } => check(&read_all(&files)?).await,
        Command::Rbac { files } => {
            let cluster = connect().await?;
            let mut roles = Vec::new();
            for (file, document) in
                read_all(&files)?.iter().filter(|(_, document)| document["kind"] == "Offering")
            {
                let offering = lint::parse_offering(document)
                    .0
                    .with_context(|| format!("{file} has mistakes; run automat offering check on it."))?;
                let permissions = cluster
                    .required_permissions(&offering.spec)
                    .await
                    .context(UNREACHABLE)?
                    .map_err(|problem| anyhow!("{file}: {}", problem.message))?;
                let for_children = cluster.child_permissions(&offering.spec).await.context(UNREACHABLE)?;
                roles.push(starter::roles(&offering.name_any(), &[permissions, for_children].concat()));
            }
            print(&roles.join("---\n"))
        }
    }
}

const UNREACHABLE: &str = "Cannot ask the cluster about its kinds. Check KUBECONFIG";

async fn connect() -> Result<Cluster> {
    Ok(Cluster::new(super::cluster_config().await?)?)
}

/// Returns each document with the name of its file.
fn read_all(files: &[PathBuf]) -> Result<Vec<(String, Value)>> {
    let mut documents = Vec::new();
    for file in files {
        documents.extend(
            read_documents(file, crate::catalog::yaml::documents)?
                .into_iter()
                .map(|document| (file.display().to_string(), document)),
        );
    }
    ensure!(
        documents.iter().any(|(_, document)| document["kind"] == "Offering"),
        "There is no document with \"kind: Offering\" here. automat offering init prints one to start from."
    );
    Ok(documents)
}

async fn check(documents: &[(String, Value)]) -> Result<()> {
    let mut total = 0;
    for (file, document) in documents.iter().filter(|(_, document)| document["kind"] == "Offering") {
        let (offering, mut mistakes) = lint::parse_offering(document);
        let mut warnings = Vec::new();
        if let Some(offering) = offering {
            let advice = lint::check(&offering, &kinds_of(&offering, documents, &mut mistakes).await?);
            mistakes.extend(advice.errors);
            warnings = advice.warnings;
        }
        let name = document["metadata"]["name"].as_str().unwrap_or("the offering");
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
        }
        total += mistakes.len();
    }
    if total > 0 {
        bail!("Mistakes found: {total}.");
    }
    Ok(())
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
            mistakes.push(Diagnostic { place, message: problem.message });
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
