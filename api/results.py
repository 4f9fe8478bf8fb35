"""Puts what the retriever found into a reply's terms."""

from collections.abc import Sequence

from groundcall.markup import one_line
from groundcall.records import Entry
from groundcall.replies import SearchResult
from groundcall.retriever.search import Hit, Ranking


def why_no_match(ranking: Ranking) -> str:
    if ranking.missing:
        return (
            f"The question names {ranking.missing[0]}, which is not indexed. If it is installed,"
            " add it with `groundcall index NAME`."
        )
    return "No API in the index seems to do this. Try other words, or name the library."


def results_of(hits: list[Hit]) -> list[SearchResult]:
    return [search_result(hit.entry, hit.score, hit.names[1:], hit.twins) for hit in hits]


def search_result(entry: Entry, score: float, aliases: list[str], twins: Sequence[str] = ()) -> SearchResult:
    facts = entry.kind, entry.signature, one_line(entry.summary), entry.source, entry.version, entry.url
    return SearchResult(entry.name, aliases, *facts, round(score, 4), list(twins))
