//! A module's functions, variables and source files.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::lex::{Lexer, Start, Token, integer};
use super::{Malformed, Result, Signature, Variable, variables};

/// Whether `text`, or a long enough start of it, is a PTX module.
pub fn is_ptx(text: &str) -> bool {
    let mut lexer = Lexer::new(text);
    let mut next = || lexer.next().ok().flatten().map(|token| token.text);
    matches!([next(), next(), next()], [Some(".version"), _, Some(".target")])
}

/// A PTX module.
pub struct Module<'a> {
    /// The whole text.
    pub text: &'a str,
    /// The architecture, such as `sm_90a`.
    pub target: &'a str,
    /// The definitions, in order.
    pub functions: Vec<Function<'a>>,
    /// The shared variables outside any function, but not the dynamic ones.
    pub shared: HashMap<&'a str, Variable<'a>>,
    /// Every name that the initialisers of variables mention.
    pub initialisers: HashSet<&'a str>,
    /// The source files, by the numbers that `.loc` gives them.
    pub files: HashMap<u32, String>,
    by_name: HashMap<&'a str, usize>,
}

/// The definition of a kernel or of a device function.
pub struct Function<'a> {
    /// As it is written, mangled or not.
    pub name: &'a str,
    /// Whether it is an entry point.
    pub is_kernel: bool,
    /// From `.entry` or `.func` up to the body.
    pub header: Vec<Token<'a>>,
    /// The index of the name in the header.
    pub name_at: usize,
    /// The header between the parentheses, which a function with no parameter need not have.
    pub parameters: Option<Range<usize>>,
    /// The brace before the body.
    pub open: Token<'a>,
    /// The brace after it.
    pub close: Token<'a>,
    text: &'a str,
}

impl<'a> Module<'a> {
    /// Reads PTX from any compiler.
    ///
    /// # Errors
    /// The text has no `.target`, or ends inside a definition, a comment or a string.
    pub fn parse(text: &'a str) -> Result<Self> {
        let mut module = Self {
            text,
            target: "",
            functions: Vec::new(),
            shared: HashMap::default(),
            initialisers: HashSet::default(),
            files: HashMap::default(),
            by_name: HashMap::default(),
        };
        let (mut lexer, mut previous) = (Lexer::new(text), "");
        while let Some(token) = lexer.next()? {
            match token.text {
                ".target" if module.target.is_empty() => module.target = lexer.expect(&token)?.text,
                ".file" => module.read_file(&token, &mut lexer)?,
                "{" => drop(lexer.skip_braces(&token)?),
                "=" => module.read_initialiser(&mut lexer)?,
                ".shared" if previous != ".extern" => {
                    let declared = variables(&up_to_semicolon(&token, &mut lexer)?)?;
                    module.shared.extend(declared.into_iter().map(|own| (own.name, own)));
                }
                _ if token.is_directive("entry") || token.is_directive("func") => {
                    module.functions.extend(Function::parse(text, token, &mut lexer)?);
                }
                _ => {}
            }
            previous = token.text;
        }
        if module.target.is_empty() {
            return Err(Malformed { line: 1, reason: "there is no `.target` directive" });
        }
        let names = module.functions.iter().map(|function| function.name);
        module.by_name = names.zip(0..).collect();
        Ok(module)
    }

    /// The index of the function `name` among [`functions`](Self::functions).
    pub fn position(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    /// The entry points.
    pub fn kernels(&self) -> impl Iterator<Item = &Function<'a>> {
        self.functions.iter().filter(|function| function.is_kernel)
    }

    /// `.file 1 "name"`, or `.file 1 "folder" "name"`.
    fn read_file(&mut self, keyword: &Token, lexer: &mut Lexer<'a>) -> Result<()> {
        let number = integer(lexer.expect(keyword)?.text).and_then(|n| u32::try_from(n).ok());
        let mut parts = Vec::new();
        while let Some(string) = lexer.clone().next()?.filter(|next| next.text.starts_with('"')) {
            parts.push(string.text.trim_matches('"').replace(r"\\", r"\"));
            lexer.next()?;
        }
        let absolute = parts.iter().rposition(|part| part.starts_with('/')).unwrap_or(0);
        self.files.extend(number.map(|number| (number, parts[absolute..].join("/"))));
        Ok(())
    }

    fn read_initialiser(&mut self, lexer: &mut Lexer<'a>) -> Result<()> {
        while let Some(token) = lexer.next()?.filter(|token| token.text != ";") {
            if token.is_name() {
                self.initialisers.insert(token.text);
            }
        }
        Ok(())
    }
}

fn up_to_semicolon<'a>(keyword: &Token, lexer: &mut Lexer<'a>) -> Result<Vec<Token<'a>>> {
    let mut tokens = Vec::new();
    loop {
        match lexer.expect(keyword)? {
            Token { text: ";", .. } => return Ok(tokens),
            token => tokens.push(token),
        }
    }
}

impl<'a> Function<'a> {
    /// The function that starts at `keyword`, unless it is only declared.
    fn parse(text: &'a str, keyword: Token<'a>, lexer: &mut Lexer<'a>) -> Result<Option<Self>> {
        let (mut header, mut is_in_pragma) = (vec![keyword], false);
        let (mut name_at, mut parameters, mut list_at) = (None, None, None);
        let open = loop {
            let (token, at) = (lexer.expect(&keyword)?, header.len());
            match token.text {
                // A pragma ends in a semicolon even between a kernel's parameters and its body.
                ".pragma" => is_in_pragma = true,
                ";" if is_in_pragma => is_in_pragma = false,
                ";" => return Ok(None),
                "{" => break token,
                "(" => list_at = Some(at),
                ")" => {
                    let own = list_at.take().filter(|open| name_at == Some(open - 1));
                    parameters = parameters.or(own.map(|open| open + 1..at));
                }
                _ if name_at.is_none() && list_at.is_none() && token.is_name() => {
                    name_at = Some(at)
                }
                _ => {}
            }
            header.push(token);
        };
        let name_at = name_at.ok_or_else(|| keyword.malformed("a function has no name"))?;
        Ok(Some(Self {
            name: header[name_at].text,
            is_kernel: keyword.has("entry"),
            header,
            name_at,
            parameters,
            open,
            close: lexer.skip_braces(&open)?,
            text,
        }))
    }

    pub(crate) fn start(&self) -> Start {
        Start { offset: self.header[0].start, line: self.header[0].line }
    }

    /// The function that had this [`start`](Self::start) when `text` was parsed.
    pub(crate) fn at(text: &'a str, start: Start) -> Option<Self> {
        let mut lexer = Lexer::from(text, start);
        Self::parse(text, lexer.next().ok()??, &mut lexer).ok()?
    }

    /// Its parameters, results and launch bounds.
    ///
    /// # Errors
    /// A declaration or a directive is malformed.
    pub fn signature(&self) -> Result<Signature<'a>> {
        Signature::of(self)
    }

    /// The text between its braces.
    pub fn code(&self) -> &'a str {
        &self.text[self.open.end()..self.close.start]
    }

    /// The tokens between its braces, for [`Body::parse`](super::Body::parse).
    pub fn lex(&self) -> Vec<Token<'a>> {
        let mut lexer = Lexer::between(self.text, &self.open, &self.close);
        // Finding the closing brace has shown that every comment and string is closed.
        std::iter::from_fn(|| lexer.next().ok().flatten()).collect()
    }
}
