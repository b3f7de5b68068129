//! The grammar of expressions.

use super::cursor::{Cursor, Parsed};
use super::lexer::TokenKind;
use super::{Binding, Block, Call, Each, Expr, ExprKind, Infix, Spanned};
use crate::{Attr, DType, Diagnostic, Limit, Scalar, Site, Tensor};

const COMPARISON: u8 = 3;
const PREFIX: u8 = 6;

const INFIX: [(&str, Infix, u8); 14] = [
    ("or", Infix::Or, 1),
    ("and", Infix::And, 2),
    ("==", Infix::Equal, COMPARISON),
    ("!=", Infix::NotEqual, COMPARISON),
    ("<", Infix::Less, COMPARISON),
    ("<=", Infix::LessOrEqual, COMPARISON),
    (">", Infix::Greater, COMPARISON),
    (">=", Infix::GreaterOrEqual, COMPARISON),
    ("in", Infix::In, COMPARISON),
    ("+", Infix::Add, 4),
    ("-", Infix::Subtract, 4),
    ("*", Infix::Multiply, 5),
    ("/", Infix::Divide, 5),
    ("%", Infix::Remainder, 5),
];

/// Parses a text that is one expression. `site` holds the text.
pub fn parse_expression(text: &str, site: &Site) -> Result<Expr, Diagnostic> {
    parse_all(text, site, |cursor| {
        cursor.brackets = 1;
        cursor.expression()
    })
}

/// Parses a text that is some `name = expression` lines and then a result. `site` holds the text.
pub fn parse_block(text: &str, site: &Site) -> Result<Block, Diagnostic> {
    parse_all(text, site, |cursor| cursor.block())
}

/// Parses a block as [`parse_block`] does, but that one expression alone may break its lines
/// anywhere, as in [`parse_expression`].
pub fn parse_pattern(text: &str, site: &Site) -> Result<Block, Diagnostic> {
    if Cursor::new(text, site).is_at_binding() {
        return parse_block(text, site);
    }
    Ok(Block { bindings: Vec::new(), result: parse_expression(text, site)? })
}

fn parse_all<T>(
    text: &str,
    site: &Site,
    rule: impl FnOnce(&mut Cursor<'_>) -> Parsed<T>,
) -> Parsed<T> {
    let mut cursor = Cursor::new(text, site);
    let parsed = rule(&mut cursor)?;
    if *cursor.peek() == TokenKind::End {
        Ok(parsed)
    } else {
        Err(cursor.unexpected("the end of the expression"))
    }
}

impl Cursor<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.binding_at_least(0)
    }

    fn is_at_binding(&self) -> bool {
        self.is_name_ahead(0) && (self.is_ahead(1, "=") || self.is_ahead(1, ","))
    }

    fn block(&mut self) -> Parsed<Block> {
        let mut bindings = Vec::new();
        while self.is_at_binding() {
            let mut names = vec![self.name()?];
            while self.eat(",") {
                names.push(self.name()?);
            }
            self.expect("=")?;
            bindings.push(Binding { names, value: self.expression()? });
            self.eat(";");
        }
        self.eat("return");
        Ok(Block { bindings, result: self.expression()? })
    }

    fn deepen(&mut self) -> Parsed<()> {
        self.depth += 1;
        let checked = Limit::EXPRESSION_DEPTH.check(self.depth, "this nesting");
        checked.map_err(|error| self.placed(&self.ahead(0).span, error))
    }

    fn binding_at_least(&mut self, power: u8) -> Parsed<Expr> {
        let (start, depth) = (self.start(), self.depth);
        self.deepen()?;
        let mut left = self.atom()?;
        // Most expressions are arguments, after which no operator need be looked for.
        while self.continues() && !matches!(self.peek(), TokenKind::Symbol("," | ")")) {
            let kind = if self.is("[") {
                self.subscript(left)?
            } else if let Some(&(_, infix, own)) =
                INFIX.iter().find(|infix| self.is(infix.0) && infix.2 > power)
            {
                self.bump();
                ExprKind::Infix(infix, Box::new([left, self.binding_at_least(own)?]))
            } else {
                break;
            };
            left = self.since(start, kind);
            self.deepen()?;
        }
        self.depth = depth;
        Ok(left)
    }

    fn enclosed<T>(
        &mut self,
        [open, close]: [&str; 2],
        rule: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        self.expect(open)?;
        self.brackets += 1;
        let inner = rule(self)?;
        self.brackets -= 1;
        self.expect(close)?;
        Ok(inner)
    }

    fn subscript(&mut self, list: Expr) -> Parsed<ExprKind> {
        self.enclosed(["[", "]"], |cursor| {
            let from = if cursor.is(":") { None } else { Some(cursor.expression()?) };
            match (cursor.eat(":"), from) {
                (false, Some(index)) => Ok(ExprKind::Index(Box::new([list, index]))),
                (_, from) => {
                    let to = if cursor.is("]") { None } else { Some(cursor.expression()?) };
                    Ok(ExprKind::Slice(Box::new(list), Box::new([from, to])))
                }
            }
        })
    }

    fn atom(&mut self) -> Parsed<Expr> {
        let start = self.start();
        let kind = if let Some(scalar) = self.scalar() {
            ExprKind::Literal(scalar.into())
        } else if let TokenKind::Text(_) = self.peek()
            && let Some(text) = self.peek().spelling()
        {
            self.bump();
            ExprKind::Literal(Attr::Text(text))
        } else if self.is("(") {
            self.enclosed(["(", ")"], Self::expression)?.item
        } else if self.is("[") {
            self.enclosed(["[", "]"], Self::list)?
        } else if self.eat("-") {
            ExprKind::Negate(Box::new(self.binding_at_least(PREFIX)?))
        } else if self.eat("if") {
            let condition = self.expression()?;
            self.expect("then")?;
            let yes = self.expression()?;
            self.expect("else")?;
            ExprKind::If(Box::new([condition, yes, self.expression()?]))
        } else {
            self.word()?
        };
        Ok(self.since(start, kind))
    }

    fn word(&mut self) -> Parsed<ExprKind> {
        if let TokenKind::Word(word) = self.peek()
            && let Some(dtype) = DType::named(word)
        {
            if self.is_ahead(1, "[") {
                return self.tensor();
            }
            self.bump();
            return Ok(ExprKind::Literal(dtype.into()));
        }
        let operand_follows = self.is_name_ahead(1) && !self.ahead(1).starts_line;
        if self.is("fused") && self.is_ahead(1, "{") {
            self.bump();
            return Ok(ExprKind::Fused(Box::new(self.enclosed(["{", "}"], Self::block)?)));
        }
        if self.is("piece") && operand_follows {
            self.bump();
            return Ok(ExprKind::Piece(
                self.name()?,
                self.region()?,
                self.delimited(["(", ")"], Self::expression)?,
            ));
        }
        if !self.is_name_ahead(0) {
            return Err(self.unexpected("an expression"));
        }
        let name = self.name()?;
        if &**name == "not" && operand_follows {
            let operands = vec![self.binding_at_least(COMPARISON - 1)?];
            Ok(ExprKind::Call(Call { name, operands, attributes: Vec::new() }))
        } else if self.is("(") && self.continues() {
            self.call(name).map(ExprKind::Call)
        } else if self.eat("...") {
            Ok(ExprKind::Rest(name.item))
        } else {
            Ok(ExprKind::Name(name.item))
        }
    }

    fn call(&mut self, name: Spanned<crate::Name>) -> Parsed<Call> {
        let mut call = Call { name, operands: Vec::new(), attributes: Vec::new() };
        self.delimited(["(", ")"], |cursor| {
            if cursor.is_name_ahead(0) && cursor.is_ahead(1, "=") {
                let key = cursor.name()?;
                if call.attributes.iter().any(|(given, _)| *given == key) {
                    return Err(cursor
                        .error(&key.span, format!("`{}` is given twice", *key))
                        .help("remove one"));
                }
                cursor.bump();
                call.attributes.push((key, cursor.expression()?));
            } else {
                call.operands.push(cursor.expression()?);
            }
            Ok(())
        })?;
        Ok(call)
    }

    fn list(&mut self) -> Parsed<ExprKind> {
        let mut items = Vec::new();
        while !self.is("]") {
            let item = self.expression()?;
            if items.is_empty() && self.eat("for") {
                let variable = self.name()?.item;
                self.expect("in")?;
                let list = self.expression()?;
                let filter = if self.eat("if") { Some(self.expression()?) } else { None };
                return Ok(ExprKind::Each(Box::new(Each { item, variable, list, filter })));
            }
            items.push(item);
            if !self.eat(",") {
                break;
            }
        }
        Ok(ExprKind::List(items))
    }

    /// A number with its sign, or a truth value.
    fn scalar(&mut self) -> Option<Scalar> {
        let negative = self.is("-");
        let scalar = match &self.ahead(usize::from(negative)).kind {
            TokenKind::Int(x) => Scalar::Int(if negative { -x } else { *x }),
            TokenKind::Float(x) => Scalar::Float(if negative { -x } else { *x }),
            TokenKind::Word(word) => match (*word, negative) {
                ("inf", _) => {
                    Scalar::Float(if negative { f64::NEG_INFINITY } else { f64::INFINITY })
                }
                ("nan", _) => Scalar::Float(f64::NAN),
                ("true" | "false", false) => Scalar::Bool(*word == "true"),
                _ => return None,
            },
            _ => return None,
        };
        self.eat("-");
        self.bump();
        Some(scalar)
    }

    fn tensor(&mut self) -> Parsed<ExprKind> {
        let ty = self.ty()?;
        let elements = self.delimited(["{", "}"], |cursor| {
            let start = cursor.start();
            let scalar = cursor.scalar().ok_or_else(|| cursor.unexpected("a number"))?;
            scalar.literal_of(ty.dtype).ok_or_else(|| {
                let message = format!("{scalar} is not a value of {}", ty.dtype);
                cursor
                    .error(&cursor.since(start, ()).span, message)
                    .help("change the number or the element type")
            })
        })?;
        if elements.len() != ty.elements() {
            let message = format!(
                "{} holds {} elements, but {} are given",
                *ty,
                ty.elements(),
                elements.len()
            );
            return Err(self
                .error(&ty.span, message)
                .help("list every element, in row-major order"));
        }
        Ok(ExprKind::Tensor(Tensor::from_fn(ty.item, |position| elements[position])))
    }
}
