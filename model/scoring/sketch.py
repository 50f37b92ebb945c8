"""A quick estimate of every item's score, from which shortlists are drawn.

An item's aspects have similar latents, so their mean stands for all of them, in eight bits a
number. Items are grouped by their top aspect, and each group meets one blend of the user's latents.
"""

import numba
import numpy as np
from numba import float32, int8, int32
from numpy.typing import NDArray

from model.scoring.arrays import Floats, Indices
from model.scoring.kernels import readonly

BLOCK = 256
# Their product is under 2**15, so by Cauchy-Schwarz a dot product fits in sixteen bits.
ITEM_SCALE, USER_SCALE = 200, 140
# A float's bits, read as an integer, are close to a linear function of its logarithm.
_BITS_AT_ONE, _BITS_PER_NAT = 127 << 23, (1 << 23) / np.log(2)


class Sketch:
    def __init__(self, latents: Floats, probabilities: Floats, item_weights: Floats) -> None:
        count, aspects, width = latents.shape
        tops = probabilities.argmax(axis=1)
        groups = [np.flatnonzero(tops == aspect) for aspect in range(aspects)]
        padded = [np.append(group, np.full(-len(group) % BLOCK, count)) for group in groups]
        self.items = np.concatenate(padded).astype(np.int32).reshape(-1, BLOCK)
        self.groups = tops[self.items[:, 0]].astype(np.int32)
        self.affinities = np.stack([item_weights[group].sum(axis=0) + 1e-20 for group in groups])
        means = (probabilities[:, None] @ latents)[:, 0] * ITEM_SCALE
        codes = np.pad(means.round().clip(-127, 127).astype(np.int8), [(0, 1), (0, -width % 8)])
        self.codes = np.ascontiguousarray(codes[self.items].mT)
        self.weights = np.ascontiguousarray(np.pad(item_weights, [(0, 1), (0, 0)])[self.items].mT)
        self.count = count

    def latents(self, vectors: Floats, gates: Floats, boost: Floats | None, power: float) -> Floats:
        """An estimate of what `kernels.latent_parts` adds up to, for every item."""
        boosted = gates if boost is None else gates * boost
        blends = self.affinities * (boosted + 1e-6 * gates)
        queries = blends @ vectors / blends.sum(axis=1, keepdims=True)
        estimates = np.empty(self.count + 1, np.float32)
        arrays = (self.codes, self.weights, self.items, self.groups)
        _scan(*arrays, queries, gates, boosted, power, estimates)
        return estimates[:-1]


@numba.njit(
    (
        readonly(int8, 3),
        readonly(float32, 3),
        readonly(int32, 2),
        readonly(int32),
        readonly(float32, 2),
        readonly(float32),
        readonly(float32),
        float32,
        float32[::1],
    ),
    cache=True,
    nogil=True,
    fastmath=True,
    error_model="numpy",
)
def _scan(
    codes: NDArray[np.int8],
    weights: Floats,
    items: Indices,
    groups: Indices,
    queries: Floats,
    gates: Floats,
    boosted: Floats,
    power: float,
    estimates: Floats,
) -> None:
    """Every inner loop runs along a block of items, so that it compiles to vector instructions."""
    step = np.float32(np.sqrt((queries * queries).sum(axis=1).max()) / USER_SCALE + 1e-20)
    rounded = np.zeros((len(queries), codes.shape[1]), np.int16)
    for group, index in np.ndindex(queries.shape):
        rounded[group, index] = np.rint(queries[group, index] / step)
    bits_per_dot = np.float32(_BITS_PER_NAT * step / ITEM_SCALE * power)
    offset, largest = np.float32(_BITS_AT_ONE * (1 - power)), np.float32(1.9 * _BITS_AT_ONE)
    dots, bits = np.empty(BLOCK, np.int16), np.empty(BLOCK, np.int32)
    plain, scaled = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    plain_bits, rates = plain.view(np.int32), bits.view(np.float32)
    for block in range(len(codes)):
        query, rows = rounded[groups[block]], codes[block].reshape(-1)
        for j in range(BLOCK):
            dots[j], plain[j], scaled[j] = 0, 1e-30, 0
        for first in range(0, len(query), 8):
            part = rows[first * BLOCK :]
            a, b, c, d = query[first], query[first + 1], query[first + 2], query[first + 3]
            e, f, g, h = query[first + 4], query[first + 5], query[first + 6], query[first + 7]
            for j in range(BLOCK):
                dots[j] += (
                    a * part[j]
                    + b * part[j + BLOCK]
                    + c * part[j + 2 * BLOCK]
                    + d * part[j + 3 * BLOCK]
                    + e * part[j + 4 * BLOCK]
                    + f * part[j + 5 * BLOCK]
                    + g * part[j + 6 * BLOCK]
                    + h * part[j + 7 * BLOCK]
                )
        for aspect in range(len(gates)):
            gate, boosted_gate, line = gates[aspect], boosted[aspect], weights[block, aspect]
            for j in range(BLOCK):
                plain[j] += gate * line[j]
                scaled[j] += boosted_gate * line[j]
        for j in range(BLOCK):
            exponent = (
                offset + power * np.float32(plain_bits[j]) + bits_per_dot * np.float32(dots[j])
            )
            bits[j] = np.int32(min(max(exponent, np.float32(0)), largest))
        for j in range(BLOCK):
            scaled[j] *= rates[j] / plain[j]
        for j in range(BLOCK):
            estimates[np.uint32(items[block, j])] = scaled[j]
