//! An approval that a request needs.

use serde::{Deserialize, Serialize};

use crate::crd::{ApprovalRule, Audience};

/// An approval entry that applies to a request.
#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Requirement {
    /// `team`, `platform` or `groups`.
    #[schema(value_type = String, example = "team")]
    pub by: Approvers,
    /// With `by: groups`: the people in any of these can approve.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    pub count: u8,
    /// The condition that asked for it, or null if it always applies.
    pub when: Option<String>,
    /// Why the offering or the policy asks for it, as a sentence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The platform policy that asked for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// Why Automat itself asks for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub because: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Approvers {
    Team,
    Platform,
    Groups,
}

impl Requirement {
    pub fn one(by: Approvers) -> Self {
        Self { by, groups: Vec::new(), count: 1, when: None, message: None, policy: None, because: None }
    }

    /// The groups are sorted, so that two entries for the same people are recognised as that.
    pub fn one_of(groups: &[String]) -> Self {
        let sorted: std::collections::BTreeSet<_> =
            groups.iter().map(|group| group.trim().to_owned()).collect();
        Self { groups: sorted.into_iter().collect(), ..Self::one(Approvers::Groups) }
    }

    pub fn of(rule: &ApprovalRule) -> Self {
        let who = match rule.by {
            _ if !rule.groups.is_empty() => Self::one_of(&rule.groups),
            Audience::Team => Self::one(Approvers::Team),
            Audience::Platform => Self::one(Approvers::Platform),
        };
        Self { count: rule.count, when: rule.when.clone(), message: rule.message.clone(), ..who }
    }

    /// Automat itself asks only for a stage's credential readers, and those are the team's members in the groups.
    pub fn is_for_members(&self) -> bool {
        self.because.is_some()
    }

    /// The requirements in their order, without duplicates.
    pub fn union(requirements: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut distinct = Vec::new();
        for requirement in requirements {
            if !distinct.contains(&requirement) {
                distinct.push(requirement);
            }
        }
        distinct
    }

    /// How many approvals the same approvers must give. One approval counts for each of their entries, so this
    /// is the highest count and not the sum.
    pub fn approvals_needed(requirements: &[Self], by: Approvers, groups: &[String]) -> i32 {
        let theirs =
            requirements.iter().filter(|requirement| requirement.by == by && requirement.groups == groups);
        theirs.map(|requirement| requirement.count.into()).max().unwrap_or(0)
    }
}

/// Rewording the message does not make it another requirement, which a stack would have to get approved again.
impl PartialEq for Requirement {
    fn eq(&self, other: &Self) -> bool {
        let Self { by, groups, count, when, message: _, policy, because } = self;
        (by, groups, count, when, policy, because)
            == (&other.by, &other.groups, &other.count, &other.when, &other.policy, &other.because)
    }
}

impl std::fmt::Display for Requirement {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { count, groups, .. } = self;
        let plural = if *count == 1 { "" } else { "s" };
        match self.by {
            Approvers::Team => write!(out, "{count} team approver{plural}"),
            Approvers::Platform => write!(out, "{count} platform admin{plural}"),
            Approvers::Groups => write!(out, "{count} member{plural} of {}", groups.join(" or ")),
        }
    }
}
