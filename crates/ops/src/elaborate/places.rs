//! Working out each value's buffer and view, from lines that give them relative to other values.
//!
//! A line counts its place from an **anchor**: the value after its `@`, or else the operand that it
//! views or writes over. A value without an anchor starts a buffer. An anchor may be defined below
//! the line, so strides are read first, and offsets are added up afterwards.

use tuck_ir::syntax::PlaceNote;
use tuck_ir::{Span, Storage, Value, ValueMap, View};

use super::reader::GraphReader;
use crate::Checked;

/// How far an offset or one axis of a view may reach, in elements. No sum of a few such distances
/// can overflow.
const MAX_REACH: usize = 1 << 48;

/// The value that a line counts its place from.
#[derive(Clone, Copy)]
enum Anchor {
    /// The one after its `@`. If that starts a buffer, it stands for the start of the buffer.
    Named(Value),
    /// The operand that it views or writes over.
    Operand(Value),
}

impl Anchor {
    fn value(self) -> Value {
        let (Self::Named(value) | Self::Operand(value)) = self;
        value
    }
}

impl GraphReader<'_> {
    /// Gives each value its buffer and its view. The variants are in `storage` already.
    pub(super) fn place_values(&self, storage: &mut ValueMap<Storage>) -> Checked<()> {
        let mut anchors = self.read_places(storage)?;
        let mut chain = Vec::new();
        for value in self.builder.graph().values() {
            // Follow the anchors to a value whose place is settled, and then work back from there.
            let mut next = value;
            while let Some(anchor) = anchors[next].take() {
                chain.push((next, anchor));
                next = anchor.value();
            }
            if chain.iter().any(|&(waiting, _)| waiting == next) {
                let message =
                    format!("the place of `{}` depends on itself", self.builder[next].name);
                let help = "have one of these values start the buffer, with its own name after `@`";
                return Err(self.error(self.span_of(next), message, help));
            }
            while let Some((value, anchor)) = chain.pop() {
                self.move_to_anchor(value, anchor, storage)?;
            }
        }
        Ok(())
    }

    /// Gives each value the view that it has relative to its anchor, and returns the anchors.
    fn read_places(&self, storage: &mut ValueMap<Storage>) -> Checked<ValueMap<Option<Anchor>>> {
        let graph = self.builder.graph();
        let mut anchors = graph.table(None);
        let mut is_named_above = graph.table(false);
        for &(value, notes) in &self.notes {
            let node = &graph[value];
            let variant = &storage[value].variant;
            let place = notes.place.as_ref();
            // In `a = f(x) @ y` and then `y = g(a) over a`, it is `y` that starts the buffer.
            let starts_buffer = is_named_above[value] && place.is_none();

            let mut view = View::dense(&node.ty.shape);
            if let Some(name) = place.and_then(|place| place.anchor.as_ref()) {
                let named = self.value(name)?;
                is_named_above[named] = true;
                anchors[value] = (named != value).then_some(Anchor::Named(named));
            } else if !starts_buffer && let Some(operand) = variant.followed_operand(&node.operands)
            {
                anchors[value] = Some(Anchor::Operand(operand));
                view = variant.usual_view(&storage[operand].view, &node.ty.shape);
            }
            storage[value].view = match place {
                Some(place) => self.view_at(value, place, &view)?,
                None => view,
            };
        }
        Ok(anchors)
    }

    /// The view that `place` gives a value. Without strides, it has those of the `usual` view.
    fn view_at(&self, value: Value, place: &PlaceNote, usual: &View) -> Checked<View> {
        let Some(strides) = &place.strides else { return Ok(usual.shifted(place.offset)) };
        let ty = &self.builder[value].ty;
        let axes = ty.shape.iter().copied().zip(strides.iter().copied());
        let mut reaches =
            axes.clone().map(|(extent, stride)| stride.unsigned_abs().saturating_mul(extent));
        if strides.len() != ty.rank() || reaches.any(|reach| reach > MAX_REACH) {
            let message = format!("these strides don't suit {ty}");
            let help = "give one stride for each axis, in elements";
            return Err(self.error(self.span_of(value), message, help));
        }
        Ok(View::new(place.offset, axes))
    }

    /// Puts a value in the buffer of its anchor, whose own place is settled.
    fn move_to_anchor(
        &self,
        value: Value,
        anchor: Anchor,
        storage: &mut ValueMap<Storage>,
    ) -> Checked<()> {
        let buffer = storage[anchor.value()].buffer;
        let origin = match anchor {
            Anchor::Named(named) if named == buffer => 0,
            _ => storage[anchor.value()].view.offset(),
        };
        let view = storage[value].view.shifted(origin);
        if view.offset().unsigned_abs() > MAX_REACH {
            let message = format!("`{}` lies over 2^48 elements away", self.builder[value].name);
            return Err(self.error(self.span_of(value), message, "keep it within its buffer"));
        }
        storage[value].buffer = buffer;
        storage[value].view = view;
        Ok(())
    }

    /// Where a value's name is defined. A line that only has a side effect may define none.
    fn span_of(&self, value: Value) -> &Span {
        self.definition(&self.builder[value].name).unwrap_or(&self.unit.name.span)
    }
}
