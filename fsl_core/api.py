"""The public names, which `from fsl_core import ...` gives."""

from fsl_core.data.dataset import Dataset, Splits
from fsl_core.data.preprocess import Preprocess
from fsl_core.data.sources import ImageSource
from fsl_core.data.split import Split
from fsl_core.episodes.episodes import Episodes
from fsl_core.episodes.sampler import Draw, Sampler
from fsl_core.errors import UserError
from fsl_core.evaluation.metric import Metric
from fsl_core.evaluation.protocol import Protocol
from fsl_core.evaluation.results import Results
from fsl_core.evaluation.scored import Scored
from fsl_core.export.mlflow_model import export_mlflow
from fsl_core.export.onnx_file import export_onnx
from fsl_core.fitting.fit import Fit, fit
from fsl_core.methods import ops
from fsl_core.methods.backbone import Backbone
from fsl_core.methods.method import Method
from fsl_core.methods.pretraining import Pretraining
from fsl_core.methods.synthesizer import Synthesis, Synthesizer
from fsl_core.methods.task import Batch, ClassCounts, Examples, Support
from fsl_core.model.effects import old_accuracy, resemblances
from fsl_core.model.model import Model
from fsl_core.model.predict import Prediction
from fsl_core.plugins.choice import Choice, named
from fsl_core.plugins.component import Callback, Component, Tracker
from fsl_core.plugins.hooks import hookimpl
from fsl_core.plugins.options import FilePath, Options, Several, added
from fsl_core.plugins.scaffold import new_plugin
from fsl_core.recipe.catalogue import catalogue
from fsl_core.recipe.load import load_recipe
from fsl_core.recipe.schema import Recipe
from fsl_core.reporting.comparison import Comparison, compare
from fsl_core.runs.context import Run
from fsl_core.runs.data import audit, prepare
from fsl_core.runs.execute import evaluate, run
from fsl_core.runs.plan import check
from fsl_core.sweeps.execute import SweepResult, sweep
from fsl_core.sweeps.tracking import log, ui

__all__ = [
    "Backbone",
    "Batch",
    "Callback",
    "Choice",
    "ClassCounts",
    "Comparison",
    "Component",
    "Dataset",
    "Draw",
    "Episodes",
    "Examples",
    "FilePath",
    "Fit",
    "ImageSource",
    "Method",
    "Metric",
    "Model",
    "Options",
    "Prediction",
    "Preprocess",
    "Pretraining",
    "Protocol",
    "Recipe",
    "Results",
    "Run",
    "Sampler",
    "Scored",
    "Several",
    "Split",
    "Splits",
    "Support",
    "SweepResult",
    "Synthesis",
    "Synthesizer",
    "Tracker",
    "UserError",
    "added",
    "audit",
    "catalogue",
    "check",
    "compare",
    "evaluate",
    "export_mlflow",
    "export_onnx",
    "fit",
    "hookimpl",
    "load_recipe",
    "log",
    "named",
    "new_plugin",
    "old_accuracy",
    "ops",
    "prepare",
    "resemblances",
    "run",
    "sweep",
    "ui",
]
