//! `fit`: editing a graph until its arena is small enough.
//!
//! No schedule can do with less than an op's operands and result, plus whatever is waiting for a
//! later reader. To go lower, the graph itself must change. `fit` has two kinds of edit for that:
//!
//! - A **split** tiles a stretch of consecutive ops along one axis. The stretch then runs in turns,
//!   each of which computes one piece of every op, so the values inside it never exist whole. See
//!   [`split`].
//! - An **eviction** frees a value while it waits for a late reader. The value is either computed
//!   again for that reader, or spilled to remote memory. See [`evict`].
//!
//! What an edit saves depends on how the result is scheduled and packed, which is slow to find out.
//! So cheap estimates propose a few candidates, and each of those is **measured**: the caller's
//! passes plan it, and pack it too if its plan shows that it could win. The peaks of each plan
//! correct the estimates, but only the packed arena decides between candidates.
//!
//! ```text
//!           plan                  evict, and plan
//! graph ─────────────► baseline ────────────────────► another baseline
//!                         │                                  │
//!                         └──── estimate, select, stream ────┴──► candidates, each measured
//! ```
//!
//! Start reading at [`search`], which chooses among the [`candidates`] that the [`survey`], the
//! [`shortlist`] and the [`ladder`] list. The [`referee`] measures them, and keeps the best. A
//! [`baseline`] holds the live ranges that all the estimates start from, and [`cost`] is what an
//! edit may spend.
//!
//! Before the search, [`remote_weights`] moves the weights to remote memory if the options ask for
//! that, and [`by_rows`] does much the same for inputs. Neither is a choice of the search, but the
//! loads that they add can be split like any other op.

mod axes;
mod baseline;
mod by_rows;
mod candidates;
mod context;
mod cost;
mod early_readers;
mod evict;
mod ladder;
mod least;
mod live_ranges;
mod loosen;
mod problem;
mod referee;
mod remote_weights;
mod scratch;
mod search;
mod shortlist;
mod split;
mod survey;
mod transfer;

use tuck_config::options::Fit;
use tuck_ir::{Cause, Diagnostic, Function, Graph};
use tuck_ops::{Checked, Oracle};

use self::context::Context;
pub use self::cost::{run_time, step_time};
pub use self::problem::{
    Fitted, Fitting, LoweredCandidate, Measure, Measurement, Planning, Price, Room,
};
use self::referee::{Measured, Referee};

/// The graph that meets the budget with the fewest pieces, or else the one with the least arena.
///
/// Its measurement comes with it, if it has one, so that the caller needn't plan it again.
pub fn fit<M: Measurement>(
    oracle: &dyn Oracle,
    graph: &Graph,
    asked: Fitting<'_>,
    measure: Measure<'_, M>,
) -> Checked<(Fitted, Option<M>)> {
    if let Some(function) = graph.functions().last() {
        let warning = report_calls(function, asked.options)?;
        return Ok((Fitted { graph: graph.clone(), notes: vec![warning] }, None));
    }

    let Fitted { mut graph, mut notes } = remote_weights::apply(oracle, graph, asked.options)?;
    if !asked.options.by_rows.is_empty() {
        graph = by_rows::apply(oracle, &graph, &asked.options.by_rows)?;
    }
    let context = Context::new(oracle, &graph, asked)?;
    let mut referee = Referee::new(&context, measure, Fitted { graph, notes: Vec::new() })?;
    let outcome = search::run(&mut referee);
    (asked.progress)("");

    match outcome {
        Ok(()) => {}
        // The given graph is within the limits, so only a candidate can be past one. The best of
        // the earlier candidates is still good.
        Err(error) if error.cause == Cause::PastLimit => {
            let message =
                format!("`fit` stopped at a candidate that is too large: {}", error.message);
            notes.push(Diagnostic::warning("fit", message).help("lower `max_pieces`"));
        }
        Err(error) => return Err(error),
    }

    let Measured { fitted, measurement } = referee.into_best();
    notes.extend(fitted.notes);
    notes.extend(context.notes_on_limits());
    Ok((Fitted { graph: fitted.graph, notes }, Some(measurement)))
}

/// The warning that a graph with calls is left alone. It is an error if remote weights were asked
/// for, since the program would then not be the one that the user expects.
fn report_calls(function: &Function, options: &Fit) -> Checked<Diagnostic> {
    let message = format!(
        "`fit` can't edit a graph that has calls, and `{}` is still a function",
        function.name
    );
    let help = "let `inline` write it out before `fit`, and use `outline` afterwards; `inline` \
                leaves a function alone if an op moves its code, or if the target has a \
                `code_memory`";
    if options.remote_weights || options.remote_state {
        let message = format!("the weights can't be made remote: {message}");
        return Err(Diagnostic::error("calls", message).help(help));
    }
    if !options.by_rows.is_empty() {
        let message = format!("no input can be taken by rows: {message}");
        return Err(Diagnostic::error("calls", message).help(help));
    }
    Ok(Diagnostic::warning("calls", message).help(help))
}
