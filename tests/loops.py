"""Small pieces for writing equations out one vector at a time."""

import torch

from fsl_core import Batch, Support

SEEN, DIM = 6, 4


def scrambled(module):
    """Random parameters, so that none hides behind a start at 0 or 1."""
    for parameter in module.parameters():
        parameter.data = 0.5 * torch.randn_like(parameter) + (parameter.ndim < 2)
    return module


def episode(classes=((4, 1, 2), (0, 5, 1)), shots=2, seen_queries=0, shape=(DIM,)):
    """A training batch with two queries of each class, and some of any seen class."""
    classes = torch.tensor(classes)
    labels = torch.cat([classes, classes, torch.randint(SEEN, (len(classes), seen_queries))], 1)
    support = Support.of(torch.randn(*classes.shape, shots, *shape).double(), classes)
    return Batch("meta", support, torch.randn(*labels.shape, *shape).double(), labels)


def tasks(batch):
    """Each task's classes, shots [N,K,...], and (query, label) pairs."""
    for t, classes in enumerate(batch.support.classes.tolist()):
        queries = list(zip(batch.query[t], batch.labels[t].tolist(), strict=True))
        yield classes, batch.support.features[t], queries


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def unit(vector):
    return vector / vector.norm()


def cos(first, second):
    return unit(first) @ unit(second)


def softmax(scores):
    scores = list(scores)
    powers = [(score - max(scores)).exp() for score in scores]
    return [power / sum(powers) for power in powers]


def weighted(weights, vectors):
    return sum(weight * vector for weight, vector in zip(weights, vectors, strict=True))


def nll(scores, target):
    return torch.stack(list(scores)).logsumexp(0) - scores[target]


def attend(block, vector, memory):
    shares = softmax(block.query(vector) @ block.key(item) / DIM**0.5 for item in memory)
    return vector + block.output(weighted(shares, map(block.value, memory)))


def stacked(nested):
    return nested if torch.is_tensor(nested) else torch.stack([stacked(item) for item in nested])


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, stacked(expected), rtol=1e-6, atol=1e-6)
