//! Signs that a kernel is wrong on 64 lanes, even once its masks are widened.
//!
//! Most warp code is right there, as two halves: xor shuffles below 32, down shuffles that lanes 0
//! and 32 read, and `threadIdx.x % 32` alone. Only what crosses the halves is reported.

mod text;

use warpfit_core::reading::{Finding, Matters};
use warpfit_core::{Lanes, Rule};

use crate::graph::{Action, Builtin, Collective, Graph, Id, Op};
use crate::source::{Author, Sources};

/// The lines of one kernel that are looked at.
const MAX_SITES: usize = 64;

/// What is wrong, the cure, and when it matters.
type Sign = (&'static str, &'static str, Matters);

const BALLOT: Sign = (
    "a mask with a bit for each lane is kept in 32 bits, which hold half of a 64-lane warp",
    "keep it in 64 bits, or shift it right by `threadIdx.x & 32`",
    Matters::AcrossHalves,
);
const BROADCAST: Sign = (
    "a shuffle with no width reads a lane below 32, so the upper half of a 64-lane warp gets the lower half's value",
    "pass a width of 32 as the shuffle's last argument",
    Matters::AcrossHalves,
);
const VOTE: Sign = (
    "a vote or reduction over the whole warp decides for a group of 32 threads",
    "group the threads by warpSize, or use a ballot and test your own half of it",
    Matters::AcrossHalves,
);
const SHORT_OFFSETS: Sign = (
    "shuffles that span 32 lanes are mixed with lanes counted by warpSize, so half of a 64-lane warp is left out",
    "start the offsets at warpSize / 2, or count lanes by 32 throughout",
    Matters::AcrossHalves,
);
const LONG_OFFSETS: Sign = (
    "shuffles that span warpSize lanes are mixed with lanes counted by 32, so two groups are taken for one",
    "count lanes by warpSize, or pass a width of 32 and start the offsets at 16",
    Matters::OnWideWarps,
);
const LIBRARY_GROUPS: Sign = (
    "a library's warp operation takes the hardware's 64 lanes, while the kernel counts lanes by 32",
    "give the library a logical warp size of 32, or count lanes by warpSize",
    Matters::AcrossHalves,
);
const LIBRARY_BLOCK: Sign = (
    "a library's warp operation needs whole warps, and this block is half of a 64-lane warp",
    "use a block of at least 64 threads, or the library's algorithms that need no warps",
    Matters::InHalfAWarp,
);
const MATRIX: Sign = (
    "a matrix instruction spreads its tile over exactly 32 lanes",
    "use rocWMMA or MFMA there, and count warps by warpSize",
    Matters::OnWideWarps,
);
const INLINE_PTX: Sign = (
    "inline PTX works on 32 lanes, and has no branch for HIP",
    "use the intrinsic, which HIP has too",
    Matters::OnWideWarps,
);

struct Kernel<'g> {
    graph: &'g Graph,
    sources: &'g Sources,
    by_thread: Vec<bool>,
    by_warp_size: Vec<bool>,
    /// Whether the user's code groups threads by the number 32, and whether by `warpSize`.
    counts_32: bool,
    counts_warp_size: bool,
}

pub(crate) fn read(graph: &Graph, sources: &Sources) -> (Lanes, Vec<Finding>) {
    let collective = |id: Id| match graph[id].op {
        Op::Collective { kind, is_inline_asm } => Some((id, kind, is_inline_asm)),
        _ => None,
    };
    let collectives: Vec<_> = graph.ids().filter_map(collective).collect();
    let mut findings: Vec<Finding> = Vec::new();
    if !graph.is_triton && !collectives.is_empty() {
        let kernel = Kernel::of(graph, sources);
        let mut seen = foldhash::HashSet::default();
        for (id, kind, is_inline_asm) in collectives {
            if seen.len() < MAX_SITES
                && seen.insert((graph[id].site, kind))
                && let Some((message, help, matters)) = kernel.sign(id, kind, is_inline_asm)
                && findings.iter().all(|own| own.message != message)
            {
                let place = sources.place(graph[id].site);
                findings.push(Finding {
                    rule: Rule::Lanes,
                    message: message.into(),
                    help: help.into(),
                    place,
                    matters,
                });
            }
        }
    }
    // That sign counts only in a small block, and the launch bounds may rule one in.
    let is_sure = |own: &Finding| own.matters != Matters::InHalfAWarp;
    let lanes = match findings.iter().any(is_sure) {
        true => Lanes::Exactly(32),
        false if graph.gap.is_some() && !graph.is_triton || !findings.is_empty() => Lanes::Unstated,
        false => Lanes::Any,
    };
    (lanes, findings)
}

