//! Collectives, by the executor's algorithm and with its results.
//!
//! Each member of a group answers for one chunk of the elements. To reduce, it receives that chunk
//! from every other member; to gather, it sends it to every other. The chunks go in blocks that fit
//! the stack.

use tuck_ir::{DType, Diagnostic, Scalar};
use tuck_ops::primitive::{Binary, Operator};
use tuck_ops::{Checked, Collective, Communication, Grouping};
use tuck_program::Reorder;

use super::movement::copy;
use crate::array::Array;
use crate::code::Code;
use crate::function::Draft;
use crate::memory::Place;
use crate::scalar::{binary, cast, lane, literal, loaded, storage, stored, wide};

/// About what the blocks of all a group's members take together.
const STAGING_BYTES: usize = 4096;

pub(super) fn communicate(
    collective: Collective,
    reorder: Option<&Reorder>,
    x: &Place,
    result: &Place,
) -> Checked<Option<Draft>> {
    let Collective { communication, grouping: Grouping { stride, size } } = collective;
    if communication == Communication::AllReduce(Operator::Local) {
        return Ok(copy(x, result));
    }
    let whole = if communication == Communication::AllGather { result } else { x }.view.elements();
    let chunk = reorder.map_or(collective.chunk(x.view.elements()), Reorder::slots);
    let edges = reorder
        .map_or_else(|| Ok((0..=size).map(|member| whole.min(member * chunk)).collect()), edges)?;
    let block = (STAGING_BYTES / size / x.dtype.bytes()).clamp(1, chunk);
    Ok(Some(Draft::unary(x, result, |code, x, y| {
        let ty = storage(x.dtype);
        code.table("idx", "edges", edges);
        code.line(format_args!(
            "const int replica = @model_replica(arena), position = replica / {stride} % {size};"
        ));
        code.line("if (replica < 0 || replica >= @MODEL_REPLICAS) return @MODEL_HOOK_FAILED;");
        code.open(format_args!("for (idx start = 0; start < {chunk}; start += {block})"));
        code.line(format_args!("const idx count = least({block}, {chunk} - start);"));
        code.line(format_args!("{ty} own[{block}] = {{0}};"));
        if communication != Communication::ReduceScatter(Operator::Local) {
            code.line(format_args!("{ty} all[{size}][{block}] = {{{{0}}}};"));
        }
        let read_chunk = |code: &mut Code, member: &str| {
            let read = format!("own[k] = at < edges[{member} + 1] ? {} : 0;", x.flat("at"));
            each(code, &format!("edges[{member}] + start"), &read);
        };
        match communication {
            Communication::AllGather => each(code, "start", &format!("own[k] = {};", x.flat("at"))),
            Communication::ReduceScatter(Operator::Local) => read_chunk(code, "position"),
            Communication::AllReduce(operator) | Communication::ReduceScatter(operator) => {
                code.scope(|code| trade(code, collective.grouping, |code| read_chunk(code, "to")));
                code.scope(|code| combine(code, operator, x, size));
            }
        }
        if let Communication::ReduceScatter(_) = communication {
            return each(code, "start", &format!("{} = own[k];", y.flat("at")));
        }
        trade(code, collective.grouping, |_| ());
        each(
            code,
            "edges[from] + start",
            &format!("if (at < edges[from + 1]) {} = all[from][k];", y.flat("at")),
        );
    })))
}

/// The first element of each member's shard, and then the end. On one tile, a shard is a run of its
/// whole.
fn edges(reorder: &Reorder) -> Checked<Vec<usize>> {
    let (mut edges, mut is_in_order) = (vec![0], true);
    for member in 0..reorder.grouping.size {
        let (first, mut end) = (edges[member], edges[member]);
        reorder.slice(member).runs(0..reorder.slots(), |slots, element| {
            is_in_order &= element == first + slots.start;
            end = first + slots.end;
        });
        edges.push(end);
    }
    if is_in_order {
        Ok(edges)
    } else {
        Err(Diagnostic::bug("a shard on one tile is not a run of its whole"))
    }
}

/// Writes a statement for each element `k` of the block, whose row-major position is `at`.
fn each(code: &mut Code, first: &str, statement: &str) {
    code.scope(|code| {
        code.open(format_args!("for (idx k = 0, at = {first}; k < count; k++, at++)"));
        code.line(statement);
    });
}

/// Opens a loop that sends `own`, as `fill` leaves it, to each member `to`, and gets `all[from]`.
fn trade(code: &mut Code, Grouping { stride, size }: Grouping, fill: impl FnOnce(&mut Code)) {
    code.open(format_args!("for (int distance = 0; distance < {size}; distance++)"));
    code.line(format_args!(
        "const int to = (position + distance) % {size}, from = (position + {size} - distance) % {size};"
    ));
    fill(code);
    let [to, from] =
        ["to", "from"].map(|member| format!("replica + ({member} - position) * {stride}"));
    code.line("for (idx k = 0; distance == 0 && k < count; k++) all[from][k] = own[k];");
    code.line(format_args!(
        "if (distance > 0 && @model_shift(arena, {to}, own, {from}, all[from], (size_t)count * sizeof *own))"
    ));
    code.line("    return @MODEL_HOOK_FAILED;");
}

/// Combines the members' blocks into `own`, in their order, and rounds once.
fn combine(code: &mut Code, operator: Operator, x: &Array, size: usize) {
    let (op, ty) = (
        operator.op().unwrap_or(Binary::Add),
        if operator.is_logical() { DType::Bool } else { wide(x.dtype) },
    );
    let k = code.range(0, "count");
    code.line(format_args!("{} total = 0;", lane(ty)));
    code.scope(|code| {
        let member = code.range(0, size);
        let element = loaded(x.dtype, &format!("all[{member}][{k}]"));
        code.line(format_args!("{} term = {};", lane(ty), cast(x.dtype, ty, &element)));
        if operator == Operator::SquareAdd {
            code.line(format_args!("term = {};", binary(Binary::Mul, ty, "term", "term")));
        }
        code.line(format_args!(
            "total = {member} == 0 ? term : ({});",
            binary(op, ty, "total", "term")
        ));
    });
    if operator == Operator::Mean {
        code.line(format_args!(
            "total = {};",
            binary(Binary::Div, ty, "total", &literal(Scalar::Int(size as i128), ty))
        ));
    }
    code.line(format_args!("own[{k}] = {};", stored(x.dtype, &cast(ty, x.dtype, "total"))));
}
