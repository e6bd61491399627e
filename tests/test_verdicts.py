"""Ranking, verdicts and the choice of finalists, on made-up scores."""

from types import SimpleNamespace

import numpy as np
import pytest

from made_up_scores import finals, judge
from yoto_core import ANSWER_METRICS, BITS_PER_BYTE, Dataset, Entry, Example, Groups
from yoto_core.data.held_out import HeldOut
from yoto_core.selection.finals import Field
from yoto_core.selection.ranking import group_winners, screen_order

EXACT, _, MRE, *_ = ANSWER_METRICS


def test_a_gap_far_beyond_the_seeds_spread_is_a_lead():
    judgement = judge({"a": [0.9, 0.92, 0.91], "b": [0.6, 0.63, 0.58], "c": [0.1]})
    assert (judgement.winner, judgement.is_lead, judgement.tied_with, judgement.outlook()) == ("a", True, [], None)
    assert sum(judgement.chance_best.values()) == pytest.approx(1)


def test_the_same_gap_within_the_seeds_spread_is_a_tie():
    judgement = judge({"a": [0.97, 0.36, 0.91], "b": [0.81, 0.40, 0.31]})
    assert (judgement.is_lead, judgement.is_draw, judgement.tied_with) == (False, False, ["b"])
    assert 0.6 < judgement.chance_best["a"] < 0.95
    assert judgement.outlook().models >= 4
    low, high = judgement.posterior.interval("a")
    assert 0 < low < 0.5 < 0.85 < high <= 1


def test_one_seed_each_is_no_lead_at_a_gap_that_seeds_can_make():
    assert not judge({"a": [0.97], "b": [0.31]}).is_lead


def test_a_sure_gap_under_the_margin_is_a_tie_that_is_settled():
    scores = {"a": [2.000, 2.001, 1.999], "b": [2.010, 2.011, 2.009]}
    judgement = judge(scores, BITS_PER_BYTE)
    assert (judgement.is_lead, judgement.is_draw, judgement.tied_with) == (False, True, ["b"])
    assert judge(scores, BITS_PER_BYTE, margin=0.001).is_lead


def test_more_rivals_take_more_evidence():
    rival = [0.70, 0.74, 0.78]
    few, many = (judge({"a": [0.74, 0.78, 0.82]} | dict.fromkeys(range(count), rival)) for count in (1, 12))
    assert few.chance_best["a"] > many.chance_best["a"] + 0.05


def test_huge_and_perfect_errors_are_judged():
    judgement = judge({"a": [0.0, 0.0], "b": [1e250, 3e250], "c": [0.5, 0.6]}, MRE)
    assert judgement.is_lead
    assert np.isfinite(judgement.posterior.interval("b")).all()


def test_equal_candidates_seldom_get_a_lead():
    truth = dict.fromkeys("abcd", 0.6)
    assert sum(finals(truth, "abcd", 0.1, seed)[0].is_lead for seed in range(40)) <= 4


def test_a_clear_winner_costs_few_models():
    truth = dict(zip("abcdefgh", [0.9, 0.5, 0.4, 0.3, 0.2, 0.1, 0.1, 0.1]))
    judgement, scores = finals(truth, "abcdefgh", 0.01, 0)
    assert (judgement.winner, judgement.is_lead) == ("a", True)
    assert sum(map(len, scores.values())) <= 6


def test_the_audit_finds_a_screen_that_is_upside_down():
    truth = dict(zip("abcdefgh", [0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.9, 0.7]))
    judgement, _ = finals(truth, "abcdefgh", 0.01, 0)
    assert (judgement.winner, judgement.is_lead) == ("g", True)


def test_a_relative_of_the_leader_is_found_however_low_the_screen_put_it():
    truth = dict(zip("abcdefgh", [0.7, 0.5, 0.5, 0.6, 0.4, 0.9, 0.3, 0.0]))
    tokens = {name: {name} for name in truth} | {name: {name, *"0123456789"} for name in "adf"}
    judgement, _ = finals(truth, "abcdefgh", 0.01, 0, shared_tokens=tokens)
    assert (judgement.winner, judgement.is_lead) == ("f", True)


def test_a_large_family_sends_only_three_relatives():
    field = Field("abcdefgh", {}, shared_tokens=dict.fromkeys("abcdefg", frozenset("01")) | {"h": {"0", "x", "y"}})
    assert field.relatives("b") == ["a", "c", "g"]
    assert field.relatives("h") == []


def test_the_baseline_and_another_family_are_finalists():
    sizes = dict.fromkeys("abcdef", 15) | {"e": 115}
    _, scores = finals(dict.fromkeys("abcdef", 0.1) | {"a": 1.0}, "abcdef", 0.0, 0, sizes=sizes, required=["d"])
    assert set(scores) == {"a", "b", "d", "e"}


def entries(*rows):
    return [Entry(name, score=score, metrics={"nats": nats} if nats else {}) for name, score, nats in rows]


def test_a_screen_goes_by_likelihood_where_scores_say_nothing():
    field = entries(("lucky", 0.03, 14), ("value head", 0.02, None), ("failed", None, None), ("slow", 0.01, 8))
    assert [each.name for each in screen_order(EXACT, field, False)] == ["slow", "value head", "lucky", "failed"]


def test_a_protected_survivor_stands_below_a_better_candidate_that_was_cut():
    field = [Entry("baseline", score=0.002), Entry("cut", score=0.85, pruned_at=80)]
    assert screen_order(EXACT, field, True)[0].name == "cut"


def held_out(count, **dataset):
    examples = [Example(f"{number}=", "1") for number in range(count)]
    return HeldOut.of(Dataset(examples, examples, examples, **dataset), "validation")


def test_groups_count_by_their_weights():
    numbers, scores = [0] * 90 + [1] * 10, np.array([1.0] * 90 + [0.0] * 10)
    weighted = held_out(100, groups=Groups(["easy", "hard"], numbers, numbers, numbers, [0.5, 0.5]))
    assert weighted.interval(EXACT, scores)[0] == pytest.approx(0.5)
    assert weighted.by_group(scores) == {"easy": 1.0, "hard": 0.0}


def test_an_interval_takes_the_document_as_its_unit():
    documents = np.arange(400) // 40
    scores = np.random.default_rng(0).uniform(1, 3, 10)[documents]
    _, low, high = held_out(400).interval(MRE, scores)
    _, wider_low, wider_high = held_out(400, documents=documents).interval(MRE, scores)
    assert wider_high - wider_low > 6 * (high - low)


def test_a_group_that_another_wins_is_named():
    numbers = [0] * 300 + [1] * 100
    study = SimpleNamespace(metric=EXACT, validation=held_out(400, groups=Groups(["add", "cmp"], *[numbers] * 3)))
    scores = {"winner": np.array([[1.0] * 300 + [0.0] * 100]), "other": np.array([[0.0] * 300 + [1.0] * 100])}
    assert group_winners(study, scores, 0.02, 0.975) == {"cmp": "other"}
    scores["other"][0, 302:] = 0
    assert group_winners(study, scores, 0.01, 0.975) == {}
