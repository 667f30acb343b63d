//! On toy devices: tries every repair, and runs plans thread by thread.

use warpfit_core::{Axis, Dim3, GridPolicy, Indexing, Plan};

use crate::model::{AXES, Problem};

/// A block, a grid and a slice that the repair set holds and that break no rule.
pub fn any_answer(problem: &Problem) -> Option<[Dim3; 3]> {
    let contradicts_itself =
        problem.written_block().zip(problem.request.grid).is_some_and(|(block, grid)| {
            let covers = |axis| {
                u128::from(grid[axis]) * u128::from(problem.tile(block, axis))
                    >= problem.work(block, axis)
            };
            AXES.into_iter().any(|axis| {
                problem.indexing(axis) != Indexing::Stride && !covers(axis)
                    || problem.overruns(grid, block, axis)
            })
        });
    if contradicts_itself {
        return None;
    }
    let most = problem.limits().max_block;
    let blocks = cross(AXES.map(|axis| (1..=most[axis]).collect()));
    blocks
        .into_iter()
        .filter(|&block| {
            problem.may_use(block) && problem.judge_block(block, problem.smem(block)).is_ok()
        })
        .find_map(|block| {
            let full = problem.full_grid(block);
            cross(AXES.map(|axis| launch_sizes(problem, block, full[axis], axis)))
                .into_iter()
                .find_map(|slice| {
                    let grid = Dim3::from(AXES.map(|axis| {
                        if problem.indexing(axis) == Indexing::Stride {
                            slice[axis]
                        } else {
                            full[axis]
                        }
                    }));
                    let launches =
                        Dim3::from(AXES.map(|axis| grid[axis].div_ceil(slice[axis]))).product();
                    let is_answer = launches <= problem.max_launches.into()
                        && AXES
                            .iter()
                            .all(|&axis| grid[axis].is_multiple_of(problem.cluster()[axis]))
                        && problem.judge_launch(slice, block, problem.smem(block)).is_ok()
                        && problem.judge_work(grid, block).is_ok();
                    is_answer.then_some([block, grid, slice])
                })
        })
}

fn cross([xs, ys, zs]: [Vec<u64>; 3]) -> Vec<Dim3> {
    let mut all = Vec::new();
    for &x in &xs {
        for &y in &ys {
            all.extend(zs.iter().map(|&z| Dim3::new(x, y, z)));
        }
    }
    all
}

fn launch_sizes(problem: &Problem, block: Dim3, full: u64, axis: Axis) -> Vec<u64> {
    let is_allowed = |&blocks: &u64| match problem.indexing(axis) {
        _ if blocks == full => true,
        _ if problem.request.policy == GridPolicy::Never => false,
        Indexing::Stride => problem.may_cap(blocks, block, axis),
        Indexing::Offset => !problem.contract().cooperative && problem.is_whole_units(blocks, axis),
        _ => false,
    };
    (1..=full.min(problem.limits().max_grid[axis])).filter(is_allowed).collect()
}

/// How often a kernel that keeps its contract visits each of `items`.
pub fn visits(problem: &Problem, plan: &Plan, items: Dim3) -> Vec<u32> {
    let mut visits = vec![0; items.product() as usize];
    for launch in plan.launches() {
        let indices = AXES.map(|axis| {
            let tile = problem.tile(launch.block, axis);
            let first = launch.slice.map_or(0, |slice| slice.offset[axis as usize]) * tile;
            let span = launch.grid[axis] * tile;
            let step = if problem.indexing(axis) == Indexing::Stride { span } else { u64::MAX };
            (first..first + span)
                .flat_map(|start| (start..items[axis]).step_by(step as usize))
                .collect()
        });
        for Dim3 { x, y, z } in cross(indices) {
            visits[(x + items.x * (y + items.y * z)) as usize] += 1;
        }
    }
    visits
}
