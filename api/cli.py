"""The command line. Only the chosen command's module is imported, which keeps `check` quick to start."""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence

from groundcall import __version__
from groundcall.api.commands.terminal import filtered
from groundcall.errors import GroundcallError

COMMANDS = {
    "index": "read your project's libraries, or other sources, into the index",
    "learn": "have the model write example questions for an indexed library, and keep those that help",
    "ask": "write a checked call for a question",
    "search": "find the APIs that fit a question",
    "check": "find calls in your code that do not exist",
    "status": "show the environment, the index, the service, and what to do next",
    "serve": "run the HTTP service and the web page, on a port of your choice",
    "stop": "end the service",
    "feedback": "show or erase the choices that rerank your answers",
    "run": "run a Python file in the sandbox",
    "solve": "answer a word problem by writing a program and running it",
    "lsp": "serve an editor: the language server, on stdio",
    "mcp": "serve a coding agent: the MCP server, on stdio",
}


def main(argv: Sequence[str] | None = None) -> int:
    # A check is soon over, so spare its start and its exit a sweep.
    if argv is None and sys.argv[1:2] == ["check"]:
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="groundcall", description="Library calls that exist.")
    parser.add_argument("--version", action="version", version=f"groundcall {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if argv and argv[0] == name:
            module = importlib.import_module(f"groundcall.api.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    for stream in (sys.stdout, sys.stderr):  # A name may hold letters that the locale lacks.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = int(args.run(args))
        sys.stdout.flush()
        return status
    except GroundcallError as error:
        return fail(str(error))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `groundcall search ... | head`.
        discard_output()
        return 141
    except OSError as error:  # Most often, the output goes to a full disk.
        try:
            sys.stdout.flush()
        except OSError:
            discard_output()
            return fail(f"Cannot write the output: {error.strerror}.")
        return fail(
            f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
        )


def fail(message: str) -> int:
    print(filtered(f"groundcall: {message}"), file=sys.stderr)
    return 2


def discard_output() -> None:
    """Python flushes standard output when it exits, which would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
