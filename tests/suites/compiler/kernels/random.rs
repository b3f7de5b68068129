//! Random mixes of kernels and tuck's own ops, whose C is compared with their bodies.
//!
//! `TUCK_KERNELS=N` tries N graphs, and `A..B` those seeds.

use fastrand::Rng;

use super::with_board;

/// An NHWC image of the graph so far.
#[derive(Clone)]
struct Image {
    name: String,
    shape: [usize; 4],
}

struct Draft {
    rng: Rng,
    parameters: Vec<String>,
    lines: String,
    images: Vec<Image>,
}

impl Draft {
    fn add_layer(&mut self) {
        let newest = self.images.len() - 1;
        let Image { name: x, mut shape } = self.images[newest].clone();
        // Most kernels agree on their padding, so that buffers are shared and not just copied.
        let lanes = [4, 4, 4, 1, 1, 8][self.rng.usize(..6)];
        let same_shape: Vec<&Image> = self.images.iter().filter(|it| it.shape == shape).collect();
        let other = same_shape[self.rng.usize(..same_shape.len())].name.clone();

        let expression = match self.rng.usize(..11) {
            0..4 => self.conv(&x, &mut shape, lanes),
            4 | 5 => format!("board_add({x}, {other}, lanes={lanes})"),
            6 => format!("board_planar_negate({x})"),
            7 => format!("tanh(board_softmax({x}))"),
            8 => {
                shape[3] *= 2;
                format!("concat({x}, sin({other}), axis=3)")
            }
            9 if shape[3] > 1 => {
                shape[3] -= 1;
                let start = self.rng.usize(..2);
                format!("slice({x}, starts=[{start}], ends=[{}], axes=[3])", start + shape[3])
            }
            _ => {
                shape.swap(1, 2);
                format!("transpose({x}, perm=[0, 2, 1, 3])")
            }
        };
        let name = format!("v{newest}");
        self.lines += &format!("  {name} = {expression}\n");
        self.images.push(Image { name, shape });
    }

    fn conv(&mut self, x: &str, shape: &mut [usize; 4], lanes: usize) -> String {
        let taps = [1, 3][self.rng.usize(..2)];
        let stride = if shape[1].min(shape[2]) > 12 { self.rng.usize(1..3) } else { 1 };
        let filters = if self.rng.bool() { shape[3].min(16) } else { self.rng.usize(1..17) };
        let w = format!("w{}", self.parameters.len());
        self.parameters.push(format!("{w}: weight f32[{filters}, {taps}, {taps}, {}]", shape[3]));

        *shape = [shape[0], shape[1].div_ceil(stride), shape[2].div_ceil(stride), filters];
        let border = [taps / 2; 4];
        format!(
            "board_conv({x}, {w}, border={border:?}, strides=[{stride}, {stride}], lanes={lanes})"
        )
    }
}

fn graph(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let shape = [[1, 1, 2][rng.usize(..3)], rng.usize(10..26), rng.usize(10..20), rng.usize(1..6)];
    let mut draft = Draft {
        rng,
        parameters: vec![format!("x: f32{shape:?}")],
        lines: String::new(),
        images: vec![Image { name: "x".into(), shape }],
    };
    for _ in 0..7 {
        draft.add_layer();
    }
    let also = if draft.rng.bool() { ", v2" } else { "" };
    format!(
        "graph main({}) {{\n{}  return v6{also}\n}}\n",
        draft.parameters.join(", "),
        draft.lines
    )
}

#[test]
fn the_c_of_random_graphs_agrees_with_their_bodies() {
    for seed in crate::seeds("TUCK_KERNELS", 6) {
        let graph = graph(seed);
        println!("seed {seed}:\n{graph}");
        let folder = with_board(&graph);
        folder.succeeds("verify a.tuck --target board.yaml --c");
        folder.succeeds(
            "verify a.tuck --target board.yaml --c --pipeline smallest --set fit.max_pieces=6",
        );
    }
}
