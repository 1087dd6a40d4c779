//! Limits the work of one CEL evaluation.
//!
//! The `cel` crate has no cost limit. So [`instrument`] adds a call to each loop in the syntax tree, and that
//! call subtracts from a per-thread budget. The evaluation fails when the budget is used up, or has taken too long.

use std::{cell::Cell, time::Duration};

use cel::{
    Context, ExecutionError, IdedExpr, Value,
    common::ast::{CallExpr, EntryExpr, Expr, operators},
};
use nix::time::ClockId;
use tokio::{sync::Semaphore, task::block_in_place};

const MAX_ITERATIONS: i64 = 100_000;
/// One iteration can be costly too, as in `list.all(x, x in list)`. This is processor time, so a busy machine fails nothing.
const MAX_TIME: Duration = Duration::from_secs(2);
/// How long an evaluation may hold up the runtime's other tasks, such as the probes and the leases.
const QUICK_TIME: Duration = Duration::from_millis(20);
/// `distinct` compares every pair and cannot be interrupted, so it counts as slow for a longer list.
const QUICK_DISTINCT_ITEMS: usize = 1000;
/// A slow evaluation takes a thread, and its caller may hold a database connection.
const MAX_SLOW_AT_ONCE: usize = 4;
/// The `@` keeps an offering from calling these functions itself.
const SPEND_ONE: &str = "@turn";
const SPEND_MANY: &str = "@turns";
const SPEND_PAIRS: &str = "@pairs";

thread_local! {
    static REMAINING: Cell<i64> = const { Cell::new(0) };
    static ALLOWED_TIME: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    /// When the first iteration of this evaluation began.
    static STARTED: Cell<Option<Duration>> = const { Cell::new(None) };
    /// The result cannot tell this, because `||` and `&&` may drop an error.
    static RAN_OUT_OF_TIME: Cell<bool> = const { Cell::new(false) };
}

pub fn register_functions(context: &mut Context) {
    let unique = "the language has no function of this name";
    context.add_function(SPEND_ONE, |condition: bool| spend(1).map(|_| condition)).expect(unique);
    context.add_function(SPEND_MANY, spend).expect(unique);
    context.add_function(SPEND_PAIRS, spend_pairs).expect(unique);
}

/// Evaluates with a full budget. If that proves slow, it starts again while another thread takes over the runtime's tasks.
pub fn run(evaluate: impl Fn() -> Result<Value, ExecutionError>) -> Result<Value, ExecutionError> {
    static SLOW: Semaphore = Semaphore::const_new(MAX_SLOW_AT_ONCE);
    let within = |time| {
        REMAINING.set(MAX_ITERATIONS);
        ALLOWED_TIME.set(time);
        STARTED.set(None);
        RAN_OUT_OF_TIME.set(false);
        evaluate()
    };
    let result = within(QUICK_TIME);
    if !RAN_OUT_OF_TIME.get() {
        return result;
    }
    let _permit = SLOW.try_acquire().map_err(|_| {
        let message = format!("it is slow, and {MAX_SLOW_AT_ONCE} other slow expressions are running now");
        ExecutionError::function_error("loop", message)
    })?;
    block_in_place(|| within(MAX_TIME))
}

fn is_late() -> bool {
    let Ok(now) = ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from) else { return false };
    let started = STARTED.get().unwrap_or(now);
    STARTED.set(Some(started));
    now.saturating_sub(started) >= ALLOWED_TIME.get()
}

fn out_of_time() -> ExecutionError {
    RAN_OUT_OF_TIME.set(true);
    ExecutionError::function_error("loop", format!("it takes more than {} s", MAX_TIME.as_secs()))
}

fn spend(iterations: i64) -> Result<i64, ExecutionError> {
    REMAINING.set(REMAINING.get().saturating_sub(iterations.max(0)));
    if REMAINING.get() < 0 {
        Err(ExecutionError::function_error("loop", format!("it takes more than {MAX_ITERATIONS} turns")))
    } else if is_late() {
        Err(out_of_time())
    } else {
        Ok(iterations)
    }
}

fn spend_pairs(list: Value) -> Result<Value, ExecutionError> {
    match &list {
        Value::List(items) if items.len() > QUICK_DISTINCT_ITEMS && ALLOWED_TIME.get() == QUICK_TIME => {
            Err(out_of_time())
        }
        _ => Ok(list),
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
            if call.func_name == "distinct" {
                call.target.iter_mut().for_each(|list| wrap(list, SPEND_PAIRS));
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
