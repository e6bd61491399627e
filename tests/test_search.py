"""The default searcher and the forecasts, on made-up curves."""

from itertools import product

import numpy as np
import pytest
from attrs import evolve

from yoto_core import BITS_PER_BYTE, Curve, Entrant, Observation, Request, RunFailed, Search, Searcher, create
from yoto_core.config.schema import VerdictSettings
from yoto_core.interfaces.metric import MAE
from yoto_core.search.budget import default_models
from yoto_core.search.fidelities import rungs_for
from yoto_core.search.race import History
from yoto_core.search.replay import KnownModel, replay
from yoto_core.stats.curves import CurveForecaster
from yoto_core.stats.priors import fitted_priors
from yoto_core.stats.scales import scale_for
from yoto_core.testing import check_plugin
from yoto_core.testing.searching import made_up_model, made_up_race


def search(truth, entrants=None, budget=8, spread=0.01, searcher=None, **options):
    entrants = {name: Entrant({}) for name in truth} | (entrants or {})

    def model_of(name, seed):
        if isinstance(truth[name], KnownModel):
            return truth[name]
        return made_up_model(truth[name], spread, f"{name} {seed}", entrants[name].has_likelihood)

    return replay(searcher or create("searcher", "racing"), evolve(made_up_race(entrants), **options), model_of, budget)


def race_by_error(entrants):
    forecaster = CurveForecaster(MAE, entrants, rungs_for(5), fitted_priors())
    return evolve(made_up_race(entrants), metric=MAE, forecaster=forecaster)


class Asks(Searcher):
    def __init__(self, *requests):
        self.requests = requests

    def ask(self, search):
        return self.requests


class Once(Asks):
    def ask(self, search):
        return [] if search.curves else self.requests


def requests(replayed):
    return [request for asked in replayed.rounds for request in asked]


def furthest(replayed, name):
    return max((request.rung for request in requests(replayed) if request.candidate == name), default=-1)


def designed_field(screen):
    """96 candidates whose four traits add up. `screen` gives the screen's nats from a true score."""
    truth, entrants = {}, {}
    for chunk, order, length, place in product((1, 2, 3), "abcd", "abcd", "ab"):
        name = f"{chunk}{order}{length}{place}"
        truth[name] = 0.9 - 0.2 * (chunk - 1) - 0.15 * (order != "c") - 0.15 * (length != "b") - 0.1 * (place != "b")
        traits = {"chunk": chunk, "order": order, "length": length, "place": place}
        entrants[name] = Entrant(traits, screen=screen and Observation(0.0, screen(truth[name])))
    return truth, entrants


def test_it_keeps_the_contract():
    check_plugin("racing")
    check_plugin("local")


def test_with_no_traits_the_hopeless_are_stopped_and_the_best_is_repeated():
    found = search(dict(zip("abcdefgh", [0.1, 0.05, 0.3, 0.1, 0.2, 0.9, 0.1, 0.05])), budget=10)
    assert (found.verdict.winner, found.verdict.is_lead) == ("f", True)
    assert all(furthest(found, name) < 2 for name in "abdgh")
    assert Request("f", 1, 4) in requests(found)
    assert found.spent < 8


def test_traits_lead_to_the_best_without_starting_most_of_the_field():
    found = search(*designed_field(None), budget=12)
    assert found.verdict.winner == "1cbb"
    assert len({request.candidate for request in requests(found)}) < 48


def test_a_screen_that_is_right_saves_models():
    with_screen, without = (search(*designed_field(screen), budget=12) for screen in (lambda score: 5 - score, None))
    assert with_screen.verdict.winner == "1cbb"

    def rounds_to_start_the_best(found):
        return next(at for at, asked in enumerate(found.rounds) if Request("1cbb", 0, 0) in asked)

    assert rounds_to_start_the_best(with_screen) < rounds_to_start_the_best(without)


def test_a_screen_that_is_upside_down_is_not_believed():
    assert search(*designed_field(lambda score: 5 + score), budget=12).verdict.winner == "1cbb"


