"""How often a recipe seems to differ from itself under other seeds. 5% is right.

fsl sweep quickstart evaluate.ways=5 --seeds 0,1,2,3,4,5,6,7,8,9,10,11 --out runs/twelve
python benchmarks/seeds.py runs/twelve
"""

import argparse
from itertools import combinations

import numpy as np

from fsl_core import compare
from fsl_core.evaluation.statistics import estimate

SEEDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", help="a sweep's folder, with one row of many seeds")
    comparison = compare(parser.parse_args().sweep)
    (row,) = comparison.rows
    groups = [list(each) for each in combinations(range(len(row.records)), SEEDS)]
    pairs = [(a, b) for a, b in combinations(groups, 2) if not set(a) & set(b)]
    print(f"| Result | Seed sd | Of {len(pairs):,} intervals, those without 0 | Over tasks alone |")
    print("|---|---|---|---|")
    for key in comparison.shown:
        values = row.values(key)
        whole = (estimate(values[a], values[b]) for a, b in pairs)
        averaged = (estimate(*(values[g].mean(0, keepdims=True) for g in pair)) for pair in pairs)
        shares = (np.mean([abs(e.mean) > e.ci95 for e in each]) for each in (whole, averaged))
        cells = [f"`{key}`", f"{row.summary(key)['seed_sd']:.2f}", *(f"{s:.1%}" for s in shares)]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
