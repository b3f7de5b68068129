//! Collectives, computed from the operands of all the replicas at once.

use tuck_ir::{Scalar, Tensor, Type};
use tuck_ops::primitive::{Binary, Operator};
use tuck_ops::{Collective, Communication};

use super::arithmetic::binary;

/// The result on one replica, given the operand of each.
pub(crate) fn communicate(
    collective: Collective,
    operands: &[Tensor],
    replica: usize,
    ty: Type,
) -> Tensor {
    let members: Vec<_> =
        collective.grouping.members(replica).map(|member| &operands[member]).collect();
    let own = collective.grouping.position(replica);
    let elements = operands[replica].ty().elements();
    let reduced = |operator, position| {
        let column: Vec<_> = members.iter().map(|member| member.get(position)).collect();
        reduce(operator, &column, own)
    };
    let shard_start = own * ty.elements();
    Tensor::from_fn(ty, |position| match collective.communication {
        Communication::AllReduce(operator) => reduced(operator, position),
        Communication::ReduceScatter(operator) if shard_start + position < elements => {
            reduced(operator, shard_start + position)
        }
        // The last shards are padded where the members don't divide the elements evenly.
        Communication::ReduceScatter(_) => Scalar::Int(0),
        Communication::AllGather => members[position / elements].get(position % elements),
    })
}

/// Combines one element of each member, for the member at position `own`.
fn reduce(operator: Operator, column: &[Scalar], own: usize) -> Scalar {
    let fold = |op, terms: &[Scalar]| {
        terms[1..].iter().fold(terms[0], |total, &term| binary(op, total, term))
    };
    let is_true = |x: &Scalar| x.as_f64() != 0.0;
    match operator {
        Operator::Add => fold(Binary::Add, column),
        Operator::Mean => {
            binary(Binary::Div, fold(Binary::Add, column), Scalar::Int(column.len() as i128))
        }
        Operator::Mul => fold(Binary::Mul, column),
        Operator::Min => fold(Binary::Min, column),
        Operator::Max => fold(Binary::Max, column),
        Operator::LogicalAnd => Scalar::Bool(column.iter().all(is_true)),
        Operator::LogicalOr => Scalar::Bool(column.iter().any(is_true)),
        Operator::SquareAdd => {
            let squares: Vec<_> = column.iter().map(|&x| binary(Binary::Mul, x, x)).collect();
            fold(Binary::Add, &squares)
        }
        Operator::Local => column[own],
    }
}
