import doctest
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import warpfit
from warpfit import _fake, _keys, _native, _planner


def test_32_warps_are_judged_by_the_lanes_of_the_device():
    planned = {
        name: warpfit.plan(device=name, grid=4096, num_warps=32).num_warps
        for name in ("mi300x", "rx7900xtx", "h100")
    }
    assert planned == {"mi300x": 16, "rx7900xtx": 32, "h100": 32}


def test_a_repair_has_the_keys_of_the_json_result():
    result = warpfit.plan(device="mi300x", grid=4096, num_warps=32)
    assert (result.verdict, result.needs_recompile, result.launch_count) == ("repaired", True, 1)
    assert result.launches[0].block == (1024, 1, 1)
    assert (result.adjustments[0].from_, result.adjustments[0].to) == (32, 16)
    assert getattr(result.adjustments[0], "from") == 32
    assert "adjusted[threads-per-block]: num_warps 32 → 16" in str(result)


@pytest.mark.parametrize(
    "keys",
    [
        {"grid": 4096, "num_warps": 32},
        {"grid": [1, 70_000], "block": 256, "indexing": ["direct", "offset"]},
        {"grid": [2**64 - 1] * 3, "block": 2048},
        {"items": 2**33, "block": 256, "indexing": "twin"},
        {"grid": 1, "block": 64, "variants": [{"name": "a", "smem": 2**20}, {"name": "b"}]},
        {"grid": 5000, "block": 64, "cooperative": True},
        {"items": 0},
    ],
)
@pytest.mark.parametrize("verb", ["check", "plan"])
def test_a_result_loses_nothing_of_the_json(verb, keys):
    answer = getattr(_native, verb)(json.dumps(keys), warpfit.device("mi300x"), [], None)
    assert getattr(warpfit, verb)("mi300x", **keys).to_dict() == json.loads(answer)


def test_a_refusal_carries_the_rule_and_both_numbers():
    result = warpfit.check(device="mi300x", grid=4096, num_warps=32)
    assert not result
    with pytest.raises(warpfit.Refused, match="num_warps = 16 fits") as raised:
        result.raise_if_refused()
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert (error.rule, error.requested, error.limit) == ("threads-per-block", 2048, 1024)


def test_unknown_is_not_ok():
    result = warpfit.check("h100", grid=1000, block=64, cooperative=True)
    assert result.verdict == "unknown"
    with pytest.raises(warpfit.Refused, match="must be resident"):
        result.raise_if_refused()


@pytest.mark.parametrize("also", ["mi300x", "a100, mi300x", ["mi300x"], warpfit.device("mi300x")])
def test_extra_targets(also):
    result = warpfit.check("h100", also=also, grid=1, num_warps=32)
    assert [violation.device for violation in result.violations] == ["AMD Instinct MI300X"]


def test_numbers_may_come_from_array_libraries():
    class Index:
        def __index__(self):
            return 8

    array = SimpleNamespace(tolist=lambda: [8, 2])
    for grid in (array, (Index(), 2), "8x2", (8.0, 2), iter([8, 2])):
        assert warpfit.plan("h100", grid=grid, block=32, smem=None).launches[0].grid == (8, 2, 1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"num_wraps": 4}, "the nearest is `num_warps`"),
        ({"grid": -1}, "`grid`"),
        ({"grid": 2**64}, "`grid`"),
        ({"grid": 1.5}, "`grid`"),
        ({"grid": float("nan")}, "`grid`"),
        ({"grid": True}, "`grid`"),
        ({"grid": object()}, "`grid`"),
        ({"grid": (1, 2, 3, 4)}, "1 to 3 axes"),
        ({"grid": 1, "block": 32, "num_warps": 1}, "not both"),
        ({"block": 32}, "a plan needs the work"),
        ({"device": "mi300z"}, "mi300x"),
        ({"device": None}, "is not a device"),
        ({"device": "absent.json"}, "absent.json"),
        ({"device": "live:99"}, "live GPU 99"),
    ],
)
def test_bad_input_names_its_cause(keys, message):
    with pytest.raises(warpfit.InvalidInput, match=message):
        warpfit.plan(**{"device": "h100", **keys})


