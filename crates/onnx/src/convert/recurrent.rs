//! Recurrent layers, unrolled. Each step multiplies its own input, so no gate is held for the whole
//! sequence. The gates and the state of an f16 layer are f32.

use tuck_ir::{Attr, DType, Name, Scalar, Type, Value};
use tuck_ops::Checked;

use super::dynamic::QuantizedCell;
use crate::call::{Call, unsupported};
use crate::{malformed, steps};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cell {
    Plain,
    Gru,
    Lstm,
}

impl Cell {
    fn gates(self) -> usize {
        match self {
            Self::Plain => 1,
            Self::Gru => 3,
            Self::Lstm => 4,
        }
    }

    fn default_activations(self) -> &'static [&'static str] {
        match self {
            Self::Plain => &["tanh"],
            Self::Gru => &["sigmoid", "tanh"],
            Self::Lstm => &["sigmoid", "tanh", "tanh"],
        }
    }
}

/// An activation under its name in lower case, with those parameters that the node gives it.
struct Activation {
    name: String,
    alpha: Option<Scalar>,
    beta: Option<Scalar>,
}

impl Activation {
    /// The node's activations, for one direction after the other. Each takes the next parameters
    /// that it has use for.
    fn all(call: &mut Call, cell: Cell, directions: usize) -> Checked<Vec<Self>> {
        let defaults = cell.default_activations().repeat(directions);
        let mut names = call
            .texts("activations")?
            .unwrap_or_else(|| defaults.iter().map(|&it| Name::from(it)).collect());
        // The default of `RNN` has two, whatever the direction.
        if cell == Cell::Plain && names.len() == 2 {
            names.truncate(directions);
        }
        if names.len() != defaults.len() {
            return Err(malformed(format!("`activations` needs {} entries", defaults.len())));
        }
        let mut alphas = call.numbers("activation_alpha")?.unwrap_or_default().into_iter();
        let mut betas = call.numbers("activation_beta")?.unwrap_or_default().into_iter();
        let activation = |name: &Name| {
            let name = name.to_lowercase();
            let has_beta = ["affine", "scaledtanh", "hardsigmoid"].contains(&&*name);
            let has_alpha = has_beta || ["leakyrelu", "thresholdedrelu", "elu"].contains(&&*name);
            let (alpha, beta) = (has_alpha.then(|| alphas.next()), has_beta.then(|| betas.next()));
            Self { name, alpha: alpha.flatten(), beta: beta.flatten() }
        };
        Ok(names.iter().map(activation).collect())
    }

    fn apply(&self, call: &mut Call, x: Value) -> Checked<Value> {
        let op = match (&*self.name, self.alpha.zip(self.beta)) {
            ("affine", Some((alpha, beta))) => {
                let scaled = call.op_by("mul", x, alpha)?;
                return call.op_by("add", scaled, beta);
            }
            ("scaledtanh", Some((alpha, beta))) => {
                let scaled = call.op_by("mul", x, beta)?;
                let squashed = call.op("tanh", &[scaled])?;
                return call.op_by("mul", squashed, alpha);
            }
            ("affine" | "scaledtanh", None) => {
                return Err(malformed(format!("`{}` needs an alpha and a beta", self.name)));
            }
            ("hardsigmoid", _) => "hard_sigmoid",
            ("leakyrelu", _) => "leaky_relu",
            ("thresholdedrelu", _) => "thresholded_relu",
            (same @ ("elu" | "relu" | "sigmoid" | "softplus" | "softsign" | "tanh"), _) => same,
            (other, _) => return Err(unsupported(format_args!("the activation `{other}`"))),
        };
        let given = [("alpha", self.alpha), ("beta", self.beta)];
        call.builder.call(
            op,
            &[x],
            given.into_iter().filter_map(|(name, value)| Some((name, Attr::from(value?)))),
        )
    }
}

/// One gate's share of a direction's weights.
///
/// Each gate is a product of its own. A state that was a part of one wider product would keep that
/// buffer, and so could not be written straight into the stack of all the steps.
struct Gate {
    /// For the input, and for the hidden state.
    matrices: [Value; 2],
    biases: Option<[Value; 2]>,
    peephole: Option<Value>,
    /// What the matrices stand for, if they are integers.
    quantized: Option<QuantizedCell>,
}

