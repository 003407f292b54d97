"""The three long-running parts of Yres. Each function runs one until it is told to stop."""

import ctypes
import fcntl
import gc
import os
import platform
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from tempfile import TemporaryFile
from typing import IO, Any

from celery.exceptions import SecurityWarning
from django.conf import settings
from granian.constants import HTTPModes, Interfaces, Loops
from granian.log import LogLevels
from granian.server import Server

from yres.celery import app
from yres.server.gateway import Gateway
from yres.stack.service_role import become_service
from yres.stack.supervisor import STOP_SECONDS, die_with_parent

# How many clients one web process is connected to at a time.
MAX_CONNECTIONS = 512


def preload() -> None:
    """Import everything before forking, so that the processes share one copy of it."""
    for module in (
        "yres.wsgi",
        settings.ROOT_URLCONF,
        "celery.apps.worker",
        "sqlalchemy.dialects.postgresql",
    ):
        import_module(module)
    os.environ["CELERY_SKIP_CHECKS"] = "1"
    app.loader.import_default_modules()
    app.connection_for_write().get_transport_cls()
    # A collection writes to every object that it visits, which would end the sharing.
    gc.collect()
    gc.freeze()


def web(host: str, port: int) -> None:
    def load() -> Callable[..., Any]:
        die_with_parent()
        _take_a_core(claims)
        become_service()
        # A report gives up the GIL dozens of times. Beside a thread that computes, such as an import's, it
        # would wait the default 5 ms to get it back each time.
        sys.setswitchinterval(0.0005)
        _wake_threads_gently()
        return Gateway(import_module("yres.wsgi").application.get_response)

    claims = TemporaryFile()  # noqa: SIM115
    Server(
        "yres.wsgi:application",
        address=host,
        port=port,
        interface=Interfaces.ASGINL,
        loop=Loops.uvloop,
        http=HTTPModes.http1,
        websockets=False,
        workers=settings.WEB_WORKERS,
        backpressure=MAX_CONNECTIONS,
        respawn_failed_workers=True,
        respawn_interval=0,
        workers_kill_timeout=STOP_SECONDS - 1,
        log_dictconfig=settings.LOGGING,
        log_level=LogLevels.error,
    ).serve(target_loader=load, wrap_loader=False)


def _take_a_core(claims: IO[bytes]) -> None:
    """With one web process for each core, keep each on its own: its threads take turns at the same data.

    A process claims a core by locking that byte of a shared file, which frees the core when it dies.
    """
    if sys.platform == "linux" and len(cores := os.sched_getaffinity(0)) == settings.WEB_WORKERS:
        for core in cores:
            with suppress(OSError):
                fcntl.lockf(claims, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, core)
                os.sched_setaffinity(0, {core})
                return


def _wake_threads_gently() -> None:
    """Linux lets a thread that wakes push its waker off the core, only to find that the waker has the GIL."""
    if sys.platform == "linux":
        # A sandbox may forbid it, which costs only a tenth of the speed.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def worker() -> None:
    _use_one_heap()
    become_service()
    # The warning is about pickled messages, and we accept only JSON.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    app.Worker(quiet=True, without_mingle=True, without_gossip=True, without_heartbeat=True).start()


def beat() -> None:
    become_service()
    app.Beat(quiet=True).run()


_M_ARENA_MAX = -8


def _use_one_heap() -> None:
    """By default glibc gives each thread its own heap, and each stays as large as its largest job."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
