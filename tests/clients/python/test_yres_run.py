import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.server import is_running, wait_until
from yres.lib.causes import headline
from yres_client import TableBusy
from yres_client.command import LEAD_BYTES, TAIL_BYTES, Tail, script_name


@pytest.fixture
def command(stored):
    def make(script, *options):
        return [
            sys.executable,
            "-m",
            "yres_client",
            "--table",
            stored.table,
            *options,
            "--",
            "sh",
            "-c",
            script,
        ]

    return make


@pytest.fixture
def run(command):
    def run(script, *options, input=b"", **variables):
        return subprocess.run(
            command(script, *options),
            input=input,
            env=os.environ | variables,
            capture_output=True,
            timeout=120,
        )

    return run


def test_a_script_gets_the_load_id_and_the_watermark_that_the_last_one_left(run, stored):
    run(r"printf '\357\273\277copied = 12\r\n\r\nWatermark=2026-01-05 08:00\r\n' > $YRES_RESULT")
    done = run('echo "$YRES_LOAD_ID/$YRES_WATERMARK"')

    first, second = stored.loads()
    assert (first["status"], first["copied_rows"]) == ("SUCCEEDED", 12)
    assert (done.returncode, done.stdout.decode()) == (0, f"{second['id']}/2026-01-05 08:00\n")


def test_a_result_line_that_cannot_be_read_is_named_and_not_guessed(run, stored):
    done = run("echo copied=1,204 > $YRES_RESULT")
    assert b"copied=1,204" in done.stderr
    assert [(row["status"], row["copied_rows"]) for row in stored.loads()] == [("SUCCEEDED", None)]


def test_input_output_and_exit_code_pass_through_and_the_tail_is_logged(run, stored):
    done = run("cat; seq 100000; echo 'no such table' >&2; exit 3", input=b"\xff\x00raw\n")

    assert (done.returncode, done.stderr) == (3, b"no such table\n")
    assert done.stdout == b"\xff\x00raw\n" + b"".join(b"%d\n" % n for n in range(1, 100001))
    [row] = stored.loads()
    assert row["error"].startswith("sh exited with code 3: no such table\n")
    assert "100000" in row["error"]
    assert len(row["error"]) < 17_000


def test_a_held_table_exits_75_and_names_the_holder(run, yres, stored):
    with yres.load(stored.table) as holder:
        done = run("echo ran")
    assert (done.returncode, done.stdout) == (75, b"")
    assert f"held by load {holder.id}" in done.stderr.decode()


def test_with_no_answer_or_a_wrong_key_the_command_runs_only_if_allowed(run, gate):
    gate.fail("refuses")
    down = {"YRES_URL": gate.url, "YRES_TIMEOUT": "0.2", "YRES_WATERMARK": "another table's"}
    script = "echo ${YRES_WATERMARK-unknown}"
    results = [
        run(script, **down),
        run(script, "--allow-unlocked", **down),
        run(script, YRES_API_KEY="wrong"),
    ]
    assert [(done.returncode, done.stdout) for done in results] == [(69, b""), (0, b"unknown\n"), (77, b"")]


def test_a_command_that_does_not_exist_fails_the_load_with_127(python, stored, tmp_path):
    (tmp_path / "closed").mkdir(mode=0)
    # Root can read any folder, but not one that is a link to itself.
    (tmp_path / "loop").symlink_to("loop")
    path = f"{tmp_path}/closed:{tmp_path}/loop"
    done = python("-m", "yres_client", "--table", stored.table, "--", "no-such-program", PATH=path)
    (tmp_path / "closed").rmdir()

    assert done.returncode == 127
    assert stored.loads()[0]["error"] == "Cannot run no-such-program: No such file or directory"


