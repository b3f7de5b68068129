//! Runs one op in every way that it may be run.

use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use tuck_ir::{DType, Scalar, Tensor, Type, Variant, View, syntax};
use tuck_kernels::{BlockOrder, Machine, Place, Simd};
use tuck_ops::{Checked, Library, Meaning, Oracle, Uncached, elaborate};

/// NaN in every float type, so that reading it spoils the result.
const GUARD: u8 = 0xFF;

static LIBRARY: LazyLock<Library> = LazyLock::new(|| Library::new([]).unwrap());

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Layout {
    Dense,
    /// The last axis but one is outermost, as in a piece of some rows.
    RowsFirst,
    /// The last two axes are swapped.
    Transposed,
    /// The axes are in any order and direction, with gaps, at an odd address.
    Scrambled,
}

/// A tensor's elements among guard bytes.
struct Buffer {
    bytes: Vec<u8>,
    skew: usize,
    view: View,
}

impl Buffer {
    fn new(ty: &Type, layout: Layout, rng: &mut Rng) -> Self {
        let (rank, is_wild) = (ty.rank(), layout == Layout::Scrambled);
        let mut order: Vec<usize> = (0..rank).collect();
        match layout {
            Layout::RowsFirst if rank > 2 => order[..rank - 1].rotate_right(1),
            Layout::Transposed if rank > 1 => order.swap(rank - 2, rank - 1),
            Layout::Scrambled => rng.shuffle(&mut order),
            _ => {}
        }
        let (mut axes, mut offset, mut size) =
            (vec![(0, 0); rank], 64, if is_wild { rng.usize(1..3) } else { 1 });
        for &axis in order.iter().rev() {
            let (extent, is_reversed) = (ty.shape[axis], is_wild && rng.bool());
            axes[axis] = (extent, if is_reversed { -(size as isize) } else { size as isize });
            offset += if is_reversed { size * extent.saturating_sub(1) } else { 0 };
            size = size * extent.max(1) + if is_wild { rng.usize(..3) } else { 0 };
        }
        let bytes = vec![GUARD; (size + 128) * ty.dtype.bytes()];
        Self { bytes, skew: usize::from(is_wild), view: View::new(offset as isize, axes) }
    }

    fn place(&mut self, dtype: DType) -> Place {
        Place::new(self.bytes.as_mut_ptr().wrapping_add(self.skew), dtype, self.view.clone())
    }

    /// Takes out the elements, and leaves guard bytes.
    fn take(&mut self, ty: &Type) -> Tensor {
        let mut dense = Vec::new();
        for mut position in 0..ty.elements() {
            let mut element = self.view.offset();
            for &(extent, stride) in self.view.axes().iter().rev() {
                element += (position % extent) as isize * stride;
                position /= extent;
            }
            let bytes = &mut self.bytes[self.skew + element as usize * ty.dtype.bytes()..]
                [..ty.dtype.bytes()];
            dense.extend_from_slice(bytes);
            bytes.fill(GUARD);
        }
        Tensor::from_bytes(ty.clone(), dense).unwrap()
    }
}

/// One op and its operands' values.
pub(crate) struct Case {
    text: String,
    meaning: Arc<Meaning>,
    operands: Vec<Tensor>,
}

/// The op `expression` on random values of these parameters. One whose name starts with `i` holds
/// indices below 3.
pub(crate) fn case(parameters: &str, expression: &str) -> Case {
    let (file, text) = (
        "test.tuck".into(),
        format!("graph main({parameters}) {{\ny = {expression}\nreturn y\n}}"),
    );
    let (units, errors) = syntax::parse_file(&file, &text);
    assert_eq!(errors, [], "{text}");
    let graph = elaborate(&Uncached(&LIBRARY), &file, &units)
        .unwrap_or_else(|e| panic!("{text}: {e:?}"))
        .graph;
    let result = graph.outputs[0].value;
    let draw = |operand: &tuck_ir::Value| {
        let (node, mut rng) = (&graph[*operand], Rng::with_seed(operand.index() as u64));
        assert!(node.op.is_source(), "{text} is more than one op");
        node.op.constant().cloned().unwrap_or_else(|| {
            Tensor::from_fn(node.ty.clone(), |_| match node.ty.dtype {
                DType::Bool => Scalar::Bool(rng.bool()),
                dtype if dtype.is_float() => Scalar::Float(rng.f64() * 4.0 - 2.0),
                _ if node.name.starts_with('i') => Scalar::Int(rng.i128(-3..3)),
                _ => Scalar::Int(if rng.u8(..8) == 0 { rng.i128(..) } else { rng.i128(-9..10) }),
            })
        })
    };
    let operands = graph[result].operands.iter().map(draw).collect();
    Case { meaning: Uncached(&LIBRARY).meaning(&graph, result).unwrap(), operands, text }
}

