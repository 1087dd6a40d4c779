//! The data folder: its lock, its ports and its passwords.

use std::{
    collections::BTreeMap,
    fs::{self, File, TryLockError},
    io::{ErrorKind, Write},
    net::{Ipv4Addr, SocketAddr, UdpSocket},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

use crate::portal::random_secret;

pub const ENV_FILE: &str = "env";
const STATE_FILE: &str = "state.json";
/// Every child process holds a shared lock on this file, which shows whether any has outlived a killed run.
pub const CHILDREN_LOCK: &str = "children.lock";
const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8080);

pub struct DataFolder {
    pub path: PathBuf,
    pub state: State,
    _lock: File,
    /// See [`Self::free_port`].
    port_claims: Vec<UdpSocket>,
}

/// The state that is kept between runs. Later versions of Automat must be able to read it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub listen: Option<SocketAddr>,
    ports: BTreeMap<Port, u16>,
    passwords: BTreeMap<Password, String>,
    /// The sample users' tokens, by role.
    pub tokens: BTreeMap<String, String>,
    /// A digest of each sample file as it was last applied.
    pub seeded: BTreeMap<String, String>,
    /// The URL of the user's own cluster, once they have agreed to use it.
    pub cluster: Option<String>,
}

#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::VariantArray, strum::Display,
)]
#[serde(rename_all = "snake_case")]
pub enum Port {
    #[strum(to_string = "etcd")]
    Etcd,
    #[strum(to_string = "etcd")]
    EtcdPeer,
    #[strum(to_string = "the API server")]
    ApiServer,
    #[strum(to_string = "PostgreSQL")]
    Postgres,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum Password {
    ClusterAdmin,
    Superuser,
    PortalRole,
    AdminRole,
    AuditKey,
    SecretKey,
}

impl State {
    pub fn port(&self, port: Port) -> u16 {
        self.ports.get(&port).copied().unwrap_or_default()
    }

    pub fn password(&self, password: Password) -> &str {
        self.passwords.get(&password).map_or("", String::as_str)
    }
}

impl DataFolder {
    pub async fn open(path: Option<PathBuf>) -> Result<Self> {
        let path = path.or_else(|| Some(user_folder("XDG_DATA_HOME", ".local/share")?.join("automat/dev")));
        let path = std::path::absolute(
            path.context("There is no home folder to keep the data in; name one with --data-dir.")?,
        )?;
        let unusable = |error| {
            anyhow!(
                "Cannot use {} as the data folder ({error}); choose another with --data-dir.",
                path.display()
            )
        };
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&path).map_err(unusable)?;
        let lock = File::create(path.join("lock")).map_err(unusable)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!(
                "Another automat dev is using {}; stop it, or choose another folder with --data-dir.",
                path.display()
            );
        }
        let mut state: State = match fs::read(path.join(STATE_FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => State::default(),
            read => serde_json::from_slice(&read.map_err(unusable)?).map_err(|error| {
                anyhow!(
                    "{} is damaged ({error}); repair it, or start afresh with another --data-dir.",
                    path.join(STATE_FILE).display()
                )
            })?,
        };
        for password in <Password as strum::VariantArray>::VARIANTS {
            state.passwords.entry(*password).or_insert_with(|| random_secret("").expose_secret().into());
        }
        let folder = Self { path, state, _lock: lock, port_claims: Vec::new() };
        folder.remove_env_file();
        folder.wait_for_previous_children().await?;
        Ok(folder)
    }

    /// After a `kill -9`, the child processes stop by themselves, which takes a moment.
    async fn wait_for_previous_children(&self) -> Result<()> {
        let lock = File::create(self.path.join(CHILDREN_LOCK))?;
        for _ in 0..600 {
            if lock.try_lock().is_ok() {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        bail!(
            "Programs from an earlier run still use {}; stop them, or choose another folder with --data-dir.",
            self.path.display()
        )
    }

    /// Checks that the backends' ports are free, and binds the portal's port.
    pub async fn reserve_ports(&mut self, listen: Option<SocketAddr>) -> Result<TcpListener> {
        let listener = match listen.or(self.state.listen) {
            Some(address) => {
                ensure!(
                    address.ip().is_loopback(),
                    "Anyone who reaches automat dev can sign in as an admin, so --listen takes only a loopback address such as {DEFAULT_ADDRESS}."
                );
                TcpListener::bind(address).await.map_err(|error| match error.kind() {
                    ErrorKind::AddrInUse => anyhow!(
                        "{address} is taken; stop what is using it, or choose another address with --listen."
                    ),
                    _ => {
                        anyhow!("Cannot listen on {address} ({error}); choose another address with --listen.")
                    }
                })?
            }
            None => match TcpListener::bind(DEFAULT_ADDRESS).await {
                Ok(listener) => listener,
                Err(_) => self.free_port().await?,
            },
        };
        self.state.listen = Some(listener.local_addr()?);
        let mut listeners = Vec::new();
        for port in <Port as strum::VariantArray>::VARIANTS {
            let reserved = match self.state.ports.get(port) {
                None => self.free_port().await?,
                Some(number) => TcpListener::bind((Ipv4Addr::LOCALHOST, *number)).await.map_err(|_| {
                    anyhow!("Port {number}, which this data folder uses for {port}, is taken; stop what is using it, or choose another folder with --data-dir.")
                })?,
            };
            self.state.ports.insert(*port, reserved.local_addr()?.port());
            listeners.push(reserved);
        }
        self.save()?;
        Ok(listener)
    }

    /// Binds a port below the kernel's ephemeral range, so that outgoing connections do not take it before the next run.
    ///
    /// The port is free again until its backend starts. A UDP socket with the same number keeps another `automat dev` from
    /// choosing it meanwhile.
    async fn free_port(&mut self) -> Result<TcpListener> {
        for _ in 0..100 {
            let address = (Ipv4Addr::LOCALHOST, rand::random_range(20000..32000));
            if let Ok(claim) = UdpSocket::bind(address)
                && let Ok(listener) = TcpListener::bind(address).await
            {
                self.port_claims.push(claim);
                return Ok(listener);
            }
        }
        bail!("No port on 127.0.0.1 is free; check that the loopback interface is up.")
    }

    pub fn save(&self) -> Result<()> {
        self.write(STATE_FILE, &serde_json::to_string_pretty(&self.state)?).map(drop)
    }

    /// Writes a file atomically, readable only by its owner.
    pub fn write(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.path.join(name);
        let temporary = self.path.join(format!("{name}.new"));
        let write = || {
            let mut file =
                File::options().write(true).create(true).truncate(true).mode(0o600).open(&temporary)?;
            file.write_all(content.as_bytes())?;
            file.sync_all()?;
            fs::rename(&temporary, &path)
        };
        write().with_context(|| format!("Cannot write {}", path.display()))?;
        Ok(path)
    }

    pub fn remove_env_file(&self) {
        _ = fs::remove_file(self.path.join(ENV_FILE));
    }

    /// Creates a subfolder that other users cannot read.
    pub fn subfolder(&self, name: &str) -> Result<PathBuf> {
        let path = self.path.join(name);
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        Ok(path)
    }
}

/// The XDG folder that `variable` names, or else `below_home` in the home folder.
pub fn user_folder(variable: &str, below_home: &str) -> Option<PathBuf> {
    let chosen = std::env::var_os(variable).map(PathBuf::from).filter(|path| Path::is_absolute(path));
    chosen.or_else(|| Some(std::env::home_dir()?.join(below_home)))
}
