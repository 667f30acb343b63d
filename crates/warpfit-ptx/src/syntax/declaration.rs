//! Variables, parameters and the directives of a function's header.

use super::lex::{CUT_SHORT, Token, integer};
use super::{Function, Malformed, Result};

/// A variable or a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable<'a> {
    /// As it is written.
    pub name: &'a str,
    /// In bytes.
    pub size: u64,
    /// In bytes.
    pub align: u64,
    /// Whether it is declared with `.ptr`. nvcc declares its pointers as plain integers.
    pub is_pointer: bool,
    /// Whether it has elements. A struct is declared as an array of bytes.
    pub is_array: bool,
}

impl Variable<'_> {
    /// The same without its name, and so free of the text.
    pub fn unnamed(&self) -> Variable<'static> {
        let Self { size, align, is_pointer, is_array, .. } = *self;
        Variable { name: "", size, align, is_pointer, is_array }
    }

    /// Where it ends, if it is laid out after `offset`.
    pub fn end_after(&self, offset: u64) -> u64 {
        offset
            .checked_next_multiple_of(self.align.max(1))
            .unwrap_or(offset)
            .saturating_add(self.size)
    }
}

/// What the header of a function declares.
#[derive(Clone, Debug, Default)]
pub struct Signature<'a> {
    /// The parameters, in order.
    pub parameters: Vec<Variable<'a>>,
    /// The results of a device function.
    pub results: Vec<Variable<'a>>,
    /// `.maxntid`, whose product bounds the threads of a block.
    pub max_block: Option<[u32; 3]>,
    /// `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    /// `.reqnctapercluster`.
    pub cluster: Option<[u32; 3]>,
}

impl<'a> Signature<'a> {
    pub(super) fn of(function: &Function<'a>) -> Result<Self> {
        let header = &function.header;
        let list = |tokens: &[Token<'a>]| -> Result<Vec<_>> {
            let declarations =
                tokens.split(|token| token.text == ",").filter(|own| !own.is_empty());
            declarations.map(|tokens| Ok(Cursor::new(tokens).variable(None)?.0)).collect()
        };
        let lists = header[..function.name_at].split(|token| matches!(token.text, "(" | ")"));
        let mut results = lists.skip(1).filter(|list| {
            list.first().is_some_and(|space| space.has("param") || space.has("reg"))
        });
        let own = function.parameters.clone().unwrap_or(function.name_at..function.name_at);
        let mut signature = Self {
            parameters: list(&header[own.clone()])?,
            results: list(results.next().unwrap_or_default())?,
            ..Self::default()
        };
        let mut directives = Cursor::new(&header[own.end..]);
        while let Ok(token) = directives.expect() {
            match token.text {
                ".maxntid" => signature.max_block = Some(directives.triple()?),
                ".reqntid" => signature.required_block = Some(directives.triple()?),
                ".reqnctapercluster" => signature.cluster = Some(directives.triple()?),
                _ => {}
            }
        }
        Ok(signature)
    }
}

/// The variables of one declaration: the tokens after its state space, without the semicolon.
///
/// # Errors
/// A name is missing, or a size is not a number.
pub fn variables<'a>(tokens: &[Token<'a>]) -> Result<Vec<Variable<'a>>> {
    let mut cursor = Cursor::new(tokens);
    let (first, element) = cursor.variable(None)?;
    let mut variables = vec![first];
    while cursor.accept(",") {
        variables.push(cursor.variable(Some(element))?.0);
    }
    Ok(variables)
}

struct Cursor<'t, 'a> {
    rest: &'t [Token<'a>],
    line: usize,
}

impl<'t, 'a> Cursor<'t, 'a> {
    fn new(tokens: &'t [Token<'a>]) -> Self {
        Self { rest: tokens, line: tokens.first().map_or(1, |token| token.line) }
    }

    fn expect(&mut self) -> Result<Token<'a>> {
        let token = self.rest.split_off_first();
        token.copied().ok_or(Malformed { line: self.line, reason: CUT_SHORT })
    }

    fn accept(&mut self, wanted: &str) -> bool {
        self.rest.first().is_some_and(|token| token.text == wanted) && self.expect().is_ok()
    }

    fn number(&mut self) -> Result<u32> {
        let token = self.expect()?;
        let number = integer(token.text).and_then(|number| number.try_into().ok());
        number.ok_or_else(|| token.malformed("a number of at most 32 bits should stand here"))
    }

    fn triple(&mut self) -> Result<[u32; 3]> {
        let mut axes = [self.number()?, 1, 1];
        for axis in &mut axes[1..] {
            if self.accept(",") {
                *axis = self.number()?;
            }
        }
        Ok(axes)
    }

    /// A variable and its element type, which a later variable of the same declaration inherits.
    fn variable(
        &mut self,
        inherited: Option<Variable<'a>>,
    ) -> Result<(Variable<'a>, Variable<'a>)> {
        let mut element = inherited.unwrap_or(Variable {
            name: "",
            size: 1,
            align: 0,
            is_pointer: false,
            is_array: false,
        });
        let name = loop {
            let token = self.expect()?;
            if !token.text.starts_with('.') {
                break token.text;
            }
            for qualifier in token.parts() {
                match qualifier {
                    "ptr" => element.is_pointer = true,
                    // After `.ptr` the alignment is that of the memory pointed to.
                    "align" if element.is_pointer => drop(self.number()?),
                    "align" => element.align = self.number()?.into(),
                    _ => element.size = element.size.saturating_mul(size_factor(qualifier)),
                }
            }
        };
        let mut variable = Variable { name, align: element.align.max(element.size), ..element };
        while self.accept("[") {
            variable.is_array = true;
            let mut count = 0;
            if !self.accept("]") {
                count = self.number()?;
                self.accept("]");
            }
            variable.size = variable.size.saturating_mul(count.into());
        }
        Ok((variable, element))
    }
}

/// Bytes for a type, elements for a vector, and 1 for any other qualifier.
fn size_factor(qualifier: &str) -> u64 {
    match qualifier {
        "v2" | "b16" | "u16" | "s16" | "f16" | "bf16" => 2,
        "v4" | "b32" | "u32" | "s32" | "f32" | "f16x2" | "bf16x2" => 4,
        "v8" | "b64" | "u64" | "s64" | "f64" => 8,
        "b128" => 16,
        _ => 1,
    }
}
