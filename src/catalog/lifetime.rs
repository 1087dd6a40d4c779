//! The default and maximum lifetime of an offering's resources.

use std::time::Duration;

use super::compile::Compiler;
use crate::{
    crd,
    values::{duration, exact_span},
};

#[derive(Clone, Copy, Default)]
pub struct Lifetime {
    /// The lifetime of a resource whose request does not ask for one.
    pub usual: Option<Duration>,
    /// The limit on the remaining time. With 14 days, a resource can be extended any number of times, but
    /// never to more than 14 days from now.
    pub longest: Option<Duration>,
}

impl Lifetime {
    /// Reads the spec. A duration that cannot be parsed counts as not set.
    pub fn of(spec: &crd::Lifetime) -> Self {
        let [usual, longest] = [&spec.default, &spec.max].map(|text| duration(text.as_ref()?).ok());
        Self { usual: usual.or(longest), longest }
    }

    pub(super) fn compile(compiler: &mut Compiler, spec: Option<&crd::Lifetime>) -> Self {
        let Some(spec) = spec else { return Self::default() };
        for (key, text) in [("default", &spec.default), ("max", &spec.max)] {
            if let Some(Err(message)) = text.as_deref().map(duration) {
                compiler.mistake(&format!("spec.lifetime.{key}"), message);
            }
        }
        let lifetime = Self::of(spec);
        if lifetime.longest.is_some() && lifetime.usual > lifetime.longest {
            compiler.mistake("spec.lifetime.default", "This is longer than max.");
        }
        lifetime
    }

    /// The lifetime to give a request: `wanted` if it is within the maximum, or the default if it is blank.
    pub fn grant(&self, wanted: Option<&str>) -> Result<Option<Duration>, String> {
        let Some(wanted) = wanted.filter(|text| !text.trim().is_empty()) else { return Ok(self.usual) };
        let wanted = duration(wanted)?;
        match self.longest.filter(|longest| wanted > *longest) {
            Some(longest) => {
                Err(format!("The offering allows at most {}. You can extend it later.", exact_span(longest)))
            }
            None => Ok(Some(wanted)),
        }
    }
}
