"""Sharing one error rate among all rows of a study."""

ERROR_RATE = 0.05
# The part of ERROR_RATE that confirms headline rows, where there are also other rows.
HEADLINE_SHARE = 0.8


def confirmation_rates(headline_rows: int, other_rows: int) -> tuple[float, float]:
    """Return the error rates at which one headline row, and one other row, is confirmed.

    This is a weighted Bonferroni correction: the rates of all rows add up to ERROR_RATE.

    References
    ----------
    Dunn, O. J. (1961). Multiple comparisons among means. Journal of the American Statistical
    Association 56(293), 52-64.

    Examples
    --------
    >>> [round(rate, 4) for rate in confirmation_rates(headline_rows=4, other_rows=10)]
    [0.01, 0.001]
    """
    share = (HEADLINE_SHARE if other_rows else 1) if headline_rows else 0
    return ERROR_RATE * share / max(headline_rows, 1), ERROR_RATE * (1 - share) / max(other_rows, 1)
