//! Vectors of x86-64: AVX2 with FMA, and AVX-512F.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::vector::Vector;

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
    /// The vector whose lanes have these bits as their signs.
    #[inline(always)]
    unsafe fn mask(lanes: u32) -> __m256i {
        let bit_to_sign = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
        _mm256_sllv_epi32(_mm256_set1_epi32(lanes as i32), bit_to_sign)
    }
}

impl Vector for Avx2 {
    const LANES: usize = 8;

    #[inline(never)]
    #[target_feature(enable = "avx2,fma")]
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
        odds(self, next: Self) -> Self =
            Self(_mm256_movehdup_ps(self.0)).evens(Self(_mm256_movehdup_ps(next.0)));
        sum(self) -> f32 = {
            let four =
                _mm_add_ps(_mm256_castps256_ps128(self.0), _mm256_extractf128_ps::<1>(self.0));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        };
        add_pair_products(self, a: Self, b: Self) -> Self = {
            let [sums, a, b] = transmute::<[Self; 3], [__m256i; 3]>([self, a, b]);
            transmute::<__m256i, Self>(_mm256_add_epi32(sums, _mm256_madd_epi16(a, b)))
        };
        prefetch(at: *const f32) = _mm_prefetch::<_MM_HINT_T1>(at.cast());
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

impl Vector for Avx512 {
    const LANES: usize = 16;
    const HAS_MANY_REGISTERS: bool = true;

    #[inline(never)]
    #[target_feature(enable = "avx512f")]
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
        odds(self, next: Self) -> Self =
            Self(_mm512_movehdup_ps(self.0)).evens(Self(_mm512_movehdup_ps(next.0)));
        sum(self) -> f32 = _mm512_reduce_add_ps(self.0);
        add_pair_products(self, a: Self, b: Self) -> Self = {
            // The 512-bit form of the instruction is not in AVX-512F, so each half takes its own.
            let [sums, a, b] = transmute::<[Self; 3], [[Avx2; 2]; 3]>([self, a, b]);
            let low = sums[0].add_pair_products(a[0], b[0]);
            let high = sums[1].add_pair_products(a[1], b[1]);
            transmute::<[Avx2; 2], Self>([low, high])
        };
        prefetch(at: *const f32) = Avx2::prefetch(at);
        transpose(from: *const f32, from_stride: isize, to: *mut f32, to_stride: isize) =
            Avx2::transpose(from, from_stride, to, to_stride);
    }
}
