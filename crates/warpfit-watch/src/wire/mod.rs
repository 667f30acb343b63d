//! What the library and the command say to each other. Both compile this module.
//!
//! A launch is a row of [`word`]s. The library asks about one and waits, unless it lies in a
//! [`Zone`] that the command has named. Then it only goes into the [`ring`], to be judged later.

mod codec;
pub mod ring;

pub use codec::{Bytes, Wire};
use codec::{choices, records};

/// The socket's name, in the folder of the library.
pub const SOCKET: &str = "socket";

/// The places of a launch's words.
pub mod word {
    /// Three axes, in blocks.
    pub const GRID: usize = 0;
    /// Three axes.
    pub const BLOCK: usize = 3;
    /// Bytes of dynamic shared memory.
    pub const SMEM: usize = 6;
    /// Three axes, or zeros.
    pub const CLUSTER: usize = 7;
    /// The bits of [`flag`](super::flag).
    pub const FLAGS: usize = 10;
    /// What the launch returned.
    pub const STATUS: usize = 11;
    /// After a refusal by CUDA, one more than the dynamic shared memory that the kernel may have.
    pub const OPT_IN: usize = 12;
    /// The bits of each [`Input`](super::Input), from here on.
    pub const INPUTS: usize = 13;
    /// The most words in a launch.
    pub const MOST: usize = 64;
    /// An input that could not be read.
    pub const UNKNOWN: u64 = 1 << 63;
}

/// The bits of [`word::FLAGS`]. All but the first are set only after a refusal.
pub mod flag {
    /// The launch is cooperative.
    pub const COOPERATIVE: u64 = 1;
    /// It was written `<<<>>>`, which returns nothing, and a call for the last error would be seen.
    pub const DISCARDED: u64 = 2;
    /// The kernel has no permission for large clusters.
    pub const PORTABLE_CLUSTERS: u64 = 4;
}

/// CUDA's name for an error that a running kernel causes, and that fails every later call. HIP
/// has the same numbers.
pub fn fault_name(status: u64) -> Option<&'static str> {
    Some(match status {
        700 => "CUDA_ERROR_ILLEGAL_ADDRESS",
        702 => "CUDA_ERROR_LAUNCH_TIMEOUT",
        710 => "CUDA_ERROR_ASSERT",
        714 => "CUDA_ERROR_HARDWARE_STACK_ERROR",
        715 => "CUDA_ERROR_ILLEGAL_INSTRUCTION",
        716 => "CUDA_ERROR_MISALIGNED_ADDRESS",
        717 => "CUDA_ERROR_INVALID_ADDRESS_SPACE",
        718 => "CUDA_ERROR_INVALID_PC",
        719 => "CUDA_ERROR_LAUNCH_FAILED",
        _ => return None,
    })
}

records! {
    /// A call on the stack.
    Frame {
        /// The path of the executable or library.
        object: Bytes,
        /// An address within the call, as the file counts.
        address: u64,
    }

    /// Where a launch was made, from the innermost call outwards.
    Site {
        /// The native calls.
        frames: Vec<Frame>,
        /// The Python calls, as `faulthandler` writes them.
        python: String,
    }

    /// One of a device's attributes.
    Attribute {
        /// The vendor's number for it.
        id: u64,
        /// Its value.
        value: u64,
    }

    /// A GPU, in its vendor's uncorrected words.
    Gpu {
        /// The product.
        name: String,
        /// HIP's target id. CUDA has none.
        hip_target: Option<String>,
        /// CUDA's driver version.
        version: u64,
        /// Those that were answered.
        attributes: Vec<Attribute>,
    }

    /// A loaded kernel, before its first launch is told.
    Function {
        /// Its number in this process, which is used again after it is unloaded.
        id: u64,
        /// Its symbol, if the driver says.
        name: String,
        /// Where it is loaded.
        gpu: Gpu,
        /// Registers a thread.
        registers: Option<u64>,
        /// Bytes of static shared memory.
        static_smem: Option<u64>,
        /// The most threads a block.
        max_threads: Option<u64>,
        /// The cluster that it was compiled for: three axes, or none.
        cluster: Vec<u64>,
        /// The number of the image that it was loaded from.
        image: Option<u64>,
        /// That image, after [`Reply::NeedCode`].
        code: Option<Bytes>,
        /// The images that have been unloaded since the last such message.
        unloaded: Vec<u64>,
        /// The calls that led to its first launch.
        frames: Vec<Frame>,
        /// That of the first of those calls.
        old_runtime: Option<OldRuntime>,
    }

    /// A CUDA runtime that is linked statically, and refuses some launches before the driver.
    OldRuntime {
        /// As the driver counts, such as 12,040.
        release: u64,
        /// 1 if what it writes to the driver's log is told as [`Logged`].
        is_log_heard: u64,
    }

    /// An integer in a kernel's parameters.
    Input {
        /// The parameter, counted from 0.
        parameter: u64,
        /// Where the integer starts in it.
        offset: u64,
        /// Its size, up to 8.
        bytes: u64,
    }

    /// A launch whose thread is waiting.
    Launch {
        /// Its [`Function::id`].
        function: u64,
        /// See [`word`].
        words: Vec<u64>,
        /// The vendor's name for a status that is not 0.
        error: String,
        /// Where it was made, after a refusal or [`Reply::NeedSite`].
        site: Option<Site>,
    }

    /// Launches that need not wait, since their verdict is expected to be one already given.
    Zone {
        /// The least of each word.
        low: Vec<u64>,
        /// The most of each word.
        high: Vec<u64>,
        /// For how many launches it holds; `u64::MAX` is for all.
        launches: u64,
    }

    /// An error that a static CUDA runtime wrote to the driver's log.
    Logged {
        /// The runtime's words.
        message: String,
        /// The current GPU.
        gpu: Gpu,
        /// Where the call was made.
        site: Site,
    }

    /// A kernel's fault, as a call that waited for the GPU returned it.
    Fault {
        /// See [`fault_name`].
        status: u64,
        /// Where that call was made.
        site: Site,
    }
}

choices! {
    /// From the library. The command reads the ring before it answers.
    Request {
        /// Answered by `Inputs` or `NeedCode`.
        0 Function(function: Function),
        /// Answered by `Zone`, `NeedSite` or `Done`.
        1 Launch(launch: Launch),
        /// Answered by `Done`, as are the rest.
        2 Logged(logged: Logged),
        /// The program called this launch function, whose launches are not judged.
        3 Unjudged(name: String),
        /// The ring is full.
        4 Drain,
        /// The first fault of a kernel.
        5 Fault(fault: Fault),
    }

    /// From the command.
    Reply {
        /// Nothing more.
        0 Done,
        /// What to read from the arguments of each launch.
        1 Inputs(inputs: Vec<Input>),
        /// Ask again, with the image.
        2 NeedCode,
        /// Ask again, with the site.
        3 NeedSite,
        /// The launch is judged.
        4 Zone(zone: Zone),
    }
}

impl Zone {
    /// Whether the launch lies within it.
    #[inline]
    pub fn holds(&self, words: &[u64]) -> bool {
        let bounds = self.low.iter().zip(&self.high);
        words.iter().zip(bounds).all(|(word, (low, high))| low <= word && word <= high)
    }
}
