"""Decides which channel must hear of which incident, and puts that in the outbox."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import cache, partial
from typing import NamedTuple

from django.conf import settings
from django.db.models import Exists, OuterRef, Prefetch, Q

from monitoring.alerts.deadlines.policy import Policy
from monitoring.alerts.incidents.models import QUIET_AFTER, Subject
from monitoring.alerts.kinds import IncidentKind
from monitoring.alerts.models import AlertRule, Incident, LastNotification, Notice, Symptom
from monitoring.alerts.notifications import messages
from monitoring.alerts.notifications.channels import DEFAULT
from monitoring.lineage.models import Product

# How long a channel waits to hear that more tables have joined an incident: longer if they share its cause.
UPDATE_AFTER, UPDATE_OF_CAUSE_AFTER = timedelta(minutes=10), timedelta(hours=1)
REMIND_AFTER = timedelta(hours=24)
_HARM_PRODUCTS = (IncidentKind.FAILED, IncidentKind.LATE, IncidentKind.STALE_INPUT, IncidentKind.CHECK_FAILED)


class Router:
    def __init__(self, tables: dict[int, Policy]) -> None:
        self._tables, self._rules = tables, list(AlertRule.objects.all())
        self._channels = cache(self._match)
        self._product_owners: dict[int | None, tuple[str, ...]] = defaultdict(tuple)
        owned = Product.tables.through.objects.exclude(product__owner="")
        for table_id, owner in owned.values_list("usedtable", "product__owner").distinct():
            self._product_owners[table_id] += (owner,)
        # A product that is late has a symptom with its name, and no table.
        products = Product.objects.values_list("environment_id", "name", "owner")
        self._owner_of_product = {(environment_id, name): owner for environment_id, name, owner in products}

    def split(self, incident: Incident, symptoms: Iterable[Symptom]) -> dict[str, list[Symptom]]:
        """Each channel's share of an incident."""
        shares = defaultdict(list)
        for symptom in symptoms:
            policy = self._tables.get(symptom.table_id or 0)
            source, owner = (policy.source, policy.owner) if policy else ("", "")
            if symptom.is_of_product:
                owner = self._owner_of_product.get((incident.environment_id, symptom.name), "")
            kinds = incident.kind, symptom.kind
            # A product's owner hears that it cannot be trusted, and not of every odd load.
            users = self._product_owners.get(symptom.table_id, ()) if symptom.kind in _HARM_PRODUCTS else ()
            for channel in self._channels(incident.environment_id, kinds, source, owner, users):
                shares[channel].append(symptom)
        return shares

    def _match(
        self,
        environment_id: int,
        kinds: tuple[str, str],
        source: str,
        owner: str,
        product_owners: tuple[str, ...],
    ) -> set[str]:
        matched = {
            rule.channel
            for rule in self._rules
            for kind in kinds
            if rule.matches(environment_id, kind, source, owner)
        }
        # A rule whose channel has been unset fails in the outbox, and must not keep the news from everyone.
        if DEFAULT in settings.ALERT_CHANNELS and matched.isdisjoint(settings.ALERT_CHANNELS):
            matched.add(DEFAULT)
        return matched | {
            rule.channel
            for rule in self._rules
            for kind in kinds
            if rule.owner and any(rule.matches(environment_id, kind, source, each) for each in product_owners)
        }


class Summary(NamedTuple):
    title: str
    opening: str


