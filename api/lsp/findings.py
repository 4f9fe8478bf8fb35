"""Checks open scripts as they change, and turns findings into diagnostics and quick fixes."""

import asyncio
import functools
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from groundcall.api.lsp.documents import Script, Text, script_of
from groundcall.api.lsp.link import PATIENCE_SECONDS, Link, in_thread, trouble
from groundcall.api.lsp.workspace import Imports, imports_of, open_texts, path_of
from groundcall.api.selection import Selection, configured
from groundcall.checker.gaps import summarise, without_own_modules
from groundcall.errors import GroundcallError
from groundcall.records import SourceInfo
from groundcall.replies import Finding, Gap

DEBOUNCE_SECONDS = 0.03
IMPORTER_SECONDS = 0.3  # The file that is being typed in goes first.
LONG_LINES = 300  # In a longer file, an edit's names and arguments are checked first, and all after a pause.
PAUSE_SECONDS = 0.3
CHARACTERS_A_SECOND = 50_000  # A check that is slower than this is reported as slow.
Lines = tuple[int, int]  # The first and the last.
NOT_CHECKED, NOT_INDEXED = "not_checked", "not_indexed"
SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "info": types.DiagnosticSeverity.Information,
}


class Findings:
    """A script goes by the URI of its file or notebook. Each has at most one check under way."""

    def __init__(self, server: LanguageServer, link: Link) -> None:
        self.server, self.link = server, link
        self.shown: dict[str, tuple[Script, list[Finding]]] = {}
        self.due: dict[str, float] = {}
        self.checking: dict[str, asyncio.Task[None]] = {}
        self.unanswered: set[str] = set()
        self.imports: dict[str, set[str]] = {}  # The paths on which each script's findings depend.
        self.sources: list[SourceInfo] = []

    def schedule(self, uri: str, delay: float = DEBOUNCE_SECONDS) -> None:
        self.due[uri] = time.monotonic() + delay
        if uri not in self.checking:
            self.checking[uri] = asyncio.create_task(self.keep_up(uri))

    def changed(self, uri: str) -> None:
        """Checks the other open scripts that import this file."""
        path = path_of(uri)
        for other in [other for other, paths in self.imports.items() if path in paths and other != uri]:
            self.schedule(other, IMPORTER_SECONDS)

    def catch_up(self, sources: list[SourceInfo]) -> None:
        """Checks what the service missed, and everything if its index is another."""
        rebuilt = self.sources and sources != self.sources
        for uri in {*self.shown, *self.checking} if rebuilt else self.unanswered:
            self.schedule(uri, 0)
        self.sources, self.unanswered = sources, set()

    def forget(self, uri: str) -> None:
        self.due.pop(uri, None)
        self.imports.pop(uri, None)
        self.publish(uri, Script([]), [])

    async def keep_up(self, uri: str) -> None:
        try:
            while uri in self.due:
                if (wait := self.due[uri] - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                    continue
                del self.due[uri]
                script = script_of(self.server.workspace, uri)
                is_long = uri in self.shown and not script.is_notebook and len(script.lines()) > LONG_LINES
                if is_long:
                    await self.check_edit(script, uri)
                if uri in self.due:
                    continue
                findings = await self.check(script, uri)
                if findings is None:
                    self.unanswered.add(uri)
                if script.same_as(script_of(self.server.workspace, uri)):
                    self.publish(uri, script, findings or [])
        finally:
            del self.checking[uri]

    async def check_edit(self, script: Script, uri: str) -> None:
        """Shows what is quick to find near the edit, and waits for a pause. Other findings stay meanwhile."""
        old, shown = self.shown[uri]
        edited, kept = carried(old.lines(), shown, script.lines())
        findings = await self.check(script, uri, edited)
        if findings is not None and script.same_as(script_of(self.server.workspace, uri)):
            self.publish(uri, script, findings + beyond(kept, findings))
        end = time.monotonic() + PAUSE_SECONDS
        while uri not in self.due and time.monotonic() < end:
            await asyncio.sleep(DEBOUNCE_SECONDS)

    async def check(self, script: Script, uri: str, edited: Lines | None = None) -> list[Finding] | None:
        """None if the service cannot check at all.

        The text is read here: the service takes code as pasted, and would forgive a file's stray indent.
        """
        if not script.texts:
            return []
        path = path_of(script.texts[0].uri)
        try:
            program = await in_thread(script.program)
            imports, selection = Imports(), Selection()
            if path:
                texts = open_texts(self.server.workspace)
                imports = await in_thread(functools.partial(imports_of, path, program.code, texts))
                selection = await in_thread(functools.partial(configured, Path(path).parent))
                self.imports[uri] = imports.seen
            size = len(program.code) + sum(map(len, imports.files.values())) / 10
            project = imports.path, imports.files
            request = functools.partial(self.link.client_for(uri).check, program.code, *project, edited)
            reply = await self.link.call(request, PATIENCE_SECONDS + size / CHARACTERS_A_SECOND)
        except GroundcallError as error:
            if trouble(error) or error.http_status == 503:  # The link reports these, once.
                return None
            return [Finding("info", NOT_CHECKED, 1, 1, 1, 2, "", f"Not checked. {error}")]
        reply = program.placed(program.without_partial_fixes(reply))
        findings = [finding for finding in reply.findings if selection.wants(finding.kind)]
        for origin in filter(None, (finding.origin for finding in findings)):
            origin.path = imports.base + origin.path
        return findings + gap_notes(without_own_modules(reply.gaps, Path(path)) if path else reply.gaps)

    def publish(self, uri: str, script: Script, findings: list[Finding]) -> None:
        before, _ = self.shown.pop(uri, (Script([]), []))
        if script.texts:
            self.shown[uri] = script, findings
        reports = {text.uri: types.PublishDiagnosticsParams(text.uri, []) for text in before.texts}
        placed: dict[str, list[types.Diagnostic]] = {text.uri: [] for text in script.texts}
        for finding in findings:
            text, span = script.to_editor(finding)
            placed[text.uri].append(diagnostic(finding, span))
        for text in script.texts:
            reports[text.uri] = types.PublishDiagnosticsParams(text.uri, placed[text.uri], text.version)
        for report in reports.values():
            self.server.text_document_publish_diagnostics(report)

    async def quick_fixes(self, uri: str, cell: str, wanted: types.Range) -> list[types.CodeAction]:
        """None come from a check of older text, whose edits would land in the wrong place."""
        if uri in self.checking and not self.link.in_trouble:
            await asyncio.wait([self.checking[uri]], timeout=1)
        script, findings = self.shown.get(uri, (Script([]), []))
        if not script.same_as(script_of(self.server.workspace, uri)):
            return []
        actions = []
        for finding in findings:
            text, span = script.to_editor(finding)
            if text.uri != cell or span.end.line < wanted.start.line or span.start.line > wanted.end.line:
                continue
            for fix in finding.fixes:
                edits = [(*script.to_editor(edit), edit.text) for edit in fix.edits]
                certain = fix.certain and not self.link.status.notices  # The index may be stale by now.
                action = types.CodeAction(fix.title, types.CodeActionKind.QuickFix, is_preferred=certain)
                action.diagnostics = [diagnostic(finding, span)]
                action.edit = workspace_edit(self.server, edits)
                actions.append((span.end < wanted.start or span.start > wanted.end, action))
        return [action for _, action in sorted(actions, key=lambda pair: pair[0])]  # Under the cursor first.


def beyond(findings: list[Finding], known: list[Finding]) -> list[Finding]:
    places = {(one.kind, one.line, one.column) for one in known}
    return [one for one in findings if (one.kind, one.line, one.column) not in places]


def carried(before: list[str], findings: list[Finding], after: list[str]) -> tuple[Lines, list[Finding]]:
    """The lines that have changed, and the other lines' findings at their new places, without stale fixes."""
    head = sum(takewhile(bool, map(str.__eq__, before, after)))
    tail = sum(takewhile(bool, map(str.__eq__, before[head:][::-1], after[head:][::-1])))
    moved = len(after) - len(before)
    kept = [replace(one, fixes=[]) for one in findings if one.end_line <= head] + [
        replace(one, line=one.line + moved, end_line=one.end_line + moved, fixes=[])
        for one in findings
        if one.line > len(before) - tail
    ]
    return (head + 1, max(head + 1, len(after) - tail)), kept


def gap_notes(gaps: list[Gap]) -> list[Finding]:
    """Most files import something that is not indexed, so all such imports share one note."""

    def note(kind: str, gap: Gap, message: str) -> Finding:
        return Finding("info", kind, gap.line, gap.column, gap.end_line, gap.end_column, gap.name, message)

    notes = [note(NOT_CHECKED, gap, gap.message) for gap in gaps if gap.kind != "unindexed"]
    unindexed = [gap for gap in gaps if gap.kind == "unindexed"]
    return notes + [note(NOT_INDEXED, unindexed[0], message) for message in summarise(unindexed)]


def diagnostic(finding: Finding, span: types.Range) -> types.Diagnostic:
    tags = [types.DiagnosticTag.Deprecated] if finding.kind == "deprecated" else None
    level = types.DiagnosticSeverity.Hint if finding.kind == NOT_INDEXED else SEVERITIES[finding.severity]
    shown = types.Diagnostic(span, finding.message, level, finding.kind, source="groundcall", tags=tags)
    if origin := finding.origin:
        line = types.Range(types.Position(origin.line - 1, 0), types.Position(origin.line, 0))
        place = types.Location(Path(origin.path).as_uri(), line)
        shown.related_information = [types.DiagnosticRelatedInformation(place, origin.message)]
    return shown


def workspace_edit(
    server: LanguageServer, edits: Iterable[tuple[Text, types.Range, str]]
) -> types.WorkspaceEdit:
    """With versions where the editor takes them, so that it refuses an edit for text that has changed."""
    grouped: dict[Text, list[types.TextEdit]] = {}
    for text, span, new in edits:
        grouped.setdefault(text, []).append(types.TextEdit(span, new.replace("\n", text.newline)))
    abilities = server.client_capabilities.workspace
    if not (abilities and abilities.workspace_edit and abilities.workspace_edit.document_changes):
        return types.WorkspaceEdit(changes={text.uri: group for text, group in grouped.items()})
    return types.WorkspaceEdit(
        document_changes=[
            types.TextDocumentEdit(
                edits=group,
                text_document=types.OptionalVersionedTextDocumentIdentifier(uri=t.uri, version=t.version),
            )
            for t, group in grouped.items()
        ]
    )
