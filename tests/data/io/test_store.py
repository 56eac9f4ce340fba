import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fsl_core import Preprocess, UserError
from fsl_core.data.io import sources
from fsl_core.data.io.folders import image_files
from fsl_core.data.io.parallel import parallel_map
from fsl_core.data.io.sources import Files
from fsl_core.data.io.store import open_store
from support import class_images, write_classes

SMALL = Preprocess(size=16)


class Counted(Files):
    reads = 0

    def raw(self):
        self.reads += 1
        return super().raw()


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("FSL_CACHE", "cache")
    return Counted(image_files(write_classes(tmp_path / "images", {"a": 20})))


def stores():
    return [path for path in Path("cache/stores").iterdir() if path.is_dir()]


def test_images_are_decoded_once_even_by_runs_that_start_together(files):
    with ThreadPoolExecutor(4) as pool:
        opened = list(pool.map(lambda _: open_store(files, SMALL), range(4)))
    assert files.reads == 1 and len(stores()) == 1
    assert all(np.array_equal(store.pixels, class_images("a", 20)) for store in opened)


def test_a_change_is_noticed_even_with_the_same_size_and_modified_time(files):
    path = Path("a.bmp")
    Image.new("RGB", (16, 16), "red").save(path)
    before, first = path.stat(), open_store(Files([path]), SMALL)
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        Image.new("RGB", (16, 16), "blue").save(path)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert first.pixels[0, 0, 0].tolist() == [255, 0, 0]
    assert open_store(Files([path]), SMALL).pixels[0, 0, 0].tolist() == [0, 0, 255]


def test_the_key_has_the_files_and_the_settings_that_change_pixels(files):
    open_store(files, SMALL)
    open_store(files, SMALL.changed(mean=[0.1]))
    assert len(stores()) == 1
    open_store(files, SMALL.changed(square="stretch"))
    open_store(files, SMALL.changed(size=8))
    open_store(Files(files.paths[1:]), SMALL)
    assert len(stores()) == 4


def test_a_cut_store_is_rebuilt_and_a_killed_runs_part_removed(files):
    open_store(files, SMALL)
    (store,) = stores()
    os.truncate(store / "pixels.u8", 100)
    store.with_name(f".partial-1-{store.name}").mkdir()
    assert np.array_equal(open_store(files, SMALL).pixels, class_images("a", 20))
    assert stores() == [store]


@pytest.mark.parametrize(("workers", "processes_from"), [(1, 0), (3, 0), (3, 1000)])
def test_any_workers_give_the_same_store_and_name_every_bad_image(
    files, monkeypatch, workers, processes_from
):
    monkeypatch.setenv("FSL_WORKERS", str(workers))
    monkeypatch.setattr(sources, "PROCESSES_FROM_IMAGES", processes_from)
    assert np.array_equal(open_store(files, SMALL).pixels, class_images("a", 20))
    for path in files.paths[::19]:
        path.write_bytes(b"")
    with pytest.raises(UserError, match=r"000\.png: the file is empty.\n.*019\.png"):
        open_store(files, SMALL)
    assert len(stores()) == 1


def process_id(_):
    return os.getpid()


@pytest.mark.skipif(sys.platform != "linux", reason="threads are used elsewhere")
def test_work_leaves_this_process_and_is_read_ahead_only_a_little():
    items = iter(range(100))
    results = parallel_map(process_id, items, 2, processes=True)
    assert next(results) != os.getpid() and next(items) == 5
    results.close()


def test_a_store_too_large_for_the_disk_is_refused_before_decoding(files):
    class Vast(Counted):
        def __len__(self):
            return 10**15

    vast = Vast(files.paths)
    with pytest.raises(UserError, match="set FSL_CACHE to another disk"):
        open_store(vast, SMALL)
    assert vast.reads == 0
