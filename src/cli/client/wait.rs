//! `--wait`: polls a request until it ends, and then its resource until that is ready.

use std::{
    io::{IsTerminal, stderr},
    time::Duration,
};

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    connection::{ApiClient, Unreachable},
    json::{full_name, text},
};
use crate::{
    cli::output::{coloured, wants_colour},
    health::Health,
    model::Operation,
    values::one_line,
};

const POLL_INTERVAL: Duration = Duration::from_millis(400);

/// A wait that ended without success. Each case has its own exit code.
#[derive(Debug, thiserror::Error)]
pub enum WaitError {
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    Rejected(String),
    #[error("{0}")]
    TimedOut(String),
}

impl WaitError {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Failed(_) => "failed",
            Self::Rejected(_) => "rejected",
            Self::TimedOut(_) => "timed_out",
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Failed(_) => 3,
            Self::Rejected(_) => 4,
            Self::TimedOut(_) => 5,
        }
    }
}

/// How a request ended, as the REST API spells it.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum FinalState {
    Delivered,
    Failed,
    /// Rejected, cancelled or lapsed.
    #[serde(other)]
    Other,
}

/// The result of one poll.
struct Update {
    state: String,
    reason: String,
    is_finished: bool,
}

fn has_health(item: &Value, any_of: &[Health]) -> bool {
    Health::deserialize(&item["health"]).is_ok_and(|health| any_of.contains(&health))
}

/// Prints each new state to standard error. On a terminal, it overwrites the previous one.
struct Progress {
    name: String,
    last_line: String,
}

impl Progress {
    fn report(&mut self, state: &str, reason: &str) {
        let line = one_line(&format!("{state}. {reason}"));
        if line != self.last_line {
            let shown = format!(
                "{}: {}{}",
                self.name,
                coloured(state, wants_colour(&stderr())),
                &line[state.len().min(line.len())..]
            );
            if stderr().is_terminal() {
                eprint!("\r\x1b[2K\x1b[?7l{shown}\x1b[?7h")
            } else {
                eprintln!("{shown}")
            }
            self.last_line = line;
        }
    }

    /// Polls `path` until `assess` says that the wait is over. Keeps waiting while the portal is unreachable.
    async fn poll(
        &mut self,
        portal: &ApiClient,
        path: &str,
        assess: impl Fn(&Value) -> Update,
    ) -> Result<Value> {
        loop {
            match portal.get(path).await {
                Ok(found) => {
                    let Update { state, reason, is_finished } = assess(&found);
                    self.report(&state, &reason);
                    if is_finished {
                        return Ok(found);
                    }
                }
                Err(error) if error.is::<Unreachable>() => {
                    self.report("unknown", "The portal cannot be reached. Still waiting.")
                }
                Err(error) => return Err(error),
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn wait_for_request(&mut self, portal: &ApiClient, request: &Value) -> Result<()> {
        let path = format!("/requests/{}", text(&request["id"]));
        let assess = |request: &Value| {
            let reason = match request["delayed_by"].as_str() {
                Some(cause) => cause.into(),
                None if request["final"] == false => format!("{}{path}", portal.url),
                None => text(&request["git"]["commit_url"]),
            };
            Update { state: text(&request["state"]), reason, is_finished: request["final"] == true }
        };
        let ended = self.poll(portal, &path, assess).await?;
        let last_decision = ended["decisions"].as_array().and_then(|decisions| decisions.last());
        let cause = one_line(&match last_decision {
            Some(decision) if decision["approved"] == false => {
                format!("{}: {}", text(&decision["name"]), text(&decision["comment"]))
            }
            _ => text(&ended["error"]["message"]),
        });
        match FinalState::deserialize(&ended["state"]).unwrap_or(FinalState::Other) {
            FinalState::Delivered => Ok(()),
            FinalState::Failed => bail!(WaitError::Failed(format!(
                "The request failed: {cause}{}\nOnce that is fixed, run automat retry {}.",
                check_log_hint(&ended).unwrap_or_default(),
                text(&ended["id"])
            ))),
            FinalState::Other => {
                let message = format!("The request ended as {}. {cause}", text(&ended["state"]));
                bail!(WaitError::Rejected(message.trim().into()))
            }
        }
    }

    async fn wait_for_both(&mut self, portal: &ApiClient, request: &Value, resource: &str) -> Result<Value> {
        if !request.is_null() {
            self.wait_for_request(portal, request).await?;
        }
        let path = format!("/resources/{resource}");
        let (good, bad): (&[_], &[_]) = match Operation::deserialize(&request["operation"]) {
            // Only a stack fails during its deletion.
            Ok(Operation::Delete) => (&[Health::Deleted], &[Health::Failed]),
            // An object that was deleted with kubectl leaves its resource missing.
            _ if request["while_deleting"] == true => (&[Health::Deleted, Health::Missing], &[]),
            // These change only the portal's records, so there is nothing more to wait for.
            Ok(operation) if operation.is_immediate() => return portal.get(&path).await,
            _ => (
                &[Health::Ready, Health::Succeeded, Health::Suspended],
                &[Health::Failed, Health::Missing, Health::Deleted],
            ),
        };
        let assess = |item: &Value| Update {
            state: item["health"].as_str().unwrap_or("pending").into(),
            reason: text(&item["reason"]),
            is_finished: has_health(item, good) || has_health(item, bad),
        };
        // If an action creates an object, wait for that object instead of the resource.
        let created = &request["manifests"][0]["metadata"];
        let ended = if created["labels"][crate::crd::CREATED_FOR_LABEL].is_string() {
            let find_created = |list: &Value| {
                list["items"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .find(|item| item["name"] == created["name"])
                    .cloned()
                    .unwrap_or_default()
            };
            self.name = text(&created["name"]);
            find_created(
                &self.poll(portal, &format!("{path}/products"), |list| assess(&find_created(list))).await?,
            )
        } else {
            self.poll(portal, &path, assess).await?
        };
        if has_health(&ended, bad) {
            bail!(WaitError::Failed(format!("{} is {} See {}{path}", self.name, self.last_line, portal.url)));
        }
        Ok(ended)
    }
}

/// Waits for a request, and returns its resource or the object that its action created. If `request` is null,
/// waits only for `subject`, which is then a resource.
pub async fn until_done(
    portal: &ApiClient,
    request: &Value,
    subject: &Value,
    deadline: Instant,
) -> Result<Value> {
    let mut progress = Progress { name: full_name(subject), last_line: String::new() };
    let resource = text(subject.get("resource_id").unwrap_or(&subject["id"]));
    let outcome = timeout_at(deadline, progress.wait_for_both(portal, request, &resource)).await;
    if stderr().is_terminal() {
        eprintln!();
    }
    outcome.unwrap_or_else(|_| {
        let Progress { name, last_line } = progress;
        let stage = subject["stage"].as_str().map(|stage| format!(" --stage {stage}")).unwrap_or_default();
        bail!(WaitError::TimedOut(format!(
            "The time is up, and {name} is {last_line}\nThe request goes on. Follow it with automat get {name}{stage}."
        )))
    })
}

/// Says how to read the log of the request's failed check, if one was saved.
fn check_log_hint(request: &Value) -> Option<String> {
    let pod = request["checks"].as_array()?.iter().find_map(|check| check["pod"].as_str())?;
    Some(format!("\nRead its log with: automat logs {} --pod {pod}", text(&request["resource_id"])))
}
