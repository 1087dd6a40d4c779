//! Wakes the tasks in this process that wait for a change. A wake-up carries no data and several merge into one, so
//! a slow subscriber blocks nobody and skips to the latest state.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tokio::sync::{Notify, watch};

use crate::{model::ResourceId, store::signals::ChangeSignal};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    Resource(ResourceId),
    Team(String),
    AllTeams,
    Queue,
    Checks,
    Stacks,
    Notices,
}

#[derive(Default)]
pub struct Wakeups {
    topics: Mutex<HashMap<Topic, watch::Sender<()>>>,
    database_silent: Notify,
}

impl Wakeups {
    pub fn subscribe(&self, topic: Topic) -> watch::Receiver<()> {
        let mut topics = self.topics();
        topics.retain(|_, sender| !sender.is_closed());
        topics.entry(topic).or_default().subscribe()
    }

    pub fn dispatch(&self, signal: ChangeSignal) {
        let affected = match signal {
            ChangeSignal::Resource { id, team } => {
                vec![Topic::Resource(id), Topic::Team(team), Topic::AllTeams]
            }
            ChangeSignal::Team(team) => vec![Topic::Team(team), Topic::AllTeams],
            ChangeSignal::Notices => vec![Topic::Notices],
            ChangeSignal::Queue => vec![Topic::Queue],
            ChangeSignal::Checks => vec![Topic::Checks],
            ChangeSignal::Stacks => vec![Topic::Stacks],
            ChangeSignal::Everything => return self.wake_all(),
        };
        let topics = self.topics();
        affected.iter().filter_map(|topic| topics.get(topic)).for_each(|sender| sender.send_replace(()));
    }

    pub fn wake_all(&self) {
        self.topics().values().for_each(|sender| sender.send_replace(()));
    }

    pub fn report_database_silent(&self) {
        self.database_silent.notify_waiters();
    }

    /// Resolves the next time that PostgreSQL stops responding. A query that is under way then may never end.
    pub async fn until_database_goes_silent(&self) {
        self.database_silent.notified().await;
    }

    fn topics(&self) -> MutexGuard<'_, HashMap<Topic, watch::Sender<()>>> {
        self.topics.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
