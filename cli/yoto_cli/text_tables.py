"""What a result on a corpus says beside its ranking, as rows of plain text."""

from yoto_cli import words
from yoto_cli.counts import count
from yoto_cli.tables import Table
from yoto_core.result import Entry, Result, TextFigures

_CANDIDATES_WITH_SAMPLES = 4
_GROUPS_WITH_SAMPLES = 12


def _described(result: Result) -> list[tuple[Entry, TextFigures]]:
    return [(entry, entry.text) for entry in result.ranking if entry.text]


def overview(result: Result) -> Table | None:
    def cells(entry: Entry, text: TextFigures) -> dict[str, str]:
        row = {"candidate": entry.name, "vocabulary": f"{text.vocabulary:,}", "used": f"{text.used:.0%}"}
        row["tokens/word"] = f"{text.overall.tokens_per_word:.2f}"
        if text.worst_to_best is not None:
            row["dearest group"] = min(text.groups, key=lambda group: text.groups[group].bytes_per_token)
            row["against cheapest"] = f"{text.worst_to_best:.2f}×"
        return row

    rows = [cells(*each) for each in _described(result)]
    return Table(list(rows[0]), [list(row.values()) for row in rows], ("candidate", "dearest group")) if rows else None


def overview_caption(result: Result) -> str:
    if not (described := _described(result)):
        return ""
    text = described[0][1]
    groups = " The dearest group takes the most tokens a byte." * bool(text.worst_to_best)
    return f"Used: the share of the vocabulary that occurs in {text.used_in_bytes:,} bytes of training text.{groups}"


def by_group(result: Result, figure: str) -> Table | None:
    """`figure` is a field of `Compression`."""
    described = _described(result)
    if not described or not (groups := list(described[0][1].groups)):
        return None
    rows = [
        [entry.name, *(f"{getattr(text.groups[each], figure):.2f}" for each in groups)] for entry, text in described
    ]
    title = figure.replace("_per_", "/")
    return Table([title, *groups], rows, (title,))


def at_target(result: Result) -> Table | None:
    costs = [(entry, text.at_target) for entry, text in _described(result) if text.at_target]
    points = [(cost.training_flops_per_byte, entry.score or 0.0) for entry, cost in costs]
    rows = [
        [
            entry.name,
            words.flops(cost.training_flops_per_byte),
            words.flops(cost.inference_flops_per_byte),
            count(cost.embedding_parameters),
            f"{cost.context_bytes:,.0f}",
            "" if any(other != own and other[0] <= own[0] and other[1] <= own[1] for other in points) else "yes",
        ]
        for (entry, cost), own in zip(costs, points)
    ]
    title = f"at {str(result.target).partition(' (')[0]}"
    head = [title, "training/byte", "inference/byte", "embeddings", "bytes/context", "frontier"]
    return Table(head, rows, (title, "frontier")) if rows else None


def target_caption(result: Result) -> str:
    trained = "largest" if result.trends else "small"
    # A pretrained model has one size, and a verification at several has the answer beside it.
    can_grow = not result.trends and all(entry.untrained_score is None for entry in result.ranking)
    advice = " In a larger one, small vocabularies can catch up: yoto verify with several --model shows how far."
    return (
        f"Costs at {result.target}. The frontier sets them against the scores of the {trained} model that was trained."
        + advice * can_grow
    )


def samples(result: Result) -> Table | None:
    described = _described(result)[:_CANDIDATES_WITH_SAMPLES]
    if not described:
        return None
    groups = list(described[0][1].samples)[:_GROUPS_WITH_SAMPLES]
    rows = [
        [*filter(None, [group]), entry.name, " ".join(token.replace(" ", "␣") for token in text.samples[group])]
        for group in groups
        for entry, text in described
    ]
    head = ["group"] * any(groups) + ["candidate", "tokens"]
    return Table(head, rows, tuple(head))


def sections(result: Result) -> list[tuple[str, str, Table | None]]:
    """For the report: each table with its title and caption."""
    words_caption = "A word is what stands between spaces, or one Chinese or Japanese character."
    return [
        ("Compression", overview_caption(result), overview(result)),
        ("", "More bytes a token is cheaper.", by_group(result, "bytes_per_token")),
        ("", words_caption, by_group(result, "tokens_per_word")),
        ("At your size", target_caption(result), at_target(result)),
    ]


def for_terminal(result: Result) -> list[Table | None]:
    return [table for _, _, table in sections(result)]


def captions(result: Result) -> list[str]:
    return list(filter(None, [overview_caption(result), result.target and target_caption(result)]))