def test_a_late_starter_with_no_likelihood_is_trained_to_its_end():
    # As on multiplication, where a format that predicts values trails at first and ends far ahead.
    steady = np.array([0.16, 0.10, 0.085, 0.075, 0.065])
    errors = {name: steady * np.roll([0.85, 1.2, 1.0, 1.1, 0.9], at) for at, name in enumerate("abcdef")}
    models = {
        name: KnownModel([Observation(error, 2 + 25 * error) for error in curve], np.full(4, curve[-1]))
        for name, curve in errors.items()
    }
    models["late"] = KnownModel([Observation(error) for error in (0.24, 0.1, 0.035, 0.013, 0.007)], np.full(4, 0.007))
    entrants = {name: Entrant({}, has_likelihood=name != "late") for name in models}
    found = replay(create("searcher", "racing"), race_by_error(entrants), lambda name, seed: models[name], 6)
    assert found.verdict.winner == "late"


def test_a_laggard_may_go_on_catching_up():
    # Real curves on a small corpus, where the large vocabularies overfit and bytes end close behind them.
    scores = {
        "bytes": [2.729],
        "bpe:512": [2.533],
        "bpe:1024": [2.314, 2.184],
        "bpe:2048": [2.201, 2.082, 2.075, 2.091, 2.084],
        "bpe:4096": [2.136, 2.046, 2.073, 2.116, 2.057],
    }
    entrants = {name: Entrant({"size": size}, has_likelihood=False) for size, name in enumerate(scores)}
    curves = [Curve(name, 0, list(map(Observation, curve)), len(curve) == 5) for name, curve in scores.items()]
    scale = scale_for(BITS_PER_BYTE, np.concatenate(list(scores.values())))
    ends = CurveForecaster(BITS_PER_BYTE, entrants, rungs_for(5), fitted_priors()).forecast(scale, curves).ends
    assert np.quantile(scale.back(ends["bytes"]), 0.025) < 2.12
    assert np.quantile(scale.back(ends["bpe:512"]), 0.025) < 2.11


def test_a_tight_budget_finishes_a_real_leader_and_not_only_a_hopeful_late_starter():
    flat = KnownModel([Observation(0.0)] * 5, np.zeros(4))
    late = Entrant({}, cost=0.4, has_likelihood=False)
    found = search({"a": 0.6, "b": 0.6, "x": flat, "y": flat}, {"x": late, "y": late}, budget=1.8)
    assert found.verdict.winner in ("a", "b")


@pytest.mark.parametrize(("budget", "finished"), [(0.9, "best"), (0.5, "halfway"), (0.19, "nearly_done")])
def test_the_first_finish_overspends_as_little_as_it_can(budget, finished):
    reached = {"best": 1, "halfway": 3, "nearly_done": 4}
    curves = [Curve(name, 0, [Observation(0.5)] * rungs, has_ended=False) for name, rungs in reached.items()]
    losses = {name: np.full(4, float(place)) for place, name in enumerate(reached)}
    entrants = dict.fromkeys(reached, Entrant({}))
    found = Search(entrants, rungs_for(5), curves, budget, models=0, round_size=2, losses=losses, is_settled=False)
    assert found.first_to_finish() == [Request(finished, 0, 4)]


def test_a_field_of_four_is_finished_however_clear_the_leader():
    found = search({"a": 0.95, "b": 0.02, "c": 0.01, "d": 0.01}, budget=default_models(4))
    assert found.history.finals.keys() == set("abcd")


def test_in_a_field_of_13_none_is_written_off_by_its_relatives_unseen():
    traits = {f"{chunk}{form}": {"chunk": chunk, "format": form} for chunk, form in product((1, 2, 3), "abcd")}
    entrants = {name: Entrant(traits[name], cost=1.4 if name == "1d" else 0.95) for name in traits}
    truth = dict.fromkeys([*traits, "other"], 0.3) | {"1a": 0.02, "1b": 0.02, "1c": 0.02, "2d": 0.02, "3d": 0.02}
    assert search(truth | {"1d": 0.9}, entrants, budget=default_models(13)).verdict.winner == "1d"


@pytest.mark.parametrize("best", "agm")
def test_a_budget_of_four_models_sees_all_of_13_and_finishes_the_best(best):
    truth = dict.fromkeys("abcdefghijklm", 0.2) | {best: 0.9}
    found = search(truth, budget=4)
    assert {request.candidate for request in requests(found)} == truth.keys()
    assert found.verdict.winner == best
    assert found.spent <= 4 + 1e-6