class Share:
    """One channel's part of an incident, and what it has heard of that."""

    def __init__(
        self, incident: Incident, last: LastNotification, routed: list[Symptom], now: datetime
    ) -> None:
        self.incident, self.last, self.now = incident, last, now
        self.heard = set(last.symptom_ids)
        self.unmuted = [symptom for symptom in routed if not (symptom.cleared_at or symptom.is_muted(now))]
        # It hears the end of what it was told, also if the rules have changed since.
        concerned = self.heard | {symptom.pk for symptom in routed}
        self.symptoms = [symptom for symptom in incident.symptoms.all() if symptom.pk in concerned]

    def alarm(self, reminds: bool) -> Notice | None:
        if not self.unmuted:
            return None
        waited = self.now - self.last.at
        if not self.heard:
            self.last.is_flapping = self.last.pk is not None and waited < QUIET_AFTER
            return self._tell(messages.flapping if self.last.is_flapping else messages.alarm)
        unacknowledged = [symptom for symptom in self.unmuted if not symptom.is_acknowledged]
        if worse := [
            s for s in unacknowledged if s.pk in self.heard and s.news_at and s.news_at > self.last.at
        ]:
            return self._tell(partial(messages.alarm, prefix="Worse: "), worse)
        if self._only_effects_remain():
            return self._tell(messages.to_rebuild)
        if unacknowledged and (reminds or waited >= REMIND_AFTER):
            return self._tell(partial(messages.alarm, prefix="Still open: "))
        # A channel hears of one cause once, however much is built on it afterwards.
        # That it now threatens a deadline is news all the same.
        joined = [
            s
            for s in unacknowledged
            if s.pk not in self.heard and (not s.is_effect or s.kind == IncidentKind.AT_RISK)
        ]
        if joined and waited >= (UPDATE_OF_CAUSE_AFTER if self.incident.cause else UPDATE_AFTER):
            return self._tell(partial(messages.alarm, prefix="Now "), joined)
        return None

    def has_ended(self) -> bool:
        """Whether the channel has had an alarm, and is now to hear that it is over."""
        ends = [symptom.cleared_at for symptom in self.symptoms if symptom.cleared_at]
        if not self.heard or len(ends) < len(self.symptoms):
            return False
        is_dismissed = any(symptom.dismissal for symptom in self.symptoms)
        return is_dismissed or not self.last.is_flapping or all(self.now - end >= QUIET_AFTER for end in ends)

    def end(self, still_wrong: set[tuple[str, Subject]]) -> Notice | None:
        """`still_wrong` has what each channel is being told of in any incident."""
        self.last.at, self.last.symptom_ids, self.last.is_flapping = self.now, [], False
        if any(symptom.recovered for symptom in self.symptoms):
            return messages.recovery(self.incident, self.symptoms)
        # When a stuck load fails, the channel gets the alarm and the recovery of that failure instead.
        if all((self.last.channel, symptom.subject) in still_wrong for symptom in self.symptoms):
            return None
        return messages.closed(self.incident, self.symptoms)

    def _only_effects_remain(self) -> bool:
        """Whether the symptoms at the root have all recovered, the last of them since the last notice."""
        if not all(symptom.is_effect for symptom in self.unmuted):
            return False
        roots = [symptom for symptom in self.incident.symptoms.all() if not symptom.is_effect]
        return all(root.recovered for root in roots) and any(
            root.cleared_at and root.cleared_at > self.last.at for root in roots
        )

    def _tell(
        self, write: Callable[[Incident, list[Symptom]], Notice], first: Iterable[Symptom] = ()
    ) -> Notice:
        self.last.at = self.now
        self.last.symptom_ids = sorted(self.heard | {symptom.pk for symptom in self.unmuted})
        return write(self.incident, list(dict.fromkeys([*first, *self.unmuted])))


def announce(tables: dict[int, Policy], now: datetime, summary: Summary | None) -> int:
    """With a `summary`, each channel gets one notice of what it missed and what is still wrong."""
    LastNotification.objects.filter(
        Q(symptom_ids=[], at__lte=now - QUIET_AFTER)
        | Q(incident__resolved_at__isnull=False, incident__environment__alerts_enabled=False)
    ).delete()
    shares = list(_shares(Router(tables), now))
    still_wrong = {(share.last.channel, symptom.subject) for share in shares for symptom in share.unmuted}
    notices, told = [], []
    for share in shares:
        has_ended = share.has_ended()
        if notice := share.end(still_wrong) if has_ended else share.alarm(reminds=summary is not None):
            notice.channel = share.last.channel
            notices.append(notice)
        if notice or has_ended:
            told.append(share.last)

    LastNotification.objects.bulk_create(
        told, update_conflicts=True, unique_fields=["id"], update_fields=["at", "symptom_ids", "is_flapping"]
    )
    if summary:
        notices = _summaries(notices, summary)
    for notice in notices:
        notice.created_at = notice.due_at = now
    return len(Notice.objects.bulk_create(notices))


def _shares(router: Router, now: datetime) -> Iterator[Share]:
    told: dict[int, dict[str, LastNotification]] = defaultdict(dict)
    for last in LastNotification.objects.order_by("pk"):
        told[last.incident_id][last.channel] = last
    awaiting_the_end = [pk for pk, lasts in told.items() if any(last.symptom_ids for last in lasts.values())]
    news = Symptom.objects.exclude(news_at=None).defer("sizes", "known_sizes")
    has_news = Exists(news.filter(incident=OuterRef("pk")))
    incidents = (
        Incident.objects.filter(
            Q(has_news, resolved_at=None) | Q(pk__in=awaiting_the_end), environment__alerts_enabled=True
        )
        .select_related("environment")
        .prefetch_related(Prefetch("symptoms", news.order_by("pk")))
        .order_by("pk")
    )
    for incident in incidents:
        routed, lasts = router.split(incident, incident.symptoms.all()), told[incident.pk]
        for channel in dict.fromkeys([*routed, *lasts]):
            last = lasts.get(channel) or LastNotification(incident=incident, channel=channel, at=now)
            yield Share(incident, last, routed.get(channel, []), now)


def _summaries(notices: list[Notice], summary: Summary) -> list[Notice]:
    by_channel = defaultdict(list)
    for notice in notices:
        by_channel[notice.channel].append(notice)
    return [messages.summary(share, summary.title, [summary.opening]) for share in by_channel.values()]
