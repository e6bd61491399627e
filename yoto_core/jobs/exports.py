"""An export's folder, with its README and its record."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from attrs import Factory, define

from yoto_core.jobs.inference import TrainedModel
from yoto_core.results.entries import ExportForm
from yoto_core.store.local_paths import without_local_paths
from yoto_core.store.staging import new_folder

_RECORD_NAME = "yoto-export.json"
_PLACEHOLDER = "Any prompt below is a placeholder, made up so that no data is shown here. Put in one of your own."
# safetensors and tokenizers are written in Rust, and give the system's errors as text in exceptions of their own.
_SYSTEM_ERROR = re.compile(r"\(os error ([0-9]+)\)")


@define
class Export:
    """A folder that is being filled, and what its README and its record will say.

    Attributes:
        lines: what a user needs to know, a paragraph each.
        snippet: Python that loads and uses the export, run in its folder.
        record: facts for yoto-export.json, beside the candidate's name and the form.
    """

    folder: Path
    title: str
    _announcement: str
    lines: list[str] = Factory(list)
    snippet: str = ""
    record: dict[str, Any] = Factory(dict)

    def round_weights(self, dtype: torch.dtype, by_name: Mapping[str, torch.dtype] | None = None) -> None:
        """To `dtype`, unless `by_name` has another. Do it after the check, which only float32 passes exactly."""
        by_name = by_name or {}
        if {dtype, *by_name.values()} == {torch.float32}:
            return
        size = 0
        for path in self.folder.glob("*.safetensors"):
            weights = safetensors.torch.load_file(path)
            for name, weight in weights.items():
                weights[name] = weight.to(by_name.get(name, dtype), copy=True) if weight.is_floating_point() else weight
            size += sum(weight.nbytes for weight in weights.values())
            path.unlink()
            safetensors.torch.save_file(weights, path, {"format": "pt"})
        for path in self.folder.glob("*.safetensors.index.json"):
            index = json.loads(path.read_bytes())
            index["metadata"]["total_size"] = size
            path.write_text(json.dumps(index, indent=1) + "\n")

    def message(self) -> list[str]:
        """The lines for the terminal."""
        return [self._announcement, *self.lines]


@contextmanager
def new_export(out: Path, trained: TrainedModel, form: ExportForm) -> Iterator[Export]:
    """`export_folder`, which ends by writing the README and the record. Neither names a path of this machine.

    Example:
        with new_export(Path("copy"), trained, "yoto") as copy:
            trained.save(copy.folder)
            copy.snippet = 'from yoto_core import TrainedModel\\n\\nmodel = TrainedModel(".")'
        print(*copy.message())
    """
    name = trained.name
    with export_folder(out) as folder:
        title = f"The `{name}` tokenizer, and a model trained with it"
        filled = Export(folder, title, f"Exported {name} to {out}. Its README.md shows how to load it.")
        yield filled
        if objection := trained.objection():
            filled.lines.insert(0, objection)
        filled.lines += [f"Note: {doubt}." for doubt in trained.doubts([])]
        usage = [_PLACEHOLDER, "Run this in this folder:", f"```python\n{filled.snippet}\n```"]
        readme = "\n\n".join([f"# {filled.title}", *filled.lines, *usage])
        readme, record = without_local_paths((readme, {"tokenizer": name, "form": form, **filled.record}), [name])
        (folder / "README.md").write_text(readme + "\n", "utf-8")
        (folder / _RECORD_NAME).write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", "utf-8")


@contextmanager
def export_folder(path: Path) -> Iterator[Path]:
    """`new_folder`, for files that other libraries write: all get ordinary modes, and a full disk is a RunFailed.

    Example:
        with export_folder(Path("out")) as folder:
            model.save_pretrained(folder)
    """
    with new_folder(path) as folder:
        try:
            yield folder
        except Exception as error:
            if not (match := _SYSTEM_ERROR.search(str(error))):
                raise
            number = int(match[1])
            raise OSError(number, os.strerror(number)) from error
        # The new folder's own mode shows the user's umask.
        mode = folder.stat().st_mode & 0o666
        for file in filter(Path.is_file, folder.rglob("*")):
            if file.stat().st_mode & mode != mode:
                file.chmod(mode)
