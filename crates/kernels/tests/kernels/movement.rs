//! Ops that move, pick and reorder elements.

use tuck_ir::{DType, Scalar};
use tuck_kernels::Simd;

use crate::harness::{FLOATS, case, check_for, numbers};

#[test]
fn views_are_copied() {
    for call in [
        "identity(x)",
        "reshape(x, shape=[11, 6, 9])",
        "reshape(x, shape=[54, 11])",
        "transpose(x, perm=[2, 0, 1])",
        "slice(x, starts=[-1, 1], ends=[-99, 11], axes=[0, 2], steps=[-2, 2])",
        "expand(x, shape=[2, 1, 1, 1])",
        "cut(x, axis=1, start=2, end=7)",
    ] {
        check_for(DType::ALL, "x: T[6, 9, 11]", call);
    }
    check_for([DType::F32], "x: T[70, 71]", "reshape(x, shape=[71, 70])");
    check_for([DType::F32], "x: T[]", "expand(x, shape=[3, 20])");
}

#[test]
fn concats_and_pads_leave_what_they_hold() {
    check_for(DType::ALL, "a: T[2, 3, 5], b: T[2, 0, 5], c: T[2, 4, 5]", "concat(a, b, c, axis=1)");
    check_for([DType::F32], "a: T[2, 3], b: T[2, 20]", "join(a, b, axis=1)");
    for mode in ["constant", "reflect", "edge", "wrap"] {
        check_for(
            DType::ALL,
            "x: T[1, 3, 4]",
            &format!("pad(x, pads=[1, 2, 9, 2, 0, 7], mode='{mode}', value=1)"),
        );
    }
    check_for([DType::F32], "x: T[0, 3]", "pad(x, pads=[1, 0, 1, 2], value=7)");
}

#[test]
fn gathers() {
    for (indices, call) in [
        ("2, 3", "gather(x, i, axis=1)"),
        ("", "gather(x, i)"),
        ("7", "gather(x, i, axis=2)"),
        ("2, 6, 5", "gather_elements(x, i, axis=1)"),
        ("5, 2", "gather_nd(x, i)"),
        ("2, 0", "gather_nd(x, i)"),
        ("3, 2, 1", "gather_nd(x, i, batch_dims=1)"),
    ] {
        check_for(DType::ALL, &format!("x: T[3, 4, 5], i: i32[{indices}]"), call);
    }
}

#[test]
fn scatters_apply_repeated_indices_in_order() {
    for how in ["none", "add", "mul", "max", "min"] {
        let call = format!("scatter_elements(x, i, u, axis=1, reduction='{how}')");
        check_for(numbers(), "x: T[3, 4, 5], i: i64[2, 6, 5], u: T[2, 6, 5]", &call);
        let call = format!("scatter_nd(x, i, u, reduction='{how}')");
        check_for(numbers(), "x: T[3, 4, 5], i: i64[9, 2], u: T[9, 5]", &call);
    }
}

#[test]
fn a_slice_is_updated_in_any_direction() {
    let call = "update_slice(x, u, starts=[3, 1], ends=[0, 9], axes=[2, 1], steps=[-2, 1])";
    check_for(numbers(), "x: T[3, 4, 5], u: T[3, 3, 2]", call);
}

#[test]
fn an_index_out_of_range_is_an_error() {
    for call in
        ["gather(x, i)", "gather_elements(x, i)", "gather_nd(x, i)", "scatter_elements(x, i, u)"]
    {
        for index in [4, -5, i64::MAX, i64::MIN] {
            let case = case("x: f32[4, 4], i: i64[2, 2], u: f32[2, 2]", call)
                .with(|_, _, _| Scalar::Int(index.into()));
            let error = case.run_plainly(Simd::best()).unwrap_err();
            assert_eq!(
                error.message,
                format!("the index {index} is out of range for an axis of extent 4")
            );
        }
    }
}

#[test]
fn sorts_break_ties_and_put_nan_last() {
    for (k, largest, last) in
        [(23, false, false), (1, true, false), (1, true, true), (6, false, true), (0, true, true)]
    {
        let call =
            format!("arg_sort(x, axis=1, k={k}, largest={largest}, select_last_index={last})");
        check_for(DType::ALL, "x: T[2, 23, 3]", &call);
        case("x: f32[2, 23]", &call).with_nan_at(1, 5).check();
    }
}

#[test]
fn running_sums() {
    for (exclusive, reverse) in [(false, false), (true, false), (false, true), (true, true)] {
        check_for(
            numbers(),
            "x: T[2, 23, 3]",
            &format!("cum_sum(x, axis=1, exclusive={exclusive}, reverse={reverse})"),
        );
    }
}

#[test]
fn resizes() {
    check_for(DType::ALL, "x: T[2, 3, 5]", "resize(x, sizes=[2, 7, 10])");
    check_for([DType::F32], "x: T[]", "resize(x, sizes=[])");
    for mode in ["linear", "cubic"] {
        check_for(
            FLOATS,
            "x: T[2, 9, 5]",
            &format!("resize(x, sizes=[2, 4, 11], mode='{mode}', antialias=true)"),
        );
        for sizes in ["3, 70, 300", "3, 70, 150", "3, 30, 1", "2, 9, 41"] {
            check_for(
                [DType::F32],
                "x: T[3, 30, 150]",
                &format!("resize(x, sizes=[{sizes}], mode='{mode}')"),
            );
        }
        check_for(
            [DType::F32],
            "x: T[2, 3000]",
            &format!("resize(x, sizes=[3, 7], mode='{mode}', antialias=true)"),
        );
        check_for(
            [DType::F32],
            "x: T[2, 900]",
            &format!("resize(x, sizes=[19, 2100], mode='{mode}')"),
        );
    }
}
