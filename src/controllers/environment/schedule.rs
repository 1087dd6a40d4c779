//! Decides whether an environment sleeps, from its schedule and from what was last asked by hand. This module does no I/O.
//!
//! A change by hand holds until the schedule's next change. After that the schedule decides again.

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::{Timestamp, ToSpan, Zoned, civil, tz::TimeZone},
};

use crate::{
    crd::{Day, DevEnvironmentSpec, ManualSleep, SleepSchedule},
    values::parse_time_zone,
};

const WEEKDAYS: [Day; 5] = [Day::Mon, Day::Tue, Day::Wed, Day::Thu, Day::Fri];

pub struct Decision {
    pub asleep: bool,
    pub manual: Option<ManualSleep>,
    /// When `asleep` changes next, in the schedule's time zone.
    pub until: Option<Zoned>,
    /// Why the schedule is not followed.
    pub note: Option<String>,
}

struct Schedule<'a> {
    days: &'a [Day],
    wake_at: civil::Time,
    sleep_at: civil::Time,
    zone: TimeZone,
}

impl<'a> Schedule<'a> {
    fn parse(spec: &'a SleepSchedule) -> Result<Self, String> {
        let time = |text: &str| {
            civil::Time::strptime("%H:%M", text).map_err(|_| format!("{text} is no time of day."))
        };
        Ok(Self {
            days: if spec.days.is_empty() { &WEEKDAYS } else { &spec.days },
            wake_at: time(&spec.wake_at)?,
            sleep_at: time(&spec.sleep_at)?,
            zone: parse_time_zone(&spec.time_zone)?,
        })
    }

    /// The start and end of each waking period, from the day before `time` until eight days later. A time that
    /// daylight saving skips moves forward by the gap, and one that it repeats counts the first time.
    fn periods(&self, time: Timestamp) -> impl Iterator<Item = (Timestamp, Timestamp)> {
        let today = self.zone.to_datetime(time).date();
        let dates = today.saturating_sub(1.day()).series(1.day()).take(10);
        let is_listed = |date: &civil::Date| {
            self.days.iter().any(|day| *day as i8 == date.weekday().to_monday_zero_offset())
        };
        dates.filter(is_listed).filter_map(|date| {
            let last_date = if self.sleep_at > self.wake_at { date } else { date.tomorrow().ok()? };
            let at = |date: civil::Date, time| self.zone.to_timestamp(date.to_datetime(time)).ok();
            at(date, self.wake_at).zip(at(last_date, self.sleep_at))
        })
    }

    fn is_asleep(&self, time: Timestamp) -> bool {
        !self.periods(time).any(|(start, end)| (start..end).contains(&time))
    }

    /// The first time after `time` at which the schedule changes. One that is awake all week has none.
    fn next_change(&self, time: Timestamp) -> Option<Timestamp> {
        let mut edges = self.periods(time).flat_map(|(start, end)| [start, end]);
        let horizon = time.checked_add((8 * 24).hours()).ok()?;
        edges.find(|edge| *edge > time && *edge < horizon && self.is_asleep(*edge) != self.is_asleep(time))
    }
}

