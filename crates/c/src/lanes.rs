//! C for vectors of elements, as [`scalar`](crate::scalar) is for single ones.
//!
//! A loop **in lanes** takes `LANES` indices of one axis in each round, and its last round may have
//! fewer. What varies along that axis is an `f32v`, and everything else stays a scalar. The C
//! compiler's own macros decide how many lanes there are. Without vector extensions there is one
//! and an `f32v` is a `float`, so the same text is plain C99.
//!
//! Every lane is an `f32`, which holds an `f16` or an integer of 8 bits exactly, and a `bool` as 0
//! or 1. Loops over other types stay scalar.

use tuck_ir::DType;
use tuck_ops::primitive::{Binary, Unary};

use crate::array::{Array, LoopPoint, MergedAxis};
use crate::code::{CCode, ZERO};
use crate::count::Count;
use crate::scalar::storage_type;

/// The lanes of the widest vector. Those of every other divide it.
const MOST_LANES: usize = 16;
/// A shorter axis would leave most of each vector empty.
const LEAST_EXTENT: usize = 4;

/// The axis along which a point stands for a vector. Its index there is that of the first lane.
#[derive(Clone)]
pub(crate) struct Lanes {
    pub(crate) axis: usize,
    /// How many indices are left, as C. More than `LANES` means all the lanes.
    pub(crate) count: String,
}

/// Whether lanes can hold this type.
pub(crate) fn fits_lanes(dtype: DType) -> bool {
    is_float_in_lanes(dtype) || dtype.is_byte() || dtype == DType::Bool
}

/// Whether this is a float that lanes can hold.
pub(crate) fn is_float_in_lanes(dtype: DType) -> bool {
    matches!(dtype, DType::F32 | DType::F16)
}

/// Whether an axis is long enough for vectors to gain.
pub(crate) fn fills_lanes(extent: &Count) -> bool {
    extent.at_bound >= LEAST_EXTENT
}

impl LoopPoint {
    /// Opens a loop in lanes over `length` indices of an axis, from its present one on. Gives the
    /// loop's variable, which starts at 0.
    pub(crate) fn open_lanes(&mut self, code: &mut CCode, axis: usize, length: &Count) -> String {
        let offset = format!("i{}", code.depth());
        code.open(format_args!("for (idx {offset} = 0; {offset} < {length}; {offset} += LANES)"));

        let start = &self.indices[axis];
        self.indices[axis] =
            if start == ZERO { offset.clone() } else { format!("({start} + {offset})") };
        let is_always_full = length.fixed().is_some_and(|it| it.is_multiple_of(MOST_LANES));
        let count = if is_always_full { "LANES".into() } else { format!("{length} - {offset}") };
        self.lanes = Some(Lanes { axis, count });
        offset
    }

    /// Opens a loop for each of these axes, of which the last is in lanes.
    pub(crate) fn open_loops_in_lanes(&mut self, code: &mut CCode, axes: &[MergedAxis]) {
        let Some((last, outer)) = axes.split_last() else { return };
        self.open_loops(code, outer);
        self.open_lanes(code, last.innermost, &last.extent);
    }

    /// How many elements the point stands for, as [`Lanes::count`] gives it.
    pub(crate) fn lane_count(&self) -> &str {
        self.lanes.as_ref().map_or("1", |lanes| &lanes.count)
    }
}

impl Array {
    /// How far apart its elements lie in the lanes of a point. It is 0 if they are all one.
    pub(crate) fn lane_stride(&self, point: &LoopPoint) -> isize {
        point.lanes.as_ref().map_or(0, |lanes| self.stride(point.indices.len(), lanes.axis))
    }

    /// The vector of the elements at a point.
    pub(crate) fn load_lanes(&self, point: &LoopPoint) -> String {
        let stride = self.lane_stride(point);
        if stride == 0 {
            return splat(&self.load(point));
        }
        let ty = storage_type(self.dtype);
        let vector =
            format!("load_lanes_{ty}(&{}, {stride}, {})", self.at(point), point.lane_count());
        if self.dtype == DType::Bool { format!("truth_lanes({vector})") } else { vector }
    }

    /// The statement that writes a vector to a point.
    pub(crate) fn store_lanes(&self, point: &LoopPoint, vector: &str) -> String {
        let ty = storage_type(self.dtype);
        let stride = self.lane_stride(point);
        format!(
            "store_lanes_{ty}(&{}, {stride}, {}, {vector});",
            self.at(point),
            point.lane_count()
        )
    }
}

/// The vector at a point of an `f32` on the stack, such as `sums[i][j]`, and its neighbours.
pub(crate) fn load_local(element: &str, point: &LoopPoint) -> String {
    format!("load_lanes_f32(&{element}, 1, {})", point.lane_count())
}

/// The statement that writes what [`load_local`] reads.
pub(crate) fn store_local(element: &str, point: &LoopPoint, vector: &str) -> String {
    format!("store_lanes_f32(&{element}, 1, {}, {vector});", point.lane_count())
}

/// The vector that has one scalar in every lane.
pub(crate) fn splat(scalar: &str) -> String {
    format!("splat({scalar})")
}

/// An op on one vector.
pub(crate) fn unary(op: Unary, x: &str) -> String {
    match op {
        Unary::Not => format!("1.0f - {x}"),
        Unary::Neg => format!("-{x}"),
        Unary::Reciprocal => format!("1.0f / {x}"),
        Unary::Abs
        | Unary::Sign
        | Unary::Relu
        | Unary::IsNan
        | Unary::Round
        | Unary::Floor
        | Unary::Ceil
        | Unary::Sqrt
        | Unary::Exp
        | Unary::Sigmoid
        | Unary::Tanh
        | Unary::Erf => format!("{}_lanes({x})", op.name()),
        // The other ops on floats have the same names in <math.h>.
        _ => format!("each_lane({}f, {x})", op.name()),
    }
}

/// An op on two vectors.
pub(crate) fn binary(op: Binary, a: &str, b: &str) -> String {
    match op {
        Binary::Add => format!("{a} + {b}"),
        Binary::Sub => format!("{a} - {b}"),
        Binary::Mul | Binary::And | Binary::BitwiseAnd => format!("{a} * {b}"),
        Binary::Div => format!("{a} / {b}"),
        Binary::Or | Binary::BitwiseOr => format!("truth_lanes({a} + {b})"),
        Binary::Xor | Binary::BitwiseXor => format!("truth_lanes({a} - {b})"),
        Binary::Max
        | Binary::Min
        | Binary::Equal
        | Binary::Less
        | Binary::LessOrEqual
        | Binary::Greater
        | Binary::GreaterOrEqual => format!("{}_lanes({a}, {b})", op.name()),
        _ => format!("each_pair({}_f32, {a}, {b})", op.name()),
    }
}

/// A vector of type `from`, converted as the op `cast` does.
pub(crate) fn cast(from: DType, to: DType, x: &str) -> String {
    match to {
        _ if from == to => x.into(),
        DType::F16 => format!("round_lanes_f16({x})"),
        DType::Bool => format!("truth_lanes({x})"),
        _ if to.is_byte() => format!("saturate_lanes_{to}({x})"),
        _ => x.into(),
    }
}
