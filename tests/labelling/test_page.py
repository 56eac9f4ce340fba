"""`fsl label` as a user meets it: in a process of its own, and in Chromium."""

import csv
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from shapes import FLAGS, SHAPES, write_shapes

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
OFFLINE = "--disable-quic --disable-background-networking --disable-component-update --disable-sync"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def served():
    write_shapes("inbox", 4, SHAPES[:3])
    command = [sys.executable, "-m", "fsl_core", "label", "inbox", "--out", "out", "--port", "0"]
    with subprocess.Popen([*command, *map(str, FLAGS)], stdout=subprocess.PIPE, text=True) as fsl:
        try:
            yield fsl, re.search(r"http://127.0.0.1:\d+/", fsl.stdout.readline())[0]
        finally:
            fsl.kill()


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium isn't on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=OFFLINE.split())
        yield browser.new_page()
        browser.close()


def saved():
    with Path("out/labels.csv").open(newline="", encoding="utf-8") as file:
        return {row["path"].removeprefix("../inbox/"): row["label"] for row in csv.DictReader(file)}


@pytest.mark.slow
def test_a_folder_is_labelled_by_keys_and_clicks_and_a_kill_loses_nothing(page, served):
    (fsl, address), problems, requests, expected = served, [], [], {}
    photos = {path: path.read_bytes() for path in Path("inbox").rglob("*.*")}
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)

    def press(*keys, label=None):
        """Act on the photo that is shown, and wait for the next."""
        name = page.get_attribute("#photo[src]", "alt")
        for key in keys:
            (page.keyboard.press if key == "Enter" else page.keyboard.type)(key)
        expect(page.locator("#photo")).not_to_have_attribute("alt", name)
        expected.update({name: label} if label else {})
        return name

    press("n", MARKUP, "Enter", label=MARKUP)
    press("n", "second class", "Enter", label="second class")
    expect(page.locator(".class .name")).to_have_text([MARKUP, "second class"])
    expect(page.locator(".guess")).to_have_count(2)
    expect(page.locator(".guess").first).to_be_in_viewport(ratio=1)
    page.wait_for_timeout(300)  # until then, the guess may still change
    press("Enter", label=page.text_content(".guess .name"))
    skipped = press("s")
    page.keyboard.press("z")
    expect(page.locator("#photo")).to_have_attribute("alt", skipped)
    press("2", label="second class")
    assert saved() == expected

    page.keyboard.press("g")
    page.reload()
    tiles = page.locator("#tiles .tile")
    expect(tiles).to_have_count(8)
    expected |= dict(tile.get_attribute("title").split(": ") for tile in tiles.all())
    expected[tiles.first.get_attribute("title").split(": ")[0]] = MARKUP
    page.wait_for_timeout(300)  # nor can a grid be confirmed sooner
    tiles.first.click()
    page.keyboard.press("Enter")  # which confirms nothing while some are selected
    page.locator(".class").first.click()
    expect(tiles).to_have_count(7)
    page.keyboard.press("Enter")
    expect(page.locator("#empty")).to_have_text("Every photo is labelled or skipped.")
    expect(page.locator("#recall")).to_contain_text("%")

    fsl.kill()
    page.keyboard.press("z")
    expect(page.locator("#message")).to_contain_text("Not saved")
    assert saved() == expected and len(expected) == 12
    assert photos == {path: path.read_bytes() for path in Path("inbox").rglob("*.*")}
    assert not problems and all(
        url.startswith(address) and url != f"{address}x" for url in requests
    )
