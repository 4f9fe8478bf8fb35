"""Times findings for a 1,000-line file, from an edit to its diagnostics, through `groundcall lsp`.

    python benchmarks/editor.py [--edits N] [--file FILE] [--url URL]

The time includes the debounce. It needs an index, and starts a service unless --url names one.
Exits 1 if a 95th percentile is over the target.
"""

import argparse
import ast
import asyncio
import os
import statistics
import sys
import threading
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient
from serving import serving

from groundcall.api.client import Client
from groundcall.api.lsp.findings import LONG_LINES

TARGET_MS, LINES = 200, 1000
URI = "file:///project/train.py"
QUESTION = "torch adamw with learning rate 3e-4, weight decay 0.01 and betas 0.9, 0.95"
HEAD = """import torch
import torch.nn.functional as F
from torch import nn
from transformers import AutoTokenizer
"""
BLOCK = """

class Net{n}(nn.Module):
    def __init__(self, width={n}):
        super().__init__()
        self.embed = nn.Embedding(1000, width, padding_idx=0)
        self.norm = nn.LayerNorm(width, eps=1e-5)
        self.head = nn.Linear(width, 10, bias=False)

    def forward(self, ids):
        x = F.dropout(self.norm(self.embed(ids)), p=0.1, training=self.training)
        return self.head(torch.mean(x, dim=1))


def train{n}(texts, labels):
    model, tokenizer = Net{n}(), AutoTokenizer.from_pretrained("bert-base-uncased")
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4, weight_decay=0.01)
    for batch in torch.utils.data.DataLoader(texts, batch_size=32, shuffle=True):
        ids = tokenizer(batch, padding=True, return_tensors="pt")["input_ids"]
        loss = F.cross_entropy(model(ids), torch.tensor(labels), reduction="mean")
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), max_norm=1.0)
        optimizer.step()
    return torch.softmax(model(ids), dim=-1).argmax(dim=-1)
"""


def made_file():
    """Dense with library calls: about one for every two lines."""
    return HEAD + "".join(BLOCK.format(n=n) for n in range(1, LINES // BLOCK.count("\n") + 2))


@contextmanager
def generating(url):
    """Asks one question after another, and yields the list of the answers so far."""
    client, done, answers = Client(url), threading.Event(), []
    assert client.generate(QUESTION).code, "the question must make the model write"

    def ask():
        while not done.is_set():
            answers.append(client.generate(f"{QUESTION}, eps {len(answers) + 1}e-8"))

    thread = threading.Thread(target=ask)
    thread.start()
    try:
        yield answers
    finally:
        done.set()
        thread.join()


async def measure(url, code, edits):
    editor, reports = LanguageClient("benchmark", "1"), asyncio.Queue()
    editor.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: reports.put_nowait(params))
    editor.feature(types.WINDOW_SHOW_MESSAGE)(lambda params: print(params.message, file=sys.stderr))
    await editor.start_io(
        sys.executable, "-m", "groundcall", "lsp", env={**os.environ, "GROUNDCALL_URL": url}
    )
    await editor.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    editor.initialized(types.InitializedParams())
    start = time.perf_counter()
    editor.text_document_did_open(
        types.DidOpenTextDocumentParams(types.TextDocumentItem(URI, "python", 0, code))
    )
    await reports.get()
    print(f"{'opening the file':24}{1000 * (time.perf_counter() - start):8.0f} ms, once")
    # The last statement of the function that is nearest to the middle.
    last = code.count("\n")
    ends = [node.body[-1] for node in ast.walk(ast.parse(code)) if isinstance(node, ast.FunctionDef)]
    place = min(
        ends, key=lambda node: abs(node.lineno - last / 2), default=ast.Pass(lineno=last + 1, col_offset=0)
    )
    start_of, version, slowest = types.Position(place.lineno - 1, 0), 0, 0

    async def edit():
        """Writes a line with a new fault over the one before, so that no result can be reused."""
        nonlocal version
        version += 1
        line = types.Range(start_of, types.Position(start_of.line + (version > 1), 0))
        change = types.TextDocumentContentChangePartial(
            line, f"{' ' * place.col_offset}import torch; torch.ones(3, dtyp{version}=None)\n"
        )
        document = types.VersionedTextDocumentIdentifier(version=version, uri=URI)
        start = time.perf_counter()
        editor.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        while (report := await reports.get()).version != version:
            pass
        took = 1000 * (time.perf_counter() - start)
        assert any(f"dtyp{version}" in found.message for found in report.diagnostics), "the fault was missed"
        await asyncio.sleep(0.1)
        return took

    for name, load in ("idle", nullcontext([])), ("while generating", generating(url)):
        with load as answers:
            times = [await edit() for _ in range(edits)]
        median, high = statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1]
        print(f"{name:24}{median:8.0f} ms median{high:8.0f} ms 95th percentile   ({len(answers)} answers)")
        slowest = max(slowest, high)
    if last > LONG_LINES:
        start = time.perf_counter()
        await edit()
        await reports.get()
        print(f"{'with shapes and traps':24}{1000 * (time.perf_counter() - start):8.0f} ms, once")
    await editor.shutdown_async(None)
    editor.exit(None)
    await editor.stop()
    return slowest


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--edits", type=int, default=60)
    parser.add_argument("--file", type=Path, help="your own file, in place of the made one")
    parser.add_argument("--url")
    args = parser.parse_args()
    code = args.file.read_text(encoding="utf-8").rstrip() + "\n" if args.file else made_file()
    with nullcontext((args.url, None)) if args.url else serving() as (url, _):
        parsing = []
        for _ in range(9):
            start = time.perf_counter()
            ast.parse(code)
            parsing.append(1000 * (time.perf_counter() - start))
        print(
            f"{len(code.splitlines()):,} lines, which ast.parse reads in {statistics.median(parsing):.0f} ms"
        )
        slowest = asyncio.run(measure(url, code, args.edits))
        print(f"{Client(url).check(code).checked:,} uses checked. Target: under {TARGET_MS} ms.")
    return int(slowest >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
