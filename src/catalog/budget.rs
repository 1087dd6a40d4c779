//! Limits the work of one CEL evaluation.
//!
//! The `cel` crate has no cost limit. So [`instrument`] adds a call to each loop in the syntax tree, and that
//! call subtracts from a per-thread budget. The evaluation fails when the budget is used up, or has taken too long.

use std::{cell::Cell, time::Duration};

use cel::{
    Context, ExecutionError, IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, operators},
};
use nix::time::ClockId;

const MAX_ITERATIONS: i64 = 100_000;
/// One iteration can be costly too, as in `list.all(x, x in list)`. This is processor time, so a busy machine fails nothing.
const MAX_SECONDS: u64 = 2;
/// The `@` keeps an offering from calling these functions itself.
const SPEND_ONE: &str = "@turn";
const SPEND_MANY: &str = "@turns";

thread_local! {
    static REMAINING: Cell<i64> = const { Cell::new(0) };
    /// When the first iteration of this evaluation began.
    static STARTED: Cell<Option<Duration>> = const { Cell::new(None) };
}

pub fn register_functions(context: &mut Context) {
    let unique = "the language has no function of this name";
    context.add_function(SPEND_ONE, |condition: bool| spend(1).map(|_| condition)).expect(unique);
    context.add_function(SPEND_MANY, spend).expect(unique);
}

/// Restores the full budget. Call this before each evaluation.
pub fn reset() {
    REMAINING.set(MAX_ITERATIONS);
    STARTED.set(None);
}

fn is_late() -> bool {
    let Ok(now) = ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from) else { return false };
    let started = STARTED.get().unwrap_or(now);
    STARTED.set(Some(started));
    now.saturating_sub(started).as_secs() >= MAX_SECONDS
}

fn spend(iterations: i64) -> Result<i64, ExecutionError> {
    REMAINING.set(REMAINING.get().saturating_sub(iterations.max(0)));
    if REMAINING.get() < 0 {
        Err(ExecutionError::function_error("loop", format!("it takes more than {MAX_ITERATIONS} turns")))
    } else if is_late() {
        Err(ExecutionError::function_error("loop", format!("it takes more than {MAX_SECONDS} s")))
    } else {
        Ok(iterations)
    }
}

/// Makes each loop pay for every iteration, and `lists.range(n)` pay for its `n` items.
pub fn instrument(node: &mut IdedExpr) {
    match &mut node.expr {
        Expr::Comprehension(comprehension) => {
            [
                &mut comprehension.iter_range,
                &mut comprehension.accu_init,
                &mut comprehension.loop_step,
                &mut comprehension.result,
            ]
            .into_iter()
            .for_each(instrument);
            instrument_iteration(&mut comprehension.loop_cond, &mut comprehension.loop_step);
        }
        Expr::Call(call) => {
            call.target.as_deref_mut().into_iter().chain(&mut call.args).for_each(instrument);
            if call.func_name.ends_with("range") {
                call.args.iter_mut().for_each(|length| wrap(length, SPEND_MANY));
            }
        }
        Expr::List(list) => list.elements.iter_mut().for_each(instrument),
        Expr::Select(select) => instrument(&mut select.operand),
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    [&mut entry.key, &mut entry.value].into_iter().for_each(instrument);
                }
            }
        }
        _ => {}
    }
}

/// `map` and `filter` pay in their step, because with any other loop condition the `cel` crate copies the list in each iteration.
fn instrument_iteration(condition: &mut IdedExpr, step: &mut IdedExpr) {
    match &mut step.expr {
        Expr::Call(call) if call.func_name == operators::CONDITIONAL => {
            call.args.iter_mut().take(1).for_each(|filter| wrap(filter, SPEND_ONE));
        }
        Expr::Call(call) if call.func_name == operators::ADD => {
            // `list + [item]` becomes `@turn(true) ? list + [item] : list`.
            let (mut always, list) = (condition.clone(), call.args.first().cloned());
            wrap(&mut always, SPEND_ONE);
            let args = [always, step.clone()].into_iter().chain(list).collect();
            step.expr = Expr::Call(CallExpr { func_name: operators::CONDITIONAL.into(), target: None, args });
        }
        _ => wrap(condition, SPEND_ONE),
    }
}

/// Replaces `node` with `function(node)`.
fn wrap(node: &mut IdedExpr, function: &str) {
    node.expr = Expr::Call(CallExpr { func_name: function.into(), target: None, args: vec![node.clone()] });
}
