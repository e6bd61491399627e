"""What a reader is shown: the recommendation, the terminal and the page, at any size of field."""

import json
import re
import shutil
from pathlib import Path

import pytest
from attrs import evolve

import yoto_core
from helpers import TESTS, at_step, cli, flags, read_result, tiny
from yoto_cli.answer import answer_for
from yoto_cli.fitting import table_lines
from yoto_cli.glossary import Glossary
from yoto_cli.provenance import without_folders
from yoto_cli.report import search, sizes, style
from yoto_cli.tables import PlainTable
from yoto_core import Alone, Entry, Forecast, Interrupted, Result, Trial
from yoto_core.jobs.effects import effects_of
from yoto_core.plugins.registry import registry
from yoto_core.present.wording import explanations, why_recommended, why_wide
from yoto_core.present.words import once_each
from yoto_core.results.entries import Deployment
from yoto_core.results.findings import Outlook
from yoto_core.results.sizes import Gap, Trend
from yoto_core.results.trials import Flops, Stage
from yoto_core.search.recommendation import recommended
from yoto_core.store.candidate_names import matching_names
from yoto_core.store.log import Log
from yoto_core.store.outcome import replace_result

LONGEST = "1digit-reverse-answer-pad-abacus-coupled-ntl"
BROWSER_FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]


def finalist(name, score, export="plain", tokens=9.0, vocabulary=12, **more):
    alone = Alone(score, score - 0.01, score + 0.01, [score, score], 0.5, {"hits": score}, {}, {})
    return Entry(name, score=0.123, alone=alone, deployment=Deployment(export, tokens, vocabulary), **more)


def tie(*entries, **more):
    fixed = {"metric": "hits", "metric_label": "hits", "higher_is_better": True, "directions": {"hits": True}}
    sizes = {"flops": Flops(), "total_flops": Flops(), "seeds": [0], "steps": 9, "trivial_score": 0.0}
    names = [entry.name for entry in entries]
    verdict = {"verdict": "tie", "winner": names[0], "tied_with": names[1:], "margin": 0.02}
    screen = Trial("", "parts/screen", names, 0, 9, alone=False, keeps_model=True, quick_problems=32)
    return Result(ranking=list(entries), trials=[screen], screen_order=names, **fixed | sizes | verdict | more)


@pytest.mark.parametrize(
    ("winner", "rival", "reason"),
    [
        ({"export": "yoto", "tokens": 3.0}, {"export": "wrapped"}, "exports without yoto"),
        ({}, {"tokens": 5.0, "vocabulary": 1000, "export": "wrapped"}, "5.0 tokens an example, not 9.0"),
        ({}, {"vocabulary": 11}, "vocabulary of 11, not 12"),
        ({"export": "wrapped"}, {}, "no code around"),
        ({}, {}, None),
        ({"export": "yoto"}, {"score": 0.87}, None),
    ],
)
def test_the_simplest_within_the_margin_is_recommended(winner, rival, reason):
    result = tie(finalist("a", 0.9, **winner), finalist("b", **{"score": 0.89} | rival))
    result = evolve(result, recommended=recommended(result))
    assert result.recommended == ("b" if reason else "a")
    assert reason in why_recommended(result) if reason else why_recommended(result) is None


def test_a_recommendation_that_only_yoto_loads_says_so():
    result = tie(finalist("a", 0.9, export="yoto"), finalist("b", 0.5), recommended="a")
    assert "Only yoto can load an export of a. The first that transformers can load is b, in place 2." in explanations(
        result
    )


