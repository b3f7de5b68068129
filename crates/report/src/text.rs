//! Numbers and tables, as people read them.

pub use tuck_ir::grouped;

/// A count of operations, as in `3.63 GFLOP`.
pub fn arithmetic(flops: u64) -> String {
    let unit = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|unit| flops as f64 >= unit.0);
    unit.map_or(format!("{flops} FLOP"), |(scale, prefix)| {
        format!("{:.2} {prefix}FLOP", flops as f64 / scale)
    })
}

/// Rows in indented columns. `sides` has a `>` for each column that is aligned to the right.
pub fn table<const N: usize>(sides: &str, rows: &[[String; N]]) -> String {
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let cell = |(column, text): (usize, &String)| {
        let padding = " ".repeat(widths[column] - text.chars().count());
        if sides.as_bytes().get(column) == Some(&b'>') {
            format!("  {padding}{text}")
        } else {
            format!("  {text}{padding}")
        }
    };
    let line = |row: &[String; N]| {
        row.iter().enumerate().map(cell).collect::<String>().trim_end().to_string() + "\n"
    };
    rows.iter().map(line).collect()
}
