//! The default and maximum lifetime of an offering's resources.

use std::time::Duration;

use super::compile::Compiler;
use crate::{
    crd,
    values::{format_duration_exact, parse_duration},
};

#[derive(Clone, Copy, Default)]
pub struct Lifetime {
    /// The lifetime of a resource whose request does not ask for one.
    pub default: Option<Duration>,
    /// The limit on the remaining time. With 14 days, a resource can be extended any number of times, but
    /// never to more than 14 days from now.
    pub max: Option<Duration>,
}

impl Lifetime {
    /// Reads the spec. A duration that cannot be parsed counts as not set.
    pub fn of(spec: &crd::Lifetime) -> Self {
        let [usual, longest] = [&spec.default, &spec.max].map(|text| parse_duration(text.as_ref()?).ok());
        Self { default: usual.or(longest), max: longest }
    }

    pub(super) fn compile(compiler: &mut Compiler, spec: Option<&crd::Lifetime>) -> Self {
        let Some(spec) = spec else { return Self::default() };
        for (key, text) in [("default", &spec.default), ("max", &spec.max)] {
            if let Some(Err(message)) = text.as_deref().map(parse_duration) {
                compiler.error(&format!("spec.lifetime.{key}"), message);
            }
        }
        let lifetime = Self::of(spec);
        if lifetime.max.is_some() && lifetime.default > lifetime.max {
            compiler.error("spec.lifetime.default", "This is longer than max.");
        }
        lifetime
    }

    /// The lifetime to give a request: `wanted` if it is within the maximum, or the default if it is blank.
    pub fn grant(&self, wanted: Option<&str>) -> Result<Option<Duration>, String> {
        let Some(wanted) = wanted.filter(|text| !text.trim().is_empty()) else { return Ok(self.default) };
        let wanted = parse_duration(wanted)?;
        match self.max.filter(|longest| wanted > *longest) {
            Some(longest) => Err(format!(
                "The offering allows at most {}. You can extend it later.",
                format_duration_exact(longest)
            )),
            None => Ok(Some(wanted)),
        }
    }
}
