"""Warnings: what only the user can judge."""

from service.schema import Schema


class Notice(Schema):
    code: str
    column: str | None = None
    detail: str


def dropped_notices(n_dropped: int, n_rows: int) -> list[Notice]:
    if n_dropped < 0.05 * (n_dropped + n_rows):
        return []
    detail = (
        f"{n_dropped} of {n_dropped + n_rows} rows were dropped for missing values, which can bias the result. "
        'A model trained with `missing: "multiple"` keeps those that have an outcome.'
    )
    return [Notice(code="rows_dropped", detail=detail)]
