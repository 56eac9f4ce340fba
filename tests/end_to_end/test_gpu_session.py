"""benchmarks/gpu.py, rehearsed on the CPU."""

import importlib
import json
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NOT_NEEDED = ("imagecodecs", "mlflow", "python_calamine", "sqlalchemy")


@pytest.mark.slow
def test_the_rehearsal_stops_goes_on_and_writes_its_results(stand_in, monkeypatch):
    for name in NOT_NEEDED:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    gpu = importlib.import_module("gpu")
    monkeypatch.setattr(gpu.measured, "FOLDER", ROOT / "results")  # so that it is put back
    monkeypatch.setattr(gpu, "METHODS", ["castle"])
    monkeypatch.setattr(gpu, "GPU_ROWS", [lambda folder, scale: f"{scale} ms"])
    committed = {path: path.read_bytes() for path in (ROOT / "results").glob("*.*")}
    small = [
        f"dataset={{name: image_folder, root: {stand_in}}}",
        "backbone={name: conv4, width: 4}",
    ]
    arguments = [*small, "preprocess.size=16", "--rehearse", "--out", "out"]

    with monkeypatch.context() as patch:  # so that the alarm comes at a known place
        patch.setattr(gpu.Session, "check", lambda *_: [time.sleep(0.01) for _ in range(6000)])
        assert gpu.main([*arguments, "--minutes", "0.005"]) == gpu.NOT_DONE
    assert gpu.main(arguments) == 0
    rows = json.loads(Path("out/results/castle_table1.json").read_text())["rows"]
    assert [row["label"] for row in rows] == ["castle, shots=1", "castle, shots=5", "best"]
    table = Path("out/results/gpu.md").read_text("utf-8")
    assert "0.00 in float32" in table and " ms |" in table

    monkeypatch.setattr(gpu, "sweep", None)  # nothing is done twice
    assert gpu.main(arguments) == 0
    assert committed == {path: path.read_bytes() for path in (ROOT / "results").glob("*.*")}
