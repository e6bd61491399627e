"""The table of what each candidate gains and costs on a pretrained model."""

from collections.abc import Sequence

from yoto_cli.tables import PlainTable, table_of
from yoto_core.present import words
from yoto_core.present.result import Result
from yoto_core.present.trade_offs import NOT_MEASURED, weighing_rule
from yoto_core.results.entries import Entry, TradeOff

_TITLES = ("candidate", "score", "tokens saved", "FLOPs", "added", "kept", "lost", "weighed")


def _parameters(added: int) -> str:
    return f"-{words.parameters(-added)}" if added < 0 else words.parameters(added)


def _cells(entry: Entry, trade_off: TradeOff, result: Result, own_tokenizer: str) -> list[str]:
    is_weighed = trade_off.lost is not None
    return [
        "own tokenizer" if entry.name == own_tokenizer else entry.name.removeprefix(f"{own_tokenizer}+"),
        words.score(result.estimate(entry)),
        f"{trade_off.tokens_saved:.0%}",
        f"{trade_off.generation_cost:.2f}×",
        _parameters(trade_off.added_parameters),
        "" if entry.kept is None else words.number(entry.kept),
        f"{trade_off.lost:+.1%}" if is_weighed else "",
        words.number(result.weighed(entry)) if is_weighed else "",
    ]


def table(result: Result, entries: Sequence[Entry]) -> PlainTable | None:
    if not result.adaptation:
        return None
    own_tokenizer = result.adaptation.own_tokenizer
    if not (rows := [_cells(entry, entry.trade_off, result, own_tokenizer) for entry in entries if entry.trade_off]):
        return None
    score, kept = result.adaptation.untouched_score, result.adaptation.untouched_kept
    if score is not None:
        on_keep_text = ["", "", ""] if kept is None else [words.number(kept), "", words.number(score)]
        rows.append(["untouched model", words.number(score), "", "", "", *on_keep_text])
    return table_of([dict(zip(_TITLES, row)) for row in rows], ("candidate",))


def caption(result: Result) -> str:
    if not result.adaptation:
        return ""
    said = "Against the model's own tokenizer. FLOPs: to generate a byte. Added: parameters."
    if result.adaptation.untouched_kept is None:
        # Beside a verdict, that is among its explanations.
        return said if result.winner else f"{said} {NOT_MEASURED}"
    return f"{said} Kept: bits per byte on the keep text. Weighed: {weighing_rule(result.adaptation)}."
