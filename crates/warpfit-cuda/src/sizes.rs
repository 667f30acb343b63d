//! The sizes and the numbers that a builder has been given, which cudarc does not show.

use warpfit_backend::runtime::RawArg;

const CAPACITY: usize = 30;

/// Sizes of 1, 2, 4 or 8 bytes, up to the first argument whose size is not known.
#[derive(Debug)]
pub(crate) struct Sizes {
    /// A one, and then the logarithm of each size in two bits.
    packed: u64,
    pub is_cut_short: bool,
    count: usize,
    /// A bit for each argument that is a number, whose bytes start its place in `numbers`.
    is_number: u32,
    numbers: [[u8; 8]; CAPACITY],
}

impl Sizes {
    pub const NONE: Self = Self {
        packed: 1,
        is_cut_short: false,
        count: 0,
        is_number: 0,
        numbers: [[0; 8]; CAPACITY],
    };

    /// Notes an argument.
    #[inline(always)]
    pub fn push<T>(&mut self, arg: &T) {
        let number = number_passed_as::<T>();
        let size = number.or(is_memory::<T>().then_some(8));
        let Some(size) = size.filter(|_| !self.is_cut_short && self.count < CAPACITY) else {
            self.is_cut_short = true;
            return;
        };
        if number.is_some() {
            // SAFETY: `T` is a reference to a primitive of that size, as its name has shown.
            let bytes = unsafe {
                std::slice::from_raw_parts(std::ptr::from_ref(arg).cast::<*const u8>().read(), size)
            };
            self.numbers[self.count][..size].copy_from_slice(bytes);
            self.is_number |= 1 << self.count;
        }
        self.packed = self.packed << 2 | u64::from(size.ilog2());
        self.count += 1;
    }

    /// The argument at `position`, if it is a number.
    #[inline(always)]
    pub fn value(&self, position: usize) -> Option<RawArg<'_>> {
        (position < self.count && self.is_number >> position & 1 != 0)
            .then(|| RawArg::new(&self.numbers[position][..self.size(position)]))
    }

    #[inline(always)]
    fn size(&self, position: usize) -> usize {
        1 << (self.packed >> (2 * (self.count - 1 - position)) & 3)
    }

    /// Equal only for equal values.
    #[inline(always)]
    pub fn word(&self) -> u64 {
        self.packed << 1 | u64::from(self.is_cut_short)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = usize> + Clone {
        (0..self.count).map(|position| self.size(position))
    }
}

/// The builder takes whatever cudarc's does, other crates' types too, so no bound can give the
/// size. The type's name can, and an optimised build works it out while compiling. The name of any
/// type but a primitive has its crate in it.
#[inline(always)]
fn number_passed_as<T>() -> Option<usize> {
    match std::any::type_name::<T>() {
        _ if size_of::<T>() != size_of::<&u8>() => None,
        "&u8" | "&i8" | "&bool" => Some(1),
        "&u16" | "&i16" => Some(2),
        "&u32" | "&i32" | "&f32" => Some(4),
        "&u64" | "&i64" | "&f64" => Some(8),
        "&usize" | "&isize" => Some(size_of::<usize>()),
        _ => None,
    }
}

#[inline(always)]
fn is_memory<T>() -> bool {
    let name = std::any::type_name::<T>();
    name.starts_with("&cudarc::driver::safe::core::CudaSlice<")
        || name.starts_with("&cudarc::driver::safe::core::CudaView<")
        || name.starts_with("&mut cudarc::driver::safe::core::CudaSlice<")
        || name.starts_with("&mut cudarc::driver::safe::core::CudaViewMut<")
}

#[cfg(test)]
mod tests {
    use super::Sizes;

    #[test]
    fn sizes_keep_their_order_until_there_is_no_more_room() {
        let mut sizes = Sizes::NONE;
        for _ in 0..10 {
            sizes.push(&&true);
            sizes.push(&&1.0_f64);
            sizes.push(&&7_i16);
        }
        assert!(!sizes.is_cut_short);
        sizes.push(&&7_u32);
        assert!(sizes.is_cut_short);
        assert_eq!(Vec::from_iter(sizes.iter()), [1, 8, 2].repeat(10));
    }
}
