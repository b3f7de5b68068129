//! What the notes of a plan or a program say of each value's storage.

use tuck_ir::syntax::{Form, Notes, Spanned, Unit, VariantNote};
use tuck_ir::{Frame, Name, Storage, Value, ValueMap, Variant, View};

use super::Reader;
use crate::Checked;

impl Reader<'_> {
    pub(super) fn storage(&self, unit: &Unit) -> Checked<Option<ValueMap<Storage>>> {
        if unit.form == Form::Graph && self.notes.is_empty() && unit.buffers.is_empty() {
            return Ok(None);
        }
        let own = |(value, node): (Value, &tuck_ir::Node)| Storage::own(value, &node.ty.shape);
        let plain: Vec<_> = self.builder.graph().iter().map(own).collect();
        let mut storage = plain.clone();
        for &(value, notes) in &self.notes {
            self.store(value, notes, &mut storage[value])?;
        }
        if unit.form == Form::Graph && storage != plain
            || unit.form != Form::Program && !unit.buffers.is_empty()
        {
            return Err(self.error(
                &unit.name.span,
                format!("a {} can't say this much about storage", unit.form.keyword()),
                "open it with `plan`, or with `program` if it has buffers",
            ));
        }
        Ok((unit.form != Form::Graph).then_some(storage.into()))
    }

    fn store(&self, value: Value, notes: &Notes, storage: &mut Storage) -> Checked<()> {
        let node = &self.builder[value];
        if let Some(place) = &notes.place {
            storage.buffer = self.value(&place.buffer)?;
            storage.view = match &place.strides {
                Some(strides)
                    if strides.len() != node.ty.rank()
                        || strides.iter().zip(node.ty.shape.iter()).any(|(stride, &extent)| {
                            stride.unsigned_abs().saturating_mul(extent) > 1 << 48
                        }) =>
                {
                    return Err(self.error(
                        &place.buffer.span,
                        format!("these strides don't suit {}", node.ty),
                        "give one stride for each axis, in elements",
                    ));
                }
                Some(strides) => View::new(
                    place.offset,
                    node.ty.shape.iter().copied().zip(strides.iter().copied()),
                ),
                None => storage.view.shifted(place.offset),
            };
        }
        storage.after = notes.after.iter().map(|name| self.value(name)).collect::<Checked<_>>()?;
        let frame = |name: &Spanned<Name>| {
            let parts = name
                .rsplit_once('~')
                .and_then(|(function, number)| Some((function, number.parse().ok()?)));
            parts.map(|(function, number)| Frame { function: function.into(), number }).ok_or_else(
                || {
                    self.error(
                        &name.span,
                        format!("`{}` is not a call", **name),
                        "number the function's call, as in `f~0`",
                    )
                },
            )
        };
        storage.within = notes.within.iter().map(frame).collect::<Checked<_>>()?;
        (storage.is_merged, storage.is_remote) = (notes.is_merged, notes.is_remote);
        let Some(VariantNote { word, operands }) = &notes.variant else { return Ok(()) };
        let mut positions: Vec<usize> = Vec::new();
        let meaning = self.builder.oracle().meaning(self.builder.graph(), value)?;
        for name in operands {
            let operand = self.value(name)?;
            // A value that is read twice is taken at the position that suits the variant.
            let suits = |position: usize| match meaning.held(position) {
                Some(region) => !positions.contains(&position) && !region.is_empty(),
                None => meaning.overwrites(position),
            };
            let mut uses = (0..node.operands.len()).filter(|&at| node.operands[at] == operand);
            let mut position = uses.clone().find(|&position| suits(position));
            if position.is_none() && &***word == "over" {
                // Where there is room, whether the write is safe is for the checker to say.
                position = uses.find(|&at| meaning.operands[at].bytes() == node.ty.bytes());
            }
            positions.push(position.ok_or_else(|| {
                self.error(
                    &name.span,
                    format!("`{}` has no such variant for `{}`", node.name, **name),
                    "name an operand that the op can write over or hold",
                )
            })?);
        }
        storage.variant = match &***word {
            "view" => Variant::View,
            "lazy" => Variant::Lazy,
            "unset" => Variant::Unset,
            "over" => Variant::Over(positions[0]),
            _ => Variant::Holds(positions),
        };
        Ok(())
    }
}
