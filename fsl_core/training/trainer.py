"""Runs a list of stages. Only weights, by name, pass from one to the next."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import torch
from filelock import FileLock

from fsl_core import distributed
from fsl_core.console import note, warn
from fsl_core.data.images import Data, Images
from fsl_core.errors import UserError, counted, suggest
from fsl_core.evaluation.probes import check_features
from fsl_core.evaluation.protocol import TaskSettings
from fsl_core.files import digest, read_json, write_json
from fsl_core.methods.method import PRETRAIN, Method
from fsl_core.methods.pretraining import Pretraining
from fsl_core.methods.task import ClassCounts
from fsl_core.migrations.stages import adopt_stage
from fsl_core.model.checkpoint import load_checkpoint
from fsl_core.model.cut import is_among, is_within
from fsl_core.model.encoder import Encoder
from fsl_core.model.model import Architecture, Model
from fsl_core.model.weights import (
    Weights,
    digest_tensors,
    read_weights,
    save_weights,
    snapshot,
)
from fsl_core.plugins.choice import Choice
from fsl_core.plugins.code import identify_code
from fsl_core.plugins.hooks import Emit, emit_nothing
from fsl_core.training.assembly import HEAD, Handover, assemble, counts_of, with_weights
from fsl_core.training.checkpoints import Checkpoints
from fsl_core.training.freezing import frozen_parts
from fsl_core.training.loop import Curve, StageLoop
from fsl_core.training.selection import Validator
from fsl_core.training.stage import Stage

STAGE_FORMAT = 1


def trainee(stage: Stage, method: Choice[Method]) -> Choice[Method]:
    """The method that `stage` trains, in a recipe whose method is `method`."""
    method = stage.method or method
    if stage.objective != PRETRAIN or PRETRAIN in method.component.stages:
        return method
    return Choice(Pretraining, Pretraining.Options())


def starting_weights(architecture: Architecture, n_seen: int | None) -> Weights:
    """The backbone as initialised or loaded, and the head of its checkpoint if that fits."""
    backbone = architecture.backbone.build(architecture.preprocess)
    path, head = backbone.options.weights, None
    if path:
        head = load_checkpoint(backbone.network(), path, backbone.adapted)
    else:
        backbone.load_pretrained()
    check_features(backbone)
    weights = {f"backbone.{name}": tensor for name, tensor in snapshot(backbone).items()}
    if n_seen is None:
        return weights
    if head is not None and head.shape != (n_seen, backbone.dim):
        warn(f"the head in {path} is for {len(head)} classes, not {n_seen}, so it is left out.")
    elif head is not None:
        weights[HEAD] = head
    return weights


def stage_problems(name: str, stage: Stage, method: Method) -> list[str]:
    """What is wrong with the parts of `method` that `stage` names."""
    parameters = [parameter for parameter, _ in method.named_parameters()]
    parts = {parameter.partition(".")[0] for parameter in parameters}
    problems = [
        f'stages.{name}.{option}: {method.name} has no part "{part}". {suggest(part, parts)}'
        for option, named in (("freeze", stage.freeze), ("lr_scale", stage.lr_scale))
        for part in named
        if not any(is_within(parameter, part) for parameter in parameters)
    ]
    try:
        stage.build_optimizer([("trial", torch.nn.Parameter(torch.zeros(2, 2)))])
    except UserError as error:
        problems.append(f"stages.{name}.optimizer: {error}")
    try:
        frozen = frozen_parts(stage, method)
    except UserError as error:
        return [*problems, f"stages.{name}.{error}"]
    if all(is_among(parameter, frozen) for parameter in parameters):
        problems.append(f"stages.{name}.freeze leaves {method.name} nothing to train.")
    return problems


@dataclass
class Trainer:
    """A finished stage is saved under a key of all that went into it, and never trained again.

    That one rule resumes a run, repeats only the stages that use novel shots for each draw of
    them, and lets runs with one `finished` folder share their pre-training.
    """

    architecture: Architecture
    stages: dict[str, Stage]
    evaluate: TaskSettings
    data: Data
    seed: int
    checkpoints: Path
    finished: Path
    checkpoint_seconds: float = 60
    emit: Emit = emit_nothing
    curves: dict[str, Curve] = field(default_factory=dict)
    """What each stage reported, whether it was trained now or earlier."""

    def train(self, start: Weights, draw: int = 0, novel: Images | None = None) -> Model:
        """Run every stage from `start`. `novel` has that draw of the tested classes' shots."""
        seen, weights, held_out, stage = self.data["train"], Handover(start), 0, None
        shots: int | list[int] | None = None
        stages = {name: stage for name, stage in self.stages.items() if stage.steps}
        joint, counts = seen.joined(novel) if novel else seen, counts_of(seen, novel)
        for name, stage in stages.items():
            label = f"{name}_draw{draw + 1}" if draw and stage.novel else name
            held_out = max(held_out, stage.held_out)
            data, known = self.data.without_held_out(held_out), joint if stage.novel else seen
            validator = Validator.of(stage, self.evaluate, data, known)
            images = self._drawn_from(stage, novel)
            trained = self._finish(label, stage, weights, known, images, counts, validator)
            weights = Handover(trained, trainee(stage, self.architecture.method).name)
            if trained_for := stage.shot_counts:
                shots = trained_for if len(trained_for) > 1 else trained_for[0]
        model = assemble(self.architecture, weights, seen, novel, stage, self.seed)
        return replace(model, trained_shots=shots)

    def _finish(
        self,
        name: str,
        stage: Stage,
        start: Handover,
        known: Images,
        images: Images,
        counts: ClassCounts,
        validator: Validator | None,
    ) -> Weights:
        """The weights after a stage on `images`, trained unless they are already saved.

        `known` are the training images of its classes, which the method starts from.
        """
        choice = trainee(stage, self.architecture.method)
        architecture, stage = self.architecture.changed(method=choice), stage.changed(method=None)
        sampler = validator and self.evaluate.sampler
        inputs = {
            "name": name,
            "stage": stage.plain(),
            "architecture": architecture.plain(),
            "code": identify_code(stage, architecture, sampler),
            "seed": self.seed,
            "bfloat16": images.runtime.bfloat16,
            "weights": digest_tensors(start.weights),
            "data": self.data.fingerprint,
            "images": images.fingerprint,
            "classes": [counts.seen, 0 if choice.component is Pretraining else counts.novel],
            "validation": validator
            and {"tasks": asdict(validator.protocol), "sampler": self.evaluate.sampler.plain()},
        }
        stem = f"{name}-k{digest(inputs)}"
        path = self.finished / f"{stem}.safetensors"
        with FileLock(path.with_suffix(".lock")) if distributed.is_leader() else nullcontext():
            if distributed.is_leader():
                path = adopt_stage(inputs, stem, self.checkpoints, self.finished)
            if saved := distributed.from_leader(lambda: self._saved(name, path)):
                return saved
            images.runtime.seed(self.seed)
            train, needs_head = self.data["train"], stage.objective != PRETRAIN
            method, trunk = with_weights(architecture, start, train, counts, stage, needs_head)
            encoder = Encoder(method, images.runtime, trunk is not None, trunk)
            with torch.no_grad():
                method.begin(stage.objective, encoder.examples(known))
            self.emit("fsl_stage_start", stage=name)
            loop = StageLoop(name, stage, method, images, self.seed, validator, self.emit, trunk)
            checkpoints = Checkpoints(self.checkpoints, stem)
            weights = start.weights | loop.run(checkpoints, self.checkpoint_seconds)
            self.curves[name] = loop.progress.curve
            note(f"{name}: trained for {counted(stage.steps, 'step')}")
            if distributed.is_leader():
                write_json(path.with_suffix(".json"), {"curve": loop.progress.curve}, STAGE_FORMAT)
                save_weights(path, weights)
                checkpoints.clear()
        self.emit("fsl_stage_end", stage=name)
        return weights

    def _saved(self, name: str, path: Path) -> Weights | None:
        if not path.exists():
            return None
        try:
            weights = read_weights(path)
            curve = read_json(path.with_suffix(".json"), STAGE_FORMAT)["curve"]
        except UserError:
            warn(f"the saved stage {path} is damaged, so it is trained again.")
            return None
        if name not in self.curves:
            note(f"{name}: already trained")
            self.curves[name] = curve
        return weights

    def _drawn_from(self, stage: Stage, novel: Images | None) -> Images:
        seen = self.data["seen_val"].first(stage.held_out) if stage.held_out else self.data["train"]
        seen = seen.first(stage.per_class)
        return seen.joined(novel) if novel and stage.novel else seen
