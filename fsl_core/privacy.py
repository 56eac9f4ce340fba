"""Taking out of what is made for sharing all that tells of the user's machine or photos."""

import re
from collections.abc import Callable, Mapping
from pathlib import PurePath, PureWindowsPath
from typing import Any

_ROOT = r"(?<![\w:/\\.)\]])(?:[A-Za-z]:[/\\]|\\\\|~?/)"
_PHOTO = (
    r"\.(?:avif|bmp|dcm|dicom|gif|hei[cf]|j2k|jfif|jp[2efgx]|jpeg|p[gp]m|png|tiff?|webp)(?!\.?\w)"
)
ADDRESS = re.compile(
    r"\b(?!sqlite:|file:)([a-z][\w+.-]*://)(?:[^\s/?#]*@)?([^\s?#\"']*)(?:[?#][^\s\"']*)?", re.I
)
LOCAL_ADDRESS = re.compile(r"\b((?:sqlite|file):)/+(?:[^/\n\"']*/)*", re.I)
FOLDERS = re.compile(_ROOT + r"(?:[^/\\\n\"',;]*[^\s/\\\"',;][/\\])+")
EXAMPLES = re.compile(
    rf",? such as (?:{_ROOT}.*?(?=\. If |\.?$)|.*(?:{_PHOTO}|[/\\][^\s.,]+))", re.I
)
PHOTO = re.compile(rf"(?:{_ROOT}[^\n\"']*?|[^\s\"'=]+){_PHOTO}", re.I)


def shareable(value: Any) -> Any:
    """Make a copy of a value that is safe to publish.

    Absolute paths are cut to their last part, photos lose their names, and addresses lose their
    user, password and query.

    Args:
        value: Text, a path, or mappings and lists of those. Anything else is kept as it is.

    Returns:
        The value in the same shape.

    Example:
        >>> shareable({"root": "/home/ann/photos", "uri": "https://ann:pw@host/ml?token=1"})
        {'root': 'photos', 'uri': 'https://host/ml'}
    """
    return _map_text(_make_shareable, value)


def without_credentials(value: Any) -> Any:
    """Take the user, password and query out of every address in what `shareable` takes."""
    return _map_text(lambda text: ADDRESS.sub(r"\1\2", text), value)


def _make_shareable(text: str) -> str:
    text = LOCAL_ADDRESS.sub(r"\1", without_credentials(text))
    text = PHOTO.sub("(a photo)", EXAMPLES.sub("", text))
    return PureWindowsPath(text).name or text if re.match(_ROOT, text) else FOLDERS.sub("", text)


def _map_text(change: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _map_text(change, each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_map_text(change, each) for each in value]
    return change(str(value)) if isinstance(value, str | PurePath) else value
