"""What is known of tokenizers on a corpus beside their scores, as rows of plain text."""

from collections.abc import Mapping, Sequence

from yoto_cli import probe_tables, trade_offs
from yoto_cli.tables import PlainTable, table_of
from yoto_core.present import words
from yoto_core.present.result import Result
from yoto_core.results.entries import Entry, TextFigures

Figures = Mapping[str, TextFigures]


def _described(entries: Sequence[Entry]) -> list[tuple[Entry, TextFigures]]:
    return [(entry, entry.text) for entry in entries if entry.text]


def figures_of(entries: Sequence[Entry]) -> Figures:
    return {entry.name: text for entry, text in _described(entries)}


def _cell(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def overview(figures: Figures) -> PlainTable | None:
    rows = [
        {
            "candidate": name,
            "vocabulary": f"{text.vocabulary:,}",
            "unused": f"{1 - text.used:.0%}",
            "unreachable": _cell(text.unreachable, ","),
            "bytes/token": f"{text.overall.bytes_per_token:.2f}",
            "tokens/word": f"{text.overall.tokens_per_word:.2f}",
            "bigram": _cell(text.overall.bigram_bits_per_byte, ".3f"),
            "Gini": _cell(text.gini, ".3f"),
        }
        for name, text in figures.items()
    ]
    return table_of(rows, ("candidate",), ("tokens/word",)) if rows else None


def overview_caption(figures: Figures) -> str:
    if not (text := next(iter(figures.values()), None)):
        return ""
    caption = f"Unused: in {text.used_in_bytes:,} bytes of training text."
    if text.overall.bigram_bits_per_byte is not None:
        caption += " Bigram: held-out bits per byte by a count of token pairs there; lower is better."
    if text.gini is not None:
        caption += " Gini: 0 if every language takes as many tokens for the same sentences."
    elif len(text.groups) > 1:
        caption += " To compare what languages pay, give --parallel."
    return caption


def by_group(figures: Figures, field: str) -> dict[str, dict[str, float]]:
    """Each candidate's value for each group. `field` is one of `Compression`, or "premium"."""
    found = {
        name: text.premiums
        if field == "premium"
        else {key: getattr(group, field) for key, group in text.groups.items()}
        for name, text in figures.items()
    }
    return {name: values for name, values in found.items() if values and None not in values.values()}


def _group_table(figures: Figures, field: str, title: str) -> PlainTable | None:
    values = by_group(figures, field)
    groups = list(next(iter(values.values()), {}))
    rows = [[name, *(f"{row[group]:.2f}" for group in groups)] for name, row in values.items()]
    return PlainTable([title, *groups], rows, (title,)) if rows else None


def _cuts(figures: Figures) -> PlainTable | None:
    rows = [
        {"candidate": name} | {kind: "|".join(tokens).replace(" ", "·") for kind, tokens in text.cuts.items()}
        for name, text in figures.items()
        if text.cuts
    ]
    return table_of(rows, tuple(rows[0])) if rows else None


def details(figures: Figures) -> list[tuple[str, PlainTable | None]]:
    """Each table after its caption, the most telling first."""
    return [
        (
            "A language's tokens over the cheapest one's, for the same sentences.",
            _group_table(figures, "premium", "premium"),
        ),
        ("The tokens of 1234567, and of a line indented by eight spaces.", _cuts(figures)),
        ("More bytes a token is cheaper.", _group_table(figures, "bytes_per_token", "bytes/token")),
        ("Bits per byte. Compare them within a group.", _group_table(figures, "bigram_bits_per_byte", "bigram")),
        (
            "A word is what stands between spaces, or one Chinese or Japanese character.",
            _group_table(figures, "tokens_per_word", "tokens/word"),
        ),
    ]


def frontier_of(points: Mapping[str, tuple[float, float]]) -> list[str]:
    """Those that no other beats in both figures, of which lower is better. In the order of the first figure."""

    def is_beaten(point: tuple[float, float]) -> bool:
        return any(other != point and other[0] <= point[0] and other[1] <= point[1] for other in points.values())

    return sorted((name for name, point in points.items() if not is_beaten(point)), key=points.__getitem__)


def _frontier(result: Result) -> set[str]:
    """Those that no other beats on both the cost at the target and the score."""
    points = {
        entry.name: (text.at_target.training_flops_per_byte, score)
        for entry, text in _described(result.ranking)
        if text.at_target and (score := result.estimate(entry).score) is not None
    }

    return set(frontier_of(points))


def at_target(result: Result, entries: Sequence[Entry]) -> PlainTable | None:
    frontier, rows = _frontier(result), []
    for entry, text in _described(entries):
        if cost := text.at_target:
            on_frontier = "by forecast" if entry.forecast else "yes"
            rows.append(
                [
                    entry.name,
                    words.flops(cost.training_flops_per_byte),
                    words.flops(cost.inference_flops_per_byte),
                    words.parameters(cost.embedding_parameters),
                    f"{cost.context_bytes:,.0f}",
                    on_frontier if entry.name in frontier else "",
                ]
            )
    title = f"at {str(result.target).partition(' (')[0]}"
    head = [title, "training/byte", "inference/byte", "embeddings", "bytes/context", "frontier"]
    return PlainTable(head, rows, (title, "frontier"), ("bytes/context", "inference/byte")) if rows else None


def target_caption(result: Result) -> str:
    trained = "largest" if result.trends or result.at_target else "small"
    # A pretrained model has one size, and a job at several has the answer beside it.
    can_grow = trained == "small" and all(entry.untrained_score is None for entry in result.ranking)
    caption = f"Costs at {result.target}. The frontier sets them against the scores of the {trained} model trained."
    if can_grow:
        caption += " In a larger one, small vocabularies can catch up: yoto verify with several --model shows how far."
    return caption


def sections(result: Result) -> list[tuple[str, str, PlainTable | None]]:
    """For the report: each table with its title and caption."""
    figures = figures_of(result.ranking)
    return [
        ("The trade-off", trade_offs.caption(result), trade_offs.table(result, result.ranking)),
        ("Probes", probe_tables.CAPTION, probe_tables.main_scores(result, result.ranking)),
        ("", "The probes' further metrics.", probe_tables.further_scores(result)),
        ("", "On the probes' test rows, which decide nothing.", probe_tables.on_test_rows(result)),
        ("With no model", overview_caption(figures), overview(figures)),
        *(("", caption, table) for caption, table in details(figures)),
        ("At your size", target_caption(result), at_target(result, result.ranking)),
    ]
