"""What a load read."""

from loadmanagement.models import LoadLog
from monitoring.alerts.latest_loads import Latest, good_loads_at
from monitoring.lineage.graph import Graph


def inputs_read(load: LoadLog, graph: Graph) -> tuple[dict[int, Latest | None], frozenset[str]]:
    """By each input's id, its last good load when this load started. And the outside datasets."""
    [(tables, outside)] = graph.read_by([(load.table_id, [str(key) for key in load.input_keys or ()])])
    read = good_loads_at({(pk, load.happened_at) for pk in tables})
    return {pk: read.get((pk, load.happened_at)) for pk in sorted(tables)}, outside
