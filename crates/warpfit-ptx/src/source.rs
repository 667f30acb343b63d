//! The source files that a module names, and the lines of them that a user can act on.

use std::panic::RefUnwindSafe;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use warpfit_core::reading::Place;

use crate::syntax::Loc;

type Open = Box<dyn Fn(&str) -> Option<String> + Send + Sync + RefUnwindSafe>;

/// Who wrote a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Author {
    #[default]
    User,
    /// Intrinsics, and Triton's language.
    Toolkit,
    /// CUB and Thrust, whose AMD versions take the hardware's lanes.
    Cub,
    /// Cooperative groups and warpfit's header, whose widths are explicit.
    Portable,
}

/// The innermost line of the user's that an instruction belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub file: u32,
    /// 0 if it is not known.
    pub line: u32,
    /// The library that was called there, if the instruction is its.
    pub author: Author,
}

pub(crate) struct Sources {
    names: HashMap<u32, (String, Author)>,
    open: Open,
    opened: Mutex<HashMap<String, Option<Arc<str>>>>,
}

impl Sources {
    pub fn new(names: HashMap<u32, String>, open: Open) -> Self {
        let names = names.into_iter().map(|(file, name)| {
            let author = author_of(&name);
            (file, (name, author))
        });
        Self { names: names.collect(), open, opened: Mutex::default() }
    }

    pub fn opened_by(&self, open: Open) -> Self {
        Self { names: self.names.clone(), open, opened: Mutex::default() }
    }

    /// The site of each `.loc` of a function that is called from `call`.
    pub fn sites(&self, locs: &[Loc], call: Site) -> Vec<Site> {
        let mut sites: Vec<Site> = Vec::with_capacity(locs.len());
        for loc in locs {
            let outer = loc.caller.map_or(call, |caller| sites[caller]);
            sites.push(match self.names.get(&loc.file).map_or(Author::User, |own| own.1) {
                Author::User if loc.line == 0 => sites.last().copied().unwrap_or(outer),
                Author::User => Site { file: loc.file, line: loc.line, author: Author::User },
                // A kernel of the library's own has no better line.
                author if outer.line == 0 => Site { file: loc.file, line: loc.line, author },
                author => Site { author: author.max(outer.author), ..outer },
            });
        }
        sites
    }

    /// The user's own files, in the order of their numbers.
    pub fn own_files(&self) -> Vec<&str> {
        let mut files = Vec::from_iter(self.names.iter().filter(|(_, own)| own.1 == Author::User));
        files.sort_unstable();
        files.into_iter().map(|(_, (name, _))| name.as_str()).collect()
    }

    pub fn name(&self, site: Site) -> Option<&str> {
        self.names.get(&site.file).filter(|_| site.line != 0).map(|(name, _)| name.as_str())
    }

    pub fn text(&self, name: &str) -> Option<Arc<str>> {
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        opened.entry(name.to_owned()).or_insert_with(|| (self.open)(name).map(Arc::from)).clone()
    }

    /// The source from the site's line to the end of its statement.
    pub fn statement(&self, site: Site) -> Option<String> {
        let (text, mut statement) = (self.text(self.name(site)?)?, String::new());
        for line in text.lines().skip(site.line as usize - 1).take(8) {
            statement += line.split("//").next().unwrap_or_default();
            if statement.trim_end().ends_with([';', '{', '}']) {
                break;
            }
        }
        Some(statement)
    }

    pub fn place(&self, site: Site) -> Option<Place> {
        let file = self.name(site)?;
        let text = self.text(file);
        let line = text.as_deref().and_then(|text| text.lines().nth(site.line as usize - 1));
        Some(Place { file: file.to_owned(), line: site.line, text: line.map(str::to_owned) })
    }
}

fn author_of(path: &str) -> Author {
    let path = format!("/{}", path.replace('\\', "/"));
    let has = |parts: &[&str]| parts.iter().any(|part| path.contains(part));
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_intrinsic = name.starts_with("sm_") && name.contains(".h")
        || ["device_functions.h", "device_atomic_", "cuda_fp", "cuda_bf16.h", "math_functions.h"]
            .iter()
            .chain(&["__clang_cuda_", "__nv_nvrtc_builtin"])
            .any(|start| name.starts_with(start));
    if has(&["/cooperative_groups", "/warpfit.h", "/warpfit_vendor"]) {
        Author::Portable
    } else if has(&["/cub/", "/thrust/"]) {
        Author::Cub
    } else if is_intrinsic
        || has(&["-linux/include/", "/cuda/include/", "/include/crt/", "/cuda/std/"])
        || has(&["/usr/include/", "/triton/language/"])
    {
        Author::Toolkit
    } else {
        Author::User
    }
}
