"""A conversion keeps every value, or names the first one that it would change."""

import random
from datetime import UTC, date, datetime, time
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pytest

from taskmaster.connectors.casting import cast_exact
from taskmaster.model.errors import Permanent

US, MONEY = pa.timestamp("us"), pa.decimal128(6, 2)


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        ("+12", pa.int8(), 12),
        ("12.0", pa.int64(), 12),
        ("1e3", pa.int64(), 1000),
        ("1.500", MONEY, Decimal("1.5")),
        (0.1, MONEY, Decimal("0.1")),
        (0.1, pa.float32(), pa.scalar(0.1, pa.float32()).as_py()),
        ("0.10000000000000001", pa.float64(), 0.1),
        ("-Infinity", pa.float64(), float("-inf")),
        (2**60, pa.float64(), 2**60),
        (Decimal("1E-10"), pa.string(), "0.0000000001"),
        ("TRUE", pa.bool_(), True),
        (True, pa.int16(), 1),
        ("2024-01-02 00:00:00", pa.date32(), date(2024, 1, 2)),
        ("2024-01-02T03:04:05.1234560", US, datetime(2024, 1, 2, 3, 4, 5, 123456)),
        ("2024-01-02 03:00+02:00", pa.timestamp("us", "UTC"), datetime(2024, 1, 2, 1, tzinfo=UTC)),
        ("03:04:05.5", pa.time64("us"), time(3, 4, 5, 500_000)),
        (date(2024, 1, 2), US, datetime(2024, 1, 2)),
    ],
)
def test_a_value_that_fits_is_converted(value, kind, expected):
    result = cast_exact(pa.array([None, value]), kind, "c")
    assert (result.type, result.to_pylist()) == (kind, [None, expected])


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        ("0x10", pa.int64()),
        ("", pa.int64()),
        (128, pa.int8()),
        (1.5, pa.int64()),
        (float("nan"), pa.int64()),
        (2**53 + 1, pa.float64()),
        ("9007199254740993", pa.float64()),
        ("0.12345678901234567891", pa.float64()),
        (Decimal("0.10000000000000001"), pa.float64()),
        ("1e400", pa.float64()),
        ("1e-400", pa.float64()),
        (1e300, pa.float32()),
        ("1.005", MONEY),
        ("10000", MONEY),
        (str(2**128 + 5), pa.decimal128(38, 0)),
        ("NaN", MONEY),
        (2, pa.bool_()),
        (1, US),
        (b"\xff", pa.string()),
        (datetime(2024, 1, 1, 1), pa.date32()),
        (datetime(2024, 1, 1, 1), pa.time64("us")),
        (datetime(9999, 1, 1), pa.timestamp("ns")),
        (datetime(2024, 1, 1), pa.timestamp("us", "UTC")),
        ("9999-12-31 00:00:00", pa.timestamp("ns")),
        ("2024-01-01 00:00:00Z", US),
        ("2024-01-01 00:00:00.1234567", US),
    ],
)
def test_a_value_that_would_change_is_refused(value, kind):
    with pytest.raises(Permanent, match="Column 'c': the value"):
        cast_exact(pa.array([None, value]), kind, "c")


def test_the_error_names_the_first_misfit():
    with pytest.raises(Permanent, match="'bad' does not fit int32"):
        cast_exact(pa.array(["1"] * 77 + ["bad", "2", "worse"]), pa.int32(), "c")


def test_whole_and_decimal_numbers_convert_exactly_when_they_fit():
    rng = random.Random(5)
    for _ in range(1500):
        value = Decimal(f"{rng.randrange(-(10 ** rng.randint(1, 38)) + 1, 10)}E-{rng.choice([0, 1, 20])}")
        precision = rng.randint(1, 38)
        scale = rng.randint(0, precision)
        units = Fraction(value) * 10**scale
        kind, fits = pa.decimal128(precision, scale), units.denominator == 1 and abs(units) < 10**precision
        if rng.random() < 0.3:
            kind, fits = pa.int64(), Fraction(value).denominator == 1 and value >= -(2**63)
        source = pa.array([rng.choice([value, f"{value:f}"])])
        if fits:
            assert cast_exact(source, kind, "c").to_pylist() == [value]
        else:
            with pytest.raises(Permanent):
                cast_exact(source, kind, "c")
