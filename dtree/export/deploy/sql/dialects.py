"""The table of each engine's differences."""

import datetime as dt
import math
import sys
from typing import Any, Literal

from dtree.export.deploy.sql import sqlite
from dtree.export.deploy.sql.syntax import Dialect

DialectName = Literal[
    "sqlite", "duckdb", "postgres", "mysql", "spark", "bigquery", "snowflake", "sqlserver"
]

# The offset keeps a planner from copying the fields to where they are used.
_SUBQUERY = "(SELECT {body}\nFROM (SELECT {fields}\nLIMIT 1 OFFSET 0) AS {record})"
_BACKSLASHES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\0": "\\u0000"}


def _labels(datetime: str, time: str = "TIME") -> dict[type, str]:
    types = {dt.date: "DATE", dt.datetime: datetime, dt.time: time}
    return {kind: f"CAST('{{0}}' AS {name})" for kind, name in types.items()}


def _parsers(matches: str, number: str, naive: str, zoned: str = "") -> dict[str, Any]:
    """Return casts that fail on malformed text, and that skip placeholders such as "?"."""
    digits, number_like = (matches.format("{0}", end) for end in ("[0-9]", "([0-9]|[Ii][Nn][Ff])"))
    types = {"naive": naive, "zoned": zoned}
    return {
        "parsed_number": f"CASE WHEN {number_like} THEN CAST({{0}} AS {number}) END",
        "parsed_times": {
            kind: f"CASE WHEN {digits} THEN CAST({{0}} AS {name}) END"
            for kind, name in types.items()
            if name
        },
    }


def _ascii_lower(name: str) -> bytes:
    return name.encode().lower()


SQLITE = Dialect(
    name="SQLite",
    name_quotes=("`", "`"),  # in double quotes, a name that the table lacks would become a string
    folded=_ascii_lower,
    spliced=r"\x00",
    character="char({0})",
    booleans=("0", "1"),  # TRUE would mean a column of that name
    finite=sqlite.exact_real,
    infinity="{0}9e999",
    compares_decimals=False,
    number="CAST({0} AS REAL)",
    misread=(
        "{0} <> CAST({0} AS NUMERIC)",
        sqlite.error("dtree needs numbers or NULL in a number column, not text"),
        sqlite.NUMBER_OR_NULL,
    ),
    parsed_number=sqlite.NUMBER_OR_NULL,
    shortened="WHEN typeof({0}) = 'text' AND CAST({0} AS REAL) = CAST('{1}' AS REAL) THEN {2}",
    text="CAST({0} AS TEXT) COLLATE BINARY",
    microseconds=sqlite.MICROSECONDS,
    with_nanoseconds=sqlite.WITH_NANOSECONDS,
    parsed_times={"naive": "trim({0})", "zoned": "trim({0})"},
    greatest="max",
    least="min",
    let=_SUBQUERY,
    names_parsed_text=True,
    max_nesting=8,  # the parser's stack holds 100, a CASE takes 6, and the caller needs some
    max_columns=2000,
    max_bytes=10**9,
)

