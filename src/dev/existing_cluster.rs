//! `automat dev --kubeconfig`: uses the user's existing cluster instead of a local control plane.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use kube::config::Kubeconfig;
use tokio::process::Command;

use super::{control_plane::KUBECONFIG, folder::DataFolder, tools::Tools};

/// Copies the file's current context into the data folder. Asks for consent once per data folder.
pub async fn connect(folder: &mut DataFolder, tools: &Tools, file: &Path, has_consent: bool) -> Result<()> {
    let view = Command::new(tools.program("kubectl"))
        .arg("--kubeconfig")
        .arg(file)
        .args(["config", "view", "--minify", "--flatten"])
        .output()
        .await?;
    ensure!(
        view.status.success(),
        "Cannot use {}: {}",
        file.display(),
        String::from_utf8_lossy(&view.stderr).trim()
    );
    let text = String::from_utf8(view.stdout)?;
    let config = Kubeconfig::from_yaml(&text).ok().context("The kubeconfig cannot be read")?;
    let server = config
        .clusters
        .into_iter()
        .find_map(|named| named.cluster?.server)
        .context("The kubeconfig names no server")?;
    if folder.state.cluster.as_ref() != Some(&server) {
        let is_fresh = folder.state.cluster.is_none() && folder.state.seeded.is_empty();
        ensure!(
            is_fresh,
            "{} belongs to another cluster. Choose a new folder with --data-dir.",
            folder.path.display()
        );
        if !has_consent {
            eprint!(
                "This installs Automat's CRDs and roles, the namespace automat and two sample teams into {} ({server}), and leaves them there.\nGo on? [y/N] ",
                config.current_context.unwrap_or_default()
            );
            ensure!(user_confirms().await, "Nothing was installed. To go on without being asked, add --yes.");
        }
        folder.state.cluster = Some(server);
        folder.save()?;
    }
    folder.write(KUBECONFIG, &text).map(drop)
}

/// Reads the answer on its own thread, because the runtime would keep waiting for the line after Ctrl-C.
async fn user_confirms() -> bool {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(std::io::stdin().lines().next()));
    matches!(receiver.await, Ok(Some(Ok(line))) if ["y", "yes"].contains(&line.trim().to_lowercase().as_str()))
}
