"""``priorfit ab``: decide between the arms of an experiment."""

from typing import Annotated, Any

from priorfit._base.checks import check_choice, check_level
from priorfit._base.errors import InputError
from priorfit._base.progress import note
from priorfit._base.text import format_number, format_table, printable
from priorfit.cli.experiment import Experiment, Kind, parse_experiment
from priorfit.cli.output import Json, Level, Plot, print_json, protect_inputs
from priorfit.cli.parsing import Argument, Option
from priorfit.cli.reading import reads_tables
from priorfit.conjugate import Comparison, StudentT, compare
from priorfit.conjugate.verdict import deciding_pair, format_chance, format_change, verdict
from priorfit.tables.files.options import ReadOptions

DATA_KEYS = {
    Kind.RATE: ("successes", "trials"),
    Kind.EVENTS: ("events", "exposure"),
    Kind.MEAN: ("sum", "rows"),
}


@reads_tables
def ab(
    data: Annotated[
        list[str],
        Argument("DATA...", "Arms, as 500/5000 or control=500/5000; or tables."),
    ],
    arm: Annotated[str | None, Option("COLUMN", "The arm that each row belongs to.")] = None,
    outcome: Annotated[str | None, Option("COLUMN", "Yes or no, a count or a number.")] = None,
    trials: Annotated[str | None, Option("COLUMN", "Trials, if outcomes are totals.")] = None,
    exposure: Annotated[str | None, Option("COLUMN", "Exposure, if outcomes are events.")] = None,
    success: Annotated[str | None, Option("WORD", "The outcome that is a success.")] = None,
    kind: Annotated[
        Kind | None, Option(help="What to compare. By default the data decide.")
    ] = None,
    baseline: Annotated[
        str | None,
        Option("ARM", "The arm to measure from: 'control' or the first by default."),
    ] = None,
    prior: Annotated[
        str | None,
        Option("A,B", "Beta's a,b for rates (1,1), or Gamma's shape,rate for events."),
    ] = None,
    smaller_is_better: Annotated[
        bool, Option(help="The lowest arm wins.", flag="--smaller-is-better")
    ] = False,
    level: Level = 0.95,
    plot: Plot = None,
    as_json: Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Compare the arms of an experiment: which is best, how surely, and by how much.

    A winner is named when its chance of being best reaches --level.
    """
    check_level(level)
    kind = _settle_kind(kind, trials=trials, exposure=exposure, success=success)
    if arm and outcome:
        from priorfit.cli.arms import read_experiment
        from priorfit.tables.source import open_table

        table = open_table(data, reading)
        protect_inputs([plot], table.paths)
        experiment = read_experiment(table, arm, outcome, trials or exposure, kind, success)
        for remark in table.notes:
            note(remark)
    elif arm or outcome or trials or exposure or success:
        raise InputError("A table needs both --arm and --outcome.")
    else:
        protect_inputs([plot], [])
        experiment = parse_experiment(data, kind or Kind.RATE)

    posteriors = dict(zip(experiment.names, experiment.posteriors(prior), strict=True))
    result = compare(posteriors, smaller_is_better=smaller_is_better)
    base = _find_baseline(experiment.names, baseline)
    pair = deciding_pair(result, base)
    # A ratio of means says little, as either may be near zero or below it.
    relative = experiment.kind is not Kind.MEAN
    view: dict[str, Any] = {"measure": experiment.measure, "relative": relative, "level": level}
    # Each contrast takes some integrals, so only those that are printed are found.
    contrasts = ["difference"] * (as_json or not relative) + ["lift"] * relative
    report = _report(experiment, result, base, contrasts, level)
    winner = result.names[pair[0]] if result.prob_best[pair[0]] >= level else None
    thin = experiment.thinnest_if_unsupported(pair[0], smaller_is_better)
    if winner and thin and not prior:
        winner, sentence = None, f"There is no clear winner yet: {thin} has too little data."
    else:
        leader = report["arms"][pair[0]]
        if pair[1] != base:
            leader = _changes(result, *pair, contrasts[-1:], level)
        change = leader[contrasts[-1]]
        sentence = verdict(result, pair, (change["low"], change["high"]), **view)
    report |= {"winner": winner, "verdict": sentence}
    if plot:
        from priorfit.report.distributions import experiment_figure
        from priorfit.report.figures import save_figure

        save_figure(experiment_figure(result, pair, **view), plot)
    if as_json:
        print_json(report)
    else:
        print(_arms_table(report), _changes_table(report), printable(sentence), sep="\n\n")


def _settle_kind(kind: Kind | None, **flags: str | None) -> Kind | None:
    given = [name for name, value in flags.items() if value]
    if len(given) > 1:
        raise InputError(f"--{given[0]} and --{given[1]} cannot be used together.")
    implied = (Kind.EVENTS if given == ["exposure"] else Kind.RATE) if given else kind
    if kind and kind is not implied:
        raise InputError(f"--{given[0]} cannot be used with --kind {kind}.")
    return implied


def _find_baseline(names: list[str], baseline: str | None) -> int:
    if baseline is not None:
        return names.index(check_choice(baseline, "--baseline", names))
    return next((place for place, name in enumerate(names) if name.casefold() == "control"), 0)


def _report(
    experiment: Experiment, result: Comparison, base: int, contrasts: list[str], level: float
) -> dict[str, Any]:
    if isinstance(posteriors := result.arms, StudentT):
        means, (low, high) = posteriors.loc, posteriors.interval(level)
    else:
        means = posteriors.mean()
        low, high = zip(*(arm._bell().interval(level) for arm in posteriors), strict=True)
    data_keys, arms = DATA_KEYS[experiment.kind], []
    for index, name in enumerate(result.names):
        totals = experiment.sums[index], experiment.sizes[index]
        arms.append(
            {
                "arm": name,
                **{
                    key: int(value) if value % 1 == 0 else value
                    for key, value in zip(data_keys, totals, strict=True)
                },
                "estimate": means[index],
                "low": low[index],
                "high": high[index],
                "prob_best": result.prob_best[index],
                "expected_loss": result.expected_loss[index],
                **(_changes(result, index, base, contrasts, level) if index != base else {}),
            }
        )
    return {
        "kind": str(experiment.kind),
        "level": level,
        "smaller_is_better": result.smaller_is_better,
        "rows_left_out": experiment.rows_left_out,
        "baseline": result.names[base],
        "arms": arms,
    }


def _changes(
    result: Comparison, arm: int, base: int, contrasts: list[str], level: float
) -> dict[str, Any]:
    changes = {}
    for name in contrasts:
        contrast = getattr(result, name)(arm, base)
        points = contrast.quantile([0.5, (1 - level) / 2, (1 + level) / 2])
        changes[name] = dict(zip(("median", "low", "high"), points.tolist(), strict=True))
    beats = contrast.prob_below(0) if result.smaller_is_better else contrast.prob_above(0)
    return {"prob_beats_baseline": beats} | changes


def _arms_table(report: dict[str, Any]) -> str:
    of_means = report["kind"] == Kind.MEAN
    keys = DATA_KEYS[report["kind"]][of_means:]
    header = ["arm", *keys, "mean" if of_means else "rate", f"{report['level'] * 100:g}% interval"]
    rows = [
        [
            arm["arm"],
            *(f"{arm[key]:,.15g}" for key in keys),
            format_number(arm["estimate"], _digits(arm)),
            " to ".join(format_number(arm[end], _digits(arm)) for end in ("low", "high")),
            format_chance(arm["prob_best"]),
            format_number(arm["expected_loss"], 2),
        ]
        for arm in report["arms"]
    ]
    return format_table([*header, "chance best", "expected loss"], rows)


def _digits(arm: dict[str, Any]) -> int:
    """Enough to tell the ends of the interval apart."""
    width, size = arm["high"] - arm["low"], abs(arm["estimate"])
    return next((digits for digits in range(4, 15) if width > size * 10.0 ** (2 - digits)), 15)


def _changes_table(report: dict[str, Any]) -> str:
    name = "difference" if report["kind"] == Kind.MEAN else "lift"

    def signed(amount: float) -> str:
        return "+" * (amount > 0) + format_change(amount, name == "lift")

    rows = [
        [
            arm["arm"],
            signed(arm[name]["median"]),
            f"{signed(arm[name]['low'])} to {signed(arm[name]['high'])}",
            format_chance(arm["prob_beats_baseline"]),
        ]
        for arm in report["arms"]
        if name in arm
    ]
    interval = f"{report['level'] * 100:g}% interval"
    return format_table([f"against {report['baseline']}", name, interval, "chance better"], rows)
