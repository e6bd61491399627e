"""How a pretrained model expects a row: what stands around the prompt, and which token ends the answer."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence

from yoto_core.interfaces.tokenizer import Tokenizer


class Conversation(str):
    """A prompt of several messages, each with a `role` and a `content`. As text it is the last one's content.

    >>> Conversation([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "12+3"}])
    '12+3'
    """

    messages: list[Mapping[str, str]]

    def __new__(cls, messages: Iterable[Mapping[str, str]]) -> "Conversation":
        listed = list(messages)
        self = super().__new__(cls, listed[-1]["content"])
        self.messages = listed
        return self


class Framing(ABC):
    """What `Architecture.framing` gives for a candidate that is built on the model's own tokenizer.

    Alone, such a candidate has no tag, and its softmax runs over the whole vocabulary.
    """

    # The candidate with every token, and not only those that the data needs.
    tokenizer: Tokenizer
    # Whether that is the model's own tokenizer, unchanged. It has no tag in a screen either.
    is_own: bool
    # Whether prompts go through a chat template, and so may be a `Conversation`.
    chats: bool
    # The one of its tokens that closes an answer, and all at which generation stops.
    end_token: str | None
    stop_tokens: Sequence[str]
    # Those whose rows a backbone that freezes rows leaves as they are, though the data has them.
    fixed_tokens: Collection[str] = ()

    @abstractmethod
    def encode_prompt(self, writer: Tokenizer, prompt: str) -> list[str]:
        """All the tokens before the answer, and at least one. `writer` is `tokenizer`, or its variant for this row."""
