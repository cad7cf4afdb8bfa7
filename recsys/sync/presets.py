"""A preset is a SQL file with a SELECT under each of `-- name: purchases`, `items` and optionally `ratings`."""

from collections.abc import Mapping
from pathlib import Path

from recsys.errors import RecsysError
from recsys.resources import read_named_sections
from recsys.sync.procedures import KINDS

PLATFORMS = {path.stem: path for path in sorted(Path(__file__).with_name("platforms").glob("*.sql"))}


def get_preset_path(name: str) -> Path:
    """Return the preset file for `name`, which is a key of PLATFORMS or a path."""
    path = PLATFORMS.get(name.lower(), Path(name))
    if not path.is_file():
        raise RecsysError(f"{name} is neither a file nor one of the platforms: {', '.join(PLATFORMS)}.")
    return path


def resolve_sources(preset: str | None, overrides: Mapping[str, str | None]) -> dict[str, str]:
    """Return the sources of `preset` by kind, with the non-empty values of `overrides` replacing them."""
    return (_read_preset(preset) if preset else {}) | {kind: source for kind, source in overrides.items() if source}


def _read_preset(name: str) -> dict[str, str]:
    try:
        sections = read_named_sections(get_preset_path(name))
    except UnicodeDecodeError:
        raise RecsysError(f"{name} is not valid UTF-8. Save it with that encoding.") from None
    sources = dict(sections)
    if not sections or len(sources) < len(sections) or sources.keys() - KINDS:
        raise RecsysError(
            f'{name} must have each SELECT under a line such as "-- name: purchases", once for any of '
            f"{', '.join(KINDS)}. It has {', '.join(kind for kind, _ in sections) or 'none'}."
        )
    return sources
