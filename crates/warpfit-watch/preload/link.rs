//! The process's line to the command.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::objects::Object;
use crate::sys;
use crate::wire::ring::Ring;
use crate::wire::{Reply, Request, SOCKET, Wire};

/// A command that is silent for this long must not hold the program up any further.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Link {
    socket: ManuallyDrop<UnixStream>,
    inode: u64,
    ring: usize,
}

/// The socket lies beside the library, so nothing but `LD_PRELOAD` has to reach a child.
pub fn socket_path() -> Option<PathBuf> {
    Some(Path::new(OsStr::from_bytes(Object::own()?.path.to_bytes())).with_file_name(SOCKET))
}

impl Link {
    pub fn connect(path: &Path) -> io::Result<Self> {
        // A copy is never one of the three standard descriptors, which the program may have closed.
        let socket = UnixStream::connect(path)?.try_clone()?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        let (inode, memory) = (inode(&socket)?, receive_descriptor(&socket)?);
        let (size, how) = (size_of::<Ring>(), sys::PROT_READ_WRITE);
        // SAFETY: a new mapping touches nothing.
        match unsafe { sys::mmap(0, size, how, sys::MAP_SHARED_POPULATE, memory.as_raw_fd(), 0) } {
            usize::MAX => Err(io::Error::last_os_error()),
            ring => Ok(Self { socket: ManuallyDrop::new(socket), inode, ring }),
        }
    }

    #[inline]
    pub fn ring(&self) -> &Ring {
        // SAFETY: it is mapped while this lives, and holds only atomics.
        unsafe { &*(self.ring as *const Ring) }
    }

    /// A program may close every descriptor, and get the same number for a file of its own.
    pub fn is_ours(&self) -> bool {
        inode(&self.socket).is_ok_and(|inode| inode == self.inode)
    }

    pub fn ask(&self, request: &Request) -> io::Result<Reply> {
        let (bytes, socket) = (request.framed(), self.socket.as_raw_fd());
        let mut rest = &*bytes;
        while !rest.is_empty() {
            // SAFETY: it reads the slice. The flag spares the program a SIGPIPE.
            let sent = retry(|| unsafe {
                sys::send(socket, rest.as_ptr(), rest.len(), sys::MSG_NOSIGNAL)
            })?;
            rest = &rest[sent..];
        }
        Reply::receive(&*self.socket)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // SAFETY: neither is used again.
        unsafe {
            sys::munmap(self.ring, size_of::<Ring>());
            if self.is_ours() {
                ManuallyDrop::drop(&mut self.socket);
            }
        }
    }
}

fn inode(socket: &UnixStream) -> io::Result<u64> {
    // SAFETY: the file is only asked about, and is not closed.
    let file = ManuallyDrop::new(unsafe { File::from_raw_fd(socket.as_raw_fd()) });
    Ok(file.metadata()?.ino())
}

fn retry(mut call: impl FnMut() -> isize) -> io::Result<usize> {
    loop {
        match usize::try_from(call()).map_err(|_| io::Error::last_os_error()) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

fn receive_descriptor(socket: &UnixStream) -> io::Result<OwnedFd> {
    let (mut byte, mut control) = (0_u8, sys::Descriptor::default());
    let mut piece = [sys::out(&mut byte), 1];
    let mut message = sys::Message {
        name: [0; 2],
        pieces: &raw mut piece,
        piece_count: 1,
        control: &raw mut control,
        control_size: size_of::<sys::Descriptor>(),
        flags: 0,
    };
    // SAFETY: the message points to live buffers of the sizes that it states.
    retry(|| unsafe { sys::recvmsg(socket.as_raw_fd(), &raw mut message, sys::MSG_CMSG_CLOEXEC) })?;
    match control.size {
        0 => Err(ErrorKind::UnexpectedEof.into()),
        // SAFETY: the kernel has just given us the descriptor.
        _ => Ok(unsafe { OwnedFd::from_raw_fd(control.descriptor) }),
    }
}
