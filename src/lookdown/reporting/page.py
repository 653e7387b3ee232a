from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from lookdown.core.files import OutputKind, starting_with


def page_kind(verb: str, title: str) -> OutputKind:
    """The pages of one command, known by a pattern for their `title`."""
    return starting_with(
        f"a page from lookdown {verb}", rf"<!doctype html>\n(?:<.*\n){{,9}}<title>{title} · Lookdown</title>"
    )


def render_page(package: str, template: str, **values: Any) -> str:
    """Fill `template`, which lies in `package`/templates and may extend "base.html". Text is escaped."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("lookdown.reporting")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    return environment.get_template(template).render(values)
