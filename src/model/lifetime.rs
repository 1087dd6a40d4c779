//! How long a resource may live. A resource has a lifetime or protection, never both.
//!
//! The strictest lifetime of the offering and the matching policies applies. A policy that protects sets aside the
//! other policies' lifetimes. It leaves alone an offering that has its own, such as a login, which is meant to end.
//!
//! A stack's components have its lifetime and protection. So the stack is bound by their policies, and by the
//! maximum of each offering that it always has.

use std::time::Duration;

use super::{Conflict, Error, Result, Terms, Time, policies};
use crate::{
    catalog::{Catalog, ExprContext, FieldError, Lifetime},
    crd::OfferingSpec,
    values::{format_duration_exact, parse_lifetime},
};

/// What an extension adds if there is no default lifetime.
const DEFAULT_EXTENSION: Duration = Duration::from_hours(24);
/// An extension that would add less than this is refused.
const MIN_EXTENSION: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits {
    pub lifetime: Lifetime,
    /// The policy that sets the maximum, if one does.
    pub max_by: Option<String>,
    /// The policy that sets the default, if one does.
    pub default_by: Option<String>,
    /// The policy by which new resources start protected.
    pub protected_by: Option<String>,
}

impl Limits {
    /// Takes the offering as it was last seen, because removing or breaking it must not lift its maximum.
    pub fn of(catalog: &Catalog, context: &ExprContext, last_seen: Option<&OfferingSpec>) -> Self {
        let mut lifetime =
            last_seen.and_then(|spec| spec.lifetime.as_ref()).map(Lifetime::of).unwrap_or_default();
        let has_own = lifetime != Lifetime::default();
        let mut matching = policies::matching(catalog, context, last_seen);
        for component in last_seen.iter().flat_map(|spec| &spec.components) {
            let Some(spec) = catalog.offerings.get(&component.offering).map(|listing| &listing.offering.spec)
            else {
                continue;
            };
            let context = ExprContext { offering: component.offering.clone(), ..context.clone() };
            matching.extend(policies::matching(catalog, &context, Some(spec)));
            if component.when.is_none() {
                lifetime = lifetime.strictest(Lifetime { default: None, max: max_of(spec) });
            }
        }
        let mut limits = Self { lifetime, ..Self::default() };
        if !has_own && let Some(protecting) = matching.iter().find(|policy| policy.spec.protect) {
            return Self { protected_by: Some(protecting.name.clone()), ..Self::default() };
        }
        for policy in matching {
            let stricter = limits.lifetime.strictest(policy.lifetime);
            if stricter.max != limits.lifetime.max {
                limits.max_by = Some(policy.name.clone());
            }
            if stricter.default != limits.lifetime.default {
                limits.default_by = Some(policy.name.clone());
            }
            limits.lifetime = stricter;
        }
        limits
    }

    /// A stack cannot get a component whose offering sets a maximum that the stack could outlast.
    pub fn must_fit_component(&self, catalog: &Catalog, offering: &str) -> Result<()> {
        match catalog.offerings.get(offering).and_then(|listing| max_of(&listing.offering.spec)) {
            Some(max) if self.lifetime.max.is_none_or(|own| own > max) => Err(Conflict::HasLifetime.because(format!(
                "Its offering allows a lifetime of at most {}, and the stack can live longer here. Leave it out, or ask the platform team.",
                format_duration_exact(max)
            ))),
            _ => Ok(()),
        }
    }

    fn author_of_max(&self) -> String {
        self.max_by.as_ref().map_or("The offering".into(), |policy| format!("The policy {policy}"))
    }

    /// Gives a new resource its protection, or else its lifetime.
    pub fn apply_to_new(
        &self,
        terms: &mut Terms,
        wanted: Option<&str>,
    ) -> std::result::Result<(), FieldError> {
        let Some(policy) = &self.protected_by else { return self.grant(terms, wanted) };
        terms.protected_by = Some(policy.clone());
        if wanted.is_none_or(|text| text.trim().is_empty()) {
            return Ok(());
        }
        Err(FieldError::on(
            "lifetime",
            format!("The policy {policy} protects new resources here, so leave the lifetime out."),
        ))
    }

