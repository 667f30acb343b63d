import kernels
import pytest
import triton
from triton.runtime.errors import OutOfResources

import warpfit


def tuned_scale(*configs, **options):
    configs = [triton.Config({"BLOCK": block}, num_warps=warps) for block, warps in configs]
    return triton.autotune(configs, key=["n"], **options)(kernels.scale())


def by_block(meta):
    return (triton.cdiv(meta["n"], meta["BLOCK"]),)


@pytest.mark.parametrize("configs", [[(2048, 32)], [(2048, 32), (4096, 32)]])
def test_one_configuration_or_none_that_fits_is_repaired(gpu, configs):
    driver = gpu("mi300x")
    with pytest.raises(OutOfResources):
        tuned_scale(*configs)[by_block](*kernels.vector())
    warpfit.portable(tuned_scale(*configs))[by_block](*kernels.vector())
    assert (driver.launched[-1].num_warps, driver.launched[-1].grid) == (16, (2, 1, 1))


def test_a_configuration_that_would_become_a_copy_is_pruned(gpu, said):
    driver = gpu("mi300x")
    kernel = warpfit.portable(tuned_scale((2048, 32), (2048, 16), (2048, 4), (4096, 32)))
    kernel[by_block](*kernels.vector())
    timed = [(seen.constants["BLOCK"], seen.num_warps) for seen in driver.launched[:-1]]
    assert timed == [(2048, 16), (2048, 4), (4096, 16)]
    assert "pruned[threads-per-block]" in said()[0]


def test_nothing_is_pruned_where_all_fit_and_the_authors_pruning_stays(gpu):
    driver = gpu("h100")
    prune = {"early_config_prune": lambda configs, named, **kwargs: configs[:2]}
    kernel = tuned_scale((2048, 32), (2048, 16), (2048, 4), prune_configs_by=prune)
    warpfit.portable(kernel)[by_block](*kernels.vector())
    assert [seen.num_warps for seen in driver.launched] == [32, 16, 32]


def test_stages_are_repaired_in_each_configuration(gpu):
    driver = gpu("rtx3090")
    configs = [
        triton.Config({"TILE": 128, "DEPTH": 64}, num_warps=8, num_stages=stages)
        for stages in (5, 6)
    ]
    kernel = warpfit.portable(triton.autotune(configs, key=["n"])(kernels.matmul()))
    kernel[kernels.matmul_grid](*kernels.matrices())
    assert driver.launched[-1].num_stages == 4


def test_a_configuration_whose_grid_does_not_fit_is_skipped(gpu):
    driver = gpu("h100")
    kernel = warpfit.portable(tuned_scale((256, 8), (2048, 4)))
    kernel[lambda meta: (1, *by_block(meta))](*kernels.vector(2**24))
    assert {seen.grid for seen in driver.launched} == {(1, 8192, 1)}
    with pytest.raises(warpfit.Refused, match="grid-dim"):
        kernel[lambda meta: (1, *by_block(meta))](*kernels.vector(2**30))


def test_the_decorator_works_at_any_depth(gpu):
    driver = gpu("mi300x")
    heuristics = triton.heuristics({"num_warps": lambda args: 32})
    for kernel in (
        warpfit.portable(heuristics(kernels.scale())),
        heuristics(warpfit.portable(kernels.scale())),
    ):
        kernel[(2,)](*kernels.vector(), BLOCK=2048)
    assert [seen.num_warps for seen in driver.launched] == [16, 16]
