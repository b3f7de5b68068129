//! Renaming. A value's pieces are named after it, so `h` and every `h~N` are renamed together.

use tuck_ir::syntax::{Spanned, TokenKind, Unit, is_keyword, quoted, split_piece, tokens};
use tuck_ir::{Name, Span};
use tuck_ops::MAIN;

use super::file::ProgramFile;
use super::occurrence::{NameTarget, ProgramOccurrence};
use crate::answers::Edit;
use crate::expression::is_function;
use crate::language::{Language, NOTHING_TO_RENAME};
use crate::spans::shifted;
use crate::yaml::YamlLanguage;

/// A name without the number of its piece.
fn stem(name: &str) -> &str {
    let (stem, _) = split_piece(name);
    stem
}

/// The name that a user has typed, with or without backticks.
fn read_name(typed: &str) -> Result<Name, String> {
    let whole_token = tokens(typed).next().filter(|token| token.span.len() == typed.len());
    let name = match whole_token.map(|token| token.kind) {
        Some(TokenKind::Word(word)) if is_keyword(word) => {
            return Err(format!("`{word}` is a keyword; put it in backticks to use it as a name"));
        }
        Some(kind @ (TokenKind::Word(_) | TokenKind::Quoted(_))) => kind.content(),
        _ => None,
    };
    let Some(name) = name.filter(|name| !name.is_empty()) else {
        let remedy = "use letters, digits and `_`, or put it in backticks";
        return Err(format!("\"{typed}\" is not a name; {remedy}"));
    };
    if *stem(&name) != *name {
        return Err("leave out the number of the piece, which stays as it is".into());
    }
    Ok(name)
}

impl<'a> ProgramFile<'a> {
    pub(super) fn renamable(&self, offset: usize) -> Result<Span, String> {
        if let Some(home) = self.yaml_declaration(offset)
            && let Some(mention) = self.mention_at(offset)
        {
            YamlLanguage.renamable(home.context, home.offset)?;
            return Ok(mention.span);
        }
        let (_, found) = self.name_to_rename(offset)?;
        Ok(self.name_token(&found).span)
    }

    pub(super) fn rename(&self, offset: usize, typed: &str) -> Result<Vec<Edit>, String> {
        if let Some(home) = self.yaml_declaration(offset) {
            return YamlLanguage.rename(home.context, home.offset, typed.trim());
        }
        let (unit, found) = self.name_to_rename(offset)?;
        let old = stem(&found.name);
        let new = read_name(typed.trim())?;
        if *old != *new
            && let Some(other) = self.clash(unit, found.target, &new)
        {
            return Err(format!("there is already {other} called `{new}`"));
        }

        let mut edits = Vec::new();
        for namesake in self.namesakes(unit, found.target, |name| stem(name) == old) {
            // A piece's number is within the token if the two share their backticks.
            let token = self.name_token(&namesake);
            let (_, piece) = split_piece(&token.item);
            let text = quoted(&format!("{new}{piece}"));
            edits.push(Edit { location: self.location(token.span), text });
        }
        Ok(edits)
    }

    /// The name at an offset and its graph, or why it can't be renamed.
    fn name_to_rename(&self, offset: usize) -> Result<(&'a Unit, ProgramOccurrence), String> {
        if !self.syntax_errors.is_empty() {
            let why = "correct the syntax first, since a broken line may hide a use of the name";
            return Err(why.into());
        }
        let (unit, found) = self.occurrence_at(offset).ok_or(NOTHING_TO_RENAME)?;
        match found.target {
            NameTarget::Callee => {
                Err(format!("`{}` is not defined in a file of yours", found.name))
            }
            NameTarget::Graph if &*found.name == MAIN => {
                Err("the graph to compile must be called `main`".into())
            }
            _ => Ok((unit, found)),
        }
    }

    /// What a `target` with a new name would clash with or hide.
    fn clash(&self, unit: &Unit, target: NameTarget, new: &str) -> Option<&'static str> {
        match target {
            NameTarget::Graph if self.library().is_some_and(|ops| ops.find(new).is_some()) => {
                Some("an op")
            }
            NameTarget::Graph if is_function(new) => Some("a function"),
            NameTarget::Graph => {
                self.units.iter().any(|unit| **unit.name == *new).then_some("a graph")
            }
            NameTarget::Output => {
                unit.outputs.iter().any(|output| stem(&output.name) == new).then_some("an output")
            }
            NameTarget::Value | NameTarget::Local(_) | NameTarget::Callee => {
                let all = self.occurrences(unit, &unit.extent.span);
                let mut namesakes = all.iter().filter(|other| stem(&other.name) == new);
                namesakes.find_map(|other| match other.target {
                    NameTarget::Value | NameTarget::Local(_) => Some("a value"),
                    NameTarget::Output => Some("an output"),
                    NameTarget::Graph | NameTarget::Callee => None,
                })
            }
        }
    }

    /// The token of a name, without any brackets round it or number after it.
    fn name_token(&self, found: &ProgramOccurrence) -> Spanned<Name> {
        for token in tokens(&self.context.text[found.span.clone()]) {
            if let Some(item) = token.kind.content() {
                return Spanned { item, span: shifted(&token.span, found.span.start) };
            }
        }
        Spanned { item: found.name.clone(), span: found.span.clone() }
    }
}
