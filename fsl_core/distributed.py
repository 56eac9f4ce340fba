"""The processes that `torchrun` starts for one run. Alone, each function is trivial."""

import atexit
import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed as dist, nn

T = TypeVar("T")
MAX_WAIT = timedelta(days=7)
"""For the leader to decode a data set or to get a stage's lock. `torchrun` notices a death."""


def is_launched() -> bool:
    """Whether there are other processes, joined yet or not.

    A cluster's shell may set `WORLD_SIZE` alone. With no address there is nobody to meet.
    """
    has_address = all(name in os.environ for name in ("RANK", "MASTER_ADDR", "MASTER_PORT"))
    return has_address and int(os.environ.get("WORLD_SIZE") or 1) > 1


def local_rank() -> int:
    """This process's number among those on its machine, which is also its GPU's."""
    return int(os.environ.get("LOCAL_RANK", 0))


def join(on_gpu: bool) -> None:
    """Connect to the other processes, if there are any. Python objects always go by gloo."""
    if is_launched() and not _joined():
        if on_gpu:
            torch.cuda.set_device(local_rank())
        has_nccl = on_gpu and dist.is_nccl_available()  # Windows has none
        dist.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo", timeout=MAX_WAIT)
        atexit.register(dist.destroy_process_group)


def size() -> int:
    return dist.get_world_size() if _joined() else 1


def rank() -> int:
    return dist.get_rank() if _joined() else 0


def is_leader() -> bool:
    """Only the leader reads and writes a run's folder, so machines need no shared disk."""
    return rank() == 0


def owns(index: int, count: int) -> bool:
    """Whether item `index` of `count` is this process's. Shares are consecutive, in rank order."""
    return index * size() // count == rank()


def from_leader(find: Callable[[], T]) -> T:
    """Call `find` in the leader alone, and give every process its result."""
    if size() == 1:
        return find()
    box: list[Any] = [find() if is_leader() else None]
    dist.broadcast_object_list(box)
    result: T = box[0]
    return result


def gather(value: T) -> list[T]:
    """Every process's value, in rank order."""
    if size() == 1:
        return [value]
    values = [value] * size()
    dist.all_gather_object(values, value)
    return values


def concatenate(share: Tensor) -> Tensor:
    """Every process's rows, in rank order. A process may have none. Several give a CPU tensor."""
    if size() == 1:
        return share
    return torch.cat([rows for rows in gather(share.cpu().clone()) if len(rows)])


def anyone(condition: bool) -> bool:
    """Whether `condition` holds in any process. It doesn't wait for a GPU."""
    if size() == 1:
        return condition
    count = torch.tensor(int(condition))
    dist.all_reduce(count)
    return bool(count)


def share_gradients(module: nn.Module) -> nn.Module:
    """Wrap a module, whose loss may leave parameters unused, so that processes train it as one."""
    # Buffers that aren't stored, such as a LoRA's base model, needn't be sent at every step.
    constant = dict(module.named_buffers()).keys() - module.state_dict().keys()
    vars(module)["_ddp_params_and_buffers_to_ignore"] = constant
    return nn.parallel.DistributedDataParallel(module, find_unused_parameters=True)


def share_buffers(module: nn.Module) -> None:
    """Give every process the leader's batch-norm statistics."""
    for buffer in module.buffers() if size() > 1 else ():
        dist.broadcast(buffer, 0)


def _joined() -> bool:
    return dist.is_available() and dist.is_initialized()
