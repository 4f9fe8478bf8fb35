"""`groundcall lsp` as a process, against the real service."""

import asyncio
import re

import pytest
from lsprotocol import types

from groundcall.retriever.choices import Choices

pytestmark = pytest.mark.anyio
FILE = "file:///project/train.py"
BAD = "import torch\nlayer = torch.nn.Linear(3, 4, biass=False)\n"
AWKWARD = {
    "emoji": 'import torch\nlabel = "🙂🙂"; layer = torch.nn.Linear(3, 4, biass=False)\n',
    "crlf": "import torch\r\n\r\nlayer = torch.nn.Linear(3, 4, biass=False)\r\n",
    "form feed": "import torch\n\f\n# a\u2028b\n\flayer = torch.nn.Linear(3, 4, biass=False)\n",
    "bom": "\ufeffimport torch; layer = torch.nn.Linear(3, 4, biass=False)",
    "all": 'import torch\r\n\f\r\nlayer = torch.nn.Linear(len("é🙂\f"), len("🙂"),biass=False)\r\n',
}


async def test_findings_fixes_hover_and_edits_land_on_the_right_characters(connect, real_service):
    editor = await connect(real_service)
    for number, text in enumerate(AWKWARD.values()):
        uri = f"file:///project/file%20{number}.py"
        editor.open(uri, text)
        assert await editor.underlined(uri) == ["biass"], text
        assert "torch.nn.Linear(in_features" in await editor.hover(uri, editor.span(uri, "Linear").start)
        assert await editor.hover(uri, editor.span(uri, "Linear").end) is None
        fix, *_ = await editor.actions(uri, editor.span(uri, "biass"))
        editor.apply(fix.edit)
        assert editor.texts[uri] == text.replace("biass", "bias")
        assert await editor.diagnostics(uri) == []
        editor.type_over(uri, "Linear", "Lineer")
        assert await editor.underlined(uri) == ["Lineer"], text


async def test_a_long_file_shows_a_typo_first_and_keeps_its_traps_meanwhile(connect, real_service):
    editor = await connect(real_service)
    editor.open(FILE, "import torch\nx = torch.ones(3)\n" + "\n" * 400 + "torch.nn.BatchNorm2d(4, 0.8)\n")
    await editor.diagnostics(FILE)
    editor.reports.clear()
    editor.type_over(FILE, "ones(3)", "onse(3)\ntorch.ones(2) + torch.ones(3)")
    await editor.until(lambda: len(editor.reports) == 2)
    quick, full = ([(d.code, d.range.start.line) for d in report.diagnostics] for report in editor.reports)
    assert quick == [("unknown-name", 1), ("mistaken-setting", 403)]
    assert full == [("unknown-name", 1), ("shape-mismatch", 2), ("mistaken-setting", 403)]


async def test_an_edit_in_one_function_of_a_long_file_moves_the_others_findings(connect, real_service):
    editor = await connect(real_service)
    first, second = "def first():\n    torch.ones(3)\n", "def second():\n    torch.zerso(3)\n"
    editor.open(FILE, "import torch\n" + first + "\n" * 400 + second)
    await editor.diagnostics(FILE)
    editor.reports.clear()
    editor.type_over(FILE, "ones(3)", "ones(3)\n    torch.onse(3)")
    await editor.until(lambda: len(editor.reports) == 2)
    for report in editor.reports:
        assert [found.range.start.line for found in report.diagnostics] == [3, 405]


async def test_the_workspace_is_seen_as_the_editor_has_it(connect, real_service, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__init__.py").write_text("from .layers import dense\n")
    layers = tmp_path / "app/layers.py"
    layers.write_text("from torch import nn\ndef dense(**options):\n    return nn.Linear(1, 1, **options)\n")
    editor, main = await connect(real_service), (tmp_path / "train.py").as_uri()

    async def comes_to_underline(words):
        def shown():
            return [
                editor.under(main, d.range) for r in editor.reports if r.uri == main for d in [*r.diagnostics]
            ]

        editor.reports.clear()
        await editor.until(lambda: any(report.uri == main for report in editor.reports))
        assert shown() == words

    editor.open(main, "import app\napp.dense(stride=2)\n")
    await comes_to_underline(["stride"])
    editor.open(layers.as_uri(), layers.read_text())
    editor.type_over(layers.as_uri(), "Linear(1,", "Conv1d(1, 1,")  # It is never saved.
    await comes_to_underline([])
    editor.type_over(layers.as_uri(), "**options)\n", "**options).fit(**options)\n")
    await comes_to_underline([])  # That fault is the module's own.
    editor.text_document_did_close(
        types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(layers.as_uri()))
    )
    await comes_to_underline(["stride"])
    (tmp_path / "pyproject.toml").write_text('[tool.groundcall]\nignore = ["unknown-keyword"]\n')
    editor.type_over(main, "2", "3")
    await comes_to_underline([])


