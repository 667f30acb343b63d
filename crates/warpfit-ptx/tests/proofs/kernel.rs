//! Kernels that are written as a body of PTX alone, to be read and to be run.
//!
//! A body may use the registers that [`HEAD`] sets, and any other without declaring it: `%p`, `%q`
//! and those with a digit after that letter are predicates, and a name that ends in `16` or `64`
//! has so many bits. `out[%i]`, `aux[%i]` and `in[%i]` stand for the address of a word in global
//! memory, at a signed index, and `tile[%i]` and `spare[%i]` for one in shared memory.

use std::collections::BTreeSet;

use warpfit_core::reading::{Argument, Indices, Outcome, Reading, Sizes};
use warpfit_execution::{Buffer, Memory, Program};
use warpfit_ptx::Code;

const HEAD: &str = "
    .shared .b32 tile[256]; .shared .b32 spare[256]; .local .b32 depot[4];
    ld.param.u64 %out64, [out]; ld.param.u64 %aux64, [aux]; ld.param.u64 %in64, [in];
    cvta.to.global.u64 %out64, %out64; cvta.to.global.u64 %aux64, %aux64;
    cvta.to.global.u64 %in64, %in64;
    ld.param.u32 %n, [n]; ld.param.u32 %a, [a]; ld.param.u32 %b, [b];
    mov.u32 %thread, %tid.x; mov.u32 %threads, %ntid.x;
    mov.u32 %block, %ctaid.x; mov.u32 %blocks, %nctaid.x;
    mad.lo.s32 %first, %block, %threads, %thread; mul.lo.s32 %all, %blocks, %threads;";

const PARAMETERS: &str = ".param .u64 out, .param .u64 aux, .param .u64 in, .param .u32 n, \
    .param .u32 a, .param .u32 b, .param .align 8 .b8 fields[16], .param .u64 wide";

/// Instructions for one block.
const FUEL: u64 = 60_000;

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub grid: [u64; 3],
    pub block: [u64; 3],
    /// `n`, `a` and `b`.
    pub values: [i128; 3],
}

impl Launch {
    pub fn new(blocks: u64, threads: u64, values: [i128; 3]) -> Self {
        Self { grid: [blocks, 1, 1], block: [threads, 1, 1], values }
    }

    /// From text such as `3×32 n=5 b=-1`. A block may have three extents.
    pub fn parse(text: &str) -> Self {
        let mut words = text.split(' ');
        let mut extents = words.next().unwrap().split('×').map(|own| own.parse().unwrap());
        let mut launch = Self::new(extents.next().unwrap(), 1, [0; 3]);
        launch.block.iter_mut().zip(extents).for_each(|(own, extent)| *own = extent);
        for (name, value) in words.map(|word| word.split_once('=').unwrap()) {
            launch.values["nab".find(name).unwrap()] = value.parse().unwrap();
        }
        launch
    }

    /// The bytes of the parameters `fields` and `wide`.
    fn packed(&self) -> [Vec<u8>; 2] {
        let [_, a, b] = self.values;
        [&[7, a, b, 9][..], &[a, b]].map(bytes)
    }

    /// Gives `ask` the sizes, with so many of `n`, `a` and `b` stated.
    pub fn ask<T>(&self, stated: usize, ask: impl FnOnce(Sizes) -> T) -> T {
        let values = self.values.into_iter().take(stated).map(Argument::Integer);
        let packed = self.packed().map(|own| Argument::Bytes(own.into()));
        let values = values.chain(packed.into_iter().filter(|_| stated == 3));
        let arguments = &Vec::from_iter([const { Argument::Other }; 3].into_iter().chain(values));
        ask(Sizes { grid: self.grid.into(), block: self.block.into(), arguments })
    }

    pub fn judge(&self, indices: &dyn Indices) -> Outcome {
        self.ask(3, |sizes| indices.judge(sizes))
    }
}

fn bytes(words: &[i128]) -> Vec<u8> {
    words.iter().flat_map(|&word| (word as u32).to_le_bytes()).collect()
}

pub fn read(body: &str) -> Reading {
    Code::parse(module(body)).unwrap().read("k").unwrap()
}

pub struct Machine(Program);

impl Machine {
    pub fn of(body: &str) -> Self {
        Self(Program::parse(&module(body)))
    }

    /// There is no result if it does not end soon.
    pub fn run(&self, launch: Launch) -> Option<Memory> {
        let pointers = [Buffer::Out, Buffer::Aux, Buffer::In].map(|own| own.address(0));
        let pointers = pointers.map(|own| own.to_le_bytes().to_vec());
        let values = launch.values.map(|own| bytes(&[own]));
        let parameters = [&pointers[..], &values, &launch.packed()].concat();
        self.0.run("k", [launch.grid, launch.block], parameters, FUEL)
    }
}

fn module(body: &str) -> String {
    let text = format!("{HEAD} {body} ret;").replace(": ", ":;").replace(":\n", ":;");
    let lines = text.split(';').map(str::trim).filter(|line| !line.is_empty());
    let mut registers = BTreeSet::new();
    let mut code = String::new();
    for (number, line) in lines.enumerate() {
        code += &with_names(&with_address(line, number), &mut registers);
        code += if line.ends_with(':') { "\n" } else { ";\n" };
    }
    let registers = String::from_iter(registers);
    format!(".version 8.0\n.target sm_80\n.entry k({PARAMETERS})\n{{\n{registers}{code}}}\n")
}

fn with_address(line: &str, number: usize) -> String {
    let place = |array: &'static str| {
        let (before, rest) = line.split_once(&format!(" {array}["))?;
        Some((array, before, rest.split_once(']')?))
    };
    let found = ["out", "aux", "in", "tile", "spare"].into_iter().find_map(place);
    match found.filter(|_| !line.starts_with('.')) {
        Some((array @ ("tile" | "spare"), before, (index, after))) => {
            let at = format!("%at{number}x");
            format!(
                "mov.u32 {at}, {array};\nmad.lo.s32 {at}, {index}, 4, {at};\n{before} [{at}]{after}"
            )
        }
        Some((array, before, (index, after))) => {
            let at = format!("%at{number}x64");
            format!("mad.wide.s32 {at}, {index}, 4, %{array}64;\n{before} [{at}]{after}")
        }
        None => line.to_owned(),
    }
}

/// Notes each register's declaration, and ends its name as the interpreter expects.
fn with_names(line: &str, registers: &mut BTreeSet<String>) -> String {
    let mut parts = line.split('%');
    let mut named = parts.next().unwrap().to_owned();
    for part in parts {
        let end = part.find(|letter: char| !letter.is_alphanumeric()).unwrap_or(part.len());
        let (name, rest) = part.split_at(end);
        if rest.starts_with('.') || ["laneid", "clock", "globaltimer"].contains(&name) {
            named += &format!("%{part}");
            continue;
        }
        let kind = match name.trim_end_matches(char::is_numeric) {
            "p" | "q" => "pred",
            _ if name.ends_with("16") => "b16",
            _ if name.ends_with("64") => "b64",
            _ => "b32",
        };
        registers.insert(format!(".reg .{kind} %{name}_;\n"));
        named += &format!("%{name}_{rest}");
    }
    named
}
