//! The sizes of the arguments that a builder has been given, which cudarc does not keep.

/// Sizes of 1, 2, 4 or 8 bytes, up to the first argument whose size is not known.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    /// A one, and then the logarithm of each size in two bits.
    packed: u64,
    pub is_cut_short: bool,
}

impl Sizes {
    pub const NONE: Self = Self { packed: 1, is_cut_short: false };

    /// Notes an argument that is passed as a `T`.
    #[inline(always)]
    pub fn push<T>(&mut self) {
        match size_passed_as::<T>() {
            Some(size) if !self.is_cut_short && self.packed < 1 << 60 => {
                self.packed = self.packed << 2 | u64::from(size.ilog2());
            }
            _ => self.is_cut_short = true,
        }
    }

    /// Equal only for equal values.
    #[inline(always)]
    pub fn word(self) -> u64 {
        self.packed << 1 | u64::from(self.is_cut_short)
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = usize> + Clone {
        (0..self.packed.ilog2() / 2).rev().map(move |index| 1 << (self.packed >> (2 * index) & 3))
    }
}

/// The builder takes whatever cudarc's does, other crates' types too, so no bound can give the
/// size. The type's name can, and an optimised build works it out while compiling.
#[inline(always)]
fn size_passed_as<T>() -> Option<usize> {
    let name = std::any::type_name::<T>();
    let is_memory = name.starts_with("&cudarc::driver::safe::core::CudaSlice<")
        || name.starts_with("&cudarc::driver::safe::core::CudaView<")
        || name.starts_with("&mut cudarc::driver::safe::core::CudaSlice<")
        || name.starts_with("&mut cudarc::driver::safe::core::CudaViewMut<");
    match name {
        "&u8" | "&i8" | "&bool" => Some(1),
        "&u16" | "&i16" => Some(2),
        "&u32" | "&i32" | "&f32" => Some(4),
        "&u64" | "&i64" | "&f64" => Some(8),
        "&usize" | "&isize" => Some(size_of::<usize>()),
        _ => is_memory.then_some(8),
    }
}

#[cfg(test)]
mod tests {
    use super::Sizes;

    #[test]
    fn sizes_keep_their_order_until_there_is_no_more_room() {
        let mut sizes = Sizes::NONE;
        for _ in 0..10 {
            sizes.push::<&bool>();
            sizes.push::<&f64>();
            sizes.push::<&i16>();
        }
        assert!(!sizes.is_cut_short);
        sizes.push::<&u32>();
        assert!(sizes.is_cut_short);
        assert_eq!(Vec::from_iter(sizes.iter()), [1, 8, 2].repeat(10));
    }
}