/// `seen` is the last decision's `manual`.
pub fn decide(spec: &DevEnvironmentSpec, seen: Option<&ManualSleep>, now: Timestamp) -> Decision {
    let mut manual = spec.asleep.map(|asleep| match seen {
        Some(seen) if seen.asleep == asleep && seen.request == spec.sleep_request => seen.clone(),
        _ => ManualSleep { asleep, request: spec.sleep_request.clone(), since: Some(Time(now)) },
    });
    let (schedule, note) = match spec.schedule.as_ref().map(Schedule::parse).transpose() {
        Ok(schedule) => (schedule, None),
        Err(cause) => (None, Some(format!("The sleep schedule is not followed. {cause}"))),
    };
    if let Some(manual) = &mut manual {
        let end = manual.since.as_ref().and_then(|since| schedule.as_ref()?.next_change(since.0));
        if end.is_some_and(|end| end <= now) {
            manual.since = None;
        }
    }
    let by_hand = manual.as_ref().filter(|manual| manual.since.is_some()).map(|manual| manual.asleep);
    let asleep = by_hand.unwrap_or_else(|| schedule.as_ref().is_some_and(|schedule| schedule.is_asleep(now)));
    let until = schedule.and_then(|schedule| {
        let changes =
            std::iter::successors(schedule.next_change(now), |change| schedule.next_change(*change));
        let change = changes.take(2).find(|change| schedule.is_asleep(*change) != asleep)?;
        Some(change.to_zoned(schedule.zone.clone()))
    });
    Decision { asleep, manual, until, note }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OFFICE: &str = "schedule: {wakeAt: '8:00', sleepAt: '19:00', timeZone: Europe/Berlin}";

    /// Reconciles at each time with its spec, as the controller would, and checks the state and its end.
    fn follow(steps: &[(&str, &str, &str)]) {
        let mut seen = None;
        for (now, spec, expected) in steps {
            let spec = serde_saphyr::from_str(&format!("{{{spec}}}")).unwrap();
            let decision = decide(&spec, seen.as_ref(), format!("{now}:00Z").parse().unwrap());
            let until =
                decision.until.map(|until| until.timestamp().strftime(" until %m-%dT%H:%M").to_string());
            let state = if decision.asleep { "asleep" } else { "awake" };
            assert_eq!(format!("{state}{}", until.unwrap_or_default()), *expected, "at {now}");
            seen = decision.manual;
        }
    }

    #[test]
    fn office_hours_stay_local_across_daylight_saving_changes() {
        // Berlin's clocks go forward on Sunday 28 March 2027, and back on Sunday 31 October.
        follow(&[
            ("2027-03-26T06:59", OFFICE, "asleep until 03-26T07:00"),
            ("2027-03-26T07:00", OFFICE, "awake until 03-26T18:00"),
            ("2027-03-26T18:00", OFFICE, "asleep until 03-29T06:00"),
            ("2027-03-29T06:00", OFFICE, "awake until 03-29T17:00"),
            ("2027-10-29T17:00", OFFICE, "asleep until 11-01T07:00"),
            ("2027-11-01T06:30", OFFICE, "asleep until 11-01T07:00"),
        ]);
    }

    #[test]
    fn a_skipped_or_repeated_time_counts_once() {
        let early = "schedule: {days: [Sun], wakeAt: '02:30', sleepAt: '06:00', timeZone: Europe/Berlin}";
        let night = "schedule: {days: [Sat], wakeAt: '22:00', sleepAt: '02:30', timeZone: Europe/Berlin}";
        follow(&[
            ("2027-03-28T00:00", early, "asleep until 03-28T01:30"),
            ("2027-03-28T01:30", early, "awake until 03-28T04:00"),
            ("2027-10-31T00:15", night, "awake until 10-31T00:30"),
            ("2027-10-31T01:15", night, "asleep until 11-06T21:00"),
        ]);
    }

    #[test]
    fn a_change_by_hand_holds_until_the_next_scheduled_change() {
        let [woken, again, stopped] =
            ["asleep: false, sleepRequest: a", "asleep: false, sleepRequest: b", "asleep: true"]
                .map(|manual| format!("{manual}, {OFFICE}"));
        follow(&[
            ("2027-03-27T12:00", &woken, "awake until 03-29T17:00"),
            ("2027-03-29T05:59", &woken, "awake until 03-29T17:00"),
            ("2027-03-29T17:00", &woken, "asleep until 03-30T06:00"),
            ("2027-03-29T20:00", &again, "awake until 03-30T17:00"),
            ("2027-03-30T10:00", &stopped, "asleep until 03-31T06:00"),
            ("2027-03-31T06:00", &stopped, "awake until 03-31T17:00"),
            // Removing the schedule does not bring back a request that has lapsed.
            ("2027-03-31T20:00", "asleep: true", "awake"),
        ]);
    }

    #[test]
    fn without_a_usable_schedule_only_a_request_counts() {
        let unknown = "schedule: {wakeAt: '8:00', sleepAt: '19:00', timeZone: Berlin}";
        follow(&[
            ("2027-03-27T12:00", "", "awake"),
            ("2027-03-27T12:00", "asleep: true", "asleep"),
            ("2028-03-27T12:00", "asleep: true", "asleep"),
            ("2028-03-27T23:00", unknown, "awake"),
        ]);
        let spec = serde_saphyr::from_str(unknown).unwrap();
        assert!(decide(&spec, None, Timestamp::now()).note.unwrap().contains("Did you mean Europe/Berlin?"));
    }

    #[test]
    fn whole_days_join_up() {
        let weekdays = "schedule: {wakeAt: '00:00', sleepAt: '00:00', timeZone: UTC}";
        let always = "schedule: {days: [Mon, Tue, Wed, Thu, Fri, Sat, Sun], wakeAt: '00:00', sleepAt: '00:00', timeZone: UTC}";
        follow(&[
            ("2027-03-22T09:00", weekdays, "awake until 03-27T00:00"),
            ("2027-03-22T09:00", always, "awake"),
        ]);
    }
}
