//! What one device's table says of where to search on another.

use super::table::Key;
use super::{Lookup, Space, Table};

/// The variants for one shape, as another device or an earlier source found them.
pub(super) struct Seeds<'a> {
    pub device: &'a str,
    /// The fastest first.
    pub timed: Vec<usize>,
    /// Nothing is known of their speed: they are new, or did not fit there.
    pub untimed: Vec<usize>,
}

impl Table {
    /// Takes the most similar other part of the table that has this kernel.
    pub(super) fn seeds<const N: usize>(
        &self,
        own: &Key,
        space: &Space<N>,
        shape: [u64; N],
    ) -> Option<Seeds<'_>> {
        let likeness = |key: &Key| (key.has_device_of(own), key.source == own.source);
        let (key, section) = (self.sections.iter())
            .filter(|(key, _)| key.has_kernel_of(own) && likeness(key) != (true, true))
            .max_by_key(|(key, section)| (key.arch == own.arch, likeness(key), section.len()))?;
        let lookup = Lookup::new(section, space, None);
        let (ranking, is_tuned) = lookup.ranking(shape)?;
        let findings = section.get(&ranking.shape[..])?;
        let order = if is_tuned { &ranking.order } else { &ranking.order_nearby };
        let (timed, untimed) = order.iter().partition(|&&variant| {
            findings
                .get(&space.variants()[variant])
                .and_then(|found| found.outcome.time())
                .is_some()
        });
        Some(Seeds { device: &key.device, timed, untimed })
    }
}
