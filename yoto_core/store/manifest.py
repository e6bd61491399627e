"""run.json: what a job is to train, on which data, with which plugins. It never changes."""

from attrs import Factory, frozen

from yoto_core.result import FORMAT, Flops, JobKind


@frozen
class Part:
    """One model."""

    label: str
    # Relative to the job's folder; "." where the job has no other part.
    folder: str
    tokenizers: list[str]
    seed: int
    steps: int
    # True for a model of a sweep or a verification.
    alone: bool
    keeps_model: bool


@frozen
class Origin:
    """The run that a verification checks."""

    winner: str | None
    flops: Flops


@frozen(kw_only=True)
class Manifest:
    format: int = FORMAT
    kind: JobKind
    parts: list[Part]
    # "kind name": "package version".
    plugins: dict[str, str]
    # A hash of the problems as the task gave them, and of each file that it read, by its setting.
    problems: str
    files: dict[str, str] = Factory(dict)
    origin: Origin | None = None
