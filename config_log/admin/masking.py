"""Hides the secrets in what is typed into a form, as the API and a configuration file do."""

from typing import Any

from yres.lib.input.text import clean_name

# A script is handed out to be run, so one with a secret is refused and never masked.
_EXACT = {"script"}


class Masking:
    """Goes first among a form's bases, so that the others check what will be stored."""

    cleaned_data: dict[str, Any]
    changed_data: list[str]

    def clean(self) -> Any:
        # What nobody touched stays as it is stored, or saving could rename a table.
        for name in self.cleaned_data.keys() & set(self.changed_data) - _EXACT:
            self.cleaned_data[name] = _masked(self.cleaned_data[name])
        return super().clean()  # type: ignore[misc]


def _masked(value: Any) -> Any:
    if isinstance(value, list):
        return [_masked(item) for item in value]
    return clean_name(value) if isinstance(value, str) else value
