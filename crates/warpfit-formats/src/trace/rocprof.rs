//! The JSON of rocprofv3.

use std::collections::HashMap;

use serde_json::Value;

use super::json_stream::JsonStream;
use super::tally::Tally;
use super::{Gpu, Rounded, Shape, Trace, Vendor};
use crate::Result;

/// Reads the list under `rocprofiler-sdk-tool`, which has one object for each process.
pub(super) fn read(stream: &mut JsonStream<'_>) -> Result<Trace> {
    let mut tally = Tally::default();
    let mut gpu = Gpu { vendor: Some(Vendor::Amd), ..Gpu::default() };
    stream.array(|stream| {
        let mut process = Process::default();
        stream.object(|stream, key| match key {
            "agents" => each(stream, |agent| describe(&mut gpu, agent)),
            "kernel_symbols" => each(stream, |symbol| process.add_symbol(symbol)),
            "buffer_records" | "callback_records" => stream.object(|stream, key| match key {
                "kernel_dispatch" => each(stream, |own| process.add(&own["dispatch_info"])),
                "counter_collection" => {
                    each(stream, |own| process.add_counted(&own["dispatch_data"]["dispatch_info"]))
                }
                _ => stream.skip(1),
            }),
            _ => stream.skip(1),
        })?;
        process.count(&mut tally);
        Ok(())
    })?;
    let kernels = tally.finish(|_| false);
    Ok(Trace { format: "rocprofv3 JSON", recorded_on: gpu, kernels, notes: Vec::new() })
}

fn each(stream: &mut JsonStream<'_>, mut take: impl FnMut(&Value)) -> Result<()> {
    stream.array(|stream| stream.owned().map(|value| take(&value)))
}

fn describe(gpu: &mut Gpu, agent: &Value) {
    let text = |key: &str| agent[key].as_str().filter(|text| !text.is_empty()).map(String::from);
    if gpu.arch.is_none() && text("name").is_some_and(|name| name.starts_with("gfx")) {
        (gpu.arch, gpu.name) = (text("name"), text("product_name"));
        gpu.lanes = agent["wave_front_size"].as_u64().and_then(|lanes| lanes.try_into().ok());
    }
}

/// Each distinct kernel id and shape, with its first place and its count.
type Dispatches = HashMap<(Option<u64>, Option<Shape>), (usize, u64)>;

/// The symbols may follow the dispatches that refer to them.
#[derive(Default)]
struct Process {
    symbols: HashMap<Option<u64>, (String, Option<u32>)>,
    traced: Dispatches,
    /// With counters, a traced dispatch is listed twice.
    counted: Dispatches,
}

impl Process {
    fn add_symbol(&mut self, symbol: &Value) {
        let names = ["formatted_kernel_name", "kernel_name"].map(|key| symbol[key].as_str());
        let count = |key: &str| u32::try_from(symbol[key].as_u64()?).ok();
        let accumulators = count("accum_vgpr_count").unwrap_or(0);
        let registers = count("arch_vgpr_count").map(|own| own.saturating_add(accumulators));
        if let Some(name) = names.into_iter().flatten().find(|name| !name.is_empty()) {
            self.symbols.insert(symbol["kernel_id"].as_u64(), (name.to_owned(), registers));
        }
    }

    fn add(&mut self, dispatch: &Value) {
        add_to(&mut self.traced, dispatch);
    }

    fn add_counted(&mut self, dispatch: &Value) {
        add_to(&mut self.counted, dispatch);
    }

    fn count(self, tally: &mut Tally) {
        let mut all =
            Vec::from_iter(if self.traced.is_empty() { self.counted } else { self.traced });
        all.sort_unstable_by_key(|(_, (place, _))| *place);
        for ((id, shape), (_, launches)) in all {
            let unnamed = || (format!("kernel {}", id.unwrap_or(0)), None);
            let (name, registers) = self.symbols.get(&id).cloned().unwrap_or_else(unnamed);
            let kernel = tally.kernel(&name);
            tally.count(kernel, shape.map(|shape| Shape { registers, ..shape }), launches);
        }
    }
}

fn add_to(dispatches: &mut Dispatches, dispatch: &Value) {
    let axes = |key: &str| {
        let [x, y, z] = ["x", "y", "z"].map(|axis| dispatch[key][axis].as_u64().filter(|&n| n > 0));
        Some([x?, y?, z?])
    };
    let shape = axes("grid_size").zip(axes("workgroup_size")).map(|(grid, block)| Shape {
        shared: dispatch["group_segment_size"].as_u64().map(Rounded::exact),
        ..Shape::new(grid, block).with_grid_in_threads()
    });
    let place = dispatches.len();
    dispatches.entry((dispatch["kernel_id"].as_u64(), shape)).or_insert((place, 0)).1 += 1;
}
