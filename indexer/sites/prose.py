"""Turns the text around a signature into an entry's fields, the same way for every kind of site."""

import re
import textwrap
from dataclasses import dataclass, field, replace

from bs4 import BeautifulSoup, Tag

from groundcall.indexer.docstrings import MAX_DESCRIPTION, MAX_EXAMPLES, describe_parameters, fold, shorten
from groundcall.records import Entry, Parameter

PARAMETER_ITEM = re.compile(r"([\w*\\, ]{1,200}?) ?(?:\((.{0,500}?)\))? ?(?:[–—:]|--|$)(.*)", re.DOTALL)
WHOLE_API = (
    r"this (?:function|method|class|api|module|model|property) (?:is|has been) (?:now |being )?deprecated"
)
PART_OF_API = re.compile(r"\b(arg|argument|parameter|keyword|option|value)s?\b", re.IGNORECASE)


@dataclass
class Prose:
    paragraphs: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # Boxes that stand apart from the text.
    parameters: list[Parameter] = field(default_factory=list)
    code: list[str] = field(default_factory=list)


def parse_html(html: str) -> BeautifulSoup:
    soup = BeautifulSoup(html, "lxml")
    for formula in soup.find_all(class_="katex"):  # Holds each formula three times.
        source = formula.find("annotation")
        formula.replace_with(source.get_text() if source else formula.get_text())
    return soup


def text_of(tag: Tag) -> str:
    return fold(tag.get_text())


def classes(tag: Tag) -> list[str]:
    return [name for name in tag.get_attribute_list("class") if name]


def parameter_items(text: str) -> list[Parameter]:
    """Reads `name (type): text`. One item may describe several names."""
    if not (match := PARAMETER_ITEM.fullmatch(text)):
        return []
    names = (name.strip("*\\ ") for name in match[1].split(","))
    description = shorten(match[3].strip(), 600)
    return [
        Parameter(name, type=match[2] or "", description=description) for name in names if name.isidentifier()
    ]


def describe(entry: Entry, prose: Prose) -> None:
    paragraphs = [text for text in prose.paragraphs if text and not re.fullmatch(r"[\w ]{1,20}::?", text)]
    entry.summary = shorten(paragraphs[0], 300) if paragraphs else ""
    entry.description = shorten("\n\n".join(paragraphs), MAX_DESCRIPTION)
    entry.examples = [code for block in prose.code if (code := example_code(block))][:MAX_EXAMPLES]
    notices = (text for text in [*prose.warnings, *paragraphs[:3]] if deprecates(text, entry))
    entry.deprecation = shorten(next(notices, ""), 500)
    if len(entry.signatures) == 1 and not entry.signatures[0].parameters:
        # Sphinx prints `f()` for a C function whose signature it could not read.
        entry.signatures[0].parameters = [replace(p, default="...") for p in prose.parameters]
    # A page may describe a name again further down, as something else. The first counts, in its own place.
    first = {parameter.name: parameter for parameter in reversed(prose.parameters)}
    describe_parameters(entry, [first[parameter.name] for parameter in prose.parameters])


def example_code(block: str) -> str:
    """The code of a block, without prompts or output."""
    if re.search(r"^ *>>> ", block, re.MULTILINE):
        block = "\n".join(re.findall(r"^ *(?:>>>|\.\.\.) (.*)$", block, re.MULTILINE))
    block = textwrap.dedent(block).strip()
    return block if "(" in block and len(block) < 2500 else ""


def deprecates(text: str, entry: Entry) -> bool:
    """Whether the text deprecates the API itself, and not just one of its parameters."""
    last = re.escape(entry.name.rpartition(".")[2])
    itself = rf"^(?:warning:? )?(?:[\w.]+\.)?{last}(?:\(\))? (?:is|has been) (?:now )?deprecated"
    if re.search(f"{WHOLE_API}|{itself}", text, re.IGNORECASE):
        return True
    if not re.match(r"\W*deprecated\b", text, re.IGNORECASE):
        return False
    first_sentence = re.split(r"\. |\b[Uu]se\b", text)[0]
    names = {parameter.name for signature in entry.signatures for parameter in signature.parameters}
    return not PART_OF_API.search(first_sentence) and not names & set(re.findall(r"\w+", first_sentence))
