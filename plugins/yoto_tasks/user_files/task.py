"""The `file` task."""

from pathlib import Path

from attrs import define

from yoto_core import Dataset, Example, InputError, Task, setting
from yoto_tasks.user_files.answers import other_use_of_commas, ranking_metric, tidied
from yoto_tasks.user_files.reading import Reader
from yoto_tasks.user_files.splitting import FEWEST_TO_VALIDATE, split


@define
class UserFiles(Task):
    data: str = setting("", "the problems", path=True)
    val_data: str = setting("", "your own validation split", path=True)
    test_data: str = setting("", "your own test split", path=True)
    prompt_field: str = setting("", "the column or key of the prompts, if it has no usual name")
    answer_field: str = setting("", "the column or key of the answers, if it has no usual name")
    validation_size: int = setting(2_000, "most validation problems", at_least=FEWEST_TO_VALIDATE)
    test_size: int = setting(10_000, "most problems to hold out of `data` for the test", at_least=1)

    def load(self, seed: int) -> Dataset:
        if not self.data:
            raise InputError("there is no training data: give --data FILE")
        notes: list[str] = []
        paths = {"train": self.data, "test": self.test_data, "validation": self.val_data}
        sets = {
            name: Reader(Path(path), self.prompt_field, self.answer_field, notes).read()
            for name, path in paths.items()
            if path
        }
        odd = other_use_of_commas([example for examples in sets.values() for example in examples])
        if odd:
            notes.append(
                f"Answers with commas are scored as text, because {odd!r} is not grouped in thousands. If "
                "they are decimals, write them with a point."
            )
        sets = {
            name: [Example(prompt, tidied(answer, not odd)) for prompt, answer in examples]
            for name, examples in sets.items()
        }
        metric = ranking_metric([example for examples in sets.values() for example in examples], notes)
        sizes = {"validation": self.validation_size, "test": self.test_size}
        train, validation, test = split(sets.pop("train"), sets, sizes, seed, notes)
        return Dataset(train, validation, test, metric, notes=notes)
