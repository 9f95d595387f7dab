"""A model's card as a Markdown page, written from the metadata inside the model."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from railcast.modelfile import ModelFile


def card_page(model: ModelFile[Any], purpose: str) -> str:
    """Single values go in one table; each mapping, or list of records, gets a table of its own."""
    facts, sections = [("identity", model.identity)], []
    for key, value in msgspec.structs.asdict(model.card).items():
        name, plain = key.replace("_", " "), msgspec.to_builtins(value)
        if plain and isinstance(plain, dict):
            sections += [f"## {name.capitalize()}", _table(("name", "value"), plain.items())]
        elif plain and isinstance(plain, list) and isinstance(plain[0], dict):
            rows = (record.values() for record in plain)
            sections += [f"## {name.capitalize()}", _table(list(plain[0]), rows)]
        elif plain != {}:
            facts.append((name, plain))
    origin = (
        f"`python -m railcast_training.shipped.{model.job}` rebuilds the model, and writes this "
        "page from its metadata. Scores are on held-out data."
    )
    parts = [f"# {model.job}.onnx", purpose.strip(), origin, _table(("fact", "value"), facts)]
    return "\n\n".join([*parts, *sections]) + "\n"


def _table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_cell(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
