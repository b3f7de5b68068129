//! The ONNX models that the tests read.

/// The model that the README verifies.
pub(crate) const SQUEEZENET: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models/squeezenet1_1.onnx");

fn varint(mut value: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

/// A protobuf field that holds a string or a message.
pub(crate) fn field(number: usize, content: impl AsRef<[u8]>) -> Vec<u8> {
    let content = content.as_ref();
    [&varint(number << 3 | 2), &varint(content.len()), content].concat()
}

/// A protobuf field that holds an integer.
pub(crate) fn integer(number: usize, value: u8) -> Vec<u8> {
    [varint(number << 3), varint(value.into())].concat()
}

/// `y = Mul(x, w)`, where `x` is `f32[rows, 2]`, `rows` is a number or a name, and `w` is an inline
/// weight.
pub(crate) fn scaling(rows: &str, w: [f32; 2]) -> Vec<u8> {
    const FLOAT: u8 = 1;
    let rows = rows.parse().map_or_else(|_| field(2, rows), |rows| integer(1, rows));
    let shape = [field(1, rows), field(1, integer(1, 2))].concat();
    let ty = field(2, field(1, [integer(1, FLOAT), field(2, shape)].concat()));
    let node = [field(1, "x"), field(1, "w"), field(2, "y"), field(4, "Mul")].concat();
    let weight = [
        integer(1, 2),
        integer(2, FLOAT),
        field(8, "w"),
        field(9, w.map(f32::to_le_bytes).concat()),
    ]
    .concat();
    let [input, output] = ["x", "y"].map(|name| [field(1, name), ty.clone()].concat());
    let graph = [field(1, node), field(5, weight), field(11, input), field(12, output)].concat();
    [integer(1, 8), field(7, graph), field(8, integer(2, 17))].concat()
}

/// `y = Reshape(w, shape)`, where `w: f32[2]` and then `shape: i64[2]` lie in the file at
/// `location`.
#[allow(dead_code, reason = "another test crate shares this file")]
pub(crate) fn reshaping(location: &str) -> Vec<u8> {
    let entry = |key: &str, value: &str| field(13, [field(1, key), field(2, value)].concat());
    let tensor = |name: &str, dtype: u8, offset: &str| {
        let place = [entry("location", location), entry("offset", offset), integer(14, 1)].concat();
        field(5, [integer(1, 2), integer(2, dtype), field(8, name), place].concat())
    };
    let node = [field(1, "w"), field(1, "shape"), field(2, "y"), field(4, "Reshape")].concat();
    // Protobuf merges the parts of a message, which keeps each of them short.
    let graph =
        [field(1, node), tensor("w", 1, "0"), tensor("shape", 7, "8"), field(12, field(1, "y"))];
    [integer(1, 8), graph.map(|part| field(7, part)).concat(), field(8, integer(2, 17))].concat()
}
