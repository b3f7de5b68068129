//! Vectors of x86-64: AVX2 with FMA and F16C, and AVX-512 as every Xeon since Skylake has it.

use std::arch::x86_64::*;

pub(super) use self::quads::{Avx2Vnni, Avx512Vnni};
use super::vector::{Vector, lane_mask};

mod quads;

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

/// The shuffle of [`Vector::load_sliding`].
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

#[derive(Clone, Copy)]
pub(super) struct Avx2(__m256);

impl Avx2 {
    #[inline(always)]
    unsafe fn bits(self) -> __m256i {
        _mm256_castps_si256(self.0)
    }

    #[inline(always)]
    unsafe fn of_bits(bits: __m256i) -> Self {
        Self(_mm256_castsi256_ps(bits))
    }

    /// The vector whose lanes have these bits as their signs.
    #[inline(always)]
    unsafe fn mask(lanes: u32) -> __m256i {
        let bit_to_sign = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
        _mm256_sllv_epi32(_mm256_set1_epi32(lanes as i32), bit_to_sign)
    }
}

impl Vector for Avx2 {
    const LANES: usize = 8;
    const HAS_FUSED_MUL_ADD: bool = true;

    #[inline(never)]
    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn out_of_line(work: impl FnOnce()) {
        work();
    }

    /// A block of 4 × 3 sums needs all 16 registers. Left to reorder these, the compiler spills
    /// one, which halves the speed.
    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn add_product(self, factor: Self, mut sum: Self) -> Self {
        std::arch::asm!(
            "vfmadd231ps {}, {}, {}",
            inout(ymm_reg) sum.0,
            in(ymm_reg) self.0,
            in(ymm_reg) factor.0,
            options(nostack, preserves_flags, readonly),
        );
        sum
    }