# Before version 2, epoch_us rounds a TIMESTAMP_NS toward 1970, and a wide DECIMAL is rounded twice
# on its way to DOUBLE. The planner drops the tests of types and versions.
_DUCKDB_WHOLE = "(epoch_ns({0}) - nanosecond({0}) % 1000) // 1000"
_DUCKDB_INSTANT = (
    f"CASE WHEN typeof({{0}}) LIKE '%NS' THEN {_DUCKDB_WHOLE} + nanosecond({{0}}) % 1000 / 1e3"
    " ELSE epoch_us({0}) END"
)
_DUCKDB_OLD_DECIMAL = "version() < 'v2' AND typeof({0}) ^@ 'DEC'"
DUCKDB = Dialect(
    name="DuckDB",
    folded=_ascii_lower,
    spliced=r"\x00",
    blob="from_hex('{0}')",
    infinity="'{0}inf'::DOUBLE",
    float32="{0}::FLOAT",
    integer_limit=2**127,
    temporal_labels=_labels("TIMESTAMP"),
    interval="INTERVAL '{0} seconds'",
    number="{0}::DOUBLE",
    misread=(
        _DUCKDB_OLD_DECIMAL + " AND {0}::DOUBLE <> {0}::TEXT::DOUBLE",
        "error('dtree needs DuckDB 2 for a DECIMAL this wide, or the column as x::TEXT::DOUBLE')",
        f"CASE WHEN {_DUCKDB_OLD_DECIMAL} THEN {{0}}::TEXT::DOUBLE ELSE {{0}}::DOUBLE END",
    ),
    # Its CSV reader takes "yes" for a boolean and "09:30" for a time, whose text then differs.
    unreadable={
        "text": "typeof({0}) ~ '(BOOL|DOUBLE|FLOAT|DEC|DATE|TIME).*' AND {0}::TEXT NOT IN ({1})"
    },
    failure="WHEN {0} THEN error('dtree needs a category of text as VARCHAR, not another type')",
    is_nan="isnan({0})",
    text="{0}::TEXT COLLATE C",  # an enum would reject the categories that it lacks
    microseconds=dict.fromkeys(("naive", "zoned", "time", "duration"), "epoch_us({0})")
    | {  # Version 1.3 takes an offset only after seconds.
        "zoned text": "CASE WHEN regexp_matches({0}::TEXT, '^[^#]*[0-9]') THEN epoch_us("
        r"regexp_replace({0}::TEXT, '([T ]..:..)([-+Z])', '\1:00\2')::TIMESTAMPTZ) END"
    },
    with_nanoseconds=dict.fromkeys(("naive", "zoned", "time"), _DUCKDB_INSTANT),
    **_parsers("regexp_matches({0}::TEXT, '^[^#]*{1}')", "DOUBLE", "TIMESTAMP"),
    quotient="({0} // 1000)",
    # A subquery would become a join, which reorders the rows.
    let="list_transform([{{{fields}}}],\nlambda {record}: {body})[1]",
    let_field="{name}: {value}",
    let_reference="{record}.{name}",
)

POSTGRES = Dialect(
    name="PostgreSQL",
    folded=lambda name: name.encode()[:63].decode(errors="ignore"),
    spliced=r"\\",  # whose meaning depends on standard_conforming_strings
    holds_nul=False,
    blob="decode('{0}', 'hex')",
    finite="{0!r}::float8".format,
    infinity="'{0}inf'::float8",
    float32="{0}::real",
    integer_limit=math.inf,
    temporal_labels=_labels("TIMESTAMP"),
    interval="INTERVAL '{0} seconds'",
    number="{0}::float8",
    is_nan="{0} = 'NaN'",
    boolean="{0}::integer",
    text='{0}::text COLLATE "C"',
    padded_text='CASE WHEN {0} IS NOT NULL THEN concat({0}) END COLLATE "C"',
    microseconds=dict.fromkeys(("naive", "zoned", "time"), "(EXTRACT(EPOCH FROM {0}) * 1000000)")
    # EPOCH gives an interval's year 365.25 days. The drivers that fill a data frame give it 365.
    | {"duration": "((EXTRACT(EPOCH FROM {0}) - EXTRACT(YEAR FROM {0}) * 21600) * 1000000)"},
    **_parsers("{0}::text ~ '^[^#]*{1}'", "float8", "timestamp", "timestamptz"),
    let=_SUBQUERY,
    max_depth=math.inf,
    max_columns=1664,
    max_bytes=2**30 - 1,
)

