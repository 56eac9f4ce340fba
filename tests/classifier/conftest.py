import pytest
import yaml

from fsl_core.classifier import fit_features, method_choice, setup


@pytest.fixture(scope="module")
def quick_fit(tmp_path_factory):
    """One candidate method and few tasks, for tests of what `fit` takes and not of its figures."""
    settings, path = (
        yaml.safe_load(setup.SETTINGS.read_bytes()),
        tmp_path_factory.mktemp("fit") / "a",
    )
    path.write_text(yaml.safe_dump(settings | {"methods": settings["methods"][:1]}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(setup, "SETTINGS", path)
        patch.setattr(method_choice, "validation_score", lambda folds: 0)
        patch.setattr(fit_features, "TASKS_TO_CALIBRATE", 4)
        patch.setattr(fit_features, "FORECAST_SHOTS", ())
        yield