def test_an_unsettled_run_leaves_enough_for_its_leaders_second_seed():
    found = search(dict.fromkeys("abcdefghijklmnopqrst", 0.3) | {"a": 0.6}, budget=8)
    assert len(found.history.finals[found.verdict.winner]) > 1


def test_an_open_verdict_repeats_its_leader_when_no_model_would_change_the_order():
    entrants = {name: Entrant({}) for name in "abcde"}
    curves = [made_up_model(0.9, 0.0, name, True).curve(name, 0, 5) for name in entrants]
    losses = {name: np.full(10, 0.1 if name == "a" else 1.0) for name in entrants}
    curves.append(made_up_model(0.9, 0.0, "again", True).curve("a", 1, 5))
    limits = {"budget": 3.0, "models": 10, "round_size": 2}
    state = Search(entrants, rungs_for(5), curves, **limits, losses=losses, prospects=losses, is_settled=False)
    assert create("searcher", "racing").ask(state) == [Request("a", 2, 4)]


def test_a_lead_needs_its_strongest_rival_finished():
    truth = dict(zip("abcdef", [0.95, 0.05, 0.01, 0.01, 0.01, 0.01]))
    but_the_last_rung = [Request(name, 0, 3) for name in "bcdef"]
    unmet = search(truth, searcher=Once(*(Request("a", seed, 4) for seed in range(3)), *but_the_last_rung)).verdict
    assert unmet.posterior.chance_best["a"] > 0.975
    assert not unmet.is_settled
    found = search(truth)
    assert found.verdict.is_lead and found.verdict.strongest_rival in found.history.finals


@pytest.mark.parametrize("score", [0.2, 0.5, 0.99])
def test_less_training_never_looks_surer(score):
    names = list("abcde")
    same = made_up_model(score, 0.0, "")
    found = search(dict.fromkeys(names, same), searcher=Once(*(Request(name, 0, at) for at, name in enumerate(names))))
    spreads = [np.subtract(*np.quantile(found.verdict.posterior.values[name], [0.975, 0.025])) for name in names]
    assert spreads[0] > spreads[1] > spreads[2] > spreads[3] > 0.97 * spreads[4]


def test_there_is_one_order_for_the_finished_and_the_stopped():
    asked = Once(Request("best", 0, 4), Request("poor", 0, 4), Request("good", 0, 2))
    assert search({"best": 0.95, "poor": 0.07, "good": 0.9}, searcher=asked).verdict.order == ["best", "good", "poor"]


def test_a_curve_whose_outputs_do_not_parse_yet_may_still_win():
    def falling(*errors):
        return KnownModel([Observation(error) for error in errors], np.full(4, errors[-1]))

    models = {name: falling(*np.linspace(1.8, 1.3, 5) + at / 20) for at, name in enumerate("abcde")}
    models["unparsed"] = falling(9.0, 2.0, 1.5, 1.3, 1.2)._replace(invalid_rates=[0.95, 0.1, 0, 0, 0])
    entrants = {name: Entrant({}, has_likelihood=False) for name in models}
    race = race_by_error(entrants)
    asked = Once(Request("a", 0, 4), *(Request(name, 0, 0) for name in list(models)[1:]))
    assert replay(asked, race, lambda name, seed: models[name], 9).verdict.posterior.score("unparsed").low < 1.2
    assert replay(create("searcher", "racing"), race, lambda name, seed: models[name], 6).verdict.winner == "unparsed"


def test_where_only_yoto_loads_the_best_a_plain_candidate_gets_its_chance():
    truth = dict.fromkeys(["x", "y", "z", "plain"], 1.0) | dict.fromkeys("abc", 0.01)

    def finalists(needs_yoto):
        entrants = {name: Entrant({}, cost=0.5, needs_yoto=needs_yoto) for name in "xyz"} | {"plain": Entrant({}, 2.0)}
        return search(truth, entrants, budget=12, spread=0.0, settings=VerdictSettings(margin=0.15)).history.finals

    assert "plain" in finalists(needs_yoto=True)
    assert "plain" not in finalists(needs_yoto=False)


