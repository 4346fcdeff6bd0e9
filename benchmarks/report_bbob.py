"""Print the BBOB tables of docs/benchmarks.md from the stored results, and plot them."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from atari import read_csv_rows
from markdown_table import print_table

HERE = Path(__file__).parent
PICTURES = HERE.parent / "docs/pictures"
PEERS = ["slsqp", "lq-cma", "modcma", "pycma", "dual-annealing", "de"]
BUDGETS = [25, 50, 100, 250, 500, 1000, 2000]


def main():
    stored = [
        row | {"solver": row["peer"]} for row in read_csv_rows(HERE / "reference/bbob_lq_cma.csv")
    ]
    shares = {
        (int(row["dim"]), row["solver"]): np.array(
            [float(row.get(str(b)) or "nan") for b in BUDGETS]
        )
        for row in stored + read_csv_rows(HERE / "results/bbob.csv")
    }
    figure, panels = plt.subplots(1, 3, figsize=(12, 3.6), sharey=True, layout="constrained")
    rows = []
    for dim, panel in zip((5, 10, 20), panels, strict=True):
        present = [name for name in PEERS if (dim, name) in shares]
        panel.semilogx(BUDGETS, shares[dim, "fmc"], "k-o", linewidth=2.5, label="fmc")
        for name in present:
            panel.semilogx(BUDGETS, shares[dim, name], f"C{PEERS.index(name)}.-", label=name)
        panel.set(title=f"D = {dim}", xlabel="evaluations / D", ylim=(0, 0.9))
        panel.set_xticks(BUDGETS, BUDGETS)
        best = np.nanmax([shares[dim, name] for name in present], axis=0)
        rows += [
            [f"D = {dim}: {n}", *(f"{s:.3f}" for s in v)]
            for n, v in (("fmc", shares[dim, "fmc"]), ("best peer", best))
        ]
    panels[0].set_ylabel("share of targets reached")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(PICTURES / "bbob.png", dpi=90)
    print_table(["Evaluations / D", *BUDGETS], rows)
    variants = [name for dim, name in shares if dim == 10 and name not in PEERS]
    print_table(
        ["D = 10", *BUDGETS], [[name, *(f"{s:.3f}" for s in shares[10, name])] for name in variants]
    )


if __name__ == "__main__":
    main()
