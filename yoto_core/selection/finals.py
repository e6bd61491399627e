"""Whom to train alone next. It needs only scores, so benchmarks can replay it on stored ones.

The screen orders the field well, but cannot settle the top. So the finals search along its order, from the top and
from the far end, try the leader's relatives, and give further seeds to those in doubt, as in top-two sampling
(Russo 2016).
"""

from collections.abc import Mapping, Sequence, Set

from attrs import Factory, frozen

from yoto_core.selection.verdict import Judgement

SHORTLIST = 3
# Results must not depend on the machine, so a round has this many models however many cores there are.
_ROUND = 2
# Vocabularies that differ by this factor learn at such different paces that the screen may misjudge them.
_OTHER_FAMILY = 3
_CONTENDER = 0.2
# Relatives have more than this share of their joint vocabulary in common.
_RELATED = 0.5


@frozen
class Field:
    """The candidates that did not fail, as the screen ordered them.

    Attributes:
        sizes: each one's vocabulary.
        required: the baseline, and those that were added after the screen.
        shared_tokens: each one's tokens, where the screen shared them.
    """

    order: Sequence[str]
    sizes: Mapping[str, int]
    required: Sequence[str] = ()
    shared_tokens: Mapping[str, Set[str]] = Factory(dict)

    def shortlist(self) -> list[str]:
        """The first two, and the best whose vocabulary is unlike theirs; failing that, the third."""
        leaders, rest = list(self.order[: SHORTLIST - 1]), self.order[SHORTLIST - 1 :]

        def unlike(name: str) -> bool:
            return all(not 1 / _OTHER_FAMILY < self.sizes[name] / self.sizes[each] < _OTHER_FAMILY for each in leaders)

        return leaders + [*filter(unlike, rest), *rest][:1]

    def neighbours(self, name: str) -> list[str]:
        at = self.order.index(name) if name in self.order else None
        return [] if at is None else [*self.order[max(0, at - 1) : at], *self.order[at + 1 : at + 2]]

    def relatives(self, name: str) -> list[str]:
        """The screen's first two of them and its last. Relatives train each other's embeddings there, which hides
        their differences and sinks the odd one out."""
        own = self.shared_tokens.get(name, frozenset())
        others = {each: self.shared_tokens.get(each, frozenset()) for each in self.order if each != name}
        related = [each for each, theirs in others.items() if len(own & theirs) > _RELATED * len(own | theirs)]
        return related[:2] + related[2:][-1:]


def challengers(field: Field, seeds: Mapping[str, int], judgement: Judgement | None) -> list[str]:
    """Those not yet trained alone that a verdict should wait for. `judgement` is None if no finalist has learned."""
    if judgement and judgement.is_unbeatable:
        return []
    scored = [judgement.winner, *judgement.rivals] if judgement else []
    contenders = judgement.might_win(scored, _CONTENDER) if judgement else []
    relatives = field.relatives(judgement.winner) if judgement else []
    # The screen's last is the audit. If it does well, the screen is wrong here, and the search goes on from it.
    wanted = [*relatives, *(each for name in contenders for each in field.neighbours(name)), *field.order[-1:]]
    return [name for name in dict.fromkeys(wanted) if name not in seeds]


def untested(field: Field, seeds: Mapping[str, int], judgement: Judgement | None) -> list[str]:
    """All whom the finals still owe a first model."""
    wanted = [*field.shortlist(), *challengers(field, seeds, judgement)]
    return [name for name in dict.fromkeys(wanted) if name not in seeds]


def has_lead(field: Field, seeds: Mapping[str, int], judgement: Judgement | None) -> bool:
    """A lead among the finalists counts only once the winner has met all who might beat it."""
    return bool(judgement and judgement.is_lead and not untested(field, seeds, judgement))


def next_finalists(field: Field, seeds: Mapping[str, int], judgement: Judgement | None, insist: bool) -> list[str]:
    """One name for each model of the next round, most needed first. None are left once the verdict is settled.

    Args:
        seeds: how many models each candidate has had.
        judgement: of the finalists so far; None if none has learned.
        insist: go on even if the verdict is settled.
    """
    if opening := [name for name in dict.fromkeys([*field.required, *field.shortlist()]) if name not in seeds]:
        return opening
    waiting = challengers(field, seeds, judgement)
    if judgement is None:
        return waiting or ([name for name in field.order if name not in seeds] + list(seeds))[: _ROUND * insist]
    winner, posterior = judgement.winner, judgement.posterior
    rivals = sorted(judgement.rivals, key=lambda name: -posterior.chance_ahead(name, winner))
    if not rivals:
        return waiting[:_ROUND]
    # No verdict rests on one seed, and until some seeds are repeated nobody knows what a gap is worth.
    if seeds[winner] == 1:
        return [winner, *(waiting[-1:] if max(seeds.values()) > 1 or rivals[0] not in judgement.tied_with else rivals)][
            :_ROUND
        ]
    wanted = waiting[:_ROUND]
    if (judgement.is_lead or judgement.is_draw) and not insist:
        return wanted
    # A seed removes the more doubt, the fewer its candidate has had.
    doubts = {name: max(posterior.chance_ahead(name, winner), 1e-4) for name in rivals}
    doubts[winner] = doubts[rivals[0]]
    return [*wanted, *sorted(doubts, key=lambda name: -doubts[name] / seeds[name] ** 2)][:_ROUND]
