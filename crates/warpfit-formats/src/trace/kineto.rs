//! Traces in Chrome's format: the PyTorch profiler's (Kineto), XLA's and the first rocprof's.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::calls::Calls;
use super::json_stream::{JsonStream, Parsed, first_value};
use super::tally::Tally;
use super::{Gpu, Rounded, Shape, Trace, Vendor, described, rocprof};
use crate::text::TextReader;
use crate::{Error, Result};

/// Values stay unparsed, since most events are of no interest and a key's type varies between them.
type Raw<'a> = Option<&'a RawValue>;

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    ph: Raw<'a>,
    #[serde(borrow)]
    cat: Raw<'a>,
    #[serde(borrow)]
    name: Raw<'a>,
    #[serde(borrow, default)]
    args: Args<'a>,
}

#[derive(Default, Deserialize)]
struct Args<'a> {
    #[serde(borrow)]
    grid: Raw<'a>,
    #[serde(borrow)]
    block: Raw<'a>,
    #[serde(borrow, alias = "cluster dims", alias = "cluster_dims")]
    cluster: Raw<'a>,
    #[serde(borrow, rename = "shared memory")]
    shared: Raw<'a>,
    #[serde(borrow, rename = "registers per thread")]
    registers: Raw<'a>,
    #[serde(borrow)]
    correlation: Raw<'a>,
    #[serde(borrow)]
    num_warps: Raw<'a>,
    #[serde(borrow)]
    kernel_backend: Raw<'a>,
    /// The kernel that a HIP call names.
    #[serde(borrow)]
    kernel: Raw<'a>,
    /// XLA's description of a launch.
    #[serde(borrow)]
    kernel_details: Raw<'a>,
    /// These two are rocprof's: the arguments of a call, and the GPU of an operation.
    #[serde(borrow)]
    args: Raw<'a>,
    #[serde(borrow, rename = "dev-id", alias = "gpu-id")]
    gpu: Raw<'a>,
}

/// Reads the JSON that starts with `head`. Gives `None` if it is some other JSON.
pub(crate) fn read(head: String, reader: TextReader<'_>) -> Result<Option<Trace>> {
    let mut stream = JsonStream::new(head, reader);
    let mut events = Events::default();
    let mut properties = Value::Null;
    let (mut is_trace, mut rocprofs) = (false, None);
    let mut read_events = |stream: &mut JsonStream<'_>| {
        stream.array(|stream| stream.value(|text| events.parse(text)))
    };
    if stream.peek()? == Some(b'[') {
        read_events(&mut stream)?;
    }
    // Traces joined by `cat` are one after another.
    while stream.peek()? == Some(b'{') {
        stream.object(|stream, key| match key {
            "traceEvents" => {
                is_trace = true;
                read_events(stream)
            }
            "deviceProperties" | "computeProperties" => {
                stream.owned().map(|value| properties = value)
            }
            "rocprofiler-sdk-tool" => rocprof::read(stream).map(|trace| rocprofs = Some(trace)),
            _ => stream.skip(1),
        })?;
        if !is_trace {
            break;
        }
    }
    if let Some(problem) = events.problem {
        return Err(Error::corrupt("PyTorch trace", problem));
    }
    Ok(rocprofs.or_else(|| (is_trace || events.any).then(|| events.finish(&properties[0]))))
}

#[derive(Default)]
struct Events {
    tally: Tally,
    any: bool,
    vendor: Option<Vendor>,
    triton: HashSet<String>,
    calls: Calls,
    /// What rocprof saw run, by name. It has the geometry on the calls alone.
    operations: BTreeMap<String, u64>,
    /// The tool that wrote it, unless that is PyTorch.
    format: Option<&'static str>,
    problem: Option<String>,
}

