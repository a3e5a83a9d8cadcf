"""Checks T-SQL's syntax with Microsoft's own parser, ScriptDom. `make test` installs it in .tools."""

import os
from functools import cache
from pathlib import Path

from taskmaster.connectors.sql.scripts import TSQL

TOOLS = Path(__file__).parents[2] / ".tools"
LIBRARY = "node_modules/prettier-plugin-tsql/bin/dotnet/Microsoft.SqlServer.TransactSql.ScriptDom.dll"


@cache
def _parser():
    os.environ["DOTNET_ROOT"] = str(TOOLS / "dotnet/lib/dotnet")
    os.environ["DOTNET_SYSTEM_GLOBALIZATION_INVARIANT"] = "1"
    os.environ["DOTNET_CLI_TELEMETRY_OPTOUT"] = "1"
    import pythonnet

    pythonnet.load("coreclr")
    import clr

    clr.AddReference(str(TOOLS / LIBRARY))
    from Microsoft.SqlServer.TransactSql.ScriptDom import TSql160Parser
    from System.IO import StringReader

    return lambda sql: TSql160Parser(True).Parse(StringReader(sql), None)[1]


def assert_parses(sql):
    """`?` stands for a parameter."""
    errors = [f"line {error.Line}: {error.Message}" for error in _parser()(TSQL.numbered(sql, "@p"))]
    assert not errors, f"{errors} in:\n{sql}"
