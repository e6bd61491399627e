"""A job in Weights & Biases or MLflow."""

from collections.abc import Iterator

from yoto_core import Plugin, hookimpl


@hookimpl
def yoto_plugins() -> Iterator[Plugin]:
    for name, factory in (("wandb", "weights_and_biases:WeightsAndBiases"), ("mlflow", "mlflow_runs:MLflow")):
        summary = "a run for the job and one for each trial, with the table and the report"
        yield Plugin("observer", name, summary, f"yoto_trackers.{factory}")
