//! What a launch needs to know of a PTX text. It shares no code with warpfit's parser on purpose.

use std::ffi::CString;
use std::ops::Range;

use crate::h200::product;

pub struct Entry {
    pub name: CString,
    /// The bytes of each parameter.
    pub parameters: Vec<Range<usize>>,
    pub registers: u64,
    pub static_smem: u64,
    pub max_threads: Option<u64>,
    pub required_block: Option<[u32; 3]>,
    pub required_cluster: Option<[u32; 3]>,
    pub traps: bool,
}

/// The kernels of a module, or `None` if one is malformed.
pub fn entries(text: &str) -> Option<Vec<Entry>> {
    let lines: Vec<_> = text.lines().filter_map(|line| line.split("//").next()).collect();
    lines.join("\n").split(".entry").skip(1).map(entry).collect()
}

/// The name and size of each `.global` and `.const` variable. Their first values are not read.
pub fn variables(text: &str) -> impl Iterator<Item = (&str, usize)> {
    text.lines().filter_map(|line| {
        let declaration = line.split('=').next()?;
        words(declaration)
            .find(|word| *word != ".visible")
            .filter(|space| [".global", ".const"].contains(space))?;
        Some((words(declaration.split('[').next()?).last()?, layout(declaration)?.0))
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || ",;[]{}".contains(c)).filter(|word| !word.is_empty())
}

fn entry(text: &str) -> Option<Entry> {
    let (head, rest) = text.split_once('{')?;
    let mut depth = 1;
    let body = &rest[..rest.find(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    })?];
    let (name, head) = head.split_once('(')?;
    let (list, directives) = head.split_once(')')?;

    let mut parameters: Vec<Range<usize>> = Vec::new();
    for declaration in list.split(',').filter(|declaration| !declaration.trim().is_empty()) {
        let (size, alignment) = layout(declaration)?;
        let start = parameters.last().map_or(0, |last| last.end).next_multiple_of(alignment);
        parameters.push(start..start + size);
    }
    let shared = body.split(';').filter(|statement| words(statement).next() == Some(".shared"));
    let directive = |name| {
        let mut rest = words(directives).skip_while(|word| *word != name);
        rest.next()?;
        let mut numbers = rest.map_while(|word| word.parse().ok()).fuse();
        Some([(); 3].map(|()| numbers.next().unwrap_or(1)))
    };
    Some(Entry {
        name: CString::new(name.trim()).ok()?,
        parameters,
        registers: directive(".maxnreg").map_or(32, product),
        static_smem: shared.map(|array| Some(layout(array)?.0 as u64)).sum::<Option<_>>()?,
        max_threads: directive(".maxntid").or(directive(".reqntid")).map(product),
        required_block: directive(".reqntid"),
        required_cluster: directive(".reqnctapercluster"),
        traps: words(body).any(|word| word == "trap"),
    })
}

/// The size and alignment of a declaration such as `.param .align 8 .b8 slice[48]`.
fn layout(declaration: &str) -> Option<(usize, usize)> {
    let bits =
        |word: &str| word.strip_prefix('.')?.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok();
    let width: usize = words(declaration).find_map(bits).filter(|bits| *bits >= 8)?;
    let count = match declaration.split_once('[') {
        Some((_, count)) => words(count).next()?.parse().ok()?,
        None => 1,
    };
    // An alignment after the type is that of what a pointer points to.
    let mut before_type = words(declaration).take_while(|word| bits(word).is_none());
    let stated = before_type.find_map(|word| word.parse().ok()).filter(|bytes| *bytes > 0);
    Some((width / 8 * count, stated.unwrap_or(width / 8)))
}
