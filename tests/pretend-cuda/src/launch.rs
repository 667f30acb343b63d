//! Launches, which are judged and logged but run no code.

use std::ffi::{c_int, c_uint};

use serde_json::json;

use crate::h200::{self, Shape, limit, product};
use crate::library;
use crate::pointers::{In, Out};
use crate::state::{Driver, Handle, Node, is_logging, log};
use crate::status::*;

/// `CUlaunchConfig`.
#[repr(C)]
struct Config {
    grid: [c_uint; 3],
    block: [c_uint; 3],
    smem: c_uint,
    stream: Handle,
    attributes: In<Attribute>,
    attribute_count: c_uint,
}

/// `CUlaunchAttribute`, of which a caller need set only the words that its id uses.
#[repr(C)]
struct Attribute {
    id: c_uint,
    value: Value,
}

#[repr(C)]
union Value {
    flag: c_int,
    size: [c_uint; 3],
    _room: [u64; 8],
}

const COOPERATIVE: c_uint = 2;
const CLUSTER_DIMENSION: c_uint = 4;
const PROGRAMMATIC_STREAM_SERIALIZATION: c_uint = 6;

impl Config {
    fn shape(&self) -> Result<Shape> {
        let mut shape = plain(self.grid, self.block, self.smem);
        for Attribute { id, value } in self.attributes.values(self.attribute_count as usize)? {
            // SAFETY: the id says which member is set.
            unsafe {
                match *id {
                    COOPERATIVE => shape.cooperative = value.flag != 0,
                    CLUSTER_DIMENSION => shape.cluster = Some(value.size),
                    PROGRAMMATIC_STREAM_SERIALIZATION => shape.dependent = value.flag != 0,
                    _ => {}
                }
            }
        }
        Ok(shape)
    }
}

fn plain(grid: [u32; 3], block: [u32; 3], smem: u32) -> Shape {
    Shape { grid, block, smem, cluster: None, cooperative: false, dependent: false }
}

/// A pointer to each argument.
type Arguments = In<In<u8>>;

/// Pairs of a key and a pointer, up to a key of 0.
type Extra = In<[In<u8>; 2]>;

/// `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
struct NodeParameters {
    function: Handle,
    grid: [c_uint; 3],
    block: [c_uint; 3],
    smem: c_uint,
    arguments: Arguments,
    extra: Extra,
}

impl Driver {
    fn launch(
        &mut self,
        handle: Handle,
        shape: Shape,
        stream: Handle,
        arguments: &Arguments,
        extra: Option<&Extra>,
    ) -> Result {
        self.stream(stream)?;
        let node = self.admit(handle, shape, arguments, extra)?;
        self.enqueue(stream, node)
    }

    fn admit(
        &mut self,
        handle: Handle,
        shape: Shape,
        arguments: &Arguments,
        extra: Option<&Extra>,
    ) -> Result<Node> {
        let (context, handle) = (self.context()?, library::function(handle));
        let gpu = self.contexts.get(context)?.device;
        let function = self.functions.get(handle)?;
        let parameters = &function.entry.parameters;
        let accepted = require(function.context == context, INVALID_HANDLE)
            .and_then(|()| h200::admit(function, &shape))
            .and_then(|()| match extra.filter(|extra| !extra.is_null()) {
                // Every known caller puts the buffer first, and its size second.
                Some(extra) => {
                    require(arguments.is_null(), INVALID_VALUE)?;
                    let size = parameters.last().map_or(0, |last| last.end);
                    let buffer = extra.value()?[1].values(size)?;
                    Ok(parameters.iter().map(|bytes| &buffer[bytes.clone()]).collect())
                }
                None => {
                    let each = arguments.values(parameters.len())?.iter().zip(parameters);
                    each.map(|(value, bytes)| value.values(bytes.len())).collect::<Result<Vec<_>>>()
                }
            });
        let describe = || {
            json!({
                "event": "launch",
                "kernel": function.entry.name.to_string_lossy(),
                "gpu": gpu,
                "grid": shape.grid,
                "block": shape.block,
                "smem": shape.smem,
                "cluster": shape.cluster,
                "cooperative": shape.cooperative,
                "dependent": shape.dependent,
                "arguments": accepted.as_deref().unwrap_or_default(),
                "status": accepted.as_ref().err().unwrap_or(&0),
            })
        };
        let line = if is_logging() { describe() } else { Default::default() };
        if let Err(code) = accepted {
            log(&line);
            return Err(code);
        }
        Ok(Node { function: handle, line })
    }

    /// Adds a launch to the stream's capture, or else "runs" it.
    pub fn enqueue(&mut self, stream: Handle, node: Node) -> Result {
        if let Some(capture) = self.stream(stream)?.and_then(|stream| stream.capture.as_mut()) {
            capture.as_mut().map_err(|code| *code)?.push(node);
            return Ok(());
        }
        if self.functions.get(node.function)?.entry.traps {
            self.sticky_error = Some(LAUNCH_FAILED);
        }
        log(&node.line);
        Ok(())
    }
}

exports! {
    driver;

    #[also(cuLaunchKernel_ptsz)]
    fn cuLaunchKernel(
        function: Handle, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint, by: c_uint, bz: c_uint,
        smem: c_uint, stream: Handle, arguments: Arguments, extra: Extra,
    ) {
        let shape = plain([gx, gy, gz], [bx, by, bz], smem);
        driver.launch(function, shape, stream, &arguments, Some(&extra))
    }

    #[also(cuLaunchCooperativeKernel_ptsz)]
    fn cuLaunchCooperativeKernel(
        function: Handle, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint, by: c_uint, bz: c_uint,
        smem: c_uint, stream: Handle, arguments: Arguments,
    ) {
        let shape = Shape { cooperative: true, ..plain([gx, gy, gz], [bx, by, bz], smem) };
        driver.launch(function, shape, stream, &arguments, None)
    }

    #[also(cuLaunchKernelEx_ptsz)]
    fn cuLaunchKernelEx(
        config: In<Config>, function: Handle, arguments: Arguments, extra: Extra,
    ) {
        let config = config.value()?;
        driver.launch(function, config.shape()?, config.stream, &arguments, Some(&extra))
    }

    fn cuGraphAddKernelNode_v2(
        node: Out<Handle>, graph: Handle, _after: In<Handle>, _count: usize, own: In<NodeParameters>,
    ) {
        let own = own.value()?;
        let shape = plain(own.grid, own.block, own.smem);
        let added = driver.admit(own.function, shape, &own.arguments, Some(&own.extra))?;
        driver.graphs.get(graph)?.push(added);
        node.set(graph + 1)
    }

    // A real GPU holds fewer, since a cluster must stay within one group of SMs.
    fn cuOccupancyMaxActiveClusters(clusters: Out<c_int>, function: Handle, config: In<Config>) {
        let (function, shape) = (driver.functions.get(function)?, config.value()?.shape()?);
        h200::admit(function, &shape)?;
        let cluster = shape.cluster.or(function.entry.required_cluster).ok_or(INVALID_CLUSTER_SIZE)?;
        let per_sm = h200::blocks_per_sm(function, product(shape.block), shape.smem.into());
        clusters.set((per_sm * limit("MULTIPROCESSOR_COUNT") / product(cluster)) as c_int)
    }
}
