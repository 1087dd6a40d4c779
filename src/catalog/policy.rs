//! An offering's rules, approvals, cautions and cost.
//!
//! A rule, approval condition or cost that cannot be evaluated blocks the request. A caution that cannot be
//! evaluated does not apply.

use serde_json::Value;

use super::{
    ExprContext, FieldError, Inputs, Requirement,
    compile::Compiler,
    expr::{Expr, Scope},
};
use crate::{
    crd::{self, Approval, ApprovedOperation, OfferingSpec},
    values::Path,
};

pub struct Policy {
    rules: Vec<(Expr, Path, String)>,
    approvals: Vec<(Option<Expr>, Approval)>,
    cautions: Vec<(Expr, crd::Caution)>,
    monthly_cost: Option<Expr>,
}

impl Policy {
    pub(super) fn compile(compiler: &mut Compiler, spec: &OfferingSpec, inputs: &super::Schema) -> Self {
        let cost = spec.cost.as_ref().map(|cost| crate::values::display_value(&cost.monthly));
        let policy =
            Self::with_rules_and_approvals(compiler, "spec", &spec.rules, spec.approvals.clone(), inputs);
        let cautions = spec.cautions.iter().enumerate().filter_map(|(index, caution)| {
            Some((compiler.expr(&format!("spec.cautions[{index}].when"), &caution.when)?, caution.clone()))
        });
        Self {
            cautions: cautions.collect(),
            monthly_cost: compiler.optional_expr("spec.cost.monthly", cost.as_deref()),
            ..policy
        }
    }

    /// The policy of an action. Its approvals are stored as approvals of an update.
    pub(super) fn of_action(
        compiler: &mut Compiler,
        place: &str,
        action: &crd::Action,
        inputs: &super::Schema,
    ) -> Self {
        let approval = |agreement| Approval { agreement, operations: vec![ApprovedOperation::Update] };
        Self::with_rules_and_approvals(
            compiler,
            place,
            &action.rules,
            action.approvals.iter().cloned().map(approval).collect(),
            inputs,
        )
    }

    fn with_rules_and_approvals(
        compiler: &mut Compiler,
        place: &str,
        declared: &[crd::Rule],
        approvals: Vec<Approval>,
        inputs: &super::Schema,
    ) -> Self {
        let mut rules = Vec::new();
        for (index, rule) in declared.iter().enumerate() {
            let field = rule
                .field
                .as_deref()
                .map_or(Ok(Path::default()), str::parse)
                .ok()
                .filter(|path| inputs.at(&path.0).is_some() || *path == Path::of(&["name"]));
            if field.is_none() {
                compiler.error(&format!("{place}.rules[{index}].field"), "There is no such input.");
            }
            let expr = compiler.expr(&format!("{place}.rules[{index}].expr"), &rule.expr);
            let message =
                rule.message.clone().unwrap_or_else(|| format!("The offering requires {}.", rule.expr));
            rules.extend(expr.zip(field).map(|(expr, field)| (expr, field, message)));
        }
        let approvals = approvals.into_iter().enumerate().map(|(index, approval)| {
            (
                compiler.optional_expr(
                    &format!("{place}.approvals[{index}].when"),
                    approval.agreement.when.as_deref(),
                ),
                approval,
            )
        });
        Self { rules, approvals: approvals.collect(), cautions: Vec::new(), monthly_cost: None }
    }

    /// Returns an error for each rule that the inputs break. A change is not held to a rule that reads only what it
    /// cannot change.
    pub fn violations(
        &self,
        declared: &Inputs,
        inputs: &Value,
        context: &ExprContext,
    ) -> Result<Vec<FieldError>, String> {
        let scope = context.scope(inputs);
        let standing = declared.standing_among(inputs);
        let applies = |expr: &Expr| {
            !(scope.must_wait_for(expr) || standing.as_ref().is_some_and(|names| expr.reads_only(names)))
        };
        let mut broken = Vec::new();
        for (expr, field, message) in self.rules.iter().filter(|(expr, ..)| applies(expr)) {
            let outcome = scope.eval_bool(expr);
            let is_null = |name: &&str| inputs.get(name).is_some_and(Value::is_null);
            if outcome.is_err()
                && let Some(name) = expr.inputs().into_iter().find(is_null)
            {
                broken.push(FieldError::at(
                    &Path::of(&[name]),
                    "This cannot be null. Give it a value, or leave it out.",
                ));
            } else if !outcome.map_err(|failure| format!("The rule {} failed: {failure}", expr.source))? {
                broken.push(if declared.schema.at(&field.0).is_some() {
                    FieldError::at(field, message)
                } else {
                    FieldError::on("name", message)
                });
            }
        }
        Ok(broken)
    }

    /// The approvals that `operation` needs.
    pub fn requirements(
        &self,
        operation: ApprovedOperation,
        scope: &Scope,
    ) -> Result<Vec<Requirement>, String> {
        let mut requirements = Vec::new();
        for (when, approval) in
            self.approvals.iter().filter(|(_, approval)| approval.operations.contains(&operation))
        {
            if when.as_ref().is_some_and(|when| scope.must_wait_for(when)) {
                continue;
            }
            let applies = when.as_ref().map_or(Ok(true), |when| {
                scope
                    .eval_bool(when)
                    .map_err(|failure| format!("The approval condition {} failed: {failure}", when.source))
            })?;
            if applies {
                requirements.push(Requirement::of(&approval.agreement));
            }
        }
        Ok(requirements)
    }

    /// Every approval entry whose condition is not known to be false, for a scope that may lack some inputs.
    pub fn possible_requirements(&self, scope: &Scope) -> Vec<Requirement> {
        let may_apply =
            |when: &Option<Expr>| when.as_ref().is_none_or(|when| scope.eval_bool(when).unwrap_or(true));
        let possible = self.approvals.iter().filter(|(when, _)| may_apply(when));
        possible.map(|(_, approval)| Requirement::of(&approval.agreement)).collect()
    }

    /// The cautions that apply. One that reads an absent field does not. A destructive one that fails otherwise does.
    pub fn cautions(&self, scope: &Scope) -> Vec<&crd::Caution> {
        self.cautions
            .iter()
            .filter(|(when, _)| !scope.must_wait_for(when))
            .filter(|(when, caution)| scope.eval_when(Some(when)).unwrap_or(caution.destructive))
            .map(|(_, caution)| caution)
            .collect()
    }

    /// The monthly cost, rounded to two decimal places.
    pub fn monthly_cost(&self, scope: &Scope) -> Result<Option<f64>, String> {
        let Some(expr) = &self.monthly_cost else { return Ok(None) };
        let value = match scope.value(expr) {
            Err(_) if scope.must_wait_for(expr) => return Ok(None),
            value => value.map_err(|failure| format!("The cost failed: {failure}"))?,
        };
        let cost = value
            .as_f64()
            .filter(|cost| (0.0..1e15).contains(cost))
            .ok_or_else(|| format!("The cost came to {value}, not a number of zero or more"))?;
        Ok(Some(crate::values::round_to_cents(cost)))
    }
}
