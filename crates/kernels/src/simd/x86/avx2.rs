//! The vector of AVX2, with FMA and F16C. It has 8 lanes, and there are 16 registers.

use std::arch::x86_64::*;

use super::SLIDING;
use crate::simd::vector::Vector;

#[derive(Clone, Copy)]
pub(in crate::simd) struct Avx2(__m256);

impl Avx2 {
    #[inline(always)]
    pub(super) unsafe fn bits(self) -> __m256i {
        _mm256_castps_si256(self.0)
    }

    #[inline(always)]
    pub(super) unsafe fn of_bits(bits: __m256i) -> Self {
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
