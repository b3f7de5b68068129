//! The syntax tree.

use smallvec::{SmallVec, smallvec};

use super::buffers::BufferLine;
use super::line::Line;
use super::spanned::Spanned;
use crate::{Attr, Name, Provenance, Region, Span, Tensor, Type};

/// An expression.
pub type Expr = Spanned<ExprKind>;

/// The kinds of expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExprKind {
    /// `x`
    Name(Name),
    /// `xs...`: any number of operands.
    Rest(Name),
    /// `1`, `0.5`, `true`, `"edge"` or `f32`
    Literal(Attr),
    /// `i64[2] {4, 9}`
    Tensor(Tensor),
    /// `[a, b]`
    List(Vec<Expr>),
    /// `[item for variable in list if filter]`
    Each(Box<Each>),
    /// `f(a, b, axis=1)`
    Call(Call),
    /// `-a`
    Negate(Box<Expr>),
    /// `a + b`
    Infix(Infix, Box<[Expr; 2]>),
    /// `list[index]`
    Index(Box<[Expr; 2]>),
    /// `list[start:end]`
    Slice(Box<Expr>, Box<[Option<Expr>; 2]>),
    /// `if a then b else c`
    If(Box<[Expr; 3]>),
    /// `fused { t = f(x); g(t, t) }`
    Fused(Box<Block>),
    /// `piece y[0:8, 0:64](a, b)`
    Piece(Spanned<Name>, Region, Vec<Expr>),
}

impl ExprKind {
    /// The expressions directly within this one.
    pub fn children(&self) -> SmallVec<[&Expr; 4]> {
        match self {
            Self::Name(_) | Self::Rest(_) | Self::Literal(_) | Self::Tensor(_) => SmallVec::new(),
            Self::List(items) | Self::Piece(_, _, items) => items.iter().collect(),
            Self::Each(each) => [&each.list, &each.item].into_iter().chain(&each.filter).collect(),
            Self::Call(call) => {
                let attributes = call.attributes.iter().map(|(_, value)| value);
                call.operands.iter().chain(attributes).collect()
            }
            Self::Negate(operand) => smallvec![&**operand],
            Self::Infix(_, pair) | Self::Index(pair) => pair.iter().collect(),
            Self::Slice(list, bounds) => bounds.iter().flatten().chain([&**list]).collect(),
            Self::If(parts) => parts.iter().collect(),
            Self::Fused(block) => block.parts().into(),
        }
    }
}

/// A list made from another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Each {
    /// Each item of the new list.
    pub item: Expr,
    /// The name of each item of the old list.
    pub variable: Name,
    /// The old list.
    pub list: Expr,
    /// Which items to keep.
    pub filter: Option<Expr>,
}

/// An op or a function, applied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// What is called.
    pub name: Spanned<Name>,
    /// The arguments without a name.
    pub operands: Vec<Expr>,
    /// The arguments with one.
    pub attributes: Vec<(Spanned<Name>, Expr)>,
}

/// An operator between two compile-time values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Infix {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// One step of a block: `y = f(x)`, or `a, b = f(x)` for an op with several results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    /// A name for each result.
    pub names: Vec<Spanned<Name>>,
    /// What they stand for.
    pub value: Expr,
}

/// Named steps, and then a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// The steps.
    pub bindings: Vec<Binding>,
    /// The result.
    pub result: Expr,
}

impl Block {
    /// The expression of each step, and then the result.
    pub fn parts(&self) -> Vec<&Expr> {
        self.bindings.iter().map(|binding| &binding.value).chain([&self.result]).collect()
    }
}

/// Which of the three forms a text holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Form {
    Graph,
    Plan,
    Program,
}

impl Form {
    /// The word that opens it.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Graph => "graph",
            Self::Plan => "plan",
            Self::Program => "program",
        }
    }
}

/// One graph, plan or program of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    /// All of its text.
    pub extent: Spanned<()>,
    /// Its form.
    pub form: Form,
    /// Its name.
    pub name: Spanned<Name>,
    /// Its inputs and weights.
    pub parameters: Vec<Parameter>,
    /// A program's buffers.
    pub buffers: Vec<BufferLine>,
    /// Its definitions, in order.
    pub statements: Vec<Line>,
    /// What it returns.
    pub outputs: Vec<Returned>,
    /// Whether some of its text didn't parse, so that lines may be missing.
    pub is_broken: bool,
}

