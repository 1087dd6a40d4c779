//! Fills an empty portal by doing what its sample people would, with the same program and kubectl.

use std::process::Stdio;

use anyhow::{Result, ensure};
use tokio::process::Command;

use super::Backends;

const MEMBER: &str = "AUTOMAT_TOKEN";
const APPROVER: &str = "AUTOMAT_TOKEN_APPROVER";
const OUTSIDER: &str = "AUTOMAT_TOKEN_OUTSIDER";

/// Whose token, and the arguments with `|` between them.
const SCRIPT: &[(&str, &str)] = &[
    (MEMBER, "request|database|orders|--reason=Holds the orders of the web shop|--wait"),
    (MEMBER, "request|database|ledger|--set=size=large|--reason=Seven years of bookings"),
    (APPROVER, "approve|database/ledger|-m|It is in the budget"),
    (MEMBER, "request|database|scratch|--wait"),
    (MEMBER, "delete|database/scratch|--yes"),
    (MEMBER, "request|database|experiment|--set=size=large|--reason=To try a bigger one"),
    (APPROVER, "reject|database/experiment|-m|A small one is enough to try"),
    (MEMBER, "request|database|refunds|--wait"),
    (MEMBER, "request|dev-environment|checkout-preview|--lifetime=1h|--wait"),
    (OUTSIDER, "request|database|index|--set=size=medium|--wait"),
    (
        MEMBER,
        "request|database|analytics|--set=size=large|--reason=The quarterly reports have outgrown the shared one",
    ),
];
const DRIFT: &str =
    r#"patch|database|refunds|--namespace=team-payments|--type=merge|--patch={"spec":{"size":"medium"}}"#;

impl Backends {
    /// Does nothing to a portal that has been used.
    pub async fn fill_with_demo(&self) -> Result<()> {
        let automat = std::env::current_exe()?;
        let history =
            self.run(Command::new(&automat), "AUTOMAT_TOKEN_ADMIN", "api|GET|/requests?limit=1").await?;
        if serde_json::from_slice::<serde_json::Value>(&history)?["items"][0].is_object() {
            return Ok(());
        }
        eprintln!("Making the demo's requests");
        for (token, line) in SCRIPT {
            self.run(Command::new(&automat), token, line).await?;
        }
        let kubectl = format!("{}/kubectl", self.variable("AUTOMAT_TOOLS_DIR").unwrap_or_default());
        self.run(Command::new(kubectl), MEMBER, DRIFT).await.map(drop)
    }

    async fn run(&self, mut command: Command, token: &str, line: &str) -> Result<Vec<u8>> {
        command.args(line.split('|')).envs(self.variables.iter().cloned()).env_remove("AUTOMAT_TEAM");
        command.env("AUTOMAT_TOKEN", self.variable(token).unwrap_or_default()).env("HOME", &self.folder.path);
        let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(output.stdout)
    }
}
