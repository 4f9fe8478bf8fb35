"""Makes entries of what the probe reports."""

import hashlib
import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from groundcall.indexer import docstrings
from groundcall.indexer.packages.checking import Checking
from groundcall.indexer.packages.interpreter import Installed, NotInstalledError, locate, run_probe
from groundcall.indexer.packages.links import docs_url
from groundcall.indexer.packages.stubs import Stubs
from groundcall.indexer.sources import Reading, Source, Visit
from groundcall.libraries.packs import Packs
from groundcall.records import Entry, Signature

Record = dict[str, Any]
# A method with one name and summary on many classes is searchable on this many of them.
MAX_COPIES = 2
# An inherited method lists its names on this many subclasses, the most mentioned first.
MAX_SUBCLASSES = 12


def read(source: Source, visit: Visit) -> Reading | None:
    installed = locate(visit.python, source.package)
    if installed is None:
        raise NotInstalledError(f"{source.package} is not installed in {visit.python}")
    known = msgspec.json.encode([probe_request(visit.packs, source.package), visit.packs.of(source.package)])
    fingerprint = f"{installed.fingerprint}-{hashlib.sha256(known).hexdigest()[:12]}"
    if fingerprint == visit.fingerprint:
        return None
    entries, warnings = read_package(visit.python, source.package, installed, source.timeout, visit.packs)
    reading = Reading(entries[0].version, entries, fingerprint, installed.watched_path, warnings)
    return replace(reading, watched_code=installed.watched_code, watched_state=installed.watched_state)


def probe_request(packs: Packs, package: str) -> Record:
    """The share of the packs that the probe acts on."""
    library = packs.of(package)
    quirks = msgspec.to_builtins(library.quirks)
    quirks["collections"] = [path for row in library.quirks.choices for path in row.collections]
    for key in ("plain_classes", "data_classes"):  # A class may derive from another library's.
        quirks[key] = [name for other in packs.libraries.values() for name in getattr(other.quirks, key)]
    request = {key: getattr(library, key) for key in ("default", "internal", "legacy", "preferred", "links")}
    return request | {"package": package, "quirks": quirks}


def read_package(
    python: str, package: str, installed: Installed, timeout: float, packs: Packs
) -> tuple[list[Entry], list[str]]:
    """The package's entries, its own first, and a warning about the objects that could not be inspected."""
    library = packs.of(package)
    *records, shared = run_probe(python, "read", probe_request(packs, package), timeout)
    warnings = []
    if unreadable := shared["unreadable"]:
        name, error = next(iter(unreadable.items()))
        warnings.append(
            f"{len(unreadable)} of its objects could not be inspected, so their uses are not checked;"
            f" the first is {name} ({error})"
        )
    checking = Checking(package, library.quirks, shared)
    stubs = Stubs(Path(installed.root), package, library.stubs)
    version = installed.version or records[0].get("version", "")
    entries: dict[str, Entry] = {}
    for record in records:
        if record["name"] not in entries:
            entry = entries[record["name"]] = make_entry(record, stubs, checking, version)
            entry.searchable &= not packs.is_legacy(entry.name)
    checking.resolve_results(entries)
    hidden = tuple(shared["hidden"])
    shown = [r for r in records if r["public"] or not r["name"].startswith(hidden)]
    count_mentions(entries, [record for record in shown if not record["name"].endswith(".__iter__")])
    public = {record["name"] for record in records if record["public"]}
    add_short_paths(entries, package, public)
    for entry in list(entries.values()):
        if entry.kind == "class" and entry.name in public:
            adopt_private_members(entry, entries, public)
    name_members(entries, public)
    hide_copies(entries)
    for entry in entries.values():
        owner = entries.get(entry.name.rpartition(".")[0])
        if owner and owner.kind == "module" and entry.kind == "attribute":
            owner.members[entry.name.rpartition(".")[2]] = entry.name
        if entry.name in public:
            page = owner.name if owner and owner.kind == "class" else entry.name
            entry.url = docs_url(library, entry, page) or installed.url
    return list(entries.values()), warnings


def make_entry(record: Record, stubs: Stubs, checking: Checking, version: str) -> Entry:
    doc = docstrings.parse(record.get("doc", ""))
    constructor_doc = docstrings.parse(record.get("constructor_doc", ""))
    entry = Entry(
        name=record["name"],
        kind=record["kind"],
        version=version,
        aliases=record.get("aliases", []),
        summary=doc.summary or constructor_doc.summary,
        description=doc.description,
        examples=doc.examples or constructor_doc.examples,
        deprecation=docstrings.fold(
            str(record.get("deprecation") or doc.deprecation or record.get("warning", ""))
        ),
        signatures=msgspec.convert(record.get("signatures", []), list[Signature]),
        static=record.get("static", False),
        context_manager=record.get("context_manager", False),
        value_type=record.get("type", ""),
        defined_as=record.get("defined_as", ""),
        members=record.get("members", {}),
        members_complete=record.get("members_complete", False),
        bases=record.get("bases", []),
    )
    if record["public"] or entry.kind in ("method", "attribute"):  # A public class may inherit these.
        texts = dict.fromkeys(docstrings.clean(record.get(key, "")) for key in ("doc", "constructor_doc"))
        entry.docstrings = [text[: docstrings.MAX_DOCSTRING] for text in texts if text]
    from_stubs = entry.kind in ("function", "method") and not entry.signatures and "qualified_name" in record
    if from_stubs:
        qualified_name = record["qualified_name"]
        module = entry.defined_as.removesuffix(f".{qualified_name}")
        entry.signatures = stubs.signatures(
            module, qualified_name, entry.kind == "method" and not entry.static
        )
    entry.signatures_complete = bool(entry.signatures)
    if doc.signature and not any(not p.variadic for s in entry.signatures for p in s.parameters):
        entry.signatures_complete = False
        entry.signatures.insert(0, doc.signature)
    docstrings.describe_parameters(entry, [*doc.parameters, *constructor_doc.parameters])
    checking.fill(entry, record, doc, from_stubs)
    last = entry.name.rpartition(".")[2]
    described = bool(entry.summary) and not record.get("doc_inherited")
    prominent = entry.kind in ("function", "class") and entry.name.count(".") == 1
    special = last == "forward" or (last.startswith("_") and last != "__call__")
    entry.searchable = (
        record["public"] and entry.kind != "module" and (described or prominent) and not special
    )
    return entry


