"""A number is one token that carries its digits. No float holds the whole number, so none is rounded."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from yoto_core import Number, NumberTokenizer, Traits, ValueToken

if TYPE_CHECKING:
    from yoto_core import ValueHead

_TOKEN = "<fone>"
# Signs are carried as digits too, far apart on the circle.
_PLUS, _MINUS, _NO_EXPONENT = "0", "5", "2"


class Fone(NumberTokenizer):
    value_token = _TOKEN

    def fit(self, texts: Iterable[str]) -> None:
        profile = self.profile
        # The lengths of the sign, the mantissa, the exponent's sign and the exponent.
        self._fields = [1, profile.integer_digits + profile.fraction_digits]
        if profile.exponent_digits:
            self._fields += [1, profile.exponent_digits]
        self.value_size = sum(self._fields)

    def traits(self) -> Traits:
        return {"family": "fone"}

    def number_tokens(self) -> Iterable[str]:
        return [_TOKEN]

    def head(self, width: int) -> "ValueHead":
        from yoto_fone.head import FourierHead

        return FourierHead(width, self._fields)

    def encode_number(self, number: Number) -> list[str]:
        profile, exponent = self.profile, number.exponent
        digits = _MINUS if number.negative else _PLUS
        digits += number.integer.zfill(profile.integer_digits) + number.fraction.ljust(profile.fraction_digits, "0")
        if profile.exponent_digits or exponent is not None:
            if exponent is None:
                digits += _NO_EXPONENT
            else:
                digits += _MINUS if exponent < 0 else _PLUS
            digits += str(abs(exponent or 0)).zfill(profile.exponent_digits)
        if len(digits) != self.value_size:
            raise ValueError(f"{number} has more digits than any number in the data")
        return [ValueToken(_TOKEN, map(float, digits))]

    def decode_number(self, tokens: Sequence[str]) -> Number:
        token, *more = tokens
        if more or not isinstance(token, ValueToken):
            raise ValueError("not one number")
        digits = "".join(str(round(digit)) for digit in token.value)
        point, end = 1 + self.profile.integer_digits, 1 + self._fields[1]
        exponent = None
        if digits[end:] and digits[end] != _NO_EXPONENT:
            exponent = int(digits[end + 1 :]) * (-1 if digits[end] == _MINUS else 1)
        return Number(digits[0] == _MINUS, digits[1:point].lstrip("0") or "0", digits[point:end].rstrip("0"), exponent)
