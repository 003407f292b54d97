"""An operation for migrations. Released migrations use it, so what it does must not change."""

from collections.abc import Sequence
from typing import Any

from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState


class Together(Operation):
    """Several changes to the schema as one step, which makes a long migration several times quicker.

    Django builds a model and its relatives anew after each operation. These operations all see the models
    as they were before the first and as they are after the last, so no two may change the same field, index
    or new model.
    """

    reversible = False

    def __init__(self, operations: Sequence[Operation]) -> None:
        self.operations = operations

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        # With no models built, an operation changes only their description. They are built at the next use.
        vars(state).pop("apps", None)
        for operation in self.operations:
            operation.state_forwards(app_label, state)

    def database_forwards(self, *arguments: Any) -> None:
        for operation in self.operations:
            operation.database_forwards(*arguments)

    def describe(self) -> str:
        return "; ".join(operation.describe() for operation in self.operations)
