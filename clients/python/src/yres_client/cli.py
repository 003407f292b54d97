"""yres-run: makes a load of any command."""

import argparse
import io
import logging
import os
import shlex
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .client import Client
from .command import Command, error_line, fill_closed_streams, handle_signals, script_name
from .connection import LONGEST_TIMEOUT
from .errors import KeyRefused, TableBusy, Unavailable, YresError
from .loads import COUNTS, Load
from .outbox import logger
from .runs import memory

# From sysexits.h: try again later, service unavailable, no permission, and bad data for any other refusal.
EXIT_CODES = {TableBusy: 75, Unavailable: 69, KeyRefused: 77}
EXIT_REFUSED = 65
EXIT_OUTPUT_LOST = 74


def main(arguments: Sequence[str] | None = None) -> int:
    fill_closed_streams()
    parser = _parser()
    options = parser.parse_args(arguments)
    # Python exits with 120 if stderr still holds text that it cannot write, as on a full disk. So hold none.
    sys.stderr = io.TextIOWrapper(
        io.FileIO(2, "w", closefd=False), errors="backslashreplace", write_through=True
    )
    logging.basicConfig(format="yres-run: %(message)s")
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if options.flush is None and not (options.table and command):
        parser.error("give a table and a command: yres-run --table source.schema.table -- COMMAND")
    if options.flush is not None and (options.table or command):
        parser.error("--flush runs no command")
    if options.flush and not Path(options.flush).is_dir():
        parser.error(f"{options.flush} is not a folder")
    try:
        client = Client()
        load = None if options.flush is not None else CommandLoad(client, options, command)
    except ValueError as error:
        parser.error(str(error))
    if load is None:
        return _flush(client, options.flush)
    handle_signals(lambda number, frame: sys.exit(128 + number))  # unwinding gives the lock back
    try:
        with load:
            return load.run()
    except YresError as error:
        logger.error("%s. The command was not run.", str(error).rstrip("."))
        return EXIT_CODES.get(type(error), EXIT_REFUSED)


