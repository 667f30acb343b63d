//! Everything that a kernel can run, and where it reads the block index.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use warpfit_ptx::syntax::{self, Statement, Token};

use super::pointers::Definitions;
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
            if let Entry::Vacant(place) = bodies.entry(index) {
                pending.extend(place.insert(Body::of(module, index)?).next());
            }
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
        let ending = not_recursive(&self.bodies);
        let wait = self.bodies.iter().find_map(|(index, body)| {
            let recurses = |callee: &str| {
                let callee = module.syntax.position(callee);
                !ending.contains(index)
                    && callee.is_some_and(|own| calls(&self.bodies, own, *index))
            };
            waits::find(&body.code, &polls, &pauses, &recurses)
        });
        match wait {
            Some(poll) => {
                let evidence = format!(
                    "the loop or recursion around `{}` at PTX line {} runs until memory changes",
                    poll.text, poll.line
                );
                Err(Refusal::BlocksWait { evidence })
            }
            None => Ok(()),
        }
    }
}

fn callers(bodies: &BTreeMap<usize, Body>) -> BTreeMap<usize, Vec<usize>> {
    let mut callers = BTreeMap::<_, Vec<_>>::new();
    for (&index, body) in bodies {
        body.next().for_each(|callee| callers.entry(callee).or_default().push(index));
    }
    callers
}

/// The functions that pass `test`, and all that can end up calling one.
fn with_callers(bodies: &BTreeMap<usize, Body>, test: impl Fn(&Body) -> bool) -> BTreeSet<usize> {
    let (mut callers, mut found) = (callers(bodies), BTreeSet::new());
    let mut pending: Vec<_> = bodies.keys().copied().filter(|index| test(&bodies[index])).collect();
    while let Some(index) = pending.pop() {
        found.insert(index);
        pending.extend(callers.remove(&index).unwrap_or_default());
    }
    found
}

/// The functions from which no recursion can be reached.
fn not_recursive(bodies: &BTreeMap<usize, Body>) -> BTreeSet<usize> {
    let (callers, mut found) = (callers(bodies), BTreeSet::new());
    let mut open: BTreeMap<_, _> =
        bodies.iter().map(|(&at, own)| (at, own.next().count())).collect();
    let mut pending: Vec<_> = open.keys().copied().filter(|index| open[index] == 0).collect();
    while let Some(index) = pending.pop() {
        found.insert(index);
        for &caller in callers.get(&index).into_iter().flatten() {
            let callees = open.entry(caller).and_modify(|callees| *callees -= 1).or_default();
            pending.extend((*callees == 0).then_some(caller));
        }
    }
    found
}

/// Whether `from` is `to`, or can end up calling it.
fn calls(bodies: &BTreeMap<usize, Body>, from: usize, to: usize) -> bool {
    let (mut pending, mut seen) = (vec![from], BTreeSet::from([from]));
    while let Some(index) = pending.pop() {
        pending.extend(bodies[&index].next().filter(|&callee| seen.insert(callee)));
    }
    seen.contains(&to)
}

impl<'a> Body<'a> {
    fn next(&self) -> impl Iterator<Item = usize> {
        self.callees.union(&self.pointees).copied()
    }

    fn of(module: &'a Module<'a>, index: usize) -> Result<Self, Refusal> {
        let code = module.body(index)?;
        let (mut reads, mut callees, mut pointees) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        let mut definitions = None;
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
                let known = definitions.get_or_insert_with(|| Definitions::of(&code.statements));
                let foreign = "it calls through a pointer that may lead to another module";
                let own = known.pointees(&module.syntax, callee.text);
                pointees.extend(own.ok_or_else(|| unreachable(&callee, foreign))?);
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

fn read(statement: &Statement, token: &Token) -> Result<Option<Register>, Refusal> {
    if token.text.starts_with("%warpfit_") {
        return Err(unreachable(token, "it has a register of the name that would hold the index"));
    }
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
