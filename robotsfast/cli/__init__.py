"""The command line. Each command is a module with `configure(parser)` and `run(args)`."""

import argparse
import atexit
import errno
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

from robotsfast._agents import agent_list, near_miss
from robotsfast._errors import RobotsError
from robotsfast._version import __version__
from robotsfast.cli._libraries import trim_libraries
from robotsfast.cli._terminal import eprint, print_error

# For each command, a summary and then the examples that end its help.
_HELP = {
    "robotsfast": (
        "a fast, trustworthy robots.txt engine",
        "check robots.txt /cart --agent GPTBot",
        "filter --help",
    ),
    "robotsfast check": (
        "say whether a crawler may fetch each URL, and by which rule",
        "check robots.txt /cart /blog/hello --agent GPTBot",
        "check robots.txt --expect robots.expect",
    ),
    "robotsfast filter": (
        "keep the URLs or table rows that robots.txt allows",
        "filter urls.txt --robots robots.txt --agent GPTBot -o kept.txt",
        "filter shards/ --sites robots.db --use ai-training --output-dir kept/",
    ),
    "robotsfast sites": (
        "build and inspect a store: one file with many sites' robots.txt",
        "sites add robots.db sites/",
        "sites show robots.db",
    ),
    "robotsfast sites add": (
        "import robots.txt files into a store",
        "sites add robots.db sites/ --date 2026-03-10",
        'sites add robots.db "robotstxt/*.warc.gz"',
    ),
    "robotsfast sites prepare": (
        "index a store now, as STORE.index, so that large jobs start sooner",
        "sites prepare robots.db",
    ),
    "robotsfast sites show": (
        "count a store's sites by HTTP status, or show a site's history",
        "sites show robots.db",
        "sites show robots.db shop.example --body",
    ),
    "robotsfast sites export": (
        "write a store as a Parquet table of origin, status, fetched_at and body",
        "sites export robots.db answers.parquet",
    ),
    "robotsfast logs": (
        "read access logs, and report which bots broke robots.txt",
        "logs access.log --robots robots.txt --html report.html",
        "logs access.log --robots robots.txt --block bots.conf --block-format nginx",
    ),
    "robotsfast lint": (
        "find the mistakes in robots.txt files",
        "lint robots.txt --fail-on warning",
    ),
    "robotsfast diff": (
        "show which URLs a change to robots.txt blocks or allows",
        "diff robots.txt robots-new.txt",
        "diff robots.txt robots-new.txt --log access.log",
    ),
    "robotsfast audit": (
        "show which known bots a robots.txt blocks, or how many sites block each bot",
        "audit robots.txt",
        "audit --sites robots.db --agent GPTBot --list blocked",
    ),
    "robotsfast page": (
        "read the robots META tags and X-Robots-Tag headers of web pages",
        "page page.html --agent Googlebot",
        "page page.html --robots robots.txt --url /private/payroll",
    ),
}
_EXIT_FAILED, _EXIT_INTERRUPTED, _EXIT_CLOSED_PIPE = 2, 130, 141


class _StoreOnce(argparse.Action):
    """Replaces argparse's "store", which silently keeps only the last of repeated values."""

    _is_set = False

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        if option_string and self._is_set and values != getattr(namespace, self.dest):
            parser.error(f"{option_string} takes one value, and was given more than once")
        self._is_set = True
        setattr(namespace, self.dest, values)


def _not_empty(argument: str) -> str:
    """A shell variable that is not set must not pass for an option that is not given."""
    if not argument:
        raise argparse.ArgumentTypeError("the value is empty")
    return argument


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # Asking for the terminal's width imports shutil, so that waits until help is wanted.
        super().__init__(formatter_class=partial(argparse.HelpFormatter, width=78), **options)
        for action in (None, "store"):
            self.register("action", action, _StoreOnce)
        self.register("type", None, _not_empty)

    def format_help(self) -> str:
        self.formatter_class = argparse.HelpFormatter
        summary, *examples = _HELP[self.prog]
        self.description = f"{summary[0].upper()}{summary[1:]}."
        lines = "".join(f"  robotsfast {example}\n" for example in examples)
        return f"{super().format_help()}\nexample{'s' * (len(examples) > 1)}:\n{lines}"

    def error(self, message: str) -> NoReturn:
        eprint(f"{self.prog}: {message} (see '{self.prog} --help')")
        sys.exit(_EXIT_FAILED)


def _commands_of(prog: str) -> list[str]:
    return [name.rpartition(" ")[2] for name in _HELP if name.rpartition(" ")[0] == prog]


def _choose(prog: str, argv: Sequence[str]) -> str:
    """The command that `argv` starts with. Anything else gets help, the version or an error.

    argparse's own subparsers would import every command, and reject options between inputs.
    """
    if argv and argv[0] in _commands_of(prog):
        return argv[0]
    parser = _Parser(prog=prog)
    parser.add_argument("--version", action="version", version=f"robotsfast {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _commands_of(prog):
        commands.add_parser(name, help=_HELP[f"{prog} {name}"][0])
    parser.parse_args(argv)
    parser.error("the command must come first")


def _run(argv: Sequence[str]) -> int:
    prog, words = "robotsfast", list[str]()
    while _commands_of(prog):
        words.append(_choose(prog, argv[len(words) :]))
        prog += f" {words[-1]}"
    command = import_module(f"robotsfast.cli._{'_'.join(words)}")
    parser = _Parser(prog=prog)
    command.configure(parser)
    args = parser.parse_intermixed_args(argv[len(words) :])
    if (agents := getattr(args, "agent", None)) not in (None, []):
        for note in filter(None, map(near_miss, agent_list(agents))):
            eprint(f"note: {note}")
    status: int = command.run(args)
    sys.stdout.flush()
    return status


def _discard_output() -> None:
    """At exit, Python would try again to write what is buffered, and end with status 120."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _is_closed_pipe(error: Exception) -> bool:
    """On Windows, writing to a pipe with no reader is an "invalid argument", with no file named."""
    if os.name == "nt" and type(error) is OSError:
        return error.errno == errno.EINVAL and not (error.filename or getattr(error, "winerror", 0))
    return isinstance(error, BrokenPipeError)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    # Exiting by exception lets a half-written output be removed.
    for number in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:  # nohup ignores SIGHUP.
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    warnings.showwarning = lambda message, *_, **__: eprint(str(message))
    # Windows would give pipes and files a legacy code page, and CRLF in only some outputs.
    encoding = "utf-8" if os.name == "nt" else None
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace", newline="\n")
    if argv is None:  # We own the process. Garbage collection took a fifth of a short run.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        trim_libraries(sys.argv[1:])
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    except (RobotsError, OSError) as error:
        if _is_closed_pipe(error):
            _discard_output()
            return _EXIT_CLOSED_PIPE
        print_error(error)
        try:
            print(end="", flush=True)
        except OSError:
            _discard_output()
    except MemoryError:
        eprint("robotsfast: out of memory")
    return _EXIT_FAILED
