//! `warpfit inspect`: the kernels of a compiled file, their facts, and what their code shows.

mod readings;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use warpfit::{Contract, Dim3, Grouped, Kernel, LaunchPlanner, Request, Resource, Violation};
use warpfit_formats::binary::{self, Form};
use warpfit_port::lookup::read_compiled;
use warpfit_port::{Name, Pattern, ShownReading, printable};

use self::readings::Readings;
use crate::output::{HEADING, Output};
use crate::progress::read_input;
use crate::resolve;
use crate::status::Status;

/// The block at which occupancy is shown for a kernel that asks for none.
const USUAL_BLOCK: u64 = 256;

#[derive(clap::Args)]
pub struct Args {
    /// PTX, a cubin, a fatbin, an AMD code object, a HIP bundle, or an executable or library that embeds them
    file: PathBuf,
    /// Add each kernel's occupancy on this device: a catalogue name, a device file, or live[:N]
    #[arg(short, long)]
    device: Option<String>,
    /// Threads per block for the occupancy [default: the kernel's required block, or up to 256]
    #[arg(long, requires = "device", value_name = "THREADS")]
    block: Option<u64>,
    /// Dynamic shared memory for the occupancy
    #[arg(long, requires = "device", value_name = "BYTES", default_value_t = 0)]
    smem: u64,
    /// List only the kernels of this name, in which * stands for any text
    #[arg(long, value_name = "NAME")]
    kernel: Option<Pattern>,
    /// Write JSON, with the names as stored
    #[arg(long)]
    json: bool,
}

/// Each field is a JSON key.
#[derive(Serialize)]
struct Listing<'a> {
    kernels: Vec<Row<'a>>,
    device: Option<&'a str>,
    unread: &'a [String],
    #[serde(skip)]
    readings: &'a Readings<'a>,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    arch: &'a str,
    code: &'static str,
    registers: Option<u32>,
    scalar_registers: Option<u32>,
    static_smem: u64,
    stack_bytes: Option<u32>,
    tensor_memory: Option<u64>,
    max_threads: Option<u64>,
    required_block: Option<[u32; 3]>,
    cluster: Option<[u32; 3]>,
    param_bytes: u64,
    lanes: u32,
    reading: Option<&'a ShownReading>,
    #[serde(flatten)]
    on_device: Option<OnDevice>,
}

/// Only `runs` is stated for code that the device cannot load.
#[derive(Default, Serialize)]
struct OnDevice {
    runs: bool,
    /// The driver would compile PTX, so the registers are not known and the occupancy is an upper bound.
    from_ptx: bool,
    block: Option<Dim3>,
    blocks_per_sm: Option<u64>,
    occupancy: Option<f64>,
    limited_by: Option<Resource>,
    violations: Vec<Violation>,
}

pub fn run(args: &Args, out: &mut Output) -> Result<Status> {
    let planner = args.device.as_deref().map(resolve::device).transpose()?.map(LaunchPlanner::new);
    let (binary, program) = read_compiled(&args.file, read_input)?;
    let is_wanted = |kernel: &&binary::Kernel| {
        args.kernel
            .as_ref()
            .is_none_or(|pattern| pattern.matches(&kernel.name, &Name::new(&kernel.name)))
    };
    let wanted: Vec<_> = binary.kernels.iter().filter(is_wanted).collect();
    let gpu = planner.as_ref().map(|planner| planner.device().arch());
    let readings = Readings::new(&program, &wanted, gpu);
    let row = |kernel| {
        Row::new(
            kernel,
            readings.of(kernel),
            planner.as_ref().map(|planner| args.on_device(kernel, planner)),
        )
    };
    let listing = Listing {
        kernels: wanted.iter().copied().map(row).collect(),
        device: planner.as_ref().map(|planner| planner.device().name()),
        unread: &binary.unread,
        readings: &readings,
    };
    if args.json {
        out.json(&listing)?;
    } else {
        out.write(|out| listing.write_text(out))?;
    }
    Ok(if listing.kernels.is_empty() { Status::NothingJudged } else { Status::Passes })
}

impl Args {
    fn on_device(&self, compiled: &binary::Kernel, planner: &LaunchPlanner) -> OnDevice {
        let gpu = planner.device().arch();
        if compiled.target_on(gpu).is_none() {
            return OnDevice::default();
        }
        let mut facts = compiled.facts_on(gpu);
        // The permission is given when the kernel is launched, and no file records it.
        facts.large_clusters = true;
        let kernel = Kernel::new("kernel", facts, Contract::new());
        let usual = compiled.max_threads.map_or(USUAL_BLOCK, |most| most.min(USUAL_BLOCK));
        let required = compiled.required_block.map(dim3);
        let block = required
            .filter(|block| self.block.is_none_or(|threads| block.product() == threads.into()));
        let block = block.unwrap_or(self.block.unwrap_or(usual).into());
        let violations = planner
            .check(&kernel, &Request::new().block(block).smem(self.smem))
            .violations()
            .to_vec();
        let occupancy = planner.occupancy(&kernel, block, self.smem);
        let launches = violations.is_empty();
        OnDevice {
            runs: true,
            from_ptx: kernel.facts().registers.is_none(),
            block: Some(block),
            blocks_per_sm: Some(if launches { occupancy.blocks_per_sm } else { 0 }),
            occupancy: Some(if launches {
                occupancy.warps_per_sm as f64 / occupancy.max_warps_per_sm as f64
            } else {
                0.0
            }),
            limited_by: launches.then_some(occupancy.limited_by),
            violations,
        }
    }
}