    inlined! {
        splat(x: f32) -> Self = Self(_mm256_set1_ps(x));
        load(from: *const f32) -> Self = Self(_mm256_loadu_ps(from));
        store(self, to: *mut f32) = _mm256_storeu_ps(to, self.0);
        load_masked(from: *const f32, lanes: u32, fill: Self) -> Self = {
            let mask = Self::mask(lanes);
            let loaded = _mm256_maskload_ps(from, mask);
            Self(_mm256_blendv_ps(fill.0, loaded, _mm256_castsi256_ps(mask)))
        };
        store_masked(self, to: *mut f32, lanes: u32) =
            _mm256_maskstore_ps(to, Self::mask(lanes), self.0);
        add(self, other: Self) -> Self = Self(_mm256_add_ps(self.0, other.0));
        sub(self, other: Self) -> Self = Self(_mm256_sub_ps(self.0, other.0));
        mul(self, other: Self) -> Self = Self(_mm256_mul_ps(self.0, other.0));
        div(self, other: Self) -> Self = Self(_mm256_div_ps(self.0, other.0));
        greater(self, other: Self) -> Self = Self(_mm256_max_ps(self.0, other.0));
        lesser(self, other: Self) -> Self = Self(_mm256_min_ps(self.0, other.0));
        mul_add(self, factor: Self, addend: Self) -> Self =
            Self(_mm256_fmadd_ps(self.0, factor.0, addend.0));
        sqrt(self) -> Self = Self(_mm256_sqrt_ps(self.0));
        with_sign(self, sign: Self) -> Self = {
            let bit = _mm256_set1_ps(-0.0);
            Self(_mm256_or_ps(_mm256_andnot_ps(bit, self.0), _mm256_and_ps(bit, sign.0)))
        };
        low_bits_as_exponent(self) -> Self =
            Self(_mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(self.0))));
        choose<TEST>(self, other: Self, then: Self, otherwise: Self) -> Self =
            Self(_mm256_blendv_ps(otherwise.0, then.0, _mm256_cmp_ps::<TEST>(self.0, other.0)));
        evens(self, next: Self) -> Self = {
            // The shuffle works within each half, so its pairs are then put in order.
            let pairs = _mm256_castps_pd(_mm256_shuffle_ps::<0b10_00_10_00>(self.0, next.0));
            Self(_mm256_castpd_ps(_mm256_permute4x64_pd::<0b11_01_10_00>(pairs)))
        };
        odds(self, next: Self) -> Self = {
            let pairs = _mm256_castps_pd(_mm256_shuffle_ps::<0b11_01_11_01>(self.0, next.0));
            Self(_mm256_castpd_ps(_mm256_permute4x64_pd::<0b11_01_10_00>(pairs)))
        };
        sum(self) -> f32 = {
            let four =
                _mm_add_ps(_mm256_castps256_ps128(self.0), _mm256_extractf128_ps::<1>(self.0));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        };
        add_integers(self, other: Self) -> Self =
            Self::of_bits(_mm256_add_epi32(self.bits(), other.bits()));
        integers_to_floats(self) -> Self = Self(_mm256_cvtepi32_ps(self.bits()));
        store_low_bytes(self, to: *mut u8, count: usize) = {
            let halves = _mm256_shuffle_epi8(self.bits(), _mm256_set1_epi32(0x0c08_0400));
            let bytes = _mm_unpacklo_epi32(
                _mm256_castsi256_si128(halves),
                _mm256_extracti128_si256::<1>(halves),
            );
            to.copy_from_nonoverlapping((&raw const bytes).cast(), count);
        };
        load_quads(from: *const u8, offsets: [u32; 4]) -> Self = {
            let mut rows = [_mm_setzero_si128(); 4];
            unrolled!(n < 4 => { rows[n] = _mm_loadl_epi64(from.add(offsets[n] as usize).cast()) });
            let upper = _mm_unpacklo_epi8(rows[0], rows[1]);
            let lower = _mm_unpacklo_epi8(rows[2], rows[3]);
            let first = _mm_unpacklo_epi16(upper, lower);
            Self::of_bits(_mm256_setr_m128i(first, _mm_unpackhi_epi16(upper, lower)))
        };
        load_sliding(from: *const u8) -> Self = {
            let bytes = _mm256_broadcastsi128_si256(_mm_loadu_si128(from.cast()));
            Self::of_bits(_mm256_shuffle_epi8(bytes, _mm256_loadu_si256(SLIDING.as_ptr().cast())))
        };
        load_f16(from: *const u16) -> Self = Self(_mm256_cvtph_ps(_mm_loadu_si128(from.cast())));
        store_f16(self, to: *mut u16) =
            _mm_storeu_si128(to.cast(), _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0));
        prefetch(at: *const f32) = _mm_prefetch::<_MM_HINT_T1>(at.cast());
    }

    #[inline(always)]
    unsafe fn load_bytes<const IS_SIGNED: bool>(from: *const u8, count: usize) -> Self {
        let mut word = 0;
        from.copy_to_nonoverlapping((&raw mut word).cast(), count);
        let bytes = _mm_cvtsi64_si128(word);
        Self::of_bits(if IS_SIGNED {
            _mm256_cvtepi8_epi32(bytes)
        } else {
            _mm256_cvtepu8_epi32(bytes)
        })
    }

    #[inline(always)]
    unsafe fn bit_field<const IS_SIGNED: bool>(self, first: usize, bits: usize) -> Self {
        let top = _mm256_sllv_epi32(self.bits(), _mm256_set1_epi32((32 - bits - first) as i32));
        let down = _mm256_set1_epi32(32 - bits as i32);
        Self::of_bits(if IS_SIGNED {
            _mm256_srav_epi32(top, down)
        } else {
            _mm256_srlv_epi32(top, down)
        })
    }

    #[inline(always)]
    unsafe fn load_nibbles<const IS_SIGNED: bool>(from: *const u8) -> Self {
        let word = _mm256_set1_epi32(from.cast::<i32>().read_unaligned());
        let top = _mm256_sllv_epi32(word, _mm256_setr_epi32(28, 24, 20, 16, 12, 8, 4, 0));
        let codes =
            if IS_SIGNED { _mm256_srai_epi32::<28>(top) } else { _mm256_srli_epi32::<28>(top) };
        Self(_mm256_cvtepi32_ps(codes))
    }

    /// The loads pair each row with the one four below, which leaves two 4 × 4 transposes side by
    /// side.
    #[inline(always)]
    unsafe fn transpose(from: *const f32, from_stride: isize, to: *mut f32, to_stride: isize) {
        unrolled!(half < 2 => {
            let mut rows = [_mm256_setzero_ps(); 4];
            unrolled!(row < 4 => {
                let upper = from.offset(row as isize * from_stride).add(4 * half);
                rows[row] = _mm256_loadu2_m128(upper.offset(4 * from_stride), upper);
            });
            let [a, b, c, d] = rows;
            let tops = [_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b)];
            let bottoms = [_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d)];
            unrolled!(pair < 2 => {
                let even = _mm256_shuffle_ps::<0b01_00_01_00>(tops[pair], bottoms[pair]);
                let odd = _mm256_shuffle_ps::<0b11_10_11_10>(tops[pair], bottoms[pair]);
                let to = to.offset((4 * half + 2 * pair) as isize * to_stride);
                _mm256_storeu_ps(to, even);
                _mm256_storeu_ps(to.offset(to_stride), odd);
            });
        });
    }
}

