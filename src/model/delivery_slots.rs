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

/// What the deliveries that are under way leave free.
#[derive(Debug)]
pub struct Capacity {
    pub full_destinations: Vec<Destination>,
    pub full_shares: Vec<Share>,
    /// How many deliveries each cluster that is not full can take at once, whatever their teams and offerings.
    pub batch: usize,
}

impl Capacity {
    /// `running` has each delivery that is under way, and whether it is slow.
    pub fn left_by(running: &[(&Delivery, bool)]) -> Self {
        let mut capacity = Self {
            full_destinations: Vec::new(),
            full_shares: Vec::new(),
            batch: MAX_NEW_PER_CLUSTER.min(MAX_PER_TEAM_AND_OFFERING),
        };
        for (delivery, _) in running {
            let here = || running.iter().filter(|(other, _)| other.destination == delivery.destination);
            let Destination::Cluster(cluster) = &delivery.destination else {
                // Parallel pushes to one repository would only race.
                capacity.full_destinations.push(delivery.destination.clone());
                continue;
            };
            let new = here().filter(|(_, is_slow)| !is_slow).count();
            if new >= MAX_NEW_PER_CLUSTER || here().count() >= MAX_PER_CLUSTER {
                capacity.full_destinations.push(delivery.destination.clone());
                continue;
            }
            capacity.batch =
                capacity.batch.min(MAX_NEW_PER_CLUSTER - new).min(MAX_PER_CLUSTER - here().count());
            let (team, offering) = (Some(&delivery.team), Some(&delivery.offering));
            for (team, offering, limit) in [
                (team, offering, MAX_PER_TEAM_AND_OFFERING),
                (team, None, MAX_PER_TEAM_OR_OFFERING),
                (None, offering, MAX_PER_TEAM_OR_OFFERING),
            ] {
                let share =
                    Share { cluster: cluster.clone(), team: team.cloned(), offering: offering.cloned() };
                let used = here().filter(|(other, _)| share.covers(other)).count();
                if used < limit {
                    capacity.batch = capacity.batch.min(limit - used);
                } else if !capacity.full_shares.contains(&share) {
                    capacity.full_shares.push(share);
                }
            }
        }
        capacity
    }

    /// Whether a request can be waiting for a delivery to end.
    pub fn has_anything_full(&self) -> bool {
        !self.full_destinations.is_empty() || !self.full_shares.is_empty()
    }

    /// True if the last claim, made with `before`, filled its batch for a destination that still has room.
    pub fn is_worth_another_claim(&self, before: &Self, claimed: &[Destination]) -> bool {
        claimed.iter().any(|destination| {
            claimed.iter().filter(|other| *other == destination).count() >= before.batch
                && !self.full_destinations.contains(destination)
        })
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
        let Capacity { full_destinations, full_shares, .. } = left_by(running, are_slow);
        !full_destinations.contains(&next.destination) && !full_shares.iter().any(|share| share.covers(next))
    }

    fn left_by(running: impl Iterator<Item = Delivery>, are_slow: bool) -> Capacity {
        let running: Vec<_> = running.collect();
        Capacity::left_by(&running.iter().map(|delivery| (delivery, are_slow)).collect::<Vec<_>>())
    }

    #[test]
    fn a_batch_fits_the_nearest_limit_that_is_not_reached() {
        let of_one_team = |count| (0..count).map(|_| to_cluster("a", "x"));
        assert_eq!(left_by(of_one_team(0), false).batch, 6);
        assert_eq!(left_by((0..4).map(|number| to_cluster(number, number)), false).batch, 2);
        assert_eq!(left_by(of_one_team(5), true).batch, 1);
        assert_eq!(left_by(of_one_team(6), true).batch, 6);
        assert_eq!(left_by((0..9).map(|team| to_cluster(team, "x")), true).batch, 3);
        assert_eq!(left_by((0..22).map(|number| to_cluster(number, number)), true).batch, 2);
    }

    #[test]
    fn only_a_whole_batch_that_leaves_room_is_followed_by_another_claim() {
        let running = |count, are_slow| left_by((0..count).map(|_| to_cluster("a", "x")), are_slow);
        let claimed = |count| vec![Destination::Cluster("local".into()); count];
        assert!(!running(2, false).is_worth_another_claim(&running(0, false), &claimed(2)));
        assert!(!running(6, false).is_worth_another_claim(&running(0, false), &claimed(6)));
        assert!(running(6, true).is_worth_another_claim(&running(5, true), &claimed(1)));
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
