//! Renaming. A value's pieces are named after it, so `h` and every `h~N` are renamed together.

use tuck_ir::syntax::{TokenKind, Unit, is_keyword, quoted, split_piece, tokens};
use tuck_ir::{Name, Span};
use tuck_ops::language::FUNCTIONS;

use super::file::File;
use super::occurrence::{Occurrence, Target};
use crate::yaml::Yaml;
use crate::{Edit, Language};

fn stem(name: &str) -> &str {
    split_piece(name).0
}

/// The name that a user has typed, with or without backticks.
fn read_name(typed: &str) -> Result<Name, String> {
    let name: Name = match &tokens(typed).collect::<Vec<_>>()[..] {
        [only] if only.span.len() == typed.len() => match only.kind {
            TokenKind::Word(word) if is_keyword(word) => {
                return Err(format!(
                    "`{word}` is a keyword; put it in backticks to use it as a name"
                ));
            }
            TokenKind::Word(_) | TokenKind::Quoted(_) => only.kind.content(),
            _ => None,
        },
        _ => None,
    }
    .filter(|name| !name.is_empty())
    .ok_or_else(|| {
        format!("\"{typed}\" is not a name; use letters, digits and `_`, or put it in backticks")
    })?;
    if *stem(&name) == *name {
        Ok(name)
    } else {
        Err("leave out the number of the piece, which stays as it is".into())
    }
}

impl<'a> File<'a> {
    pub(super) fn renamable(&self, offset: usize) -> Result<Span, String> {
        if let Some(((source, home), mention)) = self.in_yaml(offset).zip(self.mention_at(offset)) {
            return Yaml.renamable(source, home).map(|_| mention.span);
        }
        self.subject(offset).map(|(_, found)| self.word(&found).0)
    }

    pub(super) fn rename(&self, offset: usize, typed: &str) -> Result<Vec<Edit>, String> {
        if let Some((source, home)) = self.in_yaml(offset) {
            return Yaml.rename(source, home, typed.trim());
        }
        let ((unit, found), new) = (self.subject(offset)?, read_name(typed.trim())?);
        let old = stem(&found.name);
        if *old != *new
            && let Some(other) = self.holder(unit, found.target, &new)
        {
            return Err(format!("there is already {other} called `{new}`"));
        }
        let edit = |same: &Occurrence| {
            let (span, word) = self.word(same);
            Edit {
                location: self.location(span),
                text: quoted(&format!("{new}{}", split_piece(&word).1)),
            }
        };
        Ok(self.namesakes(unit, found.target, |name| stem(name) == old).iter().map(edit).collect())
    }

    fn subject(&self, offset: usize) -> Result<(&'a Unit, Occurrence), String> {
        if !self.syntax_errors.is_empty() {
            return Err(
                "correct the syntax first, since a broken line may hide a use of the name".into()
            );
        }
        let (unit, found) = self.occurrence_at(offset).ok_or("there is nothing to rename here")?;
        match found.target {
            Target::Callee => Err(format!("`{}` is not defined in a file of yours", found.name)),
            Target::Graph if &*found.name == "main" => {
                Err("the graph to compile must be called `main`".into())
            }
            _ => Ok((unit, found)),
        }
    }

    /// What the new name would clash with or hide.
    fn holder(&self, unit: &Unit, target: Target, new: &str) -> Option<&'static str> {
        if target == Target::Graph {
            let is_op = self.library().is_some_and(|library| library.find(new).is_some());
            let is_function = FUNCTIONS.iter().any(|function| function.0 == new);
            let is_graph = self.units.iter().any(|unit| **unit.name == *new);
            let holders = [(is_op, "an op"), (is_function, "a function"), (is_graph, "a graph")];
            return holders.into_iter().find_map(|(holds, what)| holds.then_some(what));
        }
        if target == Target::Output {
            return unit
                .outputs
                .iter()
                .any(|output| stem(&output.name) == new)
                .then_some("an output");
        }
        let same = self
            .occurrences(unit, &unit.extent.span)
            .into_iter()
            .filter(|other| stem(&other.name) == new);
        same.into_iter().find_map(|other| match other.target {
            Target::Value | Target::Local(_) => Some("a value"),
            Target::Output => Some("an output"),
            Target::Graph | Target::Callee => None,
        })
    }

    /// The token that spells a name, without any brackets round it or number after it.
    fn word(&self, found: &Occurrence) -> (Span, Name) {
        let start = found.span.start;
        let mut tokens = tokens(&self.source.text[found.span.clone()]);
        let word = tokens.find_map(|token| {
            Some((start + token.span.start..start + token.span.end, token.kind.content()?))
        });
        word.unwrap_or_else(|| (found.span.clone(), found.name.clone()))
    }
}
