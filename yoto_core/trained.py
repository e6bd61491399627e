"""A finished run's model, cut down to one candidate."""

from collections.abc import Iterable
from pathlib import Path

from yoto_core.engine.decoding import decode
from yoto_core.engine.rows import encode
from yoto_core.errors import CandidateFailed, InputError, unknown
from yoto_core.profile import Profile
from yoto_core.store.folder import Folder
from yoto_core.store.models import MODEL_NAME, load_model
from yoto_core.study import restored_tokenizers
from yoto_core.task import Example

_PROMPTS_AT_ONCE = 256
_LONGEST_PROMPT = 4_096
_TEXT_TOKENS = 64


class TrainedModel:
    """`tokenizer` defaults to the first of the ranking. It runs on the CPU, in float32."""

    def __init__(self, folder: str | Path, tokenizer: str | None = None) -> None:
        self.folder = Folder(folder)
        self.result = self.folder.result()
        if self.result.kind == "sweep":
            raise InputError(f"{folder} is a sweep, which keeps no model. To train its best: yoto verify {folder}")
        self.name = tokenizer or self.result.ranking[0].name
        if self.name not in self.result.order:
            raise unknown("candidate", self.name, self.result.order)
        if self.result[self.name].score is None:
            raise InputError(f"{self.name} {self.result[self.name].reason}")
        self.profile, states = self.folder.tokenizer_states()
        self.tokenizer = restored_tokenizers(self.folder.config, self.profile, {self.name: states[self.name]})[self.name]
        self.path = self._model_path()
        self.model, self.vocabulary, longest = load_model(self.path, self.name, self.tokenizer)
        self.most_tokens = _TEXT_TOKENS if self.profile.any_text else 2 * longest

    def _model_path(self) -> Path:
        own = [part for part in self.folder.manifest.parts if part.alone and part.tokenizers == [self.name]]
        in_part = own and self.name != self.result.ranking[0].name
        return self.folder.path / (own[0].folder if in_part else ".") / MODEL_NAME

    def completed(self, prompt: str) -> str:
        """The prompt as the model was trained to see it: `12 + 34` becomes `12+34=`."""
        if self.profile.any_text:
            return prompt
        if " " not in self.profile.alphabet:
            prompt = prompt.replace(" ", "")
        ending = self.profile.prompt_ending
        given = max(size for size in range(len(ending) + 1) if prompt.endswith(ending[:size]))
        return prompt + ending[given:]

    def doubts(self, prompts: Iterable[str]) -> list[str]:
        """Reasons not to trust the answers."""
        doubts = []
        if self.result.winner is None:
            doubts.append("this run learned nothing")
        elif (cut := self.result[self.name].pruned_at) is not None:
            doubts.append(f"{self.name} was cut at step {cut}, and the model has moved on since")
        longest = Profile.of([Example(prompt, "") for prompt in prompts]).integer_digits
        if longest > self.profile.integer_digits and not self.profile.any_text:
            doubts.append(f"a prompt has a {longest}-digit number, longer than any in the run's data")
        return doubts

    def predict(self, prompts: Iterable[str]) -> list[str | None]:
        """The greedy answer to each prompt; None where the model's tokens spell no answer."""
        candidate = self.vocabulary.candidates[0]
        examples = [Example(self.completed(prompt), "") for prompt in prompts]
        for example in examples:
            if len(example.prompt) > _LONGEST_PROMPT:
                raise InputError(f"a prompt has {len(example.prompt):,} characters; the limit is {_LONGEST_PROMPT:,}")
            try:
                encode(candidate, [example])
            except CandidateFailed as failure:
                raise InputError(
                    f"{example.prompt!r} is unlike anything in the run's data: {self.name} {failure.reason}"
                ) from None
        answers: list[str | None] = []
        for start in range(0, len(examples), _PROMPTS_AT_ONCE):
            rows = encode(candidate, examples[start : start + _PROMPTS_AT_ONCE])
            answers += decode(self.model, self.vocabulary, candidate, rows, self.most_tokens)[0]
        return answers


def predict(folder: str | Path, prompts: Iterable[str] | str, tokenizer: str | None = None) -> list[str | None]:
    return TrainedModel(folder, tokenizer).predict([prompts] if isinstance(prompts, str) else prompts)
