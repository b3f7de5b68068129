//! Hand-worked values of each primitive.

use tuck_eval::compare;

use crate::value;

/// Checks lines of the form `expression => literal`.
fn check(table: &str) {
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (expression, expected) = line.split_once(" => ").unwrap();
        let actual = value(expression);
        let expected = value(expected);
        let agrees =
            actual.ty() == expected.ty() && compare(&expected, &actual, 1e-6).first_wrong.is_none();
        assert!(agrees, "{line}, but it is {actual}");
    }
}

#[test]
fn signs_and_rounding() {
    check(
        "abs(i8[3] {-3, 4, -128}) => i8[3] {3, 4, -128}
        abs(-1.5) => 1.5
        neg(u8[2] {0, 1}) => u8[2] {0, 255}
        neg(1.5) => -1.5
        sign(f32[4] {-2, 0, 3, nan}) => f32[4] {-1, 0, 1, nan}
        sign(i32[3] {-2, 0, 3}) => i32[3] {-1, 0, 1}
        relu(f32[3] {-2, 3, nan}) => f32[3] {0, 3, nan}
        floor(f32[2] {-1.5, 1.5}) => f32[2] {-2, 1}
        ceil(f32[2] {-1.5, 1.5}) => f32[2] {-1, 2}
        round(f32[4] {0.5, 1.5, 2.5, -2.6}) => f32[4] {0, 2, 2, -3}",
    );
}

#[test]
fn fixed_point() {
    check(
        "high_mul(i32[4] {3, -3, 5, -2147483648}, i32[] {1073741824}) => i32[4] {2, -1, 3, -1073741824}
        high_mul(i32[] {-2147483648}, i32[] {-2147483648}) => i32[] {2147483647}
        rounding_shift_right(i32[4] {6, -6, 5, -5}, 2) => i32[4] {2, -2, 1, -1}
        rounding_shift_right(i32[] {-2147483648}, i32[3] {-1, 31, 32}) => i32[3] {-2147483648, -1, 0}
        leading_zeros(i32[4] {0, 1, 65536, -1}) => i32[4] {32, 31, 15, 0}
        lookup(i8[4] {-128, -1, 0, 9}, table=[7, 300, 2], first=-2, to=i16) => i16[4] {7, 300, 2, 2}
        average_pool(i8[1, 1, 4] {1, 2, -1, -2}, kernel_shape=[2], strides=[2]) => i8[1, 1, 2] {2, -2}
        matmul(i16[2] {-32768, -32768}, i32[2] {65536, 1}, wide=true) => i64[] {-2147516416}",
    );
}

#[test]
fn functions_of_floats() {
    check(
        "reciprocal(f32[2] {4, 0}) => f32[2] {0.25, inf}
        sqrt(f32[2] {9, -1}) => f32[2] {3, nan}
        exp(1.0) => 2.7182818
        expm1(1e-20) => 1e-20
        log(f32[2] {2, 0}) => f32[2] {0.6931472, -inf}
        log1p(1e-20) => 1e-20
        sigmoid(f32[3] {-1000, 1, 1000}) => f32[3] {0, 0.7310586, 1}
        erf(1.0) => 0.8427008
        sin(1.0) => 0.841471
        cos(1.0) => 0.5403023
        tan(1.0) => 1.5574077
        asin(0.5) => 0.5235988
        acos(0.5) => 1.0471976
        atan(1.0) => 0.7853982
        sinh(1.0) => 1.1752012
        cosh(1.0) => 1.5430806
        tanh(1.0) => 0.7615942
        asinh(0.75) => 0.6931472
        acosh(f32[2] {1.25, -1e9}) => f32[2] {0.6931472, nan}
        atanh(0.6) => 0.6931472",
    );
}