    /// Sets the lifetime: `wanted` if it is within the maximum, or the default if it is blank.
    pub fn grant(&self, terms: &mut Terms, wanted: Option<&str>) -> std::result::Result<(), FieldError> {
        let invalid = |message| FieldError::on("lifetime", message);
        let wanted = parse_unless_blank(wanted)?;
        if let Some(max) = self.lifetime.max.filter(|max| wanted > Some(*max)) {
            let max = format_duration_exact(max);
            return Err(invalid(format!(
                "{} allows at most {max}. You can extend it later.",
                self.author_of_max()
            )));
        }
        terms.lifetime_seconds = wanted.or(self.lifetime.default).map(|lifetime| lifetime.as_secs());
        terms.lifetime_policy = if wanted.is_some() { self.max_by.clone() } else { self.default_by.clone() };
        Ok(())
    }

    /// The end after adding `by`. Without `by`, the default lifetime is added, as far as the maximum allows.
    pub fn extended(&self, end: Time, by: Option<&str>, now: Time) -> Result<Time> {
        let invalid = |message| Error::from(FieldError::on("lifetime", message));
        let wanted = parse_unless_blank(by)?;
        let new_end = end.max(now) + wanted.or(self.lifetime.default).unwrap_or(DEFAULT_EXTENSION);
        let Some(max) = self.lifetime.max.filter(|max| new_end > now + *max) else { return Ok(new_end) };

        let room = (now + max - end).to_std().unwrap_or_default();
        let remedy = if room < MIN_EXTENSION {
            "Extend it again when its expiry is closer.".into()
        } else if wanted.is_some() {
            format!("You can add up to {}.", format_duration_exact(room))
        } else {
            return Ok(now + max);
        };
        let by = self.max_by.as_ref().map(|policy| format!(", by the policy {policy}")).unwrap_or_default();
        Err(invalid(format!(
            "The expiry time can be at most {} away{by}. {remedy}",
            format_duration_exact(max)
        )))
    }

    /// The end after the lifetime starts anew, as far as the maximum allows. `None` if that is no later than `end`.
    pub fn renewed(&self, end: Time, lifetime: Option<&str>, now: Time) -> Result<Option<Time>> {
        let Some(wanted) = parse_unless_blank(lifetime)?.or(self.lifetime.default) else { return Ok(None) };
        let new_end = now + self.lifetime.max.map_or(wanted, |max| wanted.min(max));
        Ok((new_end > end).then_some(new_end))
    }

    /// Protection ends a lifetime, so it must not bypass a maximum. It must not keep an admin from applying a policy's
    /// maximum either.
    pub(super) fn must_allow_protection(&self, expires_at: Option<Time>) -> Result<()> {
        if self.lifetime.max.is_none() || (expires_at.is_none() && self.max_by.is_none()) {
            return Ok(());
        }
        let author = self.author_of_max();
        let remedy = if expires_at.is_some() { " Extend it instead." } else { "" };
        Err(Conflict::HasLifetime
            .because(format!("{author} limits how long it lives, so it cannot be protected.{remedy}")))
    }

    /// A retried request may have been made before there was a maximum.
    pub(super) fn must_be_within_max(&self, seconds: Option<u64>) -> Result<()> {
        match self.lifetime.max {
            Some(max) if seconds.is_none_or(|seconds| seconds > max.as_secs()) => {
                let (author, max) = (self.author_of_max(), format_duration_exact(max));
                let message =
                    format!("{author} now allows a lifetime of at most {max}. Submit a new request.");
                Err(FieldError::on("lifetime", message).into())
            }
            _ => Ok(()),
        }
    }
}

fn max_of(offering: &OfferingSpec) -> Option<Duration> {
    Lifetime::of(offering.lifetime.as_ref()?).max
}

fn parse_unless_blank(text: Option<&str>) -> std::result::Result<Option<Duration>, FieldError> {
    let parsed = text.filter(|text| !text.trim().is_empty()).map(parse_lifetime).transpose();
    parsed.map_err(|message| FieldError::on("lifetime", message))
}
