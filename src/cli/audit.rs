//! `automat audit verify`.

use anyhow::{Result, bail};

use crate::{
    portal::{AuditKey, Head, Verification},
    store,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check that no entry was edited, removed or inserted. Exits 1 and names the first bad one
    #[command(after_help = "Examples:\n  automat audit verify")]
    Verify {
        /// The portal's PostgreSQL database. Permission to read is enough
        #[arg(long, env = "AUTOMAT_DATABASE_URL", hide_env_values = true, value_name = "URL")]
        database_url: String,
        /// The key that the portal signs with
        #[arg(long, env = "AUTOMAT_AUDIT_KEY", hide_env_values = true, value_name = "KEY")]
        audit_key: AuditKey,
        /// A key that the portal signed with before. Can be repeated, or have one key on each line
        #[arg(
            long,
            env = "AUTOMAT_EARLIER_AUDIT_KEYS",
            hide_env_values = true,
            value_delimiter = '\n',
            value_name = "KEY"
        )]
        earlier_key: Vec<AuditKey>,
        /// A head from an earlier check or from the portal's log, which the chain must still contain
        #[arg(long, value_name = "POSITION:HASH")]
        head: Option<Head>,
    },
}

pub async fn run(Command::Verify { database_url, audit_key, mut earlier_key, head }: Command) -> Result<()> {
    // An empty line must not become a key that anyone could sign with.
    earlier_key.retain(AuditKey::is_long_enough);
    match audit_key.verify(&earlier_key, &store::pool(&database_url)?, head.as_ref()).await? {
        Verification::Intact { head, unsealed, last_of_earlier_key } => {
            let rotation = last_of_earlier_key
                .map(|id| format!("An earlier key has signed entries up to entry {id}.\n"));
            super::print(&format!(
                "The audit log is intact. Entries waiting for their seal: {unsealed}.\n{}Head: {head}\n",
                rotation.unwrap_or_default()
            ))
        }
        Verification::Broken(problem) => bail!("{problem}"),
    }
}
