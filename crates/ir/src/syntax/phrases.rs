//! The small phrases that every part of the grammar shares: names, numbers, lists and types.

use std::ops::Range;

use super::cursor::{Cursor, Parsed};
use super::lexer::TokenKind;
use super::spanned::Spanned;
use crate::{DType, Diagnostic, Name, Region, Type, did_you_mean};

/// Counts stay below this, which keeps arithmetic on them from overflowing.
pub(super) const COUNT_LIMIT: i128 = 1 << 48;

impl Cursor<'_> {
    /// A name, with the number of a piece if one follows: `h~3`.
    pub(super) fn name(&mut self) -> Parsed<Spanned<Name>> {
        let start = self.start();
        let Some(mut name) = self.peek().content().filter(|_| self.is_name_ahead(0)) else {
            return Err(self.not_a_name());
        };
        self.bump();
        if self.eat("~") {
            name = format!("{name}~{}", self.count()?).into();
        }
        Ok(self.since(start, name))
    }

    fn not_a_name(&self) -> Diagnostic {
        let error = self.unexpected("a name");
        // Any other word would have been a name.
        let TokenKind::Word(keyword) = self.peek() else { return error };
        error.help(format!("`{keyword}` is a keyword; put it in backticks to use it as a name"))
    }

    /// `a, b, c`
    pub(super) fn names(&mut self) -> Parsed<Vec<Spanned<Name>>> {
        let mut names = vec![self.name()?];
        // Within brackets, as among parameters, a comma starts the next item instead.
        while self.brackets == 0 && self.eat_continuing(",") {
            names.push(self.name()?);
        }
        Ok(names)
    }

    /// An integer from 0 up to [`COUNT_LIMIT`].
    pub(super) fn count(&mut self) -> Parsed<usize> {
        match *self.peek() {
            TokenKind::Int(count @ 0..COUNT_LIMIT) => {
                self.bump();
                Ok(count as usize)
            }
            _ => Err(self.unexpected("a whole number from 0 to 2^48")),
        }
    }

    /// A count, perhaps after a minus sign.
    pub(super) fn signed(&mut self) -> Parsed<isize> {
        let sign = if self.eat("-") { -1 } else { 1 };
        Ok(sign * self.count()? as isize)
    }

    /// Items between brackets, with commas between them and perhaps after the last.
    pub(super) fn delimited<T>(
        &mut self,
        [open, close]: [&str; 2],
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let opening = self.ahead(0).span.clone();
        self.expect(open)?;
        self.brackets += 1;

        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.is(close) {
                let error = self.unexpected(&format!("`,` or `{close}`"));
                return Err(error.at(self.site.within(&opening), "to close this"));
            }
        }
        self.brackets -= 1;
        Ok(items)
    }

    /// `[8, 64]`
    pub(super) fn counts(&mut self) -> Parsed<Vec<usize>> {
        self.delimited(["[", "]"], Self::count)
    }

    /// `[64, -1]`
    pub(super) fn strides(&mut self) -> Parsed<Vec<isize>> {
        self.delimited(["[", "]"], Self::signed)
    }

    /// `0:8`
    pub(super) fn range(&mut self) -> Parsed<Range<usize>> {
        let start = self.count()?;
        self.expect(":")?;
        let end = self.count()?;
        Ok(start..end)
    }

    /// `[0:8, 0:64]`
    pub(super) fn region(&mut self) -> Parsed<Region> {
        self.delimited(["[", "]"], Self::range).map(Region)
    }

    /// `f32[8, 64]`, or for a shard `f32[3] of [2, 3]`.
    pub(super) fn ty(&mut self) -> Parsed<Spanned<Type>> {
        let start = self.start();
        let dtype = self.dtype()?;
        let mut ty = Type::of_extents(dtype, self.delimited(["[", "]"], Self::extent)?);
        let is_shard = self.is_ahead(1, "[") && self.eat_continuing("of");
        if is_shard {
            ty.set_meta_shape(Some(self.counts()?.into()));
        }

        let ty = self.since(start, ty);
        if is_shard && ty.rank() != 1 {
            let error = self.error(&ty.span, "a shard is flat");
            return Err(error.help("give it one axis, as in `f32[3] of [2, 3]`"));
        }
        if is_shard {
            self.require_static(&ty, "a shard")?;
        }
        ty.check_size().map_err(|error| self.placed(&ty.span, error))?;
        Ok(ty)
    }

    /// Refuses a bounded type for `what`, whose elements are all there before any run.
    pub(super) fn require_static(&self, ty: &Spanned<Type>, what: &str) -> Parsed<()> {
        if !ty.is_bounded() {
            return Ok(());
        }
        let help = "give it its shape at the bound, and `slice` the part that a run needs";
        Err(self.error(&ty.span, format!("{what} can't have a bounded axis")).help(help))
    }

    fn dtype(&mut self) -> Parsed<DType> {
        let TokenKind::Word(word) = *self.peek() else {
            return Err(self.unexpected("a type such as `f32[8, 64]`"));
        };
        let span = self.bump().span;
        DType::named(word).ok_or_else(|| {
            self.error(&span, format!("`{word}` is not an element type"))
                .help(did_you_mean(word, DType::ALL.map(DType::name)))
        })
    }
}
