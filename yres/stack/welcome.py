"""What the first start creates, and shows once."""

import json
import secrets

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction

from yres.access.keys import create_key
from yres.lib.api.callers import Scope

FIRST_LOAD = {
    "PipelineID": "first-run",
    "Source_system": "ERP",
    "Schema": "dbo",
    "Table": "Customer",
    "Step": "End load",
    "Status": "Success",
    "Rows": 1250,
}


def welcome(url: str) -> str:
    """Create the first admin and key, and say how to use them. Empty on any later start."""
    if User.objects.exists():
        return ""
    password = secrets.token_urlsafe(15)
    try:
        with transaction.atomic():
            User.objects.create_superuser("admin", password=password)
            key = create_key("first-key", scopes=[Scope.WRITE, Scope.READ])
    except IntegrityError:  # Another machine started at the same moment, and shows them.
        return ""
    return f"""
These are shown only once:

  User      admin
  Password  {password}
  API key   {key}

Log your first load:

  curl {url}/api/v1/load-status -H 'Authorization: Bearer {key}' -d '{json.dumps(FIRST_LOAD)}'
"""
