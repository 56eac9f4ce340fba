"""Importing the library changes nothing process-wide."""

import subprocess
import sys

import pytest

PROGRAM = """
import logging, os, random, signal, sys, warnings

# What the dependencies do to the process on import is theirs, so they come first.
import matplotlib, numpy, rich.style, sklearn.base, timm, torch, torchvision
from PIL import Image, ImageFile, PngImagePlugin

def describe():
    cudnn = torch.backends.cudnn
    return {
        "environment": dict(os.environ),
        "folder": (os.getcwd(), os.listdir(), list(sys.path)),
        "warnings": (list(warnings.filters), warnings.showwarning),
        "root logger": (logging.root.level, list(logging.root.handlers)),
        "hooks": (sys.excepthook, sys.stdout, sys.stderr, list(sys.meta_path)),
        "signals": [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)],
        "Pillow": (
            Image.MAX_IMAGE_PIXELS,
            ImageFile.LOAD_TRUNCATED_IMAGES,
            PngImagePlugin.MAX_TEXT_CHUNK,
            PngImagePlugin.MAX_TEXT_MEMORY,
        ),
        "matplotlib": dict(dict.items(matplotlib.rcParams)),
        "torch": (
            (cudnn.benchmark, cudnn.deterministic, cudnn.allow_tf32, cudnn.enabled),
            (torch.get_float32_matmul_precision(), torch.get_default_dtype()),
            (torch.get_num_threads(), torch.is_grad_enabled(), torch.compiler.disable),
            torch.are_deterministic_algorithms_enabled(),
        ),
        "generators": (
            torch.get_rng_state().tolist(),
            numpy.random.get_state()[1].tolist(),
            random.getstate(),
        ),
    }

before, modules = describe(), dict(sys.modules)

import fsl_core, fsl_core.data, fsl_core.testing
for module in (fsl_core, fsl_core.data):
    for name in module.__all__:
        getattr(module, name)
assert fsl_core.catalogue("methods")["methods"]

after = describe()
for name in before:
    assert after[name] == before[name], f"{name} changed: {after[name]!r:.1000}"
for name, module in list(sys.modules.items()):
    assert modules.get(name, module) is module, f"{name} was replaced"
    if name not in modules and name.partition(".")[0] in ("torch", "timm", "PIL"):
        assert getattr(module, "__spec__", None), f"{name} is a stand-in"
for name in ("imagecodecs", "mlflow", "python_calamine", "sqlalchemy"):
    assert name not in sys.modules, f"{name} is imported before it is needed"
"""


@pytest.mark.slow
def test_importing_every_public_name_and_plugin_changes_nothing():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stdout == done.stderr == ""
