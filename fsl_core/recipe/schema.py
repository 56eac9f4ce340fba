"""What a recipe may say."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PrivateAttr

from fsl_core.components.choice import Choice, named
from fsl_core.components.code import identify_code
from fsl_core.components.component import Callback, Tracker
from fsl_core.components.options import FilePath, Options, Several
from fsl_core.components.registry import Registry, installed
from fsl_core.data.dataset import Dataset
from fsl_core.data.preprocess import Preprocess
from fsl_core.evaluation.evaluation import Evaluate, Evaluation
from fsl_core.files import digest
from fsl_core.interfaces.backbone import Backbone
from fsl_core.interfaces.method import Method
from fsl_core.model.model import Architecture
from fsl_core.recipe.settings import Settings
from fsl_core.recipe.yaml_text import dump
from fsl_core.runtime import Device, Precision
from fsl_core.training.stage import Stage

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
STARTING_POINT = {"dataset", "preprocess", "backbone", "precision"}
FIXED_BY_NOVEL_SHOTS = {"split", "shots", "seed", "dataset", "keep_shared"}
"""The options of `evaluate` that decide which shots a model is trained on."""


class Recipe(Options):
    """One experiment. `extends` names one or more recipes whose settings it starts from."""

    name: str | None = None
    """Names the run and its default folder. By default, the recipe's file name."""
    plugins: Several[FilePath] = []
    """Python files to load as plugins, relative to the recipe."""
    seed: NonNegativeInt = 0
    """Decides the initial weights and the training batches, but not the splits or test tasks."""
    dataset: Choice[Dataset]
    """The images."""
    preprocess: Preprocess
    """How they become the backbone's input."""
    backbone: Choice[Backbone]
    """The network that embeds them: a registered one, or any timm model."""
    method: Choice[Method]
    """The few-shot classifier."""
    stages: dict[Name, Stage] = {}
    """Training, in order."""
    evaluate: Evaluate
    """The test tasks and metrics."""
    tracker: Choice[Tracker] = named("mlflow")
    """Where the run is recorded, or `none`."""
    callbacks: Several[Choice[Callback]] = []
    """Further listeners."""
    device: Device = "auto"
    """`auto` is a CUDA GPU if one works. `mps`, for Apple's GPUs, is untested."""
    precision: Precision = "auto"
    """Of the backbone. `auto` is bfloat16 where the hardware has it."""
    checkpoint_seconds: NonNegativeFloat = 60
    """Time between checkpoints."""
    tuning_trials: NonNegativeInt = 0
    """How many trials chose its settings, for tables to state. `fsl tune` writes it."""

    _given: Settings = PrivateAttr(default_factory=Settings)
    _loaded: dict[str, Any] = PrivateAttr(default_factory=dict)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recipe) and vars(self) == vars(other)

    def remember_given(self, given: Settings) -> None:
        """Keep the settings that the recipe was loaded from, which tell choices from defaults.

        Args:
            given: Those settings.
        """
        self._given, self._loaded = given, dict(vars(self))

    def as_given(self) -> Settings:
        """Give the recipe without its defaults.

        Returns:
            The settings that it was loaded from, with each section that was `changed` since.
        """
        plain, given = self.plain(), self._given
        changed = {k: plain[k] for k, v in vars(self).items() if (k, v) not in self._loaded.items()}
        return replace(given, values=given.values | changed, own=given.own_values | changed)

    @property
    def architecture(self) -> Architecture:
        """The backbone, the method and the preprocessing: all that builds the network."""
        return Architecture(backbone=self.backbone, method=self.method, preprocess=self.preprocess)

    @property
    def datasets(self) -> list[type[Dataset]]:
        """The class of its data set, and then that of any `evaluate.dataset`."""
        return [each.component for each in (self.dataset, self.evaluate.dataset) if each]

    @property
    def active_stages(self) -> dict[str, Stage]:
        """The stages that have steps, in order."""
        return {name: stage for name, stage in self.stages.items() if stage.steps}

    @property
    def trains_on_novel(self) -> bool:
        """Whether a stage trains on the shots of the tested classes."""
        return any(stage.novel for stage in self.active_stages.values())

    @property
    def model_count(self) -> int:
        """How many models it trains: one, or one for each draw of the novel shots."""
        return self.evaluate.draws if self.trains_on_novel else 1

    @property
    def last_stage(self) -> Stage | None:
        """The last stage that has steps, if any."""
        return next(reversed(self.active_stages.values()), None)

    @property
    def starting_seed(self) -> int:
        """The seed of the initial weights, which is the first stage's if that has its own."""
        first = next(iter(self.active_stages.values()), None)
        return self.seed if first is None or first.seed is None else first.seed

    @property
    def held_out(self) -> int:
        """How many validation images of each seen class are trained on."""
        return max((stage.held_out for stage in self.active_stages.values()), default=0)

    def evaluations(self) -> list[Evaluation]:
        """Build the evaluations.

        Returns:
            One for each entry of `evaluate.evaluations`.
        """
        return [choice.build(self.evaluate) for choice in self.evaluate.evaluations]

    def identify_code(self) -> dict[str, str]:
        """Say which code each component that bears on the results is.

        Returns:
            By kind and name, a built-in's revision or a hash of a plugin's source.
        """
        return identify_code(self.changed(tracker=None, callbacks=[]))

    def identify_stages(self) -> dict[str, str]:
        """Tell which stages two recipes share, before any image is read.

        Returns:
            For each stage that has steps, a hash of its settings and of all that comes before it.
        """
        start = self.model_dump(mode="json", include=STARTING_POINT)
        key, hashes = digest(start, identify_code(self.backbone)), {}
        for name, stage in self.active_stages.items():
            method, own = stage.method_to_train(self.method), stage.changed(method=None)
            used = {"queries", "sampler"} if stage.select else set()
            used |= FIXED_BY_NOVEL_SHOTS if stage.novel else set()
            tasks = self.evaluate.model_dump(mode="json", include=used)
            code, seed = identify_code(own, method), self.seed if stage.seed is None else None
            key = digest(key, name, own.plain(), method.plain(), code, tasks, seed)
            hashes[name] = key
        return hashes

    def registry(self) -> Registry:
        """Gather the components that the recipe can name.

        Returns:
            The installed ones, and those of its plugin files.
        """
        return installed().with_files(self.plugins)

    def to_yaml(self) -> str:
        """Spell out every setting.

        Returns:
            YAML that repeats the run.
        """
        return dump(self.plain())
