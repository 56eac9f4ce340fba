from pathlib import Path

import pytest

from fsl_core import run


def test_a_run_is_in_the_default_store_with_parameters_curves_and_artifacts(tiny_recipe, tmp_path):
    finished = run(tiny_recipe, ["tracker=mlflow"], out=tmp_path / "elsewhere" / "run")
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{Path('runs/mlflow.db').resolve()}")
    (logged,) = client.search_runs([client.get_experiment_by_name("image_folder").experiment_id])
    assert logged.info.status == "FINISHED"
    assert logged.data.params["method.synthesizer.size"] == "128"
    hm = finished.results.metrics["test/3w1s/hm"]["mean"]
    assert logged.data.metrics["test/3w1s/hm"] == pytest.approx(hm)
    assert len(client.get_metric_history(logged.info.run_id, "meta/loss")) == 6
    artifacts = {artifact.path for artifact in client.list_artifacts(logged.info.run_id)}
    assert {"recipe.yaml", "results.json"} <= artifacts
