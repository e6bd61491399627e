"""The name under which a job stores a candidate, for any name that `run` took or that yoto has shown."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from yoto_core.errors import InputError, unknown
from yoto_core.present.words import listed
from yoto_core.store.folder import Folder
from yoto_core.store.local_paths import short_forms

# As `new_study` notes a candidate that it merged with another.
_MERGED = re.compile(r"(.+) is the same tokenizer as (.+), so only that one is trained\.")


def matching_names(pattern: str, names: Sequence[str], model: str, notes: Iterable[str] = ()) -> list[str]:
    """Those of `names` that a name or a glob stands for.

    Args:
        model: the job's backbone. On a pretrained one, `3digit` stands for `hf:NAME+3digit`.
        notes: the job's, which say which candidates were merged.
    """
    stored = {name: name for name in names}
    stored |= {match[1]: match[2] for match in map(_MERGED.fullmatch, notes) if match and match[2] in names}
    spellings = {name: {*short_forms(name), name.removeprefix(f"{model}+")} for name in stored}
    found = [name for name in stored if name == pattern]
    found = found or [name for name in stored if pattern in spellings[name]]
    found = found or [name for name in stored if any(fnmatchcase(spelling, pattern) for spelling in spellings[name])]
    return list(dict.fromkeys(stored[name] for name in found))


def candidates_in(folder: Folder, pattern: str) -> list[str]:
    profile, _ = folder.tokenizer_states()
    return matching_names(pattern, folder.config.tokenizers, folder.config.model.backbone, profile.notes)


def the_candidate(folder: Folder, name: str) -> str:
    found = candidates_in(folder, name)
    if not found:
        raise unknown("candidate", name, folder.config.tokenizers)
    if len(found) > 1:
        raise InputError(f"{name} stands for {len(found)} candidates: {listed(found)}. Name one")
    return found[0]
