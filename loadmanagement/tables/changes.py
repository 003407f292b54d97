"""Compares settings with the registry, and checks what only all tables together can show."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db.models import Q

from config_log.changes import Changes, Place
from config_log.models import Environment
from loadmanagement.models import FormerName, UsedTable
from loadmanagement.tables.configuration import NAME
from loadmanagement.tables.names import TableName, dotted_key
from loadmanagement.tables.references import References
from loadmanagement.tables.warehouse_link import not_set_up, why_not_linkable
from loadmanagement.tables.writing import Edit
from yres.lib.errors import InvalidInput
from yres.lib.input.names import name_key
from yres.lib.input.table_names import full_name
from yres.lib.input.text import clean_name
from yres.lib.wording import counted

# An edit, the setting that is at fault, and why.
Clash = tuple[Edit, str, str]


class Claim(NamedTuple):
    """An edit gives its table a name that another table holds as an alias."""

    edit: Edit
    holder: UsedTable
    key: UUID


class TableChanges(Changes):
    """Call `set` for each table, then `check`, and give `edits` to `editing.save`."""

    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        # By the reason, where the links stand that are not applied.
        self._left_links: dict[str, list[Place]] = defaultdict(list)

    @property
    def edits(self) -> list[Edit]:
        return [Edit(change.row, None if change.is_new else change.before) for change in self.items]

    @property
    def fingerprint(self) -> str:
        """Tells whether these are still the changes that someone has seen."""
        described = [(self.environment.pk, c.row.key, c.is_new, c.settings) for c in self.items]
        return sha256(repr(described).encode()).hexdigest()

    def without_foreign_link(self, table: UsedTable, given: dict[str, Any], place: Place) -> dict[str, Any]:
        """A file may come from another environment. Then the table keeps the whole link that it has here."""
        warehouse = given.get("warehouse", "").lower()
        if warehouse in ("", table.warehouse) or not (
            reason := why_not_linkable(warehouse, self.environment)
        ):
            return given
        self._left_links[reason].append(place.of("warehouse"))
        return {name: value for name, value in given.items() if name not in UsedTable.LINK_FIELDS}

    def check(self, *, aliases: bool = True) -> None:
        """Raises `Mistakes`. Without `aliases`, it is left to `editing.save` to find those that clash."""
        self.raise_mistakes()
        edits, environment_id = self.edits, self.environment.pk
        places = {id(change.row): change.place for change in self.items}
        for edit, setting, text in [
            *_taken_names(edits),
            *self._unknown_warehouses(edits),
            *_shared_links(environment_id, edits),
            *(alias_clashes(environment_id, edits, claims_of(environment_id, edits)) if aliases else ()),
        ]:
            self.refuse(places[id(edit.table)], text, setting)
        self._check_dependencies()
        self.raise_mistakes()
        for reason, (first, *others) in self._left_links.items():
            links = counted(len(others) + 1, "table")
            self.warnings.append(first.say(f"{reason} The link to it is left out, for {links}."))

    def _unknown_warehouses(self, edits: Sequence[Edit]) -> Iterator[Clash]:
        linked = [e for e in edits if e.table.warehouse and e.changes("warehouse")]
        if not settings.WAREHOUSES:
            # With none to mistype, the links are being made before the warehouse is set up.
            self.warnings += map(not_set_up, sorted({edit.table.warehouse for edit in linked}))
            return
        for edit in linked:
            if reason := why_not_linkable(edit.table.warehouse, self.environment):
                yield edit, "warehouse", reason

    def _check_dependencies(self) -> None:
        """Refuse a new name in `depends_on` that means no table. It may mean one that these changes add."""
        added = [
            (change.place, name)
            for change in self.items
            for name in change.row.depends_on
            if name not in change.before.depends_on
        ]
        if added:
            references = References.among(_as_edited(self.environment.pk, self.edits))
            for place, name in added:
                try:
                    references.require([name], "depends_on")
                except InvalidInput as error:
                    self.refuse(place, str(error).removeprefix("depends_on: "), "depends_on")


class Tables:
    """All tables of an environment, in memory, among which the names in a file are looked up."""

    def __init__(self, environment: Environment, names: Iterable[TableName] = ()) -> None:
        self.environment = environment
        self.by_key = {table.key: table for table in environment.tables.all()}
        named = set(map(self.key, names))
        # Those that the file does not name may turn out to be in it under another name.
        self.unnamed = {key: table for key, table in self.by_key.items() if key not in named}
        self._placeholders = {t.target_key: t for t in self.unnamed.values() if t.name.is_placeholder}

    def key(self, name: TableName) -> UUID:
        name = TableName(*(clean_name(part.strip()) for part in name[:3]))
        as_spelled = name_key(self.environment.pk, *name[:3])
        return as_spelled if as_spelled in self.by_key else name_key(self.environment.pk, *name.parts)

    def add(self, key: UUID, target: str, renamed: UsedTable | None = None) -> UsedTable:
        """The table for a new name: the renamed one, else its target's placeholder, else a new one."""
        table = renamed or self._placeholders.get(dotted_key(self.environment.pk, target))
        if table and self.unnamed.pop(table.key, None):
            del self.by_key[table.key]
        else:
            table = UsedTable(environment=self.environment)
        self.by_key[key] = table
        return table


