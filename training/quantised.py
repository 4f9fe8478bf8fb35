"""Multiplies by a model's frozen weights in int8, forwards and backwards, to train faster on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn

BLOCK = 32


def hadamard() -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < BLOCK:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5)
    return matrix


ROTATION = hadamard()


def quantise(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Levels, and a scale for each row. The rotation spreads the few huge values, and keeps dot products."""
    turned = (rows.reshape(-1, BLOCK) @ ROTATION).view(-1, rows.shape[-1])
    scales = turned.abs().amax(1, keepdim=True).clamp_min(1e-30) / 127
    return (turned * scales.reciprocal()).round().to(torch.int8), scales


def multiply(rows: Tensor, levels: Tensor, scales: Tensor) -> Tensor:
    row_levels, row_scales = quantise(rows)
    product = torch._int_mm(row_levels, levels.T) * row_scales * scales.T
    return product.view(*rows.shape[:-1], -1)


class Product(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, rows: Tensor, *weights: Tensor) -> Tensor:
        context.save_for_backward(*weights[2:])
        return multiply(rows, *weights[:2])

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return multiply(gradients[0], *context.saved_tensors), None, None, None, None


class FrozenLinear(nn.Module):  # type: ignore[misc]
    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weights = (*quantise(weight), *quantise(weight.T))

    def forward(self, rows: Tensor) -> Any:
        return Product.apply(rows, *self.weights)


def quantise_frozen(model: nn.Module) -> None:
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Linear and child.bias is None and not child.weight.requires_grad:
                setattr(parent, name, FrozenLinear(child.weight.data))
