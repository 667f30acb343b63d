//! What is needed of glibc and the unwinder, as on x86-64 and AArch64.

use std::ffi::{CStr, c_char, c_int, c_void};

pub const RTLD_DEFAULT: usize = 0;
pub const RTLD_NEXT: usize = usize::MAX;
pub const RTLD_LAZY_NOLOAD: c_int = 1 | 4;
pub const PT_LOAD: u32 = 1;
pub const PF_W: u32 = 2;
pub const PROT_READ_WRITE: c_int = 3;
pub const MAP_SHARED_POPULATE: c_int = 1 | 0x8000;
pub const MSG_NOSIGNAL: c_int = 0x4000;
pub const MSG_CMSG_CLOEXEC: c_int = 0x4000_0000;
pub const MFD_CLOEXEC: u32 = 1;

/// The start of `dl_phdr_info`.
#[repr(C)]
pub struct Loaded {
    pub bias: usize,
    pub path: *const c_char,
    pub segments: *const Segment,
    pub count: u16,
}

/// `Elf64_Phdr`.
#[repr(C)]
pub struct Segment {
    pub kind: u32,
    pub flags: u32,
    _offset: usize,
    pub address: usize,
    _physical_and_stored: [usize; 2],
    pub size: usize,
    _alignment: usize,
}

/// `msghdr`.
#[repr(C)]
pub struct Message {
    pub name: [usize; 2],
    pub pieces: *mut [usize; 2],
    pub piece_count: usize,
    pub control: *mut Descriptor,
    pub control_size: usize,
    pub flags: c_int,
}

/// A `cmsghdr` with one descriptor.
#[repr(C)]
#[derive(Default)]
pub struct Descriptor {
    pub size: usize,
    _level_and_kind: [c_int; 2],
    pub descriptor: c_int,
}

type Visitor<T> = unsafe extern "C" fn(*const T, usize, *mut c_void) -> c_int;
type Tracer = unsafe extern "C" fn(usize, *mut c_void) -> c_int;

unsafe extern "C" {
    pub fn dlopen(path: *const c_char, flags: c_int) -> usize;
    pub fn dlclose(handle: usize) -> c_int;
    pub fn dlvsym(handle: usize, name: *const c_char, version: *const c_char) -> usize;
    pub safe fn dlerror() -> usize;
    pub fn dl_iterate_phdr(each: Visitor<Loaded>, data: *mut c_void) -> c_int;
    pub safe fn pthread_atfork(
        before: extern "C" fn(),
        parent: extern "C" fn(),
        child: extern "C" fn(),
    ) -> c_int;
    pub fn mmap(at: usize, size: usize, how: c_int, flags: c_int, fd: c_int, offset: i64) -> usize;
    pub fn munmap(at: usize, size: usize) -> c_int;
    pub fn send(fd: c_int, bytes: *const u8, count: usize, flags: c_int) -> isize;
    pub fn recvmsg(fd: c_int, message: *mut Message, flags: c_int) -> isize;
    pub fn syscall(number: i64, ...) -> i64;
    pub fn _Unwind_Backtrace(each: Tracer, data: *mut c_void) -> c_int;
    pub fn _Unwind_GetIP(context: usize) -> usize;
}

/// glibc has a function for it only from 2.27.
pub const MEMFD_CREATE: i64 = if cfg!(target_arch = "x86_64") { 319 } else { 279 };

/// # Safety
/// `address` is null or a C string.
pub unsafe fn text(address: usize) -> String {
    // SAFETY: the caller's promise.
    let text = (address != 0).then(|| unsafe { CStr::from_ptr(address as *const c_char) });
    text.unwrap_or_default().to_string_lossy().into_owned()
}

/// The value `offset` bytes after `address`, unless that is null.
///
/// # Safety
/// A `T` lies there.
#[inline]
pub unsafe fn read<T>(address: usize, offset: usize) -> Option<T> {
    // SAFETY: the caller's promise.
    (address != 0).then(|| unsafe { ((address + offset) as *const T).read_unaligned() })
}

/// The address of a result that a C function will write.
pub fn out<T>(value: &mut T) -> usize {
    std::ptr::from_mut(value) as usize
}

/// The text in a buffer that a C function has filled.
pub fn until_nul(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().trim().to_owned()
}
