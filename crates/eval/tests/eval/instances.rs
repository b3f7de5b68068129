//! Random instances of every primitive and of fused ops, as text. Some don't type, and are passed
//! over.

use fastrand::Rng;

/// Writes one expression, and the parameters that it reads.
pub(crate) struct OpGenerator {
    pub(crate) rng: Rng,
    pub(crate) parameters: Vec<String>,
    dtype: &'static str,
}

/// A way to write an expression.
pub(crate) type Family = fn(&mut OpGenerator) -> String;

impl OpGenerator {
    pub(crate) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let dtype = rng.choice(["f32", "f32", "f64", "f16", "i32", "u8"]).unwrap();
        Self { rng, parameters: Vec::new(), dtype }
    }

    fn pick(&mut self, words: &'static str) -> &'static str {
        self.rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
    }

    fn sizes(&mut self, count: usize, least: usize, most: usize) -> Vec<usize> {
        (0..count).map(|_| self.rng.usize(least..=most)).collect()
    }

    fn ints(&mut self, count: usize, least: i64, most: i64) -> Vec<i64> {
        (0..count).map(|_| self.rng.i64(least..=most)).collect()
    }

    /// A shape, now and then an empty one, and one of its axes.
    fn shape(&mut self) -> (Vec<usize>, usize) {
        let rank = self.rng.usize(1..=4);
        let least = usize::from(self.rng.u8(..12) > 0);
        (self.sizes(rank, least, 6), self.rng.usize(..rank))
    }

    /// Some of a shape's axes, in any order.
    fn axes(&mut self, shape: &[usize]) -> Vec<usize> {
        let mut axes: Vec<_> = (0..shape.len()).collect();
        self.rng.shuffle(&mut axes);
        axes.split_off(self.rng.usize(..shape.len()))
    }

    /// A shape that broadcasts to this one.
    fn narrowed(&mut self, shape: &[usize]) -> Vec<usize> {
        let skipped = self.rng.usize(..=shape.len()) * self.rng.usize(..2);
        shape[skipped..]
            .iter()
            .map(|&extent| if self.rng.u8(..3) == 0 { 1 } else { extent })
            .collect()
    }

    fn typed(&mut self, dtype: &str, shape: &[usize]) -> String {
        let name = format!("p{}", self.parameters.len());
        self.parameters.push(format!("{name}: {dtype}{shape:?}"));
        name
    }

    fn tensor(&mut self, shape: &[usize]) -> String {
        self.typed(self.dtype, shape)
    }

    fn broadcast(&mut self, shape: &[usize]) -> String {
        let shape = self.narrowed(shape);
        self.tensor(&shape)
    }

    /// Zero points for half the products of u8, with one for each of so many channels.
    fn zero_points(&mut self, channels: usize) -> Vec<i64> {
        if self.dtype == "u8" && self.rng.bool() {
            self.ints(1 + channels, 0, 9)
        } else {
            Vec::new()
        }
    }

    fn window(&mut self, rank: usize, least_pad: i64) -> String {
        let strides = self.sizes(rank, 1, 3);
        let dilations = self.sizes(rank, 1, 2);
        format!(
            "strides={strides:?}, dilations={dilations:?}, pads={:?}",
            self.ints(2 * rank, least_pad, 3)
        )
    }

    /// The head, and more that broadcasts against its result, whose shape is known only by typing
    /// it.
    fn epilogue(&mut self, head: Family) -> String {
        let head = head(self);
        let Ok(graph) = crate::try_graph(&self.parameters.join(", "), &format!("y = {head}"))
        else {
            return head;
        };
        let shape = &graph[graph.outputs[0].value].ty.shape;
        let a = self.broadcast(shape);
        let b = self.broadcast(shape);
        match self.rng.u8(..3) {
            0 => format!("fused {{ relu(add({head}, {a})) }}"),
            1 => format!("fused {{ t = {head}; sub(mul({a}, 2), mul(t, max(t, {b}))) }}"),
            _ => format!("fused {{ add(neg({a}), {head}) }}"),
        }
    }
}

