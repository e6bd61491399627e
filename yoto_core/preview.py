"""How candidates split a text, with no run."""

from collections.abc import Iterable

from yoto_core.configure import preset_tables
from yoto_core.errors import InputError, explaining
from yoto_core.factory import create
from yoto_core.profile import Profile
from yoto_core.registry import registry
from yoto_core.task import Example
from yoto_core.tokenizer import prepare


def tokenize(text: str, tokenizers: Iterable[str] = ()) -> dict[str, list[str]]:
    """Each candidate's tokens. Widths come from the text itself; what follows its last `=` is an answer."""
    prompt, equals, answer = text.rpartition("=")
    example = Example(prompt + equals, answer) if equals else Example(text, "")
    profile = Profile.of([example])
    shown = {}
    for name in registry().expand(list(tokenizers) or preset_tables("cpu")["tokenizers"]):
        with explaining(InputError, f"tokenizer {name!r}"):
            tokenizer = prepare(create("tokenizer", name), profile, example)
            tokens = tokenizer.encode(example.prompt) + tokenizer.for_answers().encode(example.answer)
            shown[name] = list(map(tokenizer.display, tokens))
    return shown
