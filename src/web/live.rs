//! Server-sent events. A stream sends the whole state when it connects and after each change, so a client
//! that reconnects or is slow gets the latest state and needs no replay.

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

/// A stream renders again at least this often, to catch changes that send no signal, such as an expired
/// session or a dead observer.
const REFRESH_INTERVAL: Duration = Duration::from_secs(10);
/// Heartbeats let a page tell an idle stream from one that a proxy is buffering.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);

/// After rendering, a stream waits this many times as long as the rendering took. This bounds the load from
/// a list that changes constantly: the busier the portal is, the more changes are merged into one event.
const COOLDOWN_FACTOR: u32 = 10;
const MAX_COOLDOWN: Duration = Duration::from_secs(2);

struct Subscription<F> {
    caller: Caller,
    changes: watch::Receiver<()>,
    render: F,
    last_sent_hash: u64,
    cooldown_until: Instant,
    _permit: super::limits::StreamPermit,
}

/// Sends the output of `render` whenever `topic` changes. The caller is authenticated again before each
/// update, so the stream never outlives their permissions.
pub async fn stream_changes<F, Rendering>(caller: Caller, topic: Topic, render: F) -> Result<Response>
where
    F: Fn(Caller) -> Rendering + Send + Sync + 'static,
    Rendering: Future<Output = Result<String>> + Send,
{
    let _permit = caller.stream_permit()?;
    // Subscribe before the first rendering, so that no change is missed in between.
    let changes = caller.subscribe(topic);
    let stop = caller.app.stop.clone();
    let state = render(caller.clone()).await?;
    let first = state_event(&state);
    let subscription = Subscription {
        caller,
        changes,
        render,
        last_sent_hash: hash(&state),
        cooldown_until: Instant::now(),
        _permit,
    };
    let updates = stream::unfold(Some(subscription), async |subscription| {
        let mut subscription = subscription?;
        Some(match subscription.next().await {
            Some(event) => (event, Some(subscription)),
            None => (Event::default().event("gone"), None),
        })
    });
    let events =
        stream::iter([first]).chain(updates).take_until(stop.cancelled_owned()).map(Ok::<_, Infallible>);
    let events = Sse::new(events)
        .keep_alive(KeepAlive::new().interval(HEARTBEAT_INTERVAL).event(Event::default().event("alive")));
    // A page's stream has the page's URL. If the browser stored the stream, Back would show it instead of the page.
    Ok(([("cache-control", "no-store"), ("x-accel-buffering", "no")], events).into_response())
}

impl<F: Fn(Caller) -> Rendering, Rendering: Future<Output = Result<String>>> Subscription<F> {
    /// Waits for the state to change. Returns `None` once the state can no longer be read. The stream then
    /// ends, so that the client does not mistake the last state for the current one.
    async fn next(&mut self) -> Option<Event> {
        loop {
            if self.cooldown_until > Instant::now() {
                sleep_until(self.cooldown_until).await;
            }
            _ = timeout(REFRESH_INTERVAL, self.changes.changed()).await;
            let started = Instant::now();
            self.caller.actor = self.caller.current_actor().await.ok()?;
            // Box the future. Otherwise every idle stream would reserve the memory that rendering needs.
            let state = Box::pin((self.render)(self.caller.clone())).await.ok()?;
            self.cooldown_until = Instant::now() + (started.elapsed() * COOLDOWN_FACTOR).min(MAX_COOLDOWN);
            let state_hash = hash(&state);
            if state_hash != self.last_sent_hash {
                self.last_sent_hash = state_hash;
                return Some(state_event(&state));
            }
        }
    }
}

fn hash(state: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(state.as_bytes());
    hasher.finish()
}

fn state_event(state: &str) -> Event {
    Event::default().data(state.trim().replace('\r', ""))
}