def test_a_device_file_round_trips(tmp_path):
    path = tmp_path / "card"
    path.write_text(warpfit.device("MI300X").to_json())
    assert warpfit.device(path) == warpfit.device(str(path)) == warpfit.device("mi300x")


def test_the_live_device_can_be_tritons(gpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    driver = gpu("mi300x")
    assert (warpfit.device().arch, warpfit.device().sm_count) == ("gfx942", 304)
    assert warpfit.plan("live", grid=1, num_warps=32).num_warps == 16
    assert warpfit.plan(driver.get_current_target(), grid=1, num_warps=32).num_warps == 16


def test_the_live_device_can_be_pytorchs_on_rocm(monkeypatch):
    # An MI250 reports the same major and minor version as an H100.
    reported = SimpleNamespace(
        name="",
        major=9,
        minor=0,
        gcnArchName="gfx90a:sramecc+:xnack-",
        warp_size=64,
        multi_processor_count=104,
    )
    cuda = SimpleNamespace(
        is_available=lambda: True,
        device_count=lambda: 2,
        get_device_properties={1: reported}.get,
    )
    torch = SimpleNamespace(cuda=cuda, version=SimpleNamespace(hip="6.2"))
    monkeypatch.setitem(sys.modules, "torch", torch)
    found = warpfit.device("cuda:1")
    assert (found.arch, found.lanes, found.max_smem_per_block) == ("gfx90a", 64, 65_536)


FILES = Path(__file__).parents[2] / "warpfit-cli/tests/files/data"


def test_a_kernel_is_read_from_its_file():
    code = {"from_": FILES / "cases.ptx", "kernel": "first_col*", "grid": 4096, "block": 256}
    (wraps,) = warpfit.check("h100", **code, args=[None, None, 2**20, 4096]).violations
    assert (wraps.rule, wraps.file, wraps.line) == ("index-width", "cases.cu", 130)
    assert "index-width" not in warpfit.check("h100", **code, args="_,_,2^20,8").unchecked

    code |= {"kernel": "add_to_batches", "grid": (1, 70_000)}
    assert warpfit.plan("h100", **code, indexing="infer").launches[0].grid == (1, 65_535, 1)
    assert warpfit.check("h100", from_=str(FILES / "cache"), kernel="row_totals", grid=8).num_warps


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"from_": "nonesuch.ptx"}, "cannot read nonesuch.ptx: No such file"),
        ({"from_": FILES / "cases.ptx"}, "kernels could be meant"),
        ({"from_": FILES / "cases.ptx", "kernel": "nonesuch"}, "no kernel matches `nonesuch`"),
        ({"kernel": "add_one"}, "not the file"),
        ({"from_": 3}, "is a path"),
        ({"from_": "a", "from": "b"}, "state it once"),
    ],
)
def test_a_file_that_gives_no_kernel_is_an_error(keys, cause):
    with pytest.raises(warpfit.InvalidInput, match=cause):
        warpfit.check("h100", block=32, **keys)


def test_the_typed_keys_are_the_planners():
    source = (Path(__file__).parents[2] / "warpfit-core/src/batch/query.rs").read_text()
    keys = set(re.findall(r"^    (\w+): .+,$", source, re.MULTILINE))
    assert keys == {*_keys.Keys.__annotations__, "device", "also"}


def test_planning_imports_no_other_package():
    code = (
        "import sys, warpfit; warpfit.plan('h100', items=5); warpfit.disable();"
        "assert not {'triton', 'torch', 'hypothesis', 'typing_extensions'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("module", [warpfit, _planner, _fake])
def test_the_examples_in_docstrings(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed
