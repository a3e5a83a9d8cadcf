import pyarrow as pa
import pytest

from taskmaster.connectors.casting import cast_exact
from taskmaster.connectors.columns import Column
from taskmaster.connectors.cross.values import inner_type, sized
from taskmaster.model.errors import Permanent


def as_duckdb_gets_it(sql_type, text):
    column = Column("at", pa.string(), sql_type, scale=7)
    return cast_exact(pa.array([text]), inner_type(column), column.name).cast(pa.int64())[0].as_py()


def test_sql_servers_seventh_digit_survives_or_fails():
    assert as_duckdb_gets_it("time", "00:00:01.1234567") == 1_123_456_700
    assert as_duckdb_gets_it("datetime2", "1970-01-01T00:00:01.1234567") == 1_123_456_700
    assert as_duckdb_gets_it("datetimeoffset", "1970-01-01T02:00:01.1234567+02:00") == 1_123_456_700
    with pytest.raises(Permanent, match="Column 'at'"):
        as_duckdb_gets_it("datetime2", "9999-12-31T23:59:59.9999999")


def test_an_unsized_number_gets_the_digits_of_all_its_values():
    column = Column("n", pa.string(), "numeric")
    arrays = [pa.array(["-" + "9" * 20, None]), pa.array(["0.1200", "1e-07"]), pa.array([], pa.string())]
    assert sized(column, arrays) == pa.decimal128(27, 7)
    with pytest.raises(Permanent, match="Column 'n'"):
        sized(column, [*arrays, pa.array(["0." + "1" * 19])])
