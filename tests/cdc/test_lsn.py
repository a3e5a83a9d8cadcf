import subprocess
import sys

import pytest

from taskmaster.connectors.cdc.lsn import check_lsn, read_mark
from taskmaster.model.errors import Permanent


@pytest.mark.parametrize(
    ("typed", "usual"),
    [
        (" 0/015359d8 ", "0/15359D8"),
        ("1A/0@0123abcd.3.16384.89abcdef", "1A/0@0123abcd.3.16384.89abcdef"),
        ("0X0001f0af00001b180016", "0x0001F0AF00001B180016"),
        ("0001F0AF00001B180016", "0x0001F0AF00001B180016"),
        ("0001f0af:00001b18:0016", "0x0001F0AF00001B180016"),
        ("0xFFFFFFFFFFFFFFFFFFFF@0123abcd", "0xFFFFFFFFFFFFFFFFFFFF@0123abcd"),
    ],
)
def test_spellings_of_an_lsn(typed, usual):
    assert check_lsn(typed) == usual


@pytest.mark.parametrize("typed", ["", "12345", "0/", "0/123456789", "0x01", "0/1'; --", "0/1@0123abcd"])
def test_what_is_no_lsn_is_refused_with_examples(typed):
    with pytest.raises(ValueError, match="0/15359D8"):
        check_lsn(typed)


def test_the_mark_of_one_database_is_refused_for_the_other():
    with pytest.raises(Permanent, match="is a PostgreSQL LSN, and the source is SQL Server"):
        read_mark("0/1", "SQL Server")


def test_checking_an_lsn_loads_no_arrow():
    code = "import sys, taskmaster.connectors.cdc.lsn; sys.exit('pyarrow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
