//! The metadata that Triton writes beside each compiled kernel.

use serde_json::Value;

use crate::{Error, Result};

/// How a compiled Triton kernel is launched. Its binary states none of this.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// The kernel's name. Early versions of Triton leave it to the file's name.
    pub name: Option<String>,
    /// `sm_90` or `gfx942`.
    pub arch: Option<String>,
    /// Lanes in a warp on that architecture.
    pub lanes: u32,
    /// Warps in a block.
    pub num_warps: u32,
    /// The depth of the software pipeline, which multiplies the shared memory.
    pub num_stages: Option<u32>,
    /// Blocks in a cluster.
    pub num_ctas: u32,
    /// Dynamic shared memory in bytes.
    pub shared: u64,
    /// Columns of tensor memory, on the GPUs that have it.
    pub tensor_memory: Option<u64>,
    /// All blocks must be resident at once.
    pub cooperative: bool,
}

/// Whether `json` is a kernel's metadata, rather than a cache's index or the autotuner's timings.
pub(crate) fn is_metadata(json: &Value) -> bool {
    json.get("num_warps").is_some() && json.get("shared").is_some()
}

pub(crate) fn read_metadata(json: &Value) -> Result<Metadata> {
    let invalid = |key| Error::corrupt("Triton metadata", format!("`{key}` is not a whole number"));
    let small = |value: &Value| value.as_u64().and_then(|number| u32::try_from(number).ok());
    // The target has been an object, a pair and a bare architecture.
    let target = &json["target"];
    let arch = [&target["arch"], &target[1], target, &json["arch"]].into_iter().find_map(arch_name);
    let stated_lanes =
        [&target["warp_size"], &target[2], &json["warp_size"]].into_iter().find_map(small);
    let is_wide = arch.as_ref().is_some_and(|arch| arch.starts_with("gfx9"));
    Ok(Metadata {
        name: json["name"].as_str().map(Into::into),
        lanes: stated_lanes.unwrap_or(if is_wide { 64 } else { 32 }),
        arch,
        num_warps: small(&json["num_warps"]).ok_or_else(|| invalid("num_warps"))?,
        num_stages: small(&json["num_stages"]),
        num_ctas: small(&json["num_ctas"]).unwrap_or(1),
        shared: json["shared"].as_u64().ok_or_else(|| invalid("shared"))?,
        tensor_memory: json["tmem_size"].as_u64(),
        cooperative: json["launch_cooperative_grid"] == true,
    })
}

fn arch_name(value: &Value) -> Option<String> {
    match value {
        Value::Number(capability) => Some(format!("sm_{capability}")),
        Value::String(name) if name.starts_with("gfx") => name.split(':').next().map(Into::into),
        Value::String(name) => {
            Some(format!("sm_{}", name.strip_prefix("sm")?.trim_start_matches('_')))
        }
        _ => None,
    }
}
