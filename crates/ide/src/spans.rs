//! Arithmetic on ranges of bytes. A cursor lies between bytes, so a range's end counts as in it.

use tuck_ir::Span;

/// Whether two ranges overlap or meet.
pub(crate) fn touches(a: &Span, b: &Span) -> bool {
    a.start <= b.end && b.start <= a.end
}

/// Whether an offset lies in a range, or at its end.
pub(crate) fn is_at(span: &Span, offset: usize) -> bool {
    span.start <= offset && offset <= span.end
}

/// A range within a part of a text that begins at `start`, as a range of the whole text.
pub(crate) fn shifted(span: &Span, start: usize) -> Span {
    start + span.start..start + span.end
}

/// The line that an offset is in, without its ending.
pub(crate) fn line_at(text: &str, offset: usize) -> Span {
    let start = text[..offset].rfind(['\n', '\r']).map_or(0, |at| at + 1);
    let end = text[offset..].find(['\n', '\r']).map_or(text.len(), |length| offset + length);
    start..end
}
