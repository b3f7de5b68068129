//! Runs one op in every way that it may be run, and compares each result with the evaluator's.

use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use tuck_ir::{DType, Node, Scalar, Tensor, Variant, syntax};
use tuck_kernels::{BlockOrder, Machine, Simd};
use tuck_ops::{Checked, Library, Meaning, Oracle, Uncached, elaborate};

use crate::buffer::{AxisOrder, GuardedBuffer};

pub(crate) const FLOATS: [DType; 4] = [DType::F16, DType::BF16, DType::F32, DType::F64];

/// An op with more arithmetic than this is also run on two threads.
const THREADED_FLOPS: u64 = 100_000;

static LIBRARY: LazyLock<Library> = LazyLock::new(|| Library::new([]).unwrap());

pub(crate) fn numbers() -> impl Iterator<Item = DType> {
    DType::ALL.into_iter().filter(|&dtype| dtype != DType::Bool)
}

/// Which of `count` values an operand takes at a position, so that two operands go through every
/// pair.
pub(crate) fn pair_member(operand: usize, position: usize, count: usize) -> usize {
    if operand == 0 { position % count } else { position / count % count }
}

/// Checks an op whose parameters say `T` for each of these types.
pub(crate) fn check_for(
    dtypes: impl IntoIterator<Item = DType>,
    parameters: &str,
    expression: &str,
) {
    for dtype in dtypes {
        case(&parameters.replace('T', dtype.name()), expression).check();
    }
}

/// One op and its operands' values.
pub(crate) struct KernelCase {
    text: String,
    pub(crate) meaning: Arc<Meaning>,
    pub(crate) operands: Vec<Tensor>,
    /// Whether the machine may use methods that round differently.
    may_round: bool,
}

/// The op `expression` on random values of these parameters. One whose name starts with `i` holds
/// indices below 3.
pub(crate) fn case(parameters: &str, expression: &str) -> KernelCase {
    let file = "test.tuck".into();
    let text = format!("graph main({parameters}) {{\ny = {expression}\nreturn y\n}}");
    let (units, errors) = syntax::parse_file(&file, &text);
    assert_eq!(errors, [], "{text}");

    let oracle = Uncached(&LIBRARY);
    let elaborated = elaborate(&oracle, &file, &units);
    let graph = elaborated.unwrap_or_else(|error| panic!("{text}: {error:?}")).graph;
    let result = graph.outputs[0].value;

    let mut operands = Vec::new();
    for &operand in graph[result].operands.iter() {
        let node = &graph[operand];
        assert!(node.op.is_source(), "{text} is more than one op");
        operands.push(match node.op.constant() {
            Some(constant) => constant.clone(),
            None => random_tensor(node, operand.index() as u64),
        });
    }
    KernelCase {
        meaning: oracle.meaning(&graph, result).unwrap(),
        operands,
        text,
        may_round: false,
    }
}

fn random_tensor(node: &Node, seed: u64) -> Tensor {
    let mut rng = Rng::with_seed(seed);
    Tensor::from_fn(node.ty.clone(), |_| match node.ty.dtype {
        DType::Bool => Scalar::Bool(rng.bool()),
        dtype if dtype.is_float() => Scalar::Float(rng.f64() * 4.0 - 2.0),
        _ if node.name.starts_with('i') => Scalar::Int(rng.i128(-3..3)),
        // Most integers are small, so that they tie, and a few are large enough to wrap.
        _ if rng.u8(..8) == 0 => Scalar::Int(rng.i128(..)),
        _ => Scalar::Int(rng.i128(-9..10)),
    })
}

impl KernelCase {
    /// Changes the elements of every operand, given the operand's position, the element's position
    /// and its random value.
    pub(crate) fn with(mut self, element: impl Fn(usize, usize, Scalar) -> Scalar) -> Self {
        for (operand, tensor) in self.operands.iter_mut().enumerate() {
            *tensor = Tensor::from_fn(tensor.ty().clone(), |position| {
                element(operand, position, tensor.get(position))
            });
        }
        self
    }

    /// Allows the methods that round differently, and the larger errors that they make.
    pub(crate) fn with_rounding(self) -> Self {
        Self { may_round: true, ..self }
    }

    pub(crate) fn machine(&self, simd: Simd, threads: usize) -> Machine {
        Machine::new(simd, threads).unwrap().with_rounding(self.may_round)
    }

    /// Puts NaN wherever an element's position leaves this remainder.
    pub(crate) fn with_nan_at(self, remainder: usize, period: usize) -> Self {
        self.with(
            |_, position, element| {
                if position % period == remainder { Scalar::Float(f64::NAN) } else { element }
            },
        )
    }

