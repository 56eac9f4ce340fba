"""What fsl 0.1 left in the cache. It kept no ledger, so its entries are known by their form."""

import contextlib
import re
from pathlib import Path

from fsl_core.data.io import ledger
from fsl_core.files import cache_root

KEY = r"(?:\.partial-\d+-)?(?P<name>(?P<key>[0-9a-f]{16})%s)"
NAMES = {
    "archives": KEY % "",
    "downloads": r"(?P<name>(?P<key>[0-9a-f]{32})-.+)",
    "features": KEY % r"\.safetensors",
    "stores": KEY % "",
    "trunks": KEY % r"\.f16",
}


def upgrade_cache() -> None:
    """Enter what fsl 0.1 made in the cache in the ledger, so that it is shown and pruned."""
    for kind, pattern in NAMES.items():
        for path in (cache_root().absolute() / kind).glob("*"):
            with contextlib.suppress(OSError):
                if (found := re.fullmatch(pattern, path.name)) and _is_ours(path, found["key"]):
                    ledger.record(path.with_name(found["name"]))


def _is_ours(path: Path, key: str) -> bool:
    """A hash for a name isn't proof enough, as other programs name their files so too."""
    match path.parent.name:
        case _ if path.is_symlink():
            return False
        case "stores":
            return {each.name for each in path.iterdir()} == {"pixels.u8", "hashes.u64"}
        case "features":
            with path.open("rb") as file:
                header = file.read(256)
            return b'"fsl_crc32"' in header and b'"features"' in header
        case "trunks":
            return path.is_file()
        case _:
            return path.with_name(f"{key}.lock").is_file()
