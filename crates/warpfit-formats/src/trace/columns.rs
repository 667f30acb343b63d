//! What the columns and metrics of each profiler's CSV mean.

use super::Vendor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Name,
    /// Together these tell one launch from another, where a launch has many rows.
    LaunchId,
    ProcessId,
    Instances,
    /// All three axes in one cell, or their product.
    Grid,
    Block,
    GridAxis(usize),
    BlockAxis(usize),
    ClusterSize,
    ClusterAxis(usize),
    StaticShared,
    DynamicShared,
    Shared,
    Registers,
    /// They come from the same file as the others.
    AccumulationRegisters,
    Device,
    ComputeCapability,
    Lanes,
    MetricName,
    MetricUnit,
    MetricValue,
    CounterName,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tool {
    NsightSystems,
    NsightCompute,
    Nvprof,
    /// Any version. Its grids count work-items.
    Rocprof,
}

impl Tool {
    pub fn format(self) -> &'static str {
        match self {
            Self::NsightSystems => "Nsight Systems CSV",
            Self::NsightCompute => "Nsight Compute CSV",
            Self::Nvprof => "nvprof CSV",
            Self::Rocprof => "rocprof CSV",
        }
    }

    pub fn vendor(self) -> Vendor {
        if self == Self::Rocprof { Vendor::Amd } else { Vendor::Nvidia }
    }

    /// The digits after the point with which it prints a scaled size.
    pub fn decimals(self) -> i32 {
        if self == Self::NsightCompute { 2 } else { 3 }
    }
}

pub(super) struct Column {
    pub index: usize,
    pub field: Field,
    pub title: String,
    pub unit: String,
}

pub(super) struct Header {
    pub tool: Tool,
    pub columns: Vec<Column>,
    pub width: usize,
}

impl Header {
    /// The header that `cells` are, if they name a kernel and its geometry.
    pub fn recognise<'c>(cells: impl Iterator<Item = &'c str>) -> Option<Self> {
        let titles: Vec<_> = cells.map(|title| (title, split_title(title))).collect();
        let named = |prefixes: &[&str]| {
            titles.iter().any(|(_, (key, _))| prefixes.iter().any(|p| key.starts_with(p)))
        };
        let tool = if named(&["workgroupsize", "wgr"]) {
            Tool::Rocprof
        } else if named(&["grdx", "gridxyz"]) {
            Tool::NsightSystems
        } else if named(&["gridx"]) {
            Tool::Nvprof
        } else {
            Tool::NsightCompute
        };
        let mut columns: Vec<Column> = Vec::new();
        for (index, (title, (key, unit))) in titles.iter().enumerate() {
            let Some(field) = field(key) else { continue };
            // Nsight Compute has a device's index and its name, and a size's axes and their product.
            let adds_to_others = matches!(field, Field::Device | Field::Grid | Field::Block);
            if adds_to_others || columns.iter().all(|column| column.field != field) {
                columns.push(Column {
                    index,
                    field,
                    title: title.to_string(),
                    unit: unit.to_string(),
                });
            }
        }
        let header = Self { tool, columns, width: titles.len() };
        let has = |field| header.find(field).is_some();
        let has_geometry = (has(Field::Grid) || has(Field::GridAxis(0)))
            && (has(Field::Block) || has(Field::BlockAxis(0)));
        (has(Field::Name) && (has_geometry || (has(Field::MetricName) && has(Field::MetricValue))))
            .then_some(header)
    }

    pub fn find(&self, field: Field) -> Option<&Column> {
        self.columns.iter().find(|column| column.field == field)
    }
}

/// The meaning of a metric on Nsight Compute's details page.
pub(super) fn metric(name: &str) -> Option<Field> {
    field(&split_title(name).0)
}

/// `StcSMem (MB)` gives `stcsmem` and `MB`. Case, spaces and punctuation vary between versions.
fn split_title(title: &str) -> (String, &str) {
    let (name, unit) = title.split_once(['(', '[', '（']).unwrap_or((title, ""));
    let key =
        name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    (key, unit.trim_end_matches([')', ']', '）']))
}

fn field(key: &str) -> Option<Field> {
    let key = key.strip_prefix("launch").unwrap_or(key);
    Some(match key {
        "name" | "kernelname" | "functionname" | "demangledname" => Field::Name,
        "id" | "dispatchid" => Field::LaunchId,
        "processid" | "pid" => Field::ProcessId,
        "instances" | "invocations" => Field::Instances,
        "gridsize" | "gridxyz" | "grd" => Field::Grid,
        "blocksize" | "blockxyz" | "workgroupsize" | "wgr" => Field::Block,
        "clustersize" => Field::ClusterSize,
        // rocprofv3 takes `LDS_Block_Size` from the code object, not from the launch.
        "ldsblocksize"
        | "stcsmem"
        | "staticsmem"
        | "staticsharedmemoryperblock"
        | "sharedmemperblockstatic" => Field::StaticShared,
        "dymsmem"
        | "dynsmem"
        | "dynamicsmem"
        | "dynamicsharedmemoryperblock"
        | "sharedmemperblockdynamic" => Field::DynamicShared,
        "groupsegmentsize" | "ldsperworkgroup" | "ldssize" | "lds" => Field::Shared,
        "regtrd" | "registersperthread" | "vgprcount" | "archvgpr" | "vgpr" => Field::Registers,
        "accumvgprcount" | "accumvgpr" => Field::AccumulationRegisters,
        "device" | "devicename" | "deviceattributedisplayname" => Field::Device,
        "cc" => Field::ComputeCapability,
        "wavesize" => Field::Lanes,
        "metricname" => Field::MetricName,
        "metricunit" => Field::MetricUnit,
        "metricvalue" | "maximum" => Field::MetricValue,
        "countername" => Field::CounterName,
        _ => {
            let (axis, stem) = ["x", "y", "z"]
                .iter()
                .enumerate()
                .find_map(|(i, axis)| Some((i, key.strip_suffix(axis)?)))?;
            match stem {
                "grd" | "grid" | "griddim" | "gridsize" => Field::GridAxis(axis),
                "blk" | "block" | "blockdim" | "workgroupsize" => Field::BlockAxis(axis),
                "cluster" | "clusterdim" => Field::ClusterAxis(axis),
                _ => return None,
            }
        }
    })
}