    pub(crate) fn expected(&self) -> Tensor {
        tuck_eval::apply(&Uncached(&LIBRARY), &self.meaning.op, &self.operands).unwrap()
    }

    /// Runs the op on one thread, with dense operands and a result of its own.
    pub(crate) fn run_plainly(&self, simd: Simd) -> Checked<Tensor> {
        self.run(&mut self.machine(simd, 1), AxisOrder::Dense, &Variant::Fresh, 0)
    }

    /// Runs the op once, and checks that it wrote nothing but its result.
    fn run(
        &self,
        machine: &mut Machine,
        order: AxisOrder,
        variant: &Variant,
        seed: u64,
    ) -> Checked<Tensor> {
        let meaning = &self.meaning;
        let rng = &mut Rng::with_seed(seed);
        let mut result = GuardedBuffer::new(&meaning.result, order, rng);
        let mut buffers: Vec<_> =
            meaning.operands.iter().map(|ty| GuardedBuffer::new(ty, order, rng)).collect();

        let mut places = Vec::new();
        for (operand, tensor) in self.operands.iter().enumerate() {
            let dtype = tensor.ty().dtype;
            let place = if *variant == Variant::Over(operand) {
                result.place(dtype)
            } else if variant.holds(operand) {
                result.place(dtype).region(&meaning.held(operand).unwrap())
            } else {
                buffers[operand].place(dtype)
            };
            // SAFETY: each view lies within its buffer.
            unsafe { place.write_run(0, tensor.bytes()) };
            places.push(place);
        }

        let before = buffers.clone();
        let task =
            machine.prepare(meaning, variant, &places, &result.place(meaning.result.dtype))?;
        // SAFETY: as above.
        unsafe { machine.run(&task) }?;

        let actual = result.take(&meaning.result);
        assert!(result.has_only_guards(), "{}\nwrote outside its result", self.text);
        assert!(buffers == before, "{}\nwrote an operand", self.text);
        Ok(actual)
    }

    /// Compares every way to run the op with the reference evaluator.
    pub(crate) fn check(&self) {
        let expected = self.expected();
        let variants = self.variants();
        for (number, simd) in (0..).zip(Simd::available()) {
            self.check_instruction_set(simd, &variants, &expected, number * 8);
        }

        // One block at a time is slow, so each variant gets only the dense order.
        for (seed, variant) in (0..).zip(&variants) {
            let order = match variant {
                Variant::Fresh => BlockOrder::Backward,
                _ => BlockOrder::Shuffled(seed),
            };
            let mut machine = self.machine(Simd::best(), 1).in_order(order);
            let actual = self.run(&mut machine, AxisOrder::Dense, variant, seed).unwrap();
            self.assert_close(&expected, &actual, &format!("{order:?}, {variant:?}"));
        }
    }

    fn check_instruction_set(
        &self,
        simd: Simd,
        variants: &[Variant],
        expected: &Tensor,
        first_seed: u64,
    ) {
        let mut one_thread = self.machine(simd, 1);
        let mut two_threads = self.machine(simd, 2);
        for order in AxisOrder::ALL {
            for (seed, variant) in (first_seed..).zip(variants) {
                let way = format!("{simd:?}, {order:?}, {variant:?}");
                let actual = self.run(&mut one_thread, order, variant, seed).unwrap();
                self.assert_close(expected, &actual, &way);

                if *variant == Variant::Fresh && self.meaning.flops > THREADED_FLOPS {
                    let shared = self.run(&mut two_threads, order, variant, seed).unwrap();
                    assert!(shared == actual, "{}\n{way}\ndiffers on two threads", self.text);
                }
            }
        }
    }

    /// Those that run a kernel on places that the harness can make.
    fn variants(&self) -> Vec<Variant> {
        let meaning = &self.meaning;
        let mut variants: Vec<_> = meaning.proposals().into_iter().map(|it| it.variant).collect();
        variants.retain(|variant| match variant {
            Variant::Over(operand) => meaning.operands[*operand].shape == meaning.result.shape,
            other => *other != Variant::View,
        });
        variants.push(Variant::Fresh);
        variants
    }

    pub(crate) fn assert_close(&self, expected: &Tensor, actual: &Tensor, way: &str) {
        // Most results are exact, and this is far quicker under an emulator.
        if actual == expected {
            return;
        }
        let tolerance = match self.meaning.result.dtype {
            DType::F16 => 2e-3,
            DType::BF16 => 1.6e-2,
            DType::F64 => 1e-12,
            _ if self.may_round => 1e-5,
            _ => 5e-6,
        };
        let first_wrong = tuck_eval::compare(expected, actual, tolerance).first_wrong;
        assert_eq!(first_wrong, None, "{}\n{way}", self.text);
    }
}
