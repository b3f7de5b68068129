//! Leaving the conversions at a model's ports to the caller.
//!
//! Unless it is told otherwise, the converter gives a quantized model float ports: a `QUANTIZE`
//! follows each input, and a `DEQUANTIZE` leads to each output.

use super::{Model, Operator, Subgraph};

impl Model {
    /// Makes the quantized side of each such operator the port, under the port's name.
    pub fn remove_port_conversions(&mut self) {
        let Subgraph { tensors, inputs, outputs, operators } = &mut self.subgraphs[0];
        let mut readers = vec![0; tensors.len()];
        for &index in operators.iter().flat_map(|operator| operator.inputs.iter().flatten()) {
            readers[index] += 1;
        }
        let mut port_counts = vec![0; tensors.len()];
        for &index in inputs.iter().chain(outputs.iter()) {
            port_counts[index] += 1;
        }
        // What the tensors that are ports become.
        let mut replacements: Vec<usize> = (0..tensors.len()).collect();
        let mut is_input = vec![false; tensors.len()];
        inputs.iter().for_each(|&index| is_input[index] = true);

        operators.retain(|operator: &Operator| {
            let (&[Some(from)], &[to]) = (&operator.inputs[..], &operator.outputs[..]) else {
                return true;
            };
            let (port, inner) = match operator.builtin() {
                Some("QUANTIZE") if is_input[from] && readers[from] == 1 => (from, to),
                Some("DEQUANTIZE") if !is_input[to] && readers[to] == 0 => (to, from),
                _ => return true,
            };
            let converts = tensors[inner].is_quantized() && !tensors[port].is_quantized();
            if !converts || port_counts[port] != 1 || port_counts[inner] != 0 {
                return true;
            }
            let [outer, quantized] = tensors.get_disjoint_mut([port, inner]).expect("they differ");
            std::mem::swap(&mut outer.name, &mut quantized.name);
            quantized.open_axes.clone_from(&outer.open_axes);
            quantized.shape.clone_from(&outer.shape);
            port_counts.swap(port, inner);
            replacements[port] = inner;
            false
        });
        for index in inputs.iter_mut().chain(outputs) {
            *index = replacements[*index];
        }
    }
}
