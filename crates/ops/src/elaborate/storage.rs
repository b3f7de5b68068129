//! What the notes of a plan or a program say of each value's storage.

use tuck_ir::syntax::{Form, Notes, OverlapNote, Spanned, VariantNote};
use tuck_ir::{Frame, Name, Storage, Value, ValueMap, Variant};

use super::reader::GraphReader;
use crate::{Checked, Meaning};

impl GraphReader<'_> {
    /// Each value's storage. A plain graph has none.
    pub(super) fn storage(&self) -> Checked<Option<ValueMap<Storage>>> {
        let unit = self.unit;
        let is_graph = unit.form == Form::Graph;
        if is_graph && self.notes.is_empty() && unit.buffers.is_empty() {
            return Ok(None);
        }

        let nodes = self.builder.graph().iter();
        let plain: ValueMap<_> =
            nodes.map(|(value, node)| Storage::own(value, &node.ty.shape)).collect();
        let mut storage = plain.clone();
        for &(value, notes) in &self.notes {
            self.apply_notes(value, notes, &mut storage[value])?;
        }
        self.place_values(&mut storage)?;

        let needs_plan = is_graph && storage != plain;
        let needs_program = unit.form != Form::Program && !unit.buffers.is_empty();
        if needs_plan || needs_program {
            let form = unit.form.keyword();
            let message = format!("this says more about storage than a `{form}` can hold");
            let help = "open it with `plan`, or with `program` if it has buffers";
            return Err(self.error(&unit.name.span, message, help));
        }
        Ok(if is_graph { None } else { Some(storage) })
    }

    /// Reads all the notes but the place.
    fn apply_notes(&self, value: Value, notes: &Notes, storage: &mut Storage) -> Checked<()> {
        storage.after = notes.after.iter().map(|name| self.value(name)).collect::<Checked<_>>()?;
        storage.within =
            notes.within.iter().map(|name| self.frame(name)).collect::<Checked<_>>()?;
        storage.is_merged = notes.is_merged;
        storage.is_remote = notes.is_remote;
        if let Some(note) = &notes.variant {
            storage.variant = self.variant(value, note)?;
        }
        Ok(())
    }

    /// The call that a name such as `f~0` stands for.
    fn frame(&self, name: &Spanned<Name>) -> Checked<Frame> {
        if let Some((function, number)) = name.rsplit_once('~')
            && let Ok(number) = number.parse()
        {
            return Ok(Frame { function: function.into(), number });
        }
        let message = format!("`{}` is not a call", **name);
        Err(self.error(&name.span, message, "number the function's call, as in `f~0`"))
    }

    /// The variant that a note gives. The note names values, where a variant has positions.
    fn variant(&self, value: Value, note: &VariantNote) -> Checked<Variant> {
        let node = &self.builder[value];
        let meaning = self.builder.oracle().meaning(self.builder.graph(), value)?;
        if let Some(overlap) = note.overlap {
            return self.overlap(value, &meaning, &note.operands[0], overlap);
        }
        let word: &str = &note.word;

        let mut positions = Vec::new();
        for name in &note.operands {
            let operand = self.value(name)?;
            let mut uses = (0..node.operands.len()).filter(|&at| node.operands[at] == operand);
            // A value that is read twice is taken at the position that suits the variant.
            let mut position = uses.clone().find(|&at| can_share(&meaning, at, &positions));
            if position.is_none() && word == "over" {
                // Where there is room, whether the write is safe is for the checker to say.
                position = uses.find(|&at| meaning.operands[at].bytes() == node.ty.bytes());
            }
            let Some(position) = position else {
                let message = format!("`{}` can't share its storage with `{}`", node.name, **name);
                let help = "name an operand that the op can write over or hold";
                return Err(self.error(&name.span, message, help));
            };
            positions.push(position);
        }

        Ok(match word {
            "view" => Variant::View,
            "lazy" => Variant::Lazy,
            "unset" => Variant::Unset,
            "over" => Variant::Over(positions[0]),
            _ => Variant::Holds(positions),
        })
    }

    /// The variant that overlaps the operand `name`. Whether its lead is enough is for the checker
    /// to say.
    fn overlap(
        &self,
        value: Value,
        meaning: &Meaning,
        name: &Spanned<Name>,
        OverlapNote { lead, sweep }: OverlapNote,
    ) -> Checked<Variant> {
        let node = &self.builder[value];
        let overlapped = self.value(name)?;
        let Some(operand) = node.operands.iter().position(|&it| it == overlapped) else {
            let message = format!("`{}` doesn't read `{}`", node.name, **name);
            return Err(self.error(&name.span, message, "name one of its operands"));
        };
        if !meaning.can_sweep(sweep) {
            let message = format!(
                "`{}` can't be computed in bands of {} along axis {}",
                node.name, sweep.band, sweep.axis
            );
            let help = "name an axis along which the op can be cut, and a band that makes from 2 \
                        to 4,096 parts of it";
            return Err(self.error(&name.span, message, help));
        }
        Ok(Variant::Overlaps { operand, lead, sweep })
    }
}

/// Whether the op can write over this operand, or hold it beside those that are `held` already.
fn can_share(meaning: &Meaning, operand: usize, held: &[usize]) -> bool {
    match meaning.held(operand) {
        Some(region) => !held.contains(&operand) && !region.is_empty(),
        None => meaning.overwrites(operand),
    }
}
