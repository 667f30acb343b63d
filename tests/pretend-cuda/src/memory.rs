//! Device memory, which is the host's.

use crate::pointers::{In, Out};
use crate::state::{Driver, Handle};
use crate::status::*;

const FIRST_ADDRESS: u64 = 0x7000_0000_0000;
const LARGEST_ALLOCATION: usize = 1 << 30;

impl Driver {
    pub fn allocate(&mut self, bytes: usize) -> Result<u64> {
        self.context()?;
        require(bytes <= LARGEST_ALLOCATION, OUT_OF_MEMORY)?;
        let last = self.allocations.last_key_value();
        let end = last.map_or(FIRST_ADDRESS, |(address, bytes)| address + bytes.len() as u64);
        let address = (end + 1).next_multiple_of(512);
        // Not zeros, which would hide a missing fill.
        self.allocations.insert(address, vec![0xAA; bytes]);
        Ok(address)
    }

    fn bytes(&mut self, address: u64, count: usize) -> Result<&mut [u8]> {
        self.context()?;
        let (start, bytes) =
            self.allocations.range_mut(..=address).next_back().ok_or(INVALID_VALUE)?;
        let rest = bytes.get_mut((address - start) as usize..);
        rest.and_then(|rest| rest.get_mut(..count)).ok_or(INVALID_VALUE)
    }
}

// The asynchronous forms take a stream after these arguments, and nothing here needs it.
exports! {
    driver;

    fn cuMemAlloc_v2(address: Out<u64>, bytes: usize) {
        require(bytes > 0, INVALID_VALUE)?;
        address.set(driver.allocate(bytes)?)
    }

    fn cuMemAllocAsync(address: Out<u64>, bytes: usize, _stream: Handle) {
        address.set(driver.allocate(bytes)?)
    }

    #[also(cuMemFreeAsync)]
    fn cuMemFree_v2(address: u64) {
        driver.allocations.remove(&address).map(drop).ok_or(INVALID_VALUE)
    }

    fn cuMemHostAlloc(address: Out<usize>, bytes: usize, _flags: u32) {
        driver.context()?;
        require(bytes <= LARGEST_ALLOCATION, OUT_OF_MEMORY)?;
        let mut memory = vec![u128::MAX; bytes / 16 + 1];
        let first = memory.as_mut_ptr().expose_provenance();
        driver.pinned.insert(first, memory);
        address.set(first)
    }

    fn cuMemFreeHost(address: usize) {
        driver.pinned.remove(&address).map(drop).ok_or(INVALID_VALUE)
    }

    #[also(cuMemsetD8Async)]
    fn cuMemsetD8_v2(to: u64, value: u8, count: usize) {
        driver.bytes(to, count).map(|to| to.fill(value))
    }

    #[also(cuMemcpyHtoDAsync_v2)]
    fn cuMemcpyHtoD_v2(to: u64, from: In<u8>, count: usize) {
        driver.bytes(to, count)?.copy_from_slice(from.values(count)?);
        Ok(())
    }

    #[also(cuMemcpyDtoHAsync_v2)]
    fn cuMemcpyDtoH_v2(to: Out<u8>, from: u64, count: usize) {
        to.fill(driver.bytes(from, count)?)
    }

    #[also(cuMemcpyDtoDAsync_v2)]
    fn cuMemcpyDtoD_v2(to: u64, from: u64, count: usize) {
        let bytes = driver.bytes(from, count)?.to_vec();
        driver.bytes(to, count).map(|to| to.copy_from_slice(&bytes))
    }
}
