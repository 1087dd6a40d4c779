//! An offering's checks: their manifests, and the verdict on a live one.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    Blueprint, Circumstances, Kinds,
    blueprint::ObjectPlan,
    compile::Compiler,
    expr::{Expr, Scope},
    names, plain,
};
use crate::{
    crd::{self, INPUTS_ANNOTATION, Judging},
    health::{self, Health, Verdict},
    values::{duration, in_words},
};

const USUAL_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Check {
    pub name: String,
    pub title: String,
    pub timeout: Duration,
    pub judging: Judging,
    when: Option<Expr>,
    object: ObjectPlan,
}

impl Check {
    pub(super) fn compile(compiler: &mut Compiler, place: &str, spec: &crd::Check, kinds: &Kinds) -> Self {
        if let Some(complaint) = names::complaint(&spec.name) {
            compiler.mistake(&format!("{place}.name"), complaint);
        }
        let Judging { succeeded, failed, message } = &spec.judging;
        for (key, source) in [("succeeded", succeeded), ("failed", failed), ("message", message)] {
            compiler.optional_expr(&format!("{place}.{key}"), source.as_deref());
        }
        let timeout = spec.timeout.as_deref().map_or(Ok(USUAL_TIMEOUT), duration);
        Self {
            name: spec.name.clone(),
            title: spec.title.clone().unwrap_or_else(|| in_words(&spec.name)),
            timeout: timeout
                .map_err(|message| compiler.mistake(&format!("{place}.timeout"), message))
                .unwrap_or_default(),
            judging: spec.judging.clone(),
            when: compiler.optional_expr(&format!("{place}.when"), spec.when.as_deref()),
            object: compiler.object(place, &spec.target, &spec.set, kinds),
        }
    }

    /// `None` where it does not apply. A condition that fails stops the request, and never lets it by.
    pub fn render(
        &self,
        offering: &Blueprint,
        inputs: &Value,
        circumstances: &Circumstances,
    ) -> Result<Option<Value>, String> {
        let scope = circumstances.scope(inputs);
        let applies = self.when.as_ref().map_or(Ok(true), |when| scope.truth(when));
        if !applies
            .map_err(|failure| format!("The condition of check \"{}\" failed: {failure}", self.name))?
        {
            return Ok(None);
        }
        let name = format!("{}-{}", circumstances.name, self.name);
        let mut manifest =
            offering.finish(&self.object, self.object.skeleton(), &name, circumstances, &scope)?;
        manifest["metadata"]["annotations"][INPUTS_ANNOTATION] = json!(inputs.to_string());
        Ok(Some(manifest))
    }
}

/// Only `Succeeded` passes, and only `Failed` fails.
pub fn judge_check(judging: &Judging, live: &Value) -> Verdict {
    let scope = Scope::default().with("object", live);
    let value = |source: &Option<String>| scope.value(&Expr::compile(source.as_ref()?).ok()?).ok();
    let general = health::judge(live, health::Context::default());
    let holds = |source: &Option<String>, otherwise| {
        if source.is_some() { value(source) == Some(json!(true)) } else { general.health == otherwise }
    };
    let health = match (holds(&judging.failed, Health::Failed), holds(&judging.succeeded, Health::Succeeded))
    {
        (true, _) => Health::Failed,
        (_, true) => Health::Succeeded,
        _ => Health::Progressing,
    };
    health.because(value(&judging.message).as_ref().map_or(general.reason.clone(), plain))
}
