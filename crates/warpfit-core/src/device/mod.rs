//! A GPU, from the catalogue, a query or a file.

mod arch;
mod architectures;
mod catalogue;
#[cfg(feature = "serde")]
mod file;
mod limits;
mod reported;

use std::fmt;
use std::sync::Arc;

pub use arch::{Arch, Vendor};
pub use limits::Limits;
pub use reported::Reported;

use crate::InvalidInput;
use crate::fingerprint::fingerprint;

/// A GPU's name, architecture and limits. Rules follow from the limits, never from the name.
#[derive(Clone, Debug)]
pub struct Device {
    name: Arc<str>,
    arch: Arch,
    limits: Limits,
    warnings: Arc<[String]>,
    /// Stays the same when limits are lowered, so that the real device executes such plans.
    fingerprint: u64,
}

impl Device {
    /// A catalogue entry, such as `h100`, `mi300x`, `sm_86` or `gfx942`. Letter case, spaces,
    /// dashes and the driver's marketing name do not matter.
    ///
    /// # Errors
    /// An unknown name is an error that suggests the nearest ones.
    pub fn named(name: &str) -> Result<Self, InvalidInput> {
        catalogue::find(name)
    }

    /// The whole catalogue, each entry with its short name: products, then architectures.
    pub fn catalogue() -> impl Iterator<Item = (String, Self)> {
        catalogue::all()
    }

    /// A device with any limits. Grid y and z still stop at 65,535.
    ///
    /// # Errors
    /// A limit is out of range, such as a warp of no lanes.
    pub fn new(name: &str, arch: Arch, limits: Limits) -> Result<Self, InvalidInput> {
        Ok(Self::trusted(name, arch.hardware(), limits.validate()?))
    }

    /// A device as a driver describes it. `query` starts from the limits of the architecture, or
    /// of its nearest known relative, and overwrites what the driver reports. An implausible
    /// value is replaced by the architecture's, with a [warning](Self::warnings).
    ///
    /// # Errors
    /// Whatever `query` returns.
    pub fn queried<E>(
        name: &str,
        arch: Arch,
        query: impl FnOnce(&mut Limits) -> Result<(), E>,
    ) -> Result<Self, E> {
        let expected = architectures::nearest(arch);
        let mut limits = expected;
        query(&mut limits)?;
        let warnings = limits.correct(expected);
        for warning in &warnings {
            log::warn!("{name}: {warning}");
        }
        Ok(Self { warnings: warnings.into(), ..Self::trusted(name, arch.hardware(), limits) })
    }

    /// The same device under lower limits, so that every repair can run on a little data.
    /// A limit that `lower` raises stays as it was, so the real device can execute the plans.
    ///
    /// ```
    /// let toy = warpfit_core::Device::named("h100")?.lowered(|limits| limits.max_grid.y = 3)?;
    /// assert_eq!(toy.limits().max_grid.y, 3);
    /// # Ok::<(), warpfit_core::InvalidInput>(())
    /// ```
    ///
    /// # Errors
    /// `lower` changes what is not a limit, such as the lanes, or puts a limit out of range.
    pub fn lowered(&self, lower: impl FnOnce(&mut Limits)) -> Result<Self, InvalidInput> {
        let mut wanted = self.limits;
        lower(&mut wanted);
        let limits = self.limits.lowered_to(wanted)?;
        let name = match self.name.ends_with(LOWERED) || limits == self.limits {
            true => self.name.clone(),
            false => format!("{}{LOWERED}", self.name).into(),
        };
        Ok(Self { name, limits, ..self.clone() })
    }

    fn trusted(name: &str, arch: Arch, mut limits: Limits) -> Self {
        limits.max_grid.y = limits.max_grid.y.min(architectures::MAX_GRID_YZ);
        limits.max_grid.z = limits.max_grid.z.min(architectures::MAX_GRID_YZ);
        let fingerprint = fingerprint(&(arch, &limits));
        Self { name: name.into(), arch, limits, warnings: Arc::default(), fingerprint }
    }

    /// The name used in messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The architecture.
    #[inline]
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// What the device allows.
    #[inline]
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// What was corrected in the query.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    #[inline]
    pub(crate) fn fingerprint(&self) -> u64 {
        self.fingerprint
    }
}

const LOWERED: &str = " (lowered)";

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.arch, &self.limits) == (&other.name, other.arch, &other.limits)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}
