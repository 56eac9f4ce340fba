"""CIFAR-100's last session by TEEN, worked out again with only a run's backbone and options.

    python benchmarks/last_session.py RUN $FSL_DATA/cifar-100

It reads the image files itself, holds none out, and draws the shots many times. Their range shows
how much of a gap to a published figure the choice of shots could explain.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from scipy.special import softmax

from fsl_core import Model, Results

BASE, SHOTS, DRAWS = 60, 5, 1000


@torch.no_grad()
def embed(model: Model, split: Path) -> np.ndarray:
    """Features [class, image, D], with classes in alphabetical order."""
    preprocess = model.architecture.preprocess
    features = []
    for folder in sorted(split.iterdir()):
        pixels = np.stack([Image.open(file).convert("RGB") for file in sorted(folder.iterdir())])
        images = torch.tensor((pixels / 255 - preprocess.mean) / preprocess.std).float()
        features.append(model.method.backbone(images.permute(0, 3, 1, 2)))
    return np.stack(features)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def accuracy(teen: Any, base: np.ndarray, shots: np.ndarray, test: np.ndarray) -> float:
    """From TEEN's options, unit base means [S,D], shots [N,K,D] and test features [S+N,Q,D]."""
    new = unit(shots.mean(1))
    borrowed = unit(softmax(teen.sharpness * new @ base.T, axis=1) @ base)
    prototypes = np.vstack([base, unit((1 - teen.shift) * new + teen.shift * borrowed)])
    answers = (test @ prototypes.T).argmax(-1)
    return 100 * float((answers == np.arange(len(test))[:, None]).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a finished run of teen on fscil_cifar100")
    parser.add_argument("cifar", type=Path, help="train/ and test/, with a folder for each class")
    arguments = parser.parse_args()
    model = Model.load(arguments.run, device="cpu")
    train, test = (embed(model, arguments.cifar / split) for split in ("train", "test"))
    base, rng = unit(train[:BASE].mean(1)), np.random.default_rng(0)
    shots = (
        np.stack([rng.choice(each, SHOTS, replace=False) for each in train[BASE:]])
        for _ in range(DRAWS)
    )
    draws = [accuracy(model.method.options, base, each, test) for each in shots]
    last = Results.load(arguments.run).metrics["test/sessions/last"]
    print(f"The run: {last['mean']:.1f} ± {last['ci95']:.1f}")
    print(f"{DRAWS:,} draws: {np.mean(draws):.1f}, from {min(draws):.1f} to {max(draws):.1f}")


if __name__ == "__main__":
    main()
