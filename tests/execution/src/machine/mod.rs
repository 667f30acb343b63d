//! An interpreter for the integer PTX that NVRTC writes. It panics on anything else.

mod arithmetic;
mod parse;
mod thread;

use foldhash::HashMap;

use crate::launch::{Launch, Point, points};
use crate::memory::{Global, Memory};
use parse::Function;
use thread::{Block, State, Thread};

/// A module of PTX.
pub struct Program {
    functions: Vec<Function>,
    by_name: HashMap<String, usize>,
}

impl Program {
    /// Runs every thread of a small launch, unless a block takes more than `fuel` instructions.
    pub fn run(
        &self,
        kernel: &str,
        [grid, block]: [[u64; 3]; 2],
        parameters: Vec<Vec<u8>>,
        fuel: u64,
    ) -> Option<Memory> {
        let launch = &Launch { grid, block, arguments: Vec::new() };
        Call { program: self, kernel, parameters, launch }.run_whole(fuel)
    }
}

/// One kernel of a [`Program`], with the bytes of its parameters.
pub(crate) struct Call<'a> {
    pub program: &'a Program,
    pub kernel: &'a str,
    pub parameters: Vec<Vec<u8>>,
    pub launch: &'a Launch,
}

impl Call<'_> {
    pub(crate) fn run_whole(&self, fuel: u64) -> Option<Memory> {
        let (threads, mut memory) = (Vec::from_iter(points(self.launch.block)), Memory::default());
        for (number, block) in points(self.launch.grid).enumerate() {
            memory.block = number;
            self.run(block, &threads, &mut memory, fuel).then_some(())?;
        }
        Some(memory)
    }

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
