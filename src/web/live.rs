//! Server-sent events. A stream sends the whole state on connecting and after each change, so a reader
//! that was away or is slow simply gets the latest.

use std::{
    convert::Infallible,
    hash::{DefaultHasher, Hasher},
    time::Duration,
};

use axum::response::{
    IntoResponse, Response, Sse,
    sse::{Event, KeepAlive},
};
use futures::{StreamExt, stream};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout},
};

use super::{extract::Caller, problem::Result};
use crate::portal::Topic;

/// Catches what changes with time alone: a session that expires, an observer that has died.
const REREAD: Duration = Duration::from_secs(10);
/// Lets a page tell a quiet stream from one that a proxy holds back.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// After a reading, a stream rests this many times as long as that took. So a list that changes all the
/// time takes a bounded share of the portal, and the busier the portal is, the more changes fold into one.
const REST_PER_READING: u32 = 10;
const LONGEST_REST: Duration = Duration::from_secs(2);

struct Follower<F> {
    caller: Caller,
    changes: watch::Receiver<()>,
    render: F,
    /// A hash of the last state.
    sent: u64,
    rests_until: Instant,
    _seat: super::limits::Seat,
}

/// Streams what `render` gives. Each time, the caller's rights are worked out afresh.
pub async fn follow<F, Rendering>(caller: Caller, topic: Topic, render: F) -> Result<Response>
where
    F: Fn(Caller) -> Rendering + Send + Sync + 'static,
    Rendering: Future<Output = Result<String>> + Send,
{
    let _seat = caller.app.limits.admit_stream(caller.actor.who.id.to_string(), &caller.metrics().streams)?;
    // Subscribed before the first reading, so that no change falls between the two.
    let changes = caller.hub.subscribe(topic);
    let stop = caller.app.stop.clone();
    let state = render(caller.clone()).await?;
    let first = message(&state);
    let follower =
        Follower { caller, changes, render, sent: hash(&state), rests_until: Instant::now(), _seat };
    let later = stream::unfold(Some(follower), async |follower| {
        let mut follower = follower?;
        Some(match follower.next().await {
            Some(event) => (event, Some(follower)),
            None => (Event::default().event("gone"), None),
        })
    });
    let events =
        stream::iter([first]).chain(later).take_until(stop.cancelled_owned()).map(Ok::<_, Infallible>);
    let events = Sse::new(events)
        .keep_alive(KeepAlive::new().interval(HEARTBEAT).event(Event::default().event("alive")));
    Ok(([("x-accel-buffering", "no")], events).into_response())
}

impl<F: Fn(Caller) -> Rendering, Rendering: Future<Output = Result<String>>> Follower<F> {
    /// `None` once the state cannot be read any more, so that nobody takes the last one for current.
    async fn next(&mut self) -> Option<Event> {
        loop {
            if self.rests_until > Instant::now() {
                sleep_until(self.rests_until).await;
            }
            _ = timeout(REREAD, self.changes.changed()).await;
            let began = Instant::now();
            self.caller.actor =
                self.caller.authenticate(&self.caller.credential, self.caller.origin, false).await.ok()?;
            // Boxed, or each waiting stream would hold the room that a rendering needs.
            let state = Box::pin((self.render)(self.caller.clone())).await.ok()?;
            self.rests_until = Instant::now() + (began.elapsed() * REST_PER_READING).min(LONGEST_REST);
            if std::mem::replace(&mut self.sent, hash(&state)) != self.sent {
                return Some(message(&state));
            }
        }
    }
}

fn hash(state: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(state.as_bytes());
    hasher.finish()
}

fn message(state: &str) -> Event {
    Event::default().data(state.trim().replace('\r', ""))
}
