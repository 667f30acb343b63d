//! Finds a block that waits for another: a loop whose end depends on a value that it keeps
//! reading from memory which other blocks can write. Grid-wide barriers, look-back scans and
//! locks all have this shape. A compare-and-swap retry and a work queue have it too, but never
//! need another block to run, and are let through.

use std::collections::HashSet;

use warpfit_ptx::syntax::{Body, Statement, Token};

use super::loops::{loops, successors};

/// Says whether the named function can run a statement of some kind.
type Callee<'a> = &'a dyn Fn(&str) -> bool;

/// The read that some loop waits on. A function that `recurses` is a loop as a whole.
pub(super) fn find<'a>(
    code: &Body<'a>,
    polls: Callee,
    pauses: Callee,
    recurses: Callee,
) -> Option<Token<'a>> {
    let statements = &code.statements[..];
    let calls = |statement: &Statement, kind: Callee| {
        statement.call().is_some_and(|(callee, _)| kind(callee.text))
    };
    let is_poll = |statement: &Statement| calls(statement, polls) || sees_other_blocks(statement);
    let is_pause = |statement: &Statement| calls(statement, pauses) || is_pause(statement);
    if !statements.iter().any(|statement| is_poll(statement) || is_pause(statement)) {
        return None;
    }
    let waited_on = |body: &[&Statement<'a>], exits: &[&str]| {
        // A fence makes the compiler repeat a plain load as well.
        let pauses = body.iter().any(|statement| is_pause(statement));
        let mut polls = body.iter().filter(|own| is_poll(own) || pauses && is_plain_load(own));
        let poll = polls.find(|poll| {
            let depends = dependents(poll, body);
            exits.iter().any(|exit| depends.contains(exit))
                && !is_retry(poll, body, &depends)
                && !takes_a_ticket(poll, statements, body, &depends)
        });
        poll.map(|poll| poll.head)
    };
    let successors = successors(code);
    let in_loop = loops(&successors).iter().find_map(|indices| {
        let body: Vec<&Statement> = indices.iter().map(|&index| &statements[index]).collect();
        let leaves =
            |index: &&usize| successors[**index].iter().any(|next| !indices.contains(next));
        let exits = indices.iter().filter(leaves).filter_map(|&index| decider(&statements[index]));
        waited_on(&body, &exits.collect::<Vec<_>>())
    });
    in_loop.or_else(|| {
        let (again, rest): (Vec<_>, Vec<_>) =
            statements.iter().partition(|own| calls(own, recurses));
        let guards = again.iter().filter_map(|call| call.guard);
        let exits: Vec<_> = statements.iter().filter_map(decider).chain(guards).collect();
        again.first().and_then(|_| waited_on(&rest, &exits))
    })
}

/// Whether the statement reads memory in a way that is meant to see other blocks' writes.
pub(super) fn sees_other_blocks(statement: &Statement) -> bool {
    let is_fresh = || {
        ["volatile", "relaxed", "acquire", "mmio", "cv", "cg"]
            .iter()
            .any(|part| statement.head.has(part))
    };
    match statement.opcode() {
        "atom" => !statement.head.has("shared"),
        "ld" | "multimem" => is_fresh() && may_be_global(statement),
        _ => false,
    }
}

fn may_be_global(statement: &Statement) -> bool {
    !["shared", "local", "param", "const", "nc"].iter().any(|space| statement.head.has(space))
}

fn is_plain_load(statement: &Statement) -> bool {
    statement.opcode() == "ld" && may_be_global(statement)
}

pub(super) fn is_pause(statement: &Statement) -> bool {
    matches!(statement.opcode(), "membar" | "fence" | "nanosleep") && !statement.head.has("proxy")
}

