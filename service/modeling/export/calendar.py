"""Days since 1970 by arithmetic, as the targets share no function for dates."""

from service.modeling.design.expression import Expression, Name
from service.modeling.export.steps import Floor, StepList, apply, between, only_if

MONTH_LENGTHS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
DAYS_BEFORE_1970 = 719_162
"""From 1 January of the year 1."""


def day_number(digits: Name, steps: StepList, hint: str) -> Name:
    """From a date's eight digits, such as 20240131. Missing for a day that the calendar does not have."""

    def whole(dividend: Expression, divisor: int) -> Name:
        return steps.add(Floor(steps.add(apply("/", dividend, divisor), hint).column), hint)

    def leap_days_to(year: Expression) -> Name:
        """In the years from 1 to this one."""
        return steps.add(apply("+", apply("-", whole(year, 4), whole(year, 100)), whole(year, 400)), f"{hint} leaps")

    year, year_and_month = whole(digits, 10_000), whole(digits, 100)
    month = steps.add(apply("-", year_and_month, apply("*", year, 100)), f"{hint} month")
    day = steps.add(apply("-", digits, apply("*", year_and_month, 100)), f"{hint} day")
    past_years = apply("-", between(year, 1, 9999), 1)
    leap_day = apply("-", leap_days_to(year), leap_days_to(past_years))

    months = [float(number) for number in range(1, 13)]
    starts = [float(sum(MONTH_LENGTHS[:count])) for count in range(12)]
    usual_start = steps.look_up(month, zip(months, starts, strict=True), hint)
    usual_length = steps.look_up(month, zip(months, map(float, MONTH_LENGTHS), strict=True), hint)
    start = steps.add(apply("+", usual_start, apply("if", apply(">", month, 2), leap_day, 0)), hint)
    length = steps.add(apply("+", usual_length, apply("if", apply("==", month, 2), leap_day, 0)), hint)

    new_year = steps.add(apply("+", apply("*", past_years, 365), leap_days_to(past_years)), hint)
    days = apply("-", apply("+", apply("+", new_year, start), day), DAYS_BEFORE_1970 + 1)
    return steps.add(only_if(apply("and", apply(">=", day, 1), apply("<=", day, length)), days), f"{hint} days")
