"""Ranking and verdicts, on made-up scores."""

from types import SimpleNamespace

import numpy as np
import pytest
from attrs import evolve

from helpers import read_result
from made_up_scores import judge
from yoto_core import ANSWER_METRICS, BITS_PER_BYTE, Answers, Dataset, Entry, Example, Groups, Status, load_config
from yoto_core.config.schema import VerdictSettings
from yoto_core.data.study import new_study
from yoto_core.results.entries import Measured
from yoto_core.results.findings import LeadNeeds
from yoto_core.search.finalists import Finalists
from yoto_core.search.planner import Planner
from yoto_core.search.ranking import group_winners, screen_order
from yoto_core.search.rules import Sweep
from yoto_core.stats.intervals import score_interval
from yoto_core.stats.verdict import verdict_on_seeds
from yoto_core.store.outcome import read_trial

EXACT, _, MRE, CAPPED_MRE, _ = ANSWER_METRICS


def test_a_gap_far_beyond_the_seeds_spread_is_a_lead():
    verdict = judge({"a": [0.9, 0.92, 0.91], "b": [0.6, 0.63, 0.58], "c": [0.1]})
    assert (verdict.winner, verdict.is_lead, verdict.tied_with, verdict.outlook()) == ("a", True, [], None)
    assert sum(verdict.posterior.chance_best.values()) == pytest.approx(1)


def test_the_same_gap_within_the_seeds_spread_is_a_tie():
    verdict = judge({"a": [0.97, 0.36, 0.91], "b": [0.81, 0.40, 0.31]})
    assert (verdict.is_lead, verdict.is_settled_tie, verdict.tied_with) == (False, False, ["b"])
    assert 0.6 < verdict.posterior.chance_best["a"] < 0.95
    assert verdict.outlook().models >= 4
    _, low, high = verdict.posterior.score("a")
    assert 0 < low < 0.5 < 0.85 < high <= 1


def test_one_seed_each_is_no_lead_at_a_gap_that_seeds_can_make():
    assert not judge({"a": [0.97], "b": [0.31]}).is_lead


def test_a_verdict_names_the_conditions_of_a_lead_that_it_lacks():
    assert judge({"a": [0.9, 0.92, 0.91], "b": [0.6, 0.63, 0.58]}).lead_needs == LeadNeeds()
    assert judge({"a": [0.97], "b": [0.31]}).lead_needs.second_seed
    assert judge({"a": [0.9, 0.8], "b": [0.81, 0.88]}).lead_needs == LeadNeeds(chance=0.975, gap=0.02)


def test_a_rival_that_failed_cannot_be_both_erratic_and_nearly_perfect():
    failed = {f"rival {number}": [0.03 - 0.002 * number] for number in range(12)}
    assert judge({"a": [0.92, 0.96]} | failed).is_lead


def test_a_sure_gap_under_the_margin_is_a_tie_that_is_settled():
    scores = {"a": [2.000, 2.001, 1.999], "b": [2.010, 2.011, 2.009]}
    verdict = judge(scores, BITS_PER_BYTE)
    assert (verdict.is_lead, verdict.is_settled_tie, verdict.tied_with) == (False, True, ["b"])
    assert judge(scores, BITS_PER_BYTE, margin=0.001).is_lead


def test_more_rivals_take_more_evidence():
    rival = [0.70, 0.74, 0.78]
    few, many = (judge({"a": [0.74, 0.78, 0.82]} | dict.fromkeys(range(count), rival)) for count in (1, 12))
    assert few.posterior.chance_best["a"] > many.posterior.chance_best["a"] + 0.05


def test_huge_and_perfect_errors_are_judged():
    verdict = judge({"a": [0.0, 0.0], "b": [1e250, 3e250], "c": [0.5, 0.6]}, MRE)
    assert verdict.is_lead
    assert np.isfinite(verdict.posterior.score("b")).all()


@pytest.mark.parametrize(("candidates", "seeds", "spread"), [(4, 3, 0.1), (2, 2, 0.02), (3, 1, 0.1)])
def test_equal_candidates_get_a_lead_no_more_often_than_the_confidence_allows(candidates, seeds, spread):
    tables = np.random.default_rng(0).normal(0.6, spread, (200, candidates, seeds))
    assert sum(judge(dict(enumerate(table))).is_lead for table in tables) <= 0.025 * len(tables)


def test_only_real_contenders_are_named():
    verdict = judge({"a": [0.87], "b": [0.83], "c": [0.3], "d": [0.006]})
    assert (verdict.kind, verdict.tied_with) == ("tie", ["b"])
    verdict = judge({"a": [0.87], "c": [0.3], "d": [0.006]})
    assert (verdict.kind, verdict.tied_with) == ("shortlist", [])


def test_a_settled_tie_names_only_those_within_the_margin():
    verdict = judge({"a": [0.999, 1.0], "b": [0.995, 0.99], "c": [0.93]})
    assert (verdict.is_settled_tie, verdict.tied_with) == (True, ["b"])


def test_an_interval_stays_within_the_metrics_bounds():
    verdict = judge({"a": [0.5], "b": [0.95]}, CAPPED_MRE)
    _, low, high = verdict.posterior.score("b")
    assert 0 <= low < 0.95 < high == 1


