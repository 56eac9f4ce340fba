"""The same work with easyfsl, and with plain float32 PyTorch and a DataLoader."""

from pathlib import Path

import timm
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset, Sampler
from torchvision import transforms
from torchvision.datasets import ImageFolder
from work import seconds

WORKERS = 0 if torch.get_num_threads() <= 2 else 8
"""On two cores, workers only take time from the network."""
WARM_UP = 3


class Folders(ImageFolder):
    def __init__(self, root: Path, *augment: object) -> None:
        normalise = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
        super().__init__(root, transforms.Compose([*augment, transforms.ToTensor(), normalise]))

    def get_labels(self) -> list[int]:
        return self.targets


def conv4() -> nn.Module:
    """As it is usually written."""
    layers: list[nn.Module] = []
    for inputs in (3, 64, 64, 64):
        layers += (
            nn.Conv2d(inputs, 64, 3, padding=1),
            nn.BatchNorm2d(64),
            nn.ReLU(),
            nn.MaxPool2d(2),
        )
    return nn.Sequential(*layers, nn.Flatten())


def episodes(data: Dataset, ways: int, queries: int, tasks: int, workers: int) -> DataLoader:
    from easyfsl.samplers import TaskSampler

    Sampler.__init__ = lambda self, data_source=None: None  # easyfsl passes what torch has dropped
    sampler = TaskSampler(data, ways, 1, queries, tasks)
    return DataLoader(
        data, batch_sampler=sampler, collate_fn=sampler.episodic_collate_fn, num_workers=workers
    )


def easyfsl_from_images(root: Path, tasks: int) -> float:
    from easyfsl.methods import PrototypicalNetworks
    from easyfsl.utils import evaluate

    loader = episodes(Folders(root), 5, 15, tasks, WORKERS)
    return seconds(lambda: evaluate(PrototypicalNetworks(conv4()), loader, "cpu", use_tqdm=False))


def easyfsl_from_features(features: torch.Tensor, labels: list[int], tasks: int) -> float:
    from easyfsl.datasets import FeaturesDataset
    from easyfsl.methods import PrototypicalNetworks
    from easyfsl.utils import evaluate

    loader = episodes(
        FeaturesDataset(labels, features, sorted(map(str, set(labels)))), 5, 15, tasks, 0
    )
    return seconds(lambda: evaluate(PrototypicalNetworks(), loader, "cpu", use_tqdm=False))


def episodic_training(root: Path, ways: int, queries: int, steps: int, easyfsl: bool) -> float:
    """Seconds a step. The plain loop shares easyfsl's sampler, and embeds an episode at once."""
    from easyfsl.methods import PrototypicalNetworks

    model = PrototypicalNetworks(conv4())
    optimizer = torch.optim.Adam(model.parameters())

    def train(count: int) -> None:
        for shots, shot_labels, query, labels, _ in episodes(data, ways, queries, count, WORKERS):
            if easyfsl:
                model.process_support_set(shots, shot_labels)
                scores = model(query)
            else:
                features = model.backbone(torch.cat([shots, query]))
                scores = -torch.cdist(features[ways:], features[:ways])
            optimizer.zero_grad()
            F.cross_entropy(scores, labels).backward()
            optimizer.step()

    data = Folders(root)
    train(WARM_UP)
    return seconds(lambda: train(steps)) / steps


def plain_pretraining(root: Path, batch: int, steps: int, device: torch.device) -> float:
    """Images a second."""
    crop, flip = transforms.RandomCrop(84, 8), transforms.RandomHorizontalFlip()
    data = Folders(root, crop, flip, transforms.ColorJitter(0.4, 0.4, 0.4))
    sampler = torch.utils.data.RandomSampler(data, True, batch * (WARM_UP + steps))
    batches = iter(DataLoader(data, batch, sampler=sampler, num_workers=WORKERS))
    model = timm.create_model("resnet12", num_classes=64).to(device)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9)

    def train(count: int) -> None:
        for _, (images, labels) in zip(range(count), batches, strict=False):
            optimizer.zero_grad()
            F.cross_entropy(model(images.to(device)), labels.to(device)).backward()
            optimizer.step()

    train(WARM_UP)
    return batch * steps / seconds(lambda: train(steps))
