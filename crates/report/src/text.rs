//! Numbers and tables, as people read them.

pub use tuck_ir::grouped;

/// A count of operations, as in `3.63 GFLOP`.
pub fn arithmetic(flops: u64) -> String {
    for (scale, prefix) in [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")] {
        if flops as f64 >= scale {
            return format!("{:.2} {prefix}FLOP", flops as f64 / scale);
        }
    }
    format!("{flops} FLOP")
}

/// The side of a column that its cells keep to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Justify {
    /// For words.
    Left,
    /// For numbers.
    Right,
}

/// Rows in indented columns, each flush left.
pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    justified_table([Justify::Left; N], rows)
}

/// Rows in indented columns.
pub fn justified_table<const N: usize>(columns: [Justify; N], rows: &[[String; N]]) -> String {
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });

    let mut text = String::new();
    for row in rows {
        let mut line = String::new();
        for (column, cell) in row.iter().enumerate() {
            // `format!` could pad too, but it panics at widths over 65,535.
            let padding = " ".repeat(widths[column] - cell.chars().count());
            line += &match columns[column] {
                Justify::Left => format!("  {cell}{padding}"),
                Justify::Right => format!("  {padding}{cell}"),
            };
        }
        text += line.trim_end();
        text += "\n";
    }
    text
}
