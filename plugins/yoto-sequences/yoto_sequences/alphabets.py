"""Telling nucleotides from other letters."""

from collections import Counter

_NUCLEOTIDE_SHARE = 0.9


def nucleotides(counts: Counter[str]) -> str:
    """The four bases, if nearly all of these letters are DNA or RNA. Else nothing."""
    bases = "ACGU" if counts["U"] > counts["T"] else "ACGT"
    # An N is an unknown base, and a dash a gap in an alignment.
    known = counts.total() - counts["N"] - counts["-"]
    return bases if sum(counts[base] for base in bases) >= _NUCLEOTIDE_SHARE * known else ""
