use super::*;

pub(super) const PACKAGES: &[&str] = &["kubernetes-helm=4"];

pub async fn helm_folder() -> std::path::PathBuf {
    installed(PACKAGES).await.folder().into()
}

/// Runs Helm against the cluster of `kubectl`, and gives all that it printed.
pub async fn helm(kubectl: &Kubectl, line: &str) -> Result<String, String> {
    let program = helm_folder().await.join("helm");
    let mut command = tied(program.to_str().unwrap(), &[]);
    command
        .args(line.split_whitespace())
        .env("KUBECONFIG", &kubectl.config)
        .env("HOME", kubectl.config.parent().unwrap());
    let output = command.output().await.unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() { Ok(said) } else { Err(said) }
}
