//! Keeping weights in remote memory.
//!
//! A step can't read remote memory, so each reader of such a weight gets a copy of its own, which
//! is fetched just before the reader runs. An update goes the other way: it is computed in the
//! arena, and then spilled over the weight.
//!
//! ```text
//! y = matmul(x, w)      ─►      w.fetched = fetch(w)
//!                               y = matmul(x, w.fetched)
//! ```

use std::cmp::Reverse;

use tuck_config::options::Fit;
use tuck_ir::{
    Attr, Diagnostic, Graph, Node, Op, Plan, Provenance, Size, StorageKind, Value, ValueMap,
    Variant,
};
use tuck_ops::{Checked, Editor, Meaning, Oracle};

use super::problem::Fitted;
use super::transfer;
use crate::auxiliary::add_auxiliary;

/// The graph in which only transfers touch the weights that the options make remote.
pub(super) fn apply(oracle: &dyn Oracle, given: &Graph, options: &Fit) -> Checked<Fitted> {
    if !options.remote_weights && !options.remote_state {
        return Ok(Fitted { graph: given.clone(), notes: Vec::new() });
    }
    let plan = tuck_plan::plain(oracle, given)?;
    let graph = &plan.graph;
    let mut offloader = Offloader {
        oracle,
        plan: &plan,
        is_remote: remote_values(&plan, options),
        editor: Editor::new(oracle, graph),
        notes: Vec::new(),
    };

    let mut spills = Vec::new();
    for (value, node) in graph.iter() {
        let meaning = oracle.meaning(graph, value)?;
        offloader.refuse_piece(value, &meaning)?;
        let new = offloader.keep_with_fetches(value, &meaning)?;
        if offloader.needs_spill(value, &meaning) {
            spills.push((value, transfer::spill(offloader.editor.builder(), node, new)?));
        }
    }

    // Later steps have read each update where it was computed. Only the outputs take the spill.
    let Offloader { mut editor, notes, .. } = offloader;
    for (update, spill) in spills {
        editor.redirect(update, spill);
    }
    Ok(Fitted { graph: editor.finish_pruned().graph, notes })
}

/// For each value, whether it lies in a weight that is to be remote.
fn remote_values(plan: &Plan, options: &Fit) -> ValueMap<bool> {
    let graph = &plan.graph;
    let updated = graph.updated();
    let feeds_result = feeds_result(graph);
    // State, such as an optimiser's momentum, is updated but affects no result of the same run.
    let is_state = |weight: Value| updated[weight] && !feeds_result[weight];
    let is_remote = |value: Value| {
        plan.is_sizeable_weight(value) && (options.remote_weights || is_state(plan[value].buffer))
    };
    graph.values().map(is_remote).collect()
}

/// For each value, whether some output that goes to the caller depends on it.
fn feeds_result(graph: &Graph) -> ValueMap<bool> {
    let mut feeds = graph.table(false);
    for output in graph.results() {
        feeds[output.value] = true;
    }
    for (value, node) in graph.iter().rev() {
        if feeds[value] {
            for &operand in &node.operands {
                feeds[operand] = true;
            }
        }
    }
    feeds
}

struct Offloader<'a> {
    oracle: &'a dyn Oracle,
    plan: &'a Plan,
    is_remote: ValueMap<bool>,
    editor: Editor<'a>,
    notes: Vec<Diagnostic>,
}

