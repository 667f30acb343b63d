//! The guarantees that one plan can show. Completeness is in `brute_force`.

use std::collections::BTreeSet;

use warpfit_core::{
    Contract, Dim3, GridPolicy, Indexing, Launch, Plan, PlanError, Request, Verdict,
};

use crate::model::{AXES, Judgement, Problem, require};

/// Slices beyond this many are counted, but not looked at.
const INSPECTED_LAUNCHES: usize = 3_000;

/// Plans, compiling where that is asked for.
pub fn solve(problem: &Problem) -> Result<(Plan, Problem), PlanError> {
    let Problem { device, kernel, request, max_launches } = problem;
    let same = |request| Problem {
        device: device.clone(),
        kernel: kernel.clone(),
        request,
        max_launches: *max_launches,
    };
    match problem.planner().plan(kernel, request) {
        Err(PlanError::Recompile(wanted)) => {
            assert!(
                problem.may_use(wanted.block()),
                "within contract: {wanted:?} for {problem:#?}"
            );
            assert_eq!(problem.judge_work(wanted.grid(), wanted.block()), Ok(()), "{problem:#?}");
            let mut again = match problem.request.block {
                warpfit_core::Block::Warps(_) => request.num_warps(wanted.num_warps()),
                _ => request.block(wanted.block()),
            };
            again.smem = Some(wanted.smem());
            again.grid = request.grid.map(|_| problem.full_grid(wanted.block()));
            let plan = problem.planner().plan(kernel, &again);
            Ok((
                plan.unwrap_or_else(|error| {
                    panic!("{error}, after the compile that {problem:#?} asked for")
                }),
                same(again),
            ))
        }
        result => result.map(|plan| (plan, same(*request))),
    }
}

/// Checks every guarantee but completeness, and returns the verdict.
pub fn hold(problem: &Problem) -> Verdict {
    let (planner, kernel, request) = (problem.planner(), &problem.kernel, &problem.request);
    let report = planner.check(kernel, request);
    let outcome = || planner.plan(kernel, request).map_err(|error| error.to_string());
    assert_eq!(outcome(), outcome(), "total: the same input gives the same plan");
    assert_eq!(planner.fits(kernel, request), report.verdict() == Verdict::Fits);
    assert!(
        report.violations().is_empty()
            || !outcome().is_ok_and(|plan| plan.verdict() == Verdict::Fits),
        "check fails what needs no repair: {report} for {problem:#?}"
    );
    let is_settled =
        report.verdict() == Verdict::Fits && request.policy == GridPolicy::OverflowOnly;
    let as_written =
        problem.written_block().zip(report.grid()).filter(|_| report.verdict() == Verdict::Fits);
    if let Some((block, grid)) = as_written {
        let smem = problem.smem(block);
        let judgement = (problem.judge_block(block, smem))
            .and_then(|()| problem.judge_launch(grid, block, smem))
            .and_then(|()| problem.judge_work(grid, block));
        assert_eq!(judgement, Ok(()), "check passes {problem:#?}");
        // The CUDA backend relies on this to skip checks.
        if problem.cluster() == Dim3::ONE {
            let smaller =
                Request::for_grid([grid.x.div_ceil(2), 1, grid.z]).block(block).smem(smem / 2);
            let bare = kernel.with_contract(Contract::new());
            let whole = Request::for_grid(grid).block(block).smem(smem);
            assert!(!planner.fits(&bare, &whole) || planner.fits(&bare, &smaller), "{problem:#?}");
        }
    }

    let (plan, planned) = match solve(problem) {
        Ok(solved) => solved,
        Err(error) => {
            assert!(!(is_settled && as_written.is_some()), "minimal: {error} for {problem:#?}");
            let verdict = error.report().map_or(Verdict::Unknown, |report| report.verdict());
            assert!(
                matches!(verdict, Verdict::Fails | Verdict::Unknown),
                "a refusal gives no reason: {problem:#?}"
            );
            return verdict;
        }
    };
    let has_work = request.items.or(request.grid).unwrap().product() != 0;
    assert_eq!(plan.launches().next().is_some(), has_work, "exactly once: {problem:#?}");
    if has_work {
        let launches: Vec<_> = plan.launches().take(INSPECTED_LAUNCHES).collect();
        for (guarantee, judgement) in [
            ("legal", legal(&planned, &plan, &launches)),
            ("exactly once", exactly_once(&planned, &plan, &launches)),
            ("within contract", within_contract(&planned, &plan, &launches)),
        ] {
            assert_eq!(judgement, Ok(()), "{guarantee}: {:?} for {problem:#?}", launches.first());
        }
        if let Some((block, grid)) = as_written.filter(|_| is_settled) {
            let unchanged = (block, grid, problem.smem(block), 1, Verdict::Fits);
            assert_eq!(
                (plan.block(), plan.grid(), plan.smem(), plan.launch_count(), plan.verdict()),
                unchanged,
                "minimal: {problem:#?}"
            );
        }
        assert_eq!(
            plan.verdict() == Verdict::Repaired,
            !plan.adjustments().is_empty(),
            "every change is recorded: {problem:#?}"
        );
    }
    plan.verdict()
}

