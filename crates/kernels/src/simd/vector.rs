//! What the inner loops ask of an instruction set.

use std::array::from_fn;
use std::ops::Range;

use half::f16;

use super::codes::code_at;

/// The lanes of the widest vector. Rows of scratch are padded to a multiple of this.
pub(crate) const MAX_LANES: usize = 16;

/// How many bytes [`Vector::load_sliding`] reads, which is what one shuffle can pick from.
pub(crate) const SLIDING_BYTES: usize = 16;

/// The `STEP` of a [`Vector::gather`] whose step is known only at run time.
pub(super) const ANY_STEP: isize = 0;

// The comparisons of `Vector::choose`, numbered as on x86. Only `UNORDERED` holds for NaN.
pub(super) const EQUAL: i32 = 0;
pub(super) const LESS: i32 = 1;
pub(super) const AT_MOST: i32 = 2;
pub(super) const UNORDERED: i32 = 3;

/// One bit for each of these lanes, of which there are at most 32.
#[inline(always)]
pub(super) fn lane_mask(lanes: Range<usize>) -> u32 {
    let below_end = (1u64 << lanes.end) - 1;
    (below_end >> lanes.start << lanes.start) as u32
}

/// A loop that gathers many vectors with one mask.
pub(super) trait GatherLoop<V> {
    /// `gather` reads the vector that starts at an element.
    unsafe fn run(self, gather: impl Fn(*const f32) -> V);
}

/// Several f32 lanes. The methods need the instruction set, and pointers need no alignment.
pub(super) trait Vector: Copy {
    const LANES: usize;
    /// Whether there are 32 registers, and not just 16.
    const HAS_MANY_REGISTERS: bool = false;
    /// Whether [`Vector::mul_add`] rounds once.
    const HAS_FUSED_MUL_ADD: bool = cfg!(target_arch = "aarch64");

    unsafe fn splat(x: f32) -> Self;
    unsafe fn load(from: *const f32) -> Self;
    unsafe fn store(self, to: *mut f32);
    /// Reads the lanes whose bits are set, and nothing before the first of them or after the last.
    /// The others are those of `fill`.
    unsafe fn load_masked(from: *const f32, lanes: u32, fill: Self) -> Self;
    /// Writes only the lanes whose bits are set.
    unsafe fn store_masked(self, to: *mut f32, lanes: u32);

    unsafe fn add(self, other: Self) -> Self;
    unsafe fn sub(self, other: Self) -> Self;
    unsafe fn mul(self, other: Self) -> Self;
    unsafe fn div(self, other: Self) -> Self;
    /// The greater, or `other` if either is NaN.
    unsafe fn greater(self, other: Self) -> Self;
    /// The lesser, or `other` if either is NaN.
    unsafe fn lesser(self, other: Self) -> Self;
    /// `self * factor + addend`, rounded once where the instruction set can.
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self;
    unsafe fn sqrt(self) -> Self;
    /// The magnitude of `self` with the sign of `sign`.
    unsafe fn with_sign(self, sign: Self) -> Self;
    /// The bits shifted left by 23, which makes the lowest ones the exponent.
    unsafe fn low_bits_as_exponent(self) -> Self;
    /// `then` where `self` and `other` pass the test, and elsewhere `otherwise`.
    unsafe fn choose<const TEST: i32>(self, other: Self, then: Self, otherwise: Self) -> Self;
    /// The even lanes of `self`, then those of `next`.
    unsafe fn evens(self, next: Self) -> Self;
    /// The odd lanes of `self`, then those of `next`.
    unsafe fn odds(self, next: Self) -> Self;
    /// The sum of the lanes.
    unsafe fn sum(self) -> f32;

    /// Does some work in a function of its own that has the instruction set, so that many loops
    /// don't make one huge one.
    #[inline(never)]
    unsafe fn out_of_line(work: impl FnOnce()) {
        work();
    }

    /// As `mul_add`, for a sum that must stay in its register when a block of sums takes nearly all
    /// of them.
    #[inline(always)]
    unsafe fn add_product(self, factor: Self, sum: Self) -> Self {
        self.mul_add(factor, sum)
    }

    /// Copies 8 rows of 8 elements into 8 columns.
    #[inline(always)]
    unsafe fn transpose(from: *const f32, from_stride: isize, to: *mut f32, to_stride: isize) {
        for row in 0..8 {
            for col in 0..8 {
                let element = from.offset(row * from_stride + col).read_unaligned();
                to.offset(col * to_stride + row).write_unaligned(element);
            }
        }
    }

