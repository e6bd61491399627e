"""The Exporter interface: a candidate's tokenizer and model, in another library's files."""

from abc import ABC, abstractmethod
from pathlib import Path


class Exporter(ABC):
    """What `yoto export --to NAME` calls.

    Example:
        class Copy(Exporter):
            def export(self, run, out, tokenizer):
                with export_folder(out) as folder:
                    TrainedModel(run, tokenizer).save(folder)
                return [f"Wrote {out}."]
    """

    @abstractmethod
    def export(self, run: Path, out: Path, tokenizer: str | None) -> list[str]:
        """Write the new folder `out`, for the winner unless `tokenizer` names another. Gives lines for the user."""
