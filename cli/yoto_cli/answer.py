"""The three lines that open a result: what to use, how sure that is, and the next command."""

import shlex
from typing import NamedTuple

from yoto_core.config.schema import Config, parse_budget
from yoto_core.present.questions import beyond_the_edge
from yoto_core.present.result import Result
from yoto_core.present.wording import certainty, has_nothing_to_learn, is_out_of_reach, what_to_use
from yoto_core.present.words import flops

_MORE_STEPS = _LOWER_RATE = 4


class Answer(NamedTuple):
    use: str
    certainty: str
    command: str


def answer_for(result: Result, config: Config, folder: str) -> Answer:
    return Answer(what_to_use(result), certainty(result), shlex.join(["yoto", *_next_call(result, config, folder)]))


def _naming(names: list[str], config: Config) -> list[str]:
    return [part for name in names for part in ("--tokenizer", name.removeprefix(f"{config.model.backbone}+"))]


def _train_longer(result: Result, config: Config, folder: str) -> list[str]:
    steps = str(_MORE_STEPS * (config.train.alone_steps if result.finals else result.steps))
    if result.kind == "verify":
        return ["verify", folder, "--steps", steps, *_naming(result.order, config)]
    length = ["--set", f"train.alone_steps={steps}"] if result.finals else ["--steps", steps]
    amount, unit = parse_budget(config.budget) if config.budget else (0, "models")
    larger = flops(_MORE_STEPS * amount).replace(" ", "") if unit == "flops" else f"{_MORE_STEPS * amount:g}s"
    # A budget in models grows with them.
    budget = [] if unit == "models" else ["--budget", larger]
    return [result.kind, "--config", f"{folder}/config.toml", *length, *budget]


def _train_more_gently(result: Result, config: Config, folder: str) -> list[str]:
    source = [folder] if result.kind == "verify" else ["--config", f"{folder}/config.toml"]
    return [result.kind, *source, "--set", f"train.rate={config.train.rate / _LOWER_RATE:g}"]


def _widening(result: Result, config: Config, folder: str) -> list[str] | None:
    """The call that adds vocabularies beyond a winner at the field's edge. Only a run can be extended."""
    wider = beyond_the_edge(result)
    return ["extend", folder, *_naming(wider.names, config)] if wider and result.kind == "run" else None


def _next_call(result: Result, config: Config, folder: str) -> list[str]:
    if has_nothing_to_learn(result):
        return ["inspect", "--config", f"{folder}/config.toml"]
    if result.keeps_the_model:
        return _train_more_gently(result, config, folder)
    if result.winner is None:
        return _train_longer(result, config, folder)
    ladder = result.at_target
    # To extend a run costs about as much as the run did.
    may_extend = ladder is None or ladder.is_worth(result.total_flops.total)
    if may_extend and (wider := _widening(result, config, folder)):
        return wider
    if ladder and result.tied_with and (narrowing := ladder.narrowing):
        budget = f"{narrowing.models}models"
        return ["run", "--config", f"{folder}/config.toml", "--model", narrowing.model, "--budget", budget]
    # A tie at a target comes from the distance to it, which more models of the same sizes do not shorten.
    is_out_of_sight = bool(ladder and result.tied_with)
    if may_extend and len(result.ranking) > 1 and not (result.is_settled or is_out_of_reach(result) or is_out_of_sight):
        if not result.stages:
            return ["verify", folder, "--seeds", str(max(3, 2 * len(result.seeds)))]
        return ["extend", folder, *(["--budget", f"{result.outlook.models}models"] if result.outlook else [])]
    name = result.recommended or result.winner
    if result[name].model_folder is None:
        # A sweep keeps no model.
        return ["verify", folder, *_naming([name], config)]
    return ["export", folder, "exported", *([] if name == result.winner else _naming([name], config))]
