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
        /// The portal's PostgreSQL database. Reading rights are enough
        #[arg(long, env = "AUTOMAT_DATABASE_URL", hide_env_values = true, value_name = "URL")]
        database_url: String,
        /// The key that the portal signs with
        #[arg(long, env = "AUTOMAT_AUDIT_KEY", hide_env_values = true, value_name = "KEY")]
        audit_key: AuditKey,
        /// A head from an earlier check or from the portal's log, which the chain must still contain
        #[arg(long, value_name = "POSITION:HASH")]
        head: Option<Head>,
    },
}

pub async fn run(Command::Verify { database_url, audit_key, head }: Command) -> Result<()> {
    match audit_key.verify(&store::pool(&database_url)?, head.as_ref()).await? {
        Verification::Intact { head, unsealed } => super::print(&format!(
            "The audit log is intact. Entries waiting for their seal: {unsealed}.\nHead: {head}\n"
        )),
        Verification::Broken(problem) => bail!("{problem}"),
    }
}