#[derive(Clone, Copy)]
pub(super) struct Avx512(__m512);

impl Avx512 {
    #[inline(always)]
    unsafe fn bits(self) -> __m512i {
        _mm512_castps_si512(self.0)
    }

    #[inline(always)]
    unsafe fn of_bits(bits: __m512i) -> Self {
        Self(_mm512_castsi512_ps(bits))
    }
}

impl Vector for Avx512 {
    const LANES: usize = 16;
    const HAS_MANY_REGISTERS: bool = true;
    const HAS_FUSED_MUL_ADD: bool = true;

    #[inline(always)]
    unsafe fn bit_field<const IS_SIGNED: bool>(self, first: usize, bits: usize) -> Self {
        let top = _mm512_sllv_epi32(self.bits(), _mm512_set1_epi32((32 - bits - first) as i32));
        let down = _mm512_set1_epi32(32 - bits as i32);
        Self::of_bits(if IS_SIGNED {
            _mm512_srav_epi32(top, down)
        } else {
            _mm512_srlv_epi32(top, down)
        })
    }

    /// One register holds what all 16 codes of a block stand for, and a permutation looks them up.
    /// It reads only the low four bits of each lane, so nothing needs a mask.
    #[inline(always)]
    unsafe fn decode_nibbles<const IS_SIGNED: bool>(
        from: *const u8,
        zero: Self,
        scale: Self,
    ) -> Self {
        const UNSIGNED: [f32; 16] =
            [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];
        const SIGNED: [f32; 16] =
            [0., 1., 2., 3., 4., 5., 6., 7., -8., -7., -6., -5., -4., -3., -2., -1.];
        let codes = Self::load(if IS_SIGNED { SIGNED.as_ptr() } else { UNSIGNED.as_ptr() });
        let table = codes.sub(zero).mul(scale);

        let words = _mm512_set1_epi64(from.cast::<i64>().read_unaligned());
        let shifts = _mm512_setr_epi32(0, 0, 4, 4, 8, 8, 12, 12, 16, 16, 20, 20, 24, 24, 28, 28);
        Self(_mm512_permutexvar_ps(_mm512_srlv_epi32(words, shifts), table.0))
    }

    /// The even lanes have the first word's codes, and the odd lanes the second's.
    #[inline(always)]
    unsafe fn in_order_of_nibbles(self) -> Self {
        let order = _mm512_setr_epi32(0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15);
        Self(_mm512_permutexvar_ps(order, self.0))
    }

    #[inline(never)]
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
    unsafe fn out_of_line(work: impl FnOnce()) {
        work();
    }

