//! Shuffles requests, decisions and policy edits, and checks the guarantees after each one.
//!
//! The checks use the test's own reading of the policy and of the objects, not admission's.

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;

const SEEDS: u64 = 120;
const MOVES_PER_SEED: usize = 80;

/// The policy edits. Each offering is compiled once, because that is the slow part.
#[derive(Clone, Copy, Debug)]
struct Policy {
    /// Team approvals for an update.
    update_approvals: usize,
    /// Whether removing anything needs a platform admin.
    guards_delete: bool,
    max_size: i64,
}

impl Policy {
    fn all() -> Vec<(Self, Listing)> {
        let variants = [(0, false, 9), (1, false, 9), (2, true, 9), (0, true, 2), (1, false, 2)];
        let compile = |(update_approvals, guards_delete, max_size)| {
            let mut approvals = Vec::new();
            if update_approvals > 0 {
                approvals.push(json!({"by": "team", "count": update_approvals}));
            }
            if guards_delete {
                approvals.push(json!({"by": "platform", "operations": ["delete"]}));
            }
            let spec =
                json!({"approvals": approvals, "rules": [{"expr": format!("inputs.size <= {max_size}")}]});
            (Self { update_approvals, guards_delete, max_size }, listing(&spec.to_string()))
        };
        variants.map(compile).into()
    }
}

struct Run<'a> {
    sim: Sim,
    policies: &'a [(Policy, Listing)],
    policy: Policy,
    /// The policy at the request's submission, and at each retry.
    admitted_under: Vec<Policy>,
    /// The steps as they were submitted.
    submitted_steps: Vec<Step>,
    /// Which outcomes have occurred, to show that the moves reach the cases that matter.
    seen: &'a mut BTreeSet<String>,
}

impl Run<'_> {
    fn make_move(&mut self, random: &mut StdRng) {
        let state = self.sim.request().state;
        let people = [member(), approver(), admin(), other_admin()];
        let person = &people[random.random_range(0..people.len())];
        let (name, outcome) = match random.random_range(0..20) {
            0..2 => ("protect", self.sim.submit(person, self.sim.plan(Operation::Protect))),
            2..4 => ("unprotect", self.sim.submit(person, self.sim.plan(Operation::Unprotect))),
            4..7 => {
                let inputs = json!({"size": random.random_range(1..4), "twin": random.random_bool(0.7), "data": random.random_bool(0.7)});
                (
                    "change",
                    self.sim
                        .try_revise(Operation::Update, &inputs)
                        .and_then(|plan| self.submit(person, plan)),
                )
            }
            7 => ("delete", self.submit(person, self.sim.delete())),
            8..12 => ("approve", self.sim.approve(person)),
            12 => ("cancel", self.sim.apply(&Event::Cancel)),
            13..15 => ("retry", self.sim.retry(person).map(|()| self.admitted_under.push(self.policy))),
            15..17 => {
                let (policy, listing) = &self.policies[random.random_range(0..self.policies.len())];
                self.policy = *policy;
                self.sim.offer(listing.clone());
                if random.random_bool(0.15) {
                    self.sim.catalog.offerings.clear();
                }
                return;
            }
            _ if state != State::Queued => return,
            17 | 18 => ("fail", self.sim.fail()),
            _ => return self.deliver(),
        };
        let outcome = code(outcome);
        self.seen.insert(format!("{name} {outcome}"));
        let request = self.sim.request();
        if outcome != "ok" {
            assert_eq!(request.state, state, "a refused {name} changed the request");
        } else if request.state == State::Queued
            && state != State::Queued
            && request.operation != Operation::Delete
        {
            assert!(!self.sim.catalog.offerings.is_empty(), "{name} queued a change of a removed offering");
        }
        if name == "retry" && request.state == State::AwaitingApproval && outcome == "ok" {
            self.seen.insert("retry waits".into());
        }
    }

    fn submit(&mut self, person: &Actor, plan: Plan) -> Result<()> {
        let was_open = !self.sim.request().is_final;
        let steps = plan.steps.clone();
        self.sim.submit(person, plan)?;
        assert!(!was_open, "the resource has two open requests");
        self.submitted_steps = steps;
        self.admitted_under = vec![self.policy];
        Ok(())
    }

    fn deliver(&mut self) {
        let objects_before = self.sim.live.objects.len();
        let had_data = self.sim.live.resource.inputs["data"] == true;
        self.sim.deliver();
        let request = self.sim.request();
        let resource = &self.sim.live.resource;
        assert_eq!(request.steps, self.submitted_steps, "what was delivered is not what was submitted");

        let has_removed = self.sim.live.objects.len() < objects_before;
        let has_lost_data = had_data && resource.inputs["data"] == false;
        assert!(
            !resource.protected || !(has_removed || has_lost_data),
            "a protected resource lost something"
        );

        let approvers: BTreeSet<_> = request.decisions.iter().map(|decision| decision.person_id.0).collect();
        assert!(!approvers.contains(&request.requested_by.id), "the requester approved");
        let has_admin = [admin(), other_admin()].iter().any(|admin| approvers.contains(&admin.who.id));
        for policy in &self.admitted_under {
            if request.operation == Operation::Update {
                let needed = policy.update_approvals + usize::from(has_removed && policy.guards_delete);
                assert!(approvers.len() >= needed, "{} approvals under {policy:?}", approvers.len());
                assert!(
                    resource.inputs["size"].as_i64() <= Some(policy.max_size),
                    "a rule of {policy:?} was broken"
                );
            }
        }
        // With the offering removed, an admin's own word is enough. So only other requesters are checked.
        let is_by_admin = [admin(), other_admin()].iter().any(|admin| admin.who == request.requested_by);
        if has_removed && self.admitted_under[0].guards_delete && !is_by_admin {
            assert!(has_admin, "something was removed without a platform approval");
        }
        self.seen.insert(format!("deliver {}", request.operation));
    }
}

#[test]
fn no_order_of_events_breaks_a_guarantee() {
    let policies = Policy::all();
    let mut seen = BTreeSet::new();
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut random = StdRng::seed_from_u64(seed);
        let mut sim = Sim::delivered("{}");
        sim.offer(policies[0].1.clone());
        let mut run = Run {
            sim,
            policies: &policies,
            policy: policies[0].0,
            admitted_under: Vec::new(),
            submitted_steps: Vec::new(),
            seen: &mut seen,
        };
        for _ in 0..MOVES_PER_SEED {
            run.make_move(&mut random);
            if run.sim.live.resource.phase != Phase::Live {
                break;
            }
        }
    }
    for outcome in [
        "deliver update",
        "deliver delete",
        "change protected",
        "delete protected",
        "approve protected",
        "approve offering_not_ready",
        "protect open_request",
        "retry protected",
        "retry invalid_input",
        "retry offering_not_ready",
        "retry waits",
    ] {
        assert!(seen.contains(outcome), "no seed reached \"{outcome}\"");
    }
}
