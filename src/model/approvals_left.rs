//! The approvals that a request still needs, and what one person's approval counts for.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::catalog::{Approvers, Requirement};

/// How many more people of each kind must approve.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct ApprovalsLeft {
    pub team: i32,
    pub platform: i32,
    /// Only those that still have an approval to give. Left out if there are none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<GroupApprovals>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GroupApprovals {
    /// The people in any of these can approve.
    pub groups: Vec<String>,
    pub count: i32,
    /// Whether they must also be in the request's team.
    #[serde(default)]
    pub members_only: bool,
}

/// The capacity in which someone decides.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Capacity {
    Team,
    Platform,
    Groups(Vec<String>),
    /// An admin stands in for every group, in an emergency.
    BreakGlass,
}

impl ApprovalsLeft {
    /// What the requirements need before anyone has approved.
    pub fn of(requirements: &[Requirement]) -> Self {
        let needed = |by, groups: &[String]| Requirement::approvals_needed(requirements, by, groups);
        let of_groups = requirements.iter().filter(|requirement| requirement.by == Approvers::Groups);
        let distinct: indexmap::IndexSet<_> = of_groups.map(|requirement| &requirement.groups).collect();
        let entry = |groups: &Vec<String>| GroupApprovals {
            groups: groups.clone(),
            count: needed(Approvers::Groups, groups),
            members_only: requirements.iter().any(|one| one.groups == *groups && one.is_for_members()),
        };
        Self {
            team: needed(Approvers::Team, &[]),
            platform: needed(Approvers::Platform, &[]),
            groups: distinct.into_iter().map(entry).collect(),
        }
    }

    pub fn total(&self) -> i32 {
        self.team + self.platform + self.groups.iter().map(|entry| entry.count).sum::<i32>()
    }

    fn of_groups(&self, groups: &[String]) -> i32 {
        self.groups.iter().find(|entry| entry.groups == groups).map_or(0, |entry| entry.count)
    }

    /// What is left after one more approval. `None` if no approval in that capacity is needed.
    pub(super) fn after(&self, capacity: &Capacity) -> Option<Self> {
        let mut left = self.clone();
        match capacity {
            Capacity::Team if left.team > 0 => left.team -= 1,
            Capacity::Platform if left.platform > 0 => left.platform -= 1,
            Capacity::BreakGlass if !left.groups.is_empty() => left.groups.clear(),
            // An approval by "dba" is also one by "dba or sre".
            Capacity::Groups(own) if left.of_groups(own) > 0 => {
                let is_member = self.groups.iter().any(|entry| entry.groups == *own && entry.members_only);
                for entry in left.groups.iter_mut().filter(|entry| is_member || !entry.members_only) {
                    entry.count -= i32::from(own.iter().all(|group| entry.groups.contains(group)));
                }
                left.groups.retain(|entry| entry.count > 0);
            }
            _ => return None,
        }
        Some(left)
    }

    /// What is left once the requirements have grown from `before` to `after`. The approvals that were given still count.
    pub(super) fn grown(&self, before: &[Requirement], after: &[Requirement]) -> Self {
        let (before, mut left) = (Self::of(before), Self::of(after));
        left.team -= before.team - self.team;
        left.platform -= before.platform - self.platform;
        for entry in &mut left.groups {
            entry.count -= before.of_groups(&entry.groups) - self.of_groups(&entry.groups);
        }
        left.groups.retain(|entry| entry.count > 0);
        left
    }
}

/// Such as "1 team approver and 2 members of dba".
impl std::fmt::Display for ApprovalsLeft {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let groups = self.groups.iter().map(|entry| (Requirement::one_of(&entry.groups), entry.count));
        let all = [(Approvers::Team, self.team), (Approvers::Platform, self.platform)]
            .map(|(by, count)| (Requirement::one(by), count));
        let needed = all.into_iter().chain(groups).filter_map(|(who, count)| {
            Some(
                Requirement { count: u8::try_from(count).ok().filter(|count| *count > 0)?, ..who }
                    .to_string(),
            )
        });
        out.write_str(&needed.collect::<Vec<_>>().join(" and "))
    }
}
