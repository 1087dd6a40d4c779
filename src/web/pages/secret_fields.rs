//! Secret inputs in forms. A page never holds a value that was typed: it carries the value on encrypted, in a hidden field that
//! opens only for the same person, offering and input.

use askama::Template;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use secrecy::ExposeSecret;
use serde_json::{Map, Value};

use super::PageContext;
use crate::{crd::Field, values::humanize, web::extract::Fields};

#[derive(Default)]
pub struct SecretFields {
    pub controls: Vec<SecretControl>,
}

#[derive(Clone, Template)]
#[template(path = "request_form/secret.html")]
pub struct SecretControl {
    pub name: String,
    title: String,
    is_multiline: bool,
    /// Whether the resource has a value, which stays if the control is left blank.
    is_stored: bool,
    is_optional: bool,
    pub is_removed: bool,
    /// What was entered, and the same encrypted.
    entered: Option<(String, String)>,
}

impl SecretFields {
    /// Takes the values of these inputs out of `posted`, and leaves them there encrypted. `stored` has the resource's inputs.
    pub fn take<'a>(
        ctx: &PageContext,
        offering: &str,
        inputs: impl Iterator<Item = &'a Field>,
        stored: &Value,
        posted: &mut Fields,
    ) -> Self {
        let control = |field: &Field| {
            let name = &field.name;
            let context = format!("form {} {offering} {name}", ctx.actor.who.id);
            let (typed_as, sealed_as) = (format!("inputs.{name}"), format!("sealed.{name}"));
            // Browsers send every line break as CRLF.
            let typed = posted.get(&typed_as).replace("\r\n", "\n");
            posted.take(&typed_as);
            let sealed = posted.take(&sealed_as).unwrap_or_default();
            let entered = ctx.settings.secret_key.as_ref().and_then(|key| {
                if !typed.is_empty() {
                    return Some((typed.clone(), BASE64_URL_SAFE_NO_PAD.encode(key.seal(&context, &typed))));
                }
                let value = key.open(&context, &BASE64_URL_SAFE_NO_PAD.decode(&sealed).ok()?)?;
                Some((value.expose_secret().into(), sealed))
            });
            posted.0.extend(entered.iter().map(|(_, sealed)| (sealed_as.clone(), sealed.clone())));
            SecretControl {
                name: name.clone(),
                title: field.title.clone().unwrap_or_else(|| humanize(name)),
                is_multiline: field.format.as_deref() == Some("multiline")
                    || entered.as_ref().is_some_and(|(value, _)| value.contains('\n')),
                is_stored: stored.get(name).is_some(),
                is_optional: field.required != Some(true),
                is_removed: !posted.get(&format!("remove.{name}")).is_empty(),
                entered,
            }
        };
        Self { controls: inputs.filter(|field| field.secret).map(control).collect() }
    }

    /// The controls for these of the offering's secret inputs, whose values Automat no longer has.
    pub fn asked_again(ctx: &PageContext, offering: &str, names: &[&str], posted: &mut Fields) -> Self {
        let catalog = ctx.catalog();
        let fields =
            catalog.offerings.get(offering).into_iter().flat_map(|listing| &listing.offering.spec.fields);
        let wanted = fields.filter(|field| {
            names.contains(&field.name.as_str()) || field.earlier_names().any(|name| names.contains(&name))
        });
        Self::take(ctx, offering, wanted, &Value::Null, posted)
    }

    /// The values that were entered, and null for each input that is to be removed.
    pub fn values(&self) -> Map<String, Value> {
        let value = |control: &SecretControl| match &control.entered {
            _ if control.is_removed => Some((control.name.clone(), Value::Null)),
            Some((value, _)) => Some((control.name.clone(), value.as_str().into())),
            None => None,
        };
        self.controls.iter().filter_map(value).collect()
    }

    /// The inputs that would have a value.
    pub fn filled(&self) -> impl Iterator<Item = &str> {
        let filled = self
            .controls
            .iter()
            .filter(|control| !control.is_removed && (control.is_stored || control.entered.is_some()));
        filled.map(|control| control.name.as_str())
    }
}

impl SecretControl {
    pub fn title(&self) -> &str {
        &self.title
    }

    pub fn sealed(&self) -> Option<&str> {
        self.entered.as_ref().map(|(_, sealed)| sealed.as_str())
    }

    fn placeholder(&self) -> &'static str {
        match (&self.entered, self.is_stored) {
            (Some(_), _) => "Entered. Leave this blank to keep it.",
            (None, true) => "Set. Leave this blank to keep it.",
            (None, false) => "",
        }
    }
}