fn dim3(axes: [u32; 3]) -> Dim3 {
    axes.map(u64::from).into()
}

impl<'a> Row<'a> {
    fn new(
        kernel: &'a binary::Kernel,
        reading: Option<&'a ShownReading>,
        on_device: Option<OnDevice>,
    ) -> Self {
        Self {
            name: &kernel.name,
            arch: &kernel.arch,
            code: match kernel.form {
                Form::Cubin => "cubin",
                Form::CubinAndPtx => "cubin+ptx",
                Form::Ptx => "ptx",
                Form::CodeObject => "code-object",
            },
            registers: kernel.registers,
            scalar_registers: kernel.scalar_registers,
            static_smem: kernel.static_smem,
            stack_bytes: kernel.stack_bytes,
            tensor_memory: kernel.tensor_memory,
            max_threads: kernel.max_threads,
            required_block: kernel.required_block,
            cluster: kernel.cluster,
            param_bytes: kernel.param_bytes,
            lanes: kernel.lanes,
            reading,
            on_device,
        }
    }

    /// The cell under each heading; `None` where the file or the device has nothing to say.
    fn cells(&self) -> [(&'static str, Option<String>); 17] {
        let number = |value: Option<u64>| value.map(|value| Grouped(value).to_string());
        let triple = |axes: Option<[u32; 3]>| axes.map(|axes| dim3(axes).to_string());
        let on = self.on_device.as_ref().filter(|on| on.runs);
        let bound = if on.is_some_and(|on| on.from_ptx) { "≤" } else { "" };
        let limit = |on: &OnDevice| {
            on.violations
                .first()
                .map(|broken| format!("fails {}", broken.rule()))
                .or(on.limited_by.map(|by| by.to_string()))
        };
        [
            ("arch", Some(printable(self.arch))),
            ("code", Some(self.code.to_owned()).filter(|_| self.scalar_registers.is_none())),
            ("registers", number(self.registers.map(Into::into))),
            ("sgprs", number(self.scalar_registers.map(Into::into))),
            ("static smem", number(Some(self.static_smem))),
            ("stack", number(self.stack_bytes.filter(|&bytes| bytes > 0).map(Into::into))),
            ("tensor memory", number(self.tensor_memory)),
            ("params", number(Some(self.param_bytes))),
            ("max threads", number(self.max_threads)),
            ("required block", triple(self.required_block)),
            ("cluster", triple(self.cluster)),
            ("indexing", self.reading.map(ShownReading::axes)),
            ("index", self.reading.and_then(|read| Some(read.index_width?.to_string()))),
            ("lanes", self.reading.and_then(|read| read.lanes.clone())),
            (
                "blocks/SM",
                on.and_then(|on| {
                    Some(format!(
                        "{bound}{} of {}",
                        on.blocks_per_sm?,
                        Grouped(on.block?.product())
                    ))
                }),
            ),
            ("occupancy", on.and_then(|on| Some(format!("{bound}{:.0}%", on.occupancy? * 100.0)))),
            ("limited by", on.and_then(limit)),
        ]
    }
}

impl Listing<'_> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_table(out)?;
        self.readings.write_text(out)?;
        self.unread
            .iter()
            .try_for_each(|what| writeln!(out, "note: the file also holds {}", printable(what)))?;
        let Some(device) = self.device.map(printable).filter(|_| !self.kernels.is_empty()) else {
            return Ok(());
        };
        if self.kernels.iter().flat_map(|row| &row.on_device).any(|on| on.runs) {
            writeln!(
                out,
                "note: occupancy is on {device}, for the code that runs there; --block and --smem set the launch"
            )
        } else {
            writeln!(
                out,
                "note: none of this code runs on {device}; `warpfit port` says what a rebuild would meet"
            )
        }
    }

    /// Names vary most in length, so they come last. A column with no value at all is left out.
    fn write_table(&self, out: &mut dyn Write) -> io::Result<()> {
        let rows: Vec<_> = self.kernels.iter().map(Row::cells).collect();
        let Some(first) = rows.first() else { return writeln!(out, "no kernels") };
        let width = |column: usize| {
            rows.iter().filter_map(|row| Some(row[column].1.as_ref()?.chars().count())).max()
        };
        let columns: Vec<_> = (0..first.len())
            .filter_map(|at| Some((at, width(at)?.max(first[at].0.len()))))
            .collect();

        let headings: String =
            columns.iter().map(|&(at, width)| format!("{:>width$}  ", first[at].0)).collect();
        writeln!(out, "{HEADING}{headings}kernel{HEADING:#}")?;
        // Each name occurs once for each architecture, and demangling is the slow part.
        let mut short_names = std::collections::HashMap::new();
        for (kernel, row) in self.kernels.iter().zip(&rows) {
            columns.iter().try_for_each(|&(at, width)| {
                write!(out, "{:>width$}  ", row[at].1.as_deref().unwrap_or("-"))
            })?;
            writeln!(
                out,
                "{}",
                short_names.entry(kernel.name).or_insert_with(|| Name::new(kernel.name).short)
            )?;
        }
        Ok(())
    }
}
