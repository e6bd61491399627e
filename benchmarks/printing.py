"""Figures as the docs show them."""

from statistics import fmean

import click


def table(head, rows):
    for row in (head, ["---"] * len(head), *rows):
        click.echo(f"| {' | '.join(map(str, row))} |")
    click.echo()


def mean(values, form=".3f"):
    values = [value for value in values if value is not None]
    return format(fmean(values), form) if values else "–"


def count(flags):
    flags = list(flags)
    return f"{sum(flags)} of {len(flags)}"