    inlined! {
        splat(x: f32) -> Self = Self(_mm512_set1_ps(x));
        load(from: *const f32) -> Self = Self(_mm512_loadu_ps(from));
        store(self, to: *mut f32) = _mm512_storeu_ps(to, self.0);
        load_masked(from: *const f32, lanes: u32, fill: Self) -> Self =
            Self(_mm512_mask_loadu_ps(fill.0, lanes as u16, from));
        store_masked(self, to: *mut f32, lanes: u32) =
            _mm512_mask_storeu_ps(to, lanes as u16, self.0);
        add(self, other: Self) -> Self = Self(_mm512_add_ps(self.0, other.0));
        sub(self, other: Self) -> Self = Self(_mm512_sub_ps(self.0, other.0));
        mul(self, other: Self) -> Self = Self(_mm512_mul_ps(self.0, other.0));
        div(self, other: Self) -> Self = Self(_mm512_div_ps(self.0, other.0));
        greater(self, other: Self) -> Self = Self(_mm512_max_ps(self.0, other.0));
        lesser(self, other: Self) -> Self = Self(_mm512_min_ps(self.0, other.0));
        mul_add(self, factor: Self, addend: Self) -> Self =
            Self(_mm512_fmadd_ps(self.0, factor.0, addend.0));
        sqrt(self) -> Self = Self(_mm512_sqrt_ps(self.0));
        with_sign(self, sign: Self) -> Self = {
            // AVX-512F has its logic only for integers.
            let bits = _mm512_castps_si512(self.0);
            let magnitude = _mm512_and_si512(bits, _mm512_set1_epi32(i32::MAX));
            let sign = _mm512_and_si512(_mm512_castps_si512(sign.0), _mm512_set1_epi32(i32::MIN));
            Self(_mm512_castsi512_ps(_mm512_or_si512(magnitude, sign)))
        };
        low_bits_as_exponent(self) -> Self =
            Self(_mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(self.0))));
        choose<TEST>(self, other: Self, then: Self, otherwise: Self) -> Self = {
            let passes = _mm512_cmp_ps_mask::<TEST>(self.0, other.0);
            Self(_mm512_mask_blend_ps(passes, otherwise.0, then.0))
        };
        evens(self, next: Self) -> Self = {
            let lanes =
                _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
            Self(_mm512_permutex2var_ps(self.0, lanes, next.0))
        };
        odds(self, next: Self) -> Self = {
            let lanes =
                _mm512_setr_epi32(1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
            Self(_mm512_permutex2var_ps(self.0, lanes, next.0))
        };
        sum(self) -> f32 = _mm512_reduce_add_ps(self.0);
        add_integers(self, other: Self) -> Self =
            Self::of_bits(_mm512_add_epi32(self.bits(), other.bits()));
        sum_integers(self) -> i32 = _mm512_reduce_add_epi32(self.bits());
        integers_to_floats(self) -> Self = Self(_mm512_cvtepi32_ps(self.bits()));
        store_low_bytes(self, to: *mut u8, count: usize) =
            _mm512_mask_cvtepi32_storeu_epi8(to.cast(), lane_mask(0..count) as u16, self.bits());
        load_sliding(from: *const u8) -> Self = {
            let bytes = _mm512_broadcast_i32x4(_mm_loadu_si128(from.cast()));
            Self::of_bits(_mm512_shuffle_epi8(bytes, _mm512_loadu_si512(SLIDING.as_ptr().cast())))
        };
        load_f16(from: *const u16) -> Self = Self(_mm512_cvtph_ps(_mm256_loadu_si256(from.cast())));
        store_f16(self, to: *mut u16) =
            _mm256_storeu_si256(to.cast(), _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0));
        prefetch(at: *const f32) = Avx2::prefetch(at);
        transpose(from: *const f32, from_stride: isize, to: *mut f32, to_stride: isize) =
            Avx2::transpose(from, from_stride, to, to_stride);
    }

    #[inline(always)]
    unsafe fn load_bytes<const IS_SIGNED: bool>(from: *const u8, count: usize) -> Self {
        let bytes = _mm_maskz_loadu_epi8(lane_mask(0..count) as u16, from.cast());
        Self::of_bits(if IS_SIGNED {
            _mm512_cvtepi8_epi32(bytes)
        } else {
            _mm512_cvtepu8_epi32(bytes)
        })
    }

    /// Two 4 × 4 transposes: of the words, and then of the bytes within each quarter. The compiler
    /// would merge them, and then take four times as many instructions.
    #[inline]
    #[target_feature(enable = "avx512f,avx512bw")]
    unsafe fn load_quads(from: *const u8, offsets: [u32; 4]) -> Self {
        let words = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
        let bytes = _mm512_setr4_epi32(0x0c08_0400, 0x0d09_0501, 0x0e0a_0602, 0x0f0b_0703);
        let quads;
        std::arch::asm!(
            "vbroadcasti32x4 {quads}, [{from} + {first}]",
            "vinserti32x4 {quads}, {quads}, [{from} + {second}], 1",
            "vinserti32x4 {quads}, {quads}, [{from} + {third}], 2",
            "vinserti32x4 {quads}, {quads}, [{from} + {fourth}], 3",
            "vpermd {quads}, {words}, {quads}",
            "vpshufb {quads}, {quads}, {bytes}",
            quads = out(zmm_reg) quads,
            from = in(reg) from,
            first = in(reg) offsets[0] as usize,
            second = in(reg) offsets[1] as usize,
            third = in(reg) offsets[2] as usize,
            fourth = in(reg) offsets[3] as usize,
            words = in(zmm_reg) words,
            bytes = in(zmm_reg) bytes,
            options(pure, readonly, nostack, preserves_flags),
        );
        Self::of_bits(quads)
    }
}
