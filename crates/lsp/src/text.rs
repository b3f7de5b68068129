//! Between byte offsets and the protocol's lines and columns.

use gen_lsp_types::{Position, Range};
use line_index::{LineCol, LineIndex, TextSize, WideEncoding, WideLineCol};
use lsp_server::ErrorCode;
use tuck_ir::Span;

use crate::reply::{Reply, refusal};

/// What a column counts: units of a wide encoding, or else bytes.
pub(crate) type Encoding = Option<WideEncoding>;

/// A text, and where its lines start.
pub(crate) struct IndexedText {
    content: String,
    /// The bytes at the start that the editor doesn't show.
    hidden: usize,
    index: LineIndex,
    encoding: Encoding,
}

impl IndexedText {
    /// A text as the editor sent it.
    pub(crate) fn new(content: String, encoding: Encoding) -> Self {
        Self::hiding(0, content, encoding)
    }

    /// A text as it is on disk. An editor that opens it drops its byte order mark.
    pub(crate) fn saved(content: &str, encoding: Encoding) -> Self {
        let shown = content.strip_prefix('\u{feff}').unwrap_or(content);
        Self::hiding(content.len() - shown.len(), content.into(), encoding)
    }

    fn hiding(hidden: usize, content: String, encoding: Encoding) -> Self {
        let shown = &content[hidden..];
        // The protocol ends a line at a lone carriage return too, and the index only at a line
        // feed. Each replacement is as long as what it replaces, so offsets stay the same.
        let index = if shown.contains('\r') {
            LineIndex::new(&shown.replace("\r\n", " \n").replace('\r', "\n"))
        } else {
            LineIndex::new(shown)
        };
        Self { content, hidden, index, encoding }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.content
    }

    /// The offset of a position. As the protocol asks, a column past the end of its line means that
    /// end.
    pub(crate) fn offset(&self, Position { line, character }: Position) -> Reply<usize> {
        let Some(bytes) = self.index.line(line) else {
            return Err(refusal(
                ErrorCode::InvalidParams,
                format!("line {line} is past the end of the file"),
            ));
        };
        let start = self.hidden + usize::from(bytes.start());
        let text = self.content[start..][..bytes.len().into()].trim_end_matches(['\r', '\n']);
        // No column is wider than its bytes, and a huge one would overflow in the conversion.
        let col = character.min(bytes.len().into());
        let narrowed =
            self.encoding.and_then(|wide| self.index.to_utf8(wide, WideLineCol { line, col }));
        let byte_column = narrowed.map_or(col, |at| at.col) as usize;
        Ok(start + text.floor_char_boundary(byte_column))
    }

    /// The bytes of a range, cut off at the end of the text.
    pub(crate) fn span(&self, range: Range) -> Span {
        let [start, end] =
            [range.start, range.end].map(|at| self.offset(at).unwrap_or(self.content.len()));
        start.min(end)..start.max(end)
    }

    pub(crate) fn position(&self, offset: usize) -> Position {
        let offset = self.content.floor_char_boundary(offset).saturating_sub(self.hidden);
        let at @ LineCol { line, col } = self.index.line_col(TextSize::new(offset as u32));
        let widened = self.encoding.and_then(|wide| self.index.to_wide(wide, at));
        Position { line, character: widened.map_or(col, |at| at.col) }
    }

    pub(crate) fn range(&self, span: &Span) -> Range {
        Range { start: self.position(span.start), end: self.position(span.end) }
    }

    /// This text with a range replaced.
    pub(crate) fn edited(&self, range: Range, new: &str) -> Self {
        let span = self.span(range);
        let mut content = self.content[..span.start].to_string();
        // An editor that counts UTF-16 units may edit half of a surrogate pair. The other half
        // stays as a character of one unit, so that later columns still agree.
        if self.splits_pair(range.start) {
            content.push(char::REPLACEMENT_CHARACTER);
        }
        content += new;
        let mut rest = self.content[span.end..].chars();
        if self.splits_pair(range.end) {
            rest.next();
            content.push(char::REPLACEMENT_CHARACTER);
        }
        Self::new(content + rest.as_str(), self.encoding)
    }

    /// Whether a position lies between the two UTF-16 units of one character.
    fn splits_pair(&self, position: Position) -> bool {
        let Ok(offset) = self.offset(position) else { return false };
        self.encoding == Some(WideEncoding::Utf16)
            && self.content[offset..].starts_with(|c: char| c.len_utf16() == 2)
            && self.position(offset).character < position.character
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UTF16: Encoding = Some(WideEncoding::Utf16);

    fn at(line: u32, character: u32) -> Position {
        Position { line, character }
    }

    #[test]
    fn every_character_survives_the_round_trip() {
        let content = "é😀x\r\n\r\nlone\rreturn 中\n";
        for encoding in [None, UTF16] {
            let text = IndexedText::new(content.into(), encoding);
            let is_inside_break = |offset: usize| {
                content[..offset].ends_with('\r') && content[offset..].starts_with('\n')
            };
            for (offset, _) in
                content.char_indices().filter(|(offset, _)| !is_inside_break(*offset))
            {
                assert_eq!(text.offset(text.position(offset)).unwrap(), offset);
            }
            assert_eq!(text.position(content.find("return").unwrap()), at(3, 0));
        }
    }

    #[test]
    fn odd_positions_land_on_a_character() {
        let text = IndexedText::new("😀x\r\ny".into(), UTF16);
        assert_eq!(text.offset(at(0, 1)).unwrap(), 0);
        assert_eq!(text.offset(at(0, u32::MAX)).unwrap(), 5);
        assert!(text.offset(at(2, 0)).is_err());
    }

    #[test]
    fn an_edit_of_half_a_pair_keeps_the_columns() {
        let text = IndexedText::new("a😀b".into(), UTF16);
        for (start, end, expected) in
            [(2, 3, "a\u{fffd}xb"), (1, 2, "ax\u{fffd}b"), (2, 2, "a\u{fffd}x\u{fffd}b")]
        {
            let range = Range { start: at(0, start), end: at(0, end) };
            assert_eq!(text.edited(range, "x").as_str(), expected);
        }
    }

    #[test]
    fn a_byte_order_mark_counts_only_if_the_editor_has_it() {
        assert_eq!(IndexedText::saved("\u{feff}ab", UTF16).position(4), at(0, 1));
        assert_eq!(IndexedText::new("\u{feff}ab".into(), UTF16).position(4), at(0, 2));
    }
}
