//! Finds the variables and inputs that a CEL expression reads, by walking its syntax tree.
//!
//! The parser has already expanded macros such as `all` and `map` into comprehensions. A comprehension
//! binds variables of its own, and these hide outer variables of the same name.

use std::collections::BTreeSet;

use cel::{
    IdedExpr,
    common::ast::{
        CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, MapExpr, StructExpr, operators,
    },
};

#[derive(Default)]
pub struct References<'a> {
    /// The variables that the expression does not bind itself.
    pub variables: BTreeSet<&'a str>,
    /// Each variable with a field of it that the expression names. A computed key, as in `inputs[name]`, is not included.
    pub fields: BTreeSet<(&'a str, &'a str)>,
    /// The variables that it uses in any other way than by naming a field.
    pub whole: BTreeSet<&'a str>,
    /// What it reads under `components`.
    pub components: Vec<ComponentRead<'a>>,
}

pub struct ComponentRead<'a> {
    /// The fields that it names, such as `db`, `outputs` and `host`. A computed key ends them.
    pub fields: Vec<&'a str>,
    /// Whether it only asks if the last field exists, as `has()` does.
    pub is_test: bool,
}

impl<'a> References<'a> {
    pub fn of(root: &'a IdedExpr) -> Self {
        let mut references = Self::default();
        references.visit(root, &[]);
        references
    }

    /// `bound` lists the variables of the comprehensions around `node`.
    fn visit(&mut self, node: &'a IdedExpr, bound: &[&str]) {
        if let Some(fields) = fields_below("components", node, bound) {
            let is_test = matches!(&node.expr, Expr::Select(select) if select.test)
                || matches!(binary_call(node), Some((operators::IN, ..)));
            self.variables.insert("components");
            return self.components.push(ComponentRead { fields, is_test });
        }
        if let Some((operand, field)) = field_access(node)
            && let Some(variable) = free_variable(operand, bound)
        {
            self.variables.insert(variable);
            self.fields.insert((variable, field));
            return;
        }
        match &node.expr {
            Expr::Ident(_) => {
                self.variables.extend(free_variable(node, bound));
                self.whole.extend(free_variable(node, bound));
            }
            Expr::Select(select) => self.visit(&select.operand, bound),
            Expr::Call(call) => {
                for operand in call.target.as_deref().into_iter().chain(&call.args) {
                    self.visit(operand, bound);
                }
            }
            Expr::List(list) => {
                for element in &list.elements {
                    self.visit(element, bound);
                }
            }
            Expr::Map(MapExpr { entries }) | Expr::Struct(StructExpr { entries, .. }) => {
                for entry in entries {
                    match &entry.expr {
                        EntryExpr::MapEntry(entry) => {
                            self.visit(&entry.key, bound);
                            self.visit(&entry.value, bound);
                        }
                        EntryExpr::StructField(field) => self.visit(&field.value, bound),
                    }
                }
            }
            Expr::Comprehension(comprehension) => self.visit_comprehension(comprehension, bound),
            Expr::Literal(_) | Expr::Unspecified => {}
        }
    }

    fn visit_comprehension(&mut self, comprehension: &'a ComprehensionExpr, bound: &[&str]) {
        // The range is outside the loop's scope: in `x.all(x, x > 0)`, the first `x` is the outer one.
        self.visit(&comprehension.iter_range, bound);
        self.visit(&comprehension.accu_init, bound);

        let mut bound = bound.to_vec();
        bound.push(&comprehension.accu_var);
        self.visit(&comprehension.result, &bound);

        bound.push(&comprehension.iter_var);
        bound.extend(comprehension.iter_var2.as_deref());
        self.visit(&comprehension.loop_cond, &bound);
        self.visit(&comprehension.loop_step, &bound);
    }
}

/// The two variables that `node` compares, if it has the form `a == b`.
pub fn compared_variables(node: &IdedExpr) -> Option<[&str; 2]> {
    match binary_call(node)? {
        (operators::EQUALS, left, right) => Some([free_variable(left, &[])?, free_variable(right, &[])?]),
        _ => None,
    }
}

/// The fields in `variable.a.b`, if `node` has that form.
fn fields_below<'a>(variable: &str, node: &'a IdedExpr, bound: &[&str]) -> Option<Vec<&'a str>> {
    let Some((operand, field)) = field_access(node) else {
        return (free_variable(node, bound)? == variable).then(Vec::new);
    };
    let mut fields = fields_below(variable, operand, bound)?;
    fields.push(field);
    Some(fields)
}

/// The name of `node`, if it is a variable that no comprehension binds.
fn free_variable<'a>(node: &'a IdedExpr, bound: &[&str]) -> Option<&'a str> {
    let Expr::Ident(name) = &node.expr else { return None };
    if bound.contains(&name.as_str()) {
        return None;
    }
    // A leading dot, as in `.inputs`, refers to the outer variable even where its name is hidden.
    Some(name.trim_start_matches('.'))
}

/// The operand and the field name in `a.b`, `has(a.b)`, `a.?b`, `a["b"]`, `a[?"b"]` and `"b" in a`.
fn field_access(node: &IdedExpr) -> Option<(&IdedExpr, &str)> {
    if let Expr::Select(select) = &node.expr {
        return Some((&select.operand, &select.field));
    }
    let (operand, key) = match binary_call(node)? {
        (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, operand, key) => (operand, key),
        (operators::IN, key, operand) => (operand, key),
        _ => return None,
    };
    match &key.expr {
        Expr::Literal(LiteralValue::String(field)) => Some((operand, field.inner())),
        _ => None,
    }
}

/// The name and the operands of a binary operator.
fn binary_call(node: &IdedExpr) -> Option<(&str, &IdedExpr, &IdedExpr)> {
    let Expr::Call(CallExpr { func_name, target: None, args }) = &node.expr else { return None };
    let [left, right] = &args[..] else { return None };
    Some((func_name, left, right))
}
