//! Finding the steps of a kernel that convert between integers and floats, which run as one
//! instruction.
//!
//! A quantized model spends about as long on these as on its products. Run apart, they would make
//! seven passes over each register:
//!
//! ```text
//! cast(add(round(div(add(mul(cast(sums, to=f32), scale), bias), step)), zero_point), to=u8)
//! ```

use tuck_ir::DType;
use tuck_ops::primitive::{Binary, Unary};
use tuck_ops::{Kernel, Primitive, Work};

use crate::patch::Patch;
use crate::place::Place;
use crate::pointer::Pointer;
use crate::simd::{Quantization, Requantization, Routines};

/// A kernel in which the last step of each conversion reads just what the whole conversion does.
/// Its other steps are then dead, unless something else reads them.
pub(super) struct KernelWithConversions {
    pub(super) kernel: Kernel,
    /// The conversion that ends with each step, if one does.
    pub(super) conversions: Vec<Option<Conversion>>,
}

impl KernelWithConversions {
    pub(super) fn new(original: &Kernel, operands: &[Place]) -> Self {
        let matcher = StepMatcher { kernel: original, operands };
        let mut kernel = original.clone();
        let mut conversions = Vec::new();
        for (position, step) in kernel.steps.iter_mut().enumerate() {
            let conversion =
                matcher.quantization(position).or_else(|| matcher.dequantization(position));
            if let Some(conversion) = &conversion {
                step.operands.clone_from(&conversion.reads);
            }
            conversions.push(conversion);
        }
        Self { kernel, conversions }
    }
}

/// A [`Requantization`] that is yet to be given its registers.
#[derive(Clone)]
pub(super) struct Conversion {
    /// The steps that it reads: `x`, then the scale and the shift, as far as it has those.
    reads: Vec<usize>,
    zero_point: Parameter,
    /// There is one if its result is bytes.
    quantization: Option<QuantizationParameters>,
}

/// A [`Quantization`] whose numbers are yet to be read.
#[derive(Clone, Copy)]
struct QuantizationParameters {
    step: Parameter,
    zero_point: Parameter,
}

/// A number that is the same for all the elements.
#[derive(Clone, Copy)]
enum Parameter {
    Literal(f32),
    /// The only element of an operand.
    Operand(Pointer),
}

impl Parameter {
    unsafe fn get(self) -> f32 {
        match self {
            Self::Literal(value) => value,
            // The usual types need no detour through a `Scalar`.
            Self::Operand(element) => match element.dtype {
                DType::F32 => element.read(),
                DType::U8 => element.read::<u8>().into(),
                DType::I8 => element.read::<i8>().into(),
                _ => element.get().as_f64() as f32,
            },
        }
    }
}

impl Conversion {
    /// How many registers it reads.
    pub(super) fn sources(&self) -> usize {
        self.reads.len()
    }

    /// That of `x`.
    pub(super) unsafe fn zero_point(&self) -> f32 {
        self.zero_point.get()
    }

    /// There is one if its result is bytes.
    pub(super) unsafe fn quantization(&self) -> Option<Quantization> {
        let QuantizationParameters { step, zero_point } = self.quantization?;
        Some(Quantization { step: step.get(), zero_point: zero_point.get() })
    }

    /// Runs it on the registers of the steps that it reads.
    pub(super) unsafe fn run(&self, sources: [&Patch; 3], result: &Patch, routines: &Routines) {
        // These change no float, not even the sign of a zero.
        static ONE: f32 = 1.0;
        static MINUS_ZERO: f32 = -0.0;
        let source_or = |position: usize, identity: &'static f32| {
            let address = std::ptr::from_ref(identity).cast_mut().cast();
            let identity = Patch::uniform(Pointer { address, dtype: DType::F32 });
            if position < self.sources() { *sources[position] } else { identity }
        };

        (routines.requantize)(&Requantization {
            x: *sources[0],
            zero_point: self.zero_point(),
            scale: source_or(1, &ONE),
            shift: source_or(2, &MINUS_ZERO),
            quantization: self.quantization(),
            result: *result,
        });
    }
}

