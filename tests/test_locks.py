from pathlib import Path

import pytest
from filelock import FileLock, Timeout

from fsl_core import locks, sweep


def test_a_turn_is_taken_alone_and_in_silence_if_nobody_has_it(monkeypatch):
    monkeypatch.setattr(locks, "note", pytest.fail)
    other = FileLock("work.lock", timeout=0)
    with locks.take_turn(Path("work.lock"), "working"), pytest.raises(Timeout):
        other.acquire()
    with other:
        assert other.is_locked


def test_a_run_says_that_it_waits_for_a_shared_stage(tiny_recipe, monkeypatch):
    sweep(tiny_recipe, stages="stages", out="first")
    (file,) = Path("stages").glob("pretrain-*.lock")
    other, said = FileLock(file), []
    monkeypatch.setattr(locks, "QUIET_WAIT_SECONDS", 0)
    monkeypatch.setattr(locks, "note", lambda text: (said.append(text), other.release()))
    with other:
        sweep(tiny_recipe, stages="stages", out="second")
    assert said == ["waiting for another run, which is training the same pretrain stage"]
