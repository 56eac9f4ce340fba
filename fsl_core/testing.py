"""The contract that every method keeps, as tests for plugin authors to inherit."""

import copy
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from fsl_core.components.hooks import emit_nothing
from fsl_core.data.images import Images
from fsl_core.data.io.store import Store
from fsl_core.features.encoder import Encoder
from fsl_core.interfaces.method import PRETRAIN, Method
from fsl_core.interfaces.task import ClassCounts, Support
from fsl_core.interfaces.text_method import TextMethod
from fsl_core.model.model import Model
from fsl_core.ops import unit
from fsl_core.recipe.load import load_recipe
from fsl_core.recipe.schema import Recipe
from fsl_core.runtime import Runtime
from fsl_core.training.loop import StageLoop
from fsl_core.training.stage import Stage
from fsl_core.weights import Weights, snapshot

__all__ = ["MethodContract"]

SEEN, UNSEEN, IMAGES, SIDE = 8, 4, 12, 16
TASKS, WAYS, SHOTS, QUERIES = 3, 4, 2, 8
MIN_ACCURACY, MAX_ATTEMPTS = 0.7, 3
CPU = Runtime(torch.device("cpu"))


class MethodContract:
    """The tests that every method must pass. Subclass it in a test file, and pytest runs them.

    They need no data, and take a few seconds on a CPU. To test a synthesizer, name it inside
    `castle`.

    Example:
        >>> from fsl_core.testing import MethodContract
        >>> class TestMine(MethodContract):
        ...     method = {"name": "protonet", "temperature": 2}
        >>> TestMine().test_shapes()
    """

    method: str | dict[str, Any] | type[Method]
    """The method to test, as a recipe names it, or its class."""
    backbone: dict[str, Any] = {"name": "conv4", "width": 16, "pools": 3}
    """The backbone to test it on, as a recipe names it. Images are 16 pixels wide."""
    plugins: list[str] = []
    """Python files to load, for a method that isn't installed."""
    steps = 60
    """How many steps of each objective the method gets to learn the tiny problem."""
    lr = 3e-3
    """AdamW's learning rate, in every stage."""
    _trained_weights: ClassVar[dict[tuple[object, ...], Weights]] = {}

    def test_shapes(self) -> None:
        """Scores are finite, with one for each task, query and class."""
        method, support, query = self._make_case()
        seen = SEEN if method.tags.generalized else 0
        scores = all_scores(method, support, query)
        assert scores.shape == (TASKS, QUERIES, seen + WAYS)
        assert scores.isfinite().all()
        assert method.score(method.adapt(support), query).shape == (TASKS, QUERIES, WAYS)
        if method.tags.scores_unknowns:
            assert method.score_unknown(method.adapt(support), query).shape == (TASKS, QUERIES)

    def test_a_task_scores_the_same_alone_and_in_a_batch(self) -> None:
        """No task's scores depend on the other tasks of its batch."""
        method, support, query = self._make_case()
        alone = all_scores(method, support[1:2], query[1:2])
        assert_same(alone, all_scores(method, support, query)[1:2])

    def test_permuting_classes_permutes_scores(self) -> None:
        """The order of a task's classes doesn't matter."""
        method, support, query = self._make_case()
        scores, order = all_scores(method, support, query), [2, 0, 3, 1]
        expected = torch.cat([scores[..., :-WAYS], scores[..., -WAYS:][..., order]], -1)
        assert_same(all_scores(method, support[:, order], query), expected)

    def test_a_query_does_not_depend_on_the_others(self) -> None:
        """A transductive method may use the other queries, but not their order."""
        method, support, query = self._make_case()
        together = all_scores(method, support, query)
        if method.tags.transductive:
            assert_same(all_scores(method, support, query.flip(1)), together.flip(1))
        else:
            assert_same(all_scores(method, support, query[:, 3:4]), together[:, 3:4])

    def test_padding_among_the_shots_changes_nothing(self) -> None:
        """Shots that `Support.mask` leaves out have no effect."""
        method, support, query = self._make_case()
        mask = support.mask.clone()
        mask[:, :, 1:] = False
        padded = all_scores(method, replace(support, mask=mask), query)
        first = replace(support, features=support.features[:, :, :1], mask=mask[:, :, :1])
        assert_same(padded, all_scores(method, first, query))

    def test_adapting_leaves_the_method_as_it_was(self) -> None:
        """A task's state is only the value that `adapt` returns."""
        method, support, query = self._make_case()
        before, state = snapshot(method), method.adapt(support)
        scores = method.score(state, query)
        method.adapt(replace(support, features=support.features.roll(1, 1)))
        assert_same(method.score(state, query), scores)
        torch.testing.assert_close(snapshot(method), before, rtol=0, atol=0)
        if method.tags.generalized and not method.seen_scores_depend_on_task:
            other = method.adapt(replace(support, features=support.features.roll(1, 0)))
            assert_same(method.score_seen(other, query), method.score_seen(state, query))

    def test_every_trained_parameter_gets_a_gradient(self) -> None:
        """Each parameter that isn't frozen is reached by the loss of some stage."""
        idle: set[str] = set()
        reached: set[str] = set()
        for loop in self.loops(self.recipe(steps=3)):
            for _ in range(3):  # a layer behind one that starts at zero is reached only later
                loop.step()
            for name, parameter in loop.method.named_parameters():
                if parameter.requires_grad:
                    moved = parameter.grad is not None and bool(parameter.grad.any())
                    (reached if moved else idle).add(name)
        assert reached
        assert idle <= reached, f"no gradient reaches {sorted(idle - reached)}"

    def test_saving_and_loading_changes_no_score(self) -> None:
        """All that the scores depend on is in the method's `state_dict`."""
        (method, support, query), recipe = self._make_case(), self.recipe(steps=2)
        names = [tuple(map(str, range(count))) for count in (SEEN, method.counts.novel)]
        with tempfile.TemporaryDirectory() as folder:
            Model(recipe.architecture, method, CPU, names[0], names[1]).save(Path(folder, "model"))
            loaded = Model.load(Path(folder, "model"), CPU, recipe.registry()).method
        _stand_in_for_text(loaded)
        assert_same(all_scores(loaded, *self.tasks(loaded)), all_scores(method, support, query))

    def test_learns_a_tiny_problem(self) -> None:
        """Training raises the accuracy on unseen classes to 70%, where chance is 25%.

        One unlucky start doesn't fail a method: each further attempt has a new seed and more steps.
        """
        changes = []
        for seed in range(MAX_ATTEMPTS):
            before = self.accuracy(self.trained(0, seed))
            after = self.accuracy(self.trained(self.steps * (seed + 1), seed))
            if after >= MIN_ACCURACY and after > before:
                return
            changes.append(f"from {before:.2f} to {after:.2f}")
        raise AssertionError(f"accuracy went {', '.join(changes)}")

    def test_each_objective_can_be_minimised(self) -> None:
        """Each loss falls on a fixed batch, without pre-training, which could solve it alone."""
        recipe = self.recipe(self.steps)
        for name in recipe.method.component.stages:
            loop = next(self.loops(recipe.changed(stages={name: recipe.stages[name]})))
            draw = loop.sampler.draw(0)
            loop.sampler.draw = lambda step, draw=draw: draw  # type: ignore[method-assign,misc]
            losses = torch.stack([loop.step() for _ in range(20)])
            assert losses[-5:].mean() < losses[:5].mean(), f"the loss of {name} doesn't fall"

    def recipe(self, steps: int) -> Recipe:
        """Make the recipe that the tests train: pre-training, then each of the method's objectives.

        Args:
            steps: The length of each stage.

        Returns:
            The recipe. Its data set is never read.
        """
        values = {
            "plugins": self.plugins,
            "dataset": {"name": "image_folder", "root": "."},
            "preprocess": {"size": SIDE, "mean": 0.5, "std": 0.25},
            "backbone": self.backbone,
            "method": self.method,
        }
        method = load_recipe(values).method.component
        common = {"steps": steps, "optimizer": "adamw", "lr": self.lr}
        stages = {PRETRAIN: common | {"sampler": {"size": 32}}}
        small = {"ways": WAYS, "shots": SHOTS, "queries": 3, "tasks": 1}
        stages |= {name: common | {"sampler": small} for name in method.stages if name != PRETRAIN}
        return load_recipe(values | {"stages": stages})

    def loops(self, recipe: Recipe, seed: int = 0) -> Iterator[StageLoop]:
        """Set up each stage's training on the tiny problem.

        Args:
            recipe: The recipe whose stages are set up.
            seed: The seed of the starting weights and of the batches.

        Yields:
            Each stage's loop, started from the weights that the one before was left with.
        """
        weights: Weights = {}
        for name, stage in recipe.stages.items():
            encoder = Encoder(build_method(recipe, stage, weights, seed), CPU)
            images = training_images(stage.novel)
            with torch.no_grad():
                encoder.method.begin(stage.objective, encoder.examples(images))
            loop = StageLoop(name, stage, encoder, images, seed, None, emit_nothing)
            loop.loss.train()
            yield loop
            weights |= snapshot(encoder.method)

    def trained(self, steps: int, seed: int = 0) -> Method:
        """Train the method on the tiny problem, unless an earlier test has done just that.

        Args:
            steps: The length of each stage.
            seed: The seed of the starting weights and of the batches.

        Returns:
            A new copy of the trained method, prepared and in evaluation mode.
        """
        recipe = self.recipe(steps)
        settings = recipe.plain() | {"dataset": None}  # whose root is each test's own folder
        key = (type(self), recipe.method.component, repr(settings), seed)
        if not (weights := self._trained_weights.get(key, {})):
            for loop in self.loops(recipe, seed):
                for _ in range(steps):
                    loop.step()
                weights |= snapshot(loop.method)
            self._trained_weights[key] = weights
        method = build_method(recipe, None, weights, seed).requires_grad_(False)
        method.prepare(Encoder(method, CPU).examples(training_images(method.counts.novel > 0)))
        return method

    def tasks(self, method: Method) -> tuple[Support, Tensor]:
        """Make tasks on classes that no stage saw.

        Args:
            method: The method that encodes their images.

        Returns:
            The shots, and the queries [T,Q,...]. Query i is of class i mod N.
        """
        images = tiny_images(range(SEEN + UNSEEN, SEEN + UNSEEN + WAYS))
        features = Encoder(method, CPU).features(images).unflatten(0, (WAYS, TASKS, -1))
        support, query = features.transpose(0, 1).split([SHOTS, QUERIES // WAYS], 2)
        shots = Support.of(support)
        if method.tags.uses_names:
            shots = method.with_names(shots, np.array([images.names] * TASKS))
        return shots, query.transpose(1, 2).flatten(1, 2)

    def accuracy(self, method: Method) -> float:
        """Measure a method on the tasks that `tasks` makes.

        Args:
            method: What `trained` returned.

        Returns:
            The fraction of queries that it gets right.
        """
        support, query = self.tasks(method)
        predictions = method.score(method.adapt(support), query).argmax(-1)
        return float((predictions == torch.arange(QUERIES) % WAYS).float().mean())

    def _make_case(self) -> tuple[Method, Support, Tensor]:
        """A briefly trained method, with its tasks' shots and queries."""
        method = self.trained(steps=2)
        return method, *self.tasks(method)


def build_method(recipe: Recipe, stage: Stage | None, weights: Weights, seed: int) -> Method:
    """Build the method that a stage trains, or with no stage the recipe's own."""
    CPU.seed(seed)
    novel = UNSEEN if any(each.novel for each in recipe.stages.values()) else 0
    choice = stage.method_to_train(recipe.method) if stage else recipe.method
    method = recipe.architecture.changed(method=choice).build(ClassCounts(SEEN, novel), weights)
    _stand_in_for_text(CPU.place(method).eval())
    if isinstance(method, TextMethod):
        method.seen_text = method.encode_names(tiny_images(range(SEEN)).names)
    return method


def _stand_in_for_text(method: Method) -> None:
    """The tiny classes have no words, so a name's features are those of its class's mean image."""

    @torch.no_grad()
    def encode_names(names: Sequence[str]) -> Tensor:
        pixels = [tiny_images(range(int(n), int(n) + 1)).read(np.arange(IMAGES)) for n in names]
        means = torch.tensor(np.mean(pixels, 1).astype(np.uint8))
        backbone = copy.deepcopy(method.backbone).eval()
        return unit(backbone(backbone.preprocess.apply(means)))

    if isinstance(method, TextMethod):
        method.encode_names = encode_names  # type: ignore[method-assign]


def all_scores(method: Method, support: Support, query: Tensor) -> Tensor:
    """Score tasks: [T,Q,S+N] for a generalized method, or else [T,Q,N]."""
    with torch.no_grad():
        state = method.adapt(support)
        seen = [method.score_seen(state, query)] if method.tags.generalized else []
        return torch.cat([*seen, method.score(state, query)], -1)


def assert_same(actual: Tensor, expected: Tensor) -> None:
    """Assert that scores are equal up to rounding, judged against how much the scores vary."""
    actual, expected = actual.detach(), expected.detach()
    tolerance = 1e-3 * float(expected.std()) + 1e-5 * float(expected.abs().max())
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance)


def training_images(with_novel: bool) -> Images:
    """Make the seen classes' images, and `with_novel` one shot of each novel class too."""
    seen = tiny_images(range(SEEN))
    shots = tiny_images(range(SEEN, SEEN + UNSEEN)).take(np.arange(UNSEEN) * IMAGES)
    return seen.joined(shots) if with_novel else seen


def tiny_images(classes: range) -> Images:
    """Each class is a pattern in the red channel. Louder ones in the others must be ignored."""
    pixels = []
    for label in classes:
        random = np.random.default_rng(label)
        cells = random.choice([0, 255], (IMAGES, 4, 4, 3))
        cells[..., 0] = random.choice([80, 176], (4, 4))
        pixels.append(cells.repeat(SIDE // 4, 1).repeat(SIDE // 4, 2).astype(np.uint8))
    rows = np.arange(len(classes) * IMAGES)
    store = Store(np.concatenate(pixels), (rows + classes.start * IMAGES).astype(np.uint64))
    return Images([store], rows, rows // IMAGES, tuple(map(str, classes)), CPU)
