use super::*;
use crate::crd::ApprovedOperation;

#[test]
fn a_broken_rule_is_an_error_on_its_field() {
    let blueprint = blueprint(
        "
        fields: [{name: count, type: integer}]
        rules:
          - {expr: inputs.count != 2, field: count, message: Not two.}
          - {expr: inputs.count != 3, field: name, message: Not three.}
          - {expr: inputs.count < 3}",
    );
    let check = |inputs| blueprint.policy.violations(&blueprint.inputs, &value(inputs), &context());
    assert_eq!(check("count: 1"), Ok(Vec::new()));
    assert_eq!(messages(&check("count: 2").unwrap()), ["count: Not two."]);
    assert_eq!(
        messages(&check("count: 3").unwrap()),
        ["name: Not three.", "The offering requires inputs.count < 3."]
    );
    assert!(check("{}").is_err(), "a rule that cannot be evaluated blocks the request");
}

#[test]
fn every_matching_approval_applies_and_the_highest_count_wins() {
    let blueprint = blueprint(
        "
        approvals:
          - {}
          - {when: inputs.count > 1, count: 2}
          - {by: platform, operations: [delete]}",
    );
    let cases = [
        (ApprovedOperation::Create, "count: 1", [1, 0]),
        (ApprovedOperation::Update, "count: 2", [2, 0]),
        (ApprovedOperation::Adopt, "count: 2", [2, 0]),
        (ApprovedOperation::Delete, "count: 2", [0, 1]),
    ];
    for (operation, inputs, expected) in cases {
        let requirements = blueprint.policy.requirements(operation, &scope(inputs)).unwrap();
        let counts = [crate::catalog::Approvers::Team, crate::catalog::Approvers::Platform]
            .map(|by| Requirement::approvals_needed(&requirements, by, &[]));
        assert_eq!(counts, expected, "{operation:?} with {inputs}");
    }
    assert!(blueprint.policy.requirements(ApprovedOperation::Create, &scope("{}")).is_err());
}

#[test]
fn a_caution_that_reads_a_missing_field_does_not_apply() {
    let policy =
        blueprint("cautions: [{when: previous.keep && !inputs.keep, message: Data is lost.}]").policy;
    let change = ExprContext { previous: value("keep: true"), ..context() };
    let cautions = policy.cautions(&change.scope(&value("keep: false")));
    assert_eq!(Vec::from_iter(cautions.iter().map(|caution| &caution.message)), ["Data is lost."]);
    assert!(policy.cautions(&change.scope(&value("keep: true"))).is_empty());
    assert!(policy.cautions(&scope("keep: false")).is_empty());
}

#[test]
fn a_cost_is_a_number_of_zero_or_more_rounded_to_cents() {
    let cost = |spec, inputs| blueprint(spec).policy.monthly_cost(&scope(inputs));
    assert_eq!(cost("{}", "{}"), Ok(None));
    assert_eq!(cost("cost: {monthly: 40}", "{}"), Ok(Some(40.0)));
    assert_eq!(cost("cost: {monthly: inputs.price}", "price: 1.239"), Ok(Some(1.24)));
    for inputs in ["price: -1", "price: free", "{}"] {
        assert!(cost("cost: {monthly: inputs.price}", inputs).is_err(), "{inputs}");
    }
}
