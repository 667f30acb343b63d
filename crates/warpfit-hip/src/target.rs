//! Which of a bundle's code objects a device runs.

use std::collections::BTreeSet;

use warpfit_core::Arch;
use warpfit_formats::amd;

use crate::{Error, Result};

/// The kernels of `image` that a device with the target id `device` would run.
pub(crate) fn kernels_for(image: &[u8], device: &str) -> Result<Vec<amd::Kernel>> {
    let mut kernels = amd::read_kernels(image)
        .map_err(|error| Error::invalid(format!("cannot load the code: {error}")))?;
    let best = kernels.iter().filter_map(|kernel| suitability(&kernel.target, device)).max();
    if best.is_none() && !kernels.is_empty() {
        let built: BTreeSet<_> = kernels.into_iter().map(|kernel| kernel.target).collect();
        let built = Vec::from_iter(built).join(", ");
        return Err(Error::invalid(format!("the code is for {built}, but the GPU is {device}")));
    }
    kernels.retain(|kernel| suitability(&kernel.target, device) == best);
    Ok(kernels)
}

/// How well code built for one target id, such as `gfx942:xnack-`, suits a device with another.
/// Higher is better, and `None` does not run there.
fn suitability(built: &str, device: &str) -> Option<u8> {
    let (code, hardware) = (built.parse::<Arch>().ok()?, device.parse().ok()?);
    // Code that names no setting of a feature runs under both.
    let agrees = built.split(':').skip(1).all(|wanted| device.split(':').any(|has| has == wanted));
    (agrees && code.runs_on(hardware)).then_some(u8::from(code == hardware))
}

#[cfg(test)]
mod tests {
    use super::suitability;

    const MI300X: &str = "gfx942:sramecc+:xnack-";

    #[test]
    fn features_must_agree_where_the_code_names_them() {
        assert!(suitability("gfx942", MI300X).is_some());
        assert!(suitability("gfx942:xnack-", MI300X).is_some());
        assert_eq!(suitability("gfx942:xnack+", MI300X), None);
        assert_eq!(suitability("gfx90a", MI300X), None);
    }

    #[test]
    fn generic_code_comes_second() {
        let generic = suitability("gfx9-4-generic", MI300X);
        assert!(generic.is_some() && generic < suitability("gfx942", MI300X));
    }
}
