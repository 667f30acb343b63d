//! The ways in which the vendors' functions state a launch.

use std::marker::PhantomData;

use crate::call::Words;
use crate::sys::read;

#[derive(Clone, Copy, Default)]
pub struct Shape {
    /// A handle, or the address of a kernel's host function.
    pub function: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub smem: u64,
    pub cluster: [u32; 3],
    pub is_cooperative: bool,
    /// A pointer to each argument, or null.
    pub arguments: usize,
    /// Pairs of a key and a value that name a buffer with all of them, or null.
    pub extra: usize,
}

pub trait Form {
    /// There is none if a pointer is null, or the call is about something else than a kernel.
    ///
    /// # Safety
    /// The words are those of a call in this form.
    unsafe fn shape(words: &Words) -> Option<Shape>;
}

/// `cuLaunchKernel`.
pub struct Axes;

impl Form for Axes {
    #[inline]
    unsafe fn shape(words: &Words) -> Option<Shape> {
        let [function, gx, gy, gz, bx, by, bz, smem, _stream, arguments, extra, ..] = *words;
        let (grid, block) = ([gx as u32, gy as u32, gz as u32], [bx as u32, by as u32, bz as u32]);
        let smem = (smem as u32).into();
        Some(Shape { function, grid, block, smem, arguments, extra, ..Shape::default() })
    }
}

/// `hipExtModuleLaunchKernel`, whose grid counts threads.
pub struct Threads;

impl Form for Threads {
    unsafe fn shape(words: &Words) -> Option<Shape> {
        // SAFETY: the words lie in the same places.
        let shape = unsafe { Axes::shape(words) }?;
        let grid = [0, 1, 2].map(|axis| shape.grid[axis].div_ceil(shape.block[axis].max(1)));
        Some(Shape { grid, smem: words[7] as u64, ..shape })
    }
}

/// `cudaLaunchKernel`.
pub struct Dims;

impl Form for Dims {
    #[inline]
    unsafe fn shape(words: &Words) -> Option<Shape> {
        let [function, gxy, gz, bxy, bz, arguments, smem, ..] = *words;
        let dim3 = |xy: usize, z: usize| [xy as u32, (xy >> 32) as u32, z as u32];
        let (grid, block, smem) = (dim3(gxy, gz), dim3(bxy, bz), smem as u64);
        Some(Shape { function, grid, block, smem, arguments, ..Shape::default() })
    }
}

/// These have no `extra`, and HIP's counts shared memory in 32 bits.
pub struct Cooperative<F>(PhantomData<F>);

impl<F: Form> Form for Cooperative<F> {
    unsafe fn shape(words: &Words) -> Option<Shape> {
        // SAFETY: the caller's promise.
        let shape = unsafe { F::shape(words) }?;
        Some(Shape { is_cooperative: true, extra: 0, smem: (shape.smem as u32).into(), ..shape })
    }
}

/// `cuLaunchKernelEx`.
pub struct DriverConfig;

impl Form for DriverConfig {
    #[inline]
    unsafe fn shape(words: &Words) -> Option<Shape> {
        const COOPERATIVE: u32 = 2;
        const CLUSTER: u32 = 4;
        const ATTRIBUTE_BYTES: usize = 72;
        let [config, function, arguments, extra, ..] = *words;
        // SAFETY: these are the offsets of `CUlaunchConfig` and `CUlaunchAttribute`.
        unsafe {
            let (grid, block) = (read(config, 0)?, read(config, 12)?);
            let smem = read::<u32>(config, 24)?.into();
            let mut shape =
                Shape { function, grid, block, smem, arguments, extra, ..Shape::default() };
            let (list, count) = (read::<usize>(config, 40)?, read::<u32>(config, 48)?);
            for at in (0..count as usize).map(|index| index * ATTRIBUTE_BYTES) {
                match read(list, at)? {
                    COOPERATIVE => shape.is_cooperative = read::<u32>(list, at + 8)? != 0,
                    CLUSTER => shape.cluster = read(list, at + 8)?,
                    _ => {}
                }
            }
            Some(shape)
        }
    }
}

/// `cudaLaunchKernelExC`, whose config differs only in the width of its shared memory.
pub struct RuntimeConfig;

impl Form for RuntimeConfig {
    unsafe fn shape(words: &Words) -> Option<Shape> {
        // SAFETY: as said.
        unsafe {
            Some(Shape { smem: read(words[0], 24)?, extra: 0, ..DriverConfig::shape(words)? })
        }
    }
}

/// A graph node's parameters.
pub trait Node {
    /// # Safety
    /// `at` is null or points to them.
    unsafe fn shape(at: usize) -> Option<Shape>;
}

/// A call whose argument `N` points to a node's parameters.
pub struct At<const N: usize, T>(PhantomData<T>);

impl<const N: usize, T: Node> Form for At<N, T> {
    unsafe fn shape(words: &Words) -> Option<Shape> {
        // SAFETY: the caller's promise.
        unsafe { T::shape(words[N]) }
    }
}

/// `CUDA_KERNEL_NODE_PARAMS`.
pub struct DriverNode;

impl Node for DriverNode {
    unsafe fn shape(at: usize) -> Option<Shape> {
        // SAFETY: these are its offsets. Only the later versions may leave the function out, and
        // those have a kernel at the end.
        unsafe {
            Some(Shape {
                function: read(at, 0).filter(|&function| function != 0).or_else(|| read(at, 56))?,
                grid: read(at, 8)?,
                block: read(at, 20)?,
                smem: read::<u32>(at, 32)?.into(),
                arguments: read(at, 40)?,
                extra: read(at, 48)?,
                ..Shape::default()
            })
        }
    }
}

/// `hipKernelNodeParams`.
pub struct HipNode;

impl Node for HipNode {
    unsafe fn shape(at: usize) -> Option<Shape> {
        // SAFETY: these are its offsets.
        unsafe {
            let (block, function, grid) = (read(at, 0)?, read(at, 24)?, read(at, 32)?);
            let smem = read::<u32>(at, 56)?.into();
            Some(Shape { function, grid, block, smem, ..Shape::default() })
        }
    }
}

/// `CUgraphNodeParams` and `hipGraphNodeParams`: a type, of which 0 is a kernel, and a union.
pub struct AnyNode<T>(PhantomData<T>);

impl<T: Node> Node for AnyNode<T> {
    unsafe fn shape(at: usize) -> Option<Shape> {
        // SAFETY: as said.
        unsafe { read::<u32>(at, 0).filter(|&kind| kind == 0).and_then(|_| T::shape(at + 16)) }
    }
}