#[test]
fn arithmetic_broadcasts_and_wraps() {
    check(
        "add(f32[2, 1] {10, 20}, f32[3] {1, 2, 3}) => f32[2, 3] {11, 12, 13, 21, 22, 23}
        sub(u8[1] {1}, u8[1] {2}) => u8[1] {255}
        mul(u64[1] {18446744073709551615}, u64[1] {18446744073709551615}) => u64[1] {1}
        div(i8[4] {7, -7, 7, -128}, i8[4] {2, 2, 0, -1}) => i8[4] {3, -3, 0, -128}
        div(f32[2] {1, -1}, f32[2] {4, 0}) => f32[2] {0.25, -inf}
        pow(i8[6] {3, 2, 2, -1, 1, 0}, i8[6] {5, 0, -1, -3, -2, 0}) => i8[6] {-13, 1, 0, -1, 1, 1}
        pow(f32[2] {4, -2}, f32[2] {0.5, 3}) => f32[2] {2, -8}
        mod(i32[4] {7, -7, 7, 7}, i32[4] {3, 3, -3, 0}) => i32[4] {1, 2, -2, 0}
        mod(f32[3] {-7.5, 7.5, -6}, f32[3] {2, -2, 3}) => f32[3] {0.5, -0.5, 0}
        fmod(i32[3] {-7, 7, 7}, i32[3] {3, -3, 0}) => i32[3] {-1, 1, 0}
        fmod(-7.5, 2.0) => -1.5
        atan2(-1.0, -1.0) => -2.3561945
        max(f32[3] {1, nan, 1}, f32[3] {2, 2, nan}) => f32[3] {2, nan, nan}
        min(i64[2] {9007199254740993, 1}, i64[2] {9007199254740992, 2}) => i64[2] {9007199254740992, 1}",
    );
}

#[test]
fn comparisons_and_bits() {
    check(
        "equal(f32[3] {0, nan, 1}, f32[3] {-0.0, nan, 2}) => bool[3] {true, false, false}
        less(i8[3] {1, 2, 3}, 2) => bool[3] {true, false, false}
        less_or_equal(f32[4] {1, 2, 3, nan}, 2) => bool[4] {true, true, false, false}
        greater(i8[3] {1, 2, 3}, 2) => bool[3] {false, false, true}
        greater_or_equal(i8[3] {1, 2, 3}, 2) => bool[3] {false, true, true}
        is_nan(f32[2] {inf, nan}) => bool[2] {false, true}
        not(bool[2] {true, false}) => bool[2] {false, true}
        and(bool[2, 1] {false, true}, bool[2] {false, true}) => bool[2, 2] {false, false, false, true}
        or(bool[2, 1] {false, true}, bool[2] {false, true}) => bool[2, 2] {false, true, true, true}
        xor(bool[2, 1] {false, true}, bool[2] {false, true}) => bool[2, 2] {false, true, true, false}
        bitwise_not(u8[1] {5}) => u8[1] {250}
        bitwise_and(i8[1] {12}, -6) => i8[1] {8}
        bitwise_or(i8[1] {12}, 10) => i8[1] {14}
        bitwise_xor(i8[1] {12}, 10) => i8[1] {6}
        shift_left(i8[1] {3}, i8[4] {1, 7, 8, -1}) => i8[4] {6, -128, 0, 0}
        shift_right(i64[2, 1] {-8, 8}, i64[3] {1, 64, -1}) => i64[2, 3] {-4, -1, -1, 4, 0, 0}
        where(bool[2, 1] {true, false}, i8[2] {1, 2}, 9) => i8[2, 2] {1, 2, 9, 9}
        cast(f32[4] {-1.9, 1.9, 300, nan}, to=i8) => i8[4] {-1, 1, 127, 0}
        cast(i32[1] {300}, to=u8) => u8[1] {44}
        cast(f32[2] {0, 0.1}, to=bool) => bool[2] {false, true}
        cast(f32[2] {2049, 70000}, to=f16) => f16[2] {2048, inf}",
    );
}

#[test]
fn ops_along_axes() {
    check(
        "reduce(i32[2, 3] {1, 2, 3, 4, 5, 6}, by='sum', axes=[0]) => i32[1, 3] {5, 7, 9}
        reduce(i32[2, 2] {1, 2, -1, -2}, by='mean', axes=[1]) => i32[2, 1] {1, -1}
        reduce(f32[2, 2] {1, 2, 3, 4}, by='product') => f32[1, 1] {24}
        reduce(f32[2, 2] {1, 2, nan, 4}, by='max', axes=[1]) => f32[2, 1] {2, nan}
        reduce(bool[2, 2] {true, true, true, false}, by='min', axes=[1]) => bool[2, 1] {true, false}
        reduce(f32[0] {}, by='max') => f32[1] {-inf}
        reduce(u8[0] {}, by='min') => u8[1] {255}
        arg_sort(f32[4] {2, nan, 1, 2}) => i64[4] {2, 0, 3, 1}
        arg_sort(f32[4] {2, nan, 1, 2}, largest=true, k=3) => i64[3] {1, 0, 3}
        arg_sort(i8[2, 2] {5, 1, 5, 0}, axis=0, k=1, largest=true, select_last_index=true) => i64[1, 2] {1, 0}
        cum_sum(i32[2, 2] {1, 2, 3, 4}, axis=0) => i32[2, 2] {1, 2, 4, 6}
        cum_sum(f32[3] {1, 2, 3}, axis=0, exclusive=true, reverse=true) => f32[3] {5, 3, 0}",
    );
}

