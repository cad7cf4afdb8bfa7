"""sql/model/build/4_pairs.sql, compiled with Numba. test_engines.py checks that both give the same lists."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

type Array = NDArray[Any]


def _compile[Function: Callable[..., Any]](function: Function) -> Function:
    try:
        return cast(Function, njit(function, cache=True, nogil=True))
    except RuntimeError:  # No cache directory is writable, so each process compiles.
        return cast(Function, njit(function, nogil=True))


class Chunks(NamedTuple):
    """The rows of _chunks as columns, in sampling order. Chunk c holds products[starts[c] : starts[c + 1]]."""

    buyers: Array
    weights: Array
    first_indexes: Array
    last_indexes: Array
    starts: Array
    products: Array
    interest_starts: Array
    """Each chunk's offset in `interests`, or -1 if all its interests are 1."""
    interests: Array
    day_starts: Array
    """Each chunk's offset in `days`, or -1 if it has none."""
    days: Array


class Samples(NamedTuple):
    """Product n's sample is the slice starts[n] : starts[n + 1] of `chunks`, and of its 0-based `indexes` in them."""

    starts: Array
    chunks: Array
    indexes: Array


class Products(NamedTuple):
    """Arrays indexed by product number. The norms are squared."""

    norms: Array
    occurrences: Array
    list_lengths: Array


class Config(NamedTuple):
    pair_window: int
    min_shared: int
    asymmetry: float
    shrinkage: float
    shared_dislikes: bool
    is_next: bool


@_compile
def find_samples(chunks: Chunks, product_count: int, max_buyers: int) -> Samples:
    """Returns the first `max_buyers` chunks that contain each product number below `product_count`."""
    starts = np.zeros(product_count + 1, np.int64)
    for chunk in range(len(chunks.weights)):
        for index in range(chunks.first_indexes[chunk] - 1, chunks.last_indexes[chunk]):
            starts[chunks.products[chunks.starts[chunk] + index] + 1] += 1
    starts = np.cumsum(np.minimum(starts, max_buyers))

    samples = Samples(starts, np.empty(starts[-1], np.int32), np.empty(starts[-1], np.int32))
    cursors = starts.copy()
    for chunk in range(len(chunks.weights)):
        for index in range(chunks.first_indexes[chunk] - 1, chunks.last_indexes[chunk]):
            product = chunks.products[chunks.starts[chunk] + index]
            if cursors[product] < starts[product + 1]:
                samples.chunks[cursors[product]], samples.indexes[cursors[product]] = chunk, index
                cursors[product] += 1
    return samples