def test_a_failure_names_the_script_and_has_its_error_once(python, stored, tmp_path):
    (tmp_path / "load_orders.sh").write_text("echo reading; echo 'no such table' >&2; exit 3")
    python("-m", "yres_client", "--table", stored.table, "--", "sh", "-e", tmp_path / "load_orders.sh")

    [row] = stored.loads()
    assert row["pipeline_name"] == "load_orders.sh"
    assert (
        row["error"] == "load_orders.sh exited with code 3: no such table\n\nThe rest of its output:\nreading"
    )


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("raise KeyError('id')", "KeyError: 'id'"),
        ("raise OSError('no relation\\nLINE 1: SELECT\\n        ^')", "OSError: no relation"),
        ("sys.exit('Disk full\\n\\tat Writer.write(Writer.java:7)\\n')", "Disk full"),
    ],
)
def test_a_notice_has_the_error_whatever_else_the_script_has_printed(python, stored, tmp_path, ending, said):
    handled = "try: 1 / 0\nexcept ArithmeticError: traceback.print_exc()"
    (tmp_path / "load.py").write_text(f"import sys, traceback\nprint('reading')\n{handled}\n{ending}")
    python("-m", "yres_client", "--table", stored.table, "--", sys.executable, tmp_path / "load.py")

    [row] = stored.loads()
    assert headline(row["error"]) == f"load.py exited with code 1: {said}"
    assert "ZeroDivisionError" in row["error"]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("./jobs/load.sh orders.csv", "load.sh"),
        ("/bin/bash -eu -o pipefail jobs/load.sh", "load.sh"),
        ("env A=b.c python3.12 -u load.py in.csv", "load.py"),
        ("python -m orders in.csv", "orders"),
        ("timeout 1.5h sh load.sh", "load.sh"),
        ("uv run load.py", "load.py"),
        ("pwsh -NoProfile -File Load.ps1", "Load.ps1"),
        ("java -Xmx2g -jar etl.jar", "etl.jar"),
        ("env bash -ec true in.csv", "bash"),
        ("psql -f load.sql", "psql"),
    ],
)
def test_a_command_goes_by_its_scripts_name(line, name):
    assert script_name(line.split()) == name


@pytest.mark.parametrize(("trap", "code"), [("", 143), ("trap 'exit 0' TERM;", 0)])
def test_a_signal_reaches_the_scripts_children_and_cancels_the_load(command, stored, trap, code):
    script = f"{trap} sleep 90 & echo $!; wait"
    with subprocess.Popen(command(script), stdout=subprocess.PIPE, start_new_session=True) as process:
        sleeper = psutil.Process(int(process.stdout.readline()))
        wait_until(lambda: sleeper.name() == "sleep")
        process.terminate()
        assert process.wait(60) == code

    wait_until(lambda: not is_running(sleeper))
    [row] = stored.loads()
    assert (row["failure_kind"], row["error"].splitlines()[0]) == ("cancelled", "sh was stopped by SIGTERM")


