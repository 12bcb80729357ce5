"""The excel format: a model's equations as live formulas, beside empty rows for new samples."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from evoann.errors import EvoANNError
from evoann.exporting.sheet_cells import GAP, NON_DETECT, CellReader, Names, warning
from evoann.families.formula import Notation, equations, formula, written
from evoann.model.derived import Operation, operands, spelled
from evoann.model.ensemble import Model
from evoann.prediction.domain import most_gaps

ROWS = 500  # ready for samples; the last can be filled down for more
MAX_COLUMNS = 16_384  # of Excel
ADVICE = "Paste samples under the yellow headings. Read the warning, and then the blue columns."
ROW = "\0"  # stands for a row's number in a formula
UNIT_ROW, LOWEST_ROW, HIGHEST_ROW, HEADING_ROW = 4, 5, 6, 7  # as a spreadsheet counts them; the notes come first
MIN_WIDTH, MAX_WIDTH, WARNING_WIDTH = 12, 30, 56  # of a column, in letters
SHOWN_DIGITS = 3  # of a probability, or of the target's deviation
COLOURS = {"input": "#FFF3D6", "result": "#DBE9F4", "warning": "#F9DEDC", "working": "#EEEEEE"}


class _Column(NamedTuple):
    heading: str
    role: str  # one of COLOURS
    formula: str = ""
    decimals: int | None = None  # that are shown


class _Spreadsheet(Notation):
    """Its columns are the id, the inputs, the results, the warning, the inputs as read, the steps and the checks."""

    functions: Mapping[str, str] = {
        "linear": "{}",
        "tanh": "TANH({})",
        "softplus": "MAX({0}, 0) + LN(1 + EXP(-ABS({0})))",
        "gauss": "EXP(-MIN(POWER({}, 2), 700))",
        "square": "POWER({}, 2)",
        "asinh": "ASINH({})",
        "sinh": "SINH({})",
        "exp": "EXP(MIN({}, 700))",
        "hold": "MAX(-{1}, MIN({1}, {0}))",
        "max": "MAX({0}, {1})",
        "min": "MIN({0}, {1})",
    }

    def __init__(self, model: Model, reader: CellReader) -> None:
        super().__init__(model)
        self.reader = reader
        pretreatment = model.members[0].coding.pretreatment
        self.spectrum = pretreatment.spectrum if pretreatment else None
        inputs = np.flatnonzero(model.support_).tolist()
        self.typed = _numbered(inputs, 1)
        self.first_result = 1 + len(inputs)
        self.warning = self.first_result + model.outputs.count + (model.outputs.classes is not None)
        # A pretreatment takes its points as they were typed.
        one_by_one = [input for input in inputs if not (self.spectrum and self.spectrum.holds(input))]
        self.read = _numbered(one_by_one, self.warning + 1)
        steps = [each.symbol for each in equations(Notation(model)) if each.output is None]
        self.steps = _numbered(steps, self.warning + 1 + len(self.read))
        self.factors: list[str] = []

    def call(self, function: str, *arguments: str) -> str:
        over_points = {"mean": "AVERAGE", "sd": "STDEVP"}
        if function in over_points:
            return self._without_gaps(arguments[0], f"{over_points[function]}({arguments[0]})")
        return super().call(function, *arguments)

    def symbol(self, name: str) -> str:
        return _cell(self.steps[name])

    def number(self, input: int, fill: float, floor: float) -> str:
        read = self._as_read(input)
        other = f"IF({read} = {NON_DETECT}, {written(floor)}, {read})"
        return f"IF({self._is_gap(input)}, {written(fill)}, {other})"

    def calculated(self, expression: Operation, low: float, high: float) -> str:
        """A cell that cannot be read is an error in the first test. The only error after that is a zero divisor."""
        lacking = (f"{self._is_gap(each)}, {self._as_read(each)} = {NON_DETECT}" for each in operands(expression))
        value = self.between(spelled(expression, self._as_read), low, high)
        return f"IF(OR({', '.join(lacking)}), {GAP}, IFERROR({value}, {GAP}))"

    def factor(self, value: str, low: float, high: float) -> str:
        """In a cell of its own, since a formula may have only 8,192 letters."""
        self.factors.append(self.between(value, low, high))
        return _cell(self.warning + len(self.read) + len(self.steps) + len(self.factors))

    def coefficient(self, value: float, tolerance: float) -> float:
        return value

    def points(self, first: int, last: int) -> str:
        return _range(self.typed[first], self.typed[last])

    def point(self, input: int) -> str:
        return self._without_gaps(self.points(input, input), _cell(self.typed[input]))

    def filtered(self, points: str, weights: np.ndarray) -> str:
        return self._without_gaps(points, f"SUMPRODUCT({points}, {{{', '.join(map(written, weights))}}})")

    def flag(self, input: int, level: int) -> str:
        read = self._as_read(input)
        if input in self.derived or self.model.schema.levels[input] is None:
            return f"IF({read} = 0, 1, 0)" if level == 0 else f"IF({self._is_gap(input)}, 1, 0)"
        return f"IF({read} = {level + 1}, 1, 0)" if level >= 0 else f"IF(ISNUMBER({read}), 0, 1)"

    def softmax(self, scores: list[str], own: int) -> str:
        top = f"MAX({scores[0]}:{scores[-1]})"
        return f"EXP({scores[own]} - {top}) / SUMPRODUCT(EXP({scores[0]}:{scores[-1]} - {top}))"

    def _as_read(self, input: int) -> str:
        return self.symbol(self.name(input)) if input in self.derived else _cell(self.read[input])

    def _is_gap(self, input: int) -> str:
        read = self._as_read(input)
        return f"{read} = {GAP}" if input in self.derived else self.reader.is_gap(input, read)

    def _without_gaps(self, points: str, value: str) -> str:
        """A gap in a spectrum is an error."""
        return f"IF({self.reader.count_known(points)} = COLUMNS({points}), {value}, NA())"


def workbook(model: Model, heading: list[str], measured_in: Mapping[str, str], training: np.ndarray | None) -> bytes:
    """`heading` has two lines at most. Without `training` rows, it has no ranges."""
    names = Names()
    notation = _Spreadsheet(model, CellReader(model.schema, names))
    ranges = _ranges(model, training)
    most_blanks = len(notation.read) / 2 if training is None else most_gaps(training[:, list(notation.read)])
    columns = _columns(notation, names, ranges, most_blanks)
    if len(columns) > MAX_COLUMNS:
        raise EvoANNError(
            f"A sheet has {MAX_COLUMNS:,} columns, too few for this spectrum. Export it as python or onnx."
        )
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Predict")
        _write_column(sheet, 0, [*heading, ADVICE])
        _write_table(book, sheet, notation, columns)
        _write_units_and_ranges(book, sheet, notation, measured_in, ranges)
        _write_column(book.add_worksheet("Formula"), 0, [*heading, "", *formula(model, measured_in).splitlines()])
        lists = book.add_worksheet("Names")
        for column, cells in enumerate(names.columns):
            _write_column(lists, column, cells)
    return file.getvalue()


def _ranges(model: Model, training: np.ndarray | None) -> dict[int, tuple[float, float]]:
    if training is None:
        return {}
    numeric = np.flatnonzero(model.support_ & ~model.schema.categorical).tolist()
    known = {input: training[np.isfinite(training[:, input]), input] for input in numeric}
    return {input: (values.min(), values.max()) for input, values in known.items() if len(values)}


def _columns(
    notation: _Spreadsheet, names: Names, ranges: dict[int, tuple[float, float]], most_blanks: float
) -> list[_Column]:
    inputs, reader, found = notation.model.schema.names, notation.reader, equations(notation)
    workings = [
        _Column(f"{inputs[input]}, as read", "working", reader.read(input, _cell(notation.typed[input])))
        for input in notation.read
    ]
    workings += [_Column(each.symbol, "working", each.expression) for each in found if each.output is None]
    workings += [_Column(f"factor {number}", "working", each) for number, each in enumerate(notation.factors, 1)]
    checks = _checks(notation, ranges)
    first = notation.warning + 1 + len(workings)
    last = first + len(checks) - 1
    return [
        _Column("id", "input"),
        *(_Column(inputs[input], "input") for input in notation.typed),
        *_results(notation, names, {each.output: each.expression for each in found if each.output is not None}),
        _Column(
            "warning", "warning", warning(_range(first, last), _range(first, last, f"${HEADING_ROW}"), most_blanks)
        ),
        *workings,
        *checks,
    ]


def _results(notation: _Spreadsheet, names: Names, results: dict[int, str]) -> list[_Column]:
    outputs, first = notation.model.outputs, notation.first_result
    if outputs.classes is None:
        decimals = np.maximum(SHOWN_DIGITS - np.ceil(np.log10([scale or 1 for scale in outputs.scale])), 0)
        return [
            _Column(outputs.column("prediction", name), "result", results[i], int(decimals[i]))
            for i, name in enumerate(outputs.names)
        ]
    classes = names.add("classes", outputs.classes.tolist())
    chances = _range(first + 1, first + outputs.count)
    results = {0: f"1 - {_cell(first + 2)}"} | results  # of two classes, only the second has an equation
    return [
        _Column("prediction", "result", f"INDEX({classes}, MATCH(MAX({chances}), {chances}, 0))"),
        *(
            _Column(f"probability_{label}", "result", results[i], SHOWN_DIGITS)
            for i, label in enumerate(outputs.labels)
        ),
    ]


def _checks(notation: _Spreadsheet, ranges: dict[int, tuple[float, float]]) -> list[_Column]:
    """Their headings begin the warnings."""
    reader, typed, spectrum = notation.reader, notation.typed, notation.spectrum
    low, high = f"${LOWEST_ROW}", f"${HIGHEST_ROW}"
    checks = []
    for input, column in notation.read.items():
        limits = (_cell(typed[input], low), _cell(typed[input], high)) if input in ranges else None
        check = reader.check(input, _cell(column), limits)
        checks.append(_Column(f"Check {notation.model.schema.names[input]}", "working", check))
    if spectrum:
        ends = typed[spectrum.start], typed[spectrum.stop - 1]
        limits = (_range(*ends, low), _range(*ends, high)) if ranges else None
        checks.append(_Column("Check the spectrum", "working", reader.check_spectrum(_range(*ends), limits)))
    return checks


def _write_table(book: xlsxwriter.Workbook, sheet: Any, notation: _Spreadsheet, columns: list[_Column]) -> None:
    # Text stays as it is typed there, where 01 would otherwise become 1, and 1-2 a date.
    levels = notation.model.schema.levels
    texts = {0, *(column for input, column in notation.typed.items() if levels[input] is not None)}
    as_text = book.add_format({"num_format": "@"})
    is_empty = f"COUNTA({_range(0, notation.first_result - 1)}) = 0"
    for at, column in enumerate(columns):
        side = "left" if at in texts or column.role == "warning" else "right"
        heading = {"bold": True, "bottom": 1, "bg_color": COLOURS[column.role], "align": side}
        sheet.write_string(HEADING_ROW - 1, at, column.heading, book.add_format(heading))
        look = book.add_format(_look(column))
        width = WARNING_WIDTH if column.role == "warning" else np.clip(len(column.heading) + 2, MIN_WIDTH, MAX_WIDTH)
        folded = {"level": 1, "hidden": True} if column.role == "working" else {}
        sheet.set_column(at, at, width, as_text if at in texts else None, folded)
        for row in range(HEADING_ROW, HEADING_ROW + ROWS) if column.formula else ():
            text = f'=IF({is_empty}, "", {column.formula})'.replace(ROW, str(row + 1))
            sheet.write_formula(row, at, text, look, "")
    sheet.freeze_panes(HEADING_ROW, 0)
    sheet.fit_to_pages(1, 0)


def _look(column: _Column) -> dict[str, Any]:
    if column.role == "warning":
        return {"font_color": "#B3261E", "indent": 1}
    return {} if column.decimals is None else {"num_format": f"{0:.{column.decimals}f}"}


def _write_units_and_ranges(
    book: xlsxwriter.Workbook,
    sheet: Any,
    notation: _Spreadsheet,
    measured_in: Mapping[str, str],
    ranges: dict[int, tuple[float, float]],
) -> None:
    schema, outputs = notation.model.schema, notation.model.outputs
    faint = book.add_format({"font_color": "#666666", "align": "right"})
    as_date = book.add_format({"font_color": "#666666", "num_format": "yyyy-mm-dd"})
    for row, label in ((UNIT_ROW, "unit"), (LOWEST_ROW, "trained from"), (HIGHEST_ROW, "trained up to")):
        sheet.write_string(row - 1, 0, label, faint)
    columns = {schema.names[input]: column for input, column in notation.typed.items()}
    for name, column in (columns | _numbered(outputs.names, notation.first_result)).items():
        sheet.write_string(UNIT_ROW - 1, column, measured_in.get(name, ""), faint)
    for input, limits in ranges.items():
        look = as_date if schema.names[input] in schema.dates else faint
        sheet.write_column(LOWEST_ROW - 1, notation.typed[input], limits, look)


def _write_column(sheet: Any, column: int, cells: Sequence[Any]) -> None:
    """Text is never taken for a formula or a link."""
    for row, cell in enumerate(cells):
        if isinstance(cell, int | float):
            sheet.write(row, column, cell)
        else:
            sheet.write_string(row, column, str(cell))


def _numbered(items: Sequence[Any], first: int) -> dict[Any, int]:
    return {item: column for column, item in enumerate(items, first)}


def _cell(column: int, row: str = ROW) -> str:
    return f"{xl_col_to_name(column)}{row}"


def _range(first: int, last: int, row: str = ROW) -> str:
    return f"{_cell(first, row)}:{_cell(last, row)}"
