"""What every benchmark is given: real `yres up` stacks, and a place for its figures."""

import json
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks import history
from tests.support.server import Stack
from yres.stack.ports import free_port

# Only the first start prints the admin's password.
_PASSWORD = "admin-password"
# Nothing sweeps behind a measurement's back: a benchmark that wants a sweep runs one.
_NO_SWEEPS = {"YRES_SWEEP_SECONDS": "86400"}


class Bench(ExitStack):
    def __init__(self, scale: float = 1, keep: Path | None = None) -> None:
        super().__init__()
        self.scale = scale
        self.missed: list[str] = []
        self._being_read: dict[int, Stack] = {}
        self._originals = keep.resolve() if keep else self._folder()
        self._originals.mkdir(parents=True, exist_ok=True)

    def seconds(self, at_full_scale: float) -> float:
        return max(at_full_scale * self.scale, 1)

    def new_stack(self, **variables: str) -> Stack:
        """A running, empty installation that flushes every commit to disk, as users' do."""
        return self._start(self._folder(), variables)

    def history(self, share: float = 1) -> Stack:
        """An installation with this share of the full history in Production, only to read.

        It is not copied, so it may take most of the disk.
        """
        nights = self.nights(share)
        if nights not in self._being_read:
            self._being_read[nights] = self._open(self._original(nights))
        return self._being_read[nights]

    def own_history(self, nights: int) -> Stack:
        """An installation with so many nights, to spoil. Each size is filled once, and then copied."""
        if reader := self._being_read.pop(nights, None):
            reader.stop()
        folder = self._folder()
        # Unlike Python's own copying, this keeps the owner, which PostgreSQL insists on.
        subprocess.run(["cp", "-a", f"{self._original(nights)}/.", folder], check=True)
        return self._open(folder)

    def nights(self, share: float = 1) -> int:
        return max(round(history.NIGHTS * share * self.scale), 2)

    def _original(self, nights: int) -> Path:
        original = self._originals / f"{nights}-nights"
        if not original.exists():
            draft = self._start(original.with_suffix(".filling"), _NO_SWEEPS)
            if draft.admin_password:
                (draft.folder / _PASSWORD).write_text(draft.admin_password)
            history.fill(draft, nights)
            draft.stop()
            draft.folder.rename(original)
        return original

    def _open(self, folder: Path) -> Stack:
        access = folder / "postgres.json"
        access.write_text(json.dumps(json.loads(access.read_text()) | {"port": free_port()}))
        stack = self._start(folder, _NO_SWEEPS)
        stack.admin_password = (folder / _PASSWORD).read_text()
        return stack

    def _folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="yres-bench-"))
        self.callback(shutil.rmtree, folder, ignore_errors=True)
        return folder

    def _start(self, folder: Path, variables: dict[str, str]) -> Stack:
        stack = Stack(folder, **variables)
        self.callback(stack.stop)
        return stack.start()

    def figure(
        self,
        name: str,
        value: float,
        unit: str = "",
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
        target = (
            f"at least {at_least:,}" if at_least is not None else f"at most {at_most:,}" if at_most else ""
        )
        verdict = f"{target}: {'met' if met else 'MISSED'}" if target else ""
        digits = 0 if abs(value) >= 1000 else 1 if abs(value) >= 10 else 2
        print(f"  {name:<62} {value:>12,.{digits}f} {unit:<10} {verdict}".rstrip(), flush=True)
        if not met:
            self.missed.append(name)
