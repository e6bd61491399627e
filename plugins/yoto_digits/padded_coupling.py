"""Position coupling as its authors' code has it for addition (Cho et al. 2024)."""

from yoto_core import Number, Traits, split_numbers
from yoto_digits.design import Design
from yoto_digits.tokenizer import Digits

_DESIGN = Design(1, ("reverse-answer", "coupled"))


class PaddedCoupling(Digits):
    """A prompt's integers are padded with zeros to the longest of them, and the reversed answer to one digit more.

    So every digit of the answer has a digit of each operand at its position id, and the answer's length is known.
    """

    answers_follow_prompts = True
    # The digits that the integers of the current row are padded to.
    _row_width = 0

    def __init__(self, design: Design = _DESIGN, offset: int = 0, in_answer: bool = False) -> None:
        super().__init__(design, offset, in_answer)

    def traits(self) -> Traits:
        return {**super().traits(), "format": "reverse-answer-row-pad-coupled", "length": "row-pad"}

    def encode(self, text: str) -> list[str]:
        if not self.in_answer:
            lengths = [len(piece.integer) for piece in split_numbers(text) if isinstance(piece, Number)]
            self._row_width = max(lengths, default=0)
            self._answers._row_width = self._row_width + 1
        return super().encode(text)

    def encode_number(self, number: Number) -> list[str]:
        return super().encode_number(number._replace(integer=number.integer.zfill(self._row_width)))