fn elementwise(generator: &mut OpGenerator) -> String {
    let (shape, _) = generator.shape();
    let a = generator.broadcast(&shape);
    let b = generator.broadcast(&shape);
    match generator.rng.u8(..5) {
        0 => format!("{}({a})", generator.pick("abs neg relu sqrt tanh bitwise_not")),
        1 => format!("{}({a}, {b})", generator.pick("add sub mul div max less")),
        2 => format!("where({}, {a}, {b})", generator.typed("bool", &shape)),
        3 => format!("cast({a}, to={})", generator.pick("f16 i8 bool")),
        _ => format!("fused {{ t = add({a}, 1); where(less(t, {b}), t, mul({a}, {b})) }}"),
    }
}

fn reduction(generator: &mut OpGenerator) -> String {
    let (shape, _) = generator.shape();
    let x = generator.tensor(&shape);
    let other = generator.broadcast(&shape);
    let axes = generator.axes(&shape);
    let reduced: Vec<_> =
        (0..shape.len()).map(|axis| if axes.contains(&axis) { 1 } else { shape[axis] }).collect();
    let by = generator.pick("sum mean product max min");
    let small = generator.broadcast(&reduced);
    let reduce = |operand: &str| format!("reduce({operand}, by='{by}', axes={axes:?})");
    match generator.rng.u8(..7) {
        0 | 1 => reduce(&x),
        2 => format!("fused {{ add({}, {small}) }}", reduce(&format!("mul({x}, {other})"))),
        3 => format!("fused {{ s = neg({small}); mul({}, s) }}", reduce(&format!("sub({x}, s)"))),
        4 => format!(
            "fused {{ e = exp(sub({x}, {})); div(e, reduce(e, by='sum', axes={axes:?})) }}",
            reduce(&x)
        ),
        5 => format!("fused {{ c = sub({x}, {}); {} }}", reduce(&x), reduce("abs(c)")),
        _ => format!("fused {{ add({}, {other}) }}", reduce(&x)),
    }
}

fn along(generator: &mut OpGenerator) -> String {
    let (shape, axis) = generator.shape();
    let x = generator.tensor(&shape);
    let first = generator.rng.bool();
    let second = generator.rng.bool();
    let k = generator.rng.usize(..=shape[axis]);
    if generator.rng.bool() {
        format!("arg_sort({x}, axis={axis}, k={k}, largest={first}, select_last_index={second})")
    } else {
        format!("cum_sum({x}, axis={axis}, exclusive={first}, reverse={second})")
    }
}

fn matmul(generator: &mut OpGenerator) -> String {
    let batch = generator.sizes(2, 1, 3);
    let sizes = generator.sizes(3, 1, 6);
    let mut operand = |matrix: &[usize]| {
        let shape = if generator.rng.u8(..5) == 0 {
            vec![sizes[1]]
        } else {
            [&generator.narrowed(&batch), matrix].concat()
        };
        generator.tensor(&shape)
    };
    let a = operand(&sizes[..2]);
    let b = operand(&sizes[1..]);
    format!("matmul({a}, {b}, zero_points={:?})", generator.zero_points(sizes[2]))
}

fn conv(generator: &mut OpGenerator) -> String {
    let rank = generator.rng.usize(1..=2);
    let is_transposed = generator.rng.bool();
    let group = generator.rng.usize(..=3).max(1);
    let batch = generator.rng.usize(1..=2);
    let ins = generator.rng.usize(1..=3);
    let outs = generator.rng.usize(1..=3);
    let (name, channels) = if is_transposed {
        ("conv_transpose", vec![group * ins, outs])
    } else {
        ("conv", vec![group * outs, ins])
    };
    let mut shapes = vec![
        [vec![batch, group * ins], generator.sizes(rank, 1, 9)].concat(),
        [channels, generator.sizes(rank, 1, 3)].concat(),
    ];
    let zeros = generator.zero_points(group * outs);
    let has_bias = zeros.is_empty() && generator.rng.bool();
    if has_bias {
        shapes.push(vec![group * outs]);
    }
    let operands: Vec<_> = shapes.iter().map(|shape| generator.tensor(shape)).collect();
    format!(
        "{name}({}, group={group}, zero_points={zeros:?}, {})",
        operands.join(", "),
        generator.window(rank, if is_transposed { -3 } else { 0 })
    )
}

