//! The four-way dot products of x86-64, which multiply u8 by i8.
//!
//! VNNI has them as one instruction. Without it, `vpmaddubsw` would saturate. So the low and the
//! high byte of each i16 are widened apart, and multiplied in pairs. A block of sums widens each
//! vector once, for all its products.

use std::arch::x86_64::*;

use tuck_ir::DType;

use super::{Avx2, Avx512};
use crate::simd::quads::QuadDot;

impl QuadDot for Avx2 {
    type Vector = Self;
    const BYTES: DType = DType::U8;
    const BLOCK_ROWS: usize = 4;
    const BLOCK_VECTORS: usize = 2;

    #[inline(always)]
    unsafe fn add_products(sums: Self, bytes: Self, signed: Self) -> Self {
        let low = _mm256_madd_epi16(
            _mm256_and_si256(bytes.bits(), _mm256_set1_epi16(0xff)),
            _mm256_srai_epi16::<8>(_mm256_slli_epi16::<8>(signed.bits())),
        );
        let high = _mm256_madd_epi16(
            _mm256_srli_epi16::<8>(bytes.bits()),
            _mm256_srai_epi16::<8>(signed.bits()),
        );
        Self::of_bits(_mm256_add_epi32(sums.bits(), _mm256_add_epi32(low, high)))
    }
}

impl QuadDot for Avx512 {
    type Vector = Self;
    const BYTES: DType = DType::U8;
    const BLOCK_ROWS: usize = 4;
    const BLOCK_VECTORS: usize = 3;

    #[inline(always)]
    unsafe fn add_products(sums: Self, bytes: Self, signed: Self) -> Self {
        let low = _mm512_madd_epi16(
            _mm512_and_si512(bytes.bits(), _mm512_set1_epi16(0xff)),
            _mm512_srai_epi16::<8>(_mm512_slli_epi16::<8>(signed.bits())),
        );
        let high = _mm512_madd_epi16(
            _mm512_srli_epi16::<8>(bytes.bits()),
            _mm512_srai_epi16::<8>(signed.bits()),
        );
        Self::of_bits(_mm512_add_epi32(sums.bits(), _mm512_add_epi32(low, high)))
    }
}

/// AVX-VNNI, on the vectors of AVX2.
pub(in crate::simd) struct Avx2Vnni;

impl QuadDot for Avx2Vnni {
    type Vector = Avx2;
    const BYTES: DType = DType::U8;
    const BLOCK_ROWS: usize = 4;
    const BLOCK_VECTORS: usize = 3;

    #[inline(always)]
    unsafe fn add_products(sums: Avx2, bytes: Avx2, signed: Avx2) -> Avx2 {
        Avx2::of_bits(_mm256_dpbusd_avx_epi32(sums.bits(), bytes.bits(), signed.bits()))
    }
}

/// AVX-512 VNNI.
pub(in crate::simd) struct Avx512Vnni;

impl QuadDot for Avx512Vnni {
    type Vector = Avx512;
    const BYTES: DType = DType::U8;
    const BLOCK_ROWS: usize = 8;
    const BLOCK_VECTORS: usize = 3;

    #[inline(always)]
    unsafe fn add_products(sums: Avx512, bytes: Avx512, signed: Avx512) -> Avx512 {
        Avx512::of_bits(_mm512_dpbusd_epi32(sums.bits(), bytes.bits(), signed.bits()))
    }
}
