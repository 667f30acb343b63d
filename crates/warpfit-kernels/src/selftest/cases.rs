//! The self-test's cases.

use std::cell::OnceCell;

use warpfit::{
    Axis, BlockRule, Contract, DeclaredKernel, Dim3, Gpu, IndexWidth, Lanes, Limits, Module, Plan,
    Request, Result, Vendor,
};

use super::{cuda_source, source};

const LINE: [u64; 2] = [100_003, 1];
const SHORT_LINE: [u64; 2] = [5_003, 1];
const PLANE: [u64; 2] = [5_003, 11];
/// More than 32 bits can count, and not a multiple of any block.
const HUGE: [u64; 2] = [(1 << 32) + 1_000_003, 1];

pub(super) struct Case {
    pub name: &'static str,
    /// The items along x and y.
    pub size: [u64; 2],
    /// Whether the plan is of the kind that the case is there to run.
    pub is_intended: fn(&Plan) -> bool,
    /// Completes a request for those items. `None` if this GPU cannot run the case.
    pub prepare: fn(&Rig, Request) -> Result<Option<Trial>>,
}

pub(super) struct Trial {
    pub kernel: DeclaredKernel,
    pub request: Request,
    pub last_arg: LastArg,
}

#[derive(Clone, Copy)]
pub(super) enum LastArg {
    None,
    SmemBytes,
    Counter,
}

/// The kernels on one GPU. Those that only some cases need are compiled for the first of them, so
/// that a failure there leaves the others to run.
pub(super) struct Rig {
    gpu: Gpu,
    portable: Module,
    twins: OnceCell<Module>,
    cuda: OnceCell<(Module, Vec<String>)>,
}

fn per_thread() -> Contract {
    Contract::new()
        .items_per_thread(1)
        .block(BlockRule::AnyWarps)
        .index_width(IndexWidth::U64)
        .lanes(Lanes::Any)
}

fn of_32_lanes() -> Contract {
    per_thread().lanes(Lanes::Exactly(32))
}

fn once<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
}

impl Rig {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let portable = gpu.compile(&source())?;
        Ok(Self { gpu: gpu.clone(), portable, twins: OnceCell::new(), cuda: OnceCell::new() })
    }

    /// The kernel that counts the visited items.
    pub fn count(&self) -> Result<DeclaredKernel> {
        self.portable.declare("count", per_thread().stride(Axis::X))
    }

    fn plain(&self, name: &str) -> Result<DeclaredKernel> {
        self.portable.declare(name, per_thread())
    }

    fn strided(&self) -> Result<DeclaredKernel> {
        self.portable.declare("strided", per_thread().stride(Axis::X).stride(Axis::Y))
    }

    fn sliced(&self) -> Result<DeclaredKernel> {
        self.portable.declare("sliced", per_thread().offset(Axis::X).offset(Axis::Y))
    }

    fn twin(&self) -> Result<DeclaredKernel> {
        self.plain("direct")?.or(self.strided()?)
    }

    fn sliced_twin(&self) -> Result<DeclaredKernel> {
        let module = once(&self.twins, || self.gpu.compile(&source().twin("unsliced")))?;
        module.declare("unsliced", per_thread())
    }

    fn cuda(&self, name: &str, contract: Contract, request: Request) -> Result<Option<Trial>> {
        let (module, kernels) = once(&self.cuda, || {
            let binary = warpfit::compile(&cuda_source(), self.gpu.device().arch())?;
            let kernels = binary.kernels();
            Ok((self.gpu.load(binary)?, kernels))
        })?;
        // NVIDIA's own narrow types need the toolkit's headers, and a recent GPU.
        let is_optional = name == "narrow" && self.gpu.device().arch().vendor() == Vendor::Nvidia;
        if is_optional && !kernels.iter().any(|kernel| kernel == name) {
            return Ok(None);
        }
        trial(module.declare(name, contract)?, request)
    }
}

fn trial(kernel: DeclaredKernel, request: Request) -> Result<Option<Trial>> {
    Ok(Some(Trial { kernel, request, last_arg: LastArg::None }))
}

fn toy(limits: &mut Limits) {
    limits.max_grid = Dim3::new(7, 3, 1);
}

fn hip_cap(limits: &mut Limits) {
    limits.max_threads_per_axis = Some(u32::MAX.into());
}

fn unchanged(plan: &Plan) -> bool {
    plan.adjustments().is_empty()
}

fn adjusted(plan: &Plan) -> bool {
    plan.launch_count() == 1 && !plan.adjustments().is_empty()
}

fn switched(plan: &Plan) -> bool {
    plan.variant() == 1
}