fn pool(generator: &mut OpGenerator) -> String {
    let rank = generator.rng.usize(1..=2);
    let shape = [generator.sizes(2, 1, 2), generator.sizes(rank, 1, 11)].concat();
    let x = generator.tensor(&shape);
    let kernel = generator.sizes(rank, 1, 4);
    let window = generator.window(rank, 0);
    let ceil = generator.rng.bool();
    let operands = format!("{x}, kernel_shape={kernel:?}, {window}, ceil_mode={ceil}");
    if generator.rng.bool() {
        format!("max_pool({operands})")
    } else {
        format!("average_pool({operands}, count_include_pad={})", generator.rng.bool())
    }
}

fn resize(generator: &mut OpGenerator) -> String {
    let shape = generator.sizes(2, 1, 9);
    let mut scales: Vec<f64> = (0..2)
        .map(|_| generator.rng.choice([0.3, 0.5, 0.8, 1.0, 1.1, 1.5, 2.0, 3.0]).unwrap())
        .collect();
    let mut sizes: Vec<_> = shape
        .iter()
        .zip(&scales)
        .map(|(&extent, scale)| (extent as f64 * scale) as usize)
        .collect();
    if generator.rng.bool() {
        (sizes, scales) = (generator.sizes(2, 1, 13), Vec::new());
    }
    format!(
        "resize({}, sizes={sizes:?}, scales={scales:?}, mode='{}', \
         coordinate_transformation_mode='{}', nearest_mode='{}', \
         exclude_outside={}, antialias={})",
        generator.tensor(&shape),
        generator.pick("nearest linear cubic"),
        generator
            .pick("half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric"),
        generator.pick("round_prefer_floor round_prefer_ceil floor ceil"),
        generator.rng.bool(),
        generator.rng.bool(),
    )
}

fn reshape(generator: &mut OpGenerator) -> String {
    let mut factors = generator.sizes(5, 1, 4);
    let [from, to] = [(); 2].map(|()| {
        factors.swap(generator.rng.usize(..5), generator.rng.usize(..5));
        factors
            .chunk_by(|_, _| generator.rng.bool())
            .map(|run| run.iter().product())
            .collect::<Vec<usize>>()
    });
    format!("reshape({}, shape={to:?})", generator.tensor(&from))
}

fn view(generator: &mut OpGenerator) -> String {
    let (shape, axis) = generator.shape();
    let x = generator.tensor(&shape);
    let axes = generator.axes(&shape);
    match generator.rng.u8(..7) {
        0 => format!("identity({x})"),
        1 => format!("transpose({x}, perm={axes:?})"),
        2 => format!("expand({}, shape={shape:?})", generator.broadcast(&shape)),
        3 => format!(
            "cut({x}, axis={axis}, start={}, end={})",
            generator.rng.usize(..2),
            generator.rng.usize(..=shape[axis])
        ),
        _ => {
            let steps: Vec<_> =
                axes.iter().map(|_| generator.rng.choice([1, 1, 2, 3, -1, -2]).unwrap()).collect();
            let starts: Vec<_> =
                steps.iter().map(|&step: &i64| generator.rng.i64(-1..3) * step.signum()).collect();
            let ends: Vec<_> =
                steps.iter().map(|&step| generator.rng.i64(-2..9) * step.signum()).collect();
            format!("slice({x}, starts={starts:?}, ends={ends:?}, axes={axes:?}, steps={steps:?})")
        }
    }
}

fn assembly(generator: &mut OpGenerator) -> String {
    let (mut shape, axis) = generator.shape();
    if generator.rng.bool() {
        let pads: Vec<_> = (0..2 * shape.len())
            .map(|_| generator.rng.usize(..5) * generator.rng.usize(..2))
            .collect();
        let mode = generator.pick("constant constant reflect edge wrap");
        return format!("pad({}, pads={pads:?}, mode='{mode}', value=7)", generator.tensor(&shape));
    }
    let part = |extent: usize| {
        shape[axis] = extent;
        shape.clone()
    };
    let parts: Vec<_> = generator
        .sizes(3, 0, 4)
        .into_iter()
        .map(part)
        .map(|shape| generator.tensor(&shape))
        .collect();
    format!(
        "{}({}, axis={axis})",
        generator.pick("concat concat join"),
        parts[generator.rng.usize(..3)..].join(", ")
    )
}

