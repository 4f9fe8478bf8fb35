"""Holds freely written code against the index, the request and the user's file."""

import ast
import re
from collections.abc import Iterable
from dataclasses import replace

from groundcall.checker.check import Checker
from groundcall.checker.outline import Outline, bound_names, free_names, imports_in
from groundcall.checker.source import compile_errors
from groundcall.generator import choosing, prompt
from groundcall.generator.answer import Step, undefined_names, unmade_names
from groundcall.generator.binding import loop_names
from groundcall.generator.drafts import parse
from groundcall.generator.imports import join
from groundcall.records import Entry
from groundcall.replies import Answer, cite
from groundcall.retriever.words import stems


def review(checker: Checker, code: str, query: str, context: Outline) -> Step | list[str]:
    """The step with its flaws or, if the code does not pass the check, the errors."""
    imports, statement = split_imports(checker, code, context)
    if not statement:
        return ["It has no code."]
    known = "".join(f"{one.statement}\n" for one in context.imports)
    types = {name: cls for name, cls in context.variables.items() if cls}
    answer, shift = Answer("ok", join(imports, statement), imports, statement), known.count("\n")
    answer.findings = [
        replace(finding, line=finding.line - shift, end_line=finding.end_line - shift, fixes=[])
        for finding in checker.check(known + answer.code, types).findings
        if finding.line > shift
    ]
    if errors := [finding.message for finding in answer.findings if finding.severity == "error"]:
        return errors
    if errors := compile_errors(statement):
        return errors
    answer.calls = checker.calls(known + answer.code, types)
    tree = ast.parse(statement)
    answer.kind = "call" if len(tree.body) == 1 and len(answer.calls) == 1 else "program"
    answer.unused = list(dict.fromkeys(choosing.left_out(query[: prompt.MAX_QUESTION], statement)))
    doubts = undefined_names(answer.code, context) + unmade_names(query, statement, context)
    doubts += guessed_parts(checker, statement, query, context)
    return Step(answer, doubts + misused_variables(tree, query, context))


def misused_variables(tree: ast.Module, query: str, context: Outline) -> list[str]:
    asked = set(re.findall(r"(?<![\w/])\w+(?![\w/])", query))  # Not the letters of "w/o".
    remade = context.variables.keys() & bound_names(tree) - set(free_names(tree)) - asked - loop_names(
        context
    )
    # A variable may be named like the thing that it is, and the word then mean the thing.
    written = stems(ast.unparse(tree))
    ignored = {name for name in asked & context.variables.keys() if not stems(name) <= written}
    read = {
        node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }
    targets = (target for line in tree.body[:-1] if isinstance(line, ast.Assign) for target in line.targets)
    idle = {target.id for target in targets if isinstance(target, ast.Name)} - read
    return [
        *(f"It replaces your `{name}`." for name in sorted(remade)),
        *(f"It does not use your `{name}`." for name in sorted(ignored)),
        *(
            f"It makes `{name}`, and never uses it."
            for name in sorted(idle)
            if stems(name).isdisjoint(stems(query))
        ),
    ]


def guessed_parts(checker: Checker, code: str, query: str, context: Outline) -> list[str]:
    """A sentence on an attribute that is in no index, file or request, such as an example's `model.fc`.

    The checker lets it pass where a class names its parts at run time.
    """
    words = set(re.findall(r"\w+", f"{context.text} {query}"))
    nodes = [node for node in ast.walk(parse(code) or ast.Pass()) if isinstance(node, ast.Attribute)]
    words |= {node.attr for node in nodes if isinstance(node.ctx, ast.Store)}
    for node in nodes:
        if node.attr in words or not isinstance(node.value, ast.Name):
            continue
        if cls := checker.members.get(context.variables.get(node.value.id, "")):
            view, plain = checker.members.view(cls), checker.snapshot.packs.of(cls.name).quirks.plain_classes
            getter = checker.members.of_class(cls, "__getattr__")
            is_plain = getter and (getter.defined_as or getter.name).rpartition(".")[0] in plain
            if is_plain and node.attr not in {*view.targets, *view.fields, *view.foreign}:
                return [f"Your code does not show that `{node.value.id}` has `{node.attr}`."]
    return []


def cite_calls(answer: Answer, entries: Iterable[Entry]) -> None:
    for entry in entries:
        answer.citations += [one for one in cite(entry) if one not in answer.citations]


def split_imports(checker: Checker, code: str, context: Outline) -> tuple[list[str], str]:
    """The imports that the code needs and the context lacks, and the rest of the code."""
    if (tree := parse(code)) is None:
        return [], code
    leading = []
    while tree.body and isinstance(tree.body[0], ast.Import | ast.ImportFrom):
        leading.append(tree.body.pop(0))
    if leading and tree.body and tree.body[0].lineno == leading[-1].end_lineno:
        return [], code
    own = {one.variable: one.statement for one in imports_in(ast.Module(leading, []))}
    held = {one.statement for one in context.imports}
    defined = context.defined
    lines = [
        own.get(name) or ("" if name in defined else checker.snapshot.packs.import_line(name))
        for name in free_names(tree)
    ]
    rest = code.split("\n")[leading[-1].end_lineno if leading else 0 :]
    return [line for line in lines if line and line not in held], "\n".join(rest).strip("\n")