@pytest.mark.parametrize(
    ("changes", "command"),
    [
        ({"recommended": "b", "is_settled": True}, "yoto export 'my run' exported --tokenizer b"),
        ({"outlook": Outlook(8, 0.6)}, "yoto extend 'my run' --budget 8models"),
        ({"outlook": Outlook(32, 0.01)}, "yoto export 'my run' exported"),
        ({"outlook": Outlook(8, 0.6), "stages": {}, "kind": "sweep"}, "yoto verify 'my run' --seeds 3"),
        ({"winner": None}, "yoto run --config 'my run/config.toml' --set train.alone_steps=4000"),
    ],
)
def test_the_next_command_follows_from_the_verdict(changes, command):
    entries = [finalist(name, 0.9, model_folder=name) for name in "ab"]
    result = tie(*entries, **{"stages": {"finals": Stage(Flops(), 4)}} | changes)
    assert answer_for(result, yoto_core.Config(), "my run").command == command


def test_a_quick_screens_scores_are_never_shown_as_results():
    stopped = Entry("c", score=0.123, metrics={"hits": 0.123}, forecast=Forecast(0.4, 0.1, 0.7, 0.0, 0.2))
    entries = [finalist("a", 0.9), finalist("b", 0.5), stopped, Entry("d", score=0.123, groups={"x": 0.123})]
    result = tie(*(evolve(entry, traits={"chunk": at}) for at, entry in enumerate(entries)), tied_with=[])
    rows = result.to_records()
    assert [(row["model"], row["hits"]) for row in rows] == [
        ("alone", 0.9),
        ("alone", 0.5),
        ("forecast", 0.4),
        ("quick screen", None),
    ]
    assert "0.123" not in str([rows, result.to_records("group")])
    assert [(effect.choice, effect.change) for effect in effects_of(result, [])] == [("1", pytest.approx(-0.4))]


@pytest.mark.parametrize(("seeds", "cause"), [([1.0], "one seed"), ([0.3, 0.9], "disagree"), ([0.6, 0.6], "2 seeds")])
def test_a_wide_interval_says_why(seeds, cause):
    narrow = finalist("a", 0.6)
    wide = evolve(narrow, alone=evolve(narrow.alone, low=0.1, high=1.0, seed_scores=seeds))
    assert cause in why_wide(wide, tie(wide))
    assert why_wide(narrow, tie(narrow)) is None


def test_like_notes_are_said_once():
    notes = [f"bpe:{size} has {size - 9} tokens." for size in range(300, 400)]
    assert once_each(["Few rows.", *notes, "Few rows."]) == [
        "Few rows.",
        "bpe:300 has 291 tokens. 99 more notes are like this one.",
    ]


def test_each_word_is_explained_once():
    glossary = Glossary()
    assert glossary.new_words("1digit-reverse") == ["1digit: one digit a token", "reverse: lowest digit first"]
    assert glossary.new_words("1digit-reverse-pad") == ["pad: zero-padded"]
    assert [word.partition(":")[0] for word in glossary.new_words("bpe:512:gpt4+1digit")] == ["bpe", "512", "gpt4", "+"]
    assert {word.partition(":")[0] for word in Glossary().new_words(LONGEST)} == set(LONGEST.split("-"))


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("3digit", ["hf:/a/m+3digit"]),
        ("hf:.../m+3digit", ["hf:/a/m+3digit"]),
        ("hf:/a/m", ["hf:/a/m"]),
        ("3d*", ["hf:/a/m+3digit"]),
        ("xval:scale=auto", ["hf:/a/m+xval"]),
        ("2digit", []),
    ],
)
def test_a_name_that_run_took_finds_its_candidate(typed, found):
    merged = "hf:/a/m+xval:scale=auto is the same tokenizer as hf:/a/m+xval, so only that one is trained."
    assert matching_names(typed, ["hf:/a/m", "hf:/a/m+3digit", "hf:/a/m+xval"], "hf:/a/m", [merged]) == found


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("/home/a b/sums.csv", ".../sums.csv"),
        ("file.data=/home/o'brien/proj,x/a.csv,/home/b.csv", "file.data=.../a.csv,.../b.csv"),
        ("tokenizers=hf:/home/a,b/llama,hf:lab/model", "tokenizers=hf:.../llama,hf:lab/model"),
        ("--model=hf:/home/me/llama", "--model=hf:.../llama"),
        ('data=["../me/a.csv","/home/me/b.csv"]', 'data=[".../a.csv",".../b.csv"]'),
        ("hf:distilbert/distilgpt2", "hf:distilbert/distilgpt2"),
        ("runs/first", "runs/first"),
    ],
)
def test_a_recorded_command_names_no_folder_of_this_machine(typed, kept):
    assert without_folders(typed) == kept


