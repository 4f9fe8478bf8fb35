"""No text of the default index is shown with markup. `make sweep-docs` reads every entry, and CI a sample."""

import os
import random
import re

import pytest

from groundcall.api.results import search_result
from groundcall.indexer.manual import readable_entry
from groundcall.replies import cite

SAMPLE = 1500
MARKUP = {
    "role": r":(?:py:)?(?:class|func|meth|attr|math|ref|obj|mod|data|doc|exc|const|any|term):",
    "directive": r"(?<!\S)\.\. ?[\w-]+ ?::|(?<!\S)\.\. [_\[]",
    "field": r":(?:param|type|rtype|returns?|raises|nowrap)\b[\w ]*:",
    "backtick": r"`",
    "link": r"\] ?\((?:https?:|\.{0,2}/|#)|<https?://|<#\w|\[![A-Z]+\]",
    "tag": r"</?(?:Tip|Added|Changed|Deprecated|br|img|div|span|table|td|tr|code|a href)\b",
    "emphasis": r"(?<![\w*)])\*\*[A-Za-z][^*\n]{0,60}\w\W?\*\*(?![\w*])|(?<!\S)\*[a-z]+\*(?![\w*])",
    "latex": r"\\(?:frac|text\w*|math\w+|sum|sqrt|begin|left|right|times|cdot|alpha|beta|sigma)\b|\$\$|\\\(",
    "heading": r"(?m)^#{1,6} \w|^(?:={4,}|-{4,})$",
    "list": r"(?m)^ *- [^\n]*?(?: - \w+(?::| --) [^\n]*?){3}",
    "doctest": r"# x?doctest|(?<!\S)>>> ",
    "placeholder": "[\ue000\ue001]",
}
IN_CODE = r"^~[a-z]\w*\.\w|:(?:class|func|meth|attr|math):|\\(?:frac|text|mathbb|begin)\b"


def markup_in(text):
    """The kinds of markup in a text. Only code spans may stay."""
    prose = re.sub(r"`[^`\n]+`", "code", text)
    found = [kind for kind, pattern in MARKUP.items() if re.search(pattern, prose)]
    return found + ["code"] * any(re.search(IN_CODE, code) for code in re.findall(r"`([^`\n]+)`", text))


def shown_texts(entry):
    """All that the entry's page, a hover, a search result and a citation show of it."""
    shown = readable_entry(entry)
    assert not shown.docstrings
    yield from (shown.summary, shown.description, shown.deprecation, search_result(entry, 1, []).summary)
    for parameter in [p for one in shown.signatures for p in one.parameters] + shown.extra_keywords:
        yield parameter.description
        yield parameter.type.replace("*", "")
    stored = [p for one in entry.signatures for p in one.parameters] + entry.extra_keywords
    yield from (citation.quote for citation in cite(entry, stored))
    yield from re.findall(r"# x?doctest", "".join(shown.examples))


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("See :class:`~torch.nn.Linear`.", "role"),
        (".. math:: x", "directive"),
        ("``x``", "backtick"),
        ("[paper](https://example.org)", "link"),
        ('<Added version="2.7.0"/>', "tag"),
        ("**input**: a tensor", "emphasis"),
        (r"\frac{1}{2}", "latex"),
        ("[`~datasets.Dataset`]", "code"),
        ("# xdoctest: +SKIP", "doctest"),
    ],
)
def test_the_sweep_knows_markup(text, kind):
    assert kind in markup_in(text)


def test_no_entry_shows_markup(real_snapshot):
    keys = [key for source in real_snapshot.sources for key in real_snapshot.ids_of(source.name)]
    if not os.environ.get("GROUNDCALL_TEST_ALL"):
        keys = random.Random(0).sample(real_snapshot.searchable_ids(), SAMPLE)
    seen, faults = set(), {}
    for entry in map(real_snapshot.by_id, keys):
        for text in set(shown_texts(entry)) - seen:
            seen.add(text)
            if kinds := markup_in(text):
                faults[entry.name] = kinds
    assert len(seen) > SAMPLE
    assert faults == {}