def test_one_candidate_alone_has_no_lead():
    assert judge({"a": [0.9, 0.91, 0.92]}).kind == "shortlist"


def test_a_gap_is_surer_than_the_scores_whose_problems_it_shares():
    problems = np.random.default_rng(0).normal(2, 0.5, 50)
    finals = {"a": np.array([problems, problems + 0.001]), "b": np.array([problems + 0.1, problems + 0.101])}
    posterior = verdict_on_seeds(BITS_PER_BYTE, VerdictSettings(), finals).posterior
    assert posterior.score("a").high > posterior.score("b").value
    assert 0.08 < posterior.lead("a", "b").low < 0.1 < posterior.lead("a", "b").high < 0.12


@pytest.mark.parametrize(
    ("untouched", "is_lead", "is_settled"), [(3, True, True), (2.01, False, False), (1, False, True)]
)
def test_the_untouched_model_is_a_rival(untouched, is_lead, is_settled):
    verdict = judge({"a": [2.0, 2.03], "b": [2.5, 2.53]}, BITS_PER_BYTE, untouched, margin=0.001)
    assert (verdict.winner, verdict.is_lead, verdict.is_settled) == ("a", is_lead, is_settled)


def entries(*rows):
    return [Entry(name, score=score, metrics={"nats": nats} if nats else {}) for name, score, nats in rows]


def test_a_screen_goes_by_likelihood_where_scores_say_nothing():
    field = entries(("lucky", 0.03, 14), ("value head", 0.02, None), ("failed", None, None), ("slow", 0.01, 8))
    assert [entry.name for entry in screen_order(EXACT, field, False)] == ["slow", "value head", "lucky", "failed"]


def held_out(count, **dataset):
    examples = [Example(f"{number}=", "1") for number in range(count)]
    return Answers().held_out(Dataset(examples, examples, examples, **dataset), "validation")


def test_groups_count_by_their_weights():
    numbers, scores = [0] * 90 + [1] * 10, np.array([1.0] * 90 + [0.0] * 10)
    weighted = held_out(100, groups=Groups(["easy", "hard"], numbers, numbers, numbers, [0.5, 0.5]))
    assert score_interval(weighted, EXACT, scores)[0] == pytest.approx(0.5)
    assert weighted.by_group(scores) == {"easy": 1.0, "hard": 0.0}


def test_an_interval_takes_the_document_as_its_unit():
    documents = np.arange(400) // 40
    scores = np.random.default_rng(0).uniform(1, 3, 10)[documents]
    _, low, high = score_interval(held_out(400), MRE, scores)
    _, wider_low, wider_high = score_interval(held_out(400, documents=documents), MRE, scores)
    assert wider_high - wider_low > 6 * (high - low)


def test_a_group_that_another_wins_is_named():
    numbers = [0] * 300 + [1] * 100
    study = SimpleNamespace(metric=EXACT, validation=held_out(400, groups=Groups(["add", "cmp"], *[numbers] * 3)))
    scores = {"winner": np.array([[1.0] * 300 + [0.0] * 100]), "other": np.array([[0.0] * 300 + [1.0] * 100])}
    assert group_winners(study, scores, 0.02, 0.975) == {"cmp": "other"}
    scores["other"][0, 302:] = 0
    assert group_winners(study, scores, 0.01, 0.975) == {}


@pytest.mark.parametrize(
    ("in_group", "winner", "other"),
    [(1, [0.0, 0.0], [1.0, 1.0]), (1000, [0.2, 0.7], [0.9, 0.3])],
    ids=["one problem", "seeds that disagree"],
)
def test_a_group_is_not_won_by_chance(in_group, winner, other):
    groups = Groups(["add", "cmp"], *[[0] * 300 + [1] * in_group] * 3)
    study = SimpleNamespace(metric=EXACT, validation=held_out(300 + in_group, groups=groups))

    def scores(elsewhere, rates):
        return np.array([[elsewhere] * 300 + list(np.arange(in_group) < rate * in_group) for rate in rates])

    assert group_winners(study, {"winner": scores(1.0, winner), "other": scores(0.0, other)}, 0.02, 0.975) == {}


def test_a_diverged_seed_counts_against_a_candidate_and_erases_no_other(easy, easy_sweep):
    study = new_study(load_config(easy | {"seeds": 2}))
    outcomes = [read_trial(easy_sweep, trial) for trial in read_result(easy_sweep).trials]
    whole = Finalists(study, outcomes).entries[0]
    at = [outcome.trial.tokenizers for outcome in outcomes].index([whole.name])
    failed = {whole.name: Measured(whole.name, Status.FAILED, reason="failed: it diverged")}
    outcomes[at] = evolve(
        outcomes[at], candidates=failed, scores={whole.name: np.nan * outcomes[at].scores[whole.name]}
    )
    result = Sweep(Planner(study)).result(outcomes)
    entry = result[whole.name]
    assert entry.seed_scores == [None, whole.seed_scores[1]]
    assert entry.alone.score == pytest.approx((whole.seed_scores[1] + result.trivial_score) / 2)
    assert f"1 of the 2 seeds of {whole.name} failed" in result.notes[-1]
