//! Shares a destination's deliveries between teams and offerings, so that one that hangs holds up no other.
//!
//! A cluster takes a few new deliveries at a time. One that turns out to be slow, as behind a hanging admission webhook,
//! frees its place among those. From then on it counts only against the larger limits of its team and its offering.

use std::time::Duration;

use super::Destination;

/// A delivery normally takes a few tens of milliseconds.
pub const SLOW_AFTER: Duration = Duration::from_millis(500);
const MAX_NEW_PER_CLUSTER: usize = 6;
const MAX_PER_TEAM_AND_OFFERING: usize = 6;
const MAX_PER_TEAM_OR_OFFERING: usize = 12;
const MAX_PER_CLUSTER: usize = 24;

#[derive(Clone)]
pub struct Delivery {
    pub destination: Destination,
    pub team: String,
    pub offering: String,
}

/// The deliveries to a cluster for one team, one offering, or both.
#[derive(Debug, PartialEq)]
pub struct Share {
    pub cluster: String,
    pub team: Option<String>,
    pub offering: Option<String>,
}

/// What can take no further delivery now.
#[derive(Debug, Default)]
pub struct Full {
    pub destinations: Vec<Destination>,
    pub shares: Vec<Share>,
}

impl Full {
    /// `running` has each delivery that is under way, and whether it is slow.
    pub fn of(running: &[(&Delivery, bool)]) -> Self {
        let mut full = Self::default();
        for (delivery, _) in running {
            let here = || running.iter().filter(|(other, _)| other.destination == delivery.destination);
            let Destination::Cluster(cluster) = &delivery.destination else {
                // Parallel pushes to one repository would only race.
                full.destinations.push(delivery.destination.clone());
                continue;
            };
            if here().filter(|(_, is_slow)| !is_slow).count() >= MAX_NEW_PER_CLUSTER
                || here().count() >= MAX_PER_CLUSTER
            {
                full.destinations.push(delivery.destination.clone());
            }
            let (team, offering) = (Some(&delivery.team), Some(&delivery.offering));
            for (team, offering, limit) in [
                (team, offering, MAX_PER_TEAM_AND_OFFERING),
                (team, None, MAX_PER_TEAM_OR_OFFERING),
                (None, offering, MAX_PER_TEAM_OR_OFFERING),
            ] {
                let share =
                    Share { cluster: cluster.clone(), team: team.cloned(), offering: offering.cloned() };
                if here().filter(|(other, _)| share.covers(other)).count() >= limit
                    && !full.shares.contains(&share)
                {
                    full.shares.push(share);
                }
            }
        }
        full
    }

    pub fn is_empty(&self) -> bool {
        self.destinations.is_empty() && self.shares.is_empty()
    }
}

impl Share {
    fn covers(&self, delivery: &Delivery) -> bool {
        self.team.as_ref().is_none_or(|team| *team == delivery.team)
            && self.offering.as_ref().is_none_or(|offering| *offering == delivery.offering)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn to_cluster(team: impl ToString, offering: impl ToString) -> Delivery {
        Delivery {
            destination: Destination::Cluster("local".into()),
            team: team.to_string(),
            offering: offering.to_string(),
        }
    }

    fn admits(running: impl Iterator<Item = Delivery>, are_slow: bool, next: &Delivery) -> bool {
        let running: Vec<_> = running.collect();
        let full = Full::of(&running.iter().map(|delivery| (delivery, are_slow)).collect::<Vec<_>>());
        !full.destinations.contains(&next.destination) && !full.shares.iter().any(|share| share.covers(next))
    }

    #[test]
    fn slow_deliveries_hold_up_only_their_own_team_or_offering() {
        let stuck = || (0..6).map(|_| to_cluster("a", "x"));
        assert!(!admits(stuck(), false, &to_cluster("b", "y")));
        assert!(!admits(stuck(), true, &to_cluster("a", "x")));
        assert!(admits(stuck(), true, &to_cluster("a", "y")));
        assert!(admits(stuck(), true, &to_cluster("b", "x")));

        let every_team = || (0..12).map(|team| to_cluster(team, "x"));
        assert!(!admits(every_team(), true, &to_cluster("b", "x")));
        assert!(admits(every_team(), true, &to_cluster(0, "y")));
        assert!(!admits((0..12).map(|offering| to_cluster("a", offering)), true, &to_cluster("a", "y")));
        assert!(!admits((0..24).map(|number| to_cluster(number, number)), true, &to_cluster("b", "y")));
    }

    #[test]
    fn a_repository_takes_one_delivery_at_a_time() {
        let to_git = Delivery {
            destination: Destination::Repository("git@example.com:platform.git".into()),
            ..to_cluster("a", "x")
        };
        assert!(!admits([to_git.clone()].into_iter(), true, &to_git));
        assert!(admits([to_git].into_iter(), false, &to_cluster("a", "x")));
    }
}