fn in_slices(plan: &Plan) -> bool {
    plan.launch_count() > 1
}

fn switched_to_slices(plan: &Plan) -> bool {
    switched(plan) && in_slices(plan)
}

const fn case(
    name: &'static str,
    size: [u64; 2],
    is_intended: fn(&Plan) -> bool,
    prepare: fn(&Rig, Request) -> Result<Option<Trial>>,
) -> Case {
    Case { name, size, is_intended, prepare }
}

pub(super) const CASES: &[Case] = &[
    case("direct, with the planner's block", LINE, unchanged, |rig, all| trial(rig.twin()?, all)),
    case("direct, with 64 warps clamped", LINE, adjusted, |rig, all| {
        trial(rig.plain("direct")?, all.num_warps(64))
    }),
    case("reductions over 3 warps", LINE, unchanged, |rig, all| {
        trial(rig.plain("reducing")?, all.num_warps(3))
    }),
    case("reductions over the largest block", LINE, adjusted, |rig, all| {
        trial(rig.plain("reducing")?, all.block(4096))
    }),
    case("strided, under toy limits", PLANE, adjusted, |rig, all| {
        trial(rig.strided()?.lowered(toy)?, all.block(128))
    }),
    case("twin, under toy limits", PLANE, switched, |rig, all| {
        trial(rig.twin()?.lowered(toy)?, all.block(128))
    }),
    case("sliced, under toy limits", PLANE, in_slices, |rig, all| {
        trial(rig.sliced()?.lowered(toy)?, all.block(128))
    }),
    case("sliced, with 200,000 on y", [70, 200_000], in_slices, |rig, all| {
        trial(rig.sliced()?, all)
    }),
    case("twin, past 2^32 threads", HUGE, switched, |rig, all| {
        trial(rig.twin()?.lowered(hip_cap)?, all.block(256))
    }),
    case("sliced, past 2^32 threads", HUGE, in_slices, |rig, all| {
        trial(rig.sliced()?.lowered(hip_cap)?, all.block(256))
    }),
    case("all of the shared memory", LINE, unchanged, |rig, all| {
        let request = all.smem(rig.gpu.device().limits().max_smem_per_block);
        Ok(Some(Trial { kernel: rig.plain("staging")?, request, last_arg: LastArg::SmemBytes }))
    }),
    case("cooperative, reduced to what is resident", [10_000_019, 1], adjusted, |rig, all| {
        if rig.gpu.device().limits().cooperative_threads_per_sm == 0 {
            return Ok(None);
        }
        let kernel = rig.portable.declare("waiting", per_thread().stride(Axis::X).cooperative())?;
        Ok(Some(Trial { kernel, request: all.block(256), last_arg: LastArg::Counter }))
    }),
    case("sliced twin, under toy limits", PLANE, switched_to_slices, |rig, all| {
        trial(rig.sliced_twin()?.lowered(toy)?, all.block(128))
    }),
    case("sliced twin, past 2^32 threads", HUGE, switched_to_slices, |rig, all| {
        trial(rig.sliced_twin()?.lowered(hip_cap)?, all.block(256))
    }),
    case(
        "CUDA source: shuffles in 3 warps",
        SHORT_LINE,
        |plan| plan.block().x == 96,
        |rig, all| rig.cuda("shuffles", of_32_lanes(), all.num_warps(3)),
    ),
    case("CUDA source: shuffles in a block of 8 by 16", SHORT_LINE, unchanged, |rig, all| {
        let contract = of_32_lanes().items_per_block([128, 1]).block(BlockRule::Fixed);
        rig.cuda("shuffles", contract, all.block([8, 16]))
    }),
    case("CUDA source: votes in the largest block", SHORT_LINE, unchanged, |rig, all| {
        rig.cuda("votes", of_32_lanes(), all.num_warps(32))
    }),
    case("CUDA source: warps that branch apart", SHORT_LINE, unchanged, |rig, all| {
        rig.cuda("apart", of_32_lanes(), all)
    }),
    case("CUDA source: half, bfloat16 and fp8", SHORT_LINE, unchanged, |rig, all| {
        let trial = rig.cuda("narrow", of_32_lanes(), all.num_warps(4))?;
        Ok(trial.map(|trial| Trial { last_arg: LastArg::Counter, ..trial }))
    }),
    case(
        "CUDA source: sliced twin, under toy limits",
        [1_003, 5],
        switched_to_slices,
        |rig, all| {
            let module = rig.gpu.compile(&cuda_source().twin("shuffles"))?;
            trial(module.declare("shuffles", of_32_lanes())?.lowered(toy)?, all.num_warps(3))
        },
    ),
];