def test_a_name_too_long_for_its_row_stays_whole():
    name = f"hf:HuggingFaceTB/SmolLM2-135M+{LONGEST}"
    lines = table_lines(
        PlainTable(["candidate", "score"], [[name, "0.100 to 0.900"], ["a", "0.5"]], ("candidate",)), 80
    )
    assert lines[1] == name and max(map(len, lines)) <= 80
    assert style.label(name).replace("\n", "") == name


def test_sizes_with_equal_parameters_have_a_tick_each():
    gaps = [Gap(model, parameters, 0.1, 0.0, 0.2) for model, parameters in (("1x64", 99), ("4x32", 99), ("10M", 999))]
    result = tie(finalist("a", 0.9), trends=[Trend("a", "b", gaps, "holds", None)])
    labels = sizes.gaps_against_size(result).axes[0].get_xticklabels()
    assert [label.get_text().split()[0] for label in labels] == ["1x64", "4x32", "10M"]


@pytest.fixture(scope="module")
def searched(easy, tmp_path_factory):
    """A search in which three candidates solve the task, and the simplest of them is not the winner."""
    folder = tmp_path_factory.mktemp("searched") / "run"
    settings = {key: value for key, value in easy.items() if key.partition(".")[0] in ("model", "file", "data")}
    names = ["1digit-abacus", "1digit", "1digit-reverse", "3digit", "3digit-pad", "xval", "xval:scale=auto"]
    settings |= {"tokenizers": names, "train.batch_size": 48, "train.alone_steps": 50, "eval.times": 5}
    cli("run", "--out", folder, "--jobs", 1, "--budget", "5models", *flags(settings))
    return folder


def test_a_run_knows_what_exports_and_that_it_was_too_easy(searched):
    result = read_result(searched)
    forms = [result[name].deployment.export for name in ("1digit", "1digit-reverse", "1digit-abacus", "xval")]
    assert forms == ["plain", "wrapped", "yoto", "yoto"]
    assert "".join(result["1digit"].sample) == result.sample
    assert len(result.saturation.solved) > 1 and all(name.startswith("1digit") for name in result.saturation.solved)
    assert "--set train.alone_steps=25" in cli("resume", searched).stdout
    found = list(search.stretches(result, Log(searched).replay()))
    assert found[-1].end == pytest.approx(result.total_flops.total, rel=0.05)
    assert sum(stretch.is_last for stretch in found) == len(result.trials) < len(found)


def test_predict_and_export_say_which_model_they_took(searched):
    result = read_result(shutil.copytree(searched, Path("run")))
    other = next(name for name in result.order[1:] if result[name].alone)
    simpler = evolve(result[other], deployment=Deployment("plain", 1.0, 5))
    ranking = [simpler if entry.name == other else entry for entry in result.ranking]
    replace_result(Path("run"), evolve(result, ranking=ranking, recommended=other))
    assert f"--tokenizer {other}" in cli("predict", "run", "4821").stderr
    assert f"--tokenizer {other}" in cli("export", "run", "out", "--to", "yoto").stderr
    assert not cli("predict", "run", "4821", "--tokenizer", other).stderr
    stopped = next(entry.name for entry in result.ranking if not entry.alone)
    assert "barely trained" in cli("predict", "run", "4821", "--tokenizer", stopped).stderr
    assert "barely trained" in cli("export", "run", "other", "--to", "yoto", "--tokenizer", stopped).stdout
    assert yoto_core.TrainedModel("run", "xval:scale=auto").name == "xval"