async def test_hover_names_the_docs_version_and_link(connect, real_service, real_snapshot):
    editor, entry = await connect(real_service), real_snapshot.resolve("torch.nn.Linear")
    editor.open(FILE, BAD)
    shown = await editor.hover(FILE, editor.span(FILE, "Linear").start)
    assert entry.summary[:20] in shown
    assert f"torch {entry.version} · [Documentation]({entry.url})" in shown


async def test_a_comment_becomes_a_call_in_the_files_own_names(connect, real_service):
    editor = await connect(real_service)
    text = "import torch.nn as layers\r\n\r\ndef build():\r\n    # torch.nn.Dropout with probability 0.3\r\n"
    editor.open(FILE, text)
    cursor = editor.span(FILE, "probability").start
    (action,) = await editor.actions(FILE, types.Range(cursor, cursor))
    await editor.execute(action.command.command, *action.command.arguments)
    assert re.fullmatch(re.escape(text) + r"    \w+ = layers\.Dropout\(.*0\.3.*\)\r\n", editor.texts[FILE])


async def test_a_selection_becomes_a_call_while_the_user_types_on(connect, relay):
    relay.up()
    editor, question = await connect(relay.url), "torch.nn.Dropout with probability 0.3"
    editor.open(FILE, f'"""Docs."""\nimport os\n\nlayer = {question}\n')
    action = (await editor.actions(FILE, editor.span(FILE, question)))[-1]
    relay.flowing.clear()
    writing = asyncio.ensure_future(editor.execute(action.command.command, *action.command.arguments))
    await editor.until(lambda: relay.count("/v1/generate"))
    editor.type_over(FILE, "import os\n", "import os\n\nseed = 1\n")
    assert await editor.actions(FILE, editor.span(FILE, "import os"))  # The server still answers.
    relay.flowing.set()
    await writing
    wanted = r'"""Docs."""\nimport os\nimport torch\n\nseed = 1\n\nlayer = torch.nn.Dropout\(.*0\.3.*\)\n'
    assert re.fullmatch(wanted, editor.texts[FILE])


async def test_an_alternative_can_be_chosen(connect, real_service):
    editor = await connect(real_service)
    editor.open(FILE, "import torch\n")
    end = types.Position(1, 0)
    answer = await editor.execute("groundcall.answer", FILE, end, "dropout of 0.3", "torch.nn.AlphaDropout")
    await editor.execute("groundcall.insert", FILE, end, answer["imports"], answer["statement"])
    assert re.match(r"import torch\n\w+ = torch\.nn\.AlphaDropout\(", editor.texts[FILE])


async def test_a_follow_up_changes_the_answer_in_place_and_a_choice_is_stored(
    connect, locked_service, learning_home
):
    editor = await connect(locked_service[0], GROUNDCALL_TOKEN=locked_service[1], GROUNDCALL_FEEDBACK="1")
    editor.open(FILE, "import torch\ndef build():\n    \n")

    async def answer(query, api="", *offered):
        end = editor.span(FILE, editor.texts[FILE].rstrip("\n")).end
        return end, await editor.execute("groundcall.answer", FILE, end, query, api, *offered)

    await editor.execute("groundcall.take", FILE, *await answer("dropout of 0.3", "torch.nn.AlphaDropout"))
    store = Choices(learning_home / "feedback.sqlite")
    assert [(one.question, one.chosen) for one in store.read()] == [
        ("dropout of 0.3", "torch.nn.AlphaDropout")
    ]
    store.erase()
    _, offered = await answer("call it drop")
    await editor.execute("groundcall.take", FILE, *await answer("make it 0.5", "", offered))
    assert editor.texts[FILE] == "import torch\ndef build():\n    drop = torch.nn.AlphaDropout(p=0.5)\n"

    editor.type_over(FILE, "0.5)\n", "0.5)\n    # with inplace\n")
    await editor.execute("groundcall.write", FILE, editor.span(FILE, "# with inplace"))
    assert editor.texts[FILE].endswith("():\n    drop = torch.nn.AlphaDropout(p=0.5, inplace=True)\n")


async def test_a_fix_replaces_the_line_that_raised(connect, real_service):
    editor, end = await connect(real_service), types.Position(3, 0)
    editor.open(FILE, "import torch\nif 1:\n    x = torch.zeroes(3)\n")
    error = (
        'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\n    x = torch.zeroes(3)\n'
        "AttributeError: module 'torch' has no attribute 'zeroes'"
    )
    answer = await editor.execute("groundcall.answer", FILE, end, error, "")
    await editor.execute("groundcall.take", FILE, end, answer)
    assert (answer["replaces"], editor.texts[FILE]) == (3, "import torch\nif 1:\n    x = torch.zeros(3)\n")


