//! Following a request to its end, and then its resource.

use std::{
    io::{IsTerminal, stderr},
    time::Duration,
};

use anyhow::{Result, bail};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    connection::{Portal, Unreachable, full_name},
    text,
};
use crate::{
    cli::output::{painted, wants_colour},
    health::one_line,
};

const BETWEEN_LOOKS: Duration = Duration::from_millis(400);

/// A wait that did not end well.
#[derive(Debug, thiserror::Error)]
pub enum Unhappy {
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    Rejected(String),
    #[error("{0}")]
    TimedOut(String),
}

impl Unhappy {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Failed(_) => 3,
            Self::Rejected(_) => 4,
            Self::TimedOut(_) => 5,
        }
    }
}

/// A bare number is seconds.
pub fn parse_timeout(text: &str) -> Result<Duration, String> {
    text.trim()
        .parse()
        .map(|seconds: u32| Duration::from_secs(seconds.into()))
        .or_else(|_| crate::values::duration(text))
}

/// Says each new state on standard error. On a terminal it takes the place of the last.
struct Progress {
    name: String,
    last: String,
}

impl Progress {
    fn say(&mut self, state: &str, why: &str) {
        let line = one_line(&format!("{state}. {why}"));
        if line != self.last {
            let shown = format!(
                "{}: {}{}",
                self.name,
                painted(state, wants_colour(&stderr())),
                &line[state.len().min(line.len())..]
            );
            if stderr().is_terminal() {
                eprint!("\r\x1b[2K\x1b[?7l{shown}\x1b[?7h")
            } else {
                eprintln!("{shown}")
            }
            self.last = line;
        }
    }

    /// Looks until `judge` gives an end. A portal that is away is waited for too.
    async fn follow(
        &mut self,
        portal: &Portal,
        path: &str,
        judge: impl Fn(&Value) -> (String, String, bool),
    ) -> Result<Value> {
        loop {
            match portal.get(path).await {
                Ok(found) => {
                    let (state, why, is_over) = judge(&found);
                    self.say(&state, &why);
                    if is_over {
                        return Ok(found);
                    }
                }
                Err(away) if away.is::<Unreachable>() => {
                    self.say("unknown", "The portal cannot be reached. Still waiting.")
                }
                Err(error) => return Err(error),
            }
            sleep(BETWEEN_LOOKS).await;
        }
    }

    async fn through(&mut self, portal: &Portal, request: &Value, resource: &str) -> Result<Value> {
        if !request.is_null() {
            let path = format!("/requests/{}", text(&request["id"]));
            let why = |request: &Value| match request["delayed_by"].as_str() {
                Some(cause) => cause.into(),
                None if request["final"] == false => format!("{}{path}", portal.url),
                None => text(&request["git"]["commit_url"]),
            };
            let ended = self
                .follow(portal, &path, |request| {
                    (text(&request["state"]), why(request), request["final"] == true)
                })
                .await?;
            let last_word = ended["decisions"]
                .as_array()
                .and_then(|decisions| decisions.last())
                .filter(|decision| decision["approved"] == false);
            let remark = one_line(&last_word.map_or(text(&ended["error"]["message"]), |decision| {
                format!("{}: {}", text(&decision["name"]), text(&decision["comment"]))
            }));
            match ended["state"].as_str().unwrap_or_default() {
                "delivered" => {}
                "failed" => bail!(Unhappy::Failed(format!(
                    "The request failed: {remark}\nOnce that is mended, run automat retry {}.",
                    text(&ended["id"])
                ))),
                state => {
                    bail!(Unhappy::Rejected(format!("The request ended as {state}. {remark}").trim().into()))
                }
            }
        }
        let path = format!("/resources/{resource}");
        let (good, bad): (&[_], &[_]) = match request["operation"].as_str() {
            Some("delete") => (&["deleted"], &[]),
            Some("extend" | "protect" | "unprotect") => return portal.get(&path).await,
            _ => (&["ready", "succeeded", "suspended"], &["failed", "missing", "deleted"]),
        };
        let judge = |thing: &Value| {
            let health = thing["health"].as_str().unwrap_or("pending");
            (health.to_owned(), text(&thing["reason"]), good.contains(&health) || bad.contains(&health))
        };
        // An action that makes something is over when that is.
        let made = &request["manifests"][0]["metadata"];
        let ended = if made["labels"][crate::crd::MADE_FOR_LABEL].is_string() {
            let product = |list: &Value| {
                list["items"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .find(|product| product["name"] == made["name"])
                    .cloned()
                    .unwrap_or_default()
            };
            self.name = text(&made["name"]);
            product(&self.follow(portal, &format!("{path}/products"), |list| judge(&product(list))).await?)
        } else {
            self.follow(portal, &path, judge).await?
        };
        if bad.contains(&ended["health"].as_str().unwrap_or_default()) {
            bail!(Unhappy::Failed(format!("{} is {} See {}{path}", self.name, self.last, portal.url)));
        }
        Ok(ended)
    }
}

/// Gives the resource, or what the action made. With a null request it waits for `subject`, a resource, alone.
pub async fn until_done(
    portal: &Portal,
    request: &Value,
    subject: &Value,
    deadline: Instant,
) -> Result<Value> {
    let mut progress = Progress { name: full_name(subject), last: String::new() };
    let resource = text(subject.get("resource_id").unwrap_or(&subject["id"]));
    let outcome = timeout_at(deadline, progress.through(portal, request, &resource)).await;
    if stderr().is_terminal() {
        eprintln!();
    }
    outcome.unwrap_or_else(|_| {
        let Progress { name, last } = progress;
        bail!(Unhappy::TimedOut(format!(
            "The time is up, and {name} is {last}\nThe request goes on. Follow it with automat get {name}."
        )))
    })
}
