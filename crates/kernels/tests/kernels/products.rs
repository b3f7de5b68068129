//! Matmuls, in the shapes that take each method.

use tuck_ir::DType;

use crate::harness::{check_for, numbers};

#[test]
fn every_mix_of_few_and_many() {
    let sizes = [
        (1, 300, 1300),
        (3, 70, 17),
        (13, 5, 49),
        (29, 130, 7),
        (45, 600, 33),
        (70, 33, 270),
        (9, 2100, 5),
    ];
    for (m, k, n) in sizes.into_iter().chain([(700, 3, 250), (1, 1, 1), (4, 0, 5), (0, 3, 5)]) {
        let parameters = format!("a: T[{m}, {k}], b: T[{k}, {n}], c: T[{n}], r: T[{m}, {n}]");
        check_for([DType::F32], &parameters, "fused { add(relu(add(matmul(a, b), c)), r) }");
    }
}

#[test]
fn batches_broadcast_and_vectors_are_rows_or_columns() {
    let shapes =
        [("2, 3, 5, 7", "2, 3, 7, 19"), ("2, 3, 5, 7", "7, 19"), ("2, 1, 5, 70", "3, 70, 4")];
    let vectors =
        [("7", "7"), ("70", "2, 70, 3"), ("2, 3, 70", "70"), ("2, 3, 5, 7", "2, 1, 7, 19")];
    for (a, b) in shapes.into_iter().chain(vectors) {
        check_for([DType::F32, DType::I32], &format!("a: T[{a}], b: T[{b}]"), "matmul(a, b)");
    }
}

#[test]
fn every_type() {
    check_for(
        numbers(),
        "a: T[9, 140], b: T[140, 11], r: T[9, 11]",
        "fused { max(matmul(a, b), r) }",
    );
    check_for(
        [DType::I32],
        "a: T[9, 14], b: T[14, 11]",
        "fused { mul(cast(matmul(a, b), to=f32), 0.5) }",
    );
}
