//! Vectors of x86-64: AVX2 with FMA and F16C, and AVX-512 as every Xeon since Skylake has it.

pub(super) fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
}

pub(super) fn has_avx512() -> bool {
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
}

/// The shuffle of [`load_sliding`](super::vector::Vector::load_sliding).
const SLIDING: [u8; 64] = {
    let mut indices = [0; _];
    let mut byte = 0;
    while byte < indices.len() {
        indices[byte] = (byte / 4 + byte % 4) as u8;
        byte += 1;
    }
    indices
};

/// Defines methods by their bodies alone. They must be inlined into a function that has the
/// instruction set.
macro_rules! inlined {
    ($($name:ident $(<$test:ident>)? ($($parameters:tt)*) $(-> $result:ty)? = $body:expr;)*) => {$(
        #[inline(always)]
        unsafe fn $name $(<const $test: i32>)? ($($parameters)*) $(-> $result)? {
            $body
        }
    )*};
}

mod avx2;
mod avx512;
mod quads;

pub(super) use avx2::Avx2;
pub(super) use avx512::Avx512;
pub(super) use quads::{Avx2Vnni, Avx512Vnni};