@pytest.fixture(scope="module")
def large(searched, tmp_path_factory):
    """That run, with its result widened to every digit format: the longest names first, and all tied."""
    folder = shutil.copytree(searched, tmp_path_factory.mktemp("large") / "run")
    result, names = read_result(folder), sorted(registry().expand(["?digit*"]), key=len, reverse=True)
    entries = [
        evolve(result.ranking[0], name=name, traits={"chunk": int(name[0]), "format": name[7:] or "plain"})
        for name in names
    ]
    verdict = {"winner": names[0], "recommended": names[0], "tied_with": names[1:], "baseline": names[-1]}
    notes = [f"{name} has 9 rare tokens." for name in names] + [f"The {word} is odd." for word in "abcdefghijklmnop"]
    replace_result(folder, evolve(result, ranking=entries, verdict="tie", notes=notes, **verdict))
    return folder


def height_at_80_columns(text):
    return sum(max(1, -(-len(line) // 80)) for line in text.splitlines())


def test_a_large_field_fits_a_screen_and_a_page(large, monkeypatch):
    monkeypatch.chdir(large.parent)
    result, done = read_result(large), cli("resume", "run")
    assert height_at_80_columns(done.stdout + done.stderr) <= 40
    first, _, third = done.stdout.splitlines()[:3]
    assert first.startswith(f"Use {result.recommended}") and third.startswith("Next: yoto ")
    assert all(name in done.stdout.split() for name in [*result.order[:10], result.baseline])
    page = (large / "report.html").read_text()
    assert all(f">{name}<" in page for name in result.order)
    assert str(large.parent.parent) not in page
    figures = list(large.glob("figures/*.svg"))
    assert {"ranking", "search", "heat-map"} <= {path.stem for path in figures}
    for figure in figures:
        width, height = map(float, re.search(r'width="([0-9.]+)pt" height="([0-9.]+)pt"', figure.read_text()).groups())
        assert width <= 7 * 72 and height <= 9 * 72


def test_a_dry_run_is_short_and_gives_the_settings_on_request():
    options = ["--tokenizer", "1digit*", *flags({key: value for key, value in tiny().items() if key != "tokenizers"})]
    said = cli("sweep", "--dry-run", *options).stdout
    assert height_at_80_columns(said) <= 40 and "[train]" not in said
    assert "[train]" in cli("run", "--show-settings", *flags(tiny())).stdout


def test_the_time_of_a_resumed_job_is_that_of_all_its_parts():
    with pytest.raises(Interrupted):
        yoto_core.run("run", tiny(), observers=[at_step(3)])
    Path("run/seconds.json").write_text(json.dumps(json.loads(Path("run/seconds.json").read_text()) + 10_000))
    assert yoto_core.resume("run").seconds > 10_000
    assert json.loads(Path("run/result.json").read_text())["seconds"] > 10_000


@pytest.mark.parametrize("old", ["format-1/sweep", "format-2/finished"])
def test_an_old_folder_renders(old):
    folder = shutil.copytree(TESTS / "fixtures" / old, Path("old"))
    assert f"<h1>Use {read_result(folder).winner}" in Path(cli("report", folder).stdout.strip()).read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_loads_in_a_browser_with_no_error_and_no_request(large):
    from playwright.sync_api import sync_playwright

    cli("resume", large)
    address, faults = (large / "report.html").as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=BROWSER_FLAGS)
        page = browser.new_page(offline=True)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith((address, "data:")) or faults.append(request.url))
        page.goto(address)
        assert page.evaluate("document.images.length && [...document.images].every(each => each.naturalWidth)")
        page.locator("summary").first.click()
        assert page.locator("details[open] tbody tr").count() == len(read_result(large).ranking)
        for width in (1280, 375):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not faults
