"""When two prompts ask the same. A model that was trained on one could answer the other from memory."""

import re
import unicodedata

_ARITHMETIC = re.compile(r"[-+*/()0-9]*=")
_INVISIBLE = dict.fromkeys("\xad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", "")
# Powers are spelled out, as Unicode's compatibility form would make 2² the same as 22.
_POWERS = {raised: f"^{digit}" for digit, raised in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
_LOOKALIKES = dict(zip("‘’“”−–—×·÷。", "''\"\"---**/."))
_PLAIN = str.maketrans(_INVISIBLE | _POWERS | _LOOKALIKES)
# `1 + 2` is `1+2`, but `1 23` is not `12 3`.
_SPACES_BETWEEN_DIGITS = re.compile(r"(?<=\d)\s+(?=\d)")
# After a number, these may be arithmetic, as in `5!` and `1,2`.
_PUNCTUATION_AFTER_A_LETTER = re.compile(r"(?<=[^\W\d])[.,;:!?]+")


def twin_key(prompt: str) -> str:
    """The same for prompts that differ only in letter case, spacing, sentence punctuation or a character's form."""
    if _ARITHMETIC.fullmatch(prompt):
        return prompt
    if not prompt.isascii():
        prompt = unicodedata.normalize("NFKC", prompt.translate(_PLAIN))
    prompt = "".join(_SPACES_BETWEEN_DIGITS.sub("\0", prompt).casefold().split())
    return _PUNCTUATION_AFTER_A_LETTER.sub("", prompt).rstrip("=.?:") + "="
