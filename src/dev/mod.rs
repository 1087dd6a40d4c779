//! `automat dev`: a real control plane and PostgreSQL on loopback, seeded with a catalog.

mod certificates;
mod child;
mod control_plane;
mod demo;
mod existing_cluster;
mod folder;
mod options;
mod platform;
mod postgres;
mod seed;
mod tools;

use std::{env::consts, path::PathBuf};

use anyhow::Result;
use secrecy::ExposeSecret;
use tokio::net::TcpListener;

use self::{child::Children, folder::DataFolder};
pub use self::{
    child::Launch,
    options::Options,
    tools::{PACKAGES, Tools},
};
use crate::{portal::DEV_ROLES, store, values::shell_quote};

/// The backends of one data folder.
pub struct Backends {
    folder: DataFolder,
    children: Children,
    /// The variables for the env file. They are set once the backends are running.
    variables: Vec<(&'static str, String)>,
}

impl Backends {
    /// Locks the data folder and binds the portal's port, so that a conflict is reported before anything
    /// starts.
    pub async fn reserve(options: &Options) -> Result<(Self, TcpListener)> {
        platform::check(consts::OS, consts::ARCH, options.tools_dir.is_some())?;
        let mut folder = DataFolder::open(options.data_dir.clone()).await?;
        let listener = folder.reserve_ports(options.listen).await?;
        Ok((Self { children: Children::new(&folder), folder, variables: Vec::new() }, listener))
    }

    pub async fn start(&mut self, options: &Options) -> Result<()> {
        let user_has_name =
            nix::unistd::User::from_uid(nix::unistd::geteuid()).is_ok_and(|user| user.is_some());
        anyhow::ensure!(
            user_has_name,
            "PostgreSQL cannot run under a user id that has no name; add yours to /etc/passwd."
        );
        let tools = Tools::find(options).await?;
        if let Some(file) = &options.kubeconfig {
            existing_cluster::connect(&mut self.folder, &tools, file, options.yes).await?;
            postgres::start(&self.folder, &tools, &self.children).await?;
        } else {
            let folder = &self.folder;
            let children = &self.children;
            if let Some(server) = &folder.state.cluster {
                anyhow::bail!(
                    "{} belongs to the cluster at {server}. Add --kubeconfig, or choose another --data-dir.",
                    folder.path.display()
                );
            }
            eprintln!(
                "Starting etcd, the Kubernetes control plane and PostgreSQL in {}",
                folder.path.display()
            );
            tokio::try_join!(
                control_plane::start(folder, &tools, children),
                postgres::start(folder, &tools, children)
            )?;
        }
        store::migrate(&self.database_url(), None).await?;
        seed::cluster(&mut self.folder, &tools).await?;
        let tokens = seed::tokens(&mut self.folder).await?;
        let state = &self.folder.state;
        self.variables = vec![
            ("AUTOMAT_URL", self.url()),
            ("AUTOMAT_LISTEN", state.listen.map(|listen| listen.to_string()).unwrap_or_default()),
            ("KUBECONFIG", self.kubeconfig().display().to_string()),
            ("AUTOMAT_DATABASE_URL", self.database_url()),
            ("AUTOMAT_TOOLS_DIR", tools.folder().display().to_string()),
            ("AUTOMAT_DEV_SIGN_IN", "true".into()),
            ("AUTOMAT_ADMIN_GROUPS", "platform-admins".into()),
            ("AUTOMAT_AUDITOR_GROUPS", "auditors".into()),
            ("AUTOMAT_AUDIT_KEY", state.password(folder::Password::AuditKey).into()),
            ("AUTOMAT_SECRET_KEY", state.password(folder::Password::SecretKey).into()),
        ];
        let env_file = self.folder.path.join(folder::ENV_FILE);
        if options.demo {
            self.variables.push(("AUTOMAT_TOUR", env_file.display().to_string()));
        }
        self.variables.extend(
            DEV_ROLES.iter().zip(tokens).map(|(role, token)| (role.variable, token.expose_secret().into())),
        );
        Ok(())
    }

    pub fn url(&self) -> String {
        self.folder.state.listen.map(|listen| format!("http://{listen}")).unwrap_or_default()
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.path.join(control_plane::KUBECONFIG)
    }

    pub fn database_url(&self) -> String {
        postgres::portal_url(&self.folder.state)
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.as_str())
    }

    /// Writes the env file and returns its path. Scripts and tests wait for this file as the sign that
    /// everything is ready.
    pub fn write_env_file(&self) -> Result<PathBuf> {
        let lines: String =
            self.variables.iter().map(|(key, value)| format!("{key}={}\n", shell_quote(value))).collect();
        self.folder.write(folder::ENV_FILE, &lines)
    }

    pub async fn stop(self) {
        self.folder.remove_env_file();
        self.children.stop().await;
    }
}
