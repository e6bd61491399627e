"""Which design choices mattered, in rows and in words."""

from collections.abc import Sequence

from yoto_cli.tables import PlainTable, table_of
from yoto_core.jobs.effects import Effect, why_no_effects
from yoto_core.present import words
from yoto_core.present.questions import question_rows
from yoto_core.present.result import Result
from yoto_core.search.questions import ASKED_TRAITS

_TRAITS = {"chunk": "chunk size", "length": "padding or length", "size": "vocabulary"}
_MOST_SAID = 3


def _choice(effect: Effect) -> str:
    if effect.trait == "size" and effect.choice.replace(".", "").isdigit() and effect.against != "none":
        # This trait is the logarithm of a vocabulary.
        return " against ".join(f"{2 ** float(power):,.0f}" for power in (effect.choice, effect.against))
    return f"{effect.choice} against {effect.against}"


def _signed(change: float) -> str:
    return f"+{words.number(change)}" if change > 0 else words.number(change)


def questions(result: Result) -> PlainTable | None:
    rows = question_rows(result)
    if not rows:
        return None
    return table_of(rows, tuple(title for title in rows[0] if title != "behind, 95%"), ("behind, 95%", "next best"))


def not_asked(result: Result, effects: Sequence[Effect]) -> list[Effect]:
    """Those that no question answers, such as a number format's on text."""
    return [effect for effect in effects if not (result.questions and effect.trait in ASKED_TRAITS)]


def table(effects: Sequence[Effect]) -> PlainTable | None:
    rows = [
        [
            _TRAITS.get(effect.trait, effect.trait),
            _choice(effect),
            str(effect.pairs),
            _signed(effect.change),
            "too few pairs" if effect.low is None else f"{words.number(effect.low)} to {words.number(effect.high)}",
            effect.finding,
        ]
        for effect in effects
    ]
    head = ["trait", "choice", "pairs", "change", "95% interval", "finding"]
    return PlainTable(head, rows, ("trait", "choice", "finding")) if rows else None


def caption(result: Result) -> str:
    text = (
        f"The mean change in {result.metric_label} within pairs of candidates that differ in this one trait. The "
        "interval is wide if the pairs disagree, and about one row in twenty shows an effect by chance."
    )
    if result.has_quick_screen:
        return (
            f"{text} Only models trained alone to the end count, since a quick screen is too short to show an effect. "
            "The search finishes mostly good candidates, so harmful choices are missed: a sweep measures them all."
        )
    if result.kind == "run":
        return (
            f"{text} These are the screen's scores, at each pair's last evaluation together. Its candidates share a "
            "model and get unequal rows, so confirm an effect with a sweep."
        )
    return text


def sentence(result: Result, effects: Sequence[Effect]) -> str:
    clear = sorted(
        (effect for effect in effects if effect.finding != "unclear"), key=lambda effect: -abs(effect.change)
    )
    if clear:
        said = [
            f"{_TRAITS.get(effect.trait, effect.trait)} {_choice(effect)} {_signed(effect.change)}" for effect in clear
        ]
        more = f"; and {len(said) - _MOST_SAID} more" if len(said) > _MOST_SAID else ""
        return f"Design choices that mattered: {'; '.join(said[:_MOST_SAID])}{more}."
    if result.has_quick_screen and result.winner:
        return "No design choice shows a clear effect in the few finished models, and a quick screen cannot show one."
    return "No design choice shows a clear effect" + ("." if effects else f": {why_no_effects(result)}.")
