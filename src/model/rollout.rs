//! Carries a stack's delivered request through its components, and says how far that has come.
//!
//! Each step follows from what is stored, so any replica can take the next one, also after a crash.
//!
//! ```text
//!  waits for the others -> its request is submitted -> it is ready once -> done
//!                                  |                        |
//!                                  +-- refused, rejected or failed: stopped until Retry or the next revision
//! ```
//!
//! A component is removed only after the wanted ones are done, and after those that came after it are gone.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    ComponentResource, Operation, Phase, Request, RequestId, ResourceId, State,
    stack::{ComponentChange, PlannedComponent},
};
use crate::health::{Health, Verdict};

/// It is stored as JSON, which must stay readable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rollout {
    /// The stack's request.
    pub request_id: RequestId,
    pub components: Vec<ComponentProgress>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ComponentProgress {
    pub planned: PlannedComponent,
    pub mark: Mark,
}

/// The part of a component's progress that steps change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub resource_id: Option<ResourceId>,
    /// The latest request that this rollout has submitted for it.
    pub request_id: Option<RequestId>,
    /// Whether it has the revision's inputs, or `request_id` gives it those.
    pub is_applied: bool,
    /// Whether it has been ready or suspended with those inputs, or is gone if it is removed.
    pub is_done: bool,
    pub obstacle: Option<Obstacle>,
}

/// Why a component's request could not be submitted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    /// It can pass by itself, so Automat keeps trying.
    Passing(String),
    Refusal(String),
}

/// A component's progress, beside its resource and its requests as they are now.
pub struct ComponentState {
    pub progress: ComponentProgress,
    pub resource: Option<ComponentResource>,
    pub open_request: Option<Request>,
    /// The request of `progress`, until the component is done.
    pub submitted: Option<Request>,
}

pub struct StackState {
    pub request_id: RequestId,
    pub components: Vec<ComponentState>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NextStep {
    /// Evaluate its inputs, and submit the request that it needs for them.
    Apply,
    /// Submit the request that deletes or orphans it.
    Remove,
    /// Cancel a waiting request of an earlier revision.
    Supersede(RequestId),
    Finish,
}

impl Rollout {
    /// The rollout of a request that has just been delivered. It supersedes `earlier`, whether or not that has finished.
    pub fn start(request_id: RequestId, planned: &[PlannedComponent], earlier: &[ComponentState]) -> Self {
        let find = |name: &str| earlier.iter().find(|state| state.progress.planned.component == name);
        let begin = |planned: &PlannedComponent| {
            let before = find(&planned.component);
            // The earlier rollout may have replaced the resource while this request waited.
            let current = before.and_then(ComponentState::existing).map(|resource| resource.id);
            ComponentProgress {
                planned: PlannedComponent { manifests: Vec::new(), ..planned.clone() },
                mark: Mark { resource_id: current.or(planned.resource_id), ..Mark::default() },
            }
        };
        let change = planned.iter().map(|one| one.change).find(|change| *change == ComponentChange::Orphan);
        let unplanned = earlier.iter().filter(|state| {
            state.existing().is_some()
                && planned.iter().all(|one| one.component != state.progress.planned.component)
        });
        let leftovers = unplanned
            .map(|state| state.progress.planned.removal(change.unwrap_or(ComponentChange::Delete), None));
        let all: Vec<_> = planned.iter().cloned().chain(leftovers).collect();
        Self { request_id, components: all.iter().map(begin).collect() }
    }
}

impl ComponentState {
    /// Its resource, unless that has been deleted.
    pub fn existing(&self) -> Option<&ComponentResource> {
        self.resource.as_ref().filter(|resource| resource.phase != Phase::Deleted)
    }

    /// Its name in the stack.
    pub fn key(&self) -> &str {
        &self.progress.planned.component
    }

    pub fn is_ready(&self) -> bool {
        self.resource.as_ref().is_some_and(|resource| resource.succeeded || resource.health.is_healthy())
    }

    pub fn outputs(&self) -> Value {
        self.resource.as_ref().map_or(json!({}), |resource| resource.outputs.clone())
    }

    /// Why the rollout goes no further with this component by itself.
    pub fn stopped_by(&self) -> Option<String> {
        let ComponentProgress { planned, mark, .. } = &self.progress;
        if let Some(Obstacle::Refusal(why)) = &mark.obstacle {
            return Some(why.clone());
        }
        if let Some(ended) =
            self.submitted.as_ref().filter(|request| request.is_final && request.state != State::Delivered)
        {
            let cause = ended.error.as_ref().map(|error| error.message.as_str()).unwrap_or_default();
            return Some(format!("The request to {} it ended as {}. {cause}", ended.verb(), ended.state));
        }
        let run = self
            .resource
            .as_ref()
            .filter(|run| planned.is_run && mark.is_applied && run.has_failed_as_run())?;
        Some(if run.phase == Phase::Deleted {
            "The run ended without success, and has been removed.".into()
        } else {
            run.reason.clone()
        })
    }
}

impl StackState {
    pub fn component(&self, name: &str) -> Option<&ComponentState> {
        self.components.iter().find(|state| state.key() == name)
    }

