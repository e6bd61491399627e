"""Between a number and the one scaled float that the model sees."""

import math
from collections.abc import Iterable, Mapping, Sequence
from decimal import Context, Decimal
from functools import cached_property
from typing import TYPE_CHECKING

from attrs import define

from yoto_core import Number, NumberTokenizer, Traits, ValueToken, setting

if TYPE_CHECKING:
    from yoto_core import ValueHead

_TOKEN = "<num>"
_FLOAT32_DIGITS = 7
_WIDE = Context(prec=17)


@define(slots=False)
class XVal(NumberTokenizer):
    scale: str = setting("auto", "auto is linear for a narrow range, else log", choices=["auto", "linear", "log"])

    lossy = True
    value_token = _TOKEN
    value_size = 1

    def traits(self) -> Traits:
        return {"family": "xval"}

    def effective_settings(self) -> Mapping[str, str]:
        return {"scale": "linear" if self._linear else "log"}

    def number_tokens(self) -> Iterable[str]:
        return [_TOKEN]

    def head(self, width: int) -> "ValueHead":
        from yoto_xval.head import NumberHead

        return NumberHead(width)

    @cached_property
    def _linear(self) -> bool:
        profile = self.profile
        narrow = profile.largest_power - profile.smallest_power < _FLOAT32_DIGITS
        return narrow if self.scale == "auto" else self.scale == "linear"

    @cached_property
    def _zero_power(self) -> int:
        """The power of ten that the log scale maps to 0: one below the smallest number."""
        return self.profile.smallest_power - 1

    def encode_number(self, number: Number) -> list[str]:
        value = number.value
        if self._linear:
            scaled = float(value.scaleb(-self.profile.largest_power, _WIDE))
        elif value == 0:
            scaled = 0.0
        else:
            power = value.adjusted() + math.log10(abs(float(value.scaleb(-value.adjusted(), _WIDE))))
            scaled = max(0.0, power - self._zero_power) / (self.profile.largest_power - self._zero_power)
            scaled = -scaled if number.negative else scaled
        return [ValueToken(_TOKEN, [scaled])]

    def decode_number(self, tokens: Sequence[str]) -> Number:
        token, *more = tokens
        if more or not isinstance(token, ValueToken) or not abs(token.value[0]) < 2:
            raise ValueError("not one number within the range")
        (scaled,) = token.value
        if self._linear:
            return self._rounded(Decimal(scaled).scaleb(self.profile.largest_power, _WIDE))
        power = abs(scaled) * (self.profile.largest_power - self._zero_power)
        if power < 0.5:
            return Number(False, "0")
        whole, part = divmod(power + self._zero_power, 1)
        return self._rounded(Decimal(math.copysign(10**part, scaled)).scaleb(int(whole), _WIDE))

    def _rounded(self, value: Decimal) -> Number:
        digits = min(self.profile.answer_significant_digits, _FLOAT32_DIGITS)
        text = f"{value:.{digits - 1}e}" if digits and value else f"{value:.{self.profile.answer_decimals}f}"
        number = Number.parse(text)
        return number._replace(negative=number.negative and number.value != 0, fraction=number.fraction.rstrip("0"))
