//! `automat dev`: a real control plane and PostgreSQL on loopback, seeded with a catalog.

mod borrowed;
mod certificates;
mod child;
mod control_plane;
mod demo;
mod folder;
mod postgres;
mod seed;
mod tools;

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Result;
use secrecy::ExposeSecret;
use tokio::net::TcpListener;

use self::{child::Children, folder::Folder};
pub use self::{child::Launch, tools::Tools};
use crate::{portal::DEV_ROLES, store, values::shell_word};

#[derive(clap::Args)]
pub struct Options {
    /// Where everything is kept [default: ~/.local/share/automat/dev]
    #[arg(long, env = "AUTOMAT_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The portal's loopback address [default: as last time, else 127.0.0.1:8080 or a free port]
    #[arg(long, value_name = "ADDR", value_parser = crate::web::parse_address)]
    pub listen: Option<SocketAddr>,
    /// Start and seed the backends, but not the portal or the controllers
    #[arg(long)]
    pub backends_only: bool,
    /// Fill an empty portal with sample requests, and offer a tour
    #[arg(long, conflicts_with = "backends_only")]
    pub demo: bool,
    /// Use the current context of this file, instead of starting a control plane
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Install into that cluster without asking
    #[arg(long, short, requires = "kubeconfig")]
    pub yes: bool,
    /// A folder with etcd, kube-apiserver, kube-controller-manager, kubectl and PostgreSQL [default: install them]
    #[arg(long, env = "AUTOMAT_TOOLS_DIR", value_name = "DIR")]
    pub tools_dir: Option<PathBuf>,
    /// Where to install them [default: ~/.cache/automat, or /var/cache/automat for root]
    #[arg(long, env = "AUTOMAT_CACHE_DIR", value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
}

/// The backends of one data folder.
pub struct Backends {
    folder: Folder,
    children: Children,
    /// What goes into the env file, once they run.
    variables: Vec<(&'static str, String)>,
}

impl Backends {
    /// Takes the data folder and the portal's port, so that a clash is reported before anything starts.
    pub async fn reserve(options: &Options) -> Result<(Self, TcpListener)> {
        let mut folder = Folder::open(options.data_dir.clone()).await?;
        let listener = folder.reserve_ports(options.listen).await?;
        Ok((Self { children: Children::new(&folder), folder, variables: Vec::new() }, listener))
    }

    pub async fn start(&mut self, options: &Options) -> Result<()> {
        let has_name = nix::unistd::User::from_uid(nix::unistd::geteuid()).is_ok_and(|user| user.is_some());
        anyhow::ensure!(
            has_name,
            "PostgreSQL cannot run under a user id that has no name; add yours to /etc/passwd."
        );
        let tools = Tools::find(options).await?;
        if let Some(file) = &options.kubeconfig {
            borrowed::adopt(&mut self.folder, &tools, file, options.yes).await?;
            postgres::start(&self.folder, &tools, &self.children).await?;
        } else {
            let (folder, children) = (&self.folder, &self.children);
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
        ];
        let env_file = self.folder.path.join(folder::ENV_FILE);
        self.variables.extend(options.demo.then(|| ("AUTOMAT_TOUR", env_file.display().to_string())));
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

    /// Writes the env file, whose appearance says that all is ready. Gives its path.
    pub fn announce(&self) -> Result<PathBuf> {
        let lines: String =
            self.variables.iter().map(|(key, value)| format!("{key}={}\n", shell_word(value))).collect();
        self.folder.write(folder::ENV_FILE, &lines)
    }

    pub async fn stop(self) {
        self.folder.withdraw_env_file();
        self.children.stop().await;
    }
}