impl Case {
    /// Changes the elements of every operand, given the operand's position and the element's.
    pub(crate) fn with(mut self, element: impl Fn(usize, usize, Scalar) -> Scalar) -> Self {
        for (operand, tensor) in self.operands.iter_mut().enumerate() {
            *tensor = Tensor::from_fn(tensor.ty().clone(), |position| {
                element(operand, position, tensor.get(position))
            });
        }
        self
    }

    pub(crate) fn expected(&self) -> Tensor {
        tuck_eval::apply(&Uncached(&LIBRARY), &self.meaning.op, &self.operands).unwrap()
    }

    /// Runs the op once, and checks that it wrote nothing but its result.
    pub(crate) fn run(
        &self,
        machine: &mut Machine,
        layout: Layout,
        variant: &Variant,
        seed: u64,
    ) -> Checked<Tensor> {
        let (meaning, rng) = (&self.meaning, &mut Rng::with_seed(seed));
        let mut result = Buffer::new(&meaning.result, layout, rng);
        let mut buffers: Vec<_> =
            meaning.operands.iter().map(|ty| Buffer::new(ty, layout, rng)).collect();
        let mut places = Vec::new();
        for (position, (tensor, buffer)) in self.operands.iter().zip(&mut buffers).enumerate() {
            let dtype = tensor.ty().dtype;
            let place = match variant {
                Variant::Over(over) if *over == position => result.place(dtype),
                _ if variant.holds(position) => {
                    result.place(dtype).region(&meaning.held(position).unwrap())
                }
                _ => buffer.place(dtype),
            };
            // SAFETY: each view lies within its buffer.
            tensor
                .iter()
                .enumerate()
                .for_each(|(position, value)| unsafe { place.set(position, value) });
            places.push(place);
        }
        let before: Vec<_> = buffers.iter().map(|buffer| buffer.bytes.clone()).collect();
        let task =
            machine.prepare(meaning, variant, &places, &result.place(meaning.result.dtype))?;
        // SAFETY: as above.
        unsafe { machine.run(&task) }?;
        let actual = result.take(&meaning.result);
        assert!(
            result.bytes.iter().all(|&byte| byte == GUARD),
            "{}\nwrote outside its result",
            self.text
        );
        assert!(
            buffers.iter().map(|buffer| &buffer.bytes).eq(&before),
            "{}\nwrote an operand",
            self.text
        );
        Ok(actual)
    }

    /// Compares every way to run the op with the reference evaluator.
    pub(crate) fn check(&self) {
        let (meaning, expected) = (&self.meaning, self.expected());
        let tolerance = match meaning.result.dtype {
            DType::F16 => 2e-3,
            DType::F64 => 1e-12,
            _ => 5e-6,
        };
        let is_possible = |variant: &Variant| match variant {
            Variant::Over(operand) => meaning.operands[*operand].shape == meaning.result.shape,
            other => *other != Variant::View,
        };
        let proposed =
            meaning.proposals().into_iter().map(|proposal| proposal.variant).filter(is_possible);
        let variants: Vec<_> = proposed.chain([Variant::Fresh]).collect();
        for (seed, simd) in (0..).zip(Simd::available()) {
            let [mut one, mut two] = [1, 2].map(|threads| Machine::new(simd, threads).unwrap());
            for layout in [Layout::Dense, Layout::RowsFirst, Layout::Transposed, Layout::Scrambled]
            {
                for (variant, seed) in variants.iter().zip(seed * 8..) {
                    let way = || format!("{}\n{simd:?}, {layout:?}, {variant:?}", self.text);
                    let actual = self.run(&mut one, layout, variant, seed).unwrap();
                    assert_eq!(
                        tuck_eval::compare(&expected, &actual, tolerance).first_wrong,
                        None,
                        "{}",
                        way()
                    );
                    if *variant == Variant::Fresh && meaning.flops > 100_000 {
                        let shared = self.run(&mut two, layout, variant, seed).unwrap();
                        assert!(shared == actual, "{}\ndiffers on two threads", way());
                    }
                }
            }
        }
        // One block at a time is slow, so each variant gets one layout.
        for (seed, variant) in (0..).zip(&variants) {
            let order = if *variant == Variant::Fresh {
                BlockOrder::Backward
            } else {
                BlockOrder::Shuffled(seed)
            };
            let mut machine = Machine::new(Simd::best(), 1).unwrap().in_order(order);
            let actual = self.run(&mut machine, Layout::Dense, variant, seed).unwrap();
            let wrong = tuck_eval::compare(&expected, &actual, tolerance).first_wrong;
            assert_eq!(wrong, None, "{}\n{order:?}, {variant:?}", self.text);
        }
    }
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

pub(crate) fn numbers() -> impl Iterator<Item = DType> {
    DType::ALL.into_iter().filter(|&dtype| dtype != DType::Bool)
}

pub(crate) const FLOATS: [DType; 3] = [DType::F16, DType::F32, DType::F64];
