"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each weight matrix's gradients.

Neighbouring taps and modes are almost the same signal, which stalls plain Adam. The rotation
whitens them.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

MOMENTUM, MEMORY = 0.9, 0.99
REFRESH = 25  # steps between eigendecompositions
WIDE = 49  # columns; a wider matrix sums more steps into each unit, so it takes smaller ones
TINY = 1e-12


class Soap:
    def __init__(self, parameters: Iterable[nn.Parameter]) -> None:
        self._matrices = [_Matrix(parameter) for parameter in parameters]
        self.steps = 0

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Follow the gradients and clear them."""
        self.steps += 1
        unbiased = math.sqrt(1 - MEMORY**self.steps) / (1 - MOMENTUM**self.steps)
        refresh = self.steps <= 3 or self.steps % REFRESH == 0
        for matrix in self._matrices:
            matrix.parameter.sub_(matrix.direction(refresh), alpha=rate * unbiased * matrix.share)
            matrix.parameter.grad = None


class _Matrix:
    def __init__(self, parameter: nn.Parameter) -> None:
        self.parameter = parameter
        self.momentum = torch.zeros_like(torch.atleast_2d(parameter))
        self.power = torch.zeros_like(self.momentum)  # of the gradient, in the eigenbasis
        rows, columns = self.momentum.shape
        self.row_products = torch.zeros(rows, rows)
        self.column_products = torch.zeros(columns, columns)
        self.left, self.right = torch.eye(rows), torch.eye(columns)
        self.share = math.sqrt(min(WIDE / columns, 1))

    def direction(self, refresh: bool) -> Tensor:
        assert self.parameter.grad is not None
        gradient = self.parameter.grad.view_as(self.momentum)
        self.row_products.addmm_(gradient, gradient.T, beta=MEMORY)
        self.column_products.addmm_(gradient.T, gradient, beta=MEMORY)
        if refresh:
            left, right = _eigenvectors(self.row_products), _eigenvectors(self.column_products)
            turn_left, turn_right = left.T @ self.left, self.right.T @ right
            self.power = turn_left.square() @ self.power @ turn_right.square()
            self.left, self.right = left, right
        self.momentum.lerp_(gradient, 1 - MOMENTUM)
        self.power.lerp_((self.left.T @ gradient @ self.right).square(), 1 - MEMORY)
        rotated = self.left.T @ self.momentum @ self.right / (self.power.sqrt() + TINY)
        return (self.left @ rotated @ self.right.T).view_as(self.parameter)


def _eigenvectors(products: Tensor) -> Tensor:
    # A ridge keeps the solver converging where gradients are exactly zero.
    ridged = products / (products.trace() + TINY) + 1e-9 * torch.eye(len(products))
    vectors: Tensor = torch.linalg.eigh(ridged).eigenvectors
    return vectors
