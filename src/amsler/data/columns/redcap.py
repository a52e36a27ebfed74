"""A REDCap export, in which a record's forms are on separate rows, as one row for each examination."""

import re
from dataclasses import replace

import pandas as pd

from amsler.config import ReadOptions
from amsler.data.columns import column_kinds as kinds
from amsler.findings import count
from amsler.io.tables import Table
from amsler.names import key, words

# As lower-case words, in exports of raw data and of labels
_OWN_COLUMN = re.compile(r"(?:redcap )?(repeat instrument|repeat instance|event name)")


def own_columns(table: Table) -> dict[str, str]:
    """By what each holds, the columns that lay out an export's rows. Empty for any other table."""
    candidates = (column for column in table.columns if re.search("repeat|event", column, re.IGNORECASE))
    return {match[1]: column for column in candidates if (match := _OWN_COLUMN.fullmatch(words(column)))}


def is_bookkeeping(table: Table, column: str) -> bool:
    """REDCap's own columns, such as whether each form is complete."""
    name = words(column)
    if name.startswith("redcap ") or _OWN_COLUMN.fullmatch(name) or column.startswith("Complete?"):
        return True
    is_status = name.endswith(" complete") and set(map(key, set(table.columns[column]))) <= {"", "0", "1", "2"}
    return is_status and bool(own_columns(table) or table.find("record_id"))


def record_column(table: Table) -> str | None:
    """REDCap puts the record's id first, whatever it is called, but the user may have moved it."""
    if not own_columns(table):
        return None
    filled = [column for column, cells in table.columns.items() if all(cells)]
    named = (column for column in filled if re.fullmatch("|".join(kinds.PATIENT), words(column)))
    return next(named, next(iter(table.columns)))


def joined_forms(table: Table, record: str, options: ReadOptions, wanted: list[str]) -> Table:
    """Each repeat row, with what its record says once. `wanted` are the columns that must be kept."""
    cells = pd.DataFrame({name: table.text(name) for name in table.columns}).replace("", None)
    layout = own_columns(table)
    instrument, instance, event = (
        cells[layout[name]].fillna("").map(key) if name in layout else pd.Series("", cells.index)
        for name in ("repeat instrument", "repeat instance", "event name")
    )
    own = [name for name in cells if name not in (record, *layout.values())]
    examination = cells[record].fillna("") + "\n" + event

    # A form that no record has twice is joined on. Of those that do repeat, one gives the rows.
    repeats = (instance != "") & instance.groupby([examination, instrument]).transform("size").gt(1)
    forms = list(instrument[repeats].unique())
    main = max(forms, key=lambda form: _worth(cells.loc[instrument == form, own], wanted), default=None)
    is_main = (instrument == main) & (instance != "")
    is_other = instrument.isin(forms) & (instance != "") & ~is_main
    is_joined = ~is_main & ~is_other
    once = cells.loc[is_joined, own].groupby(examination).first()
    cells[own] = cells[own].fillna(once.reindex(examination).set_axis(cells.index))
    kept = is_main | (is_joined & ~examination.isin(examination[is_main]) & ~examination.where(is_joined).duplicated())
    labels = table.matching(options.label) if options.label else list(filter(kinds.is_label, own))
    kept &= ~_join_events(cells, own, cells[record], event, kept, labels)

    joined = int((~kept & ~is_other).sum())
    note = f"A REDCap export: {count(joined, 'row')} of other forms were joined to their record's examinations."
    others = {table.rows[row]: f"of the repeating form {instrument[row]!r}" for row in cells.index[is_other]}
    return replace(
        table,
        columns={name: column.fillna("").tolist() for name, column in cells[kept].items()},
        rows=[table.rows[row] for row in cells.index[kept]],
        skipped=table.skipped | others,
        notes=[*table.notes, note] if joined else table.notes,
    )


def _worth(form: pd.DataFrame, wanted: list[str]) -> tuple[int, int]:
    """The form to keep has the wanted columns, or else most numbers."""
    numbers = form.apply(lambda column: column.str.fullmatch(r"-?[\d.,]+").fillna(False).any())
    return int(form.filter(items=wanted).notna().any().sum()), int(numbers.sum())


def _join_events(
    cells: pd.DataFrame, own: list[str], record: pd.Series, event: pd.Series, kept: pd.Series, labels: list[str]
) -> pd.Series:
    """Copy what only the first event records, and an outcome that only one does, to a record's other events.

    No other value goes back in time. Returns the rows of events that held nothing more, and so are used up.
    """
    if event.nunique() < 2:
        return pd.Series(False, cells.index)
    recorded = cells.loc[kept, own].notna().groupby(event, sort=False).any()  # events by columns
    single = recorded.columns[recorded.sum() == 1]
    shared = [name for name in single if recorded[name].iloc[0] or name in labels]
    cells[shared] = cells[shared].fillna(cells[shared].groupby(record).transform("first"))
    measured = [name for name in own if name not in shared and not words(name).endswith(" complete")]
    spent = event.isin(recorded.index[~recorded[measured].any(axis=1)])
    return spent & record.isin(record[kept & ~spent])
