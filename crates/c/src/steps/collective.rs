//! Collectives, by the executor's algorithm and with its results.
//!
//! Each member of a group answers for one **chunk** of the elements. To reduce, it receives that
//! chunk from every other member; to gather, it sends it to every other. The chunks go in blocks
//! that fit the stack. In the C, `own` is this member's block, `all` has that of each member, and
//! `edges` says where each member's chunk starts in the whole tensor.

use tuck_ir::{DType, Diagnostic, Scalar};
use tuck_ops::primitive::{Binary, Operator};
use tuck_ops::{Checked, Collective, Communication, Grouping};
use tuck_program::Reorder;

use super::movement::copy_if_needed;
use crate::array::Array;
use crate::code::CCode;
use crate::function::FunctionDraft;
use crate::memory::FixedPlace;
use crate::scalar::{binary, cast, compute_type, literal, loaded, storage_type, stored, wide_type};

/// About what the blocks of all a group's members take together.
const STAGING_BYTES: usize = 4096;

pub(super) fn communicate(
    collective: Collective,
    reorder: Option<&Reorder>,
    operand: &FixedPlace,
    result: &FixedPlace,
) -> Checked<Option<FunctionDraft>> {
    let Collective { communication, grouping } = collective;
    let Grouping { stride, size } = grouping;
    if communication == Communication::AllReduce(Operator::Local) {
        return Ok(copy_if_needed(operand, result));
    }

    let chunk = reorder.map_or(collective.chunk(operand.view.elements()), Reorder::slots);
    let edges = match reorder {
        Some(reorder) => shard_edges(reorder)?,
        None => {
            let whole = if communication == Communication::AllGather { result } else { operand };
            (0..=size).map(|member| whole.view.elements().min(member * chunk)).collect()
        }
    };
    let block = (STAGING_BYTES / size / operand.dtype.bytes()).clamp(1, chunk);

    let mut draft = FunctionDraft::default();
    let result = draft.writes(result);
    let operand = draft.reads(operand);
    let code = &mut draft.code;
    code.table("idx", "edges", edges);
    code.line(format_args!(
        "const int replica = @model_replica(arena), position = replica / {stride} % {size};"
    ));
    code.line("if (replica < 0 || replica >= @MODEL_REPLICAS) return @MODEL_HOOK_FAILED;");

    let ty = storage_type(operand.dtype);
    code.open(format_args!("for (idx start = 0; start < {chunk}; start += {block})"));
    code.line(format_args!("const idx count = least({block}, {chunk} - start);"));
    code.line(format_args!("{ty} own[{block}] = {{0}};"));
    if communication != Communication::ReduceScatter(Operator::Local) {
        code.line(format_args!("{ty} all[{size}][{block}] = {{{{0}}}};"));
    }

    fill_own_block(code, collective, &operand);
    write_result(code, collective, &result);
    Ok(Some(draft))
}

/// The first element of each member's shard, and then the end. On one tile, a shard is a run of its
/// whole.
fn shard_edges(reorder: &Reorder) -> Checked<Vec<usize>> {
    let mut edges = vec![0];
    let mut is_in_order = true;
    for member in 0..reorder.grouping.size {
        let first = edges[member];
        let mut end = first;
        reorder.slice(member).runs(0..reorder.slots(), |slots, element| {
            is_in_order &= element == first + slots.start;
            end = first + slots.end;
        });
        edges.push(end);
    }

    if !is_in_order {
        return Err(Diagnostic::bug("a shard on one tile is not a run of its whole"));
    }
    Ok(edges)
}

/// Leaves the final values of a block of this member's chunk in `own`.
fn fill_own_block(code: &mut CCode, collective: Collective, operand: &Array) {
    match collective.communication {
        Communication::AllGather => {
            for_each_element(code, "start", &format!("own[k] = {};", operand.at_position("at")));
        }
        Communication::ReduceScatter(Operator::Local) => read_chunk(code, operand, "position"),
        Communication::AllReduce(operator) | Communication::ReduceScatter(operator) => {
            let grouping = collective.grouping;
            code.scope(|code| {
                loop_over_partners(code, grouping);
                read_chunk(code, operand, "to");
                swap_blocks(code, grouping);
            });
            code.scope(|code| combine(code, operator, operand.dtype, grouping.size));
        }
    }
}

