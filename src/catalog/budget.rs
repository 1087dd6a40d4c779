//! Bounds the work of one CEL evaluation. The library counts none, so each loop is made to pay for its turns.

use std::cell::Cell;

use cel::{
    Context, ExecutionError, IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr},
};

const MOST_TURNS: i64 = 100_000;
/// No source can name these.
const ONE_TURN: &str = "@turn";
const SO_MANY_TURNS: &str = "@turns";

thread_local! {
    static LEFT: Cell<i64> = const { Cell::new(0) };
}

pub fn add_to(context: &mut Context) {
    let unique = "the language has no function of this name";
    context.add_function(ONE_TURN, |goes_on: bool| spend(1).map(|_| goes_on)).expect(unique);
    context.add_function(SO_MANY_TURNS, spend).expect(unique);
}

pub fn refill() {
    LEFT.set(MOST_TURNS);
}

fn spend(turns: i64) -> Result<i64, ExecutionError> {
    LEFT.set(LEFT.get().saturating_sub(turns.max(0)));
    if LEFT.get() < 0 {
        Err(ExecutionError::function_error("loop", format!("it takes more than {MOST_TURNS} turns")))
    } else {
        Ok(turns)
    }
}

pub fn charge(node: &mut IdedExpr) {
    match &mut node.expr {
        Expr::Comprehension(repeat) => {
            [&mut repeat.iter_range, &mut repeat.accu_init, &mut repeat.loop_step, &mut repeat.result]
                .into_iter()
                .for_each(charge);
            wrap(&mut repeat.loop_cond, ONE_TURN);
        }
        Expr::Call(call) => {
            call.target.as_deref_mut().into_iter().chain(&mut call.args).for_each(charge);
            if call.func_name.ends_with("range") {
                call.args.iter_mut().for_each(|length| wrap(length, SO_MANY_TURNS));
            }
        }
        Expr::List(list) => list.elements.iter_mut().for_each(charge),
        Expr::Select(select) => charge(&mut select.operand),
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    [&mut entry.key, &mut entry.value].into_iter().for_each(charge);
                }
            }
        }
        _ => {}
    }
}

fn wrap(node: &mut IdedExpr, function: &str) {
    node.expr = Expr::Call(CallExpr { func_name: function.into(), target: None, args: vec![node.clone()] });
}