def test_what_may_be_recommended_is_finished_though_another_has_the_lead():
    truth = dict(zip(["swap", "other swap", "extend", "a", "b"], [0.95, 0.6, 0.4, 0.01, 0.01]))
    entrants, models = (
        {name: Entrant({}) for name in truth},
        {name: made_up_model(truth[name], 0, "") for name in truth},
    )
    curves = [Curve(name, 0, model.points, True) for name, model in models.items() if name != "extend"]
    finals = {curve.candidate: np.tile(models[curve.candidate].units, (3, 1)) for curve in curves}
    history = History([*curves, Curve("extend", 0, models["extend"].points[:4], False)], finals)
    race, racing = made_up_race(entrants), create("searcher", "racing")
    assert not race.next_requests(racing, history, 0.3)
    penalised = evolve(history, penalties={"swap": np.inf, "other swap": np.inf})
    assert list(race.next_requests(racing, penalised, 0.3)) == [Request("extend", 0, 4)]


def test_the_baseline_is_trained_to_its_end_however_poor():
    found = search({"good": 0.9, "fair": 0.5, "baseline": 0.01}, {"baseline": Entrant({}, required=True)})
    assert "baseline" in found.verdict.finished_rivals


def test_the_default_budget_can_give_a_clear_winner_its_lead_over_a_baseline():
    truth = dict.fromkeys(["baseline", *"abcde"], 0.1) | {"best": 0.85}
    found = search(truth, {"baseline": Entrant({}, required=True)}, budget=default_models(len(truth)))
    assert (found.verdict.winner, found.verdict.is_lead) == ("best", True)


def test_a_leader_has_no_lead_while_untrained_candidates_might_beat_it():
    found = search(dict.fromkeys("abcdefghijklmnopqrst", 0.5) | {"a": 0.6}, budget=2.5)
    assert not found.verdict.is_settled
    assert sum(found.verdict.posterior.chance_best.values()) == pytest.approx(1)
    assert len(found.verdict.posterior.chance_best) == 20


@pytest.mark.parametrize(("budget", "models", "round_size"), [(3.3, 1000, 2), (9, 4, 2), (12, 1000, 8), (1.01, 1, 1)])
def test_the_limits_hold_and_a_model_is_finished(budget, models, round_size):
    found = search(*designed_field(None), budget=budget, most_models=models, round_size=round_size)
    assert found.spent <= budget
    assert len({request[:2] for request in requests(found)}) <= models
    assert max(map(len, found.rounds)) == round_size


def test_a_wide_round_leaves_most_of_the_budget_for_what_it_shows():
    found = search(*designed_field(None), budget=8, round_size=64)
    assert 2 < len(found.rounds[0]) <= 7
    assert found.verdict


def test_no_worker_waits_for_a_slow_model():
    slow = {"slow": Entrant({}, time=4.0, required=True)}
    quick = [Request(name, 0, 4) for name in "abcd"]

    class InTurn(Searcher):
        def ask(self, search):
            return [request for request in quick if not search.curves_of(request.candidate)][:1]

    found = search(dict.fromkeys([*slow, *"abcd"], 0.5), slow, searcher=InTurn())
    assert (found.spent, found.time) == (5, 4)


def test_of_two_alike_the_quicker_is_tried_first():
    slow = {name: Entrant({}, time=5.0) for name in "abcde"}
    assert search(dict.fromkeys("abcdef", 0.5), slow, round_size=1).rounds[0] == [Request("f", 0, 0)]


@pytest.mark.parametrize(
    ("asked", "problem"),
    [
        ([("z", 0, 0)], "no entrant"),
        ([("a", 0, 5)], "no such rung"),
        ([("a", 0, 1)], "has passed that rung"),
        ([("a", 0, 0), ("a", 0, 1)], "in the round already"),
    ],
)
def test_a_request_that_cannot_be_met_is_named(asked, problem):
    with pytest.raises(RunFailed, match=problem):
        search({"a": 0.5}, searcher=Asks(*asked))


@pytest.mark.parametrize(("evaluations", "rungs"), [(1, [1]), (2, [0.5, 1]), (20, [0.2, 0.4, 0.6, 0.8, 1])])
def test_a_model_stops_only_where_it_is_evaluated(evaluations, rungs):
    assert rungs_for(evaluations) == rungs
