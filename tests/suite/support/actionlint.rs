use super::*;

/// Whether a GitHub workflow passes, and what actionlint and shellcheck have said of it.
pub async fn actionlint(workflow: &str) -> (bool, String) {
    let tools = installed(&["actionlint", "shellcheck"]).await;
    let folder = scratch();
    let file = folder.path().join("workflow.yaml");
    std::fs::write(&file, workflow).unwrap();
    let mut command = tokio::process::Command::new(tools.program("actionlint"));
    let output =
        command.arg("-shellcheck").arg(tools.program("shellcheck")).arg(file).output().await.unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}