/// `y`, `y as z`, or `next into w`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Returned {
    /// The value.
    pub value: Spanned<Name>,
    /// The caller's name for it.
    pub name: Spanned<Name>,
    /// The weight that it updates.
    pub into: Option<Spanned<Name>>,
}

impl Unit {
    /// The name of each value and whole, in order.
    pub fn defined_names(&self) -> impl DoubleEndedIterator<Item = &Name> {
        let parameters = self.parameters.iter().map(|parameter| &parameter.name);
        let results = self.statements.iter().flat_map(|line| &line.as_parsed().names);
        parameters.chain(results).map(|name| &name.item)
    }

    /// The same names, each with the place where it is defined.
    pub fn definitions(&self) -> impl DoubleEndedIterator<Item = (&Name, Span)> {
        let parameters = self.parameters.iter().map(|it| (&it.name.item, it.name.span.clone()));
        let results = self.statements.iter().flat_map(|line| {
            line.as_parsed().names.iter().map(|name| (&name.item, line.place(&name.span)))
        });
        parameters.chain(results)
    }

    /// Where a value or a whole is first defined.
    pub fn definition(&self, name: &str) -> Option<Span> {
        self.definitions().find(|(defined, _)| ***defined == *name).map(|(_, span)| span)
    }
}

/// `x: f32[8, 64]` or `w: weight f32[64, 64]`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its name.
    pub name: Spanned<Name>,
    /// Who gives it its value.
    pub kind: ParameterKind,
    /// Its type.
    pub ty: Type,
    /// What follows the type, if anything does.
    pub notes: Option<Box<Notes>>,
}

/// `a, b = f(x)`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    /// All of its text. The turns of a loop share theirs.
    pub extent: Spanned<()>,
    /// Set in `whole y(x: f32[8]) = …`, where the value is only computed in pieces: what it would
    /// read.
    pub whole: Option<Vec<Parameter>>,
    /// The values that it defines. An op that only has a side effect needs none.
    pub names: Vec<Spanned<Name>>,
    /// The type that it claims.
    pub ty: Option<Spanned<Type>>,
    /// The definition, or nothing where that didn't parse.
    pub value: Option<Expr>,
    /// What follows the definition, if anything does.
    pub notes: Option<Box<Notes>>,
}

/// What a line says of its value's storage and provenance.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    /// `view`, `lazy`, `unset`, `over a` or `holds a, b`
    pub variant: Option<VariantNote>,
    /// `@ c + 16 strides [1, 8]`
    pub place: Option<PlaceNote>,
    /// `after a, b`
    pub after: Vec<Spanned<Name>>,
    /// `merged`
    pub is_merged: bool,
    /// `remote`
    pub is_remote: bool,
    /// `within f~0, g~2`
    pub within: Vec<Spanned<Name>>,
    /// `on device 1 io`
    pub placement: Option<crate::Placement>,
    /// `from a, b`
    pub sources: Vec<Name>,
    /// `by rule`
    pub by: Option<Provenance>,
}

/// How a value comes by its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VariantNote {
    /// `view`, `lazy`, `unset`, `over`, `overlaps` or `holds`
    pub word: Spanned<Name>,
    /// The operands that it is written over, overlaps or holds.
    pub operands: Vec<Spanned<Name>>,
    /// What follows the operand of `overlaps`.
    pub overlap: Option<OverlapNote>,
}

/// `lead 4096 axis 2 band 1 forward`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OverlapNote {
    /// In bytes.
    pub lead: usize,
    /// The bands, and their order.
    pub sweep: crate::Sweep,
}

impl std::fmt::Display for VariantNote {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.word)?;
        if self.operands.is_empty() {
            return Ok(());
        }
        write!(f, " {}", crate::listed(self.operands.iter().map(|name| &name.item)))
    }
}

/// Where a value lies, relative to another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlaceNote {
    /// The value after `@`. Without one, the place is counted from the operand that is viewed or
    /// written over, or else from the start of the value's own buffer.
    pub anchor: Option<Spanned<Name>>,
    /// How many elements past that place index zero lies.
    pub offset: isize,
    /// The strides, unless they are the [usual](crate::Variant::usual_view) ones.
    pub strides: Option<Vec<isize>>,
}

/// The kinds of [`Parameter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ParameterKind {
    /// The caller gives it to each run.
    Argument,
    /// It lies outside the arena.
    Weight,
    /// The run before has left it.
    State,
}

impl ParameterKind {
    /// What is written before its type.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Argument => "",
            Self::Weight => "weight ",
            Self::State => "state ",
        }
    }
}
