"""What a question and its context say outright: libraries, names of APIs, and the classes at hand."""

import functools
import re
from collections.abc import Collection
from dataclasses import dataclass

from groundcall.checker.outline import Outline
from groundcall.indexer.snapshot import Snapshot
from groundcall.libraries.packs import Packs
from groundcall.records import Entry

DOTTED = re.compile(r"(?<![\w./-])[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+")
COMPOUND = re.compile(r"(?<![\w./-])(?:[a-z]+(?:_[a-z0-9]+)+|[A-Z]\w*[a-z][A-Z]\w*)(?![\w/-]|\.\w)")
# "Like lib.gather" names the library that the asker knows, not the one that they want.
COMPARISON = re.compile(
    r"\b(?:like|equivalent (?:of|to|for)|counterpart (?:of|to)|version of|analog(?:ue)? of|similar to) \W?$",
    re.IGNORECASE,
)


@dataclass
class Hints:
    wanted: set[str]  # Indexed libraries that the question names, or else that the context imports.
    from_context: bool
    kin: set[str]  # The companions of the wanted libraries.
    compared: set[str]  # Libraries that it names only to compare with.
    missing: list[str]  # Libraries that it names, and that the index lacks.
    named: list[Entry]
    exact: Entry | None  # The question is this API's name, or a call of it.
    classes: set[str]  # Those of the context's variables, with their bases.


@functools.lru_cache(maxsize=4)
def library_words(packs: Packs, indexed: frozenset[str]) -> tuple[re.Pattern[str], dict[str, list[str]]]:
    """A pattern for what people call libraries, the longest first, and the packages that each may mean."""
    meanings: dict[str, list[str]] = {}
    for package in sorted({*indexed, *packs.libraries, *packs.other_libraries}):
        words = [package, *packs.of(package).words, *packs.other_libraries.get(package, ())]
        for word in dict.fromkeys(re.sub("[-_]", " ", word.lower()) for word in words):
            meanings.setdefault(word, []).append(package)
    spellings = (re.escape(word).replace(r"\ ", "[-_ ]") for word in sorted(meanings, key=len, reverse=True))
    return re.compile(rf"(?<![\w/.])(?:{'|'.join(spellings)})(?![\w/])", re.IGNORECASE | re.ASCII), meanings


def without_library(packs: Packs, package: str, query: str) -> str:
    """The question without what people call this library, unless that is all of it."""
    names = [package, *packs.of(package).words, *packs.other_libraries.get(package, ())]
    pattern = rf"(?:\b(?:in|with|using) )?(?<![\w/.])(?:{'|'.join(map(re.escape, names))})(?![\w/])[.:,]?"
    return " ".join(re.sub(pattern, " ", query, flags=re.IGNORECASE).split()) or query


def read_hints(snapshot: Snapshot, libraries: Collection[str], query: str, context: Outline) -> Hints:
    packs = snapshot.packs
    pattern, meanings = library_words(packs, frozenset(libraries))
    wanted, compared, missing = set[str](), set[str](), list[str]()
    for match in pattern.finditer(query):
        meant = meanings[re.sub("[-_]", " ", match[0].lower())]
        indexed = [package for package in meant if package in libraries]
        if COMPARISON.search(query[: match.start()][-30:]):
            compared.update(indexed)
        else:
            wanted.update(indexed)
            missing += [] if indexed else [packs.of(meant[0]).family if len(meant) > 1 else meant[0]]
    from_context = not wanted and bool(imported := context.packages.intersection(libraries))
    wanted = imported if from_context else wanted
    names = DOTTED.findall(query) + COMPOUND.findall(query)
    alone = re.fullmatch(r"`*([\w./:@+-]+)`*(?:(\(.*| with .*)|\?)?", query.strip(), re.DOTALL)
    classes = filter(None, map(snapshot.get, set(context.variables.values())))
    return Hints(
        wanted,
        from_context,
        kin={other for package in wanted for other in packs.kin(package)},
        compared=compared - wanted,
        missing=list(dict.fromkeys(missing)),
        named=[
            entry
            for name in names[:8]
            if name not in context.variables and (entry := find_name(snapshot, name))
        ],
        exact=find_name(snapshot, alone[1]) if alone and (not alone[2] or "." in alone[1]) else None,
        classes={name for cls in classes for name in (cls.name, *cls.bases)},
    )


def find_name(snapshot: Snapshot, name: str) -> Entry | None:
    """The API with this full name, or the only one whose name ends so."""
    entry = snapshot.resolve(snapshot.packs.expand(name))
    if entry is None and name.isascii():
        endings = [
            full for full in snapshot.names_ending(name.rpartition(".")[2]) if full.endswith(f".{name}")
        ]
        found = {match.name: match for match in map(snapshot.get, endings[:50]) if match and match.searchable}
        entry = next(iter(found.values())) if len(found) == 1 else None
    return entry if entry and entry.kind != "module" else None
