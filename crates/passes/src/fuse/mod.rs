//! Fusion: ops that can run as one kernel become one node, so the values between them take no room.
//!
//! [`groups`] decides which ops to fuse. Groups grow backwards from their results. An op joins the
//! group of its readers if they are all in the same one, if the group remains one kernel, and if
//! that neither repeats arithmetic nor keeps more tensors alive together.
//!
//! What lies between two groups is stored, so a group should end at a **narrow** value, of 8 bits
//! or of f16, and not at the wider floats on either side of it. Two things see to that. First,
//! [`widen`] gives each reader of a widened value its own copy of the widening op. Second, groups
//! grow over the wide values before any grows over a narrow one.
//!
//! All of this happens in one segment at a time. Cuts are made after values that are stored anyway.

mod analysis;
mod groups;
mod widen;

use tuck_ir::{Body, Graph, Value};
use tuck_ops::{Checked, Oracle};
use tuck_plan::plain_segment;
use tuck_segment::{Content, Cutter, Digest, Joiner, Memo, Recall, Task};

use self::analysis::{Fusability, is_narrow, widens};
use self::groups::Fuser;

/// Fusing the ops of one segment.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FuseTask {
    content: Content,
    max_ops: usize,
}

impl Task for FuseTask {
    type Answer = Graph;

    fn content(&self) -> &Content {
        &self.content
    }

    fn run(&self, oracle: &dyn Oracle) -> Checked<Graph> {
        fuse_segment(oracle, &self.content, self.max_ops)
    }
}

/// The graph with its bodies written out, and then with kernels of up to `max_ops` ops formed.
pub fn fuse(
    digest: &Digest,
    max_ops: usize,
    recall: &Recall,
    memo: Memo<'_, FuseTask>,
) -> Checked<Graph> {
    let graph = digest.graph();
    let mut cutter = Cutter::new(digest);
    let widening = digest.by_signature(|value| widens(digest.meaning(value)));
    for value in graph.values() {
        if widening[value] {
            cutter.tie_to_readers(value);
        } else {
            tie_if_fusable(&mut cutter, value);
        }
    }

    let mut joiner = Joiner::new(graph);
    for segment in cutter.cut(recall) {
        let task = FuseTask { content: segment.content.clone(), max_ops };
        let fused = memo(&task).map_err(|error| segment.with_real_names(error))?;
        joiner.append(&segment, &fused);
    }
    Ok(joiner.finish())
}

/// Keeps a value with its readers if it might join their group.
fn tie_if_fusable(cutter: &mut Cutter<'_>, value: Value) {
    let Some(reader) = cutter.first_reader(value) else { return };
    let made = cutter.meaning(value);

    // A body may start or end with anything, so it is taken for fusable.
    let read = cutter.meaning(reader);
    let mut operands = cutter.digest().operands(reader).iter().enumerate();
    let reads_elementwise = match &read.kernel {
        Some(kernel) => !operands.any(|(position, &it)| it == value && kernel.head_reads(position)),
        None => read.inlined().is_some(),
    };
    // All its readers would be in one group, which then covers the way from the first to the last.
    // So the ties along that way see to the others.
    if reads_elementwise && (made.kernel.is_some() || made.inlined().is_some()) {
        cutter.tie_loosely(value, reader);
    }
}

fn fuse_segment(oracle: &dyn Oracle, segment: &Content, max_ops: usize) -> Checked<Graph> {
    let plain =
        |graph: &Graph| Checked::Ok(plain_segment(oracle, graph, segment.shared_weights())?.plan);
    let mut plan = plain(segment.graph())?;
    if plan.graph.nodes.iter().any(|node| is_narrow(node.ty.dtype)) {
        let widened = widen::for_each_reader(oracle, &Fusability::of(oracle, &plan)?);
        plan = plain(&widened)?;
    }

    let fusability = Fusability::of(oracle, &plan)?;
    let mut fuser = Fuser::new(oracle, &fusability, max_ops.min(Body::MAX_STEPS));
    let graph = &plan.graph;
    let returned = graph.returned();
    let inner = graph.values().rev().filter(|&value| !returned[value]);
    let (narrow, wide): (Vec<_>, Vec<_>) =
        inner.partition(|&value| is_narrow(graph[value].ty.dtype));
    for value in wide.into_iter().chain(narrow) {
        fuser.try_to_join_readers(value);
    }
    Ok(fuser.finish())
}