def test_a_signal_that_does_not_interrupt_the_wait_for_the_script_is_forwarded_too(command):
    script = "echo started; exec sleep 90"
    with subprocess.Popen(command(script), stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        wrapper = psutil.Process(process.pid)
        wait_until(lambda: wrapper.status() == psutil.STATUS_SLEEPING)
        # Linux hands the signal to the thread whose id is given.
        os.kill(max(thread.id for thread in wrapper.threads() if thread.id != process.pid), signal.SIGTERM)
        assert process.wait(60) == 143


def test_in_a_terminal_the_script_can_prompt_and_ctrl_c_cancels_it(command, stored):
    ours, theirs = pty.openpty()
    take_terminal = (
        # Tests that a script runs in the background inherit an ignored SIGINT.
        "import os, signal, sys; signal.signal(signal.SIGINT, signal.SIG_DFL);"
        "os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    )
    script = "read name < /dev/tty; echo hello $name; read more < /dev/tty"
    with (
        subprocess.Popen([sys.executable, "-c", take_terminal, *command(script)], stdin=theirs) as process,
        # Closing it hangs up on a script that is still reading.
        os.fdopen(ours, "r+b", buffering=0) as terminal,
    ):
        os.close(theirs)
        terminal.write(b"there\n")
        seen = b""
        while b"hello there" not in seen:
            seen += terminal.read(1000)
        terminal.write(b"\x03")
        assert process.wait(60) == 128 + signal.SIGINT
    assert stored.loads()[0]["failure_kind"] == "cancelled"


def test_a_process_left_in_the_background_does_not_keep_the_table(run, stored):
    done = run("sleep 600 & echo $!")
    os.kill(int(done.stdout), signal.SIGTERM)
    assert stored.statuses() == ["SUCCEEDED"]


def test_output_that_cannot_be_written_fails_the_load_but_does_not_kill_it(command, stored, tmp_path):
    script = f"echo data; echo log >&2; head -c 200000 /dev/zero && touch {tmp_path}/finished"
    with Path("/dev/full").open("wb") as full:
        code = subprocess.call(command(script), stdout=full, stderr=full, timeout=120)

    [load] = stored.loads()
    assert (code, load["status"], (tmp_path / "finished").exists()) == (74, "FAILED", True)
    assert load["error"].startswith("The output of sh could not be written: No space left")


def test_a_pipe_that_does_not_block_and_a_closed_stream_do_the_command_no_harm(command, stored):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    wrapper = ["sh", "-c", 'exec "$@" 2>&-', "sh", *command("head -c 2000000 /dev/zero && echo log >&2")]
    with subprocess.Popen(wrapper, stdout=writer) as process, os.fdopen(reader, "rb", buffering=0) as output:
        os.close(writer)
        assert sum(map(len, iter(lambda: output.read(100), b""))) == 2_000_000
    assert (process.returncode, stored.statuses()) == (0, ["SUCCEEDED"])


@pytest.mark.parametrize("cut_at", [TAIL_BYTES, TAIL_BYTES + LEAD_BYTES])
def test_the_end_of_one_long_line_is_kept_without_half_a_secret(cut_at):
    tail = Tail()
    tail.add(b"x" * 50_000 + b" Password=" + b"hunter2; ".ljust(cut_at - 5, b"y") + b"cause")

    assert str(tail).endswith("ycause")
    assert "hunter2" not in str(tail)


def test_a_command_that_outlives_the_tables_timeout_keeps_it(command, yres, stored):
    with yres.load(stored.table):
        pass
    table = f"{stored.stack.url}/api/v1/tables/{stored.loads()[0]['table_id']}"
    stored.http.patch(table, json={"timeout_seconds": 2}).raise_for_status()
    kept = "SELECT 1 FROM loadmanagement_loadlog WHERE id = %s AND heartbeat_at > started_at + interval '2 s'"

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command("echo $YRES_LOAD_ID; cat"), **pipes) as process:
        load_id = int(process.stdout.readline())
        wait_until(lambda: stored.stack.sql(kept, [load_id]))
        with pytest.raises(TableBusy), yres.load(stored.table):
            pytest.fail("Two loads held one table.")
    assert stored.statuses() == ["SUCCEEDED", "SUCCEEDED", "SKIPPED"]


def test_a_backfill_mends_nothing_and_leaves_the_watermark(run, yres, stored):
    with yres.workflow("nightly") as failed, suppress(OSError), failed.load(stored.table):
        raise OSError
    assert run("echo watermark=9 > $YRES_RESULT", "--load-type", "BACKFILL").returncode == 0

    with yres.workflow("nightly") as retry:
        [load] = retry.plan(retry_of=failed.id)
        with load:
            assert load.watermark is None


def test_a_command_names_its_inputs(run, stored):
    run("true", "--input", "crm.dbo.accounts", "--input", "s3://drop/a,b.csv")

    [table] = stored.list("tables", source=stored.source)
    outside = stored.http.get(f"{stored.stack.url}/api/v1/tables/{table['id']}/lineage").json()["outside"]
    assert [dataset["name"] for dataset in outside] == ["crm.dbo.accounts", "s3://drop/a,b.csv"]