/// Each method takes a step, and says what it is made of if it has the form in question.
struct StepMatcher<'a> {
    kernel: &'a Kernel,
    operands: &'a [Place],
}

impl StepMatcher<'_> {
    /// `cast(round(value / step) + zero_point)`, with the dequantization that makes the value.
    fn quantization(&self, step: usize) -> Option<Conversion> {
        let shifted = self.cast_from(step).filter(|_| self.dtype(step).is_byte())?;
        let (rounded, zero_point) = self.without_zero_point(Binary::Add, shifted);
        let &[ratio] = self.of_f32(&Primitive::Unary(Unary::Round), rounded)? else { return None };
        let [value, divisor] = self.binary(Binary::Div, ratio)?;

        let quantization =
            Some(QuantizationParameters { step: self.parameter(divisor)?, zero_point });
        let of_floats =
            Conversion { reads: vec![value], zero_point: Parameter::Literal(0.0), quantization };
        Some(self.dequantization(value).map_or(of_floats, |it| Conversion { quantization, ..it }))
    }

    /// Scaled integers, which may have a shift added.
    fn dequantization(&self, step: usize) -> Option<Conversion> {
        let Some([a, b]) = self.binary(Binary::Add, step) else { return self.scaled(step) };
        [[a, b], [b, a]].into_iter().find_map(|[scaled, shift]| {
            let mut conversion = self.scaled(scaled)?;
            conversion.reads.push(shift);
            Some(conversion)
        })
    }

    /// `(cast(x) - zero_point) * scale` of bytes, or `cast(x) * scale` of i32.
    fn scaled(&self, step: usize) -> Option<Conversion> {
        let [a, b] = self.binary(Binary::Mul, step)?;
        [[a, b], [b, a]].into_iter().find_map(|[centered, scale]| {
            let (floats, zero_point) = self.without_zero_point(Binary::Sub, centered);
            let x = self.cast_from(floats)?;
            let is_sums = self.dtype(x) == DType::I32 && floats == centered;
            let conversion = Conversion { reads: vec![x, scale], zero_point, quantization: None };
            (is_sums || self.dtype(x).is_byte()).then_some(conversion)
        })
    }

    /// The step to which `op` applies a zero point, and that. Any other step has one of 0.
    fn without_zero_point(&self, op: Binary, step: usize) -> (usize, Parameter) {
        let parts = self.binary(op, step).and_then(|[x, zero]| Some((x, self.parameter(zero)?)));
        parts.unwrap_or((step, Parameter::Literal(0.0)))
    }

    /// A step of f32 that is a literal or an operand of one element, or a cast of such a byte.
    fn parameter(&self, step: usize) -> Option<Parameter> {
        let byte = self.cast_from(step).filter(|&source| self.dtype(source).is_byte());
        let source = &self.kernel.steps[byte.unwrap_or(step)];
        match source.work {
            Work::Literal(value) => Some(Parameter::Literal(value.as_f64() as f32)),
            Work::Operand(operand) if source.ty.elements() == 1 => {
                Some(Parameter::Operand(self.operands[operand].origin()))
            }
            _ => None,
        }
    }

    fn cast_from(&self, step: usize) -> Option<usize> {
        let step = &self.kernel.steps[step];
        matches!(step.work, Work::Apply(Primitive::Cast(_))).then(|| step.operands[0])
    }

    fn binary(&self, op: Binary, step: usize) -> Option<[usize; 2]> {
        self.of_f32(&Primitive::Binary(op), step)?.try_into().ok()
    }

    /// The operands of a step that applies this primitive, and gives f32.
    fn of_f32(&self, primitive: &Primitive, step: usize) -> Option<&[usize]> {
        let step = &self.kernel.steps[step];
        let applies = matches!(&step.work, Work::Apply(own) if own == primitive);
        (applies && step.ty.dtype == DType::F32).then_some(&step.operands)
    }

    fn dtype(&self, step: usize) -> DType {
        self.kernel.steps[step].ty.dtype
    }
}
