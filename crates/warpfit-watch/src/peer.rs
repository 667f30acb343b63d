//! The command's end of the line to one process.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{mem, ptr};

use crate::Observer;
use crate::wire::ring::Ring;
use crate::wire::{Request, Wire};

/// A process that is stopped in the middle of a message holds the others up for this long.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Peer<P> {
    pub socket: UnixStream,
    memory: Mapping,
    process: P,
}

impl<P: Default> Peer<P> {
    /// Gives the process its ring.
    pub fn greet(socket: UnixStream) -> io::Result<Self> {
        socket.set_read_timeout(Some(PATIENCE))?;
        let file = memory_file()?;
        file.set_len(size_of::<Ring>() as u64)?;
        let memory = Mapping::new(&file, size_of::<Ring>(), libc::PROT_WRITE)?;
        send_descriptor(&socket, &file)?;
        Ok(Self { socket, memory, process: P::default() })
    }

    fn ring(memory: &Mapping) -> &Ring {
        // SAFETY: the mapping has the ring's size, and any bytes are valid atomics.
        unsafe { &*memory.start.cast() }
    }

    pub fn has_given_up(&self) -> bool {
        Self::ring(&self.memory).has_given_up.load(Relaxed) != 0
    }

    pub fn drain(&mut self, observer: &mut impl Observer<Process = P>) {
        let (ring, mut zones_stand) = (Self::ring(&self.memory), true);
        ring.drain(|event, function, changes| {
            zones_stand &= observer.record(&mut self.process, event, function, changes);
        });
        if !zones_stand {
            ring.epoch.fetch_add(1, Relaxed);
        }
    }

    /// Answers one request. It fails when the process has gone.
    pub fn serve(&mut self, observer: &mut impl Observer<Process = P>) -> io::Result<()> {
        let request = Request::receive(&self.socket);
        self.drain(observer);
        self.socket.write_all(&observer.answer(&mut self.process, request?).framed())
    }
}

pub struct Mapping {
    start: *mut c_void,
    size: usize,
}

impl Mapping {
    /// Shared, for reading and whatever `also` allows.
    pub fn new(file: &File, size: usize, also: c_int) -> io::Result<Self> {
        let (how, file) = (libc::PROT_READ | also, file.as_raw_fd());
        // SAFETY: a new mapping touches nothing.
        match unsafe { libc::mmap(ptr::null_mut(), size, how, libc::MAP_SHARED, file, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self { start, size }),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: nothing borrows it any more.
        unsafe { libc::munmap(self.start, self.size) };
    }
}

pub fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and the descriptor is new. glibc has a function only from 2.27.
    unsafe {
        match libc::syscall(libc::SYS_memfd_create, c"warpfit".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            file => Ok(File::from_raw_fd(file as c_int)),
        }
    }
}

fn send_descriptor(socket: &UnixStream, file: &File) -> io::Result<()> {
    #[repr(C)]
    struct Control(libc::cmsghdr, c_int);
    let header = libc::cmsghdr {
        cmsg_len: size_of::<libc::cmsghdr>() + size_of::<c_int>(),
        cmsg_level: libc::SOL_SOCKET,
        cmsg_type: libc::SCM_RIGHTS,
    };
    let (mut control, mut byte) = (Control(header, file.as_raw_fd()), 0_u8);
    let mut piece = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
    // SAFETY: zeros are an empty message, which then points to live buffers of the sizes stated.
    let sent = unsafe {
        let mut message: libc::msghdr = mem::zeroed();
        (message.msg_iov, message.msg_iovlen) = (&raw mut piece, 1);
        (message.msg_control, message.msg_controllen) =
            ((&raw mut control).cast(), size_of::<Control>());
        libc::sendmsg(socket.as_raw_fd(), &raw const message, libc::MSG_NOSIGNAL)
    };
    if sent == 1 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
