"""The default searcher and the forecasts, on made-up curves."""

from itertools import product

import numpy as np
import pytest

from yoto_core import Entrant, Observation, Request, RunFailed, Searcher, create
from yoto_core.selection.replay import KnownModel, replay
from yoto_core.selection.run import default_models
from yoto_core.selection.search import rungs_for
from yoto_core.testing import check_plugin
from yoto_core.testing.searching import made_up_field, made_up_model


def search(truth, entrants=None, budget=8, spread=0.01, searcher=None, **options):
    entrants = {name: Entrant({}) for name in truth} | (entrants or {})

    def model_of(name, seed):
        if isinstance(truth[name], KnownModel):
            return truth[name]
        return made_up_model(truth[name], spread, f"{name} {seed}", entrants[name].has_likelihood)

    return replay(searcher or create("searcher", "racing"), made_up_field(entrants), model_of, budget, **options)


def requests(replayed):
    return [request for each in replayed.rounds for request in each]


def furthest(replayed, name):
    return max((each.rung for each in requests(replayed) if each.candidate == name), default=-1)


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
    assert (found.judgement.winner, found.judgement.is_lead) == ("f", True)
    assert all(furthest(found, name) < 2 for name in "abdgh")
    assert Request("f", 1, 4) in requests(found)
    assert found.spent < 8


def test_traits_lead_to_the_best_without_starting_most_of_the_field():
    found = search(*designed_field(None), budget=12)
    assert found.judgement.winner == "1cbb"
    assert len({each.candidate for each in requests(found)}) < 48


def test_a_screen_that_is_right_saves_models():
    with_screen, without = (search(*designed_field(each), budget=12) for each in (lambda score: 5 - score, None))
    assert with_screen.judgement.winner == "1cbb"

    def rounds_to_start_the_best(found):
        return next(at for at, own in enumerate(found.rounds) if Request("1cbb", 0, 0) in own)

    assert rounds_to_start_the_best(with_screen) < rounds_to_start_the_best(without)


def test_a_screen_that_is_upside_down_is_not_believed():
    assert search(*designed_field(lambda score: 5 + score), budget=12).judgement.winner == "1cbb"


def test_a_late_starter_with_no_likelihood_is_trained_to_its_end():
    late = KnownModel([Observation(score) for score in (0.0, 0.02, 0.1, 0.6, 0.95)], np.full(4, 0.95))
    truth = dict(zip("abcdef", [0.6, 0.5, 0.45, 0.3, 0.2, 0.1])) | {"late": late}
    found = search(truth, {"late": Entrant({}, cost=0.4, has_likelihood=False, starts_late=True)})
    assert found.judgement.winner == "late"


def test_a_tight_budget_finishes_a_real_leader_and_not_only_a_hopeful_late_starter():
    flat = KnownModel([Observation(0.0)] * 5, np.zeros(4))
    late = Entrant({}, cost=0.4, has_likelihood=False, starts_late=True)
    found = search({"a": 0.6, "b": 0.6, "x": flat, "y": flat}, {"x": late, "y": late}, budget=1.8)
    assert found.judgement.winner in ("a", "b")


def test_the_baseline_is_trained_to_its_end_however_poor():
    found = search({"good": 0.9, "fair": 0.5, "baseline": 0.01}, {"baseline": Entrant({}, required=True)})
    assert "baseline" in found.judgement.rivals


def test_the_default_budget_can_give_a_clear_winner_its_lead_over_a_baseline():
    truth = dict.fromkeys(["baseline", *"abcde"], 0.1) | {"best": 0.85}
    found = search(truth, {"baseline": Entrant({}, required=True)}, budget=default_models(len(truth)))
    assert (found.judgement.winner, found.judgement.is_lead) == ("best", True)


def test_a_leader_has_no_lead_while_untrained_candidates_might_beat_it():
    found = search(dict.fromkeys("abcdefghijklmnopqrst", 0.5) | {"a": 0.6}, budget=2.5)
    assert not found.judgement.is_settled
    assert sum(found.judgement.chance_best.values()) == pytest.approx(1)
    assert len(found.judgement.chance_best) == 20


@pytest.mark.parametrize(("budget", "models", "round_size"), [(3.3, 1000, 2), (9, 4, 2), (12, 1000, 8), (1.01, 1, 1)])
def test_the_limits_hold_and_a_model_is_finished(budget, models, round_size):
    found = search(*designed_field(None), budget=budget, models=models, round_size=round_size)
    assert found.spent <= budget
    assert len({each[:2] for each in requests(found)}) <= models
    assert max(map(len, found.rounds)) == round_size


def test_a_wide_round_leaves_most_of_the_budget_for_what_it_shows():
    found = search(*designed_field(None), budget=8, round_size=64)
    assert 2 < len(found.rounds[0]) <= 7
    assert found.judgement


class Asks(Searcher):
    def __init__(self, *requests):
        self.requests = requests

    def ask(self, search):
        return self.requests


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
