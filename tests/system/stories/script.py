"""What a story is made of. Times are seconds from its beginning, and watermarks are whole numbers."""

from dataclasses import dataclass, fields, replace
from itertools import chain

MINUTE, HOUR, DAY = 60, 3600, 86400

# The last two are other names of the first: one is merged into it by hand, and one is its target.
ORDERS, ITEMS, OLD_ORDERS, TARGET = "erp.dbo.orders", "erp.dbo.items", "old.dbo.sales", "dw.stock"
TIMEOUTS = {ORDERS: 30 * MINUTE, ITEMS: 12 * HOUR, OLD_ORDERS: 30 * MINUTE, TARGET: 12 * HOUR}

START, STEP, END = "Start load", "Copy", "End load"
START_WORKFLOW, END_WORKFLOW = "Start workflow", "End Workflow"
# Values that are no watermark of the table: a time in 2062, and one of another kind.
FUTURE, FOREIGN = "future", "foreign"
FIRST_WATERMARK = 10


class Line:
    """Prints as a call, without what is at its default."""

    def __repr__(self):
        given = [(f.name, getattr(self, f.name)) for f in fields(self) if getattr(self, f.name) != f.default]
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in given)})"


line = dataclass(frozen=True, repr=False)


@line
class Report(Line):
    run: str
    step: str | None
    status: str | None = None
    dated: float | None = None
    # None on a workflow's own report.
    table: str | None = None
    with_target: bool = False
    brackets: bool = False
    workflow: str | None = None
    name: str | None = None
    map_index: int | None = None
    load_type: str | None = None
    value: int | str | None = None
    heartbeats: bool = False
    own_plans_only: bool = False
    # The run waits for the reply to this start, and loads from the watermark in it.
    awaited: bool = False


@line
class Send(Line):
    at: float
    report: Report


@line
class Batch(Line):
    at: float
    reports: tuple[Report, ...]

    def __repr__(self):
        return "\n      ".join([f"Batch(at={self.at})", *map(repr, self.reports)])


@line
class Plan(Line):
    at: float
    workflow: str
    tables: tuple[str, ...]


@line
class Heartbeat(Line):
    at: float
    run: str
    table: str


@line
class Release(Line):
    at: float
    run: str
    table: str


@line
class SetWatermark(Line):
    at: float
    table: str
    value: int


@line
class Merge(Line):
    at: float


@line
class Round(Line):
    """A minute in which things happen. After it, the views are read."""

    ends_at: float
    swept: bool


@dataclass(frozen=True)
class Story:
    number: int
    rounds: tuple[Round, ...]
    notation: str
    target_is_known: bool
    # The watermark of ORDERS was set by hand before the story begins.
    on_board: bool
    actions: tuple

    def __str__(self):
        lines = sorted([*self.actions, *self.rounds], key=lambda it: getattr(it, "ends_at", None) or it.at)
        target = "has" if self.target_is_known else "does not have"
        head = (
            f"Story {self.number}: watermarks are of the kind {self.notation}; {ORDERS} {target} its target."
        )
        head += f" Its watermark is {FIRST_WATERMARK}." if self.on_board else ""
        return "\n  ".join([head, *map(repr, lines)])

    def singly(self):
        """The same with each report once, in a call of its own. A start in a batch stays no live start."""
        actions, sent = [], set()
        for action in self.actions:
            if not isinstance(action, Send | Batch):
                actions.append(action)
                continue
            for report in action.reports if isinstance(action, Batch) else [action.report]:
                if report not in sent:
                    sent.add(report)
                    stays = isinstance(action, Batch) and report.step == START
                    actions.append(Batch(action.at, (report,)) if stays else Send(action.at, report))
        return replace(self, actions=tuple(actions))

    def runs(self):
        """For each run and workflow, its reports."""
        runs = {report.run for report in self.reports()}
        return [{report for report in self.reports() if report.run == run} for run in sorted(runs)]

    def pieces(self):
        """Each action alone, and each report that shares a batch."""
        batches = [it.reports for it in self.actions if isinstance(it, Batch) and len(it.reports) > 1]
        return [{piece} for piece in chain(self.actions, *batches)]

    def reports(self):
        for action in self.actions:
            yield from [action.report] if isinstance(action, Send) else getattr(action, "reports", ())

    def without(self, pieces):
        actions = []
        for action in self.actions:
            if action in pieces or (isinstance(action, Send) and action.report in pieces):
                continue
            if not isinstance(action, Batch):
                actions.append(action)
            elif reports := tuple(report for report in action.reports if report not in pieces):
                actions.append(Batch(action.at, reports))
        return replace(self, actions=tuple(actions))
