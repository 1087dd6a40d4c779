//! The default and maximum lifetime that an offering or a policy sets.

use std::time::Duration;

use super::compile::Compiler;
use crate::{crd, values::parse_duration};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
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

    /// The shorter default and the shorter maximum.
    pub fn strictest(self, other: Self) -> Self {
        let shortest = |durations: &[Option<Duration>]| durations.iter().flatten().min().copied();
        let max = shortest(&[self.max, other.max]);
        Self { default: shortest(&[self.default, other.default, max]), max }
    }
}