/// Writes `own` to a result that is a shard, or else the blocks of all members to a whole one.
fn write_result(code: &mut CCode, collective: Collective, result: &Array) {
    let element = result.at_position("at");
    if let Communication::ReduceScatter(_) = collective.communication {
        return for_each_element(code, "start", &format!("{element} = own[k];"));
    }

    loop_over_partners(code, collective.grouping);
    swap_blocks(code, collective.grouping);
    let statement = format!("if (at < edges[from + 1]) {element} = all[from][k];");
    for_each_element(code, "edges[from] + start", &statement);
}

/// Reads a block of some member's chunk of the operand into `own`. A short chunk ends in zeros.
fn read_chunk(code: &mut CCode, operand: &Array, member: &str) {
    let element = operand.at_position("at");
    let statement = format!("own[k] = at < edges[{member} + 1] ? {element} : 0;");
    for_each_element(code, &format!("edges[{member}] + start"), &statement);
}

/// Writes a statement for each element `k` of the block, whose row-major position is `at`.
fn for_each_element(code: &mut CCode, first_position: &str, statement: &str) {
    code.scope(|code| {
        code.open(format_args!("for (idx k = 0, at = {first_position}; k < count; k++, at++)"));
        code.line(statement);
    });
}

/// Opens a loop in which each member is `to` once, and `from` once. In each round all members shift
/// by the same distance, so every send has its receiver waiting.
fn loop_over_partners(code: &mut CCode, grouping: Grouping) {
    let size = grouping.size;
    code.open(format_args!("for (int distance = 0; distance < {size}; distance++)"));
    code.line(format_args!(
        "const int to = (position + distance) % {size}, \
         from = (position + {size} - distance) % {size};"
    ));
}

/// Sends `own` to the member `to`, and receives `all[from]`. At distance 0 that is a copy.
fn swap_blocks(code: &mut CCode, grouping: Grouping) {
    let replica = |member: &str| format!("replica + ({member} - position) * {}", grouping.stride);
    let to = replica("to");
    let from = replica("from");
    let bytes = "(size_t)count * sizeof *own";
    code.line("for (idx k = 0; distance == 0 && k < count; k++) all[from][k] = own[k];");
    code.line(format_args!(
        "if (distance > 0 && @model_shift(arena, {to}, own, {from}, all[from], {bytes}))"
    ));
    code.line("    return @MODEL_HOOK_FAILED;");
}

/// Combines the members' blocks into `own`, in their order, and rounds once.
fn combine(code: &mut CCode, operator: Operator, dtype: DType, members: usize) {
    let op = operator.op().unwrap_or(Binary::Add);
    let ty = if operator.is_logical() { DType::Bool } else { wide_type(dtype) };

    let k = code.open_range(0, "count");
    code.line(format_args!("{} total = 0;", compute_type(ty)));
    code.scope(|code| {
        let member = code.open_range(0, members);
        let element = loaded(dtype, &format!("all[{member}][{k}]"));
        code.line(format_args!("{} term = {};", compute_type(ty), cast(dtype, ty, &element)));
        if operator == Operator::SquareAdd {
            code.line(format_args!("term = {};", binary(Binary::Mul, ty, "term", "term")));
        }
        let combined = binary(op, ty, "total", "term");
        code.line(format_args!("total = {member} == 0 ? term : ({combined});"));
    });

    if operator == Operator::Mean {
        let count = literal(Scalar::Int(members as i128), ty);
        code.line(format_args!("total = {};", binary(Binary::Div, ty, "total", &count)));
    }
    code.line(format_args!("own[{k}] = {};", stored(dtype, &cast(ty, dtype, "total"))));
}
