//! A scanner for the directives of PTX text. It does not read instructions.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Form, Kernel};
use crate::{Error, Result};

/// Whether `text`, or a long enough start of it, is a PTX module.
pub fn is_ptx(text: &str) -> bool {
    let mut tokens = Tokens(text);
    tokens.next() == Some(".version") && tokens.nth(1) == Some(".target")
}

/// Lists the kernels of a PTX module. Registers are virtual in PTX, so none are stated.
///
/// # Errors
///
/// If the text is not PTX, ends inside a definition, or has a malformed directive.
pub fn read_ptx(text: &str) -> Result<Vec<Kernel>> {
    let mut module = Module::default();
    let mut tokens = Tokens(text);
    let mut previous = "";
    while let Some(token) = tokens.next() {
        match token {
            ".target" => module.arch = Some(tokens.expect()?),
            ".shared" => module.shared.extend(
                tokens
                    .variables()?
                    .into_iter()
                    .filter(|_| previous != ".extern")
                    .map(|v| (v.name, v)),
            ),
            ".entry" => module.read_entry(&mut tokens)?,
            ".func" => module.read_function(&mut tokens)?,
            "{" => tokens.skip_group("{", "}")?,
            _ => {}
        }
        previous = token;
    }
    module.arch.ok_or_else(|| corrupt("it has no .target"))?;
    let entries = std::mem::take(&mut module.entries);
    Ok(entries
        .into_iter()
        .map(|(kernel, body)| Kernel { static_smem: module.shared_bytes(&body), ..kernel })
        .collect())
}

#[derive(Default)]
struct Module<'a> {
    arch: Option<&'a str>,
    shared: HashMap<&'a str, Variable<'a>>,
    functions: HashMap<&'a str, Body<'a>>,
    entries: Vec<(Kernel, Body<'a>)>,
}

#[derive(Default)]
struct Body<'a> {
    shared: Vec<Variable<'a>>,
    /// The module's shared variables and functions that it names.
    uses: BTreeSet<&'a str>,
}

#[derive(Clone, Copy)]
struct Variable<'a> {
    name: &'a str,
    size: u64,
    align: u64,
}

impl Variable<'_> {
    fn end_after(&self, offset: u64) -> u64 {
        offset
            .checked_next_multiple_of(self.align.max(1))
            .unwrap_or(offset)
            .saturating_add(self.size)
    }
}

impl<'a> Module<'a> {
    fn read_entry(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        let arch = self.arch.ok_or_else(|| corrupt("an .entry precedes the .target"))?;
        let mut kernel = Kernel::nvidia(tokens.expect()?, arch, Form::Ptx);
        loop {
            match tokens.expect()? {
                ".param" => {
                    kernel.param_bytes = tokens.variable(None)?.0.end_after(kernel.param_bytes)
                }
                ".maxntid" => kernel.bound_threads(tokens.triple()?),
                ".reqntid" => kernel.require_block(tokens.triple()?),
                ".reqnctapercluster" => kernel.cluster = Some(tokens.triple()?),
                ".pragma" => while tokens.expect()? != ";" {},
                ";" => return Ok(()),
                "{" => break,
                _ => {}
            }
        }
        self.entries.push((kernel, self.read_body(tokens)?));
        Ok(())
    }

    fn read_function(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        let mut name = "";
        loop {
            match tokens.expect()? {
                "(" => tokens.skip_group("(", ")")?,
                ".pragma" => while tokens.expect()? != ";" {},
                ";" => {
                    self.functions.entry(name).or_default();
                    return Ok(());
                }
                "{" => break,
                word if name.is_empty() && !word.starts_with('.') => name = word,
                _ => {}
            }
        }
        let body = self.read_body(tokens)?;
        self.functions.insert(name, body);
        Ok(())
    }

