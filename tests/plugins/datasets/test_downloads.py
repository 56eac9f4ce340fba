"""Omniglot and CIFAR-100 in their layouts, and downloads from a server on this computer."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

from fsl_core import UserError
from fsl_core.data.io import download
from fsl_core.data.io.download import Download
from fsl_plugins.datasets import published

SPLITS = ("train", "val", "test")
CONTENT = bytes(range(256)) * 4


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, content = self.server, self.server.files.get(self.path)
        start = int(self.headers["Range"][6:-1]) if server.ranges else 0
        server.starts.append(start)
        if server.refusals:
            return self.send_error(server.refusals.pop(0))
        if content is None or start >= len(content):
            return self.send_error(404 if content is None else 416)
        self.send_response(206 if server.ranges else 200)
        self.send_header("Content-Length", len(content) - start)
        self.end_headers()
        self.wfile.write(content[start:][: server.breaks_after])

    def log_message(self, *arguments):
        pass


class Server(HTTPServer):
    ranges, breaks_after = True, None

    def offer(self, content):
        path = f"/{len(self.files)}"
        self.files[path] = content
        url = f"http://127.0.0.1:{self.server_port}{path}"
        return Download(url, hashlib.md5(content).hexdigest())


@pytest.fixture
def server(monkeypatch):
    """Downloads are allowed, and no real address is left to download from."""
    monkeypatch.delenv("FSL_OFFLINE")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for table in ("CIFAR_100", "OMNIGLOT", "LISTS"):
        monkeypatch.setattr(published, table, {})
    with Server(("127.0.0.1", 0), Handler) as server:
        server.files, server.starts, server.refusals = {}, [], []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_broken_download_goes_on_where_it_stopped(server):
    server.breaks_after = 400
    file = server.offer(CONTENT)
    assert file.to(Path("data/a")).read_bytes() == file.to(Path("data/a")).read_bytes() == CONTENT
    assert server.starts == [0, 400, 800] and list(Path("data").iterdir()) == [Path("data/a")]


@pytest.mark.parametrize(
    ("part", "ranges", "starts"),
    [(CONTENT[:9], True, [9]), (CONTENT, True, [1024]), (b"bad", True, [3, 0]), (b"x", False, [0])],
    ids=["resumed", "complete", "damaged", "no ranges"],
)
def test_a_part_from_an_earlier_attempt(server, part, ranges, starts):
    server.ranges = ranges
    Path("a.part").write_bytes(part)
    assert server.offer(CONTENT).to(Path("a")).read_bytes() == CONTENT
    assert server.starts == starts


@pytest.mark.parametrize(
    ("sent", "cause"),
    [(b"other", "wrong checksum"), (b"<html>Sign in", "web page"), (None, "Not Found")],
)
def test_a_wrong_answer_is_not_kept(server, sent, cause):
    file = server.offer(CONTENT)
    server.files["/0"] = sent
    with pytest.raises(UserError, match=rf"{file.url}: .*{cause}.*put it in data as a\.zip"):
        file.to(Path("data/a.zip"))
    assert not list(Path("data").glob("*"))


def test_a_busy_server_is_asked_again_a_few_times(server, monkeypatch):
    monkeypatch.setattr(download, "RETRY_SECONDS", (0, 0))
    server.refusals = [429, 503]
    assert server.offer(CONTENT).to(Path("a")).read_bytes() == CONTENT
    server.refusals = [500] * 4
    with pytest.raises(UserError, match="Internal Server Error"):
        server.offer(CONTENT).to(Path("b"))
    assert server.refusals == [500]


def test_there_are_certificates_where_the_system_has_none(monkeypatch):
    monkeypatch.setattr(download.ssl.SSLContext, "load_default_certs", lambda *_: None)
    assert download._certificates.__wrapped__().get_ca_certs()


def test_an_unreachable_server_names_the_file_and_the_folder(server):
    file = server.offer(CONTENT)
    server.shutdown()
    server.server_close()
    with pytest.raises(UserError, match=r"refused.*put it in data as a\.zip"):
        file.to(Path("data/a.zip"))


def test_a_read_only_folder_leaves_the_file_in_the_cache(server, monkeypatch):
    monkeypatch.setattr(download, "_can_write", lambda folder: False)
    assert server.offer(CONTENT).to(Path("data/a")).read_bytes() == CONTENT
    assert not Path("data").exists()


@pytest.mark.parametrize(
    ("name", "file"), [("omniglot", "images_background.zip"), ("fc100", "cifar-100-python.tar.gz")]
)
def test_offline_the_message_names_the_file_and_the_folder(load, tmp_path, name, file):
    with pytest.raises(UserError, match=f"FSL_OFFLINE.*put it in {tmp_path}/data as {file}"):
        load(name)


def red(green, blue, side):
    """With a black corner, which shows any flip or turn."""
    pixels = np.full((side, side, 3), (255, green, blue), np.uint8)
    pixels[0, -1] = 0
    return pixels


def pixels(images):
    return images.read(np.arange(len(images)))


def packed(folder, kind):
    return Path(shutil.make_archive(folder, kind, base_dir=folder))


@pytest.mark.parametrize("layout", ["folders", "zips", "download"])
def test_omniglot(load, save, server, layout):
    parts = {"images_background": ["train", "val"], "images_evaluation": ["test"]}
    lists = {s: f"{s}/character01/rot000\r\n{s}/character01/rot090\r\n".encode() for s in SPLITS}
    for part, alphabets in parts.items():
        for alphabet in alphabets:
            save(f"{part}/{alphabet}/character01/1.png", red(SPLITS.index(alphabet), 0, 8))
        published.OMNIGLOT[part] = server.offer(packed(part, "zip").read_bytes())
        if layout != "download":
            Path("data").mkdir(exist_ok=True)
            shutil.move(part if layout == "folders" else f"{part}.zip", "data")
    published.LISTS["omniglot"] = {split: server.offer(lists[split]) for split in SPLITS}
    data = load("omniglot", holdout=(0, 0), rotations=True)
    assert len(server.starts) == (5 if layout == "download" else 3)
    for number, split in enumerate(SPLITS):
        assert np.array_equal(
            pixels(data[split]), [np.rot90(red(number, 0, 8), n) for n in range(4)]
        )
        assert data[split].classes[1] == f"{split}/character01/rot090"


@pytest.mark.parametrize("layout", ["folders", "flat", "unpacked", "archive", "download"])
def test_cifar(load, save, server, python2_pickle, layout):
    classes = ["apple", "bear", "bed"]
    for part, indices in {"train": [2, 0], "test": [1]}.items():
        entries = [(label, index) for index in indices for label in (2, 0, 1)]
        batch = {
            "data": np.stack([red(*entry, 32).transpose(2, 0, 1).ravel() for entry in entries]),
            "fine_labels": [label for label, _ in entries],
            "filenames": [f"{index}.png" for _, index in entries],
        }
        save(f"cifar-100-python/{part}", python2_pickle(batch))
        for label, index in entries if layout in ("folders", "flat") else ():
            folder = Path("data", part if layout == "folders" else "", classes[label])
            save(folder / f"{index}.png", red(label, index, 32))
    save("cifar-100-python/meta", python2_pickle({"fine_label_names": classes}))
    archive = packed("cifar-100-python", "gztar")
    published.CIFAR_100 = server.offer(archive.read_bytes())
    if layout in ("unpacked", "archive"):
        Path("data").mkdir()
        shutil.move(archive if layout == "archive" else "cifar-100-python", "data")
    groups = ["fruit", "carnivores", "furniture"]
    lists = {"cifar-fs": [*zip(groups, classes, strict=True)], "fc100": groups[::-1]}
    for name, items in lists.items():
        offers = (server.offer(json.dumps([item]).encode()) for item in items)
        published.LISTS[name] = dict(zip(SPLITS, offers, strict=True))
    for name, labels in {"cifar_fs": (0, 1, 2), "fc100": (2, 1, 0)}.items():
        data = load(name, size=32, holdout=(0, 0))
        for split, label in zip(SPLITS, labels, strict=True):
            assert data[split].classes == (classes[label],)
            assert np.array_equal(pixels(data[split]), [red(label, i, 32) for i in range(3)])
    assert len(server.starts) == (7 if layout == "download" else 6)


def test_mini_imagenets_lists_are_fetched_for_bare_images(load, save, server):
    rows = {s: f"filename,label\n{s}.jpg,{s}\n".encode() for s in SPLITS}
    published.LISTS["mini-imagenet"] = {split: server.offer(rows[split]) for split in SPLITS}
    for split in SPLITS:
        save(f"data/images/{split}.jpg", red(0, 0, 8))
    assert load("mini_imagenet", holdout=(0, 0))["val"].classes == ("val",)


@pytest.mark.parametrize("name", ["omniglot", "mini-imagenet", "tiered-imagenet"])
def test_the_checksums_are_those_of_the_published_lists(shared_data, name):
    for file in published.LISTS[name].values():
        content = (shared_data / "splits" / name / Path(file.url).name).read_bytes()
        assert hashlib.md5(content).hexdigest() == file.md5
