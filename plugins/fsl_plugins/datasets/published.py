"""Where the public files are, with their MD5 sums. Each split list is pinned to a commit."""

from fsl_core.data import Download

GITHUB = "https://raw.githubusercontent.com"
PROTONETS = f"{GITHUB}/jakesnell/prototypical-networks/c9bb4d258267c11cb6e23f0a19242d24ca98ad8a"
FEW_SHOT_SSL = f"{GITHUB}/renmengye/few-shot-ssl-public/4ce8726c036ae2811050e9571e8d2b4b46b2acac"
TORCHMETA = f"{GITHUB}/tristandeleu/pytorch-meta/d55d89ebd47f340180267106bde3e4b723f23762"


def _files(folder: str, suffix: str, **md5s: str) -> dict[str, Download]:
    return {name: Download(f"{folder}/{name}{suffix}", md5) for name, md5 in md5s.items()}


CIFAR_100 = Download(
    "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz", "eb9058c3a382ffc7106e4002c42a8d85"
)
OMNIGLOT = _files(
    f"{GITHUB}/brendenlake/omniglot/master/python",
    ".zip",
    images_background="68d2efa1b9178cc56df9314c21c6e718",
    images_evaluation="6b91aef0f799c5bb55b94e3f2daec811",
)
LISTS = {
    "cifar-fs": _files(
        f"{TORCHMETA}/torchmeta/datasets/assets/cifar100/cifar-fs",
        ".json",
        train="aa6ebf5d578b10e8867ea2421c3aeee5",
        val="c6b45a88282371b18abc1b9b12eaf451",
        test="7e0f0cae4d694501fce2c2d45ac5241d",
    ),
    "fc100": _files(
        f"{TORCHMETA}/torchmeta/datasets/assets/cifar100/fc100",
        ".json",
        train="cff7b36872f9d98a3c159d8d99af9390",
        val="0f9ea094a26d95ed9feed3305bf294a4",
        test="7df7c2f8fe3f3c2abdc90e6c53636b22",
    ),
    "mini-imagenet": _files(
        f"{PROTONETS}/data/miniImagenet/splits/ravi",
        ".csv",
        train="9525e1538f67719f18f1936bf8d0782d",
        val="ce315ce99b41fbf84fa6acd69315d918",
        test="5b89df877c6cbe5d291e43118a2a9591",
    ),
    "omniglot": _files(
        f"{PROTONETS}/data/omniglot/splits/vinyals",
        ".txt",
        train="433d1fcc2b20dcee2983ceb524586f7f",
        val="78c535fa427b12b6596908376a0b3f34",
        test="43534e6d5f9e74acbb7de1b4874abad8",
    ),
    "tiered-imagenet": _files(
        f"{FEW_SHOT_SSL}/fewshot/data/tiered_imagenet_split",
        ".csv",
        train="d31866264a7d9e25735ddcc19b25a256",
        val="0264f187700d234a93329634cec0cdc8",
        test="c3dce8918768c997e1d00ba588079d3d",
    ),
}
