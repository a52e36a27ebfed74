"""Reshapes a REDCap export, in which a record's forms are on separate rows, into one row for each examination.

In REDCap's terms, a record is a patient, an event is a visit, and an instrument is a form. A repeating form has
numbered instances.
"""

import re
from dataclasses import replace

import pandas as pd

from amsler.config import ReadOptions
from amsler.data.columns import column_kinds as kinds
from amsler.findings import count
from amsler.io.tables import Table
from amsler.names import key, words

# The columns that lay out an export's rows, as lower-case words, in exports of raw data and of labels
_LAYOUT_COLUMN = re.compile(r"(?:redcap )?(repeat instrument|repeat instance|event name)")
_FORM_STATUSES = {"0", "1", "2"}  # incomplete, unverified and complete


def is_bookkeeping(table: Table, column: str) -> bool:
    """Whether REDCap itself added the column, as it does to say whether each form is complete."""
    name = words(column)
    if name.startswith("redcap ") or _LAYOUT_COLUMN.fullmatch(name) or column.startswith("Complete?"):
        return True
    is_status = name.endswith(" complete") and kinds.distinct_values(table.columns[column]) <= _FORM_STATUSES
    return is_status and bool(_layout_columns(table) or table.find("record_id"))


def record_column(table: Table) -> str | None:
    """The column of the record's id, or None if the table is not a REDCap export with events or repeating forms."""
    if not _layout_columns(table):
        return None
    # REDCap puts the id first, whatever it is called, but the user may have moved it.
    for column, cells in table.columns.items():
        if all(cells) and kinds.is_named(kinds.PATIENT, column):
            return column
    return next(iter(table.columns))


def join_forms(table: Table, record: str, options: ReadOptions, wanted: list[str]) -> Table:
    """Return a row for each instance of the main repeating form, filled in from the forms that occur only once.

    An examination without that form keeps one row. Other repeating forms are skipped. `record` is the column of the
    record's id, and `wanted` are the columns that must be kept.
    """
    cells = pd.DataFrame({name: table.text(name) for name in table.columns}).replace("", None)
    layout = _layout_columns(table)
    form = _layout_values(cells, layout.get("repeat instrument"))
    is_instance = _layout_values(cells, layout.get("repeat instance")) != ""
    event = _layout_values(cells, layout.get("event name"))
    examination = cells[record].fillna("") + "\n" + event
    fields = [name for name in cells if name not in (record, *layout.values())]

    # A form that no examination has twice is joined on. Of those that do repeat, one gives the rows.
    occurs_twice = form.groupby([examination, form]).transform("size") > 1
    repeating_forms = list(form[is_instance & occurs_twice].unique())
    main_form = max(repeating_forms, key=lambda name: _priority(cells.loc[form == name, fields], wanted), default=None)
    is_main = is_instance & (form == main_form)
    is_skipped = is_instance & form.isin(repeating_forms) & ~is_main
    is_single = ~is_main & ~is_skipped

    single_values = cells.loc[is_single, fields].groupby(examination).first()
    cells[fields] = cells[fields].fillna(single_values.reindex(examination).set_axis(cells.index))
    has_main_form = examination.isin(examination[is_main])
    is_first_single = is_single & ~examination.where(is_single).duplicated()
    is_kept = is_main | (is_first_single & ~has_main_form)

    if event.nunique() > 1:
        labels = table.matching(options.label) if options.label else [name for name in fields if kinds.is_label(name)]
        is_kept &= ~_join_events(cells, fields, cells[record], event, is_kept, labels)

    notes = list(table.notes)
    if n_joined := int((~is_kept & ~is_skipped).sum()):
        joined = count(n_joined, "row")
        notes.append(f"A REDCap export: {joined} of other forms were joined to their record's examinations.")
    skipped = {table.rows[row]: f"of the repeating form {form[row]!r}" for row in cells.index[is_skipped]}
    return replace(
        table,
        columns={name: column.fillna("").tolist() for name, column in cells[is_kept].items()},
        rows=[table.rows[row] for row in cells.index[is_kept]],
        skipped=table.skipped | skipped,
        notes=notes,
    )


def _layout_columns(table: Table) -> dict[str, str]:
    """Map 'repeat instrument', 'repeat instance' and 'event name' to their columns, where the table has them."""
    layout = {}
    for column in table.columns:
        is_candidate = re.search("repeat|event", column, re.IGNORECASE)  # quicker than `words`, in a wide table
        if is_candidate and (match := _LAYOUT_COLUMN.fullmatch(words(column))):
            layout[match[1]] = column
    return layout


def _layout_values(cells: pd.DataFrame, column: str | None) -> pd.Series:
    """A layout column's values in one spelling. All are '' if the export lacks the column."""
    if column is None:
        return pd.Series("", cells.index)
    return cells[column].fillna("").map(key)


def _priority(form: pd.DataFrame, wanted: list[str]) -> tuple[int, int]:
    """Rank a form's rows by how many wanted columns they fill, and then by how many columns of numbers."""
    is_wanted_filled = form.filter(items=wanted).notna().any()
    has_numbers = form.apply(lambda column: column.str.fullmatch(r"-?[\d.,]+").fillna(False).any())
    return int(is_wanted_filled.sum()), int(has_numbers.sum())


def _join_events(
    cells: pd.DataFrame, fields: list[str], record: pd.Series, event: pd.Series, is_kept: pd.Series, labels: list[str]
) -> pd.Series:
    """Copy what only the first event records, and an outcome that only one event does, to a record's other events.

    No other value goes back in time. Changes `cells` in place, and returns a mask of the rows that are redundant
    because their event held nothing more.
    """
    is_recorded = cells.loc[is_kept, fields].notna().groupby(event, sort=False).any()  # (events, fields)
    recorded_once = is_recorded.columns[is_recorded.sum() == 1]
    shared = [name for name in recorded_once if is_recorded[name].iloc[0] or name in labels]
    cells[shared] = cells[shared].fillna(cells[shared].groupby(record).transform("first"))

    measured = [name for name in fields if name not in shared and not words(name).endswith(" complete")]
    empty_events = is_recorded.index[~is_recorded[measured].any(axis=1)]
    is_empty = event.isin(empty_events)
    has_other_rows = record.isin(record[is_kept & ~is_empty])
    return is_empty & has_other_rows
