"""One self-contained HTML file from a template."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from railcast.report.cells import cell


def write_page(path: Path, template: str, **context: object) -> None:
    pages = Environment(
        loader=PackageLoader("railcast.report"),
        autoescape=True,  # users' names stay text
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["cell"] = cell
    path.write_text(pages.get_template(template).render(context), encoding="utf-8")