_MYSQL_IS_NUMBER = "{0} REGEXP '^[[:space:]]*[-+]?[.]?[0-9][0-9.]*([eE][-+]?[0-9]+)?[[:space:]]*$'"
_MYSQL_IS_TEXT = "CHARSET({0}) <> 'binary'"
# Its casts ignore or reject an offset. A TIMESTAMP column shows none, and is read as usual.
_MYSQL_OFFSET = "(Z|[-+][0-9:]+) *$"
_MYSQL_HHMM = (
    f"CAST(RPAD(REPLACE(REPLACE(TRIM(REGEXP_SUBSTR({{0}}, '{_MYSQL_OFFSET}')), ':', ''), 'Z', ''),"
    " 5, '0') AS SIGNED)"
)
_MYSQL_ZONED_TEXT = (
    f"CASE WHEN {{0}} REGEXP ':.*{_MYSQL_OFFSET}' THEN TIMESTAMPDIFF(MICROSECOND, '1970-01-01',"
    f" REGEXP_REPLACE({{0}}, '{_MYSQL_OFFSET}', ''))"
    f" - ({_MYSQL_HHMM} DIV 100 * 60 + {_MYSQL_HHMM} % 100) * 60000000"
    " WHEN {0} REGEXP '^[^#]*[0-9]' THEN UNIX_TIMESTAMP({0}) * 1000000 END"
)
# It has no `let`, because MariaDB's derived tables cannot see the outer row.
MYSQL = Dialect(
    name="MySQL",
    name_quotes=("`", "`"),
    bad_names=r"^\Z|[\x00\U00010000-\U0010ffff]",
    unicode_string="CONVERT({0} USING utf8mb4)",
    spliced=r"[\\\x00]",  # a backslash's meaning depends on sql_mode
    character="CHAR({0} USING ascii)",
    concatenation=("CONCAT(", ", "),
    float32="CAST({0} AS FLOAT)",
    integer_limit=10**65,
    temporal_labels=_labels("DATETIME(6)", "TIME(6)"),
    # Casts never fail: other text is 0, and an ENUM is its index unless CONCAT makes it text.
    parsed_number=(
        f"CASE WHEN NOT {_MYSQL_IS_TEXT} THEN CAST({{0}} AS DOUBLE)"
        f" WHEN {_MYSQL_IS_NUMBER} THEN CAST(CONCAT({{0}}) AS DOUBLE) END"
    ),
    unreadable={
        "number": f"{_MYSQL_IS_TEXT} AND NOT ({_MYSQL_IS_NUMBER}"
        " AND {0} + 0 = CONCAT({0}) + 0)",
        "number text": f"{{0}} REGEXP '^[^#]*([0-9]|[Ii][Nn][Ff])' AND NOT {_MYSQL_IS_NUMBER}",
        "zoned": f"{_MYSQL_IS_TEXT} AND {{0}} IS NOT NULL",
    },
    # An overflow is the one error that an expression can raise, and its message quotes this text.
    failure=(
        "WHEN EXP(LENGTH('dtree needs a numeric or TIMESTAMP column, not text or an ENUM')"
        " * 1000 * ({0})) < 0 THEN NULL"
    ),
    # The default collations ignore case, accents and trailing spaces.
    text="CAST(CONVERT({0} USING utf8mb4) AS BINARY)",
    microseconds={
        "naive": "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {0})",
        "zoned": "(UNIX_TIMESTAMP({0}) * 1000000)",
        "zoned text": _MYSQL_ZONED_TEXT,
        "time": "(((HOUR({0}) * 60 + MINUTE({0})) * 60 + SECOND({0})) * 1000000"
        " + MICROSECOND({0}))",
    },
    parsed_times={"naive": "CASE WHEN {0} REGEXP '^[^#]*[0-9]' THEN CAST({0} AS DATETIME(6)) END"},
    quotient="({0} DIV 1000)",
    max_depth=400,  # the server's stack sets it
    max_bytes=2**24,  # MariaDB's default max_allowed_packet
)

