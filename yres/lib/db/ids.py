"""Thousands of ids in a query of the ORM."""

from collections.abc import Iterable

from django.db.models.expressions import RawSQL

from yres.lib.db.statements import as_array


def among(ids: Iterable[int]) -> RawSQL:
    """For `pk__in`. Given a list, Django would prepare and quote each id by itself."""
    return RawSQL("SELECT unnest(%s::bigint[])", [as_array(ids)])
