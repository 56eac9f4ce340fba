"""Every built-in sweep, in miniature."""

import pytest

from fsl_core import Results, sweep
from fsl_core.recipe.catalogue import builtin_sweeps


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    return tmp_path_factory.mktemp("stages")


@pytest.mark.parametrize("name", builtin_sweeps())
def test_every_sweep_runs_with_smoke(stand_in, stages, name):
    assert builtin_sweeps()[name].read_text().splitlines()[0].endswith(f":  fsl sweep {name}")
    small = [
        f"dataset={{name: image_folder, root: {stand_in}}}",
        "backbone={name: conv4, width: 8}",
        "preprocess.size=16",
        "tracker=none",
        "precision=float32",
    ]
    result = sweep(name, small, seeds=[0], stages=stages, smoke=True)
    assert len(result.finished) > 1 and not result.failed
    assert all(Results.load(folder).metrics for folder in result.finished)
