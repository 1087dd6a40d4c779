//! Installs Automat's CRDs and roles, and a sample catalog, in the cluster.

use std::process::Stdio;

use anyhow::{Result, ensure};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::{io::AsyncWriteExt, process::Command};

use super::{
    control_plane::KUBECONFIG,
    folder::{DataFolder, Password, Port},
    postgres::{self, ADMIN_ROLE},
    tools::Tools,
};
use crate::{
    catalog::yaml,
    controllers::LEASE_NAME,
    crd,
    portal::{DEV_ROLES, issue_dev_token},
    store,
};

const RBAC: &str = include_str!("../../deploy/rbac.yaml");
const SAMPLES: [(&str, &str); 7] = [
    ("teams", include_str!("../../deploy/dev/teams.yaml")),
    ("database", include_str!("../../deploy/offerings/database.yaml")),
    ("database-login", include_str!("../../deploy/offerings/database-login.yaml")),
    ("dev-environment", include_str!("../../deploy/offerings/dev-environment.yaml")),
    ("web-app", include_str!("../../deploy/offerings/web-app.yaml")),
    ("schema-migration", include_str!("../../deploy/offerings/schema-migration.yaml")),
    ("web-service", include_str!("../../deploy/offerings/web-service.yaml")),
];
const APPLY: &str = "apply --server-side --field-manager=automat-dev --filename=-";

pub async fn cluster(folder: &mut DataFolder, tools: &Tools) -> Result<()> {
    let definitions = crd::definitions_as_yaml();
    kubectl(folder, tools, &format!("{APPLY} --force-conflicts"), &format!("{definitions}---\n{RBAC}"))
        .await?;
    kubectl(folder, tools, "wait --for=condition=Established --filename=-", &definitions).await?;
    // A killed run did not release its lease, so delete it. Not on the user's own cluster, where another
    // controller may hold it.
    if folder.state.cluster.is_none() {
        kubectl(
            folder,
            tools,
            &format!("delete lease {LEASE_NAME} --namespace=automat --ignore-not-found"),
            "",
        )
        .await?;
    }

    // The user may edit or delete the samples. A sample is reapplied only when a new version of Automat
    // changes it.
    let server = local_server(folder);
    for (name, manifests) in SAMPLES.into_iter().chain([("server", server.as_str())]) {
        let digest = hex::encode(Sha256::digest(manifests));
        let previous = folder.state.seeded.insert(name.into(), digest.clone());
        if previous != Some(digest) {
            match kubectl(folder, tools, APPLY, manifests).await {
                Err(conflict) if previous.is_some() => {
                    eprintln!("The sample \"{name}\" keeps your edits: {conflict}")
                }
                applied => applied?,
            }
        }
    }
    folder.save()
}

fn local_server(folder: &DataFolder) -> String {
    let admin = json!({"username": ADMIN_ROLE, "password": folder.state.password(Password::AdminRole)});
    let spec = json!({"host": "127.0.0.1", "port": folder.state.port(Port::Postgres), "adminSecret": "local-postgres", "sslMode": "disable", "default": true, "backupStore": {"folder": folder.path.join("backups").to_string_lossy()}});
    yaml::print_all(&[
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "local-postgres", "namespace": "automat"}, "stringData": admin}),
        json!({"apiVersion": "automat.internal/v1alpha1", "kind": "DatabaseServer", "metadata": {"name": "local"}, "spec": spec}),
    ])
}

/// Returns a token for each of `DEV_ROLES`. The tokens stay the same between runs.
pub async fn tokens(folder: &mut DataFolder) -> Result<Vec<SecretString>> {
    let db = store::pool(&postgres::portal_url(&folder.state))?;
    store::observer::release(&mut *db.acquire().await?, None).await?;
    let key = folder.state.password(Password::AuditKey).to_owned().into();
    let mut tokens = Vec::new();
    for role in DEV_ROLES {
        let token = issue_dev_token(
            &db,
            &key,
            role,
            folder.state.tokens.get(role.id).map(|token| token.as_str().into()),
        )
        .await?;
        folder.state.tokens.insert(role.id.into(), token.expose_secret().into());
        tokens.push(token);
    }
    db.close().await;
    folder.save().map(|()| tokens)
}

async fn kubectl(folder: &DataFolder, tools: &Tools, arguments: &str, input: &str) -> Result<()> {
    let mut command = Command::new(tools.program("kubectl"));
    command
        .current_dir(&folder.path)
        .args(["--kubeconfig", KUBECONFIG, "--cache-dir=kubernetes/cache"])
        .args(arguments.split(' '));
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(input.as_bytes()).await?;
    }
    let output = child.wait_with_output().await?;
    ensure!(
        output.status.success(),
        "kubectl {arguments}: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}
