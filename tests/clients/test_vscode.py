"""The packaged extension in a real VS Code (code-server), driven in Chromium, against the real service."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import pytest
from huggingface_hub.constants import HF_HUB_CACHE
from playwright.sync_api import expect

from groundcall.api.cli import main
from groundcall.settings import cache

VSIX = Path(__file__).parents[2] / "editors" / "vscode" / "groundcall.vsix"
pytestmark = pytest.mark.skipif(
    not (shutil.which("code-server") and VSIX.exists()),
    reason="needs code-server and the .vsix: make test-editors",
)
BAD = "import torch.nn as nn\n\nlayer = nn.Linear(3, 4, biass=False)\n"
QUESTION = "torch.nn.Dropout with probability 0.3"
CELLS = ["%pip install torch\nimport torch.nn as nn", "layer = nn.Linear(3, 4, biass=False)"]
SETTINGS = {
    "groundcall.command": [sys.executable, "-m", "groundcall"],
    "editor.cursorBlinking": "solid",
    "editor.minimap.enabled": False,
    "workbench.reduceMotion": "on",
    "security.workspace.trust.startupPrompt": "never",
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "git.enabled": False,
}


def code_server(folder, extensions):
    environment = {f"XDG_{kind}_HOME": str(folder / kind) for kind in ("CONFIG", "DATA", "CACHE")}
    command = ["code-server", "--user-data-dir", folder / "data", "--extensions-dir", extensions]
    return command, {**os.environ, **environment, "EXTENSIONS_GALLERY": "{}"}


@pytest.fixture(scope="module")
def extensions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    command, environment = code_server(folder, folder / "extensions")
    subprocess.run([*command, "--install-extension", VSIX], env=environment, check=True)
    return folder / "extensions"


class Window:
    def __init__(self, page, project):
        self.page, self.project = page, project
        self.status = page.locator(".statusbar-item", has_text="groundcall")
        self.errors = page.locator(".squiggly-error")
        self.choices = page.locator(".quick-input-list .monaco-list-row")
        self.panel = page.frame_locator("iframe.webview").frame_locator("#active-frame")
        self.toasts = page.locator(".notifications-toasts .notification-list-item", has_text="groundcall")

    def open(self, name):
        self.page.get_by_role("treeitem", name=name).dblclick()

    def configure(self, settings):
        (self.project / ".vscode" / "settings.json").write_text(json.dumps(settings))

    def command(self, title):
        self.page.keyboard.press("F1")
        self.page.locator(".quick-input-box input").fill(f">{title}")
        self.choices.filter(has_text=title).first.click()

    def reply(self, title, text):
        expect(self.page.locator(".quick-input-title")).to_have_text(f"groundcall: {title}")
        self.page.locator(".quick-input-box input").fill(text)
        self.page.keyboard.press("Enter")

    def line(self, text):
        """VS Code draws a space as a no-break space, which `\\s` matches."""
        return self.page.locator(".view-line", has_text=re.compile(text.replace(" ", r"\s")))

    def code_action(self, title):
        self.page.keyboard.press("Control+.")
        expect(self.page.locator(".action-widget .monaco-list-row.focused")).to_contain_text(title)
        self.page.keyboard.press("Enter")

    def mend(self):
        expect(self.errors).to_have_count(1)
        self.line("biass").get_by_text("biass").click()
        self.code_action("Change to bias")
        expect(self.line("bias=False")).to_be_visible()
        expect(self.errors).to_have_count(0)


@contextmanager
def vscode(browser, extensions, folder, files, settings, *flags, **variables):
    """A window on a project of these files, with these user settings."""
    project = folder / "project"
    for name, text in {**files, "../data/User/settings.json": json.dumps(SETTINGS | settings)}.items():
        (path := (project / name).resolve()).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    url = unused_url()
    command, environment = code_server(folder, extensions)
    command += ["--bind-addr", url.removeprefix("http://"), "--auth", "none", *flags]
    command += ["--disable-telemetry", "--disable-update-check"]
    with subprocess.Popen(command, env=environment | variables, start_new_session=True) as process:
        try:
            while not answers(url):
                assert process.poll() is None, "code-server stopped while starting"
                time.sleep(0.5)
            with browser.new_context(viewport={"width": 1100, "height": 640}) as context:
                page = context.new_page()
                page.set_default_timeout(240_000)
                page.goto(f"{url}/?folder={project}")
                (window := Window(page, project)).open("train.py")
                expect(window.status).to_be_visible(timeout=240_000)
                yield window
                page.screenshot(path=folder / "last.png")
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def unused_url():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"http://127.0.0.1:{probe.getsockname()[1]}"


def answers(url):
    try:
        return httpx2.get(f"{url}/healthz", trust_env=False).is_success
    except httpx2.TransportError:
        return False


class TestUntrustedWorkspace:
    """The workspace names a command and a URL of its own. Neither would give any finding."""

    @pytest.fixture(scope="class")
    @staticmethod
    def window(browser, extensions, real_service, tmp_path_factory):
        folder = tmp_path_factory.mktemp("untrusted")
        mark = f"open({str(folder / 'ran')!r}, 'w')"
        own = {"groundcall.url": unused_url(), "groundcall.command": [sys.executable, "-c", mark]}
        cells = [{"cell_type": "code", "source": source, "metadata": {}, "outputs": []} for source in CELLS]
        book = {"cells": cells, "metadata": {"language_info": {"name": "python"}}, "nbformat": 4}
        files = {
            "train.py": f"{BAD}# torch.eye with n 3\n",
            "book.ipynb": json.dumps(book | {"nbformat_minor": 4}),
            "groundcall.py": mark,
            ".vscode/settings.json": json.dumps(own),
        }
        with vscode(browser, extensions, folder, files, {"groundcall.url": real_service}) as window:
            yield window

    def test_its_command_and_url_are_not_used(self, window, real_service, real_snapshot):
        expect(window.page.locator(".statusbar")).to_contain_text("Restricted Mode")
        expect(window.status).to_contain_text(re.compile(r"groundcall: \w+ \d"))
        window.status.click()
        expect(window.page.locator(".quick-input-title")).to_have_text(f"groundcall at {real_service}")
        window.page.keyboard.type("torch")
        expect(window.choices.first).to_contain_text(f"torch {real_snapshot.resolve('torch').version}")
        window.page.keyboard.press("Escape")
        assert not (window.project.parent / "ran").exists()

    def test_a_bad_call_is_underlined_and_its_quick_fix_mends_it(self, window):
        window.mend()

    def test_ask_inserts_the_answer_or_an_alternative(self, window):
        window.line("# torch").click()
        window.page.keyboard.press("Control+End")
        window.command("groundcall: Ask")
        window.reply("Ask", QUESTION)
        expect(window.choices.first).to_contain_text(re.compile(r"nn\.Dropout\(.*checked.*zeroes"))
        window.page.keyboard.press("Enter")
        expect(window.line(r"^\w+\s=\snn\.Dropout\(.*0\.3")).to_be_visible()

        window.page.keyboard.press("Control+Alt+g")
        window.reply("Ask", QUESTION)
        expect(window.choices.first).to_contain_text("checked")
        name = window.choices.nth(1).locator(".label-name").first.text_content()
        window.choices.nth(1).click()
        expect(window.line(rf"\.{name.rpartition('.')[2]}\(")).to_have_count(
            2 if name.endswith(".Dropout") else 1
        )

    def test_an_answer_is_followed_up_before_and_after_it_is_taken(self, window):
        window.page.keyboard.press("Control+End")
        window.page.keyboard.press("Control+Alt+g")
        window.reply("Ask", "torch.nn.Embedding with 10 rows of size 4")
        expect(window.choices.first).to_contain_text("nn.Embedding(")
        window.page.keyboard.type("call it table")
        expect(window.choices.first).to_contain_text("follow up")
        window.page.keyboard.press("Enter")
        window.choices.filter(has_text="table = nn.Embedding(").click()
        expect(window.line("table = nn.Embedding")).to_be_visible()
        window.page.keyboard.press("Control+Alt+g")
        window.reply("Ask", "make it sparse")
        window.choices.filter(has_text="replaces line").click()
        expect(window.line("nn.Embedding")).to_have_text(re.compile("table.*sparse=True"))

    def test_an_explanation_is_shown_beside_the_code(self, window):
        window.page.keyboard.press("Control+Alt+g")
        window.reply("Ask", "what does inplace do in torch.nn.Dropout? <b>")
        expect(window.panel.locator("blockquote").first).to_contain_text("in-place")
        expect(window.panel.locator("h1")).to_contain_text("<b>")
        window.page.get_by_role("tab", name="groundcall").click(button="middle")

    def test_a_comment_becomes_a_call(self, window):
        window.line("# torch").get_by_text("eye").click()
        window.code_action("Write a call")
        expect(window.line(r"^(\w+\s=\s)?torch\.eye\(.*3")).to_be_visible()

    def test_hover(self, window):
        window.line("Linear").get_by_text("Linear").hover()
        expect(window.page.locator(".monaco-hover", has_text="in_features")).to_contain_text("Documentation")

    def test_notebook_cells(self, window):
        window.open("book.ipynb")
        expect(window.line("pip install")).to_be_visible()
        window.mend()
        window.page.keyboard.press("Control+Alt+g")
        window.reply("Ask", QUESTION)
        window.choices.filter(has_text="checked").click()
        expect(window.line(r"^\w+\s=\snn\.Dropout\(.*0\.3")).to_be_visible()


class TestTrustedWorkspace:
    """At first, the command does not exist and no service runs."""

    @pytest.fixture(scope="class")
    @staticmethod
    def window(browser, extensions, real_home, tmp_path_factory):
        folder = tmp_path_factory.mktemp("trusted")
        home = str(shutil.copytree(real_home, folder / "copy"))
        files = {"train.py": BAD, ".vscode/settings.json": "{}"}
        settings = {"groundcall.url": unused_url(), "groundcall.command": ["./groundcall"]}
        flag = "--disable-workspace-trust"
        with vscode(browser, extensions, folder, files, settings, flag, GROUNDCALL_HOME=home) as window:
            yield window

    def test_each_trouble_is_named_once_with_its_cure(self, window):
        expect(window.toasts).to_contain_text("set groundcall.command")
        (command := window.project / "groundcall").write_text(
            f'#!/bin/sh\nexec "{sys.executable}" -m groundcall "$@"\n'
        )
        command.chmod(0o755)
        expect(window.status).to_contain_text("service down")
        window.line("biass").click()
        window.page.keyboard.type("  # on")
        window.command("Show Notifications")
        told = window.page.locator(".notifications-center .notification-list-item", has_text="groundcall")
        expect(told).to_have_count(2)
        told.get_by_role("button", name="Start the service").click()
        expect(window.errors).to_have_count(1, timeout=300_000)
        window.command("Clear All Notifications")

    def test_the_interpreter_can_be_indexed(self, window):
        window.command("groundcall: Index")
        window.reply("Index the Workspace's Interpreter", sys.executable)
        expect(window.toasts.filter(has_text="Indexed")).to_be_visible(timeout=900_000)

    def test_the_token_is_asked_for_and_kept_out_of_files(self, window, locked_service):
        url, token = locked_service
        window.configure({"groundcall.url": url})
        expect(window.status).to_contain_text("needs a token")
        expect(window.errors).to_have_count(0)
        window.command("groundcall: Set the Token")
        window.reply("Set the Token", token)
        expect(window.errors).to_have_count(1)
        files = [*window.project.rglob("*"), *(window.project.parent / "data").rglob("*")]
        assert not [file for file in files if file.is_file() and token.encode() in file.read_bytes()]


def test_a_project_is_indexed_and_checked_with_no_setting(browser, extensions, tmp_path, make_project):
    own = make_project("project/.venv")
    own.install("kit", 'def layer(bias=True):\n    """Makes a layer."""\n', "4.2")
    files, flag = {"train.py": "import kit\n\nkit.layer(biass=False)\n"}, "--disable-workspace-trust"
    variables = {"GROUNDCALL_URL": "", "GROUNDCALL_AUTOSTART": "1", "PYTHONPATH": str(VSIX.parents[2])}
    variables |= {"GROUNDCALL_CACHE": str(cache()), "HF_HUB_CACHE": HF_HUB_CACHE}
    try:
        with vscode(browser, extensions, tmp_path, files, {}, flag, **variables) as window:
            expect(window.toasts).to_contain_text("no index yet")
            window.toasts.get_by_role("button", name="Index the workspace's interpreter").click()
            window.reply("Index the Workspace's Interpreter", "")
            expect(window.status).to_contain_text("kit 4.2")
            window.mend()
    finally:
        main(["stop"])


@contextmanager
def recording_server():
    """Refuses every request as a locked service would, and records the tokens that came."""
    tokens = set()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            tokens.add(self.headers["Authorization"])
            self.send_response(401)
            self.end_headers()
            self.wfile.write(b'{"error": {"message": "A token is needed."}}')

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", tokens
        finally:
            server.shutdown()


def test_an_inherited_token_goes_only_to_the_user_s_own_url(browser, extensions, tmp_path):
    def wait_for(condition):
        deadline = time.monotonic() + 240
        while not condition():
            assert time.monotonic() < deadline
            window.page.wait_for_timeout(200)

    with recording_server() as (own, own_got), recording_server() as (other, other_got):
        files = {"train.py": BAD, ".vscode/settings.json": json.dumps({"groundcall.url": other})}
        settings, flag = {"groundcall.url": own}, "--disable-workspace-trust"
        with vscode(browser, extensions, tmp_path, files, settings, flag, GROUNDCALL_TOKEN="mine") as window:
            wait_for(lambda: other_got)
            assert other_got == {None}
            window.configure({})
            wait_for(lambda: own_got)
            assert (own_got, other_got) == ({"Bearer mine"}, {None})

            # A service that is started at the workspace's URL is still locked.
            window.configure({"groundcall.url": (third := unused_url())})
            expect(window.status).to_contain_text("service down", timeout=240_000)
            window.command("groundcall: Start the Service")
            expect(window.status).to_contain_text("needs a token", timeout=240_000)
            assert httpx2.get(f"{third}/v1/sources", trust_env=False).status_code == 401
