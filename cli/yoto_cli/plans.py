"""What --dry-run prints."""

from typing import TYPE_CHECKING

import tomli_w

from yoto_cli import terminal
from yoto_cli.fitting import Screen
from yoto_cli.tables import PlainTable
from yoto_core.present import words

if TYPE_CHECKING:
    from yoto_core.jobs.planning import Plan

_MOST_ROWS = 13
_DISK_WORTH_A_LINE = 10**9


def show_plan(plan: "Plan", as_json: bool, show_settings: bool) -> None:
    from yoto_cli.provenance import model_in_words
    from yoto_core.store.sharing import to_share

    if as_json:
        terminal.show_json(plan.to_dict())
        return
    if show_settings:
        for line in (*tomli_w.dumps(plan.config.to_dict()).splitlines(), ""):
            terminal.say_unbroken(line)
    plan, screen = to_share(plan, plan.config), Screen()
    sizes = ", ".join(f"{count:,} {name}" for name, count in plan.problems.items())
    screen.say(f"A {plan.kind} of {words.counted(len(plan.candidates), 'candidate')}, ranked on {plan.metric}.", "bold")
    screen.say(f"{plan.unit.capitalize()}: {sizes}.")
    screen.say(f"Model: {model_in_words(plan.config)}.")
    screen.say_all(_costs(plan))
    rows = [
        [name, f"{cost.vocabulary:,}", f"{cost.tokens_per_example:.1f}", words.flops(cost.flops_per_row)]
        for name, cost in plan.candidates.items()
    ]
    head = ["candidate", "vocabulary", "tokens an example", "training a row"]
    more = f"And {len(rows) - _MOST_ROWS} more: --json has them all." if len(rows) > _MOST_ROWS else ""
    screen.table(PlainTable(head, rows[:_MOST_ROWS], ("candidate",), ("training a row", "vocabulary")), more)
    screen.say("")
    screen.say_all(words.once_each(plan.notes))
    if screen.left_out:
        terminal.say("--json has what did not fit here.")
    if not show_settings:
        terminal.say("For every setting: --show-settings")


def _costs(plan: "Plan") -> list[str]:
    merged = " (the screen merges its candidates' tokens)" if len(plan.trials[0].tokenizers) > 1 else ""
    lines = [
        f"Models have up to {plan.parameters:,} parameters and a vocabulary of up to {plan.vocabulary:,}{merged}. "
        f"One alone costs {words.flops(plan.model_flops)} on average."
    ]
    about = f"about {words.flops(plan.training_flops)}"
    if plan.trials[0].alone:
        lines.append(f"Training {words.counted(len(plan.trials), 'model')}: {about}.")
    else:
        lines += [
            f"Training the screen: {about} at equal shares, {plan.training_flops / plan.sweep_flops:.1%} of a sweep.",
            f"In all: at most {words.flops(plan.most_flops)}, or {plan.most_flops / plan.model_flops:.1f} models.",
        ]
    if plan.seconds is not None:
        sooner = ", or less if the verdict is settled sooner" if plan.least_flops < plan.most_flops else ""
        lines.append(f"Time on this machine: about {words.duration(plan.seconds)}{sooner}.")
    if plan.disk_bytes and plan.disk_bytes >= _DISK_WORTH_A_LINE:
        lines.append(f"Disk: up to {words.size_in_words(plan.disk_bytes)} of checkpoints and models while it runs.")
    return lines
