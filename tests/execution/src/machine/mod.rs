//! An interpreter for the integer PTX that NVRTC writes. It panics on anything else.

mod arithmetic;
mod parse;
mod thread;

use foldhash::HashMap;

use crate::launch::{Launch, Point};
use crate::memory::Global;
use parse::Function;
use thread::{Block, State, Thread};

/// A module of PTX.
pub struct Program {
    functions: Vec<Function>,
    by_name: HashMap<String, usize>,
}

/// One kernel of a [`Program`], with the bytes of its parameters.
pub(crate) struct Call<'a> {
    pub program: &'a Program,
    pub kernel: &'a str,
    pub parameters: Vec<Vec<u8>>,
    pub launch: &'a Launch,
}

impl Call<'_> {
    /// Runs some threads of one block, and says whether they ended within `fuel` instructions.
    pub(crate) fn run(
        &self,
        index: Point,
        threads: &[Point],
        global: &mut dyn Global,
        fuel: u64,
    ) -> bool {
        let entry = self.program.by_name[self.kernel];
        let shared = vec![0; self.program.functions[entry].shared_bytes];
        let mut block = Block { call: self, index, shared, global, fuel };
        let start = |(place, &index)| Thread::new(self, entry, place, index);
        let mut threads: Vec<Thread> = threads.iter().enumerate().map(start).collect();
        loop {
            if !threads.iter_mut().all(|thread| thread.run(&mut block)) {
                return false;
            }
            if threads.chunks_mut(32).map(exchange).sum::<usize>() > 0 {
                continue;
            }
            if threads.iter().all(|thread| thread.state == State::Ended) {
                return true;
            }
            for thread in threads.iter_mut().filter(|thread| thread.state == State::AtBarrier) {
                thread.state = State::Running;
            }
        }
    }
}

/// Completes the shuffle that a warp waits at, and counts the lanes that did.
fn exchange(warp: &mut [Thread]) -> usize {
    let offer = |thread: &Thread| match thread.state {
        State::AtShuffle { value, .. } => Some(value),
        _ => None,
    };
    let offers: Vec<Option<u64>> = warp.iter().map(offer).collect();
    for thread in warp {
        if let State::AtShuffle { value, source, into } = thread.state {
            thread.resume_with(into, offers.get(source).copied().flatten().unwrap_or(value));
        }
    }
    offers.iter().flatten().count()
}
