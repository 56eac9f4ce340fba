"""Collecting many small results between large temporary tensors."""

import torch
from torch import Tensor


class TensorBuffer:
    """Like a list that is concatenated at the end, but in one block that doubles as it fills.

    Small tensors that outlive the large ones around them fragment the heap: thousands of chunks
    of tasks would hold on to gigabytes.
    """

    def __init__(self, expected: int = 1024) -> None:
        self._block, self._count, self._expected = torch.empty(0), 0, expected

    def append(self, rows: Tensor) -> None:
        end = self._count + len(rows)
        if end > len(self._block):
            kept = self.tensor()
            self._block = rows.new_empty(max(2 * self._count, end, self._expected), *rows.shape[1:])
            if self._count:
                self._block[: self._count] = kept
        self._block[self._count : end], self._count = rows, end

    def tensor(self) -> Tensor:
        return self._block[: self._count]