@_compile
def compute_lists(
    first: int, end: int, chunks: Chunks, samples: Samples, products: Products, config: Config
) -> tuple[Array, Array, Array, Array, Array]:
    """Computes the lists of the product numbers from `first` to `end`, exclusive.

    Returns the products that have a list, the lists' sizes, and the concatenated neighbours, scores and shared counts.
    """
    # A sparse accumulator: slots[neighbour] is 1 + its index in the four arrays below, or 0 if it has none yet.
    slots = np.zeros(len(products.norms), np.int32)
    neighbours, shared = np.empty(len(products.norms), np.int32), np.empty(len(products.norms), np.int32)
    dot_products, last_buyers = np.empty(len(products.norms), np.float64), np.empty(len(products.norms), np.int64)
    sizes, capacity = np.zeros(end - first, np.int32), np.minimum(products.list_lengths[first:end], 100).sum()
    pairs, pair_count = np.empty((capacity, 3), np.int32), 0

    for product in range(first, end):
        count, sampled_norm = 0, 0.0
        for sample_index in range(samples.starts[product], samples.starts[product + 1]):
            chunk, index = samples.chunks[sample_index], samples.indexes[sample_index]
            start, interest_start, buyer = chunks.starts[chunk], chunks.interest_starts[chunk], chunks.buyers[chunk]
            own_interest = chunks.interests[interest_start + index] if interest_start >= 0 else 1.0
            weight = chunks.weights[chunk] * own_interest
            sampled_norm += weight * own_interest

            window_start, window_end = _get_window(chunks, chunk, index, config)
            for other_index in range(window_start, window_end):
                if other_index == index:
                    continue
                neighbour = chunks.products[start + other_index]
                slot = slots[neighbour] - 1
                if slot < 0:
                    slot, count = count, count + 1
                    slots[neighbour], neighbours[slot], dot_products[slot], shared[slot] = count, neighbour, 0, 1
                elif last_buyers[slot] != buyer:
                    shared[slot] += 1
                last_buyers[slot] = buyer
                interest = chunks.interests[interest_start + other_index] if interest_start >= 0 else 1.0
                if interest > 0 or own_interest > 0 or config.shared_dislikes:
                    distance = 1 + other_index - window_start
                    dot_products[slot] += weight * interest / distance if config.is_next else weight * interest

        slots[neighbours[:count]] = 0
        if count:
            is_complete = samples.starts[product + 1] - samples.starts[product] == products.occurrences[product]
            top_pairs = _select_top_pairs(
                product, sampled_norm, is_complete, neighbours[:count], dot_products, shared, products, config
            )
            if pair_count + len(top_pairs) > len(pairs):
                pairs = np.concatenate((pairs, np.empty((pair_count + len(top_pairs), 3), np.int32)))
            pairs[pair_count : pair_count + len(top_pairs)] = top_pairs
            sizes[product - first], pair_count = len(top_pairs), pair_count + len(top_pairs)

    has_list, pairs = np.flatnonzero(sizes), pairs[:pair_count]
    return first + has_list, sizes[has_list], pairs[:, 0].copy(), pairs[:, 1].copy(), pairs[:, 2].copy()


@_compile
def _get_window(chunks: Chunks, chunk: int, index: int, config: Config) -> tuple[int, int]:
    """Returns the half-open range of indexes in `chunk` that pair with `index`."""
    end = min(index + config.pair_window + 1, chunks.starts[chunk + 1] - chunks.starts[chunk])
    if not config.is_next:
        return max(index - config.pair_window, 0), end
    days, next_index = chunks.day_starts[chunk], index + 1
    if days < 0 or chunks.days[days + index] == 0:
        return 0, 0
    while next_index < end and chunks.days[days + next_index] == chunks.days[days + index]:
        next_index += 1
    return next_index, min(next_index + 5, end)


@_compile
def _select_top_pairs(
    product: int,
    sampled_norm: float,
    is_complete: bool,
    neighbours: Array,
    dot_products: Array,
    shared: Array,
    products: Products,
    config: Config,
) -> Array:
    """Returns the top pairs of `product` as rows of (neighbour, score as float32 bits, shared count), by neighbour."""
    count = len(neighbours)
    kept = np.flatnonzero((shared[:count] >= config.min_shared) & (dot_products[:count] > 1e-14 * sampled_norm))
    scores, own_norm, length = np.empty(len(kept), np.float32), products.norms[product], products.list_lengths[product]
    scale = own_norm / sampled_norm
    for index, slot in enumerate(kept):
        estimate, other_norm = dot_products[slot], products.norms[neighbours[slot]]
        if not is_complete:
            estimate = max(estimate, min(estimate * (scale - (scale - 1) / np.sqrt(shared[slot])), other_norm))
        if config.asymmetry == 0.5:
            denominator = np.sqrt(own_norm * other_norm)
        else:
            denominator = own_norm**config.asymmetry * other_norm ** (1 - config.asymmetry)
        scores[index] = estimate / (config.shrinkage + denominator)

    rows = np.column_stack((neighbours[kept], scores.view(np.int32), shared[kept]))
    if len(rows) > length:
        # Positive floats sort in the same order as their bit patterns.
        keys = (rows[:, 1].astype(np.int64) << 32) + rows[:, 2]
        threshold = np.partition(keys, len(keys) - length)[len(keys) - length]
        above, tied = rows[keys > threshold], rows[keys == threshold]
        rows = np.concatenate((above, tied[np.argsort(tied[:, 0])[: length - len(above)]]))
    return rows[np.argsort(rows[:, 0])]
