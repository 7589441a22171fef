"""The report: one HTML page that needs no other file and runs no script."""

import base64
import io
import os
import warnings
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2
import matplotlib as mpl

from priorfit._base.errors import InputError
from priorfit._base.files import write_atomically
from priorfit._base.text import printable
from priorfit.report.coefficients import MOST_TERMS, leading_columns
from priorfit.report.figures import new_figure, styled
from priorfit.report.fits import plot_fit

if TYPE_CHECKING:
    from priorfit.workflow import Fit


class Picture(NamedTuple):
    description: str
    svg_base64: str


def _picture(fit: "Fit", kind: str, height: float = 3.3, **options: Any) -> Picture | None:
    """None where this fit has no such plot. It is narrow enough to be read on a phone."""
    # Text stays text, so the browser's fonts show the letters that matplotlib's lack.
    as_text = mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "priorfit"})
    with styled(), as_text, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, image = new_figure(5.0 if kind != "coefficients" else 5.6, height), io.BytesIO()
        try:
            ax = plot_fit(fit, kind, figure.subplots(), **options)
        except InputError:
            return None
        figure.savefig(image, format="svg", metadata=dict.fromkeys(("Date", "Creator")))
    return Picture(ax.get_title("left"), base64.b64encode(image.getvalue()).decode())


def write_report(fit: "Fit", path: str | os.PathLike[str], level: float = 0.95) -> None:
    summary, n_terms = fit.summary(level=level), min(len(fit.layout.keys), MOST_TERMS)
    sections = {
        "How well it fits": [_picture(fit, "predictions"), _picture(fit, "residuals")],
        "What the data changed": [
            _picture(fit, "prior", 2.6, term=column) for column in leading_columns(fit, 4)
        ],
        "The strength of the prior": [_picture(fit, "path"), _picture(fit, "strength")],
    }
    header, rows, notes = summary.cells()
    environment = jinja2.Environment(
        autoescape=True, finalize=lambda value: printable(str(value)), trim_blocks=True
    )
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        title=summary.title,
        formula=fit.formula,
        facts=[fact for fact in summary.facts if fact.label and fact.key != "formula"],
        notes=notes,
        effects=_picture(fit, "coefficients", 1.2 + 0.22 * n_terms, level=level)
        if n_terms
        else None,
        sections={name: list(filter(None, each)) for name, each in sections.items() if any(each)},
        header=header,
        rows=rows,
    )
    with write_atomically(path) as file:
        file.write(page.encode())
