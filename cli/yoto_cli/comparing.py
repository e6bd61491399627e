"""How a comparison is said, in the terminal and in the report alike."""

from typing import TYPE_CHECKING

from yoto_cli.tables import PlainTable
from yoto_core.present import words

if TYPE_CHECKING:
    from yoto_core.jobs.comparison import Comparison

# The least Spearman correlation that is called agreement.
_AGREEMENT = 0.6
# With fewer candidates, a shuffled order is exactly right more than one time in fifty.
_ENOUGH_CANDIDATES = 5


def _agreeing(spearman: float) -> str:
    if spearman >= _AGREEMENT:
        verb = "agree"
    elif spearman > 0:
        verb = "agree only weakly"
    else:
        verb = "disagree"
    return f"{verb} (Spearman {words.number(spearman)})"


def _share(saved: float, of: str) -> str:
    return f"{1 - saved:.1%} of {of}" if saved > 0 else f"{1 - saved:.2f} times {of}"


def headline(comparison: "Comparison") -> str:
    run, sweep, spearman = comparison.run, comparison.sweep, comparison.agreement[comparison.metric].spearman
    if not (run.winner and sweep.winner):
        return f"The {'sweep' if run.winner else 'run'} learned nothing, so there is no ranking to compare"
    if spearman is not None:
        said = f"The rankings {_agreeing(spearman)}"
    elif comparison.true_best is None:
        said = "The sweep cannot tell its best candidates apart"
    else:
        first = next(name for name in run.order if name in comparison.candidates)
        said = f"The run and the sweep put {'the same' if first == comparison.true_best else 'a different'} one first"
    return f"{said}, for {_share(comparison.flops_saved, 'the training FLOPs of one seed of the sweep')}"


def correlations(comparison: "Comparison") -> PlainTable | None:
    named = {}
    for name, agreement in comparison.agreement.items():
        named[f"{name} (ranked on)" if name == comparison.metric else name] = agreement
    if comparison.screen_agreement:
        named[f"{comparison.metric}, by the screen's order"] = comparison.screen_agreement
    figures = {name: (agreement.pearson, agreement.spearman, agreement.kendall) for name, agreement in named.items()}
    rows = [
        [name, *map(words.number, coefficients)]
        for name, coefficients in figures.items()
        if coefficients != (None, None, None)
    ]
    return PlainTable(["metric", "Pearson", "Spearman", "Kendall"], rows, ("metric",)) if rows else None


def costs(comparison: "Comparison") -> PlainTable:
    run, sweep = comparison.run, comparison.sweep
    parts = [("run" if run.kind == "run" else f"{run.kind}, one seed", comparison.run_model, run.flops)]
    if run.finals:
        parts.append(("  its screen", "", run.stages["screen"].flops))
        parts.append((f"  its {words.counted(run.finals, 'model')} alone", "", run.stages["finals"].flops))
    shared = len(set(run.order) & set(sweep.order))
    parts.append((f"sweep, one seed of {shared} candidates", comparison.sweep_model, comparison.sweep_flops))
    rows = [[name, model, words.flops(flops.training), words.flops(flops.evaluation)] for name, model, flops in parts]
    return PlainTable(["", "model", "training", "evaluation"], rows, ("", "model"), ("model",))


def side_by_side(comparison: "Comparison") -> PlainTable:
    """Places count the candidates that both scored."""
    run, sweep, cuts = comparison.run, comparison.sweep, comparison.scored_at_cut

    def cells(place: int, name: str) -> dict[str, str]:
        entry = run[name]
        row = {"candidate": name, "run place": str(comparison.candidates.index(name) + 1), "sweep place": str(place)}
        row["sweep score"] = words.number(sweep[name].score)
        if run.has_quick_screen:
            return row | {"run score": words.score(run.estimate(entry))}
        if run.finals:
            row["score in the finals"] = words.number(entry.alone.score) if entry.alone else ""
        if run.kind != "run":
            return row | {"run score": words.number(entry.score)}
        if name not in (run.screen_order or run.order):
            return row | {"screen score": "", "from": ""}
        when = f"cut at {cuts[name]:,}" if name in cuts else "the end"
        return row | {"screen score": words.number(entry.score), "from": when}

    names = [name for name in sweep.order if name in comparison.candidates]
    rows = [cells(place, name) for place, name in enumerate(names, 1)]
    return PlainTable(
        list(rows[0]), [list(row.values()) for row in rows], ("candidate", "from"), ("from", "screen score")
    )


def _best(comparison: "Comparison") -> list[str]:
    best, run = comparison.best_alone, comparison.run
    if not best:
        return []
    # Of two candidates, both are in the top two.
    top = run.order[:2] if len(run.order) > 2 else run.order[:1]
    where = "first in the run" if len(top) == 1 else "in the run's top two"
    found = [name for name in top if name in best]
    if comparison.true_best:
        lines = [f"The best alone, {comparison.true_best}, is {'' if found else 'not '}{where}."]
    else:
        named, verb = words.listed(best), "are" if len(found) > 1 else "is"
        which = f"{' and '.join(found) or 'none'} {verb}"
        lines = [f"The sweep has no single best: it cannot tell {named} apart. Of these, {which} {where}."]
    if comparison.regret is not None:
        lines.append(
            f"Regret (the best score alone, less the winner's score alone): {words.number(comparison.regret)}."
        )
    return lines


def findings(comparison: "Comparison") -> list[str]:
    lines, count, seeds = _best(comparison), len(comparison.candidates), len(comparison.sweep.seeds)
    saved, with_evaluation = comparison.flops_saved, comparison.flops_saved_with_evaluation
    if min(saved, with_evaluation) > 0:
        lines.append(f"FLOPs saved: {saved:.1%} of training, {with_evaluation:.1%} with evaluation.")
    else:
        lines.append(f"The run cost {1 - saved:.2f} times as much to train, {1 - with_evaluation:.2f} with evaluation.")
    lines[-1] += " That is against one seed of the sweep."
    if seeds > 1:
        lines[-1] += f" Against all {seeds}, it took {_share(1 - (1 - saved) / seeds, 'the training')}."
    if count < 3:
        lines.append("Two candidates have no correlation to speak of.")
    elif count < _ENOUGH_CANDIDATES:
        lines.append(f"With only {count} candidates, a high correlation can be chance.")
    if seeds == 1:
        lines.append("The sweep has one seed, so its own noise is unknown.")
    elif (ceiling := comparison.seed_agreement) is not None:
        meaning = "that is about the ceiling" if ceiling >= _AGREEMENT else "its order is itself uncertain"
        lines.append(f"The sweep's own seeds {_agreeing(ceiling)}: {meaning}.")
    return lines + comparison.notes
