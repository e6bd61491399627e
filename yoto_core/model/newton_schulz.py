"""Muon's Newton-Schulz iterations (Jordan et al. 2024), and what they cost.

An iteration multiplies a wide matrix X by a polynomial of its Gram matrix X X'. All those factors are symmetric and
commute, so the iterations can run on the small Gram matrix alone, and compute only one triangle of each product.
That loses about three digits, which float32 can spare and bf16 cannot.
"""

import math

import torch
from torch import Tensor

ITERATIONS = 5
_A, _B, _C = 3.4445, -4.7750, 2.0315
# A triangle is computed in at most this many bands, each of a multiple of so many rows.
_MOST_BANDS, _BAND_UNIT = 12, 32
# Below this short side, the calls for the bands cost more than they save.
_SHORTEST_FOR_BANDS = 128


def orthogonalized(matrices: Tensor, bf16: bool) -> Tensor:
    """For a stack of wide matrices."""
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    if not _uses_bands(x.shape[1], bf16, x.is_cpu):
        return _plainly(x.bfloat16() if bf16 else x).float()
    if _gram_side_pays(*x.shape[1:]):
        return _factor(x, ITERATIONS) @ x
    for _ in range(ITERATIONS):
        x = _factor(x, 1) @ x
    return x


def flops(short: int, long: int, bf16: bool, on_cpu: bool) -> int:
    """Of `orthogonalized`, for one matrix."""
    if not _uses_bands(short, bf16, on_cpu):
        return ITERATIONS * (4 * short**2 * long + 2 * short**3)
    triangle = sum((band.stop - band.start) * band.stop for band in _bands(short))
    gram_and_result = 2 * (triangle + short**2) * long
    if _gram_side_pays(short, long):
        return gram_and_result + 2 * short * (4 * (ITERATIONS - 1) * triangle + short**2)
    return ITERATIONS * (gram_and_result + 2 * short * triangle)


def _uses_bands(short: int, bf16: bool, on_cpu: bool) -> bool:
    """On a GPU the bands would triple the kernels that a step launches."""
    return on_cpu and short >= _SHORTEST_FOR_BANDS and not bf16


def _gram_side_pays(short: int, long: int) -> bool:
    """It takes three small products an iteration in place of two long ones."""
    return long > 1.2 * short


def _plainly(x: Tensor) -> Tensor:
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=_B, alpha=_C), x, beta=_A)
    return x


def _factor(x: Tensor, iterations: int) -> Tensor:
    """The square matrices by which these iterations multiply `x`."""
    gram = _symmetric_product(x, x.mT)
    factor = latest = _polynomial(gram)
    for iteration in range(2, iterations + 1):
        gram = _symmetric_product(_symmetric_product(latest, gram), latest)
        latest = _polynomial(gram)
        # By the last iteration rounding has grown, and mirroring that product would lose another digit.
        factor = latest @ factor if iteration == iterations else _symmetric_product(latest, factor)
    return factor


def _polynomial(gram: Tensor) -> Tensor:
    result = _symmetric_product(gram, gram).mul_(_C).add_(gram, alpha=_B)
    result.diagonal(dim1=1, dim2=2).add_(_A)
    return result


def _bands(size: int) -> list[slice]:
    rows = math.ceil(size / (_MOST_BANDS * _BAND_UNIT)) * _BAND_UNIT
    return [slice(start, min(start + rows, size)) for start in range(0, size, rows)]


def _symmetric_product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`, where that is known to be symmetric."""
    count, size, _ = left.shape
    product = left.new_empty(count, size, size)
    for band in _bands(size):
        rows = left[:, band] @ right[:, :, : band.stop]
        product[:, band, : band.stop] = rows
        product[:, : band.start, band] = rows[:, :, : band.start].mT
    return product
