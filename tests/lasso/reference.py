"""An independent check of optimality from the rows, and awkward problems to try it on."""

import numpy as np
from scipy import sparse

from priorfit.regression.lasso import batches, routes, wide

ROUTES = ("sums", "small", "dense", "sparse", "newton", "dense descent", "sparse descent")
ROUTES += ("sparse newton",)


def force_route(monkeypatch, route, X):
    """Send every fit down one route, whatever its shape. Returns X in the form for that route."""
    monkeypatch.setattr(routes, "_gram_pays", lambda *_: route == "sums")
    monkeypatch.setattr(routes, "FEW_CELLS", 0)
    monkeypatch.setattr(wide, "_is_small", lambda _: route == "small")
    if route == "dense descent":
        monkeypatch.setattr(batches, "NEWTON_ROWS", 0)
    if route == "sparse newton":
        monkeypatch.setattr(batches, "NEWTON_FIRST", object)
    if "descent" in route or "newton" in route:
        monkeypatch.setattr(batches, "_factor_pays_below", lambda *_: 0)
    return sparse.csc_array(X) if "sparse" in route else X


def independent_gaps(
    X,
    y,
    path,
    *,
    l1_ratio=1.0,
    penalty_factor=None,
    positive=False,
    fit_intercept=True,
    standardize=True,
    sample_weight=None,
):
    """The duality gap at each alpha over the objective at zero, in extended precision."""
    X = np.array(X.toarray() if sparse.issparse(X) else X, np.longdouble)
    y = np.array(y, np.longdouble)
    v = np.ones(len(y), np.longdouble) if sample_weight is None else np.longdouble(sample_weight)
    v = v / v.sum()
    if fit_intercept:
        X, y = X - X[v.argmax()], y - y[v.argmax()]
        X, y = X - v @ X, y - v @ y
    X, y = X * np.sqrt(v)[:, None], y * np.sqrt(v)
    norms = np.sqrt((X**2).sum(axis=0))
    scale = np.where(standardize & (norms > 0), norms, 1)
    factors = np.ones(len(scale)) if penalty_factor is None else np.asarray(penalty_factor)
    gaps = []
    for alpha, w in zip(path.alphas, path.coef.toarray(), strict=True):
        assert not positive or (w >= 0).all()
        l1, l2 = alpha * l1_ratio * factors * scale, alpha * (1 - l1_ratio) * factors * scale**2
        residual = y - X @ w
        pull = residual @ X - l2 * w
        squares = residual @ residual + l2 @ w**2
        # A free column needs a gradient of zero, which no float64 coefficient gives exactly.
        rounding = 1e-13 * norms * (np.sqrt(y @ y) + np.abs(w) @ norms)
        size = (pull if positive else np.abs(pull)) - rounding
        shrink = np.min(l1[size > l1] / size[size > l1], initial=1)
        dual = shrink * (residual @ y) - shrink**2 * squares / 2
        gaps.append((squares / 2 + l1 @ np.abs(w) - dual) / ((y @ y) / 2 or 1))
    return np.array(gaps, float)


def awkward_problem(seed):
    """X, y and options, with some of: ties, twins, constants, p > n, offsets and extreme units."""
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.choice([2, 3, 8, 20, 61]), rng.choice([1, 2, 7, 30, 130, 400])
    X = rng.normal(size=(n_rows, n_columns))
    match rng.integers(6):
        case 0:
            X = np.sign(X)
        case 1:
            X = 1.0 * (X > 1)
        case 2:
            X = X.cumsum(axis=1)
        case 3:
            X = X[:, :3] @ rng.normal(size=(min(3, n_columns), n_columns))
        case 4:
            X = X[:, :1] + 10.0 ** -rng.integers(1, 4) * X
    for _ in range(rng.choice([0, 1, n_columns])):
        first, second, third = rng.integers(n_columns, size=3)
        twins = X[:, second], -X[:, second], (X[:, second] + X[:, third]) / 2, 0.0, 0.1
        X[:, first] = twins[rng.integers(5)]
    y = X[:, :4].sum(axis=1) + rng.choice([0, 0.01, 1]) * rng.normal(size=n_rows)
    if rng.random() < 0.3:
        y = y.round()
    options = {
        "l1_ratio": rng.choice([1, 1, 1, 0.9, 0.3, 0]),
        "positive": bool(rng.random() < 0.2),
        "fit_intercept": bool(rng.random() < 0.8),
        "standardize": bool(rng.random() < 0.6),
    }
    if rng.random() < 0.3:
        options["penalty_factor"] = rng.choice([0, 0.1, 1, 5], n_columns, p=[0.05, 0.15, 0.6, 0.2])
    if rng.random() < 0.3:
        options["sample_weight"] = np.append(1, rng.choice([0, 0.01, 1, 30], n_rows - 1))
    if options["fit_intercept"] and rng.random() < 0.2:
        X = (X * 1024).round() / 1024 + 2.0 ** rng.integers(0, 36, n_columns)
    if rng.random() < 0.3:
        reach = 80 if options["standardize"] else 3
        X = X * 10.0 ** rng.integers(-reach, reach, n_columns)
        y = y * 10.0 ** rng.integers(-reach, reach)
    return np.array(X, order=rng.choice(["C", "F"])), y, options


def correlated_problem(n_rows, n_columns, *, noise=1.0, seed=0):
    """Columns that resemble their neighbours, in uneven units and off centre."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 1:] += 0.8 * X[:, :-1]
    y = X[:, :5] @ rng.normal(size=5) + 3 + noise * rng.normal(size=n_rows)
    return (X + 1) * rng.uniform(0.5, 2, n_columns), y
