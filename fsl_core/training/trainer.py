"""Runs a list of stages. Only weights, by name, pass from one to the next."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from fsl_core import distributed
from fsl_core.components.code import identify_code
from fsl_core.components.hooks import Emit, emit_nothing
from fsl_core.console import note
from fsl_core.errors import counted
from fsl_core.evaluation.protocol import TaskSettings
from fsl_core.files import digest
from fsl_core.interfaces.method import PRETRAIN
from fsl_core.interfaces.pretraining import Pretraining
from fsl_core.locks import take_turn
from fsl_core.migrations.stages import find_stage
from fsl_core.model.model import Architecture, Model
from fsl_core.training.assembly import Handover, assemble, load_method
from fsl_core.training.checkpoints import Checkpoints
from fsl_core.training.loop import Curve, StageLoop
from fsl_core.training.selection import Validator
from fsl_core.training.splits import TrainingData
from fsl_core.training.stage import Stage
from fsl_core.training.store import StageStore
from fsl_core.weights import Weights, digest_tensors


@dataclass
class Trainer:
    """Saves each finished stage under a key of all that went into it, and never trains it again.

    That one rule resumes a run, repeats only the stages that use novel shots for each draw of
    them, and lets runs with one `store` share their pre-training.
    """

    architecture: Architecture
    stages: dict[str, Stage]
    """Those that have steps."""
    evaluate: TaskSettings
    seed: int
    store: StageStore
    own_checkpoints: Path
    """The run's own folder for stages, which is the store's unless that is shared."""
    settings: dict[str, str] = field(default_factory=dict)
    """By stage, the hash by which a planned run can tell that the store has it."""
    checkpoint_seconds: float = 60
    emit: Emit = emit_nothing
    curves: dict[str, Curve] = field(default_factory=dict)
    """What each stage reported, whether it was trained now or earlier."""
    files: list[Path] = field(default_factory=list)
    """Where the stages are saved."""

    def train(self, weights: Weights, data: TrainingData, draw: int = 0) -> Model:
        """Run every stage from the backbone's `weights`, for one draw of any novel shots."""
        start, held_out, stage = Handover(weights), 0, None
        shots: list[int] = []
        for name, stage in self.stages.items():
            label = f"{name}_draw{draw + 1}" if draw and stage.novel else name
            held_out = max(held_out, stage.held_out)
            unused = data.data.without_held_out(held_out)
            validator = Validator.of(stage, self.evaluate, unused, data.list_known(stage))
            start = self._finish_stage(
                label, stage, start, data, validator, self.settings.get(name)
            )
            shots = stage.shot_counts or shots
        model = assemble(self.architecture, start, data, stage, self.seed)
        return replace(model, trained_shots=shots[0] if len(shots) == 1 else shots or None)

    def _finish_stage(
        self,
        name: str,
        stage: Stage,
        start: Handover,
        data: TrainingData,
        validator: Validator | None,
        settings: str | None,
    ) -> Handover:
        """Return the weights after a stage, which is trained unless they are already saved."""
        method = stage.method_to_train(self.architecture.method)
        architecture = self.architecture.changed(method=method)
        inputs = self._list_inputs(stage, architecture, start, data, validator)
        inputs["name"] = name
        stem, images = f"{name}-k{digest(inputs)}", data.select(stage)
        path, saved = self.store.folder / f"{stem}.safetensors", None
        turn = take_turn(path.with_suffix(".lock"), f"training the same {name} stage")
        with turn if distributed.is_leader() else nullcontext():
            if distributed.is_leader():
                folders = self.own_checkpoints, self.store.checkpoints
                saved = self.store.read(find_stage(inputs, path, *folders))
            self.files.append(path)
            if found := distributed.from_leader(lambda: saved):
                if name not in self.curves:
                    note(f"{name}: already trained")
                    self.curves[name] = found[1]
                return Handover(found[0], architecture.method.name)
            images.runtime.seed(seed := inputs["seed"])
            encoder = load_method(architecture, start, data, stage, stage.objective != PRETRAIN)
            # Features of weights that are about to change are worth caching only if they are cheap.
            cache = bool(encoder.trunk) or "backbone" in stage.freeze
            examples = replace(encoder, cache=cache).examples(data.list_known(stage))
            with torch.no_grad():
                encoder.method.begin(stage.objective, examples)
            self.emit("fsl_stage_start", stage=name)
            loop = StageLoop(name, stage, encoder, images, seed, validator, self.emit)
            checkpoints = Checkpoints(self.store.checkpoints, stem)
            weights = start.weights | loop.run(checkpoints, self.checkpoint_seconds)
            self.curves[name] = loop.progress.curve
            note(f"{name}: trained for {counted(stage.steps, 'step')}")
            if distributed.is_leader():
                self.store.write(path, weights, loop.progress.curve, settings)
                checkpoints.clear()
        self.emit("fsl_stage_end", stage=name)
        return Handover(weights, architecture.method.name)

    def _list_inputs(
        self,
        stage: Stage,
        architecture: Architecture,
        start: Handover,
        data: TrainingData,
        validator: Validator | None,
    ) -> dict[str, Any]:
        """Gather all that decides a stage's result as plain values, whose hash is its key."""
        stage, images = stage.changed(method=None), data.select(stage)
        is_plain = architecture.method.component is Pretraining
        return {
            "stage": stage.plain(),
            "architecture": architecture.plain(),
            "code": identify_code(stage, architecture, validator and validator.sampler),
            "seed": self.seed if stage.seed is None else stage.seed,
            "bfloat16": images.runtime.bfloat16,
            "weights": digest_tensors(start.weights),
            "data": data.data.fingerprint,
            "images": images.fingerprint,
            "classes": [data.counts.seen, 0 if is_plain else data.counts.novel],
            "validation": validator
            and {"tasks": asdict(validator.protocol), "sampler": validator.sampler.plain()},
            **(
                {"names": data.counts.names}
                if architecture.method.component.tags.uses_names
                else {}
            ),
        }
