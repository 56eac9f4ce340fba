"""Where the public files are, with their MD5 sums. Each split list is pinned to a commit."""

from fsl_core.data import Download

GITHUB = "https://raw.githubusercontent.com"
PROTONETS = f"{GITHUB}/jakesnell/prototypical-networks/c9bb4d258267c11cb6e23f0a19242d24ca98ad8a"
FEW_SHOT_SSL = f"{GITHUB}/renmengye/few-shot-ssl-public/4ce8726c036ae2811050e9571e8d2b4b46b2acac"
TORCHMETA = f"{GITHUB}/tristandeleu/pytorch-meta/d55d89ebd47f340180267106bde3e4b723f23762"
CEC = f"{GITHUB}/icoz69/CEC-CVPR2021/3a5d335f19349aa2e5fa75c88aa2c701b6e5513d"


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
INCREMENTAL = {
    name: _files(f"{CEC}/data/index_list/{name}", "", **md5s)
    for name, md5s in {
        "mini_imagenet": {
            "test.csv": "6cc86bc117a8a316c435bc83e0d2c391",
            "session_2.txt": "9bf7628345a95d21f7d6552d1d7c1722",
            "session_3.txt": "a91e488a822c1804c48830481a4c00ff",
            "session_4.txt": "fb3a7b718910edd02fad15fb3844b7bb",
            "session_5.txt": "03d934fac68008d4a1e585964060da79",
            "session_6.txt": "79bc7899dcbe9663d8c27030c0135bbb",
            "session_7.txt": "700c6f84b8f4cafc018bc2dcbf5db26a",
            "session_8.txt": "8937abce75cdd61cfb6da18be215d384",
            "session_9.txt": "733a3dc565520d9ef603fb089fe5dd3e",
        },
        "cub200": {
            "session_2.txt": "a98b80df621eb1a3114fd9bc16b44d4f",
            "session_3.txt": "52821385a670b31d83883ca47b9ba3c1",
            "session_4.txt": "d87eb42f990b2048124e86c8ad5a943a",
            "session_5.txt": "f54b3b52874292c96c9a04db33f722a0",
            "session_6.txt": "4a9bd104447b039089dbdd59e351abca",
            "session_7.txt": "2ffad2f15a57fa49d77c5086e40009ac",
            "session_8.txt": "732b3e911e89b8dc2090683df70ab36c",
            "session_9.txt": "b330d46dc3e845f4cc8a7464792ebc17",
            "session_10.txt": "759de44617a8dcff0dd2d4d9bc298d20",
            "session_11.txt": "49eb78f5c74629f1faa7381ae9c33c95",
        },
    }.items()
}