    pub fn rollout(&self) -> Rollout {
        Rollout {
            request_id: self.request_id,
            components: self.components.iter().map(|state| state.progress.clone()).collect(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.components.iter().all(|state| state.progress.mark.is_done)
    }

    pub fn is_stopped(&self) -> bool {
        self.components.iter().any(|state| state.stopped_by().is_some())
    }

    pub fn wanted(&self) -> impl Iterator<Item = &ComponentState> {
        self.components.iter().filter(|state| !state.progress.planned.is_removal())
    }

    /// What expressions see as `components`.
    pub fn variable(&self) -> Value {
        let entry =
            |state: &ComponentState| json!({"name": state.progress.planned.name, "outputs": state.outputs()});
        self.wanted().map(|state| (state.key(), entry(state))).collect()
    }

    /// How `wanted` differs from what this rollout wants, such as "adds the component cache". The values of outputs do not count.
    pub fn differences_from(&self, wanted: &[PlannedComponent]) -> Vec<String> {
        let mut differences = Vec::new();
        for new in wanted {
            let Some(old) =
                self.wanted().map(|state| &state.progress.planned).find(|old| old.component == new.component)
            else {
                differences.push(format!("adds the component {}", new.component));
                continue;
            };
            let comparable = |planned: &PlannedComponent| {
                let mut inputs = planned.inputs.as_object().cloned().unwrap_or_default();
                inputs.retain(|name, _| {
                    !old.known_later.contains_key(name) && !new.known_later.contains_key(name)
                });
                let mut later = planned.known_later.clone();
                later.retain(|name, _| {
                    old.known_later.contains_key(name) && new.known_later.contains_key(name)
                });
                (inputs, later, planned.after.clone())
            };
            if comparable(old) != comparable(new) {
                differences.push(format!("changes the component {}", new.component));
            }
        }
        let dropped = self.wanted().filter(|state| wanted.iter().all(|new| new.component != state.key()));
        differences.extend(dropped.map(|state| format!("removes the component {}", state.key())));
        differences
    }

    /// The rollout with each stopped component set back to its start.
    pub fn retried(&self) -> Rollout {
        let mut rollout = self.rollout();
        for (progress, state) in rollout.components.iter_mut().zip(&self.components) {
            if state.stopped_by().is_some() {
                progress.mark = Mark { resource_id: progress.mark.resource_id, ..Mark::default() };
            }
        }
        rollout
    }

    /// The components that this one depends on. One that has gone, such as a run, stands for its own dependencies.
    pub fn existing_before(&self, state: &ComponentState) -> Vec<String> {
        let mut names = indexmap::IndexSet::<_>::from_iter(&state.progress.planned.after);
        let (mut existing, mut next) = (Vec::new(), 0);
        while let Some(name) = names.get_index(next) {
            match self.component(name) {
                Some(other) if other.existing().is_some() => existing.push(other.key().into()),
                Some(gone) => names.extend(&gone.progress.planned.after),
                None => {}
            }
            next += 1;
        }
        existing
    }

    /// The first component that this one must wait for.
    fn blocker_of(&self, state: &ComponentState) -> Option<&ComponentState> {
        let planned = &state.progress.planned;
        if !planned.is_removal() {
            let is_unready = |other: &ComponentState| {
                !other.progress.mark.is_done
                    || (planned.change != ComponentChange::Unchanged && !other.is_ready())
            };
            return self
                .wanted()
                .find(|other| planned.after.iter().any(|name| name == other.key()) && is_unready(other));
        }
        self.components.iter().find(|other| {
            let ComponentProgress { planned: theirs, mark, .. } = &other.progress;
            !mark.is_done && (!theirs.is_removal() || theirs.after.contains(&planned.component))
        })
    }

    /// `None` while there is nothing to do for the component but wait.
    pub fn next_step(&self, state: &ComponentState) -> Option<NextStep> {
        let ComponentProgress { planned, mark, .. } = &state.progress;
        if mark.is_done || state.stopped_by().is_some() {
            return None;
        }
        if let Some(open) = &state.open_request {
            let is_earlier =
                open.terms.stack.as_ref().is_some_and(|stack| stack.request_id != self.request_id);
            let waits =
                matches!(open.state, State::Checking | State::AwaitingApproval | State::AwaitingMerge);
            // A deletion or a revision that is no longer wanted must not block the one that is.
            if is_earlier && waits && !open.withdrawn {
                return Some(NextStep::Supersede(open.id));
            }
            if !open.operation.is_immediate() || !mark.is_applied {
                return None;
            }
        }
        let phase = state.existing().map(|resource| resource.phase);
        match (planned.is_removal(), phase) {
            // A resource that was only reserved is released with the rollout's next write.
            (true, None | Some(Phase::Requested)) => Some(NextStep::Finish),
            (false, _) if mark.is_applied => {
                let is_suspended =
                    state.existing().is_some_and(|resource| resource.health == Health::Suspended);
                (state.is_ready() || is_suspended).then_some(NextStep::Finish)
            }
            (true, Some(Phase::Deleting)) if planned.change == ComponentChange::Delete => None,
            (false, Some(Phase::Deleting)) => None,
            _ if self.blocker_of(state).is_some() => None,
            (true, _) => Some(NextStep::Remove),
            (false, _) => Some(NextStep::Apply),
        }
    }

    /// The component's health within this rollout. One that has yet to change is not judged by its earlier inputs.
    pub fn verdict_of(&self, state: &ComponentState) -> Verdict {
        let ComponentProgress { planned, mark, .. } = &state.progress;
        if let Some(why) = state.stopped_by() {
            return Health::Failed.because(why);
        }
        if let Some(open) =
            state.open_request.as_ref().filter(|open| !mark.is_done && !open.operation.is_immediate())
        {
            return match open.state {
                State::AwaitingApproval => {
                    Health::Pending.because(format!("It waits for approval from {}.", open.approvals_left))
                }
                State::AwaitingMerge => Health::Pending.because("Waiting for its pull request to be merged."),
                State::Checking => Health::Progressing.because("Its checks are running."),
                _ if open.operation == Operation::Delete => Health::Deleting.because("It is being deleted."),
                _ => Health::Progressing
                    .because(open.delayed_by.as_deref().unwrap_or("It is being delivered.")),
            };
        }
        if let Some(Obstacle::Passing(why)) = &mark.obstacle {
            return Health::Progressing.because(why);
        }
        let is_current = mark.is_applied || planned.change == ComponentChange::Unchanged;
        match (&state.resource, self.blocker_of(state)) {
            (Some(run), _) if run.succeeded && is_current && run.phase != Phase::Live => {
                Health::Succeeded.because("The run has succeeded, and has been removed.")
            }
            _ if planned.is_removal() && state.existing().is_none() => {
                Health::Deleted.because("It has been removed.")
            }
            (Some(resource), _) if is_current || resource.phase == Phase::Deleting => {
                resource.health.because(&resource.reason)
            }
            (Some(serving), Some(blocker)) if serving.health.is_healthy() => {
                serving.health.because(format!("It runs as it did. Its change waits for {}.", blocker.key()))
            }
            (_, Some(blocker)) => Health::Pending.because(format!("It waits for {}.", blocker.key())),
            _ => Health::Progressing.because("Its request is about to be submitted."),
        }
    }

    /// The worst health of the components. The reason names the one that the stack waits for.
    pub fn verdict(&self, phase: Phase) -> Verdict {
        let only_waits = |state: &ComponentState, verdict: &Verdict| {
            verdict.health == Health::Pending
                && state.open_request.is_none()
                && !state.progress.mark.is_applied
                && self.blocker_of(state).is_some()
        };
        let verdicts = self.components.iter().map(|state| (state, self.verdict_of(state)));
        let worst = verdicts
            .filter(|(state, verdict)| !only_waits(state, verdict))
            .filter(|(state, verdict)| {
                !(verdict.health.is_healthy()
                    || state.progress.planned.is_removal() && state.existing().is_none())
            })
            .min_by_key(|(_, verdict)| SEVERITY.iter().position(|health| *health == verdict.health));
        let in_progress = if phase == Phase::Deleting { Health::Deleting } else { Health::Progressing };
        let Some((state, Verdict { health, reason })) = worst else {
            return match self.components.iter().find(|state| !state.progress.mark.is_done) {
                Some(next) => in_progress.because(format!("Waiting for the component {}.", next.key())),
                None => Health::Ready.because("Every component is ready."),
            };
        };
        let name = state.key();
        let waiting = || format!("Waiting for the component {name}: {reason}");
        match health {
            Health::Failed if state.stopped_by().is_some() => {
                health.because(format!("Stopped at the component {name}: {reason}"))
            }
            _ if phase == Phase::Deleting => in_progress.because(waiting()),
            Health::Pending | Health::Progressing => health.because(waiting()),
            Health::Deleting => in_progress.because(waiting()),
            Health::Suspended if !self.is_done() => in_progress.because(waiting()),
            // A stack that has lost a component is not itself deleted.
            Health::Deleted => Health::Missing.because(format!("The component {name} has been removed.")),
            Health::Missing => health.because(format!(
                "The component {name} is missing: {reason} Recreate {}.",
                state.progress.planned.name
            )),
            _ => health.because(format!("The component {name} is {health}: {reason}")),
        }
    }
}

/// The worst comes first.
const SEVERITY: [Health; 9] = [
    Health::Failed,
    Health::Missing,
    Health::Deleted,
    Health::Degraded,
    Health::Unknown,
    Health::Deleting,
    Health::Progressing,
    Health::Pending,
    Health::Suspended,
];