impl Offloader<'_> {
    /// Whether a node would read the operand at this position straight from remote memory.
    fn needs_fetch(&self, reader: Value, meaning: &Meaning, position: usize) -> bool {
        let plan = self.plan;
        let operand = plan.graph[reader].operands[position];
        // What is derived from weights alone is computed once, when the program is loaded.
        let is_part_of_run = plan.kind(reader) != StorageKind::Weights || plan.is_update(reader);
        is_part_of_run
            && self.is_remote[operand]
            && !plan.is_update(operand)
            && meaning.reads(position)
            && !meaning.fetches(position)
    }

    /// Whether a node would write its result straight into remote memory.
    fn needs_spill(&self, value: Value, meaning: &Meaning) -> bool {
        self.plan.is_update(value)
            && self.is_remote[value]
            && self.plan.does_work(value)
            && !meaning.spills()
    }

    /// Refuses a piece that needs a transfer. Its operands must remain regions of those of its
    /// whole, so nothing can be put between them.
    fn refuse_piece(&self, value: Value, meaning: &Meaning) -> Checked<()> {
        if !meaning.is_part() {
            return Ok(());
        }
        let node = &self.plan.graph[value];
        let needs_fetch =
            (0..node.operands.len()).any(|position| self.needs_fetch(value, meaning, position));
        if !needs_fetch && !self.needs_spill(value, meaning) {
            return Ok(());
        }
        let message = format!(
            "the piece `{}` uses a weight, which can't be made remote once it is cut",
            node.name
        );
        Err(Diagnostic::error("unfetched", message)
            .at_value(&node.name, "here")
            .help("start from the graph without pieces"))
    }

    /// Carries a node over, after a fetch of each remote weight that it reads.
    fn keep_with_fetches(&mut self, value: Value, meaning: &Meaning) -> Checked<Value> {
        let graph = &self.plan.graph;
        let node = &graph[value];
        let fetching_op =
            fetching_form(self.oracle, meaning)?.filter(|_| self.needs_fetch(value, meaning, 0));
        let first_to_fetch = if fetching_op.is_some() { 1 } else { 0 };

        let mut operands = self.editor.operands(value);
        for position in first_to_fetch..operands.len() {
            if !self.needs_fetch(value, meaning, position) {
                continue;
            }
            // A node that reads one weight twice needs only one copy.
            let weight = node.operands[position];
            let same_weight = (first_to_fetch..position).find(|&earlier| {
                node.operands[earlier] == weight && self.needs_fetch(value, meaning, earlier)
            });
            operands[position] = match same_weight {
                Some(earlier) => operands[earlier],
                None => self.fetch_weight(weight)?,
            };
        }

        let Some(op) = fetching_op else { return Ok(self.editor.keep_reading(value, &operands)) };
        self.notes.push(describe_lookup(node, &graph[node.operands[0]]));
        Ok(self.editor.replace(value, &Node { op, ..node.clone() }, &operands))
    }

    /// Adds a copy of a weight, or of a view of one, in the arena.
    ///
    /// Each element is loaded once, in the order that it is stored in. Broadcasts and transposes
    /// are then views of the copy.
    fn fetch_weight(&mut self, weight: Value) -> Checked<Value> {
        let plan = self.plan;
        let source = best_view_to_fetch(plan, weight);
        let node = &plan.graph[source];
        let remote = self.editor.moved()[source];
        let builder = self.editor.builder();

        let order = stored_order(plan, source);
        let copy = if order.is_sorted() {
            transfer::fetch(builder, node, remote)?
        } else {
            let mut inverse: Vec<usize> = (0..order.len()).collect();
            inverse.sort_by_key(|&position| order[position]);
            let stored = add_auxiliary(
                builder,
                Provenance::Offload,
                node,
                "stored",
                &transpose(&order),
                remote,
            )?;
            let copy = transfer::fetch(builder, node, stored)?;
            add_auxiliary(
                builder,
                Provenance::Offload,
                node,
                "fetched",
                &transpose(&inverse),
                copy,
            )?
        };
        transfer::repeat_views(builder, &plan.graph, source, weight, copy)
    }
}

/// The form of an op, such as a gather, that loads what it needs of its first operand by itself.
/// There is none if fetching the whole operand would load less.
fn fetching_form(oracle: &dyn Oracle, meaning: &Meaning) -> Checked<Option<Op>> {
    let Some(form) = meaning.fetching_form() else { return Ok(None) };
    if meaning.result.bytes() > meaning.operands[0].bytes() {
        return Ok(None);
    }
    let in_normal_form = oracle.shape(&form, &meaning.operands)?.op.clone();
    Ok(Some(in_normal_form))
}

fn describe_lookup(lookup: &Node, table: &Node) -> Diagnostic {
    let message = format!(
        "`{}` loads only the rows that it needs of `{}`: {} of {}",
        lookup.name,
        table.name,
        Size(lookup.ty.bytes()),
        Size(table.ty.bytes())
    );
    Diagnostic::note("offload", message)
        .at_value(&lookup.name, "loaded by rows")
        .at_value(&table.name, "the table")
}

/// Goes back from a view of a weight, past the views that only repeat or reorder elements. It stops
/// at a slice, which has fewer to load than its operand.
fn best_view_to_fetch(plan: &Plan, weight: Value) -> Value {
    let graph = &plan.graph;
    let mut view = weight;
    while plan[view].variant == Variant::View {
        let operand = graph[view].operands[0];
        let only_reorders = !stored_order(plan, view).is_sorted()
            && graph[view].ty.elements() == graph[operand].ty.elements();
        if !plan[view].view.repeats() && !only_reorders {
            break;
        }
        view = operand;
    }
    view
}

/// A value's axes, from that with the longest stride to that with the shortest. Axes of extent 1
/// keep their places.
fn stored_order(plan: &Plan, value: Value) -> Vec<usize> {
    let axes = plan[value].view.axes();
    let mut places = Vec::new();
    let mut by_stride = Vec::new();
    for (axis, &(extent, stride)) in axes.iter().enumerate() {
        if extent > 1 {
            places.push(axis);
            by_stride.push((Reverse(stride.unsigned_abs()), axis));
        }
    }
    by_stride.sort();

    let mut order: Vec<usize> = (0..axes.len()).collect();
    for (place, (_, axis)) in places.into_iter().zip(by_stride) {
        order[place] = axis;
    }
    order
}

fn transpose(order: &[usize]) -> Op {
    let perm = order.iter().map(|&axis| Attr::from(axis)).collect();
    Op::named("transpose", [("perm", perm)])
}
