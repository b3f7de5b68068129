//! Evaluating a side of a rule that ends in a variant.
//!
//! The text names values, as in `add(a, b) over b`, where a [`Variant`] has positions among the
//! operands. Those are known only once the side is a graph.

use tuck_config::Code;
use tuck_ir::syntax::{Block, Spanned, VariantNote};
use tuck_ir::{Diagnostic, Name, Value, Variant, listed};

use super::evaluate::Evaluator;
use super::{Datum, Scope};
use crate::{Builder, Checked, Meaning};

impl Scope {
    /// Evaluates a side of a rule to a tensor, and the variant that its last op has. That is
    /// [`Variant::Fresh`] unless the side gives one. A variant that the op doesn't offer on these
    /// operands is an error.
    pub fn tensor_in_variant(
        &mut self,
        builder: &mut Builder<'_>,
        code: &Code<Block>,
    ) -> Checked<(Value, Variant)> {
        let Some(note) = &code.variant else {
            return Ok((self.tensor(builder, code)?, Variant::Fresh));
        };

        // The variant may name the block's own lines, so they stay in a copy of the scope.
        let mut scope = self.clone();
        let mut evaluator = Evaluator::new(&mut scope, builder, &code.site);
        for binding in &code.tree.bindings {
            for (name, datum) in binding.names.iter().zip(evaluator.results(binding)?) {
                evaluator.scope.bind(name, datum);
            }
        }
        let last_line = Block { bindings: Vec::new(), result: code.tree.result.clone() };
        let result = evaluator.block_tensor(&last_line)?;
        Ok((result, evaluator.variant(result, note)?))
    }
}

impl Evaluator<'_, '_> {
    fn variant(&self, result: Value, note: &VariantNote) -> Checked<Variant> {
        let oracle = self.builder.oracle();
        let meaning = oracle.meaning(self.builder.graph(), result)?;
        let proposals = oracle.proposals(&meaning);
        let is_offered = |variant: &Variant| proposals.iter().any(|it| it.variant == *variant);
        let not_offered = || self.not_offered(&meaning, note);

        let word: &str = &note.word;
        if word == "view" {
            return Some(Variant::View).filter(is_offered).ok_or_else(not_offered);
        }

        let on_operand = |position: usize| match word {
            "over" => Variant::Over(position),
            _ => Variant::Holds(vec![position]),
        };
        let operands = &self.builder[result].operands;
        let mut shared = Vec::new();
        for name in &note.operands {
            for value in self.operands_named(name, operands)? {
                // A value that is read twice is taken at the first position that suits.
                let mut uses = (0..operands.len()).filter(|&position| operands[position] == value);
                let position = uses.find(|&position| is_offered(&on_operand(position)));
                shared.push(position.ok_or_else(not_offered)?);
            }
        }
        shared.sort_unstable();
        shared.dedup();
        match (word, &shared[..]) {
            ("over", &[position]) => Ok(Variant::Over(position)),
            ("holds", [_, ..]) => Ok(Variant::Holds(shared)),
            _ => Err(not_offered()),
        }
    }

    /// The values that a name in a variant stands for, which must be among the op's `operands`.
    fn operands_named(&self, name: &Spanned<Name>, operands: &[Value]) -> Checked<Vec<Value>> {
        let values = match self.scope.get(name) {
            Some(Datum::Tensor(value)) => Some(vec![*value]),
            Some(Datum::Tensors(values)) => Some(values.clone()),
            _ => None,
        };
        values.filter(|values| values.iter().all(|value| operands.contains(value))).ok_or_else(
            || {
                let message = format!("`{}` is not an operand of the outermost op", **name);
                self.error(&name.span, message, "name one of that op's own operands")
            },
        )
    }

    fn not_offered(&self, meaning: &Meaning, note: &VariantNote) -> Diagnostic {
        let message = format!(
            "`{}` doesn't offer the variant `{note}` on {}",
            meaning.op.label(),
            listed(&meaning.operands)
        );
        let help = "use a variant that it offers, or add this one to the op's `variants`";
        self.error(&note.word.span, message, help)
    }
}
