//! Holds the new values of a request's secret inputs, encrypted, until the request ends.

use secrecy::ExposeSecret;
use serde_json::{Map, Value};
use sqlx::PgConnection;

use crate::{
    catalog::{
        FieldError,
        secrets::{SecretValues, needed_again},
    },
    model::{Conflict, Error, Request, RequestId, Result, offering, render},
    portal::Portal,
    store::secrets,
    values::Path,
};

fn context(request: RequestId, name: &str) -> String {
    format!("request {request} {name}")
}

impl Portal {
    pub(super) async fn hold_secrets(
        &self,
        tx: &mut PgConnection,
        request: RequestId,
        values: &SecretValues,
    ) -> Result<()> {
        for (name, value) in values {
            let key = self.settings.secret_key.as_ref().ok_or_else(|| {
                Conflict::OfferingNotReady.because("The portal has no key to encrypt secret inputs with. Ask the platform team to set AUTOMAT_SECRET_KEY.")
            })?;
            secrets::insert(tx, request, name, &key.seal(&context(request, name), value.expose_secret()))
                .await?;
        }
        Ok(())
    }

    /// The values that the request has yet to deliver. `None` if this portal's key does not open them.
    pub(in crate::portal) async fn held_secrets(&self, request: &Request) -> Result<Option<SecretValues>> {
        let mut values = SecretValues::new();
        for name in request.undelivered_secrets() {
            let sealed = secrets::get(&mut *self.db.acquire().await?, request.id, name).await?;
            let opened = self
                .settings
                .secret_key
                .as_ref()
                .zip(sealed)
                .and_then(|(key, sealed)| key.open(&context(request.id, name), &sealed));
            let Some(value) = opened else { return Ok(None) };
            values.insert(name.clone(), value);
        }
        Ok(Some(values))
    }

    /// Validates the values that a retry must give again, since they were erased when the request failed.
    pub(super) fn secrets_for_retry(
        &self,
        request: &Request,
        given: &Map<String, Value>,
    ) -> Result<SecretValues> {
        let needed = request.undelivered_secrets();
        if needed.is_empty() && given.is_empty() {
            return Ok(SecretValues::new());
        }
        let served = self.clusters.catalog_or_local(&request.cluster);
        let blueprint = offering::usable(
            served.offerings.get(&request.offering).ok_or_else(|| offering::removed(&request.offering))?,
        )?;
        let declared = &blueprint.inputs;
        let given = render::named_inputs(declared, &given.clone().into())?;
        let unwanted = given
            .as_object()
            .into_iter()
            .flat_map(|given| given.keys())
            .filter(|name| needed.iter().all(|one| declared.current_name(one) != *name));
        let refuse = |name: &String| {
            FieldError::at(
                &Path::of(&[name]),
                "A retry takes only the secret inputs that were not delivered. To change this, submit a new request.",
            )
        };
        let mut errors: Vec<_> = unwanted.map(refuse).collect();
        let mut values = SecretValues::new();
        for name in needed {
            let current = declared.current_name(name);
            match given
                .get(current)
                .ok_or_else(|| needed_again(current))
                .and_then(|value| declared.secret_value(current, value))
            {
                Ok(value) => _ = values.insert(name.clone(), value),
                Err(error) => errors.push(error),
            }
        }
        Error::if_any(errors).map(|()| values)
    }
}