impl Events {
    fn parse(&mut self, text: &str) -> Parsed {
        match first_value(text) {
            Ok((event, len)) => {
                self.add(&event);
                Ok(len)
            }
            // A repeated key, or `args` that are not an object: a `Value` puts both right.
            Err(error) if error.is_data() => {
                let (value, len): (Value, _) = first_value(text)?;
                if let Value::Object(mut event) = value {
                    event.retain(|key, value| key != "args" || value.is_object());
                    self.add(&serde_json::from_str(&serde_json::to_string(&event)?)?);
                }
                Ok(len)
            }
            Err(error) => Err(error),
        }
    }

    fn add(&mut self, event: &Event<'_>) {
        let phase = text(event.ph);
        self.any |= !phase.is_empty();
        let args = &event.args;
        if matches!(phase.trim(), "X" | "B" | "")
            && text(event.cat).trim().eq_ignore_ascii_case("kernel")
        {
            self.add_kernel(&text(event.name), args);
        } else if args.num_warps.is_some() || text(args.kernel_backend) == "triton" {
            self.triton.insert(text(event.name).into_owned());
        } else if args.kernel_details.is_some() {
            self.format = Some("XLA trace");
            self.count(&text(event.name), described::xla_kernel(&text(args.kernel_details)), 1);
        } else if event.name.is_some_and(is_runtime_call) && args.gpu.is_none() {
            self.add_call(&text(event.name), args);
        } else if args.gpu.is_some() && phase == "X" {
            (self.format, self.vendor) = (Some(ROCPROF), Some(Vendor::Amd));
            *self.operations.entry(text(event.name).into_owned()).or_default() += 1;
        }
    }

    fn count(&mut self, name: &str, shape: Option<Shape>, launches: u64) {
        let kernel = self.tally.kernel(name);
        self.tally.count(kernel, shape, launches);
    }

    fn add_call(&mut self, function: &str, args: &Args<'_>) {
        if function.starts_with("hip") {
            self.vendor = Some(Vendor::Amd);
        }
        if let Some((kernel, shape)) = described::hip_call(&text(args.args)) {
            self.format = Some(ROCPROF);
            self.count(kernel, shape, 1);
        } else if let Some(id) = number(args.correlation)
            && (Calls::is_launch(function) || args.block.is_some() && shape(args).is_some())
        {
            self.calls.add_call(id, function, &text(args.kernel), shape(args));
        }
    }

    fn add_kernel(&mut self, name: &str, args: &Args<'_>) {
        let (kernel, shape) = (self.tally.kernel(name), shape(args));
        for (key, value) in [("grid", args.grid), ("block", args.block)] {
            if shape.is_none()
                && value.is_some_and(|value| value.get() != "[]")
                && triple(value).is_none()
            {
                self.problem.get_or_insert_with(|| {
                    format!("a kernel's `{key}` is not one to three whole numbers")
                });
            }
        }
        if args.registers.is_some() {
            self.vendor.get_or_insert(Vendor::Nvidia);
        }
        match number(args.correlation) {
            Some(correlation) if args.registers.is_none() || self.vendor == Some(Vendor::Amd) => {
                self.calls.add_waiting(correlation, kernel, shape);
            }
            correlation => {
                self.tally.count(kernel, shape, 1);
                correlation.into_iter().for_each(|id| self.calls.add_counted(id, kernel));
            }
        }
    }

    fn finish(mut self, properties: &Value) -> Trace {
        let recorded_on = gpu(properties, self.vendor);
        for (name, launches) in std::mem::take(&mut self.operations) {
            if !self.tally.has(&name) && !NOT_KERNELS.iter().any(|own| name.starts_with(own)) {
                self.count(&name, None, launches);
            }
        }
        let silent = self.calls.finish(&mut self.tally, recorded_on.vendor == Some(Vendor::Amd));
        let note = format!(
            "{silent} launch {} no kernel in the trace: refused by the driver, captured into a graph, or cut off by the trace's end",
            if silent == 1 { "call has" } else { "calls have" }
        );
        Trace {
            format: self.format.unwrap_or("PyTorch trace"),
            recorded_on,
            kernels: self.tally.finish(|name| self.triton.contains(name)),
            notes: (silent > 0).then_some(note).into_iter().collect(),
        }
    }
}

