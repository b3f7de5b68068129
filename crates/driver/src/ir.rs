//! A model in any of its three forms, and the checks that hold for all of them.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use tuck_config::Target;
use tuck_ir::syntax::Form;
use tuck_ir::{Diagnostic, Function, Graph, Limit, Plan, Value};
use tuck_lower::Lowering;
use tuck_ops::{Checked, Oracle};
use tuck_program::Program;
use tuck_segment::HasGraph;

/// A model in one of its three forms.
#[derive(Clone, Debug, Eq)]
pub enum Ir {
    /// Values and the ops that compute them.
    Graph(Arc<Graph>),
    /// A graph in schedule order, with the storage of each value.
    Plan(Arc<Plan>),
    /// A plan whose buffers have their places in memory.
    Program(Arc<Program>),
}

impl PartialEq for Ir {
    fn eq(&self, other: &Self) -> bool {
        if differ_in_a_node(self.graph(), other.graph()) {
            return false;
        }
        match (self, other) {
            (Self::Graph(own), Self::Graph(other)) => own == other,
            (Self::Plan(own), Self::Plan(other)) => own == other,
            (Self::Program(own), Self::Program(other)) => own == other,
            _ => false,
        }
    }
}

/// Whether two graphs differ in their length or in some node.
///
/// After an edit, salsa compares each stage with its last version, and most stages hand on the graph
/// of the one before. So this starts where it last found a difference.
fn differ_in_a_node(one: &Graph, other: &Graph) -> bool {
    thread_local!(static LAST_DIFFERENCE: Cell<usize> = const { Cell::new(0) });
    if std::ptr::eq(one, other) {
        return false;
    }
    let length = one.nodes.len();
    if length != other.nodes.len() {
        return true;
    }
    let start = LAST_DIFFERENCE.get().min(length);
    let mut values = (start..length).chain(0..start).map(Value::at);
    let Some(value) = values.find(|&value| one[value] != other[value]) else { return false };
    LAST_DIFFERENCE.set(value.index());
    true
}

impl Ir {
    /// Which form this is.
    pub fn form(&self) -> Form {
        match self {
            Self::Graph(_) => Form::Graph,
            Self::Plan(_) => Form::Plan,
            Self::Program(_) => Form::Program,
        }
    }

    /// The values and their ops.
    pub fn graph(&self) -> &Graph {
        match self {
            Self::Graph(graph) => graph,
            Self::Plan(plan) => &plan.graph,
            Self::Program(program) => &program.plan.graph,
        }
    }

    /// What holds [`Self::graph`], for a caller that keeps it.
    pub(crate) fn shared(&self) -> Arc<dyn HasGraph> {
        match self {
            Self::Graph(graph) => graph.clone(),
            Self::Plan(plan) => plan.clone(),
            Self::Program(program) => program.plan.clone(),
        }
    }

    /// The values and their ops alone. A graph is shared, and not copied.
    pub(crate) fn to_graph(&self) -> Arc<Graph> {
        match self {
            Self::Graph(graph) => graph.clone(),
            _ => Arc::new(self.graph().clone()),
        }
    }

    /// The graph that a pass has `made`. If it made none, this is the same model and not a copy.
    pub(crate) fn or_replaced(&self, made: Option<Graph>) -> Self {
        made.map_or_else(|| self.clone(), Self::from)
    }

    /// This as a plan. A graph becomes the plan with nothing in place.
    pub(crate) fn planned(&self, oracle: &dyn Oracle) -> Checked<Arc<Plan>> {
        match self {
            Self::Graph(graph) => tuck_plan::plain(oracle, graph).map(Arc::new),
            Self::Plan(plan) => Ok(plan.clone()),
            Self::Program(program) => Ok(program.plan.clone()),
        }
    }

    /// This as a program. A form that isn't lowered yet gets bytes of its own for each buffer.
    pub fn lowered(&self, oracle: &dyn Oracle) -> Checked<Arc<Program>> {
        if let Self::Program(program) = self {
            return Ok(program.clone());
        }
        let plan = self.planned(oracle)?;
        let asked =
            Lowering { options: &Default::default(), target: &Target::default(), kept: &[] };
        Ok(Arc::new(tuck_lower::lower(oracle, plan, asked)?.program))
    }

    /// Whether this is a graph with no pieces and no planned function. Such a graph is correct
    /// whenever it is well typed.
    pub(crate) fn is_plain(&self) -> bool {
        let Self::Graph(graph) = self else { return false };
        let is_plain =
            |function: &Arc<Function>| function.plan().is_none() && !function.graph().has_pieces();
        !graph.has_pieces() && graph.functions().into_iter().all(is_plain)
    }

    /// Refuses a form whose sizes could overflow when they are added up.
    pub(crate) fn check_bytes(&self) -> Checked<()> {
        let mut total = match self {
            Self::Graph(graph) => bytes_of_graph(graph),
            Self::Plan(plan) => bytes_of_plan(plan),
            Self::Program(program) => bytes_of_plan(&program.plan),
        };
        for function in self.graph().functions() {
            total = total.saturating_add(match function.plan() {
                Some(plan) => bytes_of_plan(plan),
                None => bytes_of_graph(function.graph()),
            });
        }
        Limit::TOTAL_BYTES.check(total, "the model")
    }

    /// Refuses a form that is ill-formed, or whose storage is unsafe.
    pub fn verify(&self, oracle: &dyn Oracle) -> Checked<()> {
        tuck_ops::verify(oracle, self.graph())?;
        // Lowering takes it on trust that no view starts before its buffer.
        for function in self.graph().functions() {
            if let Some(plan) = function.plan() {
                check_views(plan)?;
            }
        }
        if let Self::Plan(plan) = self {
            check_views(plan)?;
        }
        if self.is_plain() {
            return Ok(());
        }
        tuck_program::check(oracle, &*self.lowered(oracle)?, &[])
    }
}

fn bytes_of_graph(graph: &Graph) -> usize {
    let sizes = graph.nodes.iter().map(|node| node.ty.elements() * node.ty.dtype.bytes());
    sizes.fold(0, usize::saturating_add)
}

/// In a plan that a user wrote, a view may reach much further than its value has elements.
fn bytes_of_plan(plan: &Plan) -> usize {
    let mut total: usize = 0;
    for (value, node) in plan.graph.iter() {
        let reach = plan[value].view.span().end.max(0) as usize;
        total = total.saturating_add(node.ty.elements().max(reach) * node.ty.dtype.bytes());
    }
    total
}

fn check_views(plan: &Plan) -> Checked<()> {
    for (value, node) in plan.graph.iter() {
        if plan[value].view.span().start < 0 {
            let message = format!("`{}` lies before the start of its buffer", node.name);
            return Err(Diagnostic::error("unsafe", message).at_value(&node.name, "here"));
        }
    }
    Ok(())
}

impl From<Graph> for Ir {
    fn from(graph: Graph) -> Self {
        Self::Graph(Arc::new(graph))
    }
}

impl From<Plan> for Ir {
    fn from(plan: Plan) -> Self {
        Self::Plan(Arc::new(plan))
    }
}

impl From<Program> for Ir {
    fn from(program: Program) -> Self {
        Self::Program(Arc::new(program))
    }
}

impl fmt::Display for Ir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Graph(graph) => graph.fmt(f),
            Self::Plan(plan) => plan.fmt(f),
            Self::Program(program) => program.fmt(f),
        }
    }
}