#[test]
fn sums_of_products() {
    check(
        "matmul(f32[2, 2] {1, 2, 3, 4}, f32[2, 3] {1, 0, 2, 0, 1, 3}) => f32[2, 3] {1, 2, 8, 3, 4, 18}
        matmul(i8[2] {100, 2}, i8[2] {2, 3}) => i8[] {-50}
        matmul(i32[2] {1, 2}, i32[2, 2, 1] {1, 2, 3, 4}) => i32[2, 1] {5, 11}
        matmul(i32[2, 1, 1, 1] {1, 2}, i32[3, 1, 1] {3, 4, 5}) => i32[2, 3, 1, 1] {3, 4, 5, 6, 8, 10}
        matmul(f32[1, 0] {}, f32[0, 2] {}) => f32[1, 2] {0, 0}
        conv(f32[1, 1, 2, 3] {1, 2, 3, 4, 5, 6}, f32[1, 1, 2, 2] {1, 10, 100, 1000}) => f32[1, 1, 1, 2] {5421, 6532}
        conv(i32[1, 1, 4] {1, 2, 3, 4}, i32[1, 1, 2] {1, 10}, strides=[2], dilations=[2], pads=[1, 0]) => i32[1, 1, 2] {20, 42}
        conv(f32[2, 2, 1] {1, 2, 3, 4}, f32[2, 2, 1] {1, 10, 2, 0}, f32[2] {0.5, 0}) => f32[2, 2, 1] {21.5, 2, 43.5, 6}
        conv(f32[1, 2, 1] {1, 10}, f32[4, 1, 1] {1, 2, 3, 4}, group=2) => f32[1, 4, 1] {1, 2, 30, 40}
        conv_transpose(f32[1, 1, 2] {1, 10}, f32[1, 1, 3] {1, 2, 3}, strides=[2]) => f32[1, 1, 5] {1, 2, 13, 20, 30}
        conv_transpose(f32[1, 1, 2] {1, 10}, f32[1, 1, 2] {1, 2}, f32[1] {7}, dilations=[2], pads=[1, -1]) => f32[1, 1, 4] {17, 9, 27, 7}
        conv_transpose(f32[1, 2, 1] {1, 10}, f32[2, 2, 1] {1, 2, 3, 4}) => f32[1, 2, 1] {31, 42}
        conv_transpose(f32[1, 2, 1] {1, 10}, f32[2, 2, 1] {1, 2, 3, 4}, group=2) => f32[1, 4, 1] {1, 2, 30, 40}",
    );
}

#[test]
fn pools_and_resizes() {
    check(
        "max_pool(i8[1, 1, 3] {-1, -5, -3}, kernel_shape=[2], pads=[1, 1]) => i8[1, 1, 4] {-1, -1, -3, -3}
        max_pool(f32[1, 1, 2, 3] {1, 6, 3, 4, 2, nan}, kernel_shape=[2, 2]) => f32[1, 1, 1, 2] {6, nan}
        max_pool(f32[1, 1, 4] {1, 9, 3, 4}, kernel_shape=[2], dilations=[2]) => f32[1, 1, 2] {3, 9}
        average_pool(f32[1, 1, 2] {2, 4}, kernel_shape=[2], pads=[1, 1]) => f32[1, 1, 3] {2, 3, 4}
        average_pool(f32[1, 1, 4] {2, 4, 6, 8}, kernel_shape=[2], strides=[2], pads=[1, 0], ceil_mode=true, count_include_pad=true) => f32[1, 1, 3] {1, 5, 8}
        resize(i8[2] {1, 2}, sizes=[4]) => i8[4] {1, 1, 2, 2}
        resize(i8[4] {1, 2, 3, 4}, sizes=[2], nearest_mode='round_prefer_ceil') => i8[2] {2, 4}
        resize(f32[2] {0, 4}, sizes=[4], mode='linear') => f32[4] {0, 1, 3, 4}
        resize(f32[2] {0, 4}, sizes=[4], mode='linear', coordinate_transformation_mode='asymmetric') => f32[4] {0, 2, 4, 4}
        resize(f32[2, 2] {0, 2, 4, 6}, sizes=[3, 3], mode='linear', coordinate_transformation_mode='align_corners') => f32[3, 3] {0, 1, 2, 2, 3, 4, 4, 5, 6}
        resize(f32[4] {8, 0, 0, 16}, sizes=[2], mode='linear', antialias=true) => f32[2] {4, 8}
        resize(f32[4] {0, 32, 0, 0}, sizes=[2], mode='cubic') => f32[2] {19, -3}",
    );
}

