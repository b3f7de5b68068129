//! Models of seeded i8 layers, in the form that the TensorFlow Lite importer gives them.
//!
//! Their sizes lie on both sides of the kernels' vectors and tiles. Their factors keep most results
//! between the bounds, where a wrong sum would show.

use fastrand::Rng;

/// An NHWC shape.
pub(super) type Shape = [usize; 4];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layer {
    Conv,
    Pointwise,
    Depthwise,
    /// A depthwise conv with two filters for each channel.
    Multiplied,
    Dense,
    Add,
    MaxPool,
    AveragePool,
    Mean,
    Sum,
}

/// An NHWC value of the model.
#[derive(Clone)]
pub(super) struct Image {
    pub(super) name: String,
    pub(super) shape: Shape,
}

struct Window {
    taps: [usize; 2],
    strides: [usize; 2],
    dilations: [usize; 2],
    pads: [usize; 4],
}

impl Window {
    const PIXEL: Self = Self { taps: [1, 1], strides: [1, 1], dilations: [1, 1], pads: [0; 4] };

    /// The shape of a result with these channels, unless the window doesn't fit.
    fn over(&self, x: Shape, channels: usize) -> Option<Shape> {
        let positions = |axis: usize| {
            let padded = x[1 + axis] + self.pads[axis] + self.pads[2 + axis];
            let span = (self.taps[axis] - 1) * self.dilations[axis] + 1;
            Some(padded.checked_sub(span)? / self.strides[axis] + 1)
        };
        Some([x[0], positions(0)?, positions(1)?, channels])
    }
}

/// A model that is being written.
pub(super) struct Model {
    rng: Rng,
    pub(super) inputs: Vec<Image>,
    pub(super) outputs: Vec<String>,
    /// The zero point of the next layers' weights.
    pub(super) w_zero: i32,
    lines: Vec<String>,
}

