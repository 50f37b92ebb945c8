"""A quick estimate of DualVAE's values, from which shortlists are drawn.

An item's aspects have similar latents, so their mean stands for all of them, in eight bits a
number. The items of a block share their top aspect, and meet one blend of the user's latents.
"""

from dataclasses import dataclass

import numpy as np
from numba import boolean, float32, int8, int32
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Indices, Mask
from dualvae_model.compiled import CUBE, FLOATS, INDICES, MATRIX, kernel, readonly
from dualvae_model.selection import flagged

BLOCK = 256
# Their product is under 2**15, so by Cauchy-Schwarz a dot product fits in sixteen bits.
ITEM_SCALE, USER_SCALE = 200, 140
# A float's bits, read as an integer, are close to a linear function of its logarithm.
_BITS_AT_ONE, _BITS_PER_NAT = 127 << 23, (1 << 23) / np.log(2)


@dataclass(frozen=True)
class Sketch:
    """The items in blocks of similar ones."""

    items: Indices  # (blocks, block length), padded with -1.
    groups: Indices  # Each block's top aspect.
    codes: NDArray[np.int8]  # (blocks, width, block length)
    weights: Floats  # (blocks, aspects, block length)
    centres: Floats  # (blocks, width), of unit length.
    peaks: Floats  # (blocks, aspects): the largest weights.
    affinities: Floats  # (top aspects, aspects): the sum of each group's weights.
    probes: int  # In how many blocks the first places of a plain list are sought.


@kernel(MATRIX, MATRIX, FLOATS)
def queries_for(affinities: Floats, vectors: Floats, gates: Floats) -> Floats:
    """For the items of each top aspect, the user's latents as those items weigh them."""
    queries = np.zeros((len(affinities), vectors.shape[1]), np.float32)
    for group, affinity in enumerate(affinities):
        weights = affinity * gates + np.float32(1e-30)
        for aspect, weight in enumerate(weights / weights.sum()):
            for index in range(vectors.shape[1]):
                queries[group, index] += weight * vectors[aspect, index]
    return queries


@kernel(MATRIX, MATRIX, INDICES, MATRIX, FLOATS)
def block_estimates(
    centres: Floats, peaks: Floats, groups: Indices, queries: Floats, gates: Floats
) -> Floats:
    """For each block, the log rate of an item at its centre that had its largest weights."""
    found = np.empty(len(centres), np.float32)
    for block, group in enumerate(groups):
        dot, peak = np.float32(0), np.float32(1e-30)
        for index in range(centres.shape[1]):
            dot += centres[block, index] * queries[group, index]
        for aspect, gate in enumerate(gates):
            peak += gate * peaks[block, aspect]
        found[block] = dot + np.log(peak)
    return found


@kernel(readonly(int8, 3), CUBE, INDICES, INDICES, MATRIX, FLOATS, float32)
def latent_estimates(
    codes: NDArray[np.int8],
    weights: Floats,
    groups: Indices,
    blocks: Indices,
    queries: Floats,
    gates: Floats,
    power: float,
) -> Floats:
    """Roughly the values of `DualVae.score`, as (blocks, BLOCK).

    Every inner loop runs along a block of items, so that it compiles to vector instructions.
    """
    step = np.float32(np.sqrt((queries * queries).sum(axis=1).max()) / USER_SCALE + 1e-20)
    rounded = np.zeros((len(queries), codes.shape[1]), np.int16)
    for group, index in np.ndindex(queries.shape):
        rounded[group, index] = np.rint(queries[group, index] / step)
    bits_per_dot = np.float32(_BITS_PER_NAT * step / ITEM_SCALE * power)
    offset, largest = np.float32(_BITS_AT_ONE * (1 - power)), np.float32(1.9 * _BITS_AT_ONE)
    dots, gated = np.empty(BLOCK, np.int16), np.empty(BLOCK, np.float32)
    gated_bits, bits = gated.view(np.int32), np.empty((len(blocks), BLOCK), np.int32)
    for row, block in enumerate(blocks):
        query, rows, result = rounded[groups[block]], codes[block].reshape(-1), bits[row]
        for j in range(BLOCK):
            dots[j], gated[j] = 0, 1e-30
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
            gate, line = gates[aspect], weights[block, aspect]
            for j in range(BLOCK):
                gated[j] += gate * line[j]
        for j in range(BLOCK):
            exponent = (
                offset + power * np.float32(gated_bits[j]) + bits_per_dot * np.float32(dots[j])
            )
            result[j] = np.int32(min(max(exponent, np.float32(0)), largest))
    return bits.view(np.float32)


@kernel(float32[:, ::1], float32, FLOATS, readonly(int32, 2), INDICES, readonly(boolean))
def add_other_terms(
    estimates: Floats, factor: float, totals: Floats, items: Indices, blocks: Indices, wanted: Mask
) -> None:
    """Turn DualVAE's estimates into those of scores, with zero for padding and unwanted items."""
    for row, block in enumerate(blocks):
        line, members = estimates[row], items[block]
        for j in range(BLOCK):
            item = np.uint32(max(members[j], 0))
            score = factor * line[j] + totals[item]
            line[j] = score * np.float32(wanted[item] & (members[j] >= 0))


@kernel(float32[:, ::1], CUBE, INDICES, FLOATS, FLOATS)
def apply_boost(
    estimates: Floats, weights: Floats, blocks: Indices, gates: Floats, boost: Floats
) -> None:
    """The aspects' shares of each score are guessed from the gates alone."""
    total, boosted = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    for row, block in enumerate(blocks):
        total[:], boosted[:] = 1e-30, 0
        for aspect in range(len(gates)):
            gate, factor, line = gates[aspect], boost[aspect], weights[block, aspect]
            for j in range(BLOCK):
                total[j] += gate * line[j]
                boosted[j] += factor * gate * line[j]
        for j in range(BLOCK):
            estimates[row, j] *= boosted[j] / total[j]


@kernel(readonly(int32, 2), INDICES, INDICES, INDICES, readonly(boolean))
def items_at(
    items: Indices, blocks: Indices, places: Indices, extra: Indices, eligible: Mask
) -> Indices:
    """In order, the items at these places of the scanned blocks, and the eligible extra ones."""
    flags = np.zeros(len(eligible) // 8 * 8 + 8, np.uint8)
    for place in places:
        flags[items[blocks[place // BLOCK], place % BLOCK]] = 1
    for item in extra:
        flags[item] = eligible[item]
    return flagged(flags)
