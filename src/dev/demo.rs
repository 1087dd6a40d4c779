//! `automat dev --demo`: fills an empty portal by running the `automat` and `kubectl` commands that the
//! sample users would run.

use std::process::Stdio;

use anyhow::{Result, ensure};
use tokio::process::Command;

use super::Backends;

const MEMBER: &str = "AUTOMAT_TOKEN";
const APPROVER: &str = "AUTOMAT_TOKEN_APPROVER";
const DBA: &str = "AUTOMAT_TOKEN_DBA";
const OUTSIDER: &str = "AUTOMAT_TOKEN_OUTSIDER";

const MANIFESTS: &str = include_str!("../../deploy/dev/demo.yaml");

/// Each step is the variable that holds a user's token, and the arguments separated by a vertical bar.
const SCRIPT: &[(&str, &str)] = &[
    // An expiry warning appears halfway through a lifetime at the earliest, so this lifetime is short. The
    // environment then stays, about to expire, for as long as the test database uses it.
    (MEMBER, "request|dev-environment|checkout-preview|--lifetime=30s|--wait"),
    (MEMBER, "request|test-database|checkout-fixtures|--set=environment=checkout-preview|--wait"),
    (MEMBER, "request|database|orders|--reason=Holds the orders of the web shop|--wait"),
    (MEMBER, "request|database|ledger|--set=size=large|--reason=Seven years of bookings"),
    (APPROVER, "approve|database/ledger|-m|It is in the budget"),
    (MEMBER, "request|database|scratch|--wait"),
    (MEMBER, "delete|database/scratch|--yes"),
    (MEMBER, "request|database|experiment|--set=size=large|--reason=To try a bigger one"),
    (APPROVER, "reject|database/experiment|-m|A small one is enough to try"),
    (MEMBER, "request|database|refunds|--wait"),
    (MEMBER, "request|database|payouts|--stage=staging|--wait"),
    (MEMBER, "request|database|invoices|--stage=prod|--label=service=billing|--reason=Billing goes live"),
    (DBA, "approve|database/invoices|-m|The schema has been reviewed"),
    (
        MEMBER,
        "request|database|payouts|--stage=prod|--set=size=medium|--reason=Payouts passed their tests in staging",
    ),
    (MEMBER, "request|reporting-database|sales|--reason=The monthly sales figures|--wait"),
    (MEMBER, "promote|reporting-database/sales|--set=size=medium|--wait"),
    (MEMBER, "update|reporting-database/sales|--stage=dev|--set=retention=90d|--wait"),
    (OUTSIDER, "request|database|index|--set=size=medium|--wait"),
    (
        MEMBER,
        "request|database|analytics|--set=size=large|--reason=The quarterly reports have outgrown the shared one",
    ),
];
const AWAIT_MANIFESTS: &str = "wait|--for=condition=Ready|offering/test-database|offering/reporting-database|team/payments|platformpolicy/production-databases|platformpolicy/staging-expires";
const CAUSE_DRIFT: &str =
    r#"patch|database|refunds|--namespace=team-payments|--type=merge|--patch={"spec":{"size":"medium"}}"#;

impl Backends {
    /// Does nothing if the portal already has requests.
    pub async fn fill_with_demo(&self) -> Result<()> {
        let automat = std::env::current_exe()?;
        let history =
            self.run(Command::new(&automat), "AUTOMAT_TOKEN_ADMIN", "api|GET|/requests?limit=1").await?;
        if serde_json::from_slice::<serde_json::Value>(&history)?["items"][0].is_object() {
            return Ok(());
        }
        eprintln!("Submitting the demo's requests");
        let kubectl = format!("{}/kubectl", self.variable("AUTOMAT_TOOLS_DIR").unwrap_or_default());
        let manifests = self.folder.path.join("demo.yaml");
        std::fs::write(&manifests, MANIFESTS)?;
        let mut apply = Command::new(&kubectl);
        apply.args(["apply", "--filename"]).arg(manifests);
        self.run(apply, MEMBER, "--server-side").await?;
        self.run(Command::new(&kubectl), MEMBER, AWAIT_MANIFESTS).await?;
        for (token_variable, arguments) in SCRIPT {
            self.run(Command::new(&automat), token_variable, arguments).await?;
        }
        self.run(Command::new(kubectl), MEMBER, CAUSE_DRIFT).await.map(drop)
    }

    async fn run(&self, mut command: Command, token_variable: &str, arguments: &str) -> Result<Vec<u8>> {
        command
            .args(arguments.split('|'))
            .envs(self.variables.iter().cloned())
            .env_remove("AUTOMAT_TEAM")
            .env_remove("AUTOMAT_STAGE");
        command
            .env("AUTOMAT_TOKEN", self.variable(token_variable).unwrap_or_default())
            .env("HOME", &self.folder.path);
        let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(output.stdout)
    }
}