class CommandLoad(Load):
    """A load whose outcome is a command's exit code."""

    def __init__(self, client: Client, options: argparse.Namespace, command: list[str]) -> None:
        super().__init__(
            client.connection,
            options.table,
            target=options.target,
            load_type=options.load_type,
            inputs=options.input,
            name=options.name or script_name(command),
            workflow_id=options.workflow_id,
            allow_unlocked=options.allow_unlocked,
        )
        self.command = Command(command)
        self._outcome: dict[str, object] = {}

    def run(self) -> int:
        with tempfile.TemporaryDirectory(prefix="yres-run-", ignore_cleanup_errors=True) as folder:
            result = Path(folder, "result")
            result.touch()
            try:
                code = self.command.run(self._environment(result))
            except OSError as error:
                problem = f"Cannot run {shlex.quote(self.command.arguments[0])}: {error.strerror}"
                logger.error(problem)
                self._outcome = {"Status": "Failed", "Log": problem}
                return 127 if isinstance(error, FileNotFoundError) else 126
            self._outcome = self._judge(code)
            if code == 0 and self.command.write_error:
                problem = (
                    f"The output of {self.name} could not be written: {self.command.write_error.strerror}"
                )
                logger.error(problem)
                self._outcome |= {"Status": "Failed", "Log": f"{problem}\n\n{self.command.output}"}
                code = EXIT_OUTPUT_LOST
            with suppress(OSError):
                self._read_result(result.read_text(encoding="utf-8-sig", errors="replace"))
        return code if code >= 0 else 128 - code

    def _environment(self, result: Path) -> dict[str, str]:
        # An outer yres-run's values must not pass for this load's.
        environment = {k: v for k, v in os.environ.items() if k not in ("YRES_LOAD_ID", "YRES_WATERMARK")}
        environment |= {"YRES_PIPELINE_ID": self.pipeline_id, "YRES_RESULT": str(result)}
        if self.locked:
            environment |= {"YRES_LOAD_ID": str(self.id), "YRES_WATERMARK": self.watermark or ""}
        return environment

    def _judge(self, code: int) -> dict[str, object]:
        # A script that is told to stop may tidy up and exit 0, with its table half loaded.
        stops = [n for n in self.command.signals if n in (signal.SIGINT, signal.SIGTERM, -code)]
        if stops:
            status, verdict = "Cancelled", f"{self.name} was stopped by {signal.Signals(stops[0]).name}"
        elif code < 0:
            status, verdict = "Failed", f"{self.name} was ended by signal {-code} ({signal.strsignal(-code)})"
        else:
            status, verdict = "Failed" if code else "Succeeded", f"{self.name} exited with code {code}"
        output = str(self.command.output)
        if status == "Failed" and (cause := error_line(str(self.command.errors))):
            # Lists and alerts show only the start of an error, so the cause moves there.
            verdict += f": {cause}"
            before, _, after = output.rpartition(cause)
            output = before + after.removeprefix("\n")
            # Yres reads no cause from what follows this line.
            output = output and f"The rest of its output:\n{output}"
        return {
            "Status": status,
            "Log": f"{verdict}\n\n{output}".rstrip(),
            "Metrics": memory(children=True) | {"exit_code": code if code >= 0 else 128 - code},
        }

    def _read_result(self, text: str) -> None:
        for line in filter(str.strip, text.splitlines()):
            name, equals, value = (part.strip() for part in line.partition("="))
            name = name.lower()
            if name == "watermark" and equals:
                self.advance(value or None)
            elif name in COUNTS and value.isdecimal():
                self.count(**{name: int(value)})
            else:
                problem = (
                    f"Ignored {line!r} in $YRES_RESULT. Write watermark=VALUE, or {'|'.join(COUNTS)}=DIGITS."
                )
                logger.warning(problem)
                self.report("Read result", "Warning", Log=problem)

    def _ending(self, error: BaseException | None) -> dict[str, object]:
        return super()._ending(error) | self._outcome


def _flush(client: Client, folder: str) -> int:
    connection = replace(client.connection, folder=Path(folder)) if folder else client.connection
    if connection.outbox.flush(LONGEST_TIMEOUT):
        return 0
    return EXIT_CODES[KeyRefused if isinstance(connection.outbox.trouble, KeyRefused) else Unavailable]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="yres-run",
        usage="%(prog)s --table SOURCE.SCHEMA.TABLE [options] -- COMMAND...\n"
        "       %(prog)s --flush [FOLDER]",
        description="Run a command as a load of one table, reporting to YRES_URL with YRES_API_KEY.",
        epilog="The command gets YRES_LOAD_ID and YRES_WATERMARK, and may write lines such as copied=120 and "
        "watermark=2026-01-31 to the file $YRES_RESULT. The exit code is the command's. If the command was "
        "not run, it is 75 for a held table, 69 for no answer from Yres and 77 for a wrong key.",
        allow_abbrev=False,
    )
    parser.add_argument("--table", metavar="SOURCE.SCHEMA.TABLE", help="the table to lock and load")
    parser.add_argument("--target", help="its name in the warehouse")
    parser.add_argument("--load-type", metavar="TYPE", help="such as FULL, DELTA or BACKFILL")
    parser.add_argument(
        "--input", action="append", metavar="NAME", help="a table that it reads; repeat for more"
    )
    parser.add_argument("--name", help="the pipeline's name (default: the script's)")
    parser.add_argument("--workflow-id", metavar="ID", help="the workflow that this load is part of")
    parser.add_argument("--allow-unlocked", action="store_true", help="run even if Yres does not answer")
    parser.add_argument(
        "--flush",
        nargs="?",
        const="",
        metavar="FOLDER",
        help="only send the reports that are waiting on disk",
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser
