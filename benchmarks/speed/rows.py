"""The table's rows. A row's docstring names its work, and its baselines run before fsl does."""

import math
import resource
import statistics
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import baselines
import torch
from work import seconds, stored_images, write_folders

from fsl_core import ClassCounts, Protocol, Recipe, Split, load_recipe
from fsl_core.components.hooks import emit_nothing
from fsl_core.data.images import Images
from fsl_core.data.io.folders import class_folders
from fsl_core.data.io.store import open_store
from fsl_core.evaluation.bench import measure
from fsl_core.evaluation.scorer import Scorer
from fsl_core.evaluation.tasks import draw_tasks
from fsl_core.features.encoder import Encoder
from fsl_core.runtime import Runtime
from fsl_core.training.freezing import make_encoder
from fsl_core.training.loop import StageLoop

PROTONET = ["backbone=conv4", "evaluate.metrics=u_to_u"]


@dataclass(frozen=True)
class GivenFeatures(Encoder):
    given: dict[Images, torch.Tensor] = field(default_factory=dict)

    def features(self, images: Images) -> torch.Tensor:
        return super().features(images) if images.parts else self.given[images]


def scaled(count: int, scale: float, least: int = 2) -> int:
    return max(math.ceil(count * scale), least)


def decoded(root: Path, recipe: Recipe, runtime: Runtime) -> Images:
    split = Split.of_files(class_folders(root), root)
    store = open_store(split.source, recipe.preprocess)
    return Images([store], split.rows, split.labels, split.classes, runtime)


def run_tasks(
    recipe: Recipe, encoder: Encoder, unseen: Images, seen: Images | None, ways: int, tasks: int
) -> None:
    protocol, settings = Protocol("test", ways, 1, 15, tasks, 0), recipe.evaluate
    draws = draw_tasks(protocol, settings.sampler, unseen.labels, len(seen or ()), None)
    chunks = Scorer.of(encoder, unseen, seen).score(draws)
    measure(
        chunks, protocol, [metric.build() for metric in settings.metrics], 1.0 if seen else None
    )


def step_seconds(recipe: Recipe, name: str, images: Images, steps: int) -> float:
    stage, runtime = recipe.stages[name], images.runtime
    architecture = recipe.architecture.changed(method=stage.method_to_train(recipe.method))
    method = runtime.place(architecture.build(ClassCounts(len(images.classes))))
    encoder = make_encoder(stage, method, runtime)
    if encoder.trunk:
        replace(encoder, cache=False).features(images)  # fills the trunk's cache
    loop = StageLoop(name, stage, encoder, images, 0, None, emit_nothing)
    loop.loss.train()
    for _ in range(baselines.WARM_UP):
        loop.step()
    return seconds(lambda: [loop.step() for _ in range(steps)]) / steps


def tasks_from_images(folder: Path, scale: float) -> str:
    """CPU: 10,000 5-way tasks from 12,000 JPEG files, Conv-4 at 84 px"""
    root, sample = (
        write_folders(folder / "data", 20, scaled(600, scale, 16), 84),
        scaled(200, scale),
    )
    theirs = baselines.easyfsl_from_images(root, sample) * scaled(10_000, scale) / sample
    recipe, runtime = load_recipe("protonet_mini", PROTONET), Runtime.choose("cpu")
    encoder = Encoder(runtime.place(recipe.architecture.build(ClassCounts(2))), runtime)
    tasks = scaled(10_000, scale)
    ours = seconds(
        lambda: run_tasks(recipe, encoder, decoded(root, recipe, runtime), None, 5, tasks)
    )
    return f"{ours:.1f} s, decoding included; easyfsl {theirs:.0f} s: {theirs / ours:.0f}×"


