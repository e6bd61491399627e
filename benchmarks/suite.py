"""The settings on which rankings are measured. Some need a public file, given by its path, or Debian's fortunes."""

import re
import sysconfig
from pathlib import Path

import click

import schmidt

DATA = Path(__file__).parent / "runs" / "data"
# Set, so that sizes.py trains every size with them.
_TINY_RATES = {"train.rate": 0.02, "train.muon_rate": 0.02}
SHORT_SUMS = {"task": "addition", "addition.max_digits": 4, "train.steps": 1800, "train.batch_size": 128}
NUMBERS = {
    "addition": _TINY_RATES | SHORT_SUMS,
    "multiplication": {"task": "multiplication"},
    # One layer, since with two the padded digits pass 0.95 even at width 16.
    "harder": SHORT_SUMS | {"addition.max_digits": 8, "model.width": 32, "model.layers": 1},
    "sums": {"data": DATA / "sums.txt"},
    # In these two, six or more candidates end between 0.1 and 0.9 alone. The screen was not tuned on them.
    "narrow": SHORT_SUMS | {"addition.max_digits": 3, "model.width": 32, "train.steps": 900},
    "products": {
        "task": "multiplication",
        "multiplication.max_digits": 2,
        "metric": "exact_match",
        "train.steps": 1080,
    },
}
_TINY_TEXT = _TINY_RATES | {"task": "text", "model": "tiny", "train.alone_steps": 600, "train.steps": 720}
TEXTS = {
    "shakespeare": _TINY_TEXT | {"data": DATA / "shakespeare.txt"},
    "python": _TINY_TEXT | {"data": DATA / "python"},
    # A model alone reads it about six times.
    "small": _TINY_TEXT | {"data": DATA / "small.txt"},
    "languages": _TINY_TEXT | {"data": DATA / "languages", "group": "file"},
}
_MOLECULES = ["chars", "smiles", "selfies", "smiles+bpe:128", "smiles+bpe:256", "smiles+bpe:1024"]
# These need the series and sequences packages, and public files that are put into DATA by hand.
OTHER_KINDS = {
    "load": {"task": "series", "data": DATA / "pjm_in_zone.csv", "series.test_size": 20},
    "temperatures": {"task": "series", "data": DATA / "daily-min-temperatures.csv", "series.test_size": 20},
    "lipophilicity": _TINY_RATES
    | {
        "task": "text",
        "data": DATA / "HIV.csv",
        "probe": str(DATA / "Lipophilicity.csv"),
        "tokenizers": _MOLECULES,
        "metric": "rmse",
        "model.size": "tiny",
        "train.alone_steps": 200,
        "probes.label": "exp",
        "probes.rows": 1500,
        "text.test_size": 20,
    },
    # The model is that of english_model.py, in the working folder.
    "russian": {
        "task": "text",
        "data": DATA / "russian.txt",
        "model": "hf:english",
        "tokenizers": ["extend:25..3200", "swap:400", "swap:1600"],
        "text.validation_size": 200,
        "text.test_size": 20,
    },
}
SMALL_FIELDS = NUMBERS | TEXTS | OTHER_KINDS
_ALL_230 = {"tokenizers": ["*"], "train.alone_steps": 400, "train.batch_size": 64}
# Each is hard enough that few candidates reach its top. The test sets are small since no figure uses them.
LARGE_FIELDS = {
    "subtraction-230": _ALL_230
    | {"task": "subtraction", "subtraction.max_digits": 4, "subtraction.test_size": 100, "model.width": 40},
    "products-230": _ALL_230
    | {
        "task": "multiplication",
        "multiplication.max_digits": 2,
        "multiplication.test_size": 100,
        "metric": "exact_match",
    },
    "addition-230": _ALL_230
    | {"task": "addition", "addition.max_digits": 6, "addition.test_size": 100, "model.width": 16, "model.layers": 1},
    "python-32": _TINY_TEXT
    | {
        "data": DATA / "python",
        "tokenizers": [
            "bytes",
            "bpe:2048:digits",
            *(f"bpe:512..8192{splitting}" for splitting in ("", ":none", ":gpt4", ":super")),
            *(f"unigram:512..8192{splitting}" for splitting in ("", ":gpt4")),
        ],
        "train.alone_steps": 300,
        "eval.times": 10,
        "eval.early_size": 100,
        "text.test_size": 50,
    },
}
_TARGET = {
    "task": "text",
    "tokenizers": ["bytes", "bpe:512", "bpe:2048", "bpe:8192", "unigram:1024", "unigram:4096"],
    "target": "8x128",
    # About the tokens of a span, which is all the context that these models have.
    "target_context": 64,
    "eval.times": 1,
    "text.test_size": 50,
    "threads": 1,
}
TARGETS = {
    "python-target": _TARGET | {"data": DATA / "python"},
    "languages-target": _TARGET | {"data": DATA / "languages", "group": "file"},
}
# From the repository's root, since the candidates' names are kept with the results.
DESIGNS_FOLDER = Path("benchmarks/runs/designs")
DESIGNS = {f"hf:{DESIGNS_FOLDER}/{design}.json": design for design in schmidt.ACCURACIES}
# SuperBPE's first stage has this pattern, so all four do.
_ALGORITHMS = ["bpe:8192:indic", "unigram:8192:indic", "bpe:8192:super", "bpe:8192:indic:merges=parity"]
_DEFAULT_TEXT = {"task": "text", "group": "file", "text.test_size": 50, "threads": 1}
# On the preset's sample, Unigram would fall further short of its size.
_WHOLE_CORPUS = {"bpe.sample_bytes": 5_000_000, "unigram.sample_bytes": 5_000_000}
# Held against published models, so no default may be chosen with them in view.
PUBLISHED = {
    "designs": _DEFAULT_TEXT | {"data": DATA / "english", "tokenizers": list(DESIGNS)},
    "algorithms": _DEFAULT_TEXT | _WHOLE_CORPUS | {"data": DATA / "europarl", "tokenizers": _ALGORITHMS},
}
FIELDS = SMALL_FIELDS | LARGE_FIELDS
SETTINGS = FIELDS | TARGETS | PUBLISHED
CORPORA = [name for name, settings in SETTINGS.items() if settings.get("task") == "text"]
# The priors are not fitted to these, and no constant of the search was chosen with them in view.
HELD_OUT = ("addition-230", "python-32", "sums", "languages", "temperatures", "lipophilicity")
_SUMS_ROWS = 2_500
_SMALL_BYTES = 380_000
# Of the Debian packages fortunes, fortunes-de, fortunes-ru and fortunes-zh.
_FORTUNES = Path("/usr/share/games/fortunes")
_LANGUAGES = {"english": "[d-z]*.u8", "german": "de/*.u8", "russian": "ru/*.u8", "chinese": "chinese.u8"}
_LANGUAGE_BYTES = 1_000_000
_LEAST_OF_A_FILE = 50_000

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
sums_option = click.option("--sums", type=_FILE, help="train_3digit_10000.txt of Lee et al. 2023.")
shakespeare_option = click.option("--shakespeare", type=_FILE, help="The Tiny Shakespeare text file.")
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
nltk_option = click.option("--nltk", type=FOLDER, help="The folder `corpora` of nltk_data, unpacked.")


