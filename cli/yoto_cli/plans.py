"""What --dry-run prints."""

from typing import TYPE_CHECKING

import tomli_w

from yoto_cli import terminal, words
from yoto_cli.tables import Table

if TYPE_CHECKING:
    from yoto_core.jobs.planning import Plan


def show_plan(plan: "Plan", as_json: bool) -> None:
    if as_json:
        terminal.show_json(plan.to_dict())
        return
    for line in (*tomli_w.dumps(plan.config.to_dict()).splitlines(), ""):
        terminal.say(line)
    rows = [
        [name, f"{cost.vocabulary:,}", f"{cost.tokens_per_example:.1f}", words.flops(cost.flops_per_row)]
        for name, cost in plan.candidates.items()
    ]
    terminal.show_table(Table(["candidate", "vocabulary", "tokens an example", "training a row"], rows, ("candidate",)))
    sizes = ", ".join(f"{count:,} {name}" for name, count in plan.problems.items())
    lines = [
        f"{plan.unit.capitalize()}: {sizes}. Ranked on {plan.metric}.",
        *plan.notes,
        f"Models have up to {plan.parameters:,} parameters and a vocabulary of {plan.vocabulary:,}. One alone costs "
        f"{words.flops(plan.model_flops)} on average.",
    ]
    about = f"about {words.flops(plan.training_flops)}"
    if plan.trials[0].alone:
        lines.append(f"Training {len(plan.trials)} models: {about}.")
    else:
        lines += [
            f"Training the screen: {about} at equal shares, {plan.training_flops / plan.sweep_flops:.0%} of a sweep.",
            f"In all: at most {words.flops(plan.most_flops)}, or {plan.most_flops / plan.model_flops:.1f} models.",
        ]
    if plan.seconds is not None:
        sooner = ", or less if the verdict is settled sooner" if plan.least_flops < plan.most_flops else ""
        lines.append(f"Time on this machine: about {words.duration(plan.seconds)}{sooner}.")
    for line in lines:
        terminal.say(line)
