//! Everything that a kernel can run, and where it reads the block index.

use std::collections::{BTreeMap, BTreeSet};

use warpfit_ptx::syntax::{self, Function, Statement, Token};

use super::{Module, waits};
use crate::Refusal;

/// The special registers whose value differs between a slice and the whole launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Vector {
    Block,
    Grid,
    Cluster,
    Clusters,
}

impl Vector {
    fn of(token: &Token) -> Option<Self> {
        let name = token.text.strip_prefix('%')?.split('.').next()?;
        [Self::Block, Self::Grid, Self::Cluster, Self::Clusters]
            .into_iter()
            .find(|vector| vector.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Block => "ctaid",
            Self::Grid => "nctaid",
            Self::Cluster => "clusterid",
            Self::Clusters => "nclusterid",
        }
    }
}

/// One component of such a register, as `%ctaid.y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Register {
    pub vector: Vector,
    pub axis: usize,
}

pub(super) const AXES: [&str; 3] = ["x", "y", "z"];

/// The driver supplies these, and no result of theirs depends on the block.
const DRIVER_FUNCTIONS: [&str; 4] = ["vprintf", "__assertfail", "malloc", "free"];

pub(super) struct Body<'a> {
    pub code: syntax::Body<'a>,
    pub reads: Vec<(Token<'a>, Register)>,
    /// What it calls by name.
    pub callees: BTreeSet<usize>,
    /// What it might call through a pointer.
    pointees: BTreeSet<usize>,
}

/// The functions that a kernel can run, itself included, by their index in the module.
pub(super) struct Reach<'a> {
    pub bodies: BTreeMap<usize, Body<'a>>,
    /// Those that read the block index or the grid, themselves or through what they call.
    pub readers: BTreeSet<usize>,
}

impl<'a> Reach<'a> {
    pub fn of(module: &'a Module<'a>, kernel: usize) -> Result<Self, Refusal> {
        let entry = &module.syntax.functions[kernel];
        if let Some(token) =
            entry.header.iter().find(|token| token.is_directive("blocksareclusters"))
        {
            return Err(unreachable(token, "its grid is launched in clusters, not in blocks"));
        }
        let (mut bodies, mut pending) = (BTreeMap::new(), vec![kernel]);
        while let Some(index) = pending.pop() {
            let body = Body::of(module, index)?;
            let next: Vec<usize> = body.callees.union(&body.pointees).copied().collect();
            bodies.insert(index, body);
            pending.extend(next);
            pending.retain(|index| !bodies.contains_key(index));
        }
        let readers = with_callers(&bodies, |body| !body.reads.is_empty());
        if let Some(&index) =
            bodies.values().flat_map(|body| &body.pointees).find(|index| readers.contains(index))
        {
            let function = &module.syntax.functions[index];
            let what = format!("`{}` reads it, and may be called through a pointer", function.name);
            return Err(unreachable(&function.header[function.name_at], &what));
        }
        let reach = Self { bodies, readers };
        reach.refuse_separate_state(kernel)?;
        reach.refuse_waits(module)?;
        Ok(reach)
    }

    pub fn reads(&self) -> impl Iterator<Item = &(Token<'a>, Register)> {
        self.bodies.values().flat_map(|body| &body.reads)
    }

    /// A copy of a function would have its own copy of a variable that is declared inside it.
    fn refuse_separate_state(&self, kernel: usize) -> Result<(), Refusal> {
        let copied = self
            .readers
            .iter()
            .chain([&kernel])
            .flat_map(|index| &self.bodies[index].code.statements);
        for statement in copied.filter(|statement| statement.head.is_directive("global")) {
            if let Some(name) = statement.operands.iter().find(|token| token.is_name()) {
                return Err(Refusal::separate_state(name.text));
            }
        }
        Ok(())
    }

