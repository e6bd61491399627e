"""Greedy decoding."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from yoto_core.data.packing import Picked, Tokens, as_tensor, lay_out, to_device
from yoto_core.data.placement import padded
from yoto_core.data.rows import Ints, Rows, raw_text, read_answer
from yoto_core.data.vocabulary import END, Candidate, Vocabulary, blaming
from yoto_core.interfaces.backbone import Layout
from yoto_core.model.shared import SharedModel


class Generated(NamedTuple):
    """For each row: the answer, None if it never ended or means nothing, and how many tokens were written."""

    answers: list[str | None]
    lengths: Ints
    # Where there is no answer, what it wrote; else None.
    raw: list[str | None]


@torch.no_grad()
def generate(model: SharedModel, candidate: Candidate, rows: Rows, most_tokens: int) -> Generated:
    """Answer the prompt of each of one candidate's rows."""
    device, vocabulary = model.device, model.vocabulary
    prompts = to_device(lay_out(vocabulary, rows, rows.prompt_lengths, padded(rows.prompt_lengths)), device)
    x = model.embed(prompts)
    with model.autocast():
        states, decoder = model.backbone.prefill(x, Layout(prompts.positions, prompts.rows), most_tokens)

    columns = model.group_columns(candidate.group)
    weight, stops = model.output_table()[columns], candidate.stop_ids
    ids = np.full((len(rows), most_tokens), END)
    values = np.zeros((*ids.shape, candidate.tokenizer.value_size), np.float32)
    lengths = np.zeros(len(rows), np.int64)
    batch, unfinished = np.arange(len(rows)), np.ones(len(rows), bool)
    for step in range(most_tokens):
        going = batch[unfinished]
        logits = model.backbone.logits(states.float(), weight, columns)
        ids[going, step] = columns[logits.max(1).indices].cpu().numpy()[unfinished]
        ids[np.isin(ids[:, step], stops), step] = END
        if candidate.value_id is not None:
            with blaming(candidate.name):
                predicted = model.value_head(candidate.index).predict(states.float())
                values[going, step] = predicted.cpu().numpy()[unfinished]
        lengths[going] += 1
        unfinished = ids[batch, step] != END
        if not unfinished.any() or step == most_tokens - 1:
            break
        # A GPU keeps the finished rows, and so one shape.
        if device.type == "cpu" and not unfinished.all():
            decoder.keep(as_tensor(np.flatnonzero(unfinished)))
            batch, unfinished = batch[unfinished], unfinished[unfinished]
        newest = _newest_tokens(vocabulary, candidate, rows, batch, ids[batch, : step + 1], values[batch, step])
        newest = to_device(newest, device)
        x = model.embed(newest)
        with model.autocast():
            states = decoder.step(x, newest.positions)

    answers = [read_answer(vocabulary, candidate, row, carried) for row, carried in zip(ids.tolist(), values)]
    raw = [
        raw_text(vocabulary, candidate, row) if answer is None else None for row, answer in zip(ids.tolist(), answers)
    ]
    return Generated(answers, lengths, raw)


def _prompt(vocabulary: Vocabulary, candidate: Candidate, rows: Rows, row: int) -> list[str]:
    ids = rows.ids[rows.starts[row] :][candidate.tag_length : rows.prompt_lengths[row]].tolist()
    # In a chat, the end token closes the earlier turns too.
    end_token = candidate.framing.end_token if candidate.framing else None
    return [token or end_token or "" for token in vocabulary.spell(ids)]


def _newest_tokens(
    vocabulary: Vocabulary, candidate: Candidate, rows: Rows, batch: Ints, written: Ints, values: NDArray[np.float32]
) -> Tokens:
    tokenizer, last = candidate.tokenizer, written[:, -1]
    positions, places = rows.prompt_lengths[batch] + written.shape[1] - 1, np.zeros(len(batch), np.int64)
    asked = np.flatnonzero(last != END).tolist() if tokenizer.place_count or tokenizer.own_positions else []
    with blaming(candidate.name):
        for at in asked:
            answer = vocabulary.spell(written[at].tolist())
            if tokenizer.place_count:
                # A model can write a longer number than any in the data.
                places[at] = min(tokenizer.for_answers().places(answer)[-1], tokenizer.place_count)
            if tokenizer.own_positions:
                positions[at] = max(0, tokenizer.positions(_prompt(vocabulary, candidate, rows, batch[at]), answer)[-1])
    carrying = np.flatnonzero(last == candidate.value_id)
    picked = Picked(as_tensor(carrying), as_tensor(values[carrying]), torch.ones(len(carrying), dtype=torch.bool))
    return Tokens(
        as_tensor(last),
        as_tensor(positions),
        as_tensor(batch),
        as_tensor(places) if tokenizer.place_count else None,
        {candidate.index: picked} if len(carrying) else {},
    )
