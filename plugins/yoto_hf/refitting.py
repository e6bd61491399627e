"""Fitting a learned tokenizer again on more text, and saying what a tokenizer was fitted on and may give away."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from yoto_core import InputError, Tokenizer, TrainedModel, by_document, counted, create, prepare, size_in_words
from yoto_hf.learned import Learned, up_to
from yoto_hf.rare_tokens import FEWEST_DOCUMENTS, rare_tokens

# The setting that limits the text which a tokenizer learns from.
_LIMIT = "sample_bytes"
# Spans end between words, and some are held out, so a sample has less training text than its spans could hold.
_SPARE = 1.25


class Fitted(NamedTuple):
    """What a tokenizer learned from. `size` is None if the data is gone, and `limit` is the most that it would read."""

    size: int | None
    limit: int
    files: list[str]
    # Whether the groups were mixed by weights. `size` then counts the repeats of a small group.
    weighted: bool
    # The tokenizer's own, which wins over those weights.
    mix: str

    def __str__(self) -> str:
        where = f"the training text of {', '.join(self.files)}" if self.files else "the training text"
        if self.mix:
            where += f", with its groups mixed by mix={self.mix}, repeats included"
        elif self.weighted:
            where += ", as mixed by the weights of its groups"
        if self.size is None:
            return f"at most {size_in_words(self.limit)} of {where}"
        return (
            f"all {size_in_words(self.size)} of {where}"
            if self.size < self.limit
            else f"a seeded sample of {size_in_words(self.size)} of {where}"
        )


class _Counted:
    """Texts up to a limit, and the bytes that were taken of them."""

    def __init__(self, texts: Iterable[str], limit: int) -> None:
        self._texts, self._limit, self.size = texts, limit, 0

    def __iter__(self) -> Iterator[str]:
        for text in self._texts:
            self.size += len(text.encode())
            yield text
            if self.size >= self._limit:
                return


def _file_names(paths: str | Sequence[str]) -> list[str]:
    """An export is for sharing, so it does not say where they lie."""
    names = (Path(path).name for path in ([paths] if isinstance(paths, str) else paths))
    return [name for name in names if name.strip(".")]


def _limit_of(trained: TrainedModel) -> int | None:
    return getattr(trained.tokenizer, _LIMIT, None)


def fitted_in_run(trained: TrainedModel) -> Fitted | None:
    """None for a tokenizer that learns nothing from text."""
    limit, size = _limit_of(trained), None
    if limit is None:
        return None
    with suppress(InputError):
        size = sum(len(text.encode()) for text in _Counted(trained.training_texts({}), limit))
    task = trained.task_settings()
    return Fitted(size, limit, _file_names(task.get("data", [])), bool(task.get("weights")), trained.tokenizer.mix)


def refit(trained: TrainedModel, limit: int, data: Sequence[str]) -> tuple[Tokenizer, Fitted]:
    """The same candidate, fitted on up to `limit` bytes of `data`, or else of the run's own data."""
    if _limit_of(trained) is None:
        raise InputError(f"{trained.name} learns nothing from text, so it cannot be refitted. bpe: and unigram: can")
    tokenizer = create("tokenizer", trained.name, trained.settings)
    # Not through its table, since a limit in the candidate's own name would win over that.
    setattr(tokenizer, _LIMIT, limit)
    task = trained.task_settings()
    changes: dict[str, object] = {"data": list(data)} if data else {}
    if "sample_rows" in task:
        held_out = task["validation_size"] + task["test_size"]
        changes["sample_rows"] = max(task["sample_rows"], round(_SPARE * limit / task["span"]) + held_out)
    texts = _Counted(trained.training_texts(changes), limit)
    prepare(tokenizer, trained.profile, texts)
    files = _file_names(data or task.get("data", []))
    return tokenizer, Fitted(texts.size, limit, files, bool(task.get("weights")), tokenizer.mix)


def rare_token_warnings(trained: TrainedModel) -> list[str]:
    """For the README, if a stored run kept its rare tokens. Raises InputError if one is a whole training text."""
    learned = trained.tokenizer
    if not isinstance(learned, Learned) or learned.fewest_documents >= FEWEST_DOCUMENTS:
        return []
    cause = "An earlier yoto learned this vocabulary, and kept its rare tokens"
    try:
        texts = set(up_to(trained.training_texts({}), learned.sample_bytes))
    except InputError:
        return [f"Note: {cause}. They may spell training rows, and the data is not at hand to check that."]
    found = rare_tokens(learned.definition, by_document(texts))
    rare = {learned.spelling_of[learned.inner.token_to_id(token)] for token in found}
    rare = {token for token in rare if learned.source_id(token) is not None}
    if whole := len(rare & texts):
        raise InputError(
            f"{trained.name} is not exported. {cause}: {whole:,} of them are whole training texts. Start the run "
            "again, with --config and its config.toml"
        )
    if trained.profile.any_text:
        # Its folder does not say which spans are of one document.
        return [f"Note: {cause}: a string that one document repeats may be a token, but not after --refit."]
    count = counted(len(rare), "is", "are")
    return [f"Note: {cause}: {count} in fewer than {FEWEST_DOCUMENTS} training rows."] if rare else []