impl Model {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            inputs: Vec::new(),
            outputs: Vec::new(),
            w_zero: 0,
            lines: Vec::new(),
        }
    }

    pub(super) fn text(&self) -> String {
        let inputs: Vec<_> = self
            .inputs
            .iter()
            .map(|input| format!("{}: i8{:?}", input.name, input.shape))
            .collect();
        format!(
            "graph main({}) {{\n  {}\n  return {}\n}}\n",
            inputs.join(", "),
            self.lines.join("\n  "),
            self.outputs.join(", ")
        )
    }

    pub(super) fn input(&mut self, shape: Shape) -> Image {
        let image = Image { name: format!("x{}", self.inputs.len()), shape };
        self.inputs.push(image.clone());
        image
    }

    pub(super) fn odd_input(&mut self) -> Image {
        let shape = [
            self.pick(&[1, 1, 1, 2]),
            self.pick(&[1, 2, 3, 5, 8]),
            self.pick(&[1, 2, 3, 7, 14, 27]),
            self.pick(&[1, 3, 4, 8, 16, 20, 37, 48, 132]),
        ];
        self.input(shape)
    }

    pub(super) fn layer(&mut self, layer: Layer, x: &Image) -> Image {
        let channels = x.shape[3];
        let filters = self.pick(&[1, 3, 4, 8, 17, 32]);
        let (call, shape) = match layer {
            Layer::Conv | Layer::Pointwise => self.conv(layer, x, filters, 1),
            Layer::Depthwise => self.conv(layer, x, channels, channels),
            Layer::Multiplied => self.conv(layer, x, 2 * channels, channels),
            Layer::Dense => self.dense(x, filters),
            Layer::Add => (self.add(x), x.shape),
            Layer::MaxPool => self.pool("max_pool", x),
            Layer::AveragePool => self.pool("average_pool", x),
            Layer::Mean => {
                (format!("rounded_mean({}, axes=[1, 2])", x.name), [x.shape[0], 1, 1, channels])
            }
            Layer::Sum => (self.sum(x), [x.shape[0], 1, 1, channels]),
        };
        let name = format!("y{}", self.lines.len());
        self.lines.push(format!("{name} = {call}"));
        Image { name, shape }
    }

    /// A conv or a depthwise conv of 16-bit activations. The result is the low byte of each element.
    pub(super) fn layer_i16(&mut self, layer: Layer, x: &Image) -> Image {
        let channels = x.shape[3];
        let (filters, depth) = match layer {
            Layer::Depthwise => (channels, 1),
            _ => (self.pick(&[1, 3, 4, 17]), channels),
        };
        let window = if layer == Layer::Pointwise { Window::PIXEL } else { self.window(x, 2) };
        let Window { taps, strides, dilations, pads } = window;
        let w = self.bytes(&[filters, depth, taps[0], taps[1]]);
        let biases = (0..filters).map(|_| self.rng.i32(-900_000..900_000)).collect();
        let multipliers = (0..filters).map(|_| self.multiplier()).collect();
        let shift = -7 - (depth * taps[0] * taps[1]).ilog2().cast_signed() / 2;

        let name = format!("y{}", self.lines.len());
        self.lines.push(format!(
            "{name} = cast(transpose(fixed_conv(transpose(mul(cast({}, to=i16), 255), \
             perm=[0, 3, 1, 2]), {w}, {}, {}, {}, strides={strides:?}, dilations={dilations:?}, \
             pads={pads:?}, group={}, low={}), perm=[0, 2, 3, 1]), to=i8)",
            x.name,
            constant("i64", &[filters], biases),
            constant("i32", &[filters, 1, 1], multipliers),
            constant("i8", &[filters, 1, 1], vec![shift; filters]),
            channels / depth,
            self.rng.choice([-32768, 0]).unwrap()
        ));
        Image { name, shape: window.over(x.shape, filters).unwrap() }
    }

    fn conv(&mut self, layer: Layer, x: &Image, filters: usize, group: usize) -> (String, Shape) {
        let window = if layer == Layer::Pointwise { Window::PIXEL } else { self.window(x, 2) };
        let Window { taps, strides, dilations, pads } = window;
        let depth = x.shape[3] / group;
        let w = self.bytes(&[filters, depth, taps[0], taps[1]]);
        let factors = self.factors(&[filters, 1, 1], depth * taps[0] * taps[1]);
        let w_zero = self.w_zero;
        let call = format!(
            "transpose(fixed_conv(transpose({}, perm=[0, 3, 1, 2]), {w}, {factors}, \
             strides={strides:?}, dilations={dilations:?}, pads={pads:?}, group={group}, \
             w_zero={w_zero}, x_zero={}, {}), perm=[0, 2, 3, 1])",
            x.name,
            self.zero_point(),
            self.bounds()
        );
        (call, window.over(x.shape, filters).unwrap())
    }

    /// Each row of the image is a row of the product.
    fn dense(&mut self, x: &Image, filters: usize) -> (String, Shape) {
        let [images, rows, columns, channels] = x.shape;
        let terms = columns * channels;
        let shape = [images, rows, 1, filters];
        let w_zero = self.w_zero;
        let call = format!(
            "reshape(fixed_matmul(reshape({}, shape=[-1, {terms}]), {}, {}, w_zero={w_zero}, \
             x_zero={}, {}), shape={shape:?})",
            x.name,
            self.bytes(&[terms, filters]),
            self.factors(&[filters], terms),
            self.zero_point(),
            self.bounds()
        );
        (call, shape)
    }

    fn add(&mut self, x: &Image) -> String {
        format!(
            "fixed_add({}, {}, a_zero={}, b_zero={}, a_multiplier=1073741824, a_shift=0, \
             b_multiplier={}, b_shift={}, multiplier={}, shift=-19, {})",
            x.name,
            self.input(x.shape).name,
            self.zero_point(),
            self.zero_point(),
            self.multiplier(),
            self.rng.i32(-3..=0),
            self.multiplier(),
            self.bounds()
        )
    }

    fn pool(&mut self, op: &str, x: &Image) -> (String, Shape) {
        let window = self.window(x, 1);
        let Window { taps, strides, pads, .. } = window;
        let call = format!(
            "transpose({op}(transpose({}, perm=[0, 3, 1, 2]), kernel_shape={taps:?}, \
             strides={strides:?}, pads={pads:?}), perm=[0, 2, 3, 1])",
            x.name
        );
        (call, window.over(x.shape, x.shape[3]).unwrap())
    }

    fn sum(&mut self, x: &Image) -> String {
        format!(
            "fixed_sum({}, axes=[1, 2], x_zero={}, multiplier={}, shift={}, zero=-5)",
            x.name,
            self.rng.i32(-9..=9),
            self.multiplier(),
            1 - (x.shape[1] * x.shape[2]).ilog2().cast_signed()
        )
    }

    fn window(&mut self, x: &Image, most_dilation: usize) -> Window {
        loop {
            let taps = [0; 2].map(|_| self.pick(&[1, 2, 3, 3, 3, 4, 5]));
            let is_padded = self.rng.u8(..4) > 0;
            let window = Window {
                taps,
                strides: [0; 2].map(|_| self.pick(&[1, 1, 1, 2, 3])),
                dilations: [0; 2].map(|_| self.pick(&[1, 1, 1, most_dilation])),
                pads: [0, 1, 0, 1]
                    .map(|axis| if is_padded { self.rng.usize(..taps[axis]) } else { 0 }),
            };
            if window.over(x.shape, 1).is_some() {
                return window;
            }
        }
    }

    /// A bias, a multiplier and a shift for each channel. Some layers have one that shifts left.
    fn factors(&mut self, shape: &[usize], terms: usize) -> String {
        let count = shape[0];
        let biases = (0..count).map(|_| self.rng.i32(-3000..3000)).collect();
        let multipliers = (0..count).map(|_| self.multiplier()).collect();
        let usual = -7 - terms.ilog2().cast_signed() / 2;
        let mut shifts: Vec<_> = (0..count).map(|_| usual + self.rng.i32(-1..=1)).collect();
        if self.rng.u8(..4) == 0 {
            shifts[self.rng.usize(..count)] = self.pick(&[-31, -1, 0, 1]);
        }
        [
            constant("i32", &[count], biases),
            constant("i32", shape, multipliers),
            constant("i8", shape, shifts),
        ]
        .join(", ")
    }

    fn bytes(&mut self, shape: &[usize]) -> String {
        let count = shape.iter().product();
        constant("i8", shape, (0..count).map(|_| self.rng.i32(-128..=127)).collect())
    }

    fn bounds(&mut self) -> String {
        let zero = self.pick(&[-128, -128, -17, 0, 23]);
        let low = self.pick(&[-128, -128, zero, (zero - 40).max(-128)]);
        format!("zero={zero}, low={low}, high={}", self.pick(&[127, 127, 90]))
    }

    fn zero_point(&mut self) -> i32 {
        self.pick(&[-128, -128, -3, 0, 83, 127])
    }

    fn multiplier(&mut self) -> i32 {
        self.rng.i32(1 << 30..)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }
}

fn constant(dtype: &str, shape: &[usize], elements: Vec<i32>) -> String {
    let elements: Vec<_> = elements.into_iter().map(|element| element.to_string()).collect();
    format!("{dtype}{shape:?} {{{}}}", elements.join(", "))
}