fn legal(problem: &Problem, plan: &Plan, launches: &[Launch]) -> Judgement {
    require(plan.launch_count() <= problem.max_launches, "too-many-launches")?;
    launches.iter().try_for_each(|launch| {
        require(launch.cooperative == problem.contract().cooperative, "cooperative")?;
        require(launch.cluster.unwrap_or(Dim3::ONE) == problem.cluster(), "cluster")?;
        problem.judge_block(launch.block, launch.smem)?;
        problem.judge_launch(launch.grid, launch.block, launch.smem)
    })
}

fn exactly_once(problem: &Problem, plan: &Plan, launches: &[Launch]) -> Judgement {
    problem.judge_work(plan.grid(), plan.block())?;
    for launch in launches {
        let expected =
            problem.contract().takes_slice().then(|| (launch.offset.into(), plan.grid().into()));
        require(
            launch.slice.map(|slice| (slice.offset, slice.grid)) == expected,
            "the slice argument",
        )?;
    }
    if launches.len() == INSPECTED_LAUNCHES {
        return Ok(());
    }
    // Distinct boxes partition the grid if their sides partition each axis and all of them are there.
    let mut boxes = 1;
    for axis in AXES {
        let sides: BTreeSet<_> =
            launches.iter().map(|launch| (launch.offset[axis], launch.grid[axis])).collect();
        let end =
            sides.iter().try_fold(0, |end, &(start, len)| (start == end).then_some(start + len));
        require(end == Some(plan.grid()[axis]), "the slices overlap or leave a gap")?;
        boxes *= sides.len();
    }
    let corners: BTreeSet<[u64; 3]> = launches.iter().map(|launch| launch.offset.into()).collect();
    require(
        [corners.len(), launches.len(), plan.launch_count() as usize] == [boxes; 3],
        "a slice is missing or repeated",
    )
}

fn within_contract(problem: &Problem, plan: &Plan, launches: &[Launch]) -> Judgement {
    let block = plan.block();
    // A kernel whose bounds are below one warp gets all that it can have.
    let is_last_resort =
        problem.written_block().is_none() && block.product() < problem.lanes().into();
    require(problem.may_use(block) || is_last_resort, "the block")?;
    require(plan.smem() == problem.smem(block), "the shared memory")?;
    let (full, may_repair) =
        (problem.full_grid(block), problem.request.policy != GridPolicy::Never);
    for axis in AXES {
        let blocks = plan.grid()[axis];
        let may_cap = may_repair && problem.indexing(axis) == Indexing::Stride;
        require(
            blocks == full[axis]
                || (may_cap && blocks < full[axis] && problem.may_cap(blocks, block, axis)),
            "the grid",
        )?;
        let may_slice = may_repair
            && problem.indexing(axis) == Indexing::Offset
            && !problem.contract().cooperative;
        for launch in launches {
            require(launch.grid[axis] == blocks || may_slice, "the slices")?;
            require(
                launch.offset[axis] == 0 || problem.is_whole_units(launch.offset[axis], axis),
                "the granule",
            )?;
        }
    }
    Ok(())
}
