//! The cells of a profiler's CSV, gathered into one launch.

use csv::StringRecord;

use super::columns::{Column, Field, Header, Tool};
use super::number::{self, Problem};
use super::{Geometry, Gpu, Rounded, Shape};

/// What the rows of one launch have said so far.
#[derive(Default)]
pub(super) struct Launch {
    grid: Extent,
    block: Extent,
    cluster: Extent,
    static_shared: Option<Rounded>,
    dynamic_shared: Option<Rounded>,
    shared: Option<Rounded>,
    registers: Option<u32>,
    accumulators: Option<u32>,
    pub instances: Option<u64>,
}

#[derive(Default)]
struct Extent {
    axes: [Option<u64>; 3],
    product: Option<u64>,
}

impl Extent {
    fn set_all(&mut self, cell: &str) -> Result<(), Problem> {
        match number::axes(cell)? {
            (axes, true) => self.axes = axes.map(Some),
            ([product, ..], false) => self.product = Some(product),
        }
        Ok(())
    }

    /// The axes, and whether they are only a product. Zeros stand for a row that is no launch.
    fn get(&self) -> Option<([u64; 3], bool)> {
        let found = match (self.axes, self.product) {
            ([Some(x), Some(y), Some(z)], _) => ([x, y, z], false),
            (_, product) => ([product?, 1, 1], true),
        };
        Some(found).filter(|(axes, _)| !axes.contains(&0))
    }
}

impl Launch {
    pub fn from_row(header: &Header, row: &StringRecord, gpu: &mut Gpu) -> Result<Self, String> {
        let mut launch = Self::default();
        for Column { index, field, title, unit } in &header.columns {
            let cell = row[*index].trim();
            launch
                .set(*field, cell, unit, header.tool, gpu)
                .map_err(|problem| describe(title, cell, problem))?;
        }
        Ok(launch)
    }

    pub fn set(
        &mut self,
        field: Field,
        cell: &str,
        unit: &str,
        tool: Tool,
        gpu: &mut Gpu,
    ) -> Result<(), Problem> {
        if number::is_blank(cell) {
            return Ok(());
        }
        let size = || number::size(cell, unit, tool.decimals()).map(Some);
        let whole = || number::whole(cell).map(Some);
        let small = || number::whole(cell)?.try_into().map(Some).map_err(|_| "is too large");
        match field {
            Field::Grid => self.grid.set_all(cell)?,
            Field::Block => self.block.set_all(cell)?,
            Field::ClusterSize => self.cluster.set_all(cell)?,
            Field::GridAxis(axis) => self.grid.axes[axis] = whole()?,
            Field::BlockAxis(axis) => self.block.axes[axis] = whole()?,
            Field::ClusterAxis(axis) => self.cluster.axes[axis] = whole()?,
            Field::StaticShared => self.static_shared = size()?,
            Field::DynamicShared => self.dynamic_shared = size()?,
            Field::Shared => self.shared = size()?,
            Field::Registers => self.registers = small()?,
            Field::AccumulationRegisters => self.accumulators = small()?,
            Field::Instances => self.instances = whole()?,
            Field::Lanes if gpu.lanes.is_none() => gpu.lanes = small()?,
            Field::Device if gpu.name.is_none() && cell.starts_with(char::is_alphabetic) => {
                gpu.name =
                    Some(cell.rsplit_once(" (").map_or(cell, |(name, _index)| name).to_owned());
            }
            Field::ComputeCapability if gpu.arch.is_none() => gpu.arch = sm_arch(cell),
            _ => {}
        }
        Ok(())
    }

    pub fn shape(&self, tool: Tool) -> Option<Shape> {
        let ((grid, flat_grid), (block, flat_block)) = (self.grid.get()?, self.block.get()?);
        let shape = Shape {
            geometry: if flat_grid || flat_block { Geometry::Flattened } else { Geometry::Exact },
            shared: self
                .shared
                .or(self
                    .static_shared
                    .zip(self.dynamic_shared)
                    .map(|(fixed, dynamic)| fixed.plus(dynamic)))
                .or(
                    // One part alone is a lower bound.
                    self.static_shared
                        .or(self.dynamic_shared)
                        .map(|part| Rounded { most: u64::MAX, ..part }),
                ),
            registers: self.registers.map(|own| own.saturating_add(self.accumulators.unwrap_or(0))),
            cluster: self.cluster.get().map(|(axes, _)| axes).filter(|&axes| axes != [1; 3]),
            ..Shape::new(grid, block)
        };
        Some(if tool == Tool::Rocprof { shape.with_grid_in_threads() } else { shape })
    }
}

/// `sm_90` from `9.0`, which a spreadsheet may have made `9,0` or `9`.
fn sm_arch(capability: &str) -> Option<String> {
    let version: f64 = capability.replace(',', ".").parse().ok()?;
    (1.0..100.0).contains(&version).then(|| format!("sm_{:.0}", version * 10.0))
}

pub(super) fn describe(title: &str, cell: &str, problem: Problem) -> String {
    format!("{title:?} is {:?}, which {problem}", cell.chars().take(40).collect::<String>())
}
