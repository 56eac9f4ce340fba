"""The public names, which `from fsl_core import ...` gives."""

from . import ops as ops
from .classifier.assessment import Assessment as Assessment, assess as assess
from .classifier.effects import old_accuracy as old_accuracy, resemblances as resemblances
from .classifier.estimator import FewShotClassifier as FewShotClassifier
from .classifier.export.agreement import Agreement as Agreement
from .classifier.export.merged import merge_adapter as merge_adapter
from .classifier.export.mlflow_model import export_mlflow as export_mlflow
from .classifier.export.onnx_file import export_onnx as export_onnx
from .classifier.fit import Fit as Fit, fit as fit
from .classifier.suggestions import Suggestion as Suggestion, suggest as suggest
from .classifier.suspects import suspects as suspects
from .components.choice import Choice as Choice, named as named
from .components.component import Callback as Callback, Component as Component, Tracker as Tracker
from .components.hooks import hookimpl as hookimpl
from .components.options import FilePath as FilePath, Options as Options, Several as Several
from .components.registry import register as register
from .components.scaffold import new_plugin as new_plugin
from .console import note as note, progress as progress, warn as warn
from .data.augment import Augmentation as Augmentation
from .data.dataset import Dataset as Dataset, Splits as Splits
from .data.io.sources import ImageSource as ImageSource
from .data.preprocess import Preprocess as Preprocess
from .data.split import Split as Split
from .episodes.episodes import Episodes as Episodes
from .episodes.fixed import fixed_shots as fixed_shots
from .episodes.sampler import Draw as Draw, Sampler as Sampler
from .errors import RunError as RunError, UserError as UserError, counted as counted
from .evaluation.bench import Bench as Bench
from .evaluation.evaluation import Evaluation as Evaluation
from .evaluation.margins import Margins as Margins
from .evaluation.measurement import Measurement as Measurement
from .evaluation.metric import Metric as Metric
from .evaluation.protocol import Protocol as Protocol
from .evaluation.results import Results as Results
from .evaluation.scored import Scored as Scored
from .files import digest as digest, read_json as read_json, write_json as write_json
from .interfaces.backbone import Backbone as Backbone
from .interfaces.method import Method as Method
from .interfaces.pretraining import Pretraining as Pretraining
from .interfaces.synthesizer import Synthesis as Synthesis, Synthesizer as Synthesizer
from .interfaces.tags import Tags as Tags
from .interfaces.task import (
    Batch as Batch,
    ClassCounts as ClassCounts,
    Examples as Examples,
    Support as Support,
)
from .interfaces.text_method import TextMethod as TextMethod
from .model.model import Model as Model
from .model.photos import Manifest as Manifest
from .model.predict import Prediction as Prediction
from .privacy import shareable as shareable
from .recipe.catalogue import catalogue as catalogue
from .recipe.load import load_recipe as load_recipe
from .recipe.schema import Recipe as Recipe
from .reporting.comparison import Comparison as Comparison, compare as compare
from .reporting.records import (
    read_curves as read_curves,
    read_settings as read_settings,
    read_sweep as read_sweep,
    run_folders as run_folders,
)
from .runs.context import Run as Run
from .runs.evaluate import evaluate as evaluate
from .runs.execute import run as run
from .runs.launching import Job as Job, Launcher as Launcher
from .runs.notebook import benchmark as benchmark, build as build
from .runs.plan import check as check
from .runs.preparation import audit as audit, prepare as prepare
from .runs.sweeps.execute import SweepResult as SweepResult, sweep as sweep
from .runs.tracking import log as log, ui as ui
from .runs.tuning.execute import TuneResult as TuneResult, tune as tune
from .training.stage import Optimizer as Optimizer, Schedule as Schedule, Stage as Stage