const ROCPROF: &str = "rocprof trace";

/// How rocprof names the operations of a GPU that are no kernel.
const NOT_KERNELS: [&str; 7] =
    ["CopyHost", "CopyDevice", "CopyBuffer", "FillBuffer", "Marker", "Barrier", "<barrier"];

fn is_runtime_call(name: &RawValue) -> bool {
    ["\"hip", "\"cu"].iter().any(|prefix| name.get().starts_with(prefix))
}

fn gpu(properties: &Value, seen: Option<Vendor>) -> Gpu {
    let string = |key: &str| properties[key].as_str().filter(|text| !text.is_empty());
    let whole =
        |keys: &[&str]| keys.iter().find_map(|key| whole_number(&properties[key].to_string()));
    let lanes = whole(&["warpSize"]).and_then(|lanes| lanes.try_into().ok());
    let name = string("name");
    let named =
        |words: &[&str]| name.is_some_and(|name| words.iter().any(|word| name.contains(word)));
    let vendor = if named(&["AMD", "Radeon", "Instinct"]) || lanes == Some(64) {
        Some(Vendor::Amd)
    } else {
        seen.or(named(&["NVIDIA", "Tesla", "GeForce", "Quadro"]).then_some(Vendor::Nvidia))
    };
    let arch = match (vendor, whole(&["computeMajor", "major"]), whole(&["computeMinor", "minor"]))
    {
        (Some(Vendor::Nvidia), Some(major), Some(minor)) => Some(format!("sm_{major}{minor}")),
        // AMD's version leaves out the last digit; these two have a single architecture each.
        (Some(Vendor::Amd), Some(9), Some(4)) => Some("gfx942".into()),
        (Some(Vendor::Amd), Some(9), Some(5)) => Some("gfx950".into()),
        _ => None,
    };
    let stated_arch = string("gcnArchName")
        .and_then(|id| id.split(':').next())
        .filter(|id| id.starts_with("gfx"));
    Gpu { vendor, name: name.map(Into::into), arch: stated_arch.map(Into::into).or(arch), lanes }
}

fn shape(args: &Args<'_>) -> Option<Shape> {
    // A launch that ran has no zero axis: zeros stand for a geometry that was not captured.
    let stated = |value| triple(value).filter(|axes| !axes.contains(&0));
    Some(Shape {
        shared: number(args.shared).map(Rounded::exact),
        registers: number(args.registers).and_then(|registers| registers.try_into().ok()),
        cluster: stated(args.cluster).filter(|&cluster| cluster != [1; 3]),
        ..Shape::new(stated(args.grid)?, stated(args.block)?)
    })
}

fn text(value: Raw<'_>) -> Cow<'_, str> {
    let json = value.map_or("", RawValue::get);
    match json.strip_prefix('"').and_then(|json| json.strip_suffix('"')) {
        Some(plain) if plain.contains('\\') => {
            serde_json::from_str::<String>(json).map_or(plain.into(), Cow::Owned)
        }
        plain => plain.unwrap_or_default().into(),
    }
}

fn number(value: Raw<'_>) -> Option<u64> {
    whole_number(value?.get())
}

/// Tools that rewrite traces turn `4` into `4.0` or `"4"`.
fn whole_number(json: &str) -> Option<u64> {
    let digits = json.trim_ascii().trim_matches('"');
    digits.strip_suffix(".0").unwrap_or(digits).parse().ok()
}

fn triple(value: Raw<'_>) -> Option<[u64; 3]> {
    let mut axes = [1; 3];
    for (index, axis) in value?.get().trim_matches(['"', '[', ']']).split(',').enumerate() {
        *axes.get_mut(index)? = whole_number(axis)?;
    }
    Some(axes)
}
