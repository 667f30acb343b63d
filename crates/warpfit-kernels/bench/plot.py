"""Plot throughput against launch configuration from the figures that peers.py saved.

    python plot.py results.json launch-sweep.svg

It needs matplotlib.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

Case = dict[str, Any]
STAR = {"marker": "*", "markersize": 15, "markeredgecolor": "black", "linestyle": "none"}
PEER = {"linestyle": "--", "linewidth": 1}


def draw(axes: Any, case: Case, counts: bool) -> None:
    """Draw one shape against its count of warps or blocks, or else against its variant's name."""
    planned = next(timing for timing in case["timings"] if timing["planned"])
    sweep = [t for t in case["timings"] if not t["planned"] and t["configuration"] != "copy"]
    is_matrix = planned["teraflops"] is not None
    rate = "teraflops" if is_matrix else "terabytes_per_second"

    def position(timing: Case) -> int | str:
        name: str = timing["configuration"]
        return int(name.split()[0]) if counts else name

    if counts:
        sweep = sorted([*sweep, planned], key=position)
    [line] = axes.plot(
        [position(timing) for timing in sweep],
        [timing[rate] for timing in sweep],
        "o-" if counts else "o",
        markersize=4,
        label=" x ".join(f"{size:,}" for size in case["shape"]),
    )
    axes.plot(position(planned), planned[rate], color=line.get_color(), **STAR)
    peer_rate = planned[rate] * planned["microseconds"] / case["peer"]["microseconds"]
    axes.axhline(peer_rate, color=line.get_color(), **PEER)
    axes.set_ylabel("TFLOP/s" if is_matrix else "TB/s")


def main() -> None:
    parser = argparse.ArgumentParser(description="Plot throughput against launch configuration.")
    parser.add_argument("results", type=Path, help="what peers.py saved")
    parser.add_argument("image", type=Path, help="where to write the plot")
    args = parser.parse_args()
    results = json.loads(args.results.read_text())

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "warpfit", "font.size": 9})
    layout: Any = [["cross-entropy", "bias-gradient"], ["grouped-gemm", "grouped-gemm"]]
    figure, panels = plt.subplot_mosaic(layout, figsize=(10, 8), layout="constrained")
    counted = {"cross-entropy": "warps a block", "bias-gradient": "blocks"}
    for workload, axes in panels.items():
        cases = [c for c in results["cases"] if c["workload"] == workload and not c["error"]]
        for case in cases:
            draw(axes, case, workload in counted)
        if workload in counted:
            axes.set_xscale("log", base=2)
            axes.xaxis.set_major_formatter("{x:,.0f}")
            axes.set(xlabel=counted[workload], ymargin=0.15)
            axes.set_ylim(bottom=0)
        else:
            axes.set(xlabel="tile and stages", yscale="log", ymargin=0.15)
            axes.yaxis.set_major_formatter("{x:,.0f}")
            axes.tick_params(axis="x", labelrotation=60)
        axes.set_title(workload)
        axes.grid(alpha=0.25)
        axes.legend(loc="upper left", ncols=3, fontsize=7.5)
    figure.suptitle(f"{results['device']}. Star: the planner's choice. Dashed: Liger or PyTorch.")
    figure.savefig(args.image, metadata={"Date": None})


if __name__ == "__main__":
    main()
