"""What notices say. A title holds no text that a pipeline sent, since few channels escape titles."""

from collections.abc import Iterator, Sequence
from urllib.parse import urlencode

from django.conf import settings
from django.urls import reverse

from config_log.models import Environment
from loadmanagement.models import UsedTable
from monitoring.alerts.kinds import FINDINGS, IncidentKind
from monitoring.alerts.models import Incident, Notice, Symptom
from monitoring.alerts.notifications.row_values import without_row_values
from yres.lib.input.masking import without_digests
from yres.lib.wording import counted, duration, moment

NAMES_SHOWN, LINES_SHOWN = 5, 20
_NAME_CHARACTERS, _LINE_CHARACTERS = 120, 500
_GONE = "In another incident now, or no longer watched"

_WHAT = {
    IncidentKind.FAILED: "failed",
    IncidentKind.STUCK: "stuck",
    IncidentKind.LATE: "late",
    IncidentKind.AT_RISK: "at risk of being late",
    IncidentKind.BLOCKED: "skipped again and again",
    IncidentKind.INBOX: "with an uncollected inbox",
    IncidentKind.AUDIT_DAMAGED: "damaged",
    IncidentKind.AUDIT_UNVERIFIED: "not verified",
    IncidentKind.WATERMARK_REFUSED: "with a refused watermark",
    IncidentKind.OVERLAP: "loaded by two runs at once",
    IncidentKind.FAILED_STEP: "with a failed step",
    IncidentKind.COUNT_MISMATCH: "with counts that differ",
    IncidentKind.CHECK_FAILED: "with a failed check",
    IncidentKind.STALE_INPUT: "built on stale data",
    IncidentKind.NO_ROWS: "with no rows",
    IncidentKind.WATERMARK_STALLED: "with a stalled watermark",
    IncidentKind.UNUSUAL_VOLUME: "with an unusual volume",
    IncidentKind.UNUSUAL_DURATION: "unusually slow",
}
_NOT_A_TABLE = {
    IncidentKind.LATE: "product",
    IncidentKind.AT_RISK: "product",
    IncidentKind.INBOX: "warehouse",
}
_WARNINGS = (IncidentKind.AT_RISK, *FINDINGS)
_WORST_FIRST: list[str] = [Notice.Tone.FAILURE, Notice.Tone.WARNING, Notice.Tone.INFO, Notice.Tone.SUCCESS]


def describe(kind: str, tables: int, others: int = 0) -> str:
    """Such as "300 tables failed"."""
    if kind in (IncidentKind.AUDIT_DAMAGED, IncidentKind.AUDIT_UNVERIFIED):
        return IncidentKind(kind).label
    other = _NOT_A_TABLE.get(IncidentKind(kind), "pipeline")
    parts = [counted(number, noun) for number, noun in ((tables, "table"), (others, other)) if number]
    return f"{' and '.join(parts) or f'A {other}'} {_WHAT[IncidentKind(kind)]}"


def heading(incident: Incident) -> str:
    """Such as "erp.dbo.Orders and 299 more failed"."""
    others = incident.table_count - incident.effect_count - 1
    more = f" and {others} more" if others > 0 else ""
    return f"{_short(incident.first_name, _NAME_CHARACTERS)}{more} {_WHAT[IncidentKind(incident.kind)]}"


def in_brief(incident: Incident) -> str:
    return _short(incident.summary, 160)


def alarm(incident: Incident, symptoms: Sequence[Symptom], prefix: str = "") -> Notice:
    first = symptoms[0]
    label = "Error" if first.kind == IncidentKind.FAILED else _short(first.name, _NAME_CHARACTERS)
    lines = [
        f"{label}: {_short(first.detail, _LINE_CHARACTERS)}",
        f"Affected: {_names(symptoms)}",
        f"Since: {moment(min(symptom.since for symptom in symptoms))}",
        *(_short(line, _LINE_CHARACTERS) for line in _reach(incident, symptoms)),
    ]
    tone = Notice.Tone.WARNING if incident.kind in _WARNINGS else Notice.Tone.FAILURE
    return _notice(incident, tone, prefix + _describe(symptoms), lines)


def flapping(incident: Incident, symptoms: Sequence[Symptom]) -> Notice:
    notice = alarm(incident, symptoms, "Flapping: ")
    notice.body += "\nIt came back within an hour. The recovery is sent when it has been well for an hour."
    return notice


def to_rebuild(incident: Incident, symptoms: Sequence[Symptom]) -> Notice:
    roots = [symptom for symptom in incident.symptoms.all() if not symptom.is_effect]
    lines = [f"Well again: {_names(roots)}", f"Still to be rebuilt: {_names(symptoms)}"]
    return _notice(incident, Notice.Tone.WARNING, f"Still to be rebuilt: {_describe(symptoms)}", lines)


def recovery(incident: Incident, symptoms: Sequence[Symptom]) -> Notice:
    lasted = max(symptom.cleared_at or symptom.since for symptom in symptoms) - incident.since
    lines = [
        _short(text, _LINE_CHARACTERS) for text in sorted({s.dismissal for s in symptoms if s.dismissal})
    ]
    if well := [symptom for symptom in symptoms if symptom.recovered and not symptom.dismissal]:
        lines.append(f"Well again after {duration(lasted)}: {_names(well)}")
    if others := [symptom for symptom in symptoms if not symptom.recovered]:
        lines.append(f"{_GONE}: {_names(others)}")
    if remaining := [symptom for symptom in incident.symptoms.all() if not symptom.cleared_at]:
        label = (
            "Still to be rebuilt" if all(s.is_effect for s in remaining) else "The incident stays open for"
        )
        lines.append(f"{label}: {_names(remaining)}")
    lines.append(f"It was: {_short(symptoms[0].detail, _LINE_CHARACTERS)}")
    return _notice(incident, Notice.Tone.SUCCESS, f"Resolved: {_describe(symptoms)}", lines)


def closed(incident: Incident, symptoms: Sequence[Symptom]) -> Notice:
    """The end of an incident in which nothing got better."""
    lines = [f"{_GONE}: {_names(symptoms)}", f"It was: {_short(symptoms[0].detail, _LINE_CHARACTERS)}"]
    return _notice(incident, Notice.Tone.INFO, f"Closed: {_describe(symptoms)}", lines)


def summary(notices: Sequence[Notice], title: str, opening: Sequence[str] = ()) -> Notice:
    """Many notices in one, with the worst news first, since it may have no room for all."""
    ordered = sorted(notices, key=lambda notice: _WORST_FIRST.index(notice.tone))
    lines = [f"{notice.title}. {_short(notice.body.partition(chr(10))[0], 160)}" for notice in ordered]
    first = ordered[0]
    return Notice(
        environment=first.environment,
        channel=first.channel,
        tone=first.tone,
        title=f"Summary: {title}",
        body="\n".join([*opening, *abridged(lines)]),
        link=page_link("admin:alerts_incident_changelist", first.environment),
    )


def trial(channel: str, environment: Environment, sender: str) -> Notice:
    body = f"{sender} sent this to see that alerts reach the channel {channel}. Nothing is wrong."
    link = page_link("admin:alerts_alertrule_changelist", environment)
    return Notice(channel=channel, tone=Notice.Tone.INFO, title="A test from Yres", body=body, link=link)


def abridged(lines: Sequence[str]) -> list[str]:
    more = len(lines) - LINES_SHOWN
    return [*lines[:LINES_SHOWN], f"And {more} more."] if more > 0 else list(lines)


def page_link(page: str, environment: Environment) -> str:
    return f"{settings.PUBLIC_URL}{reverse(page)}?{urlencode({'environment': environment.name})}"


def _notice(incident: Incident, tone: str, what: str, lines: list[str]) -> Notice:
    environment = incident.environment
    title = f"{what} in {environment.name}, incident {incident.pk}"
    body = "\n".join(lines)
    return Notice(
        environment=environment, incident=incident, tone=tone, title=title, body=body, link=incident.url
    )


def _reach(incident: Incident, symptoms: Sequence[Symptom]) -> Iterator[str]:
    """A channel that has only tables downstream hears here what went wrong upstream."""
    if all(symptom.is_effect for symptom in symptoms):
        yield f"Cause: {heading(incident)}."
    if incident.products:
        yield f"Products: {_listed(incident.products, len(incident.products))}"
    if ids := incident.downstream_table_ids:
        tables = UsedTable.objects.filter(pk__in=ids[:NAMES_SHOWN]).only("source", "schema", "table")
        yield f"Downstream: {_listed(sorted(map(str, tables)), len(ids))}"


def _describe(symptoms: Sequence[Symptom]) -> str:
    """Such as "1 table failed, 2 tables late"."""
    parts = []
    for kind in dict.fromkeys(symptom.kind for symptom in symptoms):
        own = [symptom for symptom in symptoms if symptom.kind == kind]
        tables, others = {s.table_id for s in own if s.table_id}, {s.name for s in own if not s.table_id}
        parts.append(describe(kind, len(tables), len(others)))
    return ", ".join(parts)


def _listed(names: Sequence[str], total: int) -> str:
    """The first few names, of so many in all."""
    shown = ", ".join(_short(name, _NAME_CHARACTERS) for name in names[:NAMES_SHOWN])
    return f"{shown} and {total - NAMES_SHOWN} more" if total > NAMES_SHOWN else shown


def _names(symptoms: Sequence[Symptom]) -> str:
    names = sorted({symptom.name for symptom in symptoms})
    return _listed(names, len(names))


def _short(text: str, limit: int) -> str:
    """On one line, so that it cannot pass for a line of ours, and without what must not leave Yres."""
    # A weak password in a name could be guessed from its digest.
    line = without_digests(without_row_values(" ".join(text.split())[: 10 * limit]))
    return line if len(line) <= limit else f"{line[: limit - 1]}…"
