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
//! passes plan, lower and pack it. Only the measured arena decides between candidates.
//!
//! ```text
//!          measure               evict, and measure
//! graph ─────────────► baseline ────────────────────► another baseline
//!                         │                                  │
//!                         └──── estimate, select, stream ────┴──► candidates, each measured
//! ```
//!
//! Start reading at [`search`], which decides what to try and when to stop. A [`baseline`] holds
//! the live ranges that all the estimates start from, and [`cost`] is what an edit may spend.
//!
//! Before the search, [`remote_weights`] moves the weights to remote memory if the options ask for
//! that. It is no choice of the search, but the loads that it adds can be split like any other op.

mod baseline;
mod cost;
mod evict;
mod problem;
mod remote_weights;
mod search;
mod split;
mod transfer;

use tuck_config::options::Fit;
use tuck_ir::{Cause, Diagnostic, Function, Graph};
use tuck_ops::{Checked, Oracle};

pub use self::problem::{Fitted, Fitting, Measured};
use self::search::FitSearch;

/// The first graph found that meets the budget, or else the one with the least arena.
pub fn fit(oracle: &dyn Oracle, graph: &Graph, asked: Fitting<'_>) -> Checked<Fitted> {
    if let Some(function) = graph.functions().last() {
        let warning = report_calls(function, asked.options)?;
        return Ok(Fitted { graph: graph.clone(), notes: vec![warning] });
    }

    let Fitted { graph, mut notes } = remote_weights::apply(oracle, graph, asked.options)?;
    let start = (asked.measure)(&graph)?;
    let mut search = FitSearch::new(oracle, asked, graph, start.program.arena_bytes());
    let outcome = search.run(&start);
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

    let best = search.into_best();
    notes.extend(best.notes);
    Ok(Fitted { graph: best.graph, notes })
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
    Ok(Diagnostic::warning("calls", message).help(help))
}
