import io
import tarfile
import zipfile
from pathlib import Path

import pytest

from fsl_core import UserError
from fsl_core.data.io import archives
from fsl_core.data.io.archives import unpacked


def pack(name, files):
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, content in files.items():
                archive.writestr(member, content)
    else:
        with tarfile.open(name, "w:gz") as archive:
            for member, content in files.items():
                info = tarfile.TarInfo(member)
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
    return Path(name).resolve()


@pytest.fixture(params=["a.zip", "a.tar.gz"])
def name(request, monkeypatch):
    monkeypatch.setenv("FSL_CACHE", "cache")
    return request.param


def test_files_come_out_whichever_slash_they_have(name):
    folder = unpacked(pack(name, {"top/é/1.txt": b"one", "top\\2.txt": b"two"}))
    assert (folder / "top/é/1.txt").read_bytes() + (folder / "top/2.txt").read_bytes() == b"onetwo"


@pytest.mark.parametrize("member", ["../out", "a/../../out", "..\\out", "{here}/out", "C:/out"])
def test_nothing_is_written_outside_the_folder(name, member, tmp_path):
    with pytest.raises(UserError, match="outside its folder"):
        unpacked(pack(name, {member.format(here=tmp_path): b"x"}))
    assert not list(tmp_path.rglob("out"))


def test_a_link_is_refused(tmp_path):
    link = tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
    with tarfile.open("a.tar", "w") as archive:
        archive.addfile(link)
    with pytest.raises(UserError, match="link is a link"):
        unpacked(Path("a.tar"))


def test_expansion_is_limited(name, monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 1000)
    with pytest.raises(UserError, match="expands to over 100 times"):
        unpacked(pack(name, {"zeros": bytes(1 << 20)}))
    assert not list(Path("cache").rglob("zeros"))


def test_a_web_page_or_a_cut_archive_is_called_that(name):
    whole = pack(name, {"a": bytes(range(256)) * 9}).read_bytes()
    Path(name).write_bytes(whole[: len(whole) // 2])
    with pytest.raises(UserError, match=f"{name}: it is damaged or cut short"):
        unpacked(Path(name))
    Path(name).write_text("\n<html><body>Quota exceeded</body></html>")
    with pytest.raises(UserError, match=f"{name}: this is a web page, not the data"):
        unpacked(Path(name))
