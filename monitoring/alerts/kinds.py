from django.db import models


class IncidentKind(models.TextChoices):
    """What can be wrong. The findings come last, the gravest first."""

    FAILED = "failed", "Failed"
    STUCK = "stuck", "Stuck"
    LATE = "late", "Late"
    AT_RISK = "at_risk", "At risk"
    BLOCKED = "blocked", "Blocked"
    INBOX = "inbox", "Inbox not collected"
    AUDIT_DAMAGED = "audit_damaged", "Audit trail damaged"
    AUDIT_UNVERIFIED = "audit_unverified", "Audit trail not verified"
    CHECK_FAILED = "check_failed", "Check failed"
    WATERMARK_REFUSED = "watermark_refused", "Watermark refused"
    OVERLAP = "overlap", "Overlap"
    FAILED_STEP = "failed_step", "Failed step"
    COUNT_MISMATCH = "count_mismatch", "Counts differ"
    STALE_INPUT = "stale_input", "Stale input"
    NO_ROWS = "no_rows", "No rows"
    WATERMARK_STALLED = "watermark_stalled", "Watermark stalled"
    UNUSUAL_VOLUME = "unusual_volume", "Unusual volume"
    UNUSUAL_DURATION = "unusual_duration", "Unusual duration"


FINDINGS = list(IncidentKind)[list(IncidentKind).index(IncidentKind.WATERMARK_REFUSED) :]
# What an operator may declare fine. Anything else has to be mended.
DISMISSIBLE = [IncidentKind.CHECK_FAILED, *FINDINGS]
