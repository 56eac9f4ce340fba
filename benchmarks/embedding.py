"""Embedding JPEG files, beside transformers' own image-feature-extraction pipeline.

    python benchmarks/embedding.py [BACKBONE ...] [--classes N]

FSL_DATA has grocery/{train,test}/<class>/. Each side reads the same files, with the model's own
preprocessing. They take turns, so that a busy machine slows all alike, and processor time is
counted. Each then answers the test photos by the nearest mean of its own training features.
"""

import argparse
import os
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
import transformers

from fsl_core import build, ops
from fsl_core.allocator import keep_freed_memory
from fsl_core.features.encoder import Encoder
from fsl_core.model.predict import embed_in_batches

BACKBONES = (
    "facebook/dinov2-small",
    "timm/vit_base_patch16_224.augreg_in21k",
    "google/siglip-base-patch16-224",
)
SHOTS, TESTS, TURN = 2, 10, 16
BATCH_SIZES = (1, 8)
"""The pipeline takes these in turn, and the faster counts."""


def list_photos(classes: int) -> list[str]:
    """For each class in turn, its training photos and then its test photos."""
    root, rng = Path(os.environ.get("FSL_DATA", "data"), "grocery"), np.random.default_rng(0)
    names = rng.choice(sorted(each.name for each in (root / "train").iterdir()), classes, False)
    return [
        str(file)
        for name in names
        for part, count in (("train", SHOTS), ("test", TESTS))
        for file in rng.choice(sorted((root / part / name).glob("*.jpg")), count, False)
    ]


def make_pipeline(name: str):
    """SigLIP's whole model asks for a text, so the pipeline is given its image side."""
    kind = transformers.SiglipVisionModel if "siglip" in name else transformers.AutoModel
    pipeline = transformers.pipeline(
        "image-feature-extraction",
        kind.from_pretrained(name),
        image_processor=transformers.AutoImageProcessor.from_pretrained(name),
        device="cpu",
    )
    return lambda files, size: torch.cat(
        pipeline(files, batch_size=size, pool=True, return_tensors=True)
    )


def answer(features: torch.Tensor) -> torch.Tensor:
    shots, tests = ops.unit(features).unflatten(0, (-1, SHOTS + TESTS)).split([SHOTS, TESTS], 1)
    return ops.cosine(tests.flatten(0, 1), shots.mean(1)).argmax(1)


def measure(name: str, files: list[str]) -> list[str]:
    model, pipeline = build("protonet", name, device="cpu"), make_pipeline(name)
    encoders = {"float32": model.encoder}
    if model.runtime.bfloat16:
        encoders["bfloat16"] = Encoder(model.method, model.runtime)

    def embed(side: str | int, some: list[str]) -> torch.Tensor:
        if isinstance(side, int):
            return pipeline(some, side)
        return torch.cat([each for _, each in embed_in_batches(some, encoders[side])])

    for side in (BATCH_SIZES[0], *encoders):
        embed(side, files[:1])
    features, seconds, counts = defaultdict(list), defaultdict(float), defaultdict(int)
    for turn, start in enumerate(range(0, len(files), TURN)):
        for side in (BATCH_SIZES[turn % len(BATCH_SIZES)], *encoders):
            began, some = time.process_time(), files[start : start + TURN]
            features[side if side in encoders else "pipeline"].append(embed(side, some))
            seconds[side] += time.process_time() - began
            counts[side] += len(some)
    rates = {side: counts[side] / seconds[side] for side in counts}
    theirs = max(rates[size] for size in BATCH_SIZES if size in rates)
    expected, cells = answer(torch.cat(features["pipeline"])), [f"`{name}`", f"{theirs:.2f}"]
    for side in encoders:
        same = (answer(torch.cat(features[side])) == expected).float().mean()
        cells += [f"{rates[side]:.2f}: {rates[side] / theirs:.2f}×", f"{same:.1%}"]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backbones", nargs="*", default=BACKBONES)
    parser.add_argument("--classes", type=int, default=15)
    arguments = parser.parse_args()
    os.environ["FSL_CACHE_GB"] = "0"  # or a second run would embed nothing
    keep_freed_memory()
    files = list_photos(arguments.classes)
    print("| Backbone | Pipeline | fsl, float32 | Same answers | fsl, bfloat16 | Same answers |")
    print("|---|---|---|---|---|---|")
    for name in arguments.backbones:
        print(f"| {' | '.join(measure(name, files))} |", flush=True)


if __name__ == "__main__":
    main()
