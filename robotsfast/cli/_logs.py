"""robotsfast logs: which bots broke which rules."""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, get_args

from robotsfast._errors import InputError
from robotsfast._io.files import open_output
from robotsfast._io.reports import open_report
from robotsfast._progress import Progress
from robotsfast._times import Moment, names_a_column
from robotsfast.cli._logs_terminal import print_report
from robotsfast.cli._options import add_dialect, add_log_format, load_robots
from robotsfast.cli._terminal import ctrl_c_ends_input, eprint
from robotsfast.logs import BlockList, Scan
from robotsfast.logs.report import BLOCK_KIND, PAGE_KIND, BlockFormat, headline

if TYPE_CHECKING:
    from robotsfast._core import Robots
    from robotsfast.sites import Sites

_MAX_CACHE_BYTES = 64 << 20
_EXIT_VIOLATIONS = 1
_STOPPED = "Reading was stopped by Ctrl-C, so this covers only the lines until then."


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "logs",
        nargs="*",
        metavar="LOG",
        help="log files, folders, globs or addresses such as s3://bucket/path; they may be "
        "compressed (default: standard input)",
    )
    add(
        "--robots",
        metavar="[DATE=]ROBOTS",
        action="append",
        default=[],
        help="the site's robots.txt: a file or URL. If it changed, give each version with the date "
        "it took effect, as in --robots old.txt --robots 2026-03-04=new.txt. Without "
        "--robots or --sites, the report shows who crawls, but no violations",
    )
    add(
        "--sites",
        metavar="PATH",
        help="check each request against its own host's robots.txt, from a store made by 'sites "
        "add', or a folder of files named by site",
    )
    add(
        "--format",
        choices=("table", "json", "jsonl", "csv"),
        default="table",
        help="table (the default) and json print the report; jsonl and csv print one line per "
        "request",
    )
    add(
        "--details",
        action="store_true",
        help="print all of the report's tables, not just the main ones",
    )
    add("--html", metavar="OUT", help="also write the report as a self-contained web page")
    add(
        "--block",
        metavar="OUT",
        help="also write a block list of the crawlers that broke robots.txt or posed as another "
        "bot",
    )
    add(
        "--block-format",
        choices=get_args(BlockFormat),
        help="the server or service that will read the block list (default: ips, plain addresses "
        "for a firewall)",
    )
    add(
        "--block-suspects",
        action="store_true",
        help="also block suspects: clients that do not say they are bots, but behave like them",
    )
    add(
        "--spare",
        metavar="NAME|NETWORK",
        action="append",
        default=[],
        help="never block, or advise blocking, this bot, address or network; may be repeated",
    )
    add(
        "--fail-on-violations",
        action="store_true",
        help="exit with status 1 if a crawler broke robots.txt",
    )
    add_log_format(parser)
    add(
        "--since",
        metavar="TIME",
        help="skip requests before TIME: a date (2026-03-04), a time in UTC (2026-03-04T12:00) or "
        "an age (24h, 7d)",
    )
    add(
        "--until",
        metavar="TIME",
        help="skip requests from TIME on; a date with no time includes that whole day",
    )
    add(
        "--verify",
        action="store_true",
        help="check that bots are who they claim to be, by downloading their operators' IP ranges "
        "and by reverse DNS",
    )
    add(
        "--ip-ranges",
        metavar="[NAME=]PATH",
        action="append",
        default=[],
        help="verify bots offline, with a file or folder of their operators' published IP ranges; "
        "NAME says whose they are; may be repeated",
    )
    add(
        "--top",
        type=int,
        default=20,
        metavar="N",
        help="how many rows to show in long tables (default: 20)",
    )
    add(
        "--workers",
        type=int,
        default=-1,
        metavar="N",
        help="how many threads to use (default: one per core, up to 4)",
    )
    add_dialect(parser)


def _dated_file(argument: str) -> tuple[str | None, str]:
    date, equals, path = argument.partition("=")
    is_dated = equals and not (names_a_column(date) or os.path.exists(argument))
    return (date, path) if is_dated else (None, argument)


