import pytest

from fsl_core import console, hookimpl, run


@pytest.fixture
def clock(monkeypatch):
    """The console's time, in a list to be changed."""

    class Time(list):
        def monotonic(self):
            return self[0]

    monkeypatch.setattr(console, "time", time := Time([0.0]))
    return time


@pytest.mark.parametrize(
    ("total", "said"),
    [(100, None), (304, "about 10 minutes.\n"), (9004, "about 5 hours. Buy a GPU.\n")],
)
def test_long_work_is_announced_once_from_its_first_items(clock, capsys, total, said):
    with console.progress("work", total + 1, advice="Buy a GPU.") as advance:
        clock[0] += 1000  # starting up
        for _ in range(9):
            clock[0] += 2
            advance()
    announced = [line for line in capsys.readouterr().err.splitlines(True) if "will take" in line]
    assert announced == ([f"work: this will take {said}"] if said else [])


def test_a_logs_time_left_leaves_out_a_slow_start(clock, capsys):
    with console.progress("work", 12) as advance:
        for seconds in (1000, 30):
            clock[0] += seconds
            advance()
    assert capsys.readouterr().err == "work: 2/12, 0:05:00 left\n"


def test_days_of_training_on_a_cpu_point_to_lighter_recipes(clock, capsys, tiny_recipe):
    class Slow:
        @hookimpl
        def fsl_train_metrics(self):
            clock[0] += 86_400

    run(tiny_recipe, ["device=cpu", "stages.meta.steps=0"], listeners=[Slow()])
    (line,) = (line for line in capsys.readouterr().err.splitlines() if "will take" in line)
    assert line.startswith("pretrain: this will take about 4 days. This is on a CPU.")
    assert "README" in line