def count_mentions(entries: dict[str, Entry], records: list[Record]) -> None:
    """Counts the docstrings that use each name as code, which tells central APIs from obscure ones."""
    counts: Counter[str] = Counter()
    for doc in {record.get("doc", "") for record in records}:
        counts.update(set(re.findall(r"(?<=[.`])\w+|\b\w+(?=[(.]\w|\()", doc)))
    for entry in entries.values():
        owner = entries.get(entry.name.rpartition(".")[0])
        entry.mentions = counts[entry.name.rpartition(".")[2]]
        if owner and owner.kind == "class":
            entry.mentions = min(entry.mentions, owner.mentions)


def add_short_paths(entries: dict[str, Entry], package: str, public: set[str]) -> None:
    """If the top package offers a deep subpackage, people write `top.sub.f` for `top.a.sub.f`."""
    for member, target in entries[package].members.items():
        module = entries.get(target)
        if target in public and target.count(".") > 1 and target.endswith(f".{member}") and module:
            for name, found in module.members.items() if module.kind == "module" else ():
                entry, short = entries.get(found), f"{package}.{member}.{name}"
                is_own = entry and f"{target}.{name}" == entry.name and entry.kind != "module"
                if (
                    entry
                    and is_own
                    and found in public
                    and short not in entries
                    and short not in entry.aliases
                ):
                    entry.aliases.insert(0, short)


def adopt_private_members(cls: Entry, entries: dict[str, Entry], public: set[str]) -> None:
    """Names the members of a private base after its first public subclass: `torch.Tensor.view`."""
    for base in (entries[name] for name in cls.bases if name in entries):
        if base.name in public:
            return
        for member, target in base.members.items():
            name = f"{cls.name}.{member}"
            if target in entries and member not in cls.members and not member.startswith("_"):
                inherited = entries[target]
                searchable = cls.searchable and bool(inherited.summary) and member != "forward"
                entries[name] = replace(inherited, name=name, searchable=searchable, mentions=cls.mentions)
                cls.members[member] = name
                public.add(name)


def name_members(entries: dict[str, Entry], public: set[str]) -> None:
    """Gives members their other names: on their class's aliases, and on the classes that inherit them."""
    classes = sorted(
        (e for e in entries.values() if e.kind == "class" and e.name in public), key=lambda e: -e.mentions
    )
    subclasses: dict[str, list[Entry]] = defaultdict(list)
    for cls in classes:
        for base in cls.bases:
            subclasses[base].append(cls)
    for cls in classes:
        for member, target in cls.members.items():
            if entry := entries.get(target):
                inheriting = (
                    subclass.name
                    for subclass in subclasses[cls.name][: 4 * MAX_SUBCLASSES]
                    if definer(subclass, member, entries) is cls
                )
                entry.aliases = [
                    f"{name}.{member}" for name in [*cls.aliases, *list(inheriting)[:MAX_SUBCLASSES]]
                ]
                if is_mixin(cls) and len(entry.aliases) > len(cls.aliases):
                    familiar = entry.aliases.pop(len(cls.aliases))
                    entry.aliases.append(entry.name)
                    entry.name = cls.members[member] = familiar
                    entry.mentions = max(entry.mentions, entries[familiar.rpartition(".")[0]].mentions // 4)
                    public.add(familiar)


def is_mixin(cls: Entry) -> bool:
    """A base that is tucked away in a submodule. People know its methods by the classes that use it."""
    return cls.name.count(".") > 1 and bool(re.search(r"Mixin$|\.Base[A-Z]\w*$", cls.name))


def definer(cls: Entry, member: str, entries: dict[str, Entry]) -> Entry | None:
    lineage = (entries[name] for name in [cls.name, *cls.bases] if name in entries)
    return next((owner for owner in lineage if member in owner.members), None)


def hide_copies(entries: dict[str, Entry]) -> None:
    seen: Counter[tuple[str, str]] = Counter()
    members = [
        entry for entry in entries.values() if entry.searchable and entry.kind in ("method", "attribute")
    ]
    for entry in sorted(members, key=lambda entry: (-entry.mentions, len(entry.name), entry.name)):
        key = entry.name.rpartition(".")[2], entry.summary
        seen[key] += 1
        entry.searchable = seen[key] <= MAX_COPIES