async def test_cells_are_checked_together(connect, real_service):
    editor, notebook = await connect(real_service), "file:///project/book.ipynb"
    sources = [
        "%pip install torch\nimport torch as t\nfiles = !ls",
        "%%bash\necho (",
        "half = (",
        "%%time\n\f\nlayer = t.nn.Linear(3, 4, biass=False)",
    ]
    items = [editor.item(f"{notebook}#{n}", source) for n, source in enumerate(sources)]
    cells = [types.NotebookCell(types.NotebookCellKind.Code, item.uri) for item in items]
    document = types.NotebookDocument(notebook, "jupyter-notebook", 1, cells)
    editor.notebook_document_did_open(types.DidOpenNotebookDocumentParams(document, items))
    assert [await editor.underlined(item.uri) for item in items] == [[], [], ["("], ["biass"]]
    last = items[-1].uri
    assert "in_features" in await editor.hover(last, editor.span(last, "Linear").start)
    editor.apply((await editor.actions(last, editor.span(last, "biass")))[0].edit)
    assert editor.texts[last].endswith("bias=False)")
    assert await editor.diagnostics(last) == []


async def test_a_slow_service_is_named_once_and_stale_results_are_dropped(connect, relay):
    relay.up()
    relay.flowing.clear()
    editor = await connect(relay.url)
    editor.open(FILE, BAD)
    await editor.until(lambda: relay.count("/v1/check"))
    for size in range(3, 23):
        editor.type_over(FILE, f"({size},", f"({size + 1},")
    editor.type_over(FILE, "biass", "bais")
    await editor.until(lambda: editor.messages)
    assert await editor.hover(FILE, editor.span(FILE, "Linear").start) is None
    relay.flowing.set()
    assert await editor.underlined(FILE) == ["bais"]
    assert [report.version for report in editor.reports] == [editor.versions[FILE]]
    assert relay.count("/v1/check") == 2
    assert len(editor.messages) == 1 and "slow" in editor.messages[0]


async def test_a_service_that_is_down_is_named_once_and_found_again(connect, relay):
    editor = await connect(relay.url)
    editor.open(FILE, BAD)
    for size in range(3, 6):
        editor.type_over(FILE, f"({size},", f"({size + 1},")
        assert await editor.diagnostics(FILE) == []
    assert len(editor.messages) == 1 and "`groundcall serve`" in editor.messages[0]
    relay.up()
    await editor.until(lambda: editor.reports[-1].diagnostics)
    assert sum("`groundcall serve`" in message for message in editor.messages) == 1
    editor.text_document_did_close(types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(FILE)))
    await editor.until(lambda: not editor.reports[-1].diagnostics)


async def test_the_token_is_asked_for_and_sent(connect, locked_service):
    url, token = locked_service
    without, given = await connect(url), await connect(url, GROUNDCALL_TOKEN=token)
    assert "GROUNDCALL_TOKEN" in (await without.until(lambda: without.messages))[0]
    given.open(FILE, BAD)
    assert await given.underlined(FILE) == ["biass"]


async def test_a_file_over_the_limit_says_so(connect, real_service):
    editor = await connect(real_service)
    editor.open(FILE, "x = 1\n" * 400_000)
    (note,) = await editor.diagnostics(FILE)
    assert note.severity == types.DiagnosticSeverity.Information and "2 MB" in note.message


async def test_a_file_is_held_to_python_unless_it_is_an_export(connect, real_service):
    editor, indented, export = await connect(real_service), FILE, "file:///project/export.py"
    editor.open(indented, "    import torch\n    x = 1\n")
    editor.open(export, f"# %%\n!pip install torch\n{BAD}")
    assert [diagnostic.code for diagnostic in await editor.diagnostics(indented)] == ["syntax"]
    assert await editor.underlined(export) == ["biass"]
    assert "in_features" in await editor.hover(export, editor.span(export, "Linear").start)


async def test_what_is_not_checked_is_noted_quietly(connect, real_service, tmp_path):
    (tmp_path / "helpers.py").touch()
    editor, uri = await connect(real_service), (tmp_path / "train.py").as_uri()
    editor.open(uri, "import os, helpers\nimport pandas\nimport polars\ntorch.zeroes(1)\ntorch.onez(1)\n")
    unimported, unindexed = await editor.diagnostics(uri)
    assert await editor.underlined(uri) == ["torch", "pandas"]
    assert unimported.severity == types.DiagnosticSeverity.Information
    assert unindexed.severity == types.DiagnosticSeverity.Hint and "`pandas`, `polars`." in unindexed.message
    assert editor.messages == []


async def test_hover_shows_a_tensors_shape(connect, real_service):
    editor = await connect(real_service)
    editor.open(FILE, "import torch\nscores = torch.nn.Linear(4, 3)(torch.rand(8, 4))\n")
    assert "(8, 3) float32" in await editor.hover(FILE, editor.span(FILE, "scores").start)
