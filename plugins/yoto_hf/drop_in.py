"""The tokenizer for a model of the user's own: fitted again, brought to its size, and with its special tokens."""

import copy
from pathlib import Path

from yoto_core import ExportCheck, InputError, StandardExporter, Tokenizer, TrainedModel, counted
from yoto_hf.definitions import TokenizerFiles
from yoto_hf.learned import Learned
from yoto_hf.model_files import define_tokenizer, write_tokenizer
from yoto_hf.rare_tokens import without_tokens
from yoto_hf.refitting import fitted_in_run, rare_token_warnings, refit
from yoto_hf.wrapped import quiet_transformers

_CHECKED_EXAMPLES = 32
_LISTED_TOKENS = 8


class DropIn:
    """Attributes:
    files: its tokenizer.json and config.
    lines, record: what a README and yoto-export.json say of it.
    """

    def __init__(self, trained: TrainedModel, options: StandardExporter) -> None:
        self._trained, self._options, self.lines = trained, options, rare_token_warnings(trained)
        self._tokenizer, fitted, refitted = trained.tokenizer, fitted_in_run(trained), None
        self._define()
        if fitted:
            self.lines.append(f"The tokenizer was fitted on {fitted}.")
        if options.refit:
            self._tokenizer, refitted = refit(trained, options.refit, options.data)
            self.lines.append(
                f"For your own model, it was fitted again, on {refitted}. Its new ids do not fit the run's model."
            )
        self.record = {"fitted_on": fitted and fitted._asdict(), "refitted_on": refitted and refitted._asdict()}
        if isinstance(self._tokenizer, Learned):
            self._trim(self._tokenizer, special_count=self.files.size - len(self._ids))
        self._define()
        if reserved := options.reserved_tokens(self.files.ids):
            for token in reserved:
                self.files.reserved(token)
            placeholders = counted(len(reserved), "id is a placeholder", "ids are placeholders")
            self.lines.append(f"Its last {placeholders}, from `{reserved[0]}` on.")

    def _define(self) -> None:
        portable = self._tokenizer.portable()
        if not (portable and portable.tokenizer_json):
            raise InputError(f"{self._trained.name} is no text tokenizer that a tokenizer.json can hold on its own")
        self.files, self._ids = define_tokenizer(self._tokenizer, portable, self._options)

    def _trim(self, learned: Learned, special_count: int) -> None:
        """To the tokens that a text can give, and to the total size."""
        vocabulary = learned.inner.get_vocab()
        unreachable = {learned.inner.id_to_token(learned.id_of[token]) for token in learned.unreachable() or ()}
        spare = [token for token in _least_useful_first(learned) if token not in unreachable]
        excess = len(vocabulary) - len(unreachable) + special_count - self._options.total_size
        no_room = spare[: max(0, excess)] if self._options.total_size else []
        if not (unreachable or no_room):
            return
        self._tokenizer = trimmed = copy.copy(learned)
        trimmed.use(without_tokens(learned.definition, unreachable.union(no_room), len(vocabulary)))
        reasons = {"no text gives them": len(unreachable), "the total size has no room for them": len(no_room)}
        self.lines += [f"{lost:,} learned tokens are left out: {why}." for why, lost in reasons.items() if lost]

    def checked_texts(self) -> dict[str, list[int]]:
        """Some validation texts, with the ids that yoto gives them."""
        examples = self._trained.validation_examples(_CHECKED_EXAMPLES)
        texts = [text for example in examples for text in example if text]
        texts.append(self._trained.objective.made_up_prompt(self._trained.profile))
        return {text: _ids_of(self._tokenizer, self._ids, text) for text in texts}

    def write(self, folder: Path, *, check: bool) -> None:
        """For transformers, which the check needs."""
        write_tokenizer(folder, self.files)
        if not check:
            return
        with ExportCheck.explaining(), quiet_transformers() as transformers:
            loaded = transformers.AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
            if loaded.get_vocab() != self.files.ids:
                raise ExportCheck.failure("have other ids in transformers than its tokenizer.json gives")
            for text, ids in self.checked_texts().items():
                ExportCheck.require("tokenize", text, loaded(text, add_special_tokens=False).input_ids, ids)
            self._options.check_chat_template(loaded)


def _ids_of(tokenizer: Tokenizer, ids: dict[str, int], text: str) -> list[int]:
    return [ids[token] for token in tokenizer.encode(text)]


def _least_useful_first(learned: Learned) -> list[str]:
    """BPE's last tokens, or Unigram's least likely. Single bytes must stay, and so must a number format's chunks."""
    pieces = learned.definition["model"]["vocab"]
    merit = {token: -number for token, number in pieces.items()} if isinstance(pieces, dict) else dict(pieces)
    spare = [token for token in merit if len(token) > 1 and not (learned.rule and token.isdecimal())]
    return sorted(spare, key=merit.__getitem__)


def about_special_tokens(files: TokenizerFiles) -> str:
    config, roles = files.config, {"bos_token": "start", "eos_token": "end", "pad_token": "padding"}
    named = [f"`{config[role]}` ({word})" for role, word in roles.items() if role in config]
    extra = [f"`{token}`" for token in config.get("additional_special_tokens", [])]
    extra = extra if len(extra) <= _LISTED_TOKENS else [f"{len(extra)} more"]
    return f"Special tokens: {', '.join(named + extra)}."