/// An atomic that moves its counter on by itself: by a constant, or by an amount that may be zero
/// for all that the code shows, if the result then picks the work to do.
fn takes_a_ticket(
    atom: &Statement,
    function: &[Statement],
    body: &[&Statement],
    depends: &HashSet<&str>,
) -> bool {
    let is_zero = |token: &Token| {
        let digits = ["0x", "0f", "0d"].iter().find_map(|radix| token.text.strip_prefix(radix));
        digits.unwrap_or(token.text).bytes().all(|digit| digit == b'0')
    };
    let is_set_to_zero = |register: &Token| {
        let mut moves = function.iter().filter(|statement| statement.opcode() == "mov");
        moves.any(|statement| matches!(statement.operands, [to, _, from] if to.text == register.text && is_zero(from)))
    };
    let picks_work = || {
        let mut operands = body.iter().flat_map(|statement| statement.split());
        operands.any(|operand| {
            operand.first().is_some_and(|open| matches!(open.text, "[" | "("))
                && operand.iter().any(|token| depends.contains(token.text))
        })
    };
    let moves_on = |amount: &Token| match amount.is_name() {
        true => !is_set_to_zero(amount) && picks_work(),
        false => !is_zero(amount),
    };
    let adds = || atom.split().nth(2).and_then(<[Token]>::last).is_some_and(moves_on);
    atom.opcode() == "atom"
        && (atom.head.has("inc") || atom.head.has("dec") || atom.head.has("add") && adds())
}

/// A compare-and-swap that expects what it last saw, writes something else, and tests whether it did.
fn is_retry(poll: &Statement, body: &[&Statement], depends: &HashSet<&str>) -> bool {
    let operand = |statement: &Statement<'_>, at| {
        statement.split().nth(at).and_then(<[Token]>::last).map(|token| token.text.to_owned())
    };
    let is_seen = |statement, at| operand(statement, at).is_some_and(|own| depends.contains(&*own));
    poll.head.has("cas")
        && is_seen(poll, 2)
        && operand(poll, 2) != operand(poll, 3)
        && body.iter().any(|test| test.opcode() == "setp" && is_seen(test, 1) && is_seen(test, 2))
}

/// The register that picks where a branch goes.
fn decider<'a>(statement: &Statement<'a>) -> Option<&'a str> {
    match statement.opcode() {
        "brx" => statement.operands.first().map(|index| index.text),
        "bra" | "ret" | "exit" | "trap" => statement.guard,
        _ => None,
    }
}

/// Stands for all the memory through which a block's own threads pass values on.
const SCRATCH: &str = "scratch memory";

/// The registers of `body` whose value can depend on the result of `poll`.
fn dependents<'a>(poll: &Statement<'a>, body: &[&Statement<'a>]) -> HashSet<&'a str> {
    let mut depends: HashSet<&str> = flow(poll).0.into_iter().collect();
    let flows: Vec<_> = body.iter().map(|statement| (statement, flow(statement))).collect();
    loop {
        let before = depends.len();
        // `if (*flag) done = true;` passes the value on through a branch alone.
        let branches = body
            .iter()
            .filter_map(|statement| decider(statement))
            .any(|decider| depends.contains(decider));
        for (statement, (written, read)) in &flows {
            let sets_a_flag =
                statement.opcode() == "mov" && read.is_empty() || *written == [SCRATCH];
            if branches && sets_a_flag || read.iter().any(|name| depends.contains(name)) {
                depends.extend(written);
            }
        }
        if depends.len() == before {
            return depends;
        }
    }
}

/// What a statement writes, and what it reads.
fn flow<'a>(statement: &Statement<'a>) -> (Vec<&'a str>, Vec<&'a str>) {
    let names = |tokens: &[Token<'a>]| {
        tokens.iter().filter(|token| token.is_name()).map(|token| token.text).collect::<Vec<_>>()
    };
    let first = statement.split().next().unwrap_or_default();
    let mut read = names(&statement.operands[first.len()..]);
    read.extend(statement.guard);
    let is_scratch = !["global", "param", "const"].iter().any(|space| statement.head.has(space));
    let written = match statement.opcode() {
        "" | "bra" | "brx" | "nanosleep" => Vec::new(),
        // A callee can also hand its result back through a pointer.
        "call" => [names(first), vec![SCRATCH]].concat(),
        "st" | "red" if is_scratch => vec![SCRATCH],
        _ if first.first().is_some_and(|token| token.text == "[")
            && !statement.head.has("param") =>
        {
            Vec::new()
        }
        opcode => {
            read.extend((matches!(opcode, "ld" | "atom") && is_scratch).then_some(SCRATCH));
            names(first)
        }
    };
    (written, read)
}