def claims_of(environment_id: int, edits: Sequence[Edit]) -> list[Claim]:
    if not (named := [edit for edit in edits if edit.changes("key")]):
        return []
    # Few tables have aliases, while a file can have many new names.
    aliased = _as_edited(environment_id, edits, ~Q(alias_keys=[]))
    holders = {key: table for table in aliased for key in table.alias_keys}
    keys = [(edit, edit.table.name.alias_key(environment_id)) for edit in named if holders]
    return [
        Claim(edit, holders[key], key) for edit, key in keys if holders.get(key, edit.table) is not edit.table
    ]


def alias_clashes(environment_id: int, edits: Sequence[Edit], claims: list[Claim]) -> Iterator[Clash]:
    """The new names that are aliases of other tables, and the new aliases that mean another table."""
    added = [
        (edit, alias)
        for edit in edits
        for alias in edit.table.aliases
        if not (edit.before and alias in [*edit.before.aliases, str(edit.before)])
    ]
    added_keys = {dotted_key(environment_id, alias) for _, alias in added}
    for edit, holder, key in claims:
        # A table may take a name that another gave up in a rename.
        if key not in added_keys and not FormerName.objects.filter(table=holder.pk, key=key).exists():
            yield edit, "table", f"{edit.table} is an alias of {_with_id(holder)}."
    meanings: dict[UUID | None, list[UsedTable]] = defaultdict(list)
    for table in _as_edited(environment_id, edits) if added else ():
        for name in (full_name(*table.name.parts), table.target, *table.aliases):
            meanings[dotted_key(environment_id, name)].append(table)
    for edit, alias in added:
        if other := next(
            (t for t in meanings[dotted_key(environment_id, alias)] if t is not edit.table), None
        ):
            yield edit, "aliases", f"{alias} already means {_with_id(other)}. Merge the two instead."


def _taken_names(edits: Sequence[Edit]) -> Iterator[Clash]:
    named = [edit for edit in edits if edit.changes("key")]
    uses = Counter(edit.table.key for edit in named)
    uses.update(UsedTable.objects.filter(key__in=list(uses)).values_list("key", flat=True))
    for edit in named:
        if uses[edit.table.key] > 1:
            advice = " If the two are one table, merge them." if edit.before else ""
            yield edit, "table", f"This source, schema and table are registered already.{advice}"


def _shared_links(environment_id: int, edits: Sequence[Edit]) -> Iterator[Clash]:
    relinked = [e for e in edits if e.table.is_linked and e.changes("warehouse", "warehouse_table")]
    linked: dict[tuple[str, str], list[UsedTable]] = defaultdict(list)
    for table in _as_edited(environment_id, edits, ~Q(warehouse_table="")) if relinked else ():
        linked[table.warehouse.lower(), table.warehouse_table.lower()].append(table)
    for edit in relinked:
        for other in linked[edit.table.warehouse.lower(), edit.table.warehouse_table.lower()]:
            if other is not edit.table:
                yield edit, "warehouse_table", f"Another table is linked to it: {other}."
                break


def _as_edited(environment_id: int, edits: Sequence[Edit], *conditions: Q) -> list[UsedTable]:
    """The edited tables, and the others that meet the conditions, with only their names and links."""
    others = UsedTable.objects.filter(*conditions, environment_id=environment_id).order_by("pk")
    others = others.exclude(pk__in=[edit.table.pk for edit in edits if edit.table.pk])
    names = others.only(*NAME, "target", "aliases", "alias_keys", "warehouse", "warehouse_table")
    return [*names, *(edit.table for edit in edits)]


def _with_id(table: UsedTable) -> str:
    return f"{table}, with the id {table.pk}" if table.pk else str(table)