def tasks_from_features(folder: Path, scale: float) -> str:
    """CPU: the same on 12,000 cached features of 640 numbers"""
    features, tasks = torch.rand(12_000, 640), scaled(10_000, scale)
    theirs = baselines.easyfsl_from_features(features, [i // 600 for i in range(12_000)], tasks)
    recipe, runtime = (
        load_recipe("protonet_mini", ["evaluate.metrics=u_to_u"]),
        Runtime.choose("cpu"),
    )
    images, method = stored_images(20, 600, 1, runtime), recipe.architecture.build(ClassCounts(2))
    encoder = GivenFeatures(method, runtime, given={images: features})
    ours = seconds(lambda: run_tasks(recipe, encoder, images, None, 5, tasks))
    return f"{ours:.2f} s; easyfsl {theirs:.1f} s: {theirs / ours:.1f}×"


def episodic_training(folder: Path, scale: float) -> str:
    """CPU: Conv-4 episodic training at 28 px, 60 classes of 1 + 5 images a step"""
    root, steps = write_folders(folder / "data", 100, 20, 28), scaled(40, scale)
    theirs, plain = (baselines.episodic_training(root, 60, 5, steps, e) for e in (True, False))
    sampler = "stages.meta={optimizer: adamw, sampler: {ways: 60, queries: 5}}"
    recipe = load_recipe("protonet_mini", [*PROTONET, sampler, "preprocess.size=28"])
    ours, exact = (
        step_seconds(recipe, "meta", decoded(root, recipe, Runtime.choose("cpu", precision)), steps)
        for precision in ("auto", "float32")
    )
    return (
        f"{360 / ours:.0f} images/s ({360 / exact:.0f} in float32); easyfsl {360 / theirs:.0f}, "
        f"plain {360 / plain:.0f}: {theirs / ours:.1f}× easyfsl ({theirs / exact:.1f}× in float32)"
    )


def last_block(folder: Path, scale: float) -> str:
    """CPU: a CASTLE step of 24 images on ResNet-12's last block, its input cached"""
    images = stored_images(8, 4, 84, Runtime.choose("cpu"))
    sampler = "stages.meta.sampler={ways: 8, shots: 1, seen_queries: 16}"
    cached, uncached, whole = (
        step_seconds(
            load_recipe("castle_last_block_mini", [sampler, f"stages.meta.{setting}"]),
            "meta",
            images,
            scaled(3, scale),
        )
        for setting in ("cache=true", "cache=false", "last_blocks=null")
    )
    return f"{cached:.2f} s; uncached {uncached:.2f} s, whole {whole:.2f} s: {whole / cached:.1f}×"


def many_classes(folder: Path, scale: float) -> str:
    """CPU: 10,000 tasks of 351 + 160 classes, all metrics, on 640 features"""
    recipe, runtime = load_recipe("castle_tiered"), Runtime.choose("cpu")
    unseen, seen = stored_images(160, 1289, 1, runtime), stored_images(351, 50, 1, runtime)
    given = {images: torch.rand(len(images), 640) for images in (unseen, seen)}
    encoder = GivenFeatures(recipe.architecture.build(ClassCounts(351)), runtime, given=given)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    ours = seconds(lambda: run_tasks(recipe, encoder, unseen, seen, 160, scaled(10_000, scale)))
    growth = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / 1e9
    return f"{ours:.0f} s, and {growth:.2f} GB beyond the features"


def help_command(folder: Path, scale: float) -> str:
    """`fsl --help`, median of 11"""
    command = [sys.executable, "-m", "fsl_core", "--help"]
    times = [
        seconds(lambda: subprocess.run(command, check=True, capture_output=True)) for _ in range(11)
    ]
    return f"{statistics.median(times):.2f} s"


def pretraining(folder: Path, scale: float) -> str:
    """GPU: ResNet-12 pre-training at 84 px, augmentation included"""
    batch, steps, runtime = scaled(256, scale), scaled(100, scale), Runtime.choose()
    recipe = load_recipe("castle_mini", [f"stages.pretrain.sampler.size={batch}"])
    root = write_folders(folder / "data", 64, scaled(100, scale), 84)
    plain = baselines.plain_pretraining(root, batch, steps, runtime.device)
    ours = batch / step_seconds(recipe, "pretrain", decoded(root, recipe, runtime), steps)
    return f"{ours:.0f} images/s; plain {plain:.0f}"


def castle_step(folder: Path, scale: float) -> str:
    """GPU: a CASTLE step of 152 images"""
    sampler = {"shots": 1, "seen_queries": scaled(128, scale)}
    recipe = load_recipe("castle_mini", {"stages.meta.sampler": sampler})
    images = stored_images(64, scaled(100, scale), 84, Runtime.choose())
    return f"{1000 * step_seconds(recipe, 'meta', images, scaled(100, scale)):.1f} ms"


def generalized_tasks(folder: Path, scale: float) -> str:
    """GPU: 10,000 generalized tasks, with embedding 15,200 images and all metrics"""
    recipe, runtime, tasks = load_recipe("castle_mini"), Runtime.choose(), scaled(10_000, scale)
    encoder = Encoder(runtime.place(recipe.architecture.build(ClassCounts(64))), runtime)
    unseen = stored_images(scaled(20, scale, 5), scaled(600, scale, 16), 84, runtime)
    seen = stored_images(64, scaled(50, scale, 1), 84, runtime)
    first, second = (
        seconds(lambda: run_tasks(recipe, encoder, unseen, seen, 5, tasks)) for _ in range(2)
    )
    return f"{second:.2f} s, or {first:.2f} s the first time in a process"


CPU_ROWS = (
    tasks_from_images,
    tasks_from_features,
    episodic_training,
    last_block,
    many_classes,
    help_command,
)
GPU_ROWS = (pretraining, castle_step, generalized_tasks)
