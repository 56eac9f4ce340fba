"""The residual attention block of CASTLE's journal version and of FEAT."""

from torch import Tensor, nn
from torch.nn import functional as F

ATTENTION_DROPOUT, OUTPUT_DROPOUT = 0.1, 0.5


class ResidualAttention(nn.Module):
    """x + O Σ_j softmax_j(Qx · Km_j / √D) Vm_j. O starts at 0, so the block starts as identity."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.query = nn.Linear(dim, dim, bias=False)
        self.key = nn.Linear(dim, dim, bias=False)
        self.value = nn.Linear(dim, dim, bias=False)
        self.output = nn.Linear(dim, dim, bias=False)
        nn.init.zeros_(self.output.weight)

    def forward(self, inputs: Tensor, memory: Tensor, allowed: Tensor | None = None) -> Tensor:
        """`inputs` [T,L,D] attend over `memory` [T,M,D] where `allowed` [T,L or 1,M]: [T,L,D]."""
        attended = F.scaled_dot_product_attention(
            self.query(inputs)[:, None],
            self.key(memory)[:, None],
            self.value(memory)[:, None],
            None if allowed is None else allowed[:, None],
            ATTENTION_DROPOUT if self.training else 0.0,
        )
        return inputs + F.dropout(self.output(attended[:, 0]), OUTPUT_DROPOUT, self.training)
