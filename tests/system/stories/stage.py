"""Plays stories side by side on one clock, so that they share each sweep, and then rolls them back."""

import re
import traceback
from collections import defaultdict
from contextlib import contextmanager
from itertools import accumulate
from unittest.mock import patch

from django.db import connection, transaction
from django.test import override_settings
from django.utils import timezone

from monitoring import tasks
from monitoring.alerts.models import Notice, Symptom
from tests.system.stories.checks import Broken, Check
from tests.system.stories.pipelines import Pipelines, moment, read_mapped_report
from tests.system.stories.script import Story

# These send, seal, measure and forecast, of which no story asks.
LEFT_OUT = ("send_notices", "audit_catalog", "seal_logs", "measure_growth", "update_forecasts")
CHORES = [chore for chore in tasks.CHORES if chore.__name__ not in LEFT_OUT]
# One story in so many is also played with its reports sent singly.
REPLAYED = 4
RAISES = "Nothing raises"

# Each vacuum makes PostgreSQL plan every statement anew, and take the tables for empty.
PLANNER_SETTINGS = (
    "SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL enable_seqscan = off; SET LOCAL jit = off"
)

VIEWS = [
    "SELECT Environment, Source, SourceSchema, SourceTable, LatestStatus, LatestRecord"
    " FROM Monitoring.vwUsedTables",
    "SELECT Environment, Source, SourceSchema, SourceTable, RowId, Pipeline, WorkFlow, LoadStatus"
    " FROM LoadManagement.LoadLog",
    "SELECT Environment, WorkflowID, Status FROM Monitoring.vwWorkflow",
]


def vacuum():
    """What was rolled back would slow down the stories to come."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT string_agg(relid::regclass::text, ', ') FROM pg_stat_user_tables")
        cursor.execute(f"VACUUM {cursor.fetchone()[0]}")


class Stage:
    def __init__(self):
        self.now, self.pipelines = 0, []

    def play(self, stories, with_replays=True):
        """Gives what went wrong in each of these stories, or None. They must have the same rounds."""
        try:
            return self._play_together(stories, with_replays)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            problem = f"{RAISES}: {error!r}, in {place.name} at {place.filename}:{place.lineno}."
        if len(stories) == 1:
            return [problem]
        # The stories share a transaction and their sweeps, so the one at fault is found by halving.
        middle = len(stories) // 2
        problems = self.play(stories[:middle], with_replays) + self.play(stories[middle:], with_replays)
        if any(it and it.startswith(RAISES) for it in problems):
            return problems
        return [it or f"{problem} It does so only beside other stories." for it in problems]

    def _play_together(self, stories, with_replays):
        replayed = [index for index, it in enumerate(stories) if with_replays and _is_replayed(it)]
        scripts = [*stories, *(stories[index].singly() for index in replayed)]
        self.now, self.problems = 0, {}
        # Nothing is sent to the channel. With so long an interval, no pause counts as sweeps having stopped.
        with (
            override_settings(ALERT_CHANNELS={"default": "json://127.0.0.1:1"}, SWEEP_SECONDS=86400),
            patch.object(timezone, "now", lambda: moment(self.now)),
            patch("monitoring.ingest.api.read_report", read_mapped_report),
        ):
            self.pipelines += [Pipelines(f"Story {n}") for n in range(len(self.pipelines), len(scripts))]
            with transaction.atomic():
                with connection.cursor() as cursor:
                    cursor.execute(PLANNER_SETTINGS)
                self.checks = list(map(Check, scripts, self.pipelines))
                self._play(stories[0].rounds)
                connection.check_constraints()
                transaction.set_rollback(True)
        for index, replay in zip(replayed, self.checks[len(stories) :], strict=True):
            check = self.checks[index]
            if replay in self.problems:
                self.problems.setdefault(check, f"{self.problems[replay]} Its reports were sent singly.")
            elif check not in self.problems:
                with self._watching(check):
                    check.check_same_as(replay)
        return [self.problems.get(check) for check in self.checks[: len(stories)]]

    def shrink(self, story, problem):
        """A story that goes wrong in the same way and can lose no action, and what goes wrong in it."""
        kind, with_replays = _kind(problem), "singly" in problem or problem.startswith(RAISES)

        def still_failing(cuts):
            problems = self.play([story.without(cut) for cut in cuts], with_replays) if cuts else []
            return [(cut, it) for cut, it in zip(cuts, problems, strict=True) if it and _kind(it) == kind]

        for parts in (Story.runs, Story.pieces):
            while needless := [cut for cut, _ in still_failing(parts(story))]:
                cut, problem = still_failing(list(accumulate(needless, set.union)))[-1]
                story = story.without(cut)
        return story, problem

    def _play(self, rounds):
        began_at = 0
        # Yres was running before, and its very first sweep does not look far back.
        self._sweep()
        for round in rounds:
            for check in self._unbroken():
                with self._watching(check):
                    for action in check.story.actions:
                        if began_at < action.at <= round.ends_at:
                            self.now = action.at
                            check.act(action)
            if not self._unbroken():
                return
            self.now = began_at = round.ends_at
            if round.swept:
                self._sweep()
            self._read_views()
        for check in self._unbroken():
            with self._watching(check):
                check.check_end()

    def _sweep(self):
        for chore in CHORES:
            chore(timezone.now())
        for check in self._unbroken():
            check.model.sweep(self.now)
        present = Symptom.objects.filter(cleared_at=None, incident__kind="failed", incident__resolved_at=None)
        failing = set(present.values_list("table_id", flat=True))
        notices = _grouped(Notice.objects.values_list("environment_id", "title", "body"))
        for check in self._unbroken():
            with self._watching(check):
                check.check_told(failing, ["\n".join(texts) for texts in notices[check.yres.environment_id]])

    def _read_views(self):
        views = []
        with connection.cursor() as cursor:
            for statement in VIEWS:
                cursor.execute(statement)
                views.append(_grouped(cursor.fetchall()))
        for check in self._unbroken():
            with self._watching(check):
                check.check_views(*(view[check.yres.environment] for view in views))

    def _unbroken(self):
        return [check for check in self.checks if check not in self.problems]

    @contextmanager
    def _watching(self, check):
        try:
            yield
        except (Broken, AssertionError) as error:
            self.problems[check] = f"{error} That is at {self.now}."


def _kind(problem):
    """Its words, without its values and names."""
    return re.findall(r"(?<= )[a-z]+(?= )", problem)


def _is_replayed(story):
    return story.number % REPLAYED == 0 and story.singly() != story


def _grouped(rows):
    groups = defaultdict(list)
    for key, *rest in rows:
        groups[key].append(tuple(rest))
    return groups