_SPARK_SECONDS = "CAST({0} AS DECIMAL(25, 6))"
SPARK = Dialect(
    name="Spark",
    name_quotes=("`", "`"),
    bad_names=r"^\Z|\x00|\$\{",
    escapes=_BACKSLASHES,
    spliced=r"\$(?=\{)",  # Spark substitutes ${variables}, even inside quotes
    finite="{0!r}D".format,
    infinity="CAST('{0}inf' AS DOUBLE)",
    float32="CAST({0} AS FLOAT)",
    integer_limit=10**38,
    temporal_labels={dt.date: "DATE '{0}'", dt.datetime: "TIMESTAMP_NTZ '{0}'"},
    interval="INTERVAL '{0}' SECOND",
    is_nan="isnan({0})",
    without_nan="nanvl({0}, NULL)",
    text="CAST({0} AS STRING)",
    microseconds={
        "naive": "({} * 1000000)".format(
            _SPARK_SECONDS.format("CAST({0} AS TIMESTAMP_NTZ) - TIMESTAMP_NTZ '1970-01-01'")
        ),
        "zoned": "unix_micros({0})",
        # A cast takes an offset only after seconds.
        "zoned text": (
            "unix_micros(CASE WHEN {0} RLIKE '^[^#]*[0-9]' "
            "THEN COALESCE(TRY_CAST({0} AS TIMESTAMP),"
            " CAST(regexp_replace({0}, '([T ]..:..)([-+Z])', '$1:00$2') AS TIMESTAMP)) END)"
        ),
        "duration": "({} * 1000000)".format(
            _SPARK_SECONDS.format("CAST({0} AS INTERVAL DAY TO SECOND)")
        ),
    },
    **_parsers("{0} RLIKE '^[^#]*{1}'", "DOUBLE", "TIMESTAMP_NTZ"),
    quotient="({0} DIV 1000)",
    let="transform(array(struct({fields})),\n{record} -> {body})[0]",
    let_reference="{record}.{name}",
    max_depth=200,  # the JVM's stack sets it
)

BIGQUERY = Dialect(
    name="BigQuery",
    name_quotes=("`", "`"),
    bad_names=r"^\Z|[\x00.]",  # a dot would reach into a table or a struct
    name_escapes=_BACKSLASHES | {"`": "\\`"},
    escapes=_BACKSLASHES,
    blob="FROM_HEX('{0}')",
    infinity="CAST('{0}inf' AS FLOAT64)",
    temporal_labels=_labels("DATETIME"),
    number="CAST({0} AS FLOAT64)",
    is_nan="IS_NAN({0})",
    without_nan="IF(IS_NAN({0}), NULL, {0})",
    boolean="CAST({0} AS INT64)",
    text="CAST({0} AS STRING)",
    microseconds={
        "naive": "DATETIME_DIFF(CAST({0} AS DATETIME), DATETIME '1970-01-01', MICROSECOND)",
        "zoned": "UNIX_MICROS({0})",
        "time": "TIME_DIFF({0}, TIME '00:00:00', MICROSECOND)",
    },
    **_parsers(
        "REGEXP_CONTAINS(CAST({0} AS STRING), '^[^#]*{1}')", "FLOAT64", "DATETIME", "TIMESTAMP"
    ),
    remainder="MOD({0}, 1000)",
    quotient="DIV({0}, 1000)",
    let="(SELECT {body}\nFROM (SELECT {fields}) AS {record})",
    max_bytes=2**20,
)

_SNOWFLAKE_SINCE_1970 = "DATEDIFF(microsecond, '1970-01-01'::TIMESTAMP_NTZ, {0}::TIMESTAMP_NTZ)"
_SNOWFLAKE_INSTANT = (
    f"({_SNOWFLAKE_SINCE_1970}::DOUBLE"
    " + (DATE_PART(nanosecond, {0}::TIMESTAMP_NTZ) % 1000)::DOUBLE / 1000)"
)
_SNOWFLAKE_UTC = "CONVERT_TIMEZONE('UTC', {0})"
# It has no `let`, because Snowflake takes few kinds of correlated subquery.
SNOWFLAKE = Dialect(
    name="Snowflake",
    folded=str,
    escapes={"\\": "\\\\", "'": "''", "\0": "\\0"},
    finite="'{0!r}'::DOUBLE".format,  # a bare number would be a NUMBER first
    infinity="'{0}inf'::DOUBLE",
    compares_decimals=False,
    integer_limit=10**38,
    temporal_labels=_labels("TIMESTAMP_NTZ"),
    number="{0}::DOUBLE",
    is_nan="{0} = 'NaN'",
    boolean="{0}::INTEGER",
    text="{0}::VARCHAR",
    microseconds={
        "naive": _SNOWFLAKE_SINCE_1970,
        "zoned": _SNOWFLAKE_SINCE_1970.format(_SNOWFLAKE_UTC),
        "time": "DATEDIFF(microsecond, '00:00:00'::TIME, {0})",
    },
    with_nanoseconds={
        "naive": _SNOWFLAKE_INSTANT,
        "zoned": _SNOWFLAKE_INSTANT.format(_SNOWFLAKE_UTC),
    },
    **_parsers(
        "REGEXP_LIKE({0}::VARCHAR, '[^#]*{1}.*')", "DOUBLE", "TIMESTAMP_NTZ", "TIMESTAMP_TZ"
    ),
    max_bytes=2**24,  # Snowflake states no limit, but advises 1 MB
)

