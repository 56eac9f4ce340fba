"""The loop that trains one stage."""

import math
import time
import zlib
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from fsl_core import distributed
from fsl_core.components.hooks import Emit
from fsl_core.console import progress
from fsl_core.data.images import Images
from fsl_core.episodes.sampler import PADDING, Draw, check_draw
from fsl_core.errors import Diverged, UserError
from fsl_core.features.encoder import Encoder
from fsl_core.training.checkpoints import Checkpoints
from fsl_core.training.interrupts import deferred_interrupts
from fsl_core.training.selection import Validator
from fsl_core.training.stage import Stage
from fsl_core.training.step import TrainingStep
from fsl_core.weights import Weights, snapshot

REPORTS = 100
"""How many times in a stage the loss is read, which makes the host wait for the device."""
MAX_STEPS_UNREPORTED = 100
CHECKED_DRAWS = 20
ON_A_CPU = "This is on a CPU. The README names recipes that are sized for one."

Curve = list[dict[str, float]]
"""Figures reported during a stage, each with its `step`."""


@dataclass
class Progress:
    """What a checkpoint holds besides the method and the optimiser."""

    step: int = 0
    curve: Curve = field(default_factory=list)
    best_value: float = -math.inf
    best_weights: Weights | None = None


class StageLoop:
    """Each step's randomness comes from the seed, the stage's name and the step. Nothing else
    needs saving for a resumed stage to end exactly as an unbroken one."""

    def __init__(
        self,
        name: str,
        stage: Stage,
        encoder: Encoder,
        images: Images,
        seed: int,
        validator: Validator | None,
        emit: Emit,
    ) -> None:
        self.name, self.stage, self.method, self.images = name, stage, encoder.method, images
        self.validator, self.emit = validator, emit
        # Only with a frozen backbone do one validation's features serve the next.
        self._encoder = replace(encoder, cache="backbone" in stage.freeze)
        self.seed = [seed, zlib.crc32(name.encode())]
        self.sampler = stage.sampler.build(images.labels, self.seed)
        self.sampler.may_repeat, self._checked = stage.novel, 0
        self._named: dict[str, list[Tensor]] = defaultdict(list)
        self._step = step = TrainingStep(encoder, stage, images)
        self.loss: torch.nn.Module = step
        if distributed.size() > 1:
            self.loss = distributed.share_gradients(step)
        trained = {name: p for name, p in self.method.named_parameters() if p.requires_grad}
        self.parameters = list(trained.values())
        self.optimizer = stage.build_optimizer(trained.items())
        self.progress = Progress()

    def run(self, checkpoints: Checkpoints, seconds_between: float) -> Weights:
        """Train from the newest checkpoint, if any, and return the weights to keep."""
        self._restore(checkpoints)
        steps, select = self.stage.steps, self.stage.select
        report_every = min(math.ceil(steps / REPORTS), MAX_STEPS_UNREPORTED)
        saved_at, losses, stop = time.monotonic(), [], False
        advice = "" if self.images.runtime.on_gpu else ON_A_CPU
        self.loss.train()
        with (
            deferred_interrupts() as signals,
            progress(self.name, steps, self.progress.step, advice) as bar,
        ):
            while self.progress.step < steps and not stop:
                losses.append(self.step())
                step, status = self.progress.step, None
                if step % report_every == 0 or step == steps:
                    status, losses = f"loss {self._report_loss(losses):.3f}", []
                if select and (step % select.every == 0 or step == steps):
                    self._validate()
                stop = distributed.anyone(bool(signals))
                is_due = stop or time.monotonic() - saved_at > seconds_between
                if is_due and distributed.is_leader():
                    self._save(checkpoints)
                    saved_at = time.monotonic()
                bar(status=status)
        if stop:  # another process had the signal, or this one's handler ignored it
            raise KeyboardInterrupt
        distributed.share_buffers(self.method)
        return self.progress.best_weights or snapshot(self.method)

    def step(self) -> Tensor:
        """One optimiser step. Returns the loss, still on the device."""
        stage, step, losses = self.stage, self.progress.step, []
        for group in self.optimizer.param_groups:
            group["lr"] = stage.learning_rate(step) * group["lr_scale"]
        self._step.image_size = stage.image_size(step, self.method.backbone.preprocess.size)
        self.optimizer.zero_grad()
        for part in range(step * stage.accumulate, (step + 1) * stage.accumulate):
            draw = part * distributed.size() + distributed.rank()
            self.images.runtime.seed(*self.seed, draw)
            is_last = (part + 1) % stage.accumulate == 0  # only then do processes add up gradients
            with nullcontext() if is_last else getattr(self.loss, "no_sync", nullcontext)():
                loss = self.loss(self._draw(draw)) / stage.accumulate
                loss.backward()
            losses.append(loss.detach())
            for name, value in self._step.named_losses.items():
                self._named[name].append(value)
        if stage.clip:
            torch.nn.utils.clip_grad_norm_(self.parameters, stage.clip)
        self.images.runtime.step(self.optimizer)
        self.progress.step += 1
        with torch.no_grad():
            self.method.after_step(self.progress.step)
        return torch.stack(losses).sum()

    def _draw(self, number: int) -> Draw:
        draw, who = self.sampler.draw(number), f"the sampler {self.sampler.name}"
        if self._checked < CHECKED_DRAWS:
            self._checked += 1
            check_draw(draw, len(self.images), len(self.images.classes), who)
        if draw.query.size and draw.query.min() == PADDING:
            raise UserError(f"{who} padded its queries, which only test tasks may do.")
        if self.method.tags.transductive:  # samplers list the queries class by class
            generator = np.random.default_rng([*self.seed, number, 1])
            return replace(draw, query=generator.permuted(draw.query, axis=1))
        return draw

    def _require_finite(self, *tensors: Tensor) -> None:
        if not torch.stack([tensor.isfinite().all() for tensor in tensors]).all():
            raise Diverged(
                f"the loss of stage {self.name} diverged (NaN or infinity) by step "
                f"{self.progress.step}. Lower its lr, or set its clip or warmup."
            )

    def _report_loss(self, losses: list[Tensor]) -> float:
        loss = torch.stack(losses).mean()
        self._require_finite(loss, *self.parameters)
        named = {name: float(torch.stack(each).mean()) for name, each in self._named.items()}
        self._named.clear()
        self._report(loss=float(loss), **named, lr=self.stage.learning_rate(self.progress.step - 1))
        return float(loss)

    def _validate(self) -> None:
        assert self.validator and self.stage.select
        self._require_finite(*self.parameters)
        distributed.share_buffers(self.method)
        value, metric = self.validator.measure(self._encoder), self.validator.metric
        self._report(**{f"val_{metric.name}": value})
        value = value if metric.higher_is_better else -value
        if self.stage.select.keep == "best" and value >= self.progress.best_value:
            self.progress.best_value, self.progress.best_weights = value, snapshot(self.method)
        self.loss.train()

    def _report(self, **metrics: float) -> None:
        self.progress.curve.append({"step": self.progress.step, **metrics})
        self.emit("fsl_train_metrics", stage=self.name, step=self.progress.step, metrics=metrics)

    def _save(self, checkpoints: Checkpoints) -> None:
        self._require_finite(*self.parameters)  # never replace a good checkpoint with a bad one
        state = {
            "method": snapshot(self.method),
            "optimizer": self.optimizer.state_dict(),
            "progress": vars(self.progress),
        }
        checkpoints.save(self.progress.step, state)

    def _restore(self, checkpoints: Checkpoints) -> None:
        if state := distributed.from_leader(checkpoints.newest):
            self.method.load_state_dict(state["method"])
            self.optimizer.load_state_dict(state["optimizer"])
            self.progress = Progress(**state["progress"])
