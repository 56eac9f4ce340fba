"""MkDocs hooks: the README is the site's first page, and the API page lists the public names."""

from pathlib import Path

from mkdocs.structure.files import File

import fsl_core
import fsl_core.data

ROOT = Path(__file__).parents[1]
BESIDE_THE_MANUAL = ("notebooks/*.ipynb", "CHANGELOG.md", "CITATION.cff", "CONTRIBUTING.md")


def on_files(files, config):
    for path in (path for pattern in BESIDE_THE_MANUAL for path in ROOT.glob(pattern)):
        name = path.relative_to(ROOT).as_posix()
        files.append(File.generated(config, name, content=path.read_text("utf-8")))
    files.append(
        File.generated(config, "index.md", content=(ROOT / "README.md").read_text("utf-8"))
    )
    files.append(File.generated(config, "reference/api.md", content=api()))
    return files


def on_page_markdown(markdown, page, **_):
    """In the site, docs/ and the repository's root are one folder."""
    up = "../" * page.file.src_uri.count("/")
    return markdown.replace("](docs/", "](").replace(f"](../{up}", f"]({up}")


def api():
    """From the docstrings."""
    lines = [
        "# API reference",
        "Every public name. [Plugins](../plugins/writing.md#public-names) groups them by use. In "
        "shapes, T counts tasks, N ways, K shots, Q queries, S seen classes, B images and D "
        "features.",
    ]
    shown = "    options: {heading_level: 3, show_root_heading: true, show_root_full_path: false}"
    for module in (fsl_core, fsl_core.data):
        home = module.__name__
        lines += [f"## {module.__name__}", *(f"::: {home}.{n}\n{shown}" for n in module.__all__)]
    return "\n\n".join(
        [*lines, "## fsl_core.testing", f"::: fsl_core.testing.MethodContract\n{shown}"]
    )
