//! A device as a Python object.

use pyo3::prelude::*;
use warpfit_backend::hooks;

use crate::{invalid, to_json};

/// A GPU's name, architecture and limits.
#[pyclass(frozen, eq, from_py_object, module = "warpfit")]
#[derive(Clone, PartialEq)]
pub struct Device(pub warpfit_core::Device);

#[pymethods]
impl Device {
    #[staticmethod]
    fn _find(name: &str) -> PyResult<Self> {
        hooks::find_device(name).map(Self).map_err(invalid)
    }

    #[staticmethod]
    fn _catalogue() -> Vec<String> {
        warpfit_core::Device::catalogue().map(|(name, _)| name).collect()
    }

    /// The architecture's limits, under those that PyTorch or Triton reports.
    #[staticmethod]
    fn _queried(
        name: &str,
        arch: &str,
        lanes: Option<u64>,
        max_smem: Option<u64>,
        sm_count: Option<u64>,
    ) -> PyResult<Self> {
        let device =
            warpfit_core::Device::queried(name, arch.parse().map_err(invalid)?, |limits| {
                limits.lanes = lanes.unwrap_or(limits.lanes);
                limits.max_smem_per_block = max_smem.unwrap_or(limits.max_smem_per_block);
                limits.sm_count = sm_count;
                Ok(())
            });
        device.map(Self)
    }

    /// The name used in messages.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// The architecture, such as `sm_90` or `gfx942`.
    #[getter]
    fn arch(&self) -> String {
        self.0.arch().to_string()
    }

    /// Threads in a warp.
    #[getter]
    fn lanes(&self) -> u64 {
        self.0.limits().lanes
    }

    /// Bytes of shared memory that a block may have.
    #[getter]
    fn max_smem_per_block(&self) -> u64 {
        self.0.limits().max_smem_per_block
    }

    /// SMs or compute units. An architecture has no count.
    #[getter]
    fn sm_count(&self) -> Option<u64> {
        self.0.limits().sm_count
    }

    /// What was corrected in the driver's report.
    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.0.warnings().to_vec()
    }

    /// The text of a device file, which holds every limit.
    fn to_json(&self) -> PyResult<String> {
        to_json(&self.0)
    }

    fn __repr__(&self) -> String {
        format!("<warpfit.Device {}, {}>", self.0.name(), self.0.arch())
    }
}