impl Gate {
    /// The gate at `index`, from the weights of all the gates.
    fn new(
        call: &mut Call,
        index: usize,
        [w, r]: [Value; 2],
        bias: Option<Value>,
        peepholes: Option<Value>,
        quantized: Option<QuantizedCell>,
    ) -> Checked<Self> {
        let (rows, hidden) = (call.ty(r).shape[0], call.ty(r).shape[1]);
        let mut own = |all: Value, skipped: usize| {
            steps::part(
                call.builder,
                all,
                0,
                skipped + index * hidden..skipped + (index + 1) * hidden,
            )
        };
        let biases = bias.map(|bias| Checked::Ok([own(bias, 0)?, own(bias, rows)?])).transpose()?;
        let peephole = peepholes.filter(|_| index < 3).map(|all| own(all, 0)).transpose()?;
        let (w, r) = (own(w, 0)?, own(r, 0)?);
        Ok(Self {
            matrices: [call.op("transpose", &[w])?, call.op("transpose", &[r])?],
            biases,
            peephole,
            quantized,
        })
    }

    /// What the input (side 0) or the hidden state (side 1) adds.
    fn side(&self, call: &mut Call, side: usize, value: Value) -> Checked<Value> {
        let product = match self.quantized {
            Some(quantized) => quantized.product(call, side, value, self.matrices[side])?,
            None => call.wide_matmul([value, self.matrices[side]])?,
        };
        self.biases.map_or(Ok(product), |biases| call.op("add", &[product, biases[side]]))
    }

    fn sum(&self, call: &mut Call, x: Value, h: Value) -> Checked<Value> {
        let sides = [self.side(call, 0, x)?, self.side(call, 1, h)?];
        call.op("add", &sides)
    }
}

/// One direction of a layer.
struct Layer<'a> {
    gates: Vec<Gate>,
    activations: &'a [Activation],
    clip: Option<Scalar>,
    /// `input_forget` of an LSTM, or `linear_before_reset` of a GRU.
    is_variant: bool,
}

impl Layer<'_> {
    fn activate(&self, call: &mut Call, which: usize, mut x: Value) -> Checked<Value> {
        if let Some(bound) = self.clip {
            x = call.op_by("max", x, Scalar::Float(-bound.as_f64()))?;
            x = call.op_by("min", x, bound)?;
        }
        self.activations[which].apply(call, x)
    }

    /// A gate under the first activation. Its peephole sees the last of the state.
    fn open(&self, call: &mut Call, gate: usize, x: Value, state: &[Value]) -> Checked<Value> {
        let mut sum = self.gates[gate].sum(call, x, state[0])?;
        if let Some(peephole) = self.gates[gate].peephole {
            let seen = call.op("mul", &[state[state.len() - 1], peephole])?;
            sum = call.op("add", &[sum, seen])?;
        }
        self.activate(call, 0, sum)
    }

    /// The next hidden state, and for an LSTM the next cell.
    fn step(&self, call: &mut Call, cell: Cell, x: Value, state: &[Value]) -> Checked<Vec<Value>> {
        match cell {
            Cell::Plain => Ok(vec![self.open(call, 0, x, state)?]),
            Cell::Gru => Ok(vec![self.gru(call, x, state[0])?]),
            Cell::Lstm => self.lstm(call, x, state),
        }
    }

    /// The gates are the update, the reset and the candidate.
    fn gru(&self, call: &mut Call, x: Value, h: Value) -> Checked<Value> {
        let (reset, candidate) = (self.open(call, 1, x, &[h])?, &self.gates[2]);
        let sum = if self.is_variant {
            let linear = candidate.side(call, 1, h)?;
            let sides = [call.op("mul", &[reset, linear])?, candidate.side(call, 0, x)?];
            call.op("add", &sides)?
        } else {
            let kept = call.op("mul", &[reset, h])?;
            candidate.sum(call, x, kept)?
        };
        let (candidate, update) = (self.activate(call, 1, sum)?, self.open(call, 0, x, &[h])?);
        let rest = complement(call, update)?;
        blend(call, [rest, candidate], [update, h])
    }

    /// The gates are the input, the output, the forget gate and the candidate.
    fn lstm(&self, call: &mut Call, x: Value, state: &[Value]) -> Checked<Vec<Value>> {
        let (input, candidate) =
            (self.open(call, 0, x, state)?, self.gates[3].sum(call, x, state[0])?);
        let candidate = self.activate(call, 1, candidate)?;
        let forget =
            if self.is_variant { complement(call, input)? } else { self.open(call, 2, x, state)? };
        let c = blend(call, [forget, state[1]], [input, candidate])?;
        // `clip` bounds the gates' sums, and not the cell.
        let factors = [self.open(call, 1, x, &[state[0], c])?, self.activations[2].apply(call, c)?];
        Ok(vec![call.op("mul", &factors)?, c])
    }
}

