"""What the lists of tables and products give of the forecast."""

from django.db.models import Exists, OuterRef, Subquery

from monitoring.alerts.forecast.models import Forecast
from yres.lib.api.lists import Field


def _fields(subject: str, expected: str) -> list[Field]:
    row = Forecast.objects.filter(**{subject: OuterRef("pk")})
    return [
        Field(
            "expected_at",
            Subquery(row.values("expected_at")),
            help=f"When {expected}, as of the last sweep. Empty with too little history.",
        ),
        Field(
            "at_risk",
            Exists(row.filter(at_risk=True)),
            help="It is not late yet, and will probably miss its next deadline.",
        ),
    ]


TABLE_FIELDS = _fields("table", "its next good load should finish")
PRODUCT_FIELDS = _fields("product", "its data should next be complete")