    /// Asks for a cache line ahead of its use. Any address will do.
    #[inline(always)]
    unsafe fn prefetch(_: *const f32) {}

    /// The same into the first cache, for a line that is wanted very soon.
    #[inline(always)]
    unsafe fn prefetch_near(_: *const f32) {}

    #[inline(always)]
    unsafe fn zero() -> Self {
        Self::splat(0.0)
    }

    #[inline(always)]
    unsafe fn abs(self) -> Self {
        self.with_sign(Self::zero())
    }

    /// The greater, or NaN if either is.
    #[inline(always)]
    unsafe fn max(self, other: Self) -> Self {
        self.choose::<UNORDERED>(self, self, self.greater(other))
    }

    /// The lesser, or NaN if either is.
    #[inline(always)]
    unsafe fn min(self, other: Self) -> Self {
        self.choose::<UNORDERED>(self, self, self.lesser(other))
    }

    /// It stays NaN if it is. Neither bound may be.
    #[inline(always)]
    unsafe fn clamp(self, low: Self, high: Self) -> Self {
        high.lesser(self.choose::<AT_MOST>(low, low, self))
    }

    /// The mask with which [`Vector::gather`] reads just these lanes.
    #[inline(always)]
    fn gather_mask<const STEP: isize>(lanes: Range<usize>) -> u32 {
        // A step of 2 loads two whole vectors, and wants their even lanes.
        const EVEN_LANES: u32 = 0x5555_5555;
        match STEP {
            2 => lane_mask(2 * lanes.start..2 * lanes.end) & EVEN_LANES,
            _ => lane_mask(lanes),
        }
    }

    /// Reads some lanes from elements that are `step` apart. `STEP` is the same, or else
    /// [`ANY_STEP`].
    #[inline(always)]
    unsafe fn gather<const STEP: isize>(
        from: *const f32,
        step: isize,
        mask: u32,
        fill: Self,
    ) -> Self {
        match STEP {
            1 => Self::load_masked(from, mask, fill),
            2 => {
                let next =
                    Self::load_masked(from.wrapping_add(Self::LANES), mask >> Self::LANES, fill);
                Self::load_masked(from, mask, fill).evens(next)
            }
            _ => {
                let mut values = fill.to_array();
                for lane in (0..Self::LANES).filter(|lane| mask >> lane & 1 == 1) {
                    values[lane] = from.wrapping_offset(lane as isize * step).read_unaligned();
                }
                Self::load(values.as_ptr())
            }
        }
    }

    /// Runs a loop with [`Vector::gather`] for one mask, and a `STEP` of 1 or 2. An instruction set
    /// with no masks then works out only once how to read those lanes.
    #[inline(always)]
    unsafe fn with_gather<const STEP: isize>(mask: u32, fill: Self, work: impl GatherLoop<Self>) {
        work.run(
            #[inline(always)]
            |from| Self::gather::<STEP>(from, STEP, mask, fill),
        );
    }

    /// The bits of one word of any type, in every lane.
    #[inline(always)]
    unsafe fn splat_word(from: *const f32) -> Self {
        Self::splat(from.read_unaligned())
    }

    /// Takes the lanes as i32, and wraps.
    #[inline(always)]
    unsafe fn add_integers(self, other: Self) -> Self {
        let own = self.to_integers();
        let other = other.to_integers();
        Self::of_integers(from_fn(|lane| own[lane].wrapping_add(other[lane])))
    }

    /// The sum of the lanes as i32. It wraps.
    #[inline(always)]
    unsafe fn sum_integers(self) -> i32 {
        self.to_integers().into_iter().fold(0, i32::wrapping_add)
    }

    /// Takes the lanes as i32, and gives the nearest floats.
    #[inline(always)]
    unsafe fn integers_to_floats(self) -> Self {
        Self::load(self.to_integers().map(|lane| lane as f32).as_ptr())
    }

    /// Reads `count` bytes, and widens each to the i32 of one lane.
    #[inline(always)]
    unsafe fn load_bytes<const IS_SIGNED: bool>(from: *const u8, count: usize) -> Self {
        let mut bytes = [0; MAX_LANES];
        from.copy_to_nonoverlapping(bytes.as_mut_ptr(), count);
        Self::of_integers(bytes.map(|it| if IS_SIGNED { (it as i8).into() } else { it.into() }))
    }