#[test]
fn rearrangements() {
    check(
        "identity(i8[1] {3}) => i8[1] {3}
        reshape(i8[4] {1, 2, 3, 4}, shape=[2, -1]) => i8[2, 2] {1, 2, 3, 4}
        transpose(i8[1, 2, 3] {1, 2, 3, 4, 5, 6}, perm=[2, 0, 1]) => i8[3, 1, 2] {1, 4, 2, 5, 3, 6}
        slice(i8[2, 3] {1, 2, 3, 4, 5, 6}, starts=[-2], ends=[99], axes=[1]) => i8[2, 2] {2, 3, 5, 6}
        slice(i8[5] {1, 2, 3, 4, 5}, starts=[99], ends=[-99], steps=[-2]) => i8[3] {5, 3, 1}
        expand(i8[2, 1] {1, 2}, shape=[2]) => i8[2, 2] {1, 1, 2, 2}
        cut(i8[4] {1, 2, 3, 4}, axis=0, start=1, end=3) => i8[2] {2, 3}
        concat(i8[2, 1] {1, 2}, i8[2, 0] {}, i8[2, 2] {3, 4, 5, 6}, axis=1) => i8[2, 3] {1, 3, 4, 2, 5, 6}
        join(i8[1] {1}, i8[2] {2, 3}, axis=0) => i8[3] {1, 2, 3}
        pad(i8[1, 1] {1}, pads=[1, 0, 0, 1], value=7) => i8[2, 2] {7, 7, 1, 7}
        pad(i8[3] {1, 2, 3}, pads=[4, 1], mode='reflect') => i8[8] {1, 2, 3, 2, 1, 2, 3, 2}
        pad(i8[2] {1, 2}, pads=[2, 1], mode='edge') => i8[5] {1, 1, 1, 2, 2}
        pad(i8[3] {1, 2, 3}, pads=[1, 2], mode='wrap') => i8[6] {3, 1, 2, 3, 1, 2}",
    );
}

#[test]
fn gathers_and_scatters() {
    check(
        "gather(i8[2, 3] {1, 2, 3, 4, 5, 6}, i64[1, 2] {-1, 0}, axis=1) => i8[2, 1, 2] {3, 1, 6, 4}
        gather(i8[2, 2] {1, 2, 3, 4}, i32[] {1}) => i8[2] {3, 4}
        gather_elements(i8[2, 3] {1, 2, 3, 4, 5, 6}, i64[1, 2] {1, 0}) => i8[1, 2] {4, 2}
        gather_nd(i8[2, 3] {1, 2, 3, 4, 5, 6}, i64[2, 2] {1, -1, 0, 1}) => i8[2] {6, 2}
        gather_nd(i8[2, 2, 2] {1, 2, 3, 4, 5, 6, 7, 8}, i64[2, 1] {1, 0}, batch_dims=1) => i8[2, 2] {3, 4, 5, 6}
        scatter_elements(i8[1, 3] {1, 2, 3}, i64[1, 2] {2, -1}, i8[1, 2] {8, 9}, axis=1) => i8[1, 3] {1, 2, 9}
        scatter_elements(i8[2] {1, 2}, i64[2] {1, 1}, i8[2] {8, 9}, reduction='add') => i8[2] {1, 19}
        update_slice(i8[5] {1, 2, 3, 4, 5}, i8[2] {8, 9}, starts=[3], ends=[0], steps=[-2]) => i8[5] {1, 9, 3, 8, 5}
        scatter_nd(i8[2, 2] {1, 2, 3, 4}, i64[1, 1] {1}, i8[1, 2] {5, 6}, reduction='mul') => i8[2, 2] {1, 2, 15, 24}
        scatter_nd(i8[2] {1, 7}, i64[2, 1] {0, 1}, i8[2] {5, 6}, reduction='max') => i8[2] {5, 7}
        scatter_nd(i8[2] {1, 7}, i64[2, 1] {0, 1}, i8[2] {5, 6}, reduction='min') => i8[2] {1, 6}",
    );
}

#[test]
fn a_conv_covers_a_long_axis() {
    let counting =
        |length: usize| format!("cum_sum(expand(i32[] {{1}}, shape=[1, 1, {length}]), axis=2)");
    let convolved = value(&format!("conv({}, i32[1, 1, 2] {{1, 1}})", counting(700)));
    assert_eq!(convolved, value(&format!("add(mul({}, 2), 1)", counting(699))));
}
