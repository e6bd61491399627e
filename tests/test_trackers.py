"""The trackers, with their real clients: wandb offline, and MLflow on a local store."""

import json
from pathlib import Path

import pytest

import yoto_core
from helpers import Notices, StopAt, cli, read_result, tiny
from yoto_core import Evaluated, Interrupted
from yoto_core.testing import check_plugin

SETTINGS = tiny(tokenizers=["1digit", "xval"], finals=1, budget="4models")


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    variables = {
        "WANDB_MODE": "offline",
        "WANDB_ERROR_REPORTING": "false",
        **{f"WANDB_{each}_DIR": str(tmp_path / "home") for each in ("CACHE", "CONFIG", "DATA")},
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "MLFLOW_TRACKING_URI": (tmp_path / "store").as_uri(),
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def test_a_resumed_job_goes_on_in_the_same_runs():
    from mlflow import MlflowClient

    in_the_model_alone = StopAt(lambda event: isinstance(event, Evaluated) and event.part)
    with pytest.raises(Interrupted):
        yoto_core.run(
            "run", SETTINGS | {"observers": "wandb,mlflow", "train.alone_steps": 8}, observers=[in_the_model_alone]
        )
    assert "dropped" not in cli("resume", "run").stderr
    result = read_result(Path("run"))
    trial = result.trials[1]

    client = MlflowClient()
    found = client.search_runs([client.get_experiment_by_name("yoto").experiment_id])
    runs = {each.info.run_name: each for each in found}
    assert sorted(each.info.run_name for each in found) == sorted(["run", "screen", trial.label])
    assert {each.info.status for each in found} == {"FINISHED"}
    job, model = runs["run"], runs[trial.label]
    assert model.data.tags["mlflow.parentRunId"] == job.info.run_id
    history = client.get_metric_history(model.info.run_id, "mae")
    assert [each.step for each in history] == [4, 8]
    assert history[-1].value == result[trial.tokenizers[0]].alone.metrics["mae"]
    assert (job.data.params["model.width"], job.data.tags["verdict"]) == ("16", result.verdict)
    artifacts = Path(client.download_artifacts(job.info.run_id, ""))
    assert [row[1] for row in json.loads((artifacts / "ranking.json").read_text())["data"]] == result.order
    assert (artifacts / "report.html").read_bytes() == Path("run/report.html").read_bytes()

    # Offline, each opening of a run is a folder named by its time and id, and `wandb sync` joins those with one id.
    ids = json.loads(Path("run/wandb-runs.json").read_text())["ids"]
    assert {each.name.split("-")[3] for each in Path("run/wandb").glob("offline-run-*")} == set(ids.values())
    assert len(ids) == 3
    (table,) = Path("run/wandb").glob(f"*-{ids['job']}*/files/media/table/*.json")
    assert [row[1] for row in json.loads(table.read_text())["data"]] == result.order
    (page,) = Path("run/wandb").glob(f"*-{ids['job']}*/files/media/html/*.html")
    assert page.read_bytes() == Path("run/report.html").read_bytes()


def test_a_tracker_that_fails_does_not_stop_the_job(monkeypatch):
    Path("store").write_text("A file, where the store's folder should be.")
    monkeypatch.setenv("WANDB_PROJECT", "no/such?name")
    notices = Notices()
    result = yoto_core.run("run", tiny(observers=["mlflow", "wandb"]), observers=[notices])
    assert all(entry.score is not None for entry in result.ranking)
    assert sum(text.endswith("and is dropped") for text in notices.texts) == 2


@pytest.mark.parametrize("name", ["wandb", "mlflow"])
def test_a_tracker_passes_the_kit(name):
    check_plugin(name)
