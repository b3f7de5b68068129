//! Counts the instructions that some ops take in each instruction set, under QEMU.
//!
//! `.ci/arm count` builds and runs it, with the plugin `counter.c`. A count is no time: it knows
//! nothing of caches or latencies.

use tuck_ir::{DType, Scalar, Type, Variant, View, syntax};
use tuck_kernels::{Machine, Place, Simd};
use tuck_ops::{Library, Oracle, Uncached, elaborate};

/// One op to count.
struct Work {
    title: &'static str,
    parameters: &'static str,
    expression: &'static str,
}

const WORK: &[Work] = &[
    Work {
        title: "Matmul, 128 × 384 by 384 × 384",
        parameters: "a: f32[128, 384], b: f32[384, 384]",
        expression: "matmul(a, b)",
    },
    Work {
        title: "Matmul, 1 × 576 by 576 × 1536",
        parameters: "a: f32[1, 576], b: f32[576, 1536]",
        expression: "matmul(a, b)",
    },
    Work {
        title: "Convolution, 3 × 3, 64 channels at 28 × 28, by Winograd's method",
        parameters: "x: f32[1, 64, 28, 28], w: f32[64, 64, 3, 3], b: f32[64]",
        expression: "fused { relu(conv(x, w, b, pads=[1, 1, 1, 1])) }",
    },
    Work {
        title: "The same at stride 2, unfolded",
        parameters: "x: f32[1, 64, 28, 28], w: f32[64, 64, 3, 3], b: f32[64]",
        expression: "fused { relu(conv(x, w, b, pads=[1, 1, 1, 1], strides=[2, 2])) }",
    },
    Work {
        title: "Convolution, 1 × 1, 160 to 960 channels at 7 × 7",
        parameters: "x: f32[1, 160, 7, 7], w: f32[960, 160, 1, 1], b: f32[960]",
        expression: "fused { relu(conv(x, w, b)) }",
    },
    Work {
        title: "Depthwise, 3 × 3, 144 channels at 56 × 56",
        parameters: "x: f32[1, 144, 56, 56], w: f32[144, 1, 3, 3]",
        expression: "conv(x, w, group=144, pads=[1, 1, 1, 1])",
    },
    Work {
        title: "The same at stride 2",
        parameters: "x: f32[1, 144, 56, 56], w: f32[144, 1, 3, 3]",
        expression: "conv(x, w, group=144, pads=[1, 1, 1, 1], strides=[2, 2])",
    },
    Work {
        title: "Depthwise, 3 × 3, 960 channels at 7 × 7",
        parameters: "x: f32[1, 960, 7, 7], w: f32[960, 1, 3, 3]",
        expression: "conv(x, w, group=960, pads=[1, 1, 1, 1])",
    },
    Work {
        title: "Max pool, 3 × 3 at stride 2, 64 channels at 56 × 56",
        parameters: "x: f32[1, 64, 56, 56]",
        expression: "max_pool(x, kernel_shape=[3, 3], pads=[1, 1, 1, 1], strides=[2, 2])",
    },
    Work {
        title: "int8 matmul, 128 × 384 by 384 × 384",
        parameters: "a: u8[128, 384], b: i8[384, 384]",
        expression: "matmul(a, b, zero_points=[3, 0])",
    },
    Work {
        title: "int8 matmul, 1 × 576 by 576 × 1536",
        parameters: "a: u8[1, 576], b: i8[576, 1536]",
        expression: "matmul(a, b, zero_points=[3, 0])",
    },
    Work {
        title: "int8 convolution, 3 × 3, 64 channels at 28 × 28, requantised",
        parameters: "x: u8[1, 64, 28, 28], w: i8[64, 64, 3, 3]",
        expression: "fused { cast(round(mul(cast(\
            conv(x, w, pads=[1, 1, 1, 1], zero_points=[3, 0]), to=f32), 0.01)), to=u8) }",
    },
    Work {
        title: "int8 depthwise, 3 × 3, 144 channels at 56 × 56, requantised",
        parameters: "x: u8[1, 144, 56, 56], w: i8[144, 1, 3, 3]",
        expression: "fused { cast(round(mul(cast(\
            conv(x, w, group=144, pads=[1, 1, 1, 1], zero_points=[3, 0]), to=f32), 0.01)), to=u8) }",
    },
    Work {
        title: "4-bit matmul, 1 × 576 by 576 × 1536, in blocks of 32",
        parameters: "x: f32[1, 576], w: u8[1536, 288], s: f32[1536, 18]",
        expression: "block_matmul(x, w, s, bits=4, block_size=32, zero_point=8)",
    },
    Work {
        title: "The same with 32 rows",
        parameters: "x: f32[32, 576], w: u8[1536, 288], s: f32[1536, 18]",
        expression: "block_matmul(x, w, s, bits=4, block_size=32, zero_point=8)",
    },
    Work {
        title: "f16 matmul, 1 × 576 by 576 × 1536",
        parameters: "a: f16[1, 576], b: f16[576, 1536]",
        expression: "matmul(a, b)",
    },
    Work {
        title: "Add and ReLU, 128 × 384",
        parameters: "a: f32[128, 384], b: f32[128, 384]",
        expression: "fused { relu(add(a, b)) }",
    },
    Work {
        title: "A bias on rows of 49, 960 rows",
        parameters: "a: f32[960, 49], b: f32[960, 1]",
        expression: "add(a, b)",
    },
    Work { title: "`erf`, 128 × 384", parameters: "x: f32[128, 384]", expression: "erf(x)" },
    Work { title: "`exp`, 128 × 384", parameters: "x: f32[128, 384]", expression: "exp(x)" },
    Work {
        title: "The greatest of each row, 128 × 384",
        parameters: "x: f32[128, 384]",
        expression: "reduce(x, by='max', axes=[1])",
    },
    Work {
        title: "A cast to f16, 128 × 384",
        parameters: "x: f32[128, 384]",
        expression: "cast(x, to=f16)",
    },
];