    fn read_body(&self, tokens: &mut Tokens<'a>) -> Result<Body<'a>> {
        let mut body = Body::default();
        let (mut depth, mut previous) = (1u64, "");
        while depth > 0 {
            let token = tokens.expect()?;
            match token {
                "{" => depth += 1,
                "}" => depth -= 1,
                // After a mnemonic (`ld .shared`) it qualifies an instruction and declares nothing.
                ".shared" if !is_mnemonic(previous) => body.shared.extend(tokens.variables()?),
                _ if may_be_symbol(token)
                    && (self.shared.contains_key(token) || self.functions.contains_key(token)) =>
                {
                    body.uses.insert(token);
                }
                _ => {}
            }
            previous = token;
        }
        Ok(body)
    }

    /// The shared variables of a kernel and of all that it calls, laid out one after another.
    fn shared_bytes(&self, entry: &Body<'a>) -> u64 {
        let (mut total, mut pending, mut seen) = (0, vec![entry], HashSet::new());
        while let Some(body) = pending.pop() {
            for name in body.uses.iter().filter(|name| seen.insert(**name)) {
                total = self.shared.get(name).map_or(total, |variable| variable.end_after(total));
                pending.extend(self.functions.get(name));
            }
            total = body.shared.iter().fold(total, |offset, variable| variable.end_after(offset));
        }
        total
    }
}

fn is_mnemonic(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_lowercase() || first == '.')
}

fn may_be_symbol(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || matches!(first, '_' | '$'))
        && !token.contains('.')
}

/// Words, strings and single punctuation marks, without comments.
#[derive(Clone, Copy)]
struct Tokens<'a>(&'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let in_word = |byte: &u8| {
            byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'%' | 0x80..)
        };
        loop {
            let text = self.0.trim_ascii_start();
            let past = |start: usize, end: &str| {
                text[start..].find(end).map_or(text.len(), |at| start + at + end.len())
            };
            let (len, is_comment) = match text.as_bytes() {
                [] => return None,
                [b'/', b'/', ..] => (past(2, "\n"), true),
                [b'/', b'*', ..] => (past(2, "*/"), true),
                [b'"', ..] => (past(1, "\""), false),
                bytes => (bytes.iter().take_while(|byte| in_word(byte)).count().max(1), false),
            };
            self.0 = &text[len..];
            if !is_comment {
                return Some(&text[..len]);
            }
        }
    }
}

impl<'a> Tokens<'a> {
    fn expect(&mut self) -> Result<&'a str> {
        self.next().ok_or_else(|| corrupt("it ends inside a definition"))
    }

    fn accept(&mut self, wanted: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.next() == Some(wanted);
        if found {
            *self = ahead;
        }
        found
    }

    fn skip_group(&mut self, open: &str, close: &str) -> Result<()> {
        let mut depth = 1u64;
        while depth > 0 {
            let token = self.expect()?;
            depth = depth + u64::from(token == open) - u64::from(token == close);
        }
        Ok(())
    }

    fn number(&mut self) -> Result<u32> {
        let token = self.expect()?;
        let digits = token.trim_end_matches('U');
        let parsed = digits
            .strip_prefix("0x")
            .map_or_else(|| digits.parse(), |hex| u32::from_str_radix(hex, 16));
        parsed.map_err(|_| {
            corrupt(format!(
                "{:?} stands where a number should",
                token.chars().take(40).collect::<String>()
            ))
        })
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

    /// The variables of one declaration, after its state space.
    fn variables(&mut self) -> Result<Vec<Variable<'a>>> {
        let (first, element) = self.variable(None)?;
        let mut variables = vec![first];
        while self.accept(",") {
            variables.push(self.variable(Some(element))?.0);
        }
        Ok(variables)
    }

    /// A variable and its element type, which a later variable of the same declaration inherits.
    fn variable(
        &mut self,
        inherited: Option<Variable<'a>>,
    ) -> Result<(Variable<'a>, Variable<'a>)> {
        let mut element = inherited.unwrap_or(Variable { name: "", size: 1, align: 0 });
        let mut is_pointer = false;
        let name = loop {
            let token = self.expect()?;
            let Some(qualifiers) = token.strip_prefix('.') else { break token };
            for qualifier in qualifiers.split('.') {
                match qualifier {
                    "ptr" => is_pointer = true,
                    // After `.ptr` the alignment is that of the memory pointed to.
                    "align" => {
                        element.align = Some(self.number()?.into())
                            .filter(|_| !is_pointer)
                            .unwrap_or(element.align)
                    }
                    _ => element.size = element.size.saturating_mul(size_factor(qualifier)),
                }
            }
        };
        let mut variable =
            Variable { name, size: element.size, align: element.align.max(element.size) };
        while self.accept("[") {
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

fn corrupt(detail: impl std::fmt::Display) -> Error {
    Error::corrupt("PTX", detail)
}
