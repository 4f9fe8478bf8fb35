"""Holds code against the index. The code is parsed, never run."""

import ast
import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from groundcall.checker.context import Context
from groundcall.checker.contracts.legacy import check_legacy
from groundcall.checker.contracts.tracing import check_results
from groundcall.checker.drafts import read_draft
from groundcall.checker.flow import Flow
from groundcall.checker.gaps import find_gaps
from groundcall.checker.members import Members
from groundcall.checker.modules import Modules, Trees
from groundcall.checker.program import syntax_finding
from groundcall.checker.project import Project
from groundcall.checker.rules import apply_rules, shape_at
from groundcall.checker.source import BOM, TOO_DEEP, SourceText, parse, require_size
from groundcall.checker.top_level import follow_module
from groundcall.checker.tracing import report_traced
from groundcall.checker.values import Instance
from groundcall.errors import TooLargeError
from groundcall.findings import CheckReply
from groundcall.indexer.snapshot import Snapshot
from groundcall.records import Entry

if TYPE_CHECKING:
    from groundcall.checker.outline import Outline
    from groundcall.replies import Call


class Checker:
    """Safe to share between threads. Code that is too long or too deep raises TooLargeError."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.members = snapshot, Members(snapshot)
        self.trees = Trees()
        self.project: Project | None = None
        self.may_fix: Callable[[str], bool] = lambda kind: True
        self.edited: tuple[int, int] | None = None

    def within(self, project: Project, may_fix: Callable[[str], bool] = lambda kind: True) -> "Checker":
        """A checker of the project's one file, which follows values through the modules that it imports."""
        other = copy.copy(self)
        other.project, other.may_fix = project, may_fix
        return other

    def quick(self, edited: tuple[int, int]) -> "Checker":
        """A checker of names and arguments alone, at the top level and in the definitions on these lines."""
        other = copy.copy(self)
        other.edited = edited
        return other

    def check(self, code: str, types: Mapping[str, str] | None = None) -> CheckReply:
        """`types` names the indexed classes of free variables."""
        require_size(code)
        code, snapshot = code.removeprefix(BOM), self.snapshot
        try:
            tree = parse(code)
        except SyntaxError as error:
            return CheckReply([syntax_finding(error, code)], python=snapshot.python)
        context = self._follow(code, tree, types or {}).context
        report_traced(context)
        check_results(context)
        check_legacy(context)
        if not self.edited:
            apply_rules(context, tree, self.trees)  # Last, as it adds no second error to a line.
        reply = context.report.reply
        reply.gaps, reply.python = find_gaps(context, tree), snapshot.python
        reply.findings.sort(key=lambda finding: (finding.line, finding.column))
        # A stale index may call working code wrong.
        if any(finding.certain_fix for finding in reply.findings) and snapshot.notices():
            for finding in reply.findings:
                finding.mark_fixes_uncertain()
        for finding in reply.findings:
            if not self.may_fix(finding.kind):
                finding.mark_fixes_uncertain()
        return reply

    def hover(self, code: str, line: int, column: int) -> tuple[Entry | None, str]:
        """The API or the variable's class whose name is at this line and column (from 1), and its shape."""
        require_size(code)
        lines, code, tree = read_draft(code.removeprefix(BOM))
        places = ((n, column - len(own.margin)) for n, own in enumerate(lines, 1) if own.number == line)
        line, column = next(places, (0, 0))
        context = self._follow(code, tree, {}, quiet=True).context
        shape = shape_at(context, tree, self.trees, line, column)
        for node, entry in context.references.items():
            if node.lineno <= line <= (node.end_lineno or 0):
                span = context.source.tail(node) if isinstance(node, ast.expr) else context.source.span(node)
                if span[:2] <= (line, column) < span[2:]:
                    return entry, shape
        return None, shape

    def outline(self, code: str, types: Mapping[str, str] | None = None) -> "Outline":
        """The code's imports, and the variables that are in scope at its end. It may be half written."""
        from groundcall.checker.outline import outline_of

        require_size(code)
        _, code, tree = read_draft(code.removeprefix(BOM))
        return outline_of(self._follow(code, tree, types or {}, quiet=True), tree, code)

    def calls(self, code: str, types: Mapping[str, str]) -> list["Call"]:
        """The indexed calls of valid code, in the order in which they run."""
        from groundcall.replies import Call

        calls = []
        for name, entry, binding in self._follow(code, parse(code), types, quiet=True).context.calls.values():
            arguments = {
                parameter.name: ast.get_source_segment(code, node) or "" for parameter, node in binding.given
            }
            aliases = [other for other in (entry.name, *entry.aliases) if other != name]
            calls.append(Call(name, aliases, arguments, entry.version))
        return calls

    def _follow(self, code: str, tree: ast.Module, types: Mapping[str, str], quiet: bool = False) -> Flow:
        modules, path = Modules(self.members, self.project, partial(follow_module, self.trees)), ""
        if self.project:
            path = self.project.path
            self.project.is_script = "__main__" in code or not path.endswith(".py")
            self.project.sets_path = "sys.path" in code
        context = Context(self.members, SourceText(code), tree, None, modules, path)
        context.report.unwanted = quiet
        if self.edited:
            context.trail.steps, context.trail.is_quick = 0, True
        for name, class_name in types.items():
            cls = self.snapshot.resolve(class_name)
            context.scope.bind(name, Instance(cls) if cls and cls.kind == "class" else None)
        flow = Flow(context)
        try:
            flow.run(tree, self.edited)
        except RecursionError:
            raise TooLargeError(TOO_DEEP) from None
        return flow
