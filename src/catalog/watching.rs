//! What an offering says about its live objects: their health, their children, and links for them.

use serde_json::Value;

use super::{
    compile::Compiler,
    expr::{Expr, Scope},
    plain,
};
use crate::{
    crd::{OfferingSpec, Target},
    health::Health,
};

pub struct Watching {
    verdicts: Vec<(Health, Expr)>,
    reason: Option<Expr>,
    deciding_child: Option<(Target, Expr)>,
    selectors: Vec<(Target, Expr)>,
    /// Each is asked of the target, or of the children of a kind.
    references: Vec<(Option<Target>, Expr)>,
    parts: Vec<Expr>,
    links: Vec<(String, Expr)>,
}

impl Watching {
    pub(super) fn compile(compiler: &mut Compiler, spec: &OfferingSpec) -> Self {
        let health = spec.health.clone().unwrap_or_default();
        // Bad news first, as in the general rules.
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
        let (mut selectors, mut references, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        for (index, children) in spec.children.iter().enumerate() {
            let place = format!("spec.children[{index}]");
            parts.extend(compiler.optional_expr(&format!("{place}.parts"), children.parts.as_deref()));
            if (children.target().is_some() || children.references.is_some()) == children.parts.is_some() {
                compiler.mistake(&place, "Give references, or apiVersion and kind, or else parts.");
            }
            selectors.extend(
                children
                    .target()
                    .zip(compiler.optional_expr(&format!("{place}.selector"), children.selector.as_deref())),
            );
            references.extend(
                compiler
                    .optional_expr(&format!("{place}.references"), children.references.as_deref())
                    .map(|expr| (children.target(), expr)),
            );
        }
        Self {
            verdicts,
            reason: compiler.optional_expr("spec.health.reason", health.reason.as_deref()),
            deciding_child: health.child.and_then(|child| {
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
            selectors,
            references,
            parts,
        }
    }

    pub fn health(&self, scope: &Scope) -> Option<Health> {
        self.verdicts.iter().find(|(_, expr)| scope.truth(expr).unwrap_or(false)).map(|(health, _)| *health)
    }

    /// Whether the offering says what ready is, and this is plainly not it.
    pub fn denies_ready(&self, scope: &Scope) -> bool {
        self.verdicts.iter().any(|(health, expr)| {
            *health == Health::Ready && scope.truth(expr).is_ok_and(|is_ready| !is_ready)
        })
    }

    pub fn reason(&self, scope: &Scope) -> Option<String> {
        text(scope, self.reason.as_ref()?)
    }

    /// The kind and name of the child whose health is the object's.
    pub fn deciding_child(&self, scope: &Scope) -> Option<(&Target, String)> {
        let (target, name) = self.deciding_child.as_ref()?;
        Some((target, text(scope, name)?))
    }

    /// For each kind, the labels that its children have.
    pub fn selectors(&self, scope: &Scope) -> Vec<(&Target, serde_json::Map<String, Value>)> {
        let labels = |expr| scope.value(expr).ok()?.as_object().filter(|labels| !labels.is_empty()).cloned();
        self.selectors.iter().filter_map(|(target, expr)| Some((target, labels(expr)?))).collect()
    }

    /// Each has an `apiVersion`, a `kind`, a `name`, and perhaps a `namespace`.
    pub fn references(&self, scope: &Scope, of: Option<&Target>) -> Vec<Value> {
        lists(scope, self.references.iter().filter(|(kind, _)| kind.as_ref() == of).map(|(_, expr)| expr))
    }

    /// Each has a `kind`, a `name` and a `status`.
    pub fn parts(&self, scope: &Scope) -> Vec<Value> {
        lists(scope, self.parts.iter())
    }

    /// Whether the offering says what success is, and so that its resources come to an end.
    pub fn runs_to_an_end(&self) -> bool {
        self.verdicts.iter().any(|(health, _)| *health == Health::Succeeded)
    }

    /// Pairs of title and address. Only web addresses count, since an object's own text can go into one.
    pub fn links(&self, scope: &Scope) -> Vec<(String, String)> {
        let links = self.links.iter().filter_map(|(title, url)| Some((title.clone(), text(scope, url)?)));
        links.filter(|(_, url)| url.starts_with("https://") || url.starts_with("http://")).collect()
    }
}

fn text(scope: &Scope, expr: &Expr) -> Option<String> {
    scope.value(expr).ok().filter(|value| !value.is_null() && value != "").as_ref().map(plain)
}

fn lists<'a>(scope: &Scope, exprs: impl Iterator<Item = &'a Expr>) -> Vec<Value> {
    let values = exprs.filter_map(|expr| scope.value(expr).ok());
    values.flat_map(|value| value.as_array().cloned().unwrap_or_else(|| vec![value])).collect()
}
