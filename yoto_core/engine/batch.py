"""Packing rows of very different lengths into one dense batch, on the host."""

from typing import Any

import numpy as np
import torch
from attrs import frozen
from numpy.typing import NDArray
from torch import Tensor

from yoto_core.engine.rows import Ints, Rows, spans
from yoto_core.engine.vocabulary import END, Vocabulary

_MOST_FILLER = 0.05
# Attention over lanes this short costs no more than over single rows.
_SHORTEST_LANE = 36


def to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array.astype(np.int64, copy=False) if array.dtype.kind == "i" else array)
    # From pinned memory the copy does not wait for the card.
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


@frozen
class Valued:
    """Where one candidate's value token stands, among the slots or the targets, and what it carries."""

    candidate: int
    at: Tensor
    values: Tensor


@frozen
class Tokens:
    """The model's input: one entry a slot."""

    ids: Tensor
    positions: Tensor
    places: Tensor | None
    valued: list[Valued]


@frozen
class Batch:
    rows: Rows
    tokens: Tokens
    # [lanes, slots]: the row that each slot belongs to, or -1 for filler.
    owners: Tensor
    # The slots that predict something, sorted by group; each one's right column in its group; and its row.
    target_slots: Tensor
    labels: Tensor
    target_rows: Tensor
    valued_targets: list[Valued]
    # The groups present, with the number of targets in each.
    groups: dict[int, int]
    # The rows in the order of their targets.
    row_order: Ints


def _deal(lengths: Ints, lanes: int) -> tuple[Ints, Ints, int]:
    """Longest rows first, to the emptiest lanes. Gives each row's lane and offset, and the lanes' length."""
    order = np.argsort(-lengths, kind="stable")
    lane, offset = np.zeros((2, len(lengths)), np.int64)
    load = np.zeros(lanes, np.int64)
    while len(order):
        emptiest = np.argsort(load, kind="stable")[: len(order)]
        emptiest = emptiest[load[emptiest] < load[emptiest[0]] + lengths[order[0]]]
        rows, order = order[: len(emptiest)], order[len(emptiest) :]
        lane[rows], offset[rows] = emptiest, load[emptiest]
        load[emptiest] += lengths[rows]
    return lane, offset, int(load.max())


def _layout(lengths: Ints) -> tuple[Ints, int, int]:
    """Each row's first slot, in as many lanes as leave little filler."""
    total = int(lengths.sum())
    lanes = max(1, total // max(int(lengths.max()), _SHORTEST_LANE))
    while True:
        lane, offset, slots = _deal(lengths, lanes)
        if lanes * slots <= total * (1 + _MOST_FILLER):
            return lane * slots + offset, lanes, slots
        lanes = max(1, lanes * 7 // 8)


def _valued(vocabulary: Vocabulary, rows: Rows, source: Ints, row: Ints, at: Ints, device: torch.device) -> list[Valued]:
    if rows.values is None:
        return []
    found = []
    ids, owners = rows.ids[source], rows.candidates[row]
    for candidate in vocabulary.candidates:
        if candidate.value_id is not None and (own := (ids == candidate.value_id) & (owners == candidate.index)).any():
            values = rows.values[source[own], : candidate.tokenizer.value_size]
            found.append(Valued(candidate.index, to_device(at[own], device), to_device(values, device)))
    return found


def lay_out(
    vocabulary: Vocabulary, rows: Rows, lengths: Ints, first_slots: Ints, slots: int, device: torch.device
) -> tuple[Tokens, Ints]:
    """Put the first `lengths` tokens of each row at `first_slots`. Also gives the row in each slot."""
    source, at = spans(rows.starts, lengths), spans(first_slots, lengths)
    row = np.repeat(np.arange(len(rows)), lengths)

    def spread(values: Ints, filler: int) -> Ints:
        array = np.full(slots, filler, np.int64)
        array[at] = values
        return array

    tokens = Tokens(
        to_device(spread(rows.ids[source], END), device),
        to_device(spread(source - rows.starts[row], 0), device),
        None if rows.places is None else to_device(spread(rows.places[source], 0), device),
        _valued(vocabulary, rows, source, row, at, device),
    )
    return tokens, spread(row, -1)


def pack(vocabulary: Vocabulary, rows: Rows, device: torch.device) -> Batch:
    lengths = rows.lengths - 1
    first_slots, lanes, slots = _layout(lengths)
    tokens, owners = lay_out(vocabulary, rows, lengths, first_slots, lanes * slots, device)

    row_groups = vocabulary.group_of[rows.candidates]
    order = np.argsort(row_groups, kind="stable")
    counts = rows.answer_lengths[order]
    source = spans((rows.starts + rows.prompt_lengths)[order], counts)
    target_rows = np.repeat(order, counts)
    groups = row_groups[target_rows]
    return Batch(
        rows,
        tokens,
        to_device(owners.reshape(lanes, slots), device),
        to_device(spans((first_slots + rows.prompt_lengths - 1)[order], counts), device),
        to_device(vocabulary.column_of[groups, rows.ids[source]], device),
        to_device(target_rows, device),
        _valued(vocabulary, rows, source, target_rows, np.arange(len(source)), device),
        {group: count for group, count in enumerate(np.bincount(groups).tolist()) if count},
        order,
    )
