//! The npm packages in `tests/node`, installed under `target/` when first needed.

use std::path::{Path, PathBuf};

use tokio::{process::Command, sync::OnceCell};

pub async fn folder() -> &'static Path {
    static INSTALLED: OnceCell<PathBuf> = OnceCell::const_new();
    INSTALLED.get_or_init(install).await
}

async fn install() -> PathBuf {
    let (source, folder) = (
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/node"),
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("node"),
    );
    let lock = |folder: &Path| std::fs::read(folder.join("package-lock.json")).ok();
    let is_current =
        lock(&source) == lock(&folder) && folder.join("node_modules/.package-lock.json").exists();
    std::fs::create_dir_all(&folder).unwrap();
    for file in ["package.json", "package-lock.json", "provider.mjs", "agent.mjs"] {
        std::fs::copy(source.join(file), folder.join(file)).unwrap();
    }
    if !is_current {
        eprintln!("Installing the tests' npm packages");
        assert!(
            Command::new("npm")
                .args(["ci", "--no-audit", "--no-fund", "--silent"])
                .current_dir(&folder)
                .status()
                .await
                .unwrap()
                .success()
        );
    }
    folder
}
