//! The order of a kernel's blocks, its loops, and which blocks lie on every path to which.

use crate::flat::{Block, Flat};

const MAX_LOOP_DEPTH: usize = 32;

pub(crate) struct Loop {
    pub header: usize,
    /// An empty block that every jump back to the header goes through.
    pub latch: usize,
    pub parent: Option<usize>,
}

pub(crate) struct Flow {
    /// The reachable blocks, each after those that jump forward to it. A loop's are together,
    /// from its header to its latch.
    pub order: Vec<usize>,
    pub position: Vec<usize>,
    /// By forward jumps.
    pub predecessors: Vec<Vec<usize>>,
    pub loops: Vec<Loop>,
    /// The innermost loop around each block.
    pub within: Vec<Option<usize>>,
    pub dominators: Tree,
    /// Within one turn of each loop: a latch leads to where its loop is left.
    pub post_dominators: Tree,
}

/// A dominator tree.
pub(crate) struct Tree {
    pub parent: Vec<usize>,
    /// Where each subtree starts and ends, in a walk of the tree.
    span: Vec<(usize, usize)>,
}

impl Tree {
    /// `order` starts with the root, and has each block after its `sources`.
    fn of(order: &[usize], sources: &[Vec<usize>]) -> Self {
        let (mut parent, mut rank) = (vec![order[0]; sources.len()], vec![0; sources.len()]);
        for (at, &block) in order.iter().enumerate().skip(1) {
            let meet = |mut a: usize, mut b: usize| {
                while a != b {
                    if rank[a] > rank[b] { a = parent[a] } else { b = parent[b] }
                }
                a
            };
            // The latest first, so that a chain of early exits is climbed once.
            let mut own = sources[block].clone();
            own.sort_unstable_by_key(|&source| usize::MAX - rank[source]);
            parent[block] = own.into_iter().reduce(meet).unwrap_or(order[0]);
            rank[block] = at;
        }
        let mut size = vec![1; sources.len()];
        order[1..].iter().rev().for_each(|&block| size[parent[block]] += size[block]);
        let (mut span, mut next) = (vec![(0, 0); sources.len()], vec![1; sources.len()]);
        span[order[0]].1 = size[order[0]];
        for &block in &order[1..] {
            let start = next[parent[block]];
            next[parent[block]] += size[block];
            (span[block], next[block]) = ((start, start + size[block]), start + 1);
        }
        Self { parent, span }
    }

    /// Whether `above` is `block` or one of its ancestors.
    pub fn covers(&self, above: usize, block: usize) -> bool {
        (self.span[above].0..self.span[above].1).contains(&self.span[block].0)
    }
}

impl Flow {
    /// Adds a latch to `flat` for each loop.
    pub fn of(flat: &mut Flat) -> Result<Self, String> {
        let (forward, mut loops) = cut_loops(&mut flat.blocks);
        let blocks = &flat.blocks;
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for &block in &forward {
            blocks[block].successors().for_each(|next| predecessors[next].push(block));
        }
        predecessors.iter_mut().for_each(Vec::dedup);
        let dominators = Tree::of(&forward, &predecessors);
        if loops.iter().any(|own| !dominators.covers(own.header, own.latch)) {
            return Err("it jumps into the middle of a loop".into());
        }
        // A header comes before the headers of the loops inside it in the walk of the tree.
        loops.sort_by_key(|own| dominators.span[own.header].0);
        let within = nest(&mut loops, &predecessors)?;
        let order = with_loops_together(&forward, &loops, &within);
        let mut position = vec![usize::MAX; blocks.len()];
        order.iter().enumerate().for_each(|(at, &block)| position[block] = at);

        let exit = blocks.len();
        let mut successors = vec![Vec::new(); exit + 1];
        for &block in &order {
            for next in blocks[block].successors() {
                successors[block].push(next);
                let around = std::iter::successors(within[block], |&own| loops[own].parent);
                let left = around.take_while(|&own| position[next] > position[loops[own].latch]);
                left.for_each(|own| successors[loops[own].latch].push(next));
            }
        }
        let backward: Vec<usize> = [exit].into_iter().chain(order.iter().rev().copied()).collect();
        let post_dominators = Tree::of(&backward, &successors);
        Ok(Self { order, position, predecessors, loops, within, dominators, post_dominators })
    }

