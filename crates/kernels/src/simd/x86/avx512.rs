//! The vector of AVX-512. It has 16 lanes with masks, and there are 32 registers.

use std::arch::x86_64::*;

use super::{Avx2, SLIDING};
use crate::simd::vector::{Vector, lane_mask};

#[derive(Clone, Copy)]
pub(in crate::simd) struct Avx512(__m512);

impl Avx512 {
    #[inline(always)]
    pub(super) unsafe fn bits(self) -> __m512i {
        _mm512_castps_si512(self.0)
    }

    #[inline(always)]
    pub(super) unsafe fn of_bits(bits: __m512i) -> Self {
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
        prefetch_near(at: *const f32) = _mm_prefetch::<_MM_HINT_T0>(at.cast());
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
