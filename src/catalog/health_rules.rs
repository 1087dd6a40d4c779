//! An offering's rules for its live objects: how to assess their health, find their children and link to
//! them.

use serde_json::Value;

use super::{
    compile::Compiler,
    expr::{Expr, Scope},
};
use crate::{
    crd::{OfferingSpec, Target},
    health::Health,
    values::display_value,
};

pub struct HealthRules {
    /// The rules in order of precedence. The first that is true decides.
    verdicts: Vec<(Health, Expr)>,
    reason: Option<Expr>,
    health_child: Option<(Target, Expr)>,
    selectors: Vec<(Target, Expr)>,
    /// An expression with a kind is evaluated for each child of that kind, and one without for the target.
    references: Vec<(Option<Target>, Expr)>,
    parts: Vec<Expr>,
    namespaces: Vec<Expr>,
    links: Vec<(String, Expr)>,
    idle_when: Option<Expr>,
}

impl HealthRules {
    pub(super) fn compile(compiler: &mut Compiler, spec: &OfferingSpec) -> Self {
        let health = spec.health.clone().unwrap_or_default();
        // Unhealthy states take precedence, as in the general rules.
        let verdicts = [
            (Health::Suspended, health.suspended),
            (Health::Failed, health.failed),
            (Health::Degraded, health.degraded),
            (Health::Progressing, health.progressing),
            (Health::Pending, health.pending),
            (Health::Unknown, health.unknown),
            (Health::Succeeded, health.succeeded),
            (Health::Ready, health.ready),
        ];
        let verdicts = verdicts
            .into_iter()
            .filter_map(|(health, source)| {
                Some((health, compiler.optional_expr(&format!("spec.health.{health}"), source.as_deref())?))
            })
            .collect();
        let mut selectors = Vec::new();
        let mut references = Vec::new();
        let mut parts = Vec::new();
        let mut namespaces = Vec::new();
        for (index, children) in spec.children.iter().enumerate() {
            let place = format!("spec.children[{index}]");
            parts.extend(compiler.optional_expr(&format!("{place}.parts"), children.parts.as_deref()));
            let names_objects = children.target().is_some() || children.references.is_some();
            namespaces
                .extend(compiler.optional_expr(&format!("{place}.namespace"), children.namespace.as_deref()));
            let forms = [names_objects, children.parts.is_some(), children.namespace.is_some()];
            if forms.into_iter().filter(|is_given| *is_given).count() != 1 {
                compiler
                    .error(&place, "Give references, or apiVersion and kind, or else parts or a namespace.");
            }
            let selector = compiler.optional_expr(&format!("{place}.selector"), children.selector.as_deref());
            selectors.extend(children.target().zip(selector));
            if let Some(expr) =
                compiler.optional_expr(&format!("{place}.references"), children.references.as_deref())
            {
                references.push((children.target(), expr));
            }
        }
        Self {
            verdicts,
            reason: compiler.optional_expr("spec.health.reason", health.reason.as_deref()),
            health_child: health.child.and_then(|child| {
                Some((child.target, compiler.expr("spec.health.child.name", &child.name)?))
            }),
            links: spec
                .links
                .iter()
                .enumerate()
                .filter_map(|(index, link)| {
                    Some((link.title.clone(), compiler.expr(&format!("spec.links[{index}].url"), &link.url)?))
                })
                .collect(),
            idle_when: compiler.optional_expr("spec.idleWhen", spec.idle_when.as_deref()),
            selectors,
            references,
            parts,
            namespaces,
        }
    }

    pub fn is_idle(&self, scope: &Scope) -> bool {
        self.idle_when.as_ref().is_some_and(|when| scope.eval_bool(when).unwrap_or(false))
    }

    /// The health of the first rule that is true. A rule that fails to evaluate does not match.
    pub fn health(&self, scope: &Scope) -> Option<Health> {
        self.verdicts
            .iter()
            .find(|(_, expr)| scope.eval_bool(expr).unwrap_or(false))
            .map(|(health, _)| *health)
    }

    /// Whether the offering has a `ready` rule, and it evaluates to false.
    pub fn ready_rule_is_false(&self, scope: &Scope) -> bool {
        self.verdicts.iter().any(|(health, expr)| {
            *health == Health::Ready && scope.eval_bool(expr).is_ok_and(|is_ready| !is_ready)
        })
    }

    pub fn reason(&self, scope: &Scope) -> Option<String> {
        non_empty_text(scope, self.reason.as_ref()?)
    }

    /// The kind and name of the child that the object takes its health from.
    pub fn health_child(&self, scope: &Scope) -> Option<(&Target, String)> {
        let (target, name) = self.health_child.as_ref()?;
        Some((target, non_empty_text(scope, name)?))
    }

    /// For each kind of child, the labels to select by. An empty selector is left out: it would match
    /// everything.
    pub fn selectors(&self, scope: &Scope) -> Vec<(&Target, serde_json::Map<String, Value>)> {
        let labels = |expr| scope.value(expr).ok()?.as_object().filter(|labels| !labels.is_empty()).cloned();
        self.selectors.iter().filter_map(|(target, expr)| Some((target, labels(expr)?))).collect()
    }

    /// References to children, each with `apiVersion`, `kind`, `name` and an optional `namespace`.
    pub fn references(&self, scope: &Scope, of: Option<&Target>) -> Vec<Value> {
        flattened_values(
            scope,
            self.references.iter().filter(|(kind, _)| kind.as_ref() == of).map(|(_, expr)| expr),
        )
    }

    /// Tree entries that are not objects, such as a workflow's steps. Each has `kind`, `name` and `status`.
    pub fn parts(&self, scope: &Scope) -> Vec<Value> {
        flattened_values(scope, self.parts.iter())
    }

    /// The namespaces that the offering says belong to the object.
    pub fn namespaces(&self, scope: &Scope) -> Vec<String> {
        self.namespaces.iter().filter_map(|expr| non_empty_text(scope, expr)).collect()
    }

    /// Whether the offering has a `succeeded` rule, which means that its resources run to completion.
    pub fn runs_to_completion(&self) -> bool {
        self.verdicts.iter().any(|(health, _)| *health == Health::Succeeded)
    }

    /// Pairs of title and URL. Only HTTP and HTTPS are allowed, because a URL can contain text from the
    /// object.
    pub fn links(&self, scope: &Scope) -> Vec<(String, String)> {
        let links =
            self.links.iter().filter_map(|(title, url)| Some((title.clone(), non_empty_text(scope, url)?)));
        links.filter(|(_, url)| url.starts_with("https://") || url.starts_with("http://")).collect()
    }
}

fn non_empty_text(scope: &Scope, expr: &Expr) -> Option<String> {
    scope.value(expr).ok().filter(|value| !value.is_null() && value != "").as_ref().map(display_value)
}

/// Evaluates each expression, and joins the results into one flat list.
fn flattened_values<'a>(scope: &Scope, exprs: impl Iterator<Item = &'a Expr>) -> Vec<Value> {
    let values = exprs.filter_map(|expr| scope.value(expr).ok());
    values.flat_map(|value| value.as_array().cloned().unwrap_or_else(|| vec![value])).collect()
}
