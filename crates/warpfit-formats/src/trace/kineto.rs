//! PyTorch profiler (Kineto) traces, from CUDA or ROCm.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::json_stream::{JsonStream, Parsed, first_value};
use super::tally::Tally;
use super::{Geometry, Gpu, Rounded, Shape, Trace, Vendor};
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
}

/// Reads the JSON that starts with `head`. Gives `None` if it is some other JSON.
pub(crate) fn read(head: String, reader: TextReader<'_>) -> Result<Option<Trace>> {
    let mut stream = JsonStream::new(head, reader);
    let mut events = Events::default();
    let mut properties = Value::Null;
    let mut is_trace = false;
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
            _ => stream.skip(1),
        })?;
        if !is_trace {
            break;
        }
    }
    if let Some(problem) = events.problem {
        return Err(Error::corrupt("PyTorch trace", problem));
    }
    Ok((is_trace || events.any).then(|| events.finish(&properties[0])))
}

#[derive(Default)]
struct Events {
    tally: Tally,
    any: bool,
    vendor: Option<Vendor>,
    triton: HashSet<String>,
    /// On ROCm a kernel's geometry, and the unit of its grid, are on the call that launched it.
    calls: Log<bool>,
    waiting: Log<usize>,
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
        } else if event.name.is_some_and(|name| name.get().starts_with("\"hip")) {
            self.vendor = Some(Vendor::Amd);
            if let (Some(correlation), Some(shape)) = (number(args.correlation), shape(args)) {
                let name = text(event.name);
                let in_threads = name.starts_with("hipExtModuleLaunch")
                    || name.starts_with("hipHccModuleLaunch");
                self.calls.push(correlation, in_threads, Some(shape));
            }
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
                self.waiting.push(correlation, kernel, shape);
            }
            _ => self.tally.count(kernel, shape, 1),
        }
    }

    fn finish(mut self, properties: &Value) -> Trace {
        let recorded_on = gpu(properties, self.vendor);
        self.calls.entries.sort_unstable_by_key(|entry| entry.correlation);
        for entry in &self.waiting.entries {
            let (kernel, own) = self.waiting.get(entry);
            let call = self
                .calls
                .entries
                .binary_search_by_key(&entry.correlation, |call| call.correlation);
            let shape = match call.map(|index| self.calls.get(&self.calls.entries[index])) {
                Ok((in_threads, Some(call))) => {
                    Some(if in_threads { call.with_grid_in_threads() } else { call })
                }
                _ if recorded_on.vendor == Some(Vendor::Amd) => own.map(with_unknown_unit),
                _ => own,
            };
            self.tally.count(kernel, shape, 1);
        }
        Trace {
            format: "PyTorch trace",
            recorded_on,
            kernels: self.tally.finish(|name| self.triton.contains(name)),
        }
    }
}

/// A grid smaller than its block on some axis cannot be in work-items.
fn with_unknown_unit(shape: Shape) -> Shape {
    let may_be_threads = shape.grid.iter().zip(shape.block).all(|(&grid, block)| grid >= block);
    Shape {
        geometry: if may_be_threads { Geometry::GridUnitUnknown } else { Geometry::Exact },
        ..shape
    }
}

/// Events held until the end of the file, in 12 bytes each: launches mostly differ in `grid.x` alone.
#[derive(Default)]
struct Log<T> {
    entries: Vec<LogEntry>,
    rests: Vec<(T, Option<Shape>)>,
    rest_index: HashMap<(T, Option<Shape>), u32>,
}

struct LogEntry {
    correlation: u32,
    low_grid_x: u32,
    rest: u32,
}

impl<T: Copy + Eq + Hash> Log<T> {
    fn push(&mut self, correlation: u64, tag: T, mut shape: Option<Shape>) {
        let low_grid_x = shape.map_or(0, |shape| shape.grid[0] as u32);
        shape.iter_mut().for_each(|shape| shape.grid[0] -= u64::from(low_grid_x));
        let rest = *self.rest_index.entry((tag, shape)).or_insert_with(|| {
            self.rests.push((tag, shape));
            self.rests.len() as u32 - 1
        });
        // The ids are consecutive, so their low half tells apart all the calls of one trace.
        self.entries.push(LogEntry { correlation: correlation as u32, low_grid_x, rest });
    }

    fn get(&self, entry: &LogEntry) -> (T, Option<Shape>) {
        let (tag, mut shape) = self.rests[entry.rest as usize];
        shape.iter_mut().for_each(|shape| shape.grid[0] += u64::from(entry.low_grid_x));
        (tag, shape)
    }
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