impl<'g> Kernel<'g> {
    fn of(graph: &'g Graph, sources: &'g Sources) -> Self {
        let by_thread =
            graph.users_of(|id| matches!(graph[id].op, Op::Builtin(Builtin::Thread, _) | Op::Lane));
        let by_warp_size = graph.users_of(|id| graph[id].op == Op::WarpSize);
        let (mut counts_32, mut counts_warp_size) = (false, false);
        let mut seen = foldhash::HashSet::default();
        for node in graph.nodes.iter().filter(|node| node.site.author == Author::User) {
            let [a, b] = node.args[..] else { continue };
            let groups = match (node.op, graph.constant(b)) {
                (Op::And, Some(31 | -32)) | (Op::Floor | Op::Div | Op::Rem, Some(32)) => {
                    by_thread[a]
                }
                (Op::And | Op::Div | Op::Rem, None)
                    if by_thread[a] && by_warp_size[b] && !by_thread[b] =>
                {
                    counts_warp_size = true;
                    false
                }
                _ => false,
            };
            // Some compilers fold `warpSize`, and a macro may be 64 under HIP.
            if groups && seen.len() < MAX_SITES && seen.insert(node.site) {
                match text::follows_warp_size(sources, node.site) {
                    true => counts_warp_size = true,
                    false => counts_32 = true,
                }
            }
        }
        Self { graph, sources, by_thread, by_warp_size, counts_32, counts_warp_size }
    }

    fn sign(&self, id: Id, kind: Collective, is_inline_asm: bool) -> Option<Sign> {
        let (graph, site) = (self.graph, self.graph[id].site);
        if site.author == Author::Portable || text::is_for_nvidia_only(self.sources, site) {
            return None;
        }
        let is_by_32 = self.counts_32 && !self.counts_warp_size;
        if kind == Collective::Matrix {
            return Some(MATRIX);
        }
        if site.author == Author::Cub {
            let is_of_warp = text::mentions(self.sources, site, &["Block"]) != Some(true);
            return Some(if self.counts_32 && is_of_warp && kind != Collective::Other {
                LIBRARY_GROUPS
            } else {
                LIBRARY_BLOCK
            });
        }
        if is_inline_asm
            && site.author == Author::User
            && text::mentions(self.sources, site, &["asm"]) == Some(true)
        {
            return Some(INLINE_PTX);
        }
        let spans_warp = || graph.constant(graph[id].args[2]).is_none_or(|width| width >> 8 == 0);
        match kind {
            Collective::Ballot if self.is_kept(id) => {
                let is_wide =
                    text::mentions(self.sources, site, &["long long", "int64", "popcll", "ffsll"]);
                (is_wide != Some(true)).then_some(BALLOT)
            }
            Collective::Ballot | Collective::Vote | Collective::Reduce => {
                (!self.counts_warp_size && self.decides(id)).then_some(VOTE)
            }
            _ if !kind.is_shuffle() || !spans_warp() => None,
            Collective::Broadcast => {
                let has_width = text::has_width(self.sources, site);
                let is_in_lower_half = !self.by_thread[graph[id].args[1]] || self.counts_32;
                let is_wrong = match has_width {
                    Some(has_width) => !has_width && (self.counts_32 || !self.counts_warp_size),
                    None => is_by_32,
                };
                (is_wrong && is_in_lower_half).then_some(BROADCAST)
            }
            _ if text::has_width(self.sources, site) == Some(true) && is_by_32 => None,
            _ if self.by_warp_size[graph[id].args[1]] => is_by_32.then_some(LONG_OFFSETS),
            _ if text::loop_follows_warp_size(self.sources, site) => {
                is_by_32.then_some(LONG_OFFSETS)
            }
            _ => (self.counts_warp_size && !self.counts_32 && self.reaches_16(kind))
                .then_some(SHORT_OFFSETS),
        }
    }

    /// Whether shuffles of this kind go as far as half of 32 lanes, as a whole warp's do.
    fn reaches_16(&self, kind: Collective) -> bool {
        let graph = self.graph;
        let own = graph
            .nodes
            .iter()
            .filter(|node| matches!(node.op, Op::Collective { kind: own, .. } if own == kind));
        own.map(|node| node.args[1])
            .any(|offset| graph.constant(offset).is_none_or(|offset| offset == 16))
    }

    /// Whether the bits of a ballot are used, other than to test that there are any.
    fn is_kept(&self, ballot: Id) -> bool {
        let graph = self.graph;
        let holds_bits = graph.spread(|id, marks| {
            id == ballot
                || !matches!(graph[id].op, Op::IsZero)
                    && graph.operands(id).iter().any(|&arg| marks[arg])
        });
        let picks =
            |id: Id| graph[id].op == Op::And && graph[id].args.iter().any(|&arg| holds_bits[arg]);
        graph.accesses(|_, _| true).any(|id| holds_bits[id]) || graph.ids().any(picks)
    }

    /// Whether a vote reaches what is written. One that only prolongs a loop does no harm, and nor
    /// does one that only guards some work, unless that is the work of 32 threads.
    fn decides(&self, vote: Id) -> bool {
        let graph = self.graph;
        let follows = graph.users_of(|id| id == vote);
        graph.accesses(|_, action| action != Action::Load).any(|id| {
            let prolongs = graph.loops_around(id).any(|start| follows[graph.again(start)]);
            graph[id].args[usize::from(prolongs || !self.counts_32)..]
                .iter()
                .any(|&arg| follows[arg])
        })
    }
}
