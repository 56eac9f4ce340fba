import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from fsl_core import run
from fsl_core.data.io import cache, ledger
from fsl_core.data.io.archives import unpacked
from fsl_core.features.trunk import repeatable_kernels
from fsl_core.weights import save_weights

UNTRAINED = ["stages.pretrain.steps=0", "stages.meta={steps: 2, last_blocks: 1}"]


@pytest.fixture(scope="module")
def with_cache(tmp_path_factory, tiny_recipe, photos):
    """Settings that use every kind of cache entry, and their figures."""
    folder = tmp_path_factory.mktemp("zipped")
    settings = [*UNTRAINED, f"dataset.root={shutil.make_archive(folder / 'data', 'zip', photos)}"]
    return settings, run(tiny_recipe, settings, out=folder / "run").results.metrics


@pytest.mark.parametrize("fault", ["unwritable", "full"])
@pytest.mark.warns("can't write to the cache")
def test_a_run_goes_on_without_the_cache(fault, tiny_recipe, with_cache, monkeypatch, capsys):
    settings, expected = with_cache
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
    for path in paths[:3]:
        ledger.record(Path(*path.parts[:3]))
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


KEY = "0123456789abcdef"


@pytest.fixture
def root(monkeypatch):
    monkeypatch.setenv("FSL_CACHE", str(Path("cache").resolve()))
    return Path("cache").resolve()


def write(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("content")
    return path


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path for path in found if ledger.FOLDER not in path.parts and path.suffix != ".lock"}


@pytest.fixture
def archive(root):
    for name in "abc":
        write(Path("photos", name, "1.png"))
    return Path(shutil.make_archive("photos", "zip", "photos"))


def classes(folder):
    return sorted(path.parent.name for path in folder.glob("*/1.png"))


@pytest.mark.parametrize("by", ["command", "limit"])
def test_a_users_files_in_the_caches_folders_are_never_deleted(fsl, root, monkeypatch, by):
    names = ["notes.txt", "cats/1.jpg", f"{KEY}/1.jpg", f"{KEY}.safetensors", f"{KEY * 2}-a.zip"]
    mine = {write(root / kind / name) for kind in cache.KINDS for name in (*names, ".partial-1-a")}
    ledger.record(write(root / "features" / "ours"))
    if by == "command":
        fsl("cache", "prune")
    else:
        monkeypatch.setenv("FSL_CACHE_GB", "0")
        cache.keep_within_limit()
    assert files_in(root) == mine and not ledger.recorded(root)


def test_entries_from_before_the_ledger_are_pruned(fsl, root):
    for name in ("stores/{0}/pixels.u8", "stores/{0}/hashes.u64", "trunks/{0}.f16"):
        write(root / name.format(KEY))
    for name in (
        "archives/{0}/a",
        "archives/{0}.lock",
        "downloads/{0}{0}-a",
        "downloads/{0}{0}.lock",
    ):
        write(root / name.format(KEY))
    save_weights(root / "features" / f"{KEY}.safetensors", {"features": torch.ones(2)})
    fsl("cache", "prune")
    assert not files_in(root)


def test_an_interrupted_prune_leaves_no_half_of_an_archive(archive, root, monkeypatch):
    folder, rmtree = unpacked(archive), shutil.rmtree

    def interrupted(path):
        rmtree(path / "a")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "rmtree", interrupted)
        cache.prune(0)
    assert not folder.exists()
    assert classes(unpacked(archive)) == ["a", "b", "c"]
    assert files_in(root) == files_in(folder)


@pytest.mark.parametrize("has_ledger", [True, False])
def test_half_an_archive_is_unpacked_again(archive, root, has_ledger):
    shutil.rmtree(unpacked(archive) / "b")
    if not has_ledger:
        shutil.rmtree(root / ledger.FOLDER)
    assert classes(unpacked(archive)) == ["a", "b", "c"]
    added = write(unpacked(archive) / ".DS_Store")
    assert unpacked(archive) == added.parent and added.exists()


JOB = """
import sys
from pathlib import Path
from fsl_core.data.io.archives import unpacked
print(unpacked(Path(sys.argv[1])), flush=True)
sys.stdin.read()
"""


def test_a_prune_spares_what_another_process_reads_until_it_dies(fsl, archive, root, monkeypatch):
    ledger.record(unused := write(root / "features" / "unused"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", JOB, archive], **pipes) as job:
        folder = Path(job.stdout.readline().strip())
        assert "running jobs use" in fsl("cache", "prune").out
        monkeypatch.setenv("FSL_CACHE_GB", "0")
        cache.keep_within_limit()
        assert classes(folder) == ["a", "b", "c"] and not unused.exists()
        job.kill()
    fsl("cache", "prune")
    assert not files_in(root) and not list(root.glob(f"{ledger.FOLDER}/leases/*"))


def test_an_index_is_made_once_and_again_if_it_is_cut_short(root):
    scans = []

    def scan():
        scans.append(1)
        return np.arange(99)

    assert cache.cached_index(KEY, scan).sum() == cache.cached_index(KEY, scan).sum() == 4851
    assert len(scans) == 1
    os.truncate(root / "indexes" / KEY / "index.npy", 200)
    assert cache.cached_index(KEY, scan).sum() == 4851 and len(scans) == 2


def test_cudnn_times_no_kernels_for_a_cache_key(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    with repeatable_kernels():
        assert not torch.backends.cudnn.benchmark
    assert torch.backends.cudnn.benchmark