    fn refuse_waits(&self, module: &Module) -> Result<(), Refusal> {
        let can_run = |kind: fn(&Statement) -> bool| {
            let functions =
                with_callers(&self.bodies, |body| body.code.statements.iter().any(kind));
            move |callee: &str| match module.syntax.position(callee) {
                Some(index) => functions.contains(&index),
                None => callee.starts_with('%') && !functions.is_empty(),
            }
        };
        let (polls, pauses) = (can_run(waits::sees_other_blocks), can_run(waits::is_pause));
        match self.bodies.values().find_map(|body| waits::find(&body.code, &polls, &pauses)) {
            Some(poll) => {
                let evidence = format!(
                    "the loop around `{}` at PTX line {} runs until memory changes",
                    poll.text, poll.line
                );
                Err(Refusal::BlocksWait { evidence })
            }
            None => Ok(()),
        }
    }
}

/// The functions that pass `test`, and all that can end up calling one.
fn with_callers(bodies: &BTreeMap<usize, Body>, test: impl Fn(&Body) -> bool) -> BTreeSet<usize> {
    let mut found: BTreeSet<usize> =
        bodies.iter().filter(|(_, body)| test(body)).map(|(&index, _)| index).collect();
    loop {
        let before = found.len();
        for (&index, body) in bodies {
            if body.callees.union(&body.pointees).any(|callee| found.contains(callee)) {
                found.insert(index);
            }
        }
        if found.len() == before {
            return found;
        }
    }
}

impl<'a> Body<'a> {
    fn of(module: &'a Module<'a>, index: usize) -> Result<Self, Refusal> {
        let code = module.body(index)?;
        let (mut reads, mut callees, mut pointees) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for statement in &code.statements {
            if statement.opcode() == "clusterlaunchcontrol" {
                return Err(unreachable(
                    &statement.head,
                    "`clusterlaunchcontrol` gets block indices from the hardware",
                ));
            }
            for token in statement.operands {
                reads.extend(read(statement, token)?.map(|register| (*token, register)));
            }
            let Some((callee, _)) = statement.call() else { continue };
            if let Some(index) = module.syntax.position(callee.text) {
                callees.insert(index);
            } else if callee.text.starts_with('%') {
                pointees = address_taken(module)?;
                if pointees.is_empty() {
                    return Err(unreachable(
                        &callee,
                        "it calls a function of another module through a pointer",
                    ));
                }
            } else if !DRIVER_FUNCTIONS.contains(&callee.text) {
                return Err(unreachable(
                    &callee,
                    &format!("it calls `{}`, whose code is not in this module", callee.text),
                ));
            }
        }
        Ok(Self { code, reads, callees, pointees })
    }
}

/// The functions that a pointer made in this module can lead to.
fn address_taken(module: &Module) -> Result<BTreeSet<usize>, Refusal> {
    let mut names = module.syntax.initialisers.clone();
    for index in 0..module.bodies.len() {
        let statements = module.body(index)?.statements;
        let others = statements.iter().filter(|statement| statement.opcode() != "call");
        names.extend(others.flat_map(|statement| statement.operands).map(|token| token.text));
    }
    let is_taken = |function: &Function| !function.is_kernel && names.contains(function.name);
    Ok((0..module.syntax.functions.len())
        .filter(|&index| is_taken(&module.syntax.functions[index]))
        .collect())
}

fn read(statement: &Statement, token: &Token) -> Result<Option<Register>, Refusal> {
    if token.text == "%gridid" {
        return Err(unreachable(token, "`%gridid` differs from slice to slice"));
    }
    let Some(vector) = Vector::of(token) else { return Ok(None) };
    let axis =
        token.text.split_once('.').and_then(|(_, axis)| AXES.iter().position(|&own| own == axis));
    let is_narrow =
        [".u16", ".s16", ".b16"].iter().any(|narrow| statement.head.text.ends_with(narrow));
    match axis {
        Some(axis) if !is_narrow => Ok(Some(Register { vector, axis })),
        _ => Err(unreachable(
            token,
            &format!(
                "`{}` reads `{}` other than as one 32-bit axis",
                statement.head.text, token.text
            ),
        )),
    }
}

fn unreachable(token: &Token, what: &str) -> Refusal {
    Refusal::UnreachableRead { evidence: format!("{what} (PTX line {})", token.line) }
}
