"""The public names, which `from fsl_core import ...` gives."""

from fsl_core.console import note, warn
from fsl_core.data.augment import Augmentation
from fsl_core.data.dataset import Dataset, Splits
from fsl_core.data.preprocess import Preprocess
from fsl_core.data.sources import ImageSource
from fsl_core.data.split import Split
from fsl_core.episodes.episodes import Episodes
from fsl_core.episodes.sampler import Draw, Sampler
from fsl_core.errors import RunError, UserError, counted
from fsl_core.evaluation.bench import Bench
from fsl_core.evaluation.evaluation import Evaluation
from fsl_core.evaluation.margins import Margins
from fsl_core.evaluation.measurement import Measurement
from fsl_core.evaluation.metric import Metric
from fsl_core.evaluation.protocol import Protocol
from fsl_core.evaluation.results import Results
from fsl_core.evaluation.scored import Scored
from fsl_core.export.mlflow_model import export_mlflow
from fsl_core.export.onnx_file import export_onnx
from fsl_core.files import digest, read_json, write_json
from fsl_core.fitting.assessment import Assessment, assess
from fsl_core.fitting.effects import old_accuracy, resemblances
from fsl_core.fitting.estimator import FewShotClassifier
from fsl_core.fitting.fit import Fit, fit
from fsl_core.fitting.suspects import suspects
from fsl_core.methods import ops
from fsl_core.methods.backbone import Backbone
from fsl_core.methods.method import Method
from fsl_core.methods.pretraining import Pretraining
from fsl_core.methods.synthesizer import Synthesis, Synthesizer
from fsl_core.methods.tags import Tags
from fsl_core.methods.task import Batch, ClassCounts, Examples, Support
from fsl_core.model.model import Model
from fsl_core.model.photos import Manifest
from fsl_core.model.predict import Prediction
from fsl_core.plugins.choice import Choice, named
from fsl_core.plugins.component import Callback, Component, Tracker
from fsl_core.plugins.hooks import hookimpl
from fsl_core.plugins.options import FilePath, Options, Several, added
from fsl_core.plugins.registry import register
from fsl_core.plugins.scaffold import new_plugin
from fsl_core.privacy import shareable
from fsl_core.recipe.catalogue import catalogue
from fsl_core.recipe.load import load_recipe
from fsl_core.recipe.schema import Recipe
from fsl_core.reporting.comparison import Comparison, compare
from fsl_core.reporting.records import read_curves, read_settings, read_sweep, run_folders
from fsl_core.runs.context import Run
from fsl_core.runs.data import audit, prepare
from fsl_core.runs.evaluate import evaluate
from fsl_core.runs.execute import run
from fsl_core.runs.notebook import benchmark, build
from fsl_core.runs.plan import check
from fsl_core.sweeps.execute import SweepResult, sweep
from fsl_core.sweeps.tracking import log, ui
from fsl_core.training.stage import Optimizer, Schedule, Stage

__all__ = [
    "Assessment",
    "Augmentation",
    "Backbone",
    "Batch",
    "Bench",
    "Callback",
    "Choice",
    "ClassCounts",
    "Comparison",
    "Component",
    "Dataset",
    "Draw",
    "Episodes",
    "Evaluation",
    "Examples",
    "FewShotClassifier",
    "FilePath",
    "Fit",
    "ImageSource",
    "Manifest",
    "Margins",
    "Measurement",
    "Method",
    "Metric",
    "Model",
    "Optimizer",
    "Options",
    "Prediction",
    "Preprocess",
    "Pretraining",
    "Protocol",
    "Recipe",
    "Results",
    "Run",
    "RunError",
    "Sampler",
    "Schedule",
    "Scored",
    "Several",
    "Split",
    "Splits",
    "Stage",
    "Support",
    "SweepResult",
    "Synthesis",
    "Synthesizer",
    "Tags",
    "Tracker",
    "UserError",
    "added",
    "assess",
    "audit",
    "benchmark",
    "build",
    "catalogue",
    "check",
    "compare",
    "counted",
    "digest",
    "evaluate",
    "export_mlflow",
    "export_onnx",
    "fit",
    "hookimpl",
    "load_recipe",
    "log",
    "named",
    "new_plugin",
    "note",
    "old_accuracy",
    "ops",
    "prepare",
    "read_curves",
    "read_json",
    "read_settings",
    "read_sweep",
    "register",
    "resemblances",
    "run",
    "run_folders",
    "shareable",
    "suspects",
    "sweep",
    "ui",
    "warn",
    "write_json",
]