    pub fn contains(&self, own: usize, block: usize) -> bool {
        let Loop { header, latch, .. } = self.loops[own];
        (self.position[header]..=self.position[latch]).contains(&self.position[block])
    }
}

/// Sends each jump back to a latch that leads nowhere. Returns the blocks in forward order.
fn cut_loops(blocks: &mut Vec<Block>) -> (Vec<usize>, Vec<Loop>) {
    let count = blocks.len();
    let (mut is_seen, mut is_open) = (vec![false; count], vec![false; count]);
    let (mut latches, mut loops, mut finished) = (vec![None; count], Vec::new(), Vec::new());
    let mut path = vec![(0, 0)];
    while let Some((block, edge)) = path.pop() {
        (is_seen[block], is_open[block]) = (true, true);
        let Some(next) = blocks[block].successors().nth(edge) else {
            is_open[block] = false;
            finished.push(block);
            continue;
        };
        path.push((block, edge + 1));
        if is_open[next] {
            let latch = *latches[next].get_or_insert_with(|| {
                loops.push(Loop { header: next, latch: blocks.len(), parent: None });
                finished.push(blocks.len());
                blocks.push(Block::default());
                blocks.len() - 1
            });
            match &mut blocks[block] {
                Block { condition: Some((_, other)), .. } if edge == 1 => *other = latch,
                own => own.taken = Some(latch),
            }
        } else if !is_seen[next] {
            path.push((next, 0));
        }
    }
    finished.reverse();
    (finished, loops)
}

/// Finds each loop's parent, and the innermost loop of each block. Outer loops come first.
fn nest(loops: &mut [Loop], predecessors: &[Vec<usize>]) -> Result<Vec<Option<usize>>, String> {
    let (mut within, mut depth) = (vec![None; predecessors.len()], vec![1; loops.len()]);
    for own in (0..loops.len()).rev() {
        within[loops[own].header] = Some(own);
        let mut pending = vec![loops[own].latch];
        while let Some(block) = pending.pop() {
            match std::iter::successors(within[block], |&inner| loops[inner].parent).last() {
                None => {
                    within[block] = Some(own);
                    pending.extend(&predecessors[block]);
                }
                Some(inner) if inner != own => {
                    loops[inner].parent = Some(own);
                    depth[own] = depth[own].max(depth[inner] + 1);
                    pending.extend(&predecessors[loops[inner].header]);
                }
                Some(_) => {}
            }
        }
        if depth[own] > MAX_LOOP_DEPTH {
            return Err(format!("its loops are nested over {MAX_LOOP_DEPTH} deep"));
        }
    }
    Ok(within)
}

fn with_loops_together(forward: &[usize], loops: &[Loop], within: &[Option<usize>]) -> Vec<usize> {
    // Each loop's own blocks, with the header of an inner loop standing for all of that loop.
    let mut members = vec![Vec::new(); loops.len() + 1];
    let list = |own: Option<usize>| own.unwrap_or(loops.len());
    for &block in forward {
        match within[block].map(|own| &loops[own]) {
            Some(own) if own.header == block => members[list(own.parent)].push(block),
            Some(own) if own.latch == block => {}
            _ => members[list(within[block])].push(block),
        }
    }
    let mut pending: Vec<usize> = members[loops.len()].iter().rev().copied().collect();
    let mut order = Vec::with_capacity(forward.len());
    while let Some(block) = pending.pop() {
        order.push(block);
        if let Some(own) = within[block].filter(|&own| loops[own].header == block) {
            pending.push(loops[own].latch);
            pending.extend(members[own].iter().rev());
        }
    }
    order
}
