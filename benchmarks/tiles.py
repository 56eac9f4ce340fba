"""Crop against stretch on the magnetic tiles (Huang et al. 2018): python benchmarks/tiles.py FOLDER

FOLDER has MT_<class>/Imgs/*.jpg. The exposures of a tile stay on one side of the split.
"""

import sys
from pathlib import Path

import numpy as np
from photo_sets import group_by_tile

from fsl_core import fit

MAX_TILES = 16


def main(root):
    random, train, test = np.random.default_rng(0), {}, {}
    for folder in sorted(root.glob("MT_*")):
        tiles = group_by_tile(folder)
        tiles = [tiles[index] for index in random.permutation(len(tiles))][:MAX_TILES]
        train[folder.name] = [path for tile in tiles[::2] for path in tile]
        test[folder.name] = [path for tile in tiles[1::2] for path in tile]
    for square in ("crop", "stretch"):
        model = fit(train, square=square).model
        right = [[each.label == name for each in model.predict(test[name])] for name in test]
        by_photo, by_class = np.concatenate(right).mean(), np.mean([np.mean(r) for r in right])
        print(f"{square}: {by_photo:.1%} of photos, {by_class:.1%} as the mean over classes")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