_SQL_SERVER_SINCE_1970 = (
    "DATEDIFF_BIG(microsecond, CAST('1970-01-01' AS DATETIME2), CAST({0} AS DATETIME2))"
)
# A cast takes blank text for 0, or for the first day of 1900.
_SQL_SERVER_PARSE = "CASE WHEN CAST({{0}} AS NVARCHAR(MAX)) <> '' THEN TRY_CAST({{0}} AS {0}) END"
# Text that starts with a year must convert or fail, since it takes few spellings of an offset.
_SQL_SERVER_PARSE_DATE = _SQL_SERVER_PARSE.replace(
    "CASE",
    "CASE WHEN TRY_CAST(LEFT(LTRIM(CAST({{0}} AS NVARCHAR(MAX))), 4) AS INT) > 0"
    " THEN CAST({{0}} AS {0})",
)
SQL_SERVER = Dialect(
    name="SQL Server",
    name_quotes=("[", "]"),
    string="N'{0}'",
    spliced=r"\\(?=[\r\n])",  # which would continue the line
    character="CHAR({0})",
    concatenation=("CONCAT(", ", "),
    holds_nul=False,
    blob="0x{0}",
    booleans=("0", "1"),
    tiniest=sys.float_info.min,
    float32="CAST({0} AS REAL)",
    compares_decimals=False,
    integer_limit=10**38,
    temporal_labels=_labels("DATETIME2"),
    number="CAST({0} AS DOUBLE PRECISION)",
    parsed_number=_SQL_SERVER_PARSE.format("DOUBLE PRECISION"),
    # The default collation ignores case, and every collation ignores trailing spaces.
    text="REPLACE(CAST({0} AS NVARCHAR(MAX)) COLLATE Latin1_General_BIN2, N' ', N' |')",
    space=" |",
    microseconds={
        "naive": _SQL_SERVER_SINCE_1970,
        "zoned": _SQL_SERVER_SINCE_1970.format("{0} AT TIME ZONE 'UTC'"),
        "time": "DATEDIFF_BIG(microsecond, CAST('00:00:00' AS TIME), {0})",
    },
    parsed_times={
        "naive": _SQL_SERVER_PARSE_DATE.format("DATETIME2"),
        "zoned": _SQL_SERVER_PARSE_DATE.format("DATETIMEOFFSET"),
    },
    greatest=None,  # it came in 2022
    let="(SELECT {body}\nFROM (SELECT {fields}) AS {record})",
    max_nesting=7,  # of 10; reading a column and the caller may need the rest
    max_columns=4096,
    max_bytes=65_536 * 4096 // 2,  # so many network packets, of UTF-16
)

DIALECTS: dict[DialectName, Dialect] = {
    "sqlite": SQLITE,
    "duckdb": DUCKDB,
    "postgres": POSTGRES,
    "mysql": MYSQL,
    "spark": SPARK,
    "bigquery": BIGQUERY,
    "snowflake": SNOWFLAKE,
    "sqlserver": SQL_SERVER,
}
