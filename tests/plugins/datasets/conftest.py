import io
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from fsl_core import Preprocess
from fsl_core.data.decoded import Data
from fsl_core.runtime import Runtime
from support import choose


@pytest.fixture
def load():
    """A data set's decoded splits."""

    def call(name, root="data", size=8, **options):
        splits = choose("dataset", name, root=Path(root), **options).build().splits()
        return Data(splits, Preprocess(size=size), Runtime(torch.device("cpu")))

    return call


@pytest.fixture
def save():
    """Writes pixels or text, making the folder."""

    def call(path, content):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            Image.fromarray(content).save(path, "PNG")
        else:
            Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())

    return call


class Python2Pickler(pickle._Pickler):
    """Python 2 had one type for text and bytes, with an opcode that Python 3 never writes."""

    def save_string(self, value):
        content = value.encode() if isinstance(value, str) else value
        self.write(pickle.BINSTRING + struct.pack("<i", len(content)) + content)

    dispatch = pickle._Pickler.dispatch | {bytes: save_string, str: save_string}


@pytest.fixture
def python2_pickle():
    def dumps(value):
        file = io.BytesIO()
        Python2Pickler(file, protocol=2).dump(value)
        return file.getvalue().replace(b"cnumpy._core.", b"cnumpy.core.")

    return dumps
