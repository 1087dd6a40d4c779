//! A database server cannot be watched, so settled databases are looked at now and then. The look changes
//! nothing on the server, so it cannot race with a pass. Anything amiss starts one, which mends it or reports it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures::{Stream, StreamExt, stream};
use kube::{
    ResourceExt,
    runtime::reflector::{ObjectRef, Store},
};

use super::{Login, connection_limit};
use crate::{
    controllers::{
        Context,
        reconcile::{LONGEST_PASS, RESYNC, Result},
    },
    crd::Database,
};

const AT_ONCE: usize = 8;

/// The login that each database's last pass ended with, by its UID.
#[derive(Default)]
pub struct Logins(Mutex<HashMap<String, Login>>);

impl Logins {
    pub(super) fn all(&self) -> MutexGuard<'_, HashMap<String, Login>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The databases that need a pass.
pub fn findings(
    context: Arc<Context>,
    databases: Store<Database>,
) -> impl Stream<Item = ObjectRef<Database>> {
    let rounds = stream::repeat(()).then(|()| tokio::time::sleep(RESYNC));
    let looks = rounds.flat_map(move |()| stream::iter(databases.state())).map(move |database| {
        let context = context.clone();
        async move {
            let look = tokio::time::timeout(LONGEST_PASS, is_as_left(&context, &database)).await;
            (!matches!(look, Ok(Ok(true)))).then(|| ObjectRef::from_obj(&*database))
        }
    });
    looks.buffer_unordered(AT_ONCE).filter_map(std::future::ready)
}

async fn is_as_left(context: &Context, database: &Database) -> Result<bool> {
    let login = context.logins.all().get(&database.uid().unwrap_or_default()).cloned();
    let (Some(login), Some(status)) = (login, &database.status) else { return Ok(false) };
    let (mut measured, tenant) = (status.clone(), database.tenant());
    let is_sound = status.conditions.holds("Ready")
        && status.notes.is_empty()
        && login.server.has_same_secret(context).await?
        && database.login(context, login.server.clone(), status).await?.details() == login.details()
        && tenant.is_provided(&login.server, connection_limit(database.spec.size)).await?
        && login.finds(&database.spec.extensions).await?;
    if is_sound {
        database.measure(&login.server, &mut measured).await?;
    }
    Ok(is_sound && measured == *status)
}