    /// Writes the low byte of each of the first `count` lanes.
    #[inline(always)]
    unsafe fn store_low_bytes(self, to: *mut u8, count: usize) {
        to.copy_from_nonoverlapping(self.to_integers().map(|lane| lane as u8).as_ptr(), count);
    }

    /// Interleaves the four rows of bytes that start at these offsets. Each lane gets one column.
    #[inline(always)]
    unsafe fn load_quads(from: *const u8, offsets: [u32; 4]) -> Self {
        let mut quads = [[0u8; 4]; MAX_LANES];
        for (lane, quad) in quads[..Self::LANES].iter_mut().enumerate() {
            *quad = offsets.map(|offset| from.add(offset as usize + lane).read());
        }
        Self::load(quads.as_ptr().cast())
    }

    /// Gives each lane the four bytes from its own index on. Those past [`SLIDING_BYTES`] may be
    /// anything.
    #[inline(always)]
    unsafe fn load_sliding(from: *const u8) -> Self {
        let start = |lane: usize| from.add(lane.min(Self::LANES - 1)).cast::<i32>();
        Self::of_integers(from_fn(|lane| start(lane).read_unaligned()))
    }

    /// Reads a vector of f16.
    #[inline(always)]
    unsafe fn load_f16(from: *const u16) -> Self {
        let mut values = [0.0; MAX_LANES];
        for (lane, value) in values[..Self::LANES].iter_mut().enumerate() {
            *value = f16::from_bits(from.add(lane).read_unaligned()).to_f32();
        }
        Self::load(values.as_ptr())
    }

    /// Writes the nearest f16 of each lane.
    #[inline(always)]
    unsafe fn store_f16(self, to: *mut u16) {
        for (lane, &value) in self.to_array()[..Self::LANES].iter().enumerate() {
            to.add(lane).write_unaligned(f16::from_f32(value).to_bits());
        }
    }

    /// The bits of the lanes, then zeros.
    #[inline(always)]
    unsafe fn to_integers(self) -> [i32; MAX_LANES] {
        let mut values = [0; MAX_LANES];
        self.store(values.as_mut_ptr().cast());
        values
    }

    /// The vector that has the bits of the first of these.
    #[inline(always)]
    unsafe fn of_integers(values: [i32; MAX_LANES]) -> Self {
        Self::load(values.as_ptr().cast())
    }

    /// The `bits` bits of each lane from `first` on, as an i32.
    #[inline(always)]
    unsafe fn bit_field<const IS_SIGNED: bool>(self, first: usize, bits: usize) -> Self {
        let top = self.to_integers().map(|lane| lane << (32 - bits - first));
        let down = |lane: i32| match IS_SIGNED {
            true => lane >> (32 - bits),
            false => (lane.cast_unsigned() >> (32 - bits)).cast_signed(),
        };
        Self::of_integers(top.map(down))
    }

    /// Reads as many codes of 4 bits as there are lanes, and no more.
    #[inline(always)]
    unsafe fn load_nibbles<const IS_SIGNED: bool>(from: *const u8) -> Self {
        let mut codes = [0.0; MAX_LANES];
        for (lane, code) in codes.iter_mut().enumerate().take(Self::LANES) {
            *code = code_at(from, lane, 4, IS_SIGNED);
        }
        Self::load(codes.as_ptr())
    }

    /// `(code - zero) * scale` for codes of 4 bits, in whichever order of lanes is fastest. All
    /// lanes of `zero` are equal, and so are those of `scale`.
    #[inline(always)]
    unsafe fn decode_nibbles<const IS_SIGNED: bool>(
        from: *const u8,
        zero: Self,
        scale: Self,
    ) -> Self {
        Self::load_nibbles::<IS_SIGNED>(from).sub(zero).mul(scale)
    }

    /// The lanes, in the order in which [`Vector::decode_nibbles`] gives its own.
    #[inline(always)]
    unsafe fn in_order_of_nibbles(self) -> Self {
        self
    }

    /// The lanes, then zeros.
    #[inline(always)]
    unsafe fn to_array(self) -> [f32; MAX_LANES] {
        let mut values = [0.0; MAX_LANES];
        self.store(values.as_mut_ptr());
        values
    }
}
