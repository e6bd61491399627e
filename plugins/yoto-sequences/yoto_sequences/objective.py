"""Bits per byte of whole molecules."""

from yoto_core import Corpus, Profile


class Molecules(Corpus):
    """A model must also say where a molecule ends, or a spelling that leaves that open longest would pay least."""

    ends = True
    unit = "molecules"

    def made_up_prompt(self, profile: Profile) -> str:
        return "CC"

    def most_tokens(self, longest_answer: int) -> int:
        return max(super().most_tokens(longest_answer), longest_answer)