def _rules(
    args: argparse.Namespace, files: list[tuple[str | None, str]]
) -> dict[Moment | None, Robots] | Sites | None:
    if files and args.sites is not None:
        raise InputError("give either --robots or --sites, not both")
    if [*(path for _, path in files), *set(args.logs)].count("-") > 1:
        raise InputError("standard input cannot hold both the robots.txt and the log")
    if len(dict(files)) < len(files):
        raise InputError("each --robots needs a date of its own, as in --robots 2026-03-04=new.txt")
    if files:
        return {date: load_robots(path, args.dialect) for date, path in files}
    if args.sites is None:
        return None
    from robotsfast.sites import Sites

    return Sites.open(args.sites, dialect=args.dialect, max_cache_bytes=_MAX_CACHE_BYTES)


def _range_file(argument: str) -> str | tuple[str, str]:
    name, equals, path = argument.partition("=")
    return (name, path) if equals and not os.path.exists(argument) else argument


def _check_outputs(args: argparse.Namespace) -> None:
    if args.top < 0:
        raise InputError("--top must not be negative")
    if (args.block_format or args.block_suspects) and not args.block:
        raise InputError(
            f"--block-{'format' if args.block_format else 'suspects'} needs --block OUT"
        )
    if args.block and args.html and os.path.realpath(args.block) == os.path.realpath(args.html):
        raise InputError("--block and --html need a file each")
    if args.block == "-" and args.format != "table":
        raise InputError(f"standard output cannot hold both --block and --format {args.format}")


def _print_cloudflare_rules(block_list: BlockList) -> None:
    """The CSV has no place for them."""
    sys.stdout.flush()
    if block_list.blocked:
        eprint("In Cloudflare, upload the CSV to an IP list named robotsfast.")
    for rule in block_list.cloudflare_rules():
        eprint("Paste this into a custom rule of Cloudflare's, with the action Block:")
        eprint(rule)


def run(args: argparse.Namespace) -> int:
    args.logs = args.logs or ["-"]
    _check_outputs(args)
    files = list(map(_dated_file, args.robots))
    rules = _rules(args, files)
    ranges = [_range_file(argument) for argument in args.ip_ranges]
    inputs = [path for _, path in files] if args.sites is None else [args.sites]
    inputs += [file if isinstance(file, str) else file[1] for file in ranges]
    by_record = args.format in ("jsonl", "csv")
    with ExitStack() as stack:
        progress = stack.enter_context(Progress("lines"))
        scan = Scan(
            args.logs,
            rules,
            log_format=args.log_format,
            fields=dict(args.field),
            since=args.since,
            until=args.until,
            ip_ranges=ranges,
            verify=args.verify,
            spare=args.spare,
            block_suspects=args.block_suspects,
            workers=args.workers,
            progress=None if by_record and sys.stdout.isatty() else progress.update,
        )
        inputs += stack.enter_context(scan).files
        output = stack.enter_context(open_output("-", inputs))
        page, blocks = (
            path and stack.enter_context(open_report(path, kind, inputs))
            for path, kind in ((args.html, PAGE_KIND), (args.block, BLOCK_KIND))
        )
        with ctrl_c_ends_input(args.logs == ["-"]) as interrupts:
            if by_record:
                scan.write(output, args.format)
            report = scan.report(args.top)
        report.notes[:0] = [_STOPPED] * bool(interrupts)
        if blocks:
            block_list = scan.block_list()
            form: BlockFormat = args.block_format or "ips"
            block_list.gaps[:0] = ["reading was stopped by Ctrl-C"] * bool(interrupts)
            blocks.write(block_list.to_text(form).encode())
            report.notes.append(block_list.summary(form))
        if page:
            page.write(report.to_html(args.top).encode())
    if by_record:
        for line in (headline(report), *report.notes):
            eprint(line)
    elif args.format == "json" and args.html != "-":
        from robotsfast._io.json_output import print_json

        print_json(report.to_dict())
    elif "-" not in (args.html, args.block):
        print_report(report, args.top, args.details)
    if args.block_format == "cloudflare":
        _print_cloudflare_rules(block_list)
    if interrupts:
        sys.stdout.flush()
        raise KeyboardInterrupt
    return _EXIT_VIOLATIONS if args.fail_on_violations and report.violations else 0
