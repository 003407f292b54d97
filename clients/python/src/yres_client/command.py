"""Runs a command as if it were not wrapped: the same input, output, signals and exit code."""

import errno
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from types import FrameType
from typing import IO

from .masking import mask_secrets

TAIL_BYTES = 16 * 1024
# Kept before the tail, so that a secret at the cut is still known by its name, and masked.
LEAD_BYTES = 8 * 1024
ERROR_LINE_LENGTH = 1000
# How long a process that the command left behind may keep its output open.
LINGER_SECONDS = 1.0
FORWARDED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_INTERPRETER = re.compile(
    r"((ba|da|k|z)?sh|pwsh|powershell|python[\d.]*|py|uv|env|timeout|nice|perl|ruby|node|php|java|dotnet|rscript)(\.exe)?",
    re.IGNORECASE,
)
# A line that adds to the error before it: a stack frame, or the parts that psql and its like print.
_ADDS_TO_ERROR = re.compile(
    r"\s|$|(LINE \d+|DETAIL|HINT|CONTEXT|QUERY|STATEMENT):|\[(SQL|parameters): |\(Background on"
)


def error_line(stderr: str) -> str:
    """The last line that says something of its own."""
    lines = stderr.splitlines()
    found = next((line for line in reversed(lines) if not _ADDS_TO_ERROR.match(line)), "".join(lines[-1:]))
    return found.strip()[-ERROR_LINE_LENGTH:]


def script_name(arguments: Sequence[str]) -> str:
    """What people call a command: `load.sh` for `sh -e jobs/load.sh`. Inline code goes by its interpreter."""
    program = Path(arguments[0]).name
    if not _INTERPRETER.fullmatch(program):
        return program
    for before, argument in pairwise(arguments):
        if re.fullmatch(r"-[a-z]{0,3}c|-command", before, re.IGNORECASE):
            break
        name = Path(argument).name
        if argument.startswith("-") or not re.fullmatch(r"[\w .+-]+", name) or "=" in argument:
            continue
        if _INTERPRETER.fullmatch(name):
            program = name
        elif before == "-m" or re.search(r"\.[a-zA-Z]", name) or os.path.isfile(argument):  # noqa: PTH113
            return name
    return program


def handle_signals(handler: Callable[[int, FrameType | None], None]) -> None:
    for name in FORWARDED:
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is not signal.SIG_IGN:  # nohup's choice stands
            signal.signal(number, handler)


def fill_closed_streams() -> None:
    """Opens the null device on any closed standard stream.

    Otherwise the next file or socket would take that stream's number, and get the command's output.
    """
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


class Tail:
    """The end of some output."""

    def __init__(self) -> None:
        self._bytes = bytearray()
        self._cut = False

    def add(self, chunk: bytes) -> None:
        self._bytes.extend(chunk)
        self._cut |= len(self._bytes) > LEAD_BYTES + TAIL_BYTES
        del self._bytes[: -(LEAD_BYTES + TAIL_BYTES)]

    def __str__(self) -> str:
        masked = mask_secrets(bytes(self._bytes).decode(errors="replace")).encode()
        tail = masked[LEAD_BYTES:] if self._cut else masked[-TAIL_BYTES:]
        return "\n".join(tail.decode(errors="ignore").splitlines()).rstrip()


class Command:
    def __init__(self, arguments: Sequence[str]) -> None:
        self.arguments = arguments
        self.signals: list[int] = []
        self._process: subprocess.Popen[bytes] | None = None
        self._in_terminal = _is_in_terminal()
        self.output = Tail()
        self.errors = Tail()
        # Why not all of its stdout, which may be the load's data, was passed on.
        self.write_error: OSError | None = None

    def run(self, environment: Mapping[str, str]) -> int:
        """Returns the exit code, or minus the signal that ended the command."""
        handle_signals(self._on_signal)
        process = self._start(environment)
        early, self._process = list(self.signals), process
        for number in early:
            self._forward(process, number)
        assert process.stdout
        assert process.stderr
        relays = [
            _Relay(process.stdout, 1, self.output),
            _Relay(process.stderr, 2, self.output, self.errors),
        ]
        # The waits are short, since a signal that goes to another thread does not interrupt one.
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
        _finish(relays)
        self.write_error = relays[0].error
        return process.returncode

    def _start(self, environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                self.arguments,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                close_fds=False,
                # A process group lets a signal reach all that a script started. A terminal does that itself.
                start_new_session=not self._in_terminal,
            )
        except OSError:
            # If the program is nowhere, the error is that of any folder on PATH that could not be searched.
            program = self.arguments[0]
            if Path(program).name == program and not shutil.which(program, os.F_OK):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT)) from None
            raise

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._process and self._process.returncode is not None:
            return  # the command has ended, and its outcome still has to be reported
        self.signals.append(number)
        # Ctrl-C has reached the command already, and many programs skip their clean-up on a second one.
        if self._process and not (self._in_terminal and number == signal.SIGINT):
            self._forward(self._process, number)

    def _forward(self, process: subprocess.Popen[bytes], number: int) -> None:
        with suppress(ProcessLookupError):
            (os.kill if self._in_terminal else os.killpg)(process.pid, number)


class _Relay(threading.Thread):
    """Copies one of the command's streams to ours."""

    def __init__(self, source: IO[bytes], descriptor: int, *tails: Tail) -> None:
        super().__init__(daemon=True)
        self.source, self.descriptor, self.tails = source, descriptor, tails
        self.writing = False
        self.error: OSError | None = None
        self.start()

    def run(self) -> None:
        # When our reader has gone, closing the source gives the command the broken pipe it would have had.
        with self.source, suppress(OSError):
            while chunk := os.read(self.source.fileno(), 65536):
                for tail in self.tails:
                    tail.add(chunk)
                self.writing = True
                self._pass_on(chunk)
                self.writing = False

    def _pass_on(self, chunk: bytes) -> None:
        while chunk and not self.error:
            try:
                chunk = chunk[os.write(self.descriptor, chunk) :]
            except BlockingIOError:  # some schedulers hand out pipes that do not block
                select.select([], [self.descriptor], [])
            except BrokenPipeError:
                raise
            except OSError as error:  # such as a full disk, which is no reason to kill a load halfway
                self.error = error


def _finish(relays: Sequence[_Relay]) -> None:
    """Waits as long as our readers need, but only a moment for more output."""
    idle, tick = 0.0, 0.05
    while idle < LINGER_SECONDS and (alive := [relay for relay in relays if relay.is_alive()]):
        alive[0].join(tick)
        idle += 0 if any(relay.writing for relay in alive) else tick


def _is_in_terminal() -> bool:
    if sys.platform == "win32":
        return True  # a console sends Ctrl-C to every process in it, and there are no groups to signal
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
