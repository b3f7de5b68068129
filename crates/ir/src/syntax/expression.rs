//! The grammar of expressions, read by precedence climbing.

use super::cursor::{Cursor, Parsed};
use super::lexer::TokenKind;
use super::{Binding, Block, Call, Each, Expr, ExprKind, Infix, Spanned};
use crate::{Attr, DType, Diagnostic, Extent, Limit, Scalar, Site, Tensor};

/// How tightly an operator holds its operands, from loosest to tightest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    /// Below every operator.
    Lowest,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Prefix,
}

/// The operator that a token stands for between two operands.
fn infix_operator(token: &TokenKind<'_>) -> Option<Infix> {
    let (TokenKind::Symbol(text) | TokenKind::Word(text)) = *token else { return None };
    Some(match text {
        "or" => Infix::Or,
        "and" => Infix::And,
        "==" => Infix::Equal,
        "!=" => Infix::NotEqual,
        "<" => Infix::Less,
        "<=" => Infix::LessOrEqual,
        ">" => Infix::Greater,
        ">=" => Infix::GreaterOrEqual,
        "in" => Infix::In,
        "+" => Infix::Add,
        "-" => Infix::Subtract,
        "*" => Infix::Multiply,
        "/" => Infix::Divide,
        "%" => Infix::Remainder,
        _ => return None,
    })
}

fn precedence(operator: Infix) -> Precedence {
    match operator {
        Infix::Or => Precedence::Or,
        Infix::And => Precedence::And,
        Infix::Equal
        | Infix::NotEqual
        | Infix::Less
        | Infix::LessOrEqual
        | Infix::Greater
        | Infix::GreaterOrEqual
        | Infix::In => Precedence::Comparison,
        Infix::Add | Infix::Subtract => Precedence::Sum,
        Infix::Multiply | Infix::Divide | Infix::Remainder => Precedence::Product,
    }
}

/// Parses a text that is one expression. `site` holds the text.
pub fn parse_expression(text: &str, site: &Site) -> Result<Expr, Diagnostic> {
    parse_all(text, site, |cursor| {
        // As within brackets, it may then break its lines anywhere.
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

/// Parses a text that is just some `name = expression` lines. `site` holds the text.
pub fn parse_bindings(text: &str, site: &Site) -> Result<Vec<Binding>, Diagnostic> {
    parse_all(text, site, |cursor| {
        let bindings = cursor.bindings()?;
        if !cursor.is_at_end() {
            return Err(cursor.unexpected("a line of the form `name = expression`"));
        }
        Ok(bindings)
    })
}

/// Parses a text that is what may follow `on` in a program. `site` holds the text.
pub fn parse_placement(text: &str, site: &Site) -> Result<crate::Placement, Diagnostic> {
    parse_all(text, site, |cursor| cursor.placement())
}

fn parse_all<T>(
    text: &str,
    site: &Site,
    rule: impl FnOnce(&mut Cursor<'_>) -> Parsed<T>,
) -> Parsed<T> {
    let mut cursor = Cursor::new(text, site);
    let parsed = rule(&mut cursor)?;
    if cursor.is_at_end() {
        Ok(parsed)
    } else {
        Err(cursor.unexpected("the end of the expression"))
    }
}

impl Cursor<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.expression_above(Precedence::Lowest)
    }

    fn is_at_binding(&self) -> bool {
        self.is_name_ahead(0) && (self.is_ahead(1, "=") || self.is_ahead(1, ","))
    }

    fn block(&mut self) -> Parsed<Block> {
        let bindings = self.bindings()?;
        self.eat("return");
        Ok(Block { bindings, result: self.expression()? })
    }

    fn bindings(&mut self) -> Parsed<Vec<Binding>> {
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
        Ok(bindings)
    }

    /// Counts one more level of the tree, whose depth is limited since its readers recurse.
    fn deepen(&mut self) -> Parsed<()> {
        self.depth += 1;
        let checked = Limit::EXPRESSION_DEPTH.check(self.depth, "this nesting");
        checked.map_err(|error| self.placed(&self.ahead(0).span, error))
    }

    /// An expression that takes in only operators which hold more tightly than `floor`.
    fn expression_above(&mut self, floor: Precedence) -> Parsed<Expr> {
        let start = self.start();
        let outer_depth = self.depth;
        self.deepen()?;

        let mut left = self.atom()?;
        while self.continues() {
            let kind = if self.is("[") {
                self.subscript(left)?
            } else if let Some(operator) = infix_operator(self.peek())
                && precedence(operator) > floor
            {
                self.bump();
                let right = self.expression_above(precedence(operator))?;
                ExprKind::Infix(operator, Box::new([left, right]))
            } else {
                break;
            };
            left = self.since(start, kind);
            // A chain such as `a + b + c` deepens the tree without any recursion here.
            self.deepen()?;
        }
        self.depth = outer_depth;
        Ok(left)
    }

    /// What `rule` reads, between brackets.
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

    /// `[index]` or `[start:end]`, after a list.
    fn subscript(&mut self, list: Expr) -> Parsed<ExprKind> {
        self.enclosed(["[", "]"], |cursor| {
            let mut start = None;
            if !cursor.is(":") {
                let index = cursor.expression()?;
                if !cursor.is(":") {
                    return Ok(ExprKind::Index(Box::new([list, index])));
                }
                start = Some(index);
            }
            cursor.expect(":")?;
            let end = if cursor.is("]") { None } else { Some(cursor.expression()?) };
            Ok(ExprKind::Slice(Box::new(list), Box::new([start, end])))
        })
    }

    /// An expression that doesn't start with an operand of an infix operator or a subscript.
    fn atom(&mut self) -> Parsed<Expr> {
        let start = self.start();
        let kind = if let Some(scalar) = self.scalar() {
            ExprKind::Literal(scalar.into())
        } else if let TokenKind::Text(_) = self.peek()
            && let Some(text) = self.peek().content()
        {
            self.bump();
            ExprKind::Literal(Attr::Text(text))
        } else if self.is("(") {
            self.enclosed(["(", ")"], Self::expression)?.item
        } else if self.is("[") {
            self.enclosed(["[", "]"], Self::list)?
        } else if self.eat("-") {
            ExprKind::Negate(Box::new(self.expression_above(Precedence::Prefix)?))
        } else if self.eat("if") {
            self.conditional()?
        } else {
            self.starting_with_word()?
        };
        Ok(self.since(start, kind))
    }

    /// `a then b else c`, after an `if`.
    fn conditional(&mut self) -> Parsed<ExprKind> {
        let condition = self.expression()?;
        self.expect("then")?;
        let if_true = self.expression()?;
        self.expect("else")?;
        let if_false = self.expression()?;
        Ok(ExprKind::If(Box::new([condition, if_true, if_false])))
    }

    fn starting_with_word(&mut self) -> Parsed<ExprKind> {
        if let TokenKind::Word(word) = self.peek()
            && let Some(dtype) = DType::named(word)
        {
            if self.is_ahead(1, "[") {
                return self.tensor();
            }
            self.bump();
            return Ok(ExprKind::Literal(dtype.into()));
        }

        // `fused`, `piece` and `not` may also name values, so what follows them decides.
        let name_follows = self.is_name_ahead(1) && !self.ahead(1).starts_line;
        if self.is_ahead(1, "{") && self.eat("fused") {
            let block = self.enclosed(["{", "}"], Self::block)?;
            return Ok(ExprKind::Fused(Box::new(block)));
        }
        if name_follows && self.eat("piece") {
            let whole = self.name()?;
            let region = self.region()?;
            let operands = self.delimited(["(", ")"], Self::expression)?;
            return Ok(ExprKind::Piece(whole, region, operands));
        }

        if !self.is_name_ahead(0) {
            return Err(self.unexpected("an expression"));
        }
        let name = self.name()?;
        if &**name == "not" && name_follows {
            // `not a == b` negates the comparison, and `not a and b` only `a`.
            let operands = vec![self.expression_above(Precedence::And)?];
            Ok(ExprKind::Call(Call { name, operands, attributes: Vec::new() }))
        } else if self.is("(") && self.continues() {
            self.call(name).map(ExprKind::Call)
        } else if self.eat("...") {
            Ok(ExprKind::Rest(name.item))
        } else if self.names_dimensions
            && let Some(dimension) = self.dimensions.get(&name.item)
        {
            Ok(ExprKind::Literal(Extent::from(dimension.clone()).into()))
        } else {
            Ok(ExprKind::Name(name.item))
        }
    }

    /// `(a, b, axis=1)`, after the name of what is called.
    fn call(&mut self, name: Spanned<crate::Name>) -> Parsed<Call> {
        let mut call = Call { name, operands: Vec::new(), attributes: Vec::new() };
        // A value may have the name of a dimension, and `shape(n)` then asks about the value.
        let names_dimensions = self.names_dimensions && !self.is_ahead(2, ")");
        self.naming_dimensions(names_dimensions, |cursor| {
            cursor.delimited(["(", ")"], |cursor| cursor.argument(&mut call))
        })?;
        Ok(call)
    }

    /// Adds an operand or an attribute to a call.
    fn argument(&mut self, call: &mut Call) -> Parsed<()> {
        let is_attribute = self.is_name_ahead(0) && self.is_ahead(1, "=");
        if !is_attribute {
            call.operands.push(self.expression()?);
            return Ok(());
        }
        let key = self.name()?;
        if call.attributes.iter().any(|(given, _)| *given == key) {
            let error = self.error(&key.span, format!("`{}` is given twice", *key));
            return Err(error.help("remove one"));
        }
        self.expect("=")?;
        call.attributes.push((key, self.naming_dimensions(true, Self::expression)?));
        Ok(())
    }

    /// `a, b` or `item for variable in list if filter`, within square brackets.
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

    /// Takes a number with its sign, or a truth value, if one is next.
    fn scalar(&mut self) -> Option<Scalar> {
        let is_negative = self.is("-");
        let unsigned = self.ahead(usize::from(is_negative)).kind;
        let scalar = match unsigned {
            TokenKind::Int(x) => Scalar::Int(if is_negative { -x } else { x }),
            TokenKind::Float(x) => Scalar::Float(if is_negative { -x } else { x }),
            TokenKind::Word("inf") if is_negative => Scalar::Float(f64::NEG_INFINITY),
            TokenKind::Word("inf") => Scalar::Float(f64::INFINITY),
            TokenKind::Word("nan") => Scalar::Float(f64::NAN),
            TokenKind::Word("true") if !is_negative => Scalar::Bool(true),
            TokenKind::Word("false") if !is_negative => Scalar::Bool(false),
            _ => return None,
        };
        self.eat("-");
        self.bump();
        Some(scalar)
    }

    /// `i64[2] {4, 9}`
    fn tensor(&mut self) -> Parsed<ExprKind> {
        let ty = self.ty()?;
        self.require_static(&ty, "a constant")?;
        let elements = self.delimited(["{", "}"], |cursor| cursor.element(ty.dtype))?;
        let wanted = ty.elements();
        let given = elements.len();
        if given != wanted {
            let message = format!("{} holds {wanted} elements, but {given} are given", *ty);
            let error = self.error(&ty.span, message);
            return Err(error.help("list every element, in row-major order"));
        }
        Ok(ExprKind::Tensor(Tensor::from_fn(ty.item, |position| elements[position])))
    }

    fn element(&mut self, dtype: DType) -> Parsed<Scalar> {
        let start = self.start();
        let scalar = self.scalar().ok_or_else(|| self.unexpected("a number"))?;
        scalar.literal_of(dtype).ok_or_else(|| {
            self.error(&self.span_since(start), format!("{scalar} is not a value of {dtype}"))
                .help("change the number or the element type")
        })
    }
}
