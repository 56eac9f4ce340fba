import errno
import os
import shutil
from pathlib import Path

import pytest

from fsl_core import run
from fsl_core.data import cache

UNTRAINED = ["stages.pretrain.steps=0", "stages.meta={steps: 2, last_blocks: 1}"]


@pytest.mark.parametrize("fault", ["unwritable", "full"])
def test_a_run_goes_on_without_the_cache(fault, tiny_recipe, photos, monkeypatch, capsys):
    settings = [*UNTRAINED, f"dataset.root={shutil.make_archive('data', 'zip', photos)}"]
    expected = run(tiny_recipe, settings).results.metrics
    monkeypatch.setenv("FSL_CACHE", str(Path("cache").resolve()))
    if fault == "unwritable":  # permissions don't bind root
        Path("cache").touch()
    else:
        make = Path.mkdir

        def full(path, *arguments, **options):
            if "cache" in path.parts:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            make(path, *arguments, **options)

        monkeypatch.setattr(Path, "mkdir", full)
    assert run(tiny_recipe, settings).results.metrics == expected
    assert "Going on without it" in capsys.readouterr().err


@pytest.fixture
def filled(monkeypatch):
    """Entries of 1 MB, the oldest first, beside a file that isn't the cache's."""
    monkeypatch.setenv("FSL_CACHE", str(Path("cache").resolve()))
    paths = [
        Path("cache", name)
        for name in ("stores/a/pixels.u8", "trunks/b.f16", "features/c", "mine/d")
    ]
    for age, path in enumerate(paths):
        path.parent.mkdir(parents=True)
        path.write_bytes(os.urandom(10**6))
        os.utime(Path(*path.parts[:3]), (age, age))
    return lambda: [path.exists() for path in paths]


def test_the_cache_is_shown_and_pruned_from_the_least_recently_used(fsl, filled):
    assert ["all", "3", "3.0"] in [line.split() for line in fsl("cache").out.splitlines()]
    assert "Freed 1.0 MB" in fsl("cache", "prune", "--keep", 0.002).out
    assert filled() == [False, True, True, True]
    fsl("cache", "prune")
    assert filled() == [False, False, False, True]


def test_the_limit_spares_what_is_in_use(fsl, filled, monkeypatch):
    monkeypatch.setenv("FSL_CACHE_GB", "0")
    cache.cached("trunks", "b.f16")
    made = cache.built_once(
        "stores", "new", lambda folder: (folder / "pixels.u8").write_bytes(b"1")
    )
    assert filled() == [False, True, False, True] and made.exists()
    monkeypatch.setenv("FSL_CACHE_GB", "lots")
    assert "FSL_CACHE_GB is lots" in fsl("cache").err