fn complement(call: &mut Call, x: Value) -> Checked<Value> {
    let one = call.scalar(call.ty(x).dtype, Scalar::Int(1))?;
    call.op("sub", &[one, x])
}

/// The sum of two products.
fn blend(call: &mut Call, first: [Value; 2], second: [Value; 2]) -> Checked<Value> {
    let products = [call.op("mul", &first)?, call.op("mul", &second)?];
    call.op("add", &products)
}

/// Whether each sample's sequence reaches this step.
fn is_running(call: &mut Call, lengths: Value, step: usize) -> Checked<Value> {
    call.op_by("greater", lengths, Scalar::Int(step as i128))
}

/// The results are the hidden state of every step, then the last hidden state, and for an LSTM the
/// last cell.
pub(super) fn unroll(
    call: &mut Call,
    cell: Cell,
    quantized: Option<QuantizedCell>,
) -> Checked<Value> {
    let backwards: &[bool] = match call.text("direction")?.as_deref() {
        None | Some("forward") => &[false],
        Some("reverse") => &[true],
        Some("bidirectional") => &[false, true],
        Some(other) => return Err(malformed(format!("`direction` can't be {other}"))),
    };
    // The batch comes first with this, which moves the axes of time and of direction on by one.
    let time = usize::from(call.flag("layout")?);
    let (x, directions) = (call.input(0)?, backwards.len());
    let (ty, recurrence) = (call.ty(x), call.input_type(2)?);
    let (&[_, _, features], &[_, _, hidden]) = (&*ty.shape, &*recurrence.shape) else {
        return Err(malformed("its input and its weights need three axes"));
    };
    if call.int("hidden_size")?.is_some_and(|size| size != hidden as i64) {
        return Err(malformed(format!("`hidden_size` is not that of the weights, {recurrence}")));
    }
    let (count, batch, rows) =
        (steps::bounded(ty.shape[time])?, ty.shape[1 - time], cell.gates() * hidden);
    let (Some(w), Some(r)) = (
        call.shaped(1, &[directions, rows, features])?,
        call.shaped(2, &[directions, rows, hidden])?,
    ) else {
        return Err(malformed("its weights are left out"));
    };
    let (bias, peepholes) =
        (call.shaped(3, &[directions, 2 * rows])?, call.shaped(7, &[directions, 3 * hidden])?);
    let bias = bias.map(|bias| call.widened(bias)).transpose()?;
    let peepholes = peepholes.map(|peepholes| call.widened(peepholes)).transpose()?;
    let lengths =
        call.shaped(4, &[batch])?.map(|lengths| call.reshape(lengths, &[batch, 1])).transpose()?;
    let state_shape =
        if time == 0 { [directions, batch, hidden] } else { [batch, directions, hidden] };
    let inputs = if cell == Cell::Lstm { 5..7 } else { 5..6 };
    let initial =
        inputs.map(|index| call.shaped(index, &state_shape)).collect::<Checked<Vec<_>>>()?;
    let (activations, clip) = (Activation::all(call, cell, directions)?, call.number("clip")?);
    let is_variant = call.flag("input_forget")? || call.flag("linear_before_reset")?;
    // This only says whether the first output may be left out.
    call.ignore(&["output_sequence"]);

    let each = ty.with_shape([batch, hidden]);
    let zeros = steps::zeros(call.builder, &each)?;
    let (mut sequences, mut lasts) = (Vec::new(), vec![Vec::new(); initial.len()]);
    for (direction, activations) in activations.chunks(activations.len() / directions).enumerate() {
        let mut own = |all: Value| steps::pick(call.builder, all, 0, direction);
        let (w, r, bias, peepholes) =
            (own(w)?, own(r)?, bias.map(&mut own).transpose()?, peepholes.map(own).transpose()?);
        let gates = (0..cell.gates()).map(|index| {
            let own = quantized.map(|all| all.gate(call, direction, index, hidden)).transpose()?;
            Gate::new(call, index, [w, r], bias, peepholes, own)
        });
        let layer = Layer { gates: gates.collect::<Checked<_>>()?, activations, clip, is_variant };
        let start = |all: &Option<Value>| {
            all.map_or(Ok(zeros), |all| steps::pick(call.builder, all, time, direction))
        };
        let state = initial.iter().map(start).collect::<Checked<Vec<_>>>()?;
        let state = state.into_iter().map(|value| call.widened(value));
        let mut state = state.collect::<Checked<Vec<_>>>()?;
        let mut outputs = vec![zeros; count];
        for step in
            (0..count).map(|step| if backwards[direction] { count - 1 - step } else { step })
        {
            let input = steps::pick(call.builder, x, time, step)?;
            let mut next = layer.step(call, cell, input, &state)?;
            outputs[step] = call.cast(next[0], ty.dtype)?;
            if let Some(lengths) = lengths {
                let is_running = is_running(call, lengths, step)?;
                outputs[step] = call.op("where", &[is_running, outputs[step], zeros])?;
                for (new, &old) in next.iter_mut().zip(&state) {
                    *new = call.op("where", &[is_running, *new, old])?;
                }
            }
            state = next;
        }
        sequences.push(steps::stack(call.builder, &outputs, &each, time)?);
        for (last, value) in lasts.iter_mut().zip(state) {
            let mut value = call.cast(value, ty.dtype)?;
            // An empty sequence ends in zeros, whatever it started from.
            if let Some(lengths) = lengths {
                let has_run = is_running(call, lengths, 0)?;
                value = call.op("where", &[has_run, value, zeros])?;
            }
            last.push(value);
        }
    }
    let mut results =
        vec![steps::stack(call.builder, &sequences, &call.ty(sequences[0]), time + 1)?];
    for last in lasts {
        results.push(steps::stack(call.builder, &last, &each, time)?);
    }
    Ok(call.together(results))
}

