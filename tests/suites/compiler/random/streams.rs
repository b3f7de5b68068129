//! Long graphs that are cut into segments, with every kind of sharing across the cuts.
//!
//! One stream of values runs through the graph. It picks up earlier values again, so that those
//! cross cuts while they are held in concats, viewed, returned or about to be overwritten. The
//! values are integers whose sums wrap, so one wrong element shows at the end of any number of ops.

use std::fmt::Write;

use fastrand::Rng;
use tuck_ir::listed;
use tuck_ops::Oracle;

/// A value is some blocks of this many rows and columns, which is more than a kernel takes at once.
const SIDE: usize = 48;
const MAX_BLOCKS: usize = 4;
/// The most earlier values that wait to be read again.
const MAX_SKIPS: usize = 4;

#[derive(Clone)]
struct Variable {
    name: String,
    blocks: usize,
}

struct Stream {
    rng: Rng,
    body: String,
    count: usize,
    current: Variable,
    skips: Vec<Variable>,
    returned: Vec<String>,
}

pub(super) fn graph(_: &dyn Oracle, seed: u64) -> String {
    let input = |name: &str| Variable { name: name.into(), blocks: 1 };
    let mut stream = Stream {
        rng: Rng::with_seed(seed),
        body: String::new(),
        count: 0,
        current: input("x"),
        skips: vec![input("late")],
        returned: Vec::new(),
    };
    let length = stream.rng.usize(150..300);
    while stream.count < length {
        stream.step();
    }
    while let Some(skip) = stream.skips.pop() {
        stream.add(&skip);
    }
    stream.add_one();

    let ty = format!("i32[{SIDE}, {SIDE}]");
    let outputs = listed(stream.returned.iter().chain([&stream.current.name]));
    let header = format!("graph main(x: {ty}, late: {ty}, w: weight {ty})");
    format!("{header} {{\n  bias = transpose(neg(w))\n{}  return {outputs}\n}}\n", stream.body)
}

impl Stream {
    fn step(&mut self) {
        let before = self.current.clone();
        let rows = before.blocks * SIDE;
        let name = &before.name;
        match self.rng.usize(..40) {
            0..3 if before.blocks == 1 => {
                self.current = self.define(&format!("add({name}, bias)"), 1)
            }
            0..10 => self.add_one(),
            10..18 => {
                let skip = self.take_skip();
                self.add(&skip);
            }
            18..27 => self.concat(),
            27..32 => self.current = self.folded(&before),
            32..37 => {
                let flat = self.define(&format!("reshape({name}, shape=[-1])"), before.blocks);
                let flat = if self.rng.bool() { self.negated(&flat) } else { flat };
                let back = format!("reshape({}, shape=[{rows}, {SIDE}])", flat.name);
                self.current = self.define(&back, before.blocks);
            }
            37 if before.blocks == 1 => {
                self.current = self.define(&format!("transpose({name})"), 1)
            }
            38 if before.blocks > 1 => {
                let slice = format!("slice({name}, starts=[{SIDE}], ends=[{rows}])");
                self.current = self.define(&slice, before.blocks - 1);
                self.skips.push(before.clone());
            }
            _ => {
                self.add_one();
                if before.name.starts_with('v') && !self.returned.contains(name) {
                    self.returned.push(name.clone());
                }
            }
        }
        if self.skips.len() < MAX_SKIPS && self.rng.usize(..3) == 0 {
            self.skips.push(before);
        }
    }

    fn define(&mut self, expression: &str, blocks: usize) -> Variable {
        let name = format!("v{}", self.count);
        self.count += 1;
        writeln!(self.body, "  {name} = {expression}").unwrap();
        Variable { name, blocks }
    }

    /// An earlier value, which may go on waiting for another reader.
    fn take_skip(&mut self) -> Variable {
        if self.skips.is_empty() {
            return self.current.clone();
        }
        let index = self.rng.usize(..self.skips.len());
        if self.rng.bool() { self.skips.swap_remove(index) } else { self.skips[index].clone() }
    }

    fn negated(&mut self, value: &Variable) -> Variable {
        self.define(&format!("neg({})", value.name), value.blocks)
    }

    /// The sum of a value's blocks.
    fn folded(&mut self, value: &Variable) -> Variable {
        let stacked = format!("reshape({}, shape=[{}, {SIDE}, {SIDE}])", value.name, value.blocks);
        self.define(&format!("reduce_sum({stacked}, axes=[0], keepdims=false)"), 1)
    }

    fn add_one(&mut self) {
        self.current = self.define(&format!("add({}, 1)", self.current.name), self.current.blocks);
    }

    fn add(&mut self, skip: &Variable) {
        let mut pair = [self.current.clone(), skip.clone()];
        if pair[0].blocks != pair[1].blocks {
            pair = pair.map(|value| self.folded(&value));
        }
        // The first operand is the one that is overwritten, if it can be.
        self.rng.shuffle(&mut pair);
        let [first, second] = pair;
        self.current = self.define(&format!("add({}, {})", first.name, second.name), first.blocks);
    }

    fn concat(&mut self) {
        let mut pair = [self.current.clone(), self.take_skip()];
        if pair[0].blocks + pair[1].blocks > MAX_BLOCKS {
            return self.add(&pair[1]);
        }
        self.rng.shuffle(&mut pair);
        let [first, second] = pair;
        let concat = format!("concat({}, {}, axis=0)", first.name, second.name);
        self.current = self.define(&concat, first.blocks + second.blocks);
    }
}
