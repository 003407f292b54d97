import pytest

from loadmanagement.models import LoadLog, Workflow
from monitoring.models import LS_Pipeline
from yres.lib.causes import cause_of, headline, telling_part

ADF = (
    "Failure happened on 'Sink' side. ErrorCode=SqlOperationFailed,'Type=Microsoft.DataTransfer.Common."
    "HybridDeliveryException,Message={},Source=Microsoft.DataTransfer.ClientLibrary,'"
)
TRACEBACK = 'Traceback (most recent call last):\n  File "{}", line 3, in load\n    run()\n{}'


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Login failed for user 'etl'.", "Login failed for user 'svc loader'."),
        ("Transaction (Process ID 61) was deadlocked", "Transaction (Process ID 1207) was deadlocked"),
        ("Run 3f2a91bc-aaaa-4bbb-8ccc-abcdefabcdef died", "Run deadbeef-aaaa-4bbb-8ccc-000000000001 died"),
        ("Timeout at 2024-03-05T02:00:01Z after 30s", "Timeout at 2024-04-11T23:10:59+02:00 after 1200s"),
        ("No file since Tue, 5 Mar 2024 2:00 AM", "No file since Wed, 10 Apr 2024 11:00 PM"),
        ('relation "orders" does not exist', 'relation "lines" does not exist'),
        ("Cannot find [dbo].[orders] or dbo.orders", "Cannot find [stage].[lines] or stage.lines"),
        ("The duplicate key value is (Smith, A).", "The duplicate key value is (Jones, B)."),
        ("Cannot read /data/a/orders.csv", "Cannot read /data/b/lines.csv"),
        (TRACEBACK.format("a.py", "OSError: disk full"), "OSError: disk full"),
    ],
)
def test_errors_that_differ_in_ids_names_numbers_and_times_have_one_cause(one, other):
    assert cause_of(one) == cause_of(other) != ""


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Login failed for user 'etl'.", "Permission denied for user 'etl'."),
        (ADF.format("Execution timeout expired"), ADF.format("The transaction log is full")),
        ('{"code": "2200", "message": "Timeout"}', '{"code": "2200", "message": "Deadlock"}'),
        ("Can't connect to the server, it's down", "Can't write to the server, it's down"),
        (TRACEBACK.format("a.py", "OSError: disk full"), TRACEBACK.format("a.py", "KeyError: 'id'")),
    ],
)
def test_errors_that_say_different_things_do_not(one, other):
    assert cause_of(one) != cause_of(other)


def test_a_tables_own_name_needs_no_quotes():
    assert cause_of("Orders is locked", ["erp", "orders"]) == cause_of("Lines is locked", ["erp", "lines"])


def test_the_headline_of_a_traceback_is_its_exception():
    assert headline(TRACEBACK.format("a.py", "OSError: disk\nfull")) == "OSError: disk full"


@pytest.mark.parametrize(
    "error",
    [
        "Disk full. " + "detail " * 5000,
        "Traceback (most recent call last):\n"
        + '  File "job.py", line 1\n' * 900
        + "KeyError: no id\n"
        + "x " * 9000,
        "load.sh exited with code 1: Disk full.\n\nThe rest of its output:\n"
        + "x " * 20_000
        + TRACEBACK.format("a.py", "KeyError: handled"),
    ],
    ids=["plain", "traceback", "yres-run"],
)
@pytest.mark.parametrize(
    ("model", "said"),
    [(LoadLog, {"table": "orders"}), (LS_Pipeline, {}), (Workflow, {"Process": "Workflow"})],
)
def test_the_part_of_a_long_error_that_is_read_has_the_cause_of_the_whole(api, error, model, said):
    api.report("run", status="Failed", Log=error, **said)
    whole, part = model.objects.values_list("error", telling_part("error")).get()
    assert len(part) < len(whole) / 4
    assert (cause_of(part), headline(part)) == (cause_of(whole), headline(whole))
