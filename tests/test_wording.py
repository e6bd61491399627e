"""What is said of a verdict."""

import re
from html import escape
from pathlib import Path

import pytest
from attrs import evolve

import yoto_core
from helpers import cli, flags, read_result, tiny
from yoto_core import Alone, Entry, Result
from yoto_core.present.wording import explanations, headline, what_to_use
from yoto_core.results.findings import LeadNeeds, Outlook, Untouched
from yoto_core.results.trials import Flops


def scored(name):
    return Entry(name, score=0.5, low=0.4, high=0.6, alone=Alone(0.5, 0.4, 0.6, [0.5], 0.5, {}, {}, {}))


def verification(**more):
    fixed = {"metric": "hits", "metric_label": "hits", "higher_is_better": True, "directions": {"hits": True}}
    sizes = {"flops": Flops(), "total_flops": Flops(), "seeds": [0], "steps": 9, "trivial_score": 0.0}
    lead = {"ranking": [scored("a"), scored("b")], "verdict": "lead", "winner": "a", "provisional_winner": "a"}
    return Result(kind="verify", margin=0.02, **fixed | sizes | lead | more)


def test_a_lead_over_a_rival_confirms():
    assert "This verification confirms the run's winner." in explanations(verification())


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"ranking": [scored("a")]}, "had no rival"),
        ({"ranking": [scored("a"), Entry("b")]}, "had no rival"),
        ({"verdict": "tie", "tied_with": ["b"], "outlook": Outlook(4, 0.5)}, "the tie is open"),
        ({"verdict": "tie", "tied_with": ["b"], "is_settled": True}, "has no lead"),
        ({"verdict": "tie", "tied_with": ["b"], "provisional_winner": "b"}, "is tied with it"),
        ({"provisional_winner": "b"}, "overturns"),
        ({"ranking": [scored("a"), Entry("b")], "provisional_winner": "b"}, "failed here"),
    ],
)
def test_nothing_else_does(changes, said):
    text = " ".join(explanations(verification(**changes)))
    assert said in text
    assert "confirms" not in text


@pytest.mark.parametrize(
    ("needs", "needed"),
    [
        (LeadNeeds(chance=0.975), "a chance of 97.5%"),
        (LeadNeeds(second_seed=True), "a second seed of the winner, since one may be lucky"),
        (LeadNeeds(gap=0.02, finished_rival="b"), "a gap of over 0.02 and a finished model of b"),
    ],
)
def test_an_open_verdict_says_what_a_lead_needs(needs, needed):
    result = verification(verdict="shortlist", lead_needs=needs)
    assert f"A clear lead needs {needed}." in explanations(result)
    assert "needs" not in " ".join(explanations(evolve(result, is_settled=True)))


def test_a_notebook_says_what_the_terminal_says():
    result = verification(verdict="tie", tied_with=["b"], outlook=Outlook(4, 0.5))
    assert all(escape(line) in result._repr_html_() for line in [headline(result), *explanations(result)])


@pytest.mark.parametrize(("untouched", "advice"), [(0.7, "Keep the model as it is, for now"), (0.0, "Use none yet")])
def test_a_pretrained_model_that_training_ruined_is_kept_if_it_was_any_good(untouched, advice):
    ruined = verification(verdict="nothing_learned", winner=None, untouched=Untouched(untouched))
    assert what_to_use(ruined) == advice
    assert ("lower train.rate" in explanations(ruined)[0]) == bool(untouched)


def test_a_job_of_one_step_has_no_plural_of_one_and_no_gap_to_a_winner():
    ones = {"train.alone_steps": 1, "train.batch_size": 1, "model.layers": 1, "eval.times": 1}
    said = cli("sweep", "--out", "job", *flags(tiny() | ones)).output + Path("job/report.html").read_text()
    assert "1 step of 1 row" in said
    assert re.search(r"the task addition, with operands of up to \d+ digits", said)
    assert not re.findall(r"(?<![\w.,-])1 (?:step|row|layer|model|seed|candidate|second)s\b", said)
    assert read_result(Path("job")).verdict == "nothing_learned"
    assert "behind" not in said.lower()


def test_an_export_that_nobody_chose_says_so_first():
    result = yoto_core.run("run", tiny() | {"train.steps": 1, "train.alone_steps": 1}, jobs=1)
    assert result.recommended is None
    first_note = yoto_core.export("run", "unnamed")[1]
    assert first_note.startswith("Not recommended")
    assert Path("unnamed/README.md").read_text().split("\n\n")[1] == first_note
    assert "is a placeholder" in Path("unnamed/README.md").read_text()
    assert "Not recommended" not in " ".join(yoto_core.export("run", "named", result.order[0]))
