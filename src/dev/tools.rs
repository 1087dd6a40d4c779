//! Finds the backends' programs, or installs them from conda-forge.

use std::{
    ffi::OsStr,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::{
    sys::stat::{Mode, umask},
    unistd::geteuid,
};
use sha2::{Digest, Sha256};
use tokio::process::Command;

use super::{folder::user_folder, options::Options};

/// Existing data folders depend on PostgreSQL's major version. Changing it needs an upgrade step.
pub const PACKAGES: [&str; 4] =
    ["etcd=3.4", "kubernetes-server=1.34", "kubernetes-client=1.34", "postgresql=18"];
const PROGRAMS: [&str; 9] = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kubectl",
    "initdb",
    "postgres",
    "psql",
    "pg_dump",
    "pg_restore",
];
const PYTHON: &str = "python3";
const RATTLER_SCRIPT: &str = include_str!("install.py");

/// The folder that holds the programs.
pub struct Tools(PathBuf);

impl Tools {
    pub async fn find(options: &Options) -> Result<Self> {
        let Some(given) = &options.tools_dir else {
            return Self::cached(options.cache_dir.clone(), &PACKAGES).await;
        };
        let given = std::path::absolute(given)?;
        let tools = Self(if given.join("bin/etcd").exists() { given.join("bin") } else { given });
        let missing: Vec<_> =
            PROGRAMS.into_iter().filter(|program| !tools.program(program).is_file()).collect();
        ensure!(
            missing.is_empty(),
            "AUTOMAT_TOOLS_DIR ({}) lacks {}; add them, or unset it to have them installed.",
            tools.0.display(),
            missing.join(", ")
        );
        Ok(tools)
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Installs conda-forge packages into the cache, unless they are already there.
    pub async fn cached(cache_dir: Option<PathBuf>, packages: &[&str]) -> Result<Self> {
        // PostgreSQL refuses to run as root, and the user that it runs as instead cannot read root's home
        // folder.
        let cache = if geteuid().is_root() {
            Some("/var/cache".into())
        } else {
            user_folder("XDG_CACHE_HOME", ".cache")
        };
        let cache = cache_dir.or(cache.map(|cache| cache.join("automat")));
        let cache = std::path::absolute(
            cache.context("There is no home folder to install the backends in; set AUTOMAT_CACHE_DIR.")?,
        )?;
        let prefix = cache.join(format!("tools-{}", hex::encode(&Sha256::digest(packages.join(" "))[..4])));
        let installed_marker = prefix.join(".installed");
        if !installed_marker.exists() {
            let previous_umask = umask(Mode::from_bits_truncate(0o022));
            let lock = fs::create_dir_all(&cache).and_then(|()| File::create(cache.join("install.lock")));
            let lock = lock.map_err(|error| {
                anyhow!(
                    "Cannot install the backends in {} ({error}); set AUTOMAT_CACHE_DIR to another folder.",
                    cache.display()
                )
            })?;
            if lock.try_lock().is_err() {
                eprintln!("Waiting for another automat dev, which is installing the backends");
            }
            while lock.try_lock().is_err() {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            if !installed_marker.exists() {
                _ = fs::remove_dir_all(&prefix);
                install(&cache, &prefix, packages).await?;
                fs::write(&installed_marker, "")?;
            }
            umask(previous_umask);
        }
        Ok(Self(prefix.join("bin")))
    }
}

/// A way to install conda-forge packages.
enum Installer {
    /// A conda client, by the name of its program.
    Conda(&'static str),
    /// Python, with py-rattler from PyPI.
    Python,
}

impl Installer {
    fn find() -> Option<Self> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let is_on_path =
            |program: &str| std::env::split_paths(&path).any(|folder| folder.join(program).is_file());
        match ["micromamba", "mamba", "conda"].into_iter().find(|program| is_on_path(program)) {
            Some(program) => Some(Self::Conda(program)),
            None if is_on_path(PYTHON) => Some(Self::Python),
            None => None,
        }
    }
}

async fn install(cache: &Path, prefix: &Path, packages: &[&str]) -> Result<()> {
    let Some(installer) = Installer::find() else {
        bail!(
            "There is no way to install etcd, Kubernetes and PostgreSQL here; install micromamba or Python with pip, or set AUTOMAT_TOOLS_DIR."
        );
    };
    eprintln!(
        "Installing {} from conda-forge into {} (once, up to 900 MB)",
        packages.join(", "),
        prefix.display()
    );
    if let Installer::Conda(program) = installer {
        let create = ["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"];
        return run(Command::new(program).args(create).arg(prefix).args(packages)).await;
    }
    let library = cache.join("py-rattler");
    run(Command::new(PYTHON)
        .args(["-m", "pip", "install", "--upgrade", "py-rattler>=0.20,<1", "--target"])
        .arg(&library))
    .await?;
    run(Command::new(PYTHON)
        .env("PYTHONPATH", &library)
        .args([OsStr::new("-c"), RATTLER_SCRIPT.as_ref(), prefix.as_ref()])
        .args(packages))
    .await
}

async fn run(command: &mut Command) -> Result<()> {
    let status = command.stdin(Stdio::null()).stdout(std::io::stderr()).kill_on_drop(true).status().await;
    let installer = command.as_std().get_program().display();
    ensure!(
        status.is_ok_and(|status| status.success()),
        "{installer} could not install the backends; check the network and the output above, install micromamba, or set AUTOMAT_TOOLS_DIR."
    );
    Ok(())
}
