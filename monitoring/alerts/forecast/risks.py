"""Holds the forecast against deadlines."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from functools import cache

from monitoring.alerts.deadlines import cycles
from monitoring.alerts.deadlines.excuses import Calendar
from monitoring.alerts.deadlines.lateness import expiry, lateness_at, next_due_times
from monitoring.alerts.deadlines.policy import Policy
from monitoring.alerts.forecast.method import NextLoad, may_miss
from monitoring.alerts.latest_loads import Latest


class Risks:
    """A policy here is that of a table with a next load: its own, or the table `under` a product's."""

    def __init__(
        self,
        next_loads: Mapping[int, NextLoad],
        loads: Mapping[int, Latest],
        calendar: Calendar,
        now: datetime,
    ) -> None:
        self._next_loads, self._loads, self._calendar, self._now = next_loads, loads, calendar, now
        self._coming = cache(lambda deadline, zone: cycles.after(cycles.last_cycle(deadline, zone, now)))

    def threatened(self, policies: Collection[Policy]) -> dict[Policy, datetime]:
        """Those that are not late yet and will probably miss their next deadline, with that deadline."""
        now, doubtful, moved = self._now, {}, self._moved_deadlines(policies)
        for policy in policies:
            due_at = moved.get(policy) or self._open_deadline(policy)
            if due_at and may_miss(self._next_loads[policy.id], due_at.timestamp(), now.timestamp()):
                doubtful[policy] = due_at
        # The rules for lateness say whether each would be late if nothing loaded until its deadline.
        # A maximum age needs no more than its expiry.
        moments = [(p, at) for p, due_at in doubtful.items() if not p.max_age_seconds for at in (now, due_at)]
        late = {(lateness.policy, at) for at, lateness in lateness_at(moments) if lateness.late}
        return {
            p: due_at
            for p, due_at in doubtful.items()
            if p.max_age_seconds or ((p, due_at) in late and (p, now) not in late)
        }

    def deadline_after(self, policy: Policy, moment: float) -> datetime | None:
        """The first of the coming deadlines that is not before a moment."""
        if policy.max_age_seconds or not policy.deadline:
            return None
        cycle = self._coming(policy.deadline, policy.zone)
        if cycle.ends_at.timestamp() < moment:
            cycle = cycles.after(cycle)
        if cycle.ends_at.timestamp() < moment:
            cycle = cycles.after(cycles.last_cycle(*cycle[:2], datetime.fromtimestamp(moment, UTC)))
        return cycle.ends_at

    def missed(self, policies: Collection[Policy]) -> dict[Policy, datetime]:
        """Those that still owe a usual load and are late, with the deadline that it will make up for."""
        owing = [
            (policy, self._now)
            for policy in policies
            if not policy.max_age_seconds and self._next_loads[policy.id].owed_at <= self._now.timestamp()
        ]
        return {lateness.policy: lateness.due_at for _, lateness in lateness_at(owing) if lateness.late}

    def due_at(self, policy: Policy) -> datetime | None:
        """By when the next load of a table that is neither late nor at risk is due."""
        load, next_load = self._loads[policy.id], self._next_loads[policy.id]
        if policy.max_age_seconds:
            return expiry(policy, load, self._calendar)
        due_at = self.deadline_after(policy, next_load.start)
        if due_at is None or next_load.finish <= due_at.timestamp():
            return due_at
        # It runs past a deadline, which matters only if no earlier load has met that one.
        is_met = load.happened_at > cycles.last_cycle(policy.deadline, policy.zone, due_at).begins_at
        return self.deadline_after(policy, next_load.finish) if is_met else due_at

    def _open_deadline(self, policy: Policy) -> datetime | None:
        """Its next one, unless that is plainly met, which saves reading the history of most tables."""
        load = self._loads[policy.id]
        if policy.max_age_seconds:
            return expiry(policy, load, self._calendar)
        cycle = self._coming(policy.deadline, policy.zone)
        has_had_its_turn = self._next_loads[policy.id].owed_at > cycle.ends_at.timestamp()
        return None if has_had_its_turn and load.happened_at > cycle.begins_at else cycle.ends_at

    def _moved_deadlines(self, policies: Collection[Policy]) -> dict[Policy, datetime]:
        """The next deadline of each table whose last one may have moved to a later working day."""
        alike = defaultdict(list)
        for policy in policies:
            if policy.deadline and not policy.max_age_seconds and self._calendar.excuses(policy):
                cycle = self._coming(policy.deadline, policy.zone)
                if cycles.is_weekly_or_rarer(cycle) and self._loads[policy.id].happened_at < cycle.begins_at:
                    alike[policy.deadline, policy.zone, policy.holidays].append(policy)
        return {
            policy: due[policy.id]
            for group in alike.values()
            for due in [next_due_times(group, self._now)]
            for policy in group
        }
