//! Chooses the `pg_dump` and `pg_restore` that fit a server's major version.

use std::path::PathBuf;

use tokio::process::Command;

use crate::{
    controllers::{error::Result, settings::Settings},
    crd::Progress,
};

/// From this version on, `pg_restore` sets `transaction_timeout`, which older servers refuse.
const FIRST_WITH_TRANSACTION_TIMEOUT: u32 = 17;

pub struct Client {
    /// Empty for the programs on `PATH`.
    pub folder: PathBuf,
    pub major_version: u32,
}

impl Client {
    /// The oldest installed client that works with a server of this major version.
    pub async fn find(settings: &Settings, server: u32) -> Result<Self> {
        let versions = std::fs::read_dir(&settings.postgres_versions_dir).into_iter().flatten().flatten();
        let default = settings.tools_dir.clone().unwrap_or_default();
        let mut installed = Vec::new();
        for folder in std::iter::once(default).chain(versions.map(|version| version.path().join("bin"))) {
            installed.extend(Self::in_folder(folder).await);
        }
        installed.sort_by_key(|client| client.major_version);
        let mut versions: Vec<_> = installed.iter().map(|client| client.major_version.to_string()).collect();
        versions.dedup();
        installed.into_iter().find(|client| works_with(client.major_version, server)).ok_or_else(|| {
            let found = if versions.is_empty() { "none".into() } else { format!("only {}", versions.join(", ")) };
            let folder = settings.postgres_versions_dir.join(format!("{server}/bin"));
            let message = format!(
                "Backups of this server need pg_dump and pg_restore {server}, and the controller has {found}. Install them in {}.",
                folder.display()
            );
            Progress::Stalled.because("ClientMismatch", message).into()
        })
    }

    async fn in_folder(folder: PathBuf) -> Option<Self> {
        let output = Command::new(folder.join("pg_restore"))
            .arg("--version")
            .kill_on_drop(true)
            .output()
            .await
            .ok()?;
        // It prints a line such as `pg_restore (PostgreSQL) 16.4 (Debian 16.4-1)`.
        let text = String::from_utf8(output.stdout).ok()?;
        let major_version =
            text.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())?;
        Some(Self { folder, major_version })
    }
}

fn works_with(client: u32, server: u32) -> bool {
    client >= server && (client < FIRST_WITH_TRANSACTION_TIMEOUT || server >= FIRST_WITH_TRANSACTION_TIMEOUT)
}

#[cfg(test)]
mod tests {
    use super::works_with;

    #[test]
    fn a_client_must_be_able_to_dump_and_to_restore() {
        let clients_for = |server| (14..=18).filter(|client| works_with(*client, server)).collect::<Vec<_>>();
        assert_eq!(clients_for(14), [14, 15, 16]);
        assert_eq!(clients_for(16), [16]);
        assert_eq!(clients_for(17), [17, 18]);
        assert_eq!(clients_for(18), [18]);
    }
}