fn main() {
    let Ok(counter) = std::env::var("TUCK_INSTRUCTIONS") else {
        println!("Nothing was counted: this benchmark runs under QEMU, by `.ci/arm count`.");
        return;
    };
    let library = Library::new([]).unwrap();
    let sets = Simd::available();

    let titles: String = sets.iter().map(|simd| format!(" {simd:?} |")).collect();
    println!("| Work |{titles}\n|---|{}", "--:|".repeat(sets.len()));
    for work in WORK {
        let counts = count(work, &library, &sets, &counter);
        let mut line = format!("| {} | {} |", work.title, counts[0] / 1000);
        for &count in &counts[1..] {
            line += &format!(" {} ({:.2}x) |", count / 1000, count as f64 / counts[0] as f64);
        }
        println!("{line}");
    }
}

/// The instructions of one run in each instruction set.
fn count(work: &Work, library: &Library, sets: &[Simd], counter: &str) -> Vec<u64> {
    let Work { parameters, expression, .. } = work;
    let file = "work.tuck".into();
    let text = format!("graph main({parameters}) {{\ny = {expression}\nreturn y\n}}");
    let (units, errors) = syntax::parse_file(&file, &text);
    assert_eq!(errors, [], "{text}");
    let oracle = Uncached(library);
    let graph = elaborate(&oracle, &file, &units).unwrap().graph;
    let meaning = oracle.meaning(&graph, graph.outputs[0].value).unwrap();

    let operands: Vec<Place> = meaning.operands.iter().map(filled_place).collect();
    let result = filled_place(&meaning.result);
    let count_in = |&simd: &Simd| {
        let mut machine = Machine::new(simd, 1).unwrap().with_rounding(true);
        let task = machine.prepare(&meaning, &Variant::Fresh, &operands, &result).unwrap();

        // Reading the counter takes instructions too, so one reading is counted alone.
        let first = instructions_so_far(counter);
        let start = instructions_so_far(counter);
        // SAFETY: each place has memory of its own, which is never freed.
        unsafe { machine.run(&task) }.unwrap();
        let end = instructions_so_far(counter);
        (end - start) - (start - first)
    };
    sets.iter().map(count_in).collect()
}

/// Dense elements that are all 1. Only NaN and the like would change a count.
fn filled_place(ty: &Type) -> Place {
    let width = ty.dtype.bytes();
    let mut one = [0; 8];
    // SAFETY: no element has more than eight bytes.
    unsafe { place_at(&mut one, ty.dtype, &[]).set(0, Scalar::Int(1)) };
    place_at(one[..width].repeat(ty.elements()).leak(), ty.dtype, &ty.shape)
}

fn place_at(bytes: &mut [u8], dtype: DType, shape: &[usize]) -> Place {
    Place::new(bytes.as_mut_ptr(), dtype, View::dense(shape))
}

fn instructions_so_far(counter: &str) -> u64 {
    // The plugin writes the file at this system call.
    std::thread::yield_now();
    std::fs::read_to_string(counter).unwrap().parse().unwrap()
}
