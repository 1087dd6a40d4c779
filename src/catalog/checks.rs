//! An offering's checks: objects such as Jobs that must succeed before a request can be approved.
//!
//! This module renders a check's manifest, and decides from the live object whether the check has passed.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    Blueprint, ExprContext, KindSchemas,
    blueprint::ObjectTemplate,
    compile::Compiler,
    expr::{Expr, Scope},
    names,
};
use crate::{
    crd::{self, CheckResultRules, INPUTS_ANNOTATION},
    health::{self, Health, Verdict},
    values::{display_value, humanize, parse_duration},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Check {
    pub name: String,
    pub title: String,
    pub timeout: Duration,
    pub result_rules: CheckResultRules,
    when: Option<Expr>,
    object: ObjectTemplate,
}

impl Check {
    pub(super) fn compile(
        compiler: &mut Compiler,
        place: &str,
        spec: &crd::Check,
        kinds: &KindSchemas,
    ) -> Self {
        if let Some(message) = names::validation_error(&spec.name) {
            compiler.error(&format!("{place}.name"), message);
        }
        let CheckResultRules { succeeded, failed, message } = &spec.judging;
        for (key, source) in [("succeeded", succeeded), ("failed", failed), ("message", message)] {
            compiler.optional_expr(&format!("{place}.{key}"), source.as_deref());
        }
        let timeout = spec.timeout.as_deref().map_or(Ok(DEFAULT_TIMEOUT), parse_duration);
        Self {
            name: spec.name.clone(),
            title: spec.title.clone().unwrap_or_else(|| humanize(&spec.name)),
            timeout: timeout
                .map_err(|message| compiler.error(&format!("{place}.timeout"), message))
                .unwrap_or_default(),
            result_rules: spec.judging.clone(),
            when: compiler.optional_expr(&format!("{place}.when"), spec.when.as_deref()),
            object: compiler.object(place, &spec.target, &spec.set, kinds),
        }
    }

    /// The check's manifest, or `None` if its condition is false. A condition that fails to evaluate is an
    /// error, so that a broken condition cannot skip the check.
    pub fn render(
        &self,
        offering: &Blueprint,
        inputs: &Value,
        context: &ExprContext,
    ) -> Result<Option<Value>, String> {
        let scope = context.scope(inputs);
        if let Some(when) = &self.when {
            let applies = scope
                .eval_bool(when)
                .map_err(|failure| format!("The condition of check \"{}\" failed: {failure}", self.name))?;
            if !applies {
                return Ok(None);
            }
        }
        let name = format!("{}-{}", context.name, self.name);
        let mut manifest = offering.finish(&self.object, self.object.skeleton(), &name, context, &scope)?;
        manifest["metadata"]["annotations"][INPUTS_ANNOTATION] = json!(inputs.to_string());
        Ok(Some(manifest))
    }
}

/// The state of a check's live object: `Succeeded`, `Failed`, or else `Progressing`. The general health rules
/// stand in for each expression that the check does not define.
pub fn assess_check(judging: &CheckResultRules, live: &Value) -> Verdict {
    let scope = Scope::default().with("object", live);
    let value = |source: &Option<String>| scope.value(&Expr::compile(source.as_ref()?).ok()?).ok();
    let general = health::assess(live, health::Context::default());
    let is_met = |source: &Option<String>, health| {
        if source.is_some() { value(source) == Some(json!(true)) } else { general.health == health }
    };
    let health = if is_met(&judging.failed, Health::Failed) {
        Health::Failed
    } else if is_met(&judging.succeeded, Health::Succeeded) {
        Health::Succeeded
    } else {
        Health::Progressing
    };
    health.because(value(&judging.message).as_ref().map_or(general.reason.clone(), display_value))
}