def marked(setting):
    return f"{setting} †" if setting in HELD_OUT else setting


def files_in(folder):
    if not (paths := sorted(path for path in folder.rglob("*") if path.is_file() and path.name != "README")):
        raise click.ClickException(f"{folder} has no files")
    return paths


def write_group(path, sources, size):
    """Up to `size` bytes from the starts of the files, so that no long one stands for all."""
    share = max(_LEAST_OF_A_FILE, size // len(sources))
    text = b"\n".join(source.read_bytes()[:share] for source in sources)[:size]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text.decode(errors="ignore").replace("\r\n", "\n"))


def _write_languages():
    sources = {name: sorted(_FORTUNES.glob(pattern)) for name, pattern in _LANGUAGES.items()}
    if all(sources.values()):
        (DATA / "languages").mkdir(exist_ok=True)
        for name, paths in (sources | {"python": sorted((DATA / "python").iterdir())}).items():
            # Less the terminal's colours.
            text = re.sub(rb"\x1b\[[\d;]*m", b"", b"".join(map(Path.read_bytes, paths)))
            (DATA / "languages" / f"{name}.txt").write_bytes(text[: text.rfind(b"\n", 0, _LANGUAGE_BYTES)])


def available(names, sums, shakespeare):
    """Writes the data that is missing, and gives those of `names`, or of all, that have theirs."""
    if not (DATA / "python").exists():
        (DATA / "python").mkdir(parents=True)
        for path in Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"):
            (DATA / "python" / path.name).write_bytes(path.read_bytes())
    if not (DATA / "languages").exists():
        _write_languages()
    if sums:
        (DATA / "sums.txt").write_text("".join(sums.read_text().splitlines(keepends=True)[:_SUMS_ROWS]))
    if shakespeare:
        (DATA / "shakespeare.txt").write_bytes(shakespeare.read_bytes())
        (DATA / "small.txt").write_bytes(shakespeare.read_bytes()[:_SMALL_BYTES])
    return [name for name in names or FIELDS if Path(SETTINGS[name].get("data", DATA)).exists()]
