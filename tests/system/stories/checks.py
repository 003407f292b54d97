"""Takes Yres, the model and the truth through one story, and holds Yres to what always holds."""

from tests.system.stories.model import Model
from tests.system.stories.pipelines import name_of
from tests.system.stories.script import (
    FIRST_WATERMARK,
    OLD_ORDERS,
    ORDERS,
    Batch,
    Heartbeat,
    Merge,
    Plan,
    Release,
    Send,
    SetWatermark,
)
from tests.system.stories.truth import Truth

FAILURE = "A failure is never green, and someone is told"
LOCK = "Two live runs never both hold a table"
WATERMARK = "The watermark is never ahead, and never goes back or sticks without a word"
AUDIT_KEY = "An audit key has one meaning"
DELIVERY = "Reports give the same result singly, in a batch and repeated"


class Broken(Exception):
    pass


def require(statement, what, holds):
    if not holds:
        raise Broken(f"{statement}: {what}.")


def agree(statement, what, yres, model):
    require(statement, f"{what} is {yres!r}, and should be {model!r}", yres == model)


class Check:
    def __init__(self, story, pipelines):
        self.story, self.yres = story, pipelines
        self.model, self.truth = Model(story.target_is_known), Truth()
        pipelines.begin(story)
        # The audit key that Yres gave for each of the model's loads.
        self.keys = {}
        self.outcome = None
        if story.on_board:
            self.act(SetWatermark(0, ORDERS, FIRST_WATERMARK))

    def act(self, action):
        now = action.at
        match action:
            case Send():
                self._send(now, action.report)
                self.model.merge_if_free(now)
            case Batch():
                self._send_batch(now, action.reports)
            case Plan():
                self._plan(now, action.workflow, action.tables)
            case Heartbeat() | Release() if (
                load := self.model.load_of(action.run, action.table)
            ) not in self.keys:
                # Nobody has been told its id yet, so nobody can make this call.
                pass
            case Heartbeat():
                reply = self.yres.heartbeat(self.keys[load])
                self.model.heartbeat(now, load)
                self.truth.heartbeat(now, action.run, action.table)
                agree(LOCK, f"proceed on a heartbeat of {action.run}", reply["proceed"], load.holds)
            case Release():
                released = self.yres.release(self.keys[load]) is not None
                agree(LOCK, f"whether {action.run} is released", released, self.model.release(load))
                if released:
                    self.truth.release(action.run, action.table)
            case SetWatermark():
                self.yres.set_watermark(action.table, action.value)
                self.model.set_watermark(now, action.table, action.value)
                self.truth.set_watermark(action.table, action.value)
            case Merge() if OLD_ORDERS not in self.model.means:
                agree(
                    LOCK, "whether it is merged", bool(self.yres.merge()), self.model.merge(now, OLD_ORDERS)
                )

    def _send(self, now, report):
        is_repeat = report in self.model.seen
        reply = self.yres.send(report)
        self.model.report(now, report, own_call=True)
        watermark = self.yres.value(reply["latest_record"])
        self.truth.report(now, report, reply["proceed"], watermark)
        agree(DELIVERY, "duplicate", reply["duplicate"], is_repeat)
        if report.table is None:
            return
        if (load := self.model.load_of(report.run, report.table)) is None:
            # The run had only mentioned a plan, which another run has started since.
            agree(AUDIT_KEY, f"the load of {report.run}", reply["load_id"], None)
            return
        at_work = self.truth.at_work(now, self._names(load.table))
        require(LOCK, f"{at_work} are at work on {load.table}", len(at_work) < 2)
        if report.awaited and reply["proceed"] and not is_repeat:
            at_work = self.truth.at_work(now, self._names(load.table) | self.model.sharing_lock(load.table))
            require(LOCK, f"{report.run} may go ahead beside {at_work}", set(at_work) <= {report.run})
        self._note_key(load, reply["load_id"])
        agree(FAILURE, f"the status of {report.run}", reply["load_status"], load.status)
        agree(LOCK, f"proceed for {report.run}", reply["proceed"], load.holds)
        self._check_watermark(load.table, watermark)
        if report.value and load.is_held_back and load.status == "SUCCEEDED" and not is_repeat:
            is_good = self.model.history(load.table).is_good(load)
            require(WATERMARK, "no warning of a value that is held back", reply["warnings"] or not is_good)

    def _send_batch(self, now, reports):
        new = set(reports) - self.model.seen
        reply = self.yres.send_batch(reports)
        for report in reports:
            self.model.report(now, report, own_call=False)
            self.model.merge_if_free(now)
            self.truth.report(now, report)
        counts = reply["stored"], reply["duplicates"], reply["rejected"]
        agree(DELIVERY, "stored, duplicates and rejected", counts, (len(new), len(reports) - len(new), []))

    def _plan(self, now, workflow, tables):
        reply, held = self.yres.plan(workflow, tables), self.model.plan(now, workflow, tables)
        agree(LOCK, "whether the plan is refused", reply is None, held is None)
        if reply is None:
            return
        planned = {name_of(it["source"], it["schema"], it["table"]): it for it in reply["planned"]}
        agree(LOCK, "what is planned", set(planned), held)
        for table, entry in planned.items():
            self._note_key(self.model.holder(table), entry["load_id"])
            self._check_watermark(table, self.yres.value(entry["latest_record"]))

    def check_views(self, tables, loads, workflows):
        """Each is the environment's rows of a view."""
        self._check_tables("vwUsedTables", [(name_of(*row[:3]), *row[3:]) for row in tables])
        self._check_loads("LoadLog", [(name_of(*row[:3]), *row[3:]) for row in loads])
        self._check_workflows("vwWorkflow", workflows)

    def check_told(self, failing, notices):
        """After a sweep: the ids of the tables in open `failed` incidents, and the texts of all notices."""
        self.notices = notices
        for table in self.tables():
            if self.model.history(table).unmended() and table in self.yres.table_ids:
                require(FAILURE, f"{table} is in no open incident", self.yres.table_ids[table] in failing)

    def check_end(self):
        """Asks the API all that a reader can, once every report is in and every notice is due."""

        def named(rows, *fields):
            return [(name_of(it["source"], it["schema"], it["table"]), *map(it.get, fields)) for it in rows]

        tables, loads = (
            named(self.yres.read("tables"), "latest_status", "latest_record"),
            self.yres.read("loads"),
        )
        self._check_tables("the API", tables)
        self._check_loads("the API", named(loads, "id", "pipeline_id", "workflow_id", "status"))
        workflows = self.yres.read("workflows") if self.model.workflows else []
        self._check_workflows("the API", [(it["workflow_id"], it["status"]) for it in workflows])
        for name in self.model.workflows:
            agree(FAILURE, f"RetryOf {name}", self.yres.to_retry(name), self.model.to_retry(name))

        findings = {it["id"]: {finding["kind"] for finding in it["findings"] or []} for it in loads}
        for table in self.tables():
            history = self.model.history(table)
            if any(load.presumed != "released" and not load.arrived_late for load in history.unmended()):
                is_told = any(name in text for name in self._names(table) for text in self.notices)
                require(FAILURE, f"no notice names {table}", is_told)
            for load in history.loads:
                if load.is_held_back and history.is_good(load) and not load.overruled:
                    is_said = "watermark_refused" in findings[self.keys[load]]
                    require(WATERMARK, f"{load.run} has no finding for its value", is_said)

        facts = "pipeline_id", "workflow_id", "status", "failure_kind", "voided", "overlap", "started_at"
        self.outcome = {
            *tables,
            *named(loads, *facts, "finished_at", "latest_record"),
            *((it["workflow_id"], it["status"], it["failure_kind"]) for it in workflows),
        }

    def check_same_as(self, other):
        differences = (
            sorted(self.outcome - other.outcome, key=str),
            sorted(other.outcome - self.outcome, key=str),
        )
        agree(DELIVERY, "what differs from the same reports sent singly", *differences)

    def tables(self):
        return sorted({load.table for load in self.model.loads})

    def _check_tables(self, reader, rows):
        found = {name: rest for name, *rest in rows}
        for table in self.tables():
            require(LOCK, f"{reader} lacks {table}", table in found)
            status, watermark = found[table]
            allowed = self.model.history(table).status
            require(FAILURE, f"{table} is {status} in {reader}, and should be {allowed}", status in allowed)
            self._check_watermark(table, self.yres.value(watermark))
        require(LOCK, f"{reader} still has a name that is merged", not found.keys() & self.model.means.keys())

    def _check_loads(self, reader, rows):
        found = {
            (table, run or "", workflow or ""): (key, status) for table, key, run, workflow, status in rows
        }
        expected = {(load.table, load.run or "", load.workflow or ""): load for load in self.model.loads}
        agree(AUDIT_KEY, f"the list of loads in {reader}", sorted(found), sorted(expected))
        agree(AUDIT_KEY, f"the number of loads in {reader}", len(rows), len(self.model.loads))
        for meaning, load in expected.items():
            key, status = found[meaning]
            if sum((it.table, it.run or "", it.workflow or "") == meaning for it in self.model.loads) == 1:
                self._note_key(load, key)
                agree(FAILURE, f"the status of {meaning} in {reader}", status, load.status)

    def _check_workflows(self, reader, rows):
        for name, status in rows:
            agree(
                FAILURE,
                f"whether {name} is FAILED in {reader}",
                status == "FAILED",
                self.model.workflow_failed(name),
            )
        agree(
            FAILURE,
            f"the list of workflows in {reader}",
            {name for name, _ in rows},
            set(self.model.workflows),
        )

    def _check_watermark(self, table, value):
        landed = self.truth.landed(self._names(table) | self.model.sharing_lock(table))
        is_behind = value is None or (isinstance(value, int) and value <= landed)
        require(WATERMARK, f"that of {table} is {value}, but rows above {landed} are missing", is_behind)
        agree(WATERMARK, f"that of {table}", value, self.model.history(table).watermark()[0])

    def _note_key(self, load, key):
        agree(AUDIT_KEY, f"the key of {load.run or load.workflow}", key, self.keys.setdefault(load, key))
        require(AUDIT_KEY, f"two loads have the key {key}", list(self.keys.values()).count(key) == 1)

    def _names(self, table):
        return {table} | {name for name, meant in self.model.means.items() if meant == table}