/// The results are the attended values, the last state, and the state after each step.
///
/// Every operand gets the axes `[batch, key heads, value heads of each, rows, columns]`, so that
/// shared heads broadcast.
pub(super) fn linear_attention(call: &mut Call) -> Checked<Value> {
    // A hint for kernels.
    call.ignore(&["chunk_size"]);
    let mut heads = |name: &str| {
        let count =
            usize::try_from(call.int(name)?.unwrap_or(0)).ok().filter(|&count| count <= 1 << 20);
        count.ok_or_else(|| malformed(format!("`{name}` is out of range")))
    };
    let (queries, keys, values) =
        (heads("q_num_heads")?, heads("kv_num_heads")?, heads("v_num_heads")?);
    let is_shared = |heads: usize| heads > 0 && keys > 0 && heads.is_multiple_of(keys);
    let values = if values == 0 { keys } else { values };
    let (q, v) = (call.input_type(0)?, call.input_type(2)?);
    let (&[batch, count, q_width], &[_, _, v_width]) = (&*q.shape, &*v.shape) else {
        return Err(malformed("its queries and values need three axes"));
    };
    if !is_shared(queries) || !is_shared(values) || queries.min(values) != keys {
        return Err(malformed(
            "the keys' heads must divide those of either the queries or the values",
        ));
    }
    let (d_k, d_v, repeats) = (q_width / queries, v_width / values, values / keys);
    let wanted = match call.text("update_rule")?.as_deref() {
        Some("linear") => (false, false),
        Some("gated") => (true, false),
        Some("delta") => (false, true),
        None | Some("gated_delta") => (true, true),
        Some(other) => return Err(malformed(format!("`update_rule` can't be {other}"))),
    };
    if wanted != (call.peek(4).is_some(), call.peek(5).is_some()) {
        return Err(malformed(
            "`decay` and `beta` must be given just where `update_rule` uses them",
        ));
    }
    let scale = call.number("scale")?.filter(|scale| scale.as_f64() != 0.0);
    let scale = scale.unwrap_or(Scalar::Float((d_k as f64).sqrt().recip()));
    let has_width = |index: usize, width: usize| {
        call.input_type(index).is_ok_and(|ty| ty.shape.last() == Some(&width))
    };
    let decay_axes = [keys, repeats, if has_width(4, values) { 1 } else { d_k }, 1];
    let beta_axes = if has_width(5, 1) { [1; 4] } else { [keys, repeats, 1, 1] };
    let mut operand = |index: usize, axes: [usize; 4]| {
        let width = axes.into_iter().fold(1, usize::saturating_mul);
        let Some(x) = call.shaped(index, &[batch, count, width])? else { return Ok(None) };
        call.reshape(x, &[&[batch, count], &axes[..]].concat()).map(Some)
    };
    let (decay, beta) = (operand(4, decay_axes)?, operand(5, beta_axes)?);
    let (Some(q_all), Some(k_all), Some(v_all)) = (
        operand(0, [keys, 1, queries / keys, d_k])?,
        operand(1, [keys, 1, 1, d_k])?,
        operand(2, [keys, repeats, 1, d_v])?,
    ) else {
        return Err(malformed("its keys are left out"));
    };
    let past = call.shaped(3, &[batch, values, d_k, d_v])?;
    let kept =
        Type::new(past.map_or(q.dtype, |past| call.ty(past).dtype), [batch, values, d_k, d_v]);
    let past = past.map_or_else(|| steps::zeros(call.builder, &kept), Ok)?;
    let each = q.with_shape([batch, queries.max(values) * d_v]);

    let convert = |call: &mut Call, x: Value, ty: &Type| {
        let x = call.reshape(x, &ty.shape)?;
        call.cast(x, ty.dtype)
    };
    let mut state = convert(call, past, &Type::new(DType::F32, [batch, keys, repeats, d_k, d_v]))?;
    let (mut outputs, mut states) = (Vec::new(), Vec::new());
    for step in 0..steps::bounded(count)? {
        let at = |call: &mut Call, all: Value| {
            let own = steps::pick(call.builder, all, 1, step)?;
            call.cast(own, DType::F32)
        };
        let (q, k, mut v) = (at(call, q_all)?, at(call, k_all)?, at(call, v_all)?);
        if let Some(decay) = decay {
            let decay = at(call, decay)?;
            let factor = call.op("exp", &[decay])?;
            state = call.op("mul", &[state, factor])?;
        }
        if let Some(beta) = beta {
            let (rate, recalled) = (at(call, beta)?, call.op("matmul", &[k, state])?);
            let error = call.op("sub", &[v, recalled])?;
            v = call.op("mul", &[error, rate])?;
        }
        let column = call.reshape(k, &[batch, keys, 1, d_k, 1])?;
        let outer = call.op("mul", &[column, v])?;
        state = call.op("add", &[state, outer])?;
        let read = call.op("matmul", &[q, state])?;
        let scaled = call.op_by("mul", read, scale)?;
        outputs.push(convert(call, scaled, &each)?);
        states.push(convert(call, state, &kept)?);
    }
    let (outputs, last) =
        (steps::stack(call.builder, &outputs, &each, 1)?, *states.last().unwrap_or(&past));
    let states = steps::stack(call.builder, &states, &kept, 1)?;
    Ok(call.together(vec![outputs, last, states]))
}
