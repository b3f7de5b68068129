//! Writing Markdown.

/// A text on one line.
pub(crate) fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A table after a blank line, or nothing if it has no rows.
pub(super) fn table<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut text = format!("\n{}|{}\n", line(&header), "---|".repeat(N));
    for row in rows {
        text += &line(row);
    }
    text
}

fn line(cells: &[impl AsRef<str>]) -> String {
    let cells: Vec<String> =
        cells.iter().map(|cell| unwrapped(cell.as_ref()).replace('|', "\\|")).collect();
    format!("| {} |\n", cells.join(" | "))
}
