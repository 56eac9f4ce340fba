import json

import numpy as np
import pytest

from fsl_core import Measurement, Results, UserError


def test_interval_worked_by_hand():
    results = Results.of([{"m": np.array([40, 60, 40, 60], np.float32)}], {}, {})
    deviation = (4 * 10**2 / 3) ** 0.5
    assert results.metrics["m"] == pytest.approx({"mean": 50, "ci95": 3.182446 * deviation / 2})


def test_with_several_draws_the_interval_is_over_draws():
    draws = [{"m": np.full(100, value, np.float32)} for value in (40, 60)]
    assert Results.of(draws, {}, {}).metrics["m"] == {
        "mean": 50,
        "ci95": pytest.approx(127.06205),
        "draws": [40, 60],
    }


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "results.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(UserError, match="Upgrade"):
        Results.load(tmp_path)


@pytest.mark.parametrize(
    ("setting", "key"),
    [
        ({"ways": 5, "shots": 1}, "test/5w1s/m"),
        ({"session": np.int64(3)}, "test/session3/m"),
        ({"classes": "all", "shots": 5}, "test/all5s/m"),
        ({"over": "sessions"}, "test/sessions/m"),
        ({"session": 1, "shots": 15}, "test/session1_15s/m"),
    ],
)
def test_a_key_follows_from_its_setting(setting, key):
    assert Measurement("test", setting, "m", 50).describe().key == key