fn indexing(generator: &mut OpGenerator) -> String {
    let (shape, axis) = generator.shape();
    let shape: Vec<_> = shape.into_iter().map(|extent| extent.max(1)).collect();
    let x = generator.tensor(&shape);
    let rank = generator.rng.usize(..3);
    let depth = generator.rng.usize(1..=shape.len() - axis);
    let rows = generator.sizes(rank, 1, 4);
    let reduction = generator.pick("none add mul max min");
    let mut within: Vec<_> = shape.iter().map(|&extent| generator.rng.usize(1..=extent)).collect();
    within[axis] = generator.rng.usize(1..8);
    match generator.rng.u8(..5) {
        0 => format!("gather({x}, {}, axis={axis})", generator.typed("i64", &rows)),
        1 => format!("gather_elements({x}, {}, axis={axis})", generator.typed("i32", &within)),
        2 => format!(
            "gather_nd({x}, {}, batch_dims={axis})",
            generator.typed("i64", &[&shape[..axis], &rows, &[depth]].concat())
        ),
        3 => {
            let indices = generator.typed("i64", &within);
            let updates = generator.tensor(&within);
            format!(
                "scatter_elements({x}, {indices}, {updates}, axis={axis}, reduction='{reduction}')"
            )
        }
        _ => {
            let indices = generator.typed("i64", &[&rows[..], &[depth]].concat());
            let updates = generator.tensor(&[&rows, &shape[depth..]].concat());
            format!("scatter_nd({x}, {indices}, {updates}, reduction='{reduction}')")
        }
    }
}

fn update_slice(generator: &mut OpGenerator) -> String {
    let shape = generator.sizes(3, 2, 6);
    let axis = generator.rng.usize(..3);
    let mut taken = shape.clone();
    taken[axis] /= 2;
    let x = generator.tensor(&shape);
    let updates = generator.tensor(&taken);
    format!("update_slice({x}, {updates}, starts=[1], ends=[9], axes=[{axis}], steps=[2])")
}

/// Each kind of chain. Few take any type but f32.
fn chain(generator: &mut OpGenerator) -> String {
    generator.dtype = "f32";
    let image = [generator.sizes(1, 1, 2), vec![3], generator.sizes(2, 7, 13)].concat();
    let x = generator.tensor(&image);
    let shift = generator.broadcast(&image);
    let mut window = || {
        let strides = generator.sizes(2, 1, 2);
        format!("strides={strides:?}, pads={:?}", generator.sizes(4, 0, 1))
    };
    let inner = window();
    let outer = window();
    let body = match generator.rng.u8(..6) {
        0 => {
            let w = generator.tensor(&[4, 3, 3, 2]);
            let pool = generator.pick("max_pool average_pool");
            format!("{pool}(relu(conv({x}, {w}, {inner})), kernel_shape=[2, 3], {outer})")
        }
        1 => {
            let w = generator.tensor(&[4, 3, 2, 2]);
            let taps = generator.tensor(&[4, 1, 3, 2]);
            format!("neg(conv(conv({x}, {w}, {inner}), {taps}, group=4, {outer}))")
        }
        2 => format!("conv(exp(add({x}, {shift})), {})", generator.tensor(&[4, 3, 1, 1])),
        3 => {
            format!("matmul(log_softmax(add({x}, {shift})), {})", generator.tensor(&[image[3], 3]))
        }
        kind => {
            let keys = generator.tensor(&[3, image[3], 5]);
            let mask = generator.broadcast(&[image[0], 3, image[2], 5]);
            let values = generator.tensor(&[5, 2]);
            let between = if kind == 4 { "softmax" } else { "relu" };
            format!("matmul({between}(add(matmul({x}, {keys}), {mask})), {values})")
        }
    };
    format!("fused {{ {body} }}")
}

/// The families whose ops are views.
pub(crate) const VIEWS: [Family; 2] = [view, reshape];
/// The family whose ops hold their operands.
pub(crate) const ASSEMBLY: Family = assembly;
/// The families whose ops compute.
pub(crate) const COMPUTATIONS: [Family; 12] = [
    elementwise,
    reduction,
    along,
    matmul,
    conv,
    pool,
    resize,
    indexing,
    |generator| generator.epilogue(matmul),
    |generator| generator.epilogue(conv),
    update_slice,
    chain,
];
