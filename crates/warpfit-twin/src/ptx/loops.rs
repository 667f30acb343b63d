//! The loops of a function, as sets of its statements.

use std::collections::{BTreeMap, BTreeSet};

use warpfit_ptx::syntax::{Body, Statement};

/// For each statement, those that can run next. The number of statements stands for leaving.
pub(super) fn successors(code: &Body) -> Vec<Vec<usize>> {
    let (statements, targets) = (&code.statements, code.targets());
    let of = |(index, statement): (usize, &Statement)| {
        let mut next = match statement.opcode() {
            "bra" | "brx" => targets(statement),
            "ret" | "exit" | "trap" => vec![statements.len()],
            _ if statement.head.text == ".branchtargets" => {
                return [targets(statement), vec![index + 1]].concat();
            }
            _ => return vec![index + 1],
        };
        next.extend(statement.guard.map(|_| index + 1));
        next
    };
    statements.iter().enumerate().map(of).collect()
}

/// One loop for each statement that is jumped back to.
pub(super) fn loops(successors: &[Vec<usize>]) -> Vec<BTreeSet<usize>> {
    let mut predecessors = vec![Vec::new(); successors.len() + 1];
    for (from, next) in successors.iter().enumerate() {
        next.iter().for_each(|&to| predecessors[to].push(from));
    }
    let body = |(header, mut pending): (usize, Vec<usize>)| {
        let mut body = BTreeSet::from([header]);
        while let Some(index) = pending.pop() {
            if body.insert(index) {
                pending.extend(&predecessors[index]);
            }
        }
        body
    };
    back_edges(successors).into_iter().map(body).collect()
}

/// The jumps to a statement that is still open in a depth-first walk, by their target.
fn back_edges(successors: &[Vec<usize>]) -> BTreeMap<usize, Vec<usize>> {
    #[derive(Clone, Copy)]
    enum Visit {
        New,
        Open,
        Done,
    }
    let mut visits = vec![Visit::New; successors.len()];
    let (mut edges, mut path) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    path.extend(successors.first().map(|next| (0, next.iter())));
    while let Some((from, next)) = path.last_mut() {
        visits[*from] = Visit::Open;
        match next.next().map(|&to| (to, visits.get(to))) {
            Some((to, Some(Visit::New))) => path.push((to, successors[to].iter())),
            Some((to, Some(Visit::Open))) => edges.entry(to).or_default().push(*from),
            Some(_) => {}
            None => {
                visits[*from] = Visit::Done;
                path.pop();
            }
        }
    }
    edges
}
