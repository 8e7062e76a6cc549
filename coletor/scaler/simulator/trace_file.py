"""Read a user's trace: a table with `arrival` and `service` columns, in seconds."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from coletor.errors import UsageError
from coletor.scaler.simulator.traces import Trace
from coletor.seeds.tables import Expected, Table, text_table
from coletor.seeds.text import UnreadableFile, as_text
from coletor.seeds.workbooks import is_workbook, workbook_tables

MAX_REQUESTS = 5_000_000
# Arrivals from here on are Unix times (the year 2001), not seconds since the trace began.
UNIX_TIME = 1e9

_COLUMNS = ("arrival", "service")
_HEADING = re.compile(
    r"(arrival|service)s?(?:[\W_]*time)?(?:[\W_]+(?:in\W)?(?:s|secs?|seconds))?\W*", re.IGNORECASE
)
_LOOKS_NUMERIC = re.compile(r"[-+]?[.,]?\d[\d.,\s]*(?:[eE][-+]?\d+)?")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = {
    mark: re.compile(
        rf"\+?(?:\d*|[1-9]\d{{0,2}}(?:[{group}\s]\d{{3}})+)(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, group in ((".", ","), (",", "."))
}
_EXPECTED = Expected(
    is_heading=lambda cell: bool(_HEADING.fullmatch(cell)),
    is_value=lambda cell: bool(_LOOKS_NUMERIC.fullmatch(cell)),
)

_Cells = list[tuple[int, str, str]]  # line, arrival, service


def read_trace(path: Path) -> Trace:
    try:
        with path.open("rb") as file:
            if is_workbook(file):
                cells, usual_mark = _workbook_cells(path, workbook_tables(file, _EXPECTED)), "."
            else:
                table = text_table(as_text(file), _EXPECTED)
                cells, usual_mark = _cells(path, table), "" if table.delimiter == ";" else "."
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from None
    except UnreadableFile as error:
        raise UsageError(f"{path} {error}") from None
    if not cells:
        raise UsageError(f"{path} holds no request: it needs rows of arrival,service in seconds")
    mark = _decimal_mark(path, cells, usual_mark)
    requests = [
        (
            _seconds(path, line, "arrival", arrival, mark),
            _seconds(path, line, "service", time, mark),
        )
        for line, arrival, time in cells
    ]
    requests.sort(key=lambda request: request[0])
    start = requests[0][0] if requests[0][0] >= UNIX_TIME else 0.0
    return Trace(path.name, [at - start for at, _ in requests], [time for _, time in requests])


def _workbook_cells(path: Path, sheets: Iterable[Table]) -> _Cells:
    """The first sheet that names both columns."""
    for sheet in sheets:
        if sorted(filter(None, _names(sheet))) == list(_COLUMNS):
            return _cells(path, sheet)
    raise UsageError(f'{path} has no sheet with columns named "arrival" and "service"')


def _names(table: Table) -> list[str]:
    matches = map(_HEADING.fullmatch, table.header or ())
    return [match[1].lower() if match else "" for match in matches]


def _cells(path: Path, table: Table) -> _Cells:
    names = _names(table) if table.header else list(_COLUMNS)
    for column in _COLUMNS:
        if names.count(column) != 1:
            found = ", ".join(table.header or ())[:200]
            raise UsageError(
                f'{path} needs one column named "{column}", in seconds; it has {found}'
            )
    arrival, service = map(names.index, _COLUMNS)
    cells: _Cells = []
    for row in table.rows:
        if any(row.cells[len(names) :]) or len(row.cells) <= max(arrival, service):
            raise UsageError(
                f"{path}, line {row.number}: expected {len(names)} columns with arrival and "
                f'service, but found "{(table.delimiter or " ").join(row.cells)[:60]}"'
            )
        if len(cells) == MAX_REQUESTS:
            raise UsageError(f"{path} has more than {MAX_REQUESTS:,} requests; split it")
        cells.append((row.number, row.cells[arrival], row.cells[service]))
    return cells


def _decimal_mark(path: Path, cells: _Cells, usual_mark: str) -> str:
    """The mark of the first number that can be read only one way. It holds for the whole file."""
    doubt = None
    for line, *values in cells:
        for value in values:
            if _EITHER_WAY.fullmatch(value):
                if not usual_mark or usual_mark not in value:
                    doubt = doubt or (line, value)
            elif len(marks := [m for m, form in _NUMBER.items() if form.fullmatch(value)]) == 1:
                return marks[0]
    if doubt:
        raise UsageError(
            f'{path}, line {doubt[0]}: "{doubt[1]}" may have decimals or thousands; '
            "save the file with commas between columns, decimal points, and no thousands marks"
        )
    return "."


def _seconds(path: Path, line: int, column: str, value: str, mark: str) -> float:
    seconds = math.nan
    if _NUMBER[mark].fullmatch(value):
        with suppress(ValueError):
            seconds = float(re.sub(rf"[^\deE+\-{mark}]", "", value).replace(mark, "."))
    if math.isfinite(seconds):
        return seconds
    other_mark = value and _NUMBER["," if mark == "." else "."].fullmatch(value)
    problem = (
        f'does not use the decimal mark of the rest of the file, "{mark}"'
        if other_mark and not _NUMBER[mark].fullmatch(value)
        else "is not a number of seconds, 0 or more"
    )
    raise UsageError(f'{path}, line {line}: {column} "{value[:40]}" {problem}')
