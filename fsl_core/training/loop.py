"""The loop that trains one stage."""

import math
import time
import zlib
from dataclasses import dataclass, field

import torch
from torch import Tensor

from fsl_core.console import progress
from fsl_core.data.images import Images
from fsl_core.errors import RunError
from fsl_core.methods.method import Method
from fsl_core.model.weights import Weights, snapshot
from fsl_core.plugins.hooks import Emit
from fsl_core.training.checkpoints import Checkpoints
from fsl_core.training.interrupts import deferred_interrupts
from fsl_core.training.selection import Validator
from fsl_core.training.stage import Stage
from fsl_core.training.step import TrainingStep

REPORTS = 100
"""How many times in a stage the loss is read, which makes the host wait for the device."""
MOST_STEPS_UNREPORTED = 100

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
        method: Method,
        images: Images,
        seed: int,
        validator: Validator | None,
        emit: Emit,
    ) -> None:
        self.name, self.stage, self.method, self.images = name, stage, method, images
        self.validator, self.emit = validator, emit
        self.seed = [seed, zlib.crc32(name.encode())]
        self.loss = TrainingStep(method, stage, images)
        self.sampler = stage.sampler.build(images.labels, self.seed)
        trained = {name: p for name, p in method.named_parameters() if p.requires_grad}
        self.parameters = list(trained.values())
        self.optimizer = stage.build_optimizer(trained.items())
        self.progress = Progress()

    def run(self, checkpoints: Checkpoints, seconds_between: float) -> Weights:
        """Train from the newest checkpoint, if any, and return the weights to keep."""
        self._restore(checkpoints)
        steps, saved_at, losses = self.stage.steps, time.monotonic(), []
        report_every = min(math.ceil(steps / REPORTS), MOST_STEPS_UNREPORTED)
        self.loss.train()
        with (
            deferred_interrupts() as signals,
            progress(self.name, steps, self.progress.step) as bar,
        ):
            while self.progress.step < steps and not signals:
                losses.append(self.step())
                step, status = self.progress.step, None
                validate = self.stage.select and (
                    step % self.stage.select.every == 0 or step == steps
                )
                save = bool(signals) or time.monotonic() - saved_at > seconds_between
                if validate or save or step % report_every == 0 or step == steps:
                    status, losses = f"loss {self._report_loss(losses):.3f}", []
                if validate:
                    self._validate()
                if save or signals:
                    self._save(checkpoints)
                    saved_at = time.monotonic()
                bar(status=status)
        return self.progress.best_weights or snapshot(self.method)

    def step(self) -> Tensor:
        """One optimiser step. Returns the loss, still on the device."""
        stage, step, losses = self.stage, self.progress.step, []
        for group in self.optimizer.param_groups:
            group["lr"] = stage.learning_rate(step) * group["lr_scale"]
        self.optimizer.zero_grad()
        for draw in range(step * stage.accumulate, (step + 1) * stage.accumulate):
            self.images.runtime.seed(*self.seed, draw)
            loss = self.loss(self.sampler.draw(draw)) / stage.accumulate
            loss.backward()
            losses.append(loss.detach())
        if stage.clip:
            torch.nn.utils.clip_grad_norm_(self.parameters, stage.clip)
        self.optimizer.step()
        self.progress.step += 1
        return torch.stack(losses).sum()

    def _report_loss(self, losses: list[Tensor]) -> float:
        loss = float(torch.stack(losses).mean())
        largest = torch.stack([parameter.detach().abs().max() for parameter in self.parameters])
        if not (math.isfinite(loss) and largest.isfinite().all()):
            raise RunError(
                f"the loss of stage {self.name} diverged (NaN or infinity) by step "
                f"{self.progress.step}. Lower its lr, or set its clip or warmup."
            )
        self._report(loss=loss, lr=self.stage.learning_rate(self.progress.step - 1))
        return loss

    def _validate(self) -> None:
        assert self.validator is not None
        value, metric = self.validator.measure(self.method, self.images), self.validator.metric
        self._report(**{f"val_{metric.name}": value})
        value = value if metric.higher_is_better else -value
        if value >= self.progress.best_value:
            self.progress.best_value, self.progress.best_weights = value, snapshot(self.method)
        self.loss.train()

    def _report(self, **metrics: float) -> None:
        self.progress.curve.append({"step": self.progress.step, **metrics})
        self.emit("fsl_train_metrics", stage=self.name, step=self.progress.step, metrics=metrics)

    def _save(self, checkpoints: Checkpoints) -> None:
        state = {
            "method": snapshot(self.method),
            "optimizer": self.optimizer.state_dict(),
            "progress": vars(self.progress),
        }
        checkpoints.save(self.progress.step, state)

    def _restore(self, checkpoints: Checkpoints) -> None:
        if state := checkpoints.newest():
            self.method.load_state_dict(state["method"])
            self.optimizer.load_state_dict(state["optimizer"])
            self.progress = Progress(**state["progress"])
