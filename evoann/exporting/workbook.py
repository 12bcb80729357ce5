"""The excel format: a small network as live formulas, beside empty rows for new samples."""

import io
from collections.abc import Mapping

import numpy as np
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from evoann.errors import EvoANNError
from evoann.families.sparse.formula import Notation, equations, formula, written
from evoann.model.ensemble import Model

ROWS = 500  # ready for samples; the last can be filled down for more
MAX_COLUMNS = 16_384  # of Excel
ADVICE = "Paste samples into the sheet Predict. Nothing here checks that they are like the training rows."
ROW = "\0"  # stands for a row's number in a formula


class _Spreadsheet(Notation):
    """Users' labels never enter a formula. They are text cells of the sheet Names, to which formulas refer."""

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
        "mean": "IF(COUNT({0}) = COLUMNS({0}), AVERAGE({0}), NA())",
        "sd": "IF(COUNT({0}) = COLUMNS({0}), STDEVP({0}), NA())",
    }

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.inputs = [model.schema.names.index(name) for name in model.inputs]
        self.categories = [i for i in self.inputs if model.schema.levels[i]]
        self.first_step = len(self.inputs) + model.outputs.count + (model.outputs.classes is not None)
        steps = [each.symbol for each in equations(Notation(model)) if each.output is None]
        self.columns = {symbol: self.first_step + at for at, symbol in enumerate(steps)}

    def symbol(self, name: str) -> str:
        return _cell(self.columns[name])

    def number(self, input: int, fill: float, floor: float) -> str:
        """Other text is an error, and so is the prediction."""
        cell = _cell(self.inputs.index(input))
        is_low = f'OR(LEFT(TRIM({cell}), 1) = "<", SUBSTITUTE(LOWER(TRIM({cell})), ".", "") = "nd")'
        other = f'IF(TRIM({cell}) = "", {written(fill)}, IF({is_low}, {written(floor)}, NA()))'
        return f"IF(ISNUMBER({cell}), {cell}, {other})"

    def points(self, first: int, last: int) -> str:
        return f"{_cell(self.inputs.index(first))}:{_cell(self.inputs.index(last))}"

    def point(self, input: int) -> str:
        """A gap in a spectrum is an error."""
        return "IF(ISNUMBER({0}), {0}, NA())".format(_cell(self.inputs.index(input)))

    def filtered(self, points: str, weights: np.ndarray) -> str:
        total = f"SUMPRODUCT({points}, {{{', '.join(map(written, weights))}}})"
        return f"IF(COUNT({points}) = {len(weights)}, {total}, NA())"

    def flag(self, input: int, level: int) -> str:
        text, levels = f"TRIM({_cell(self.inputs.index(input))})", self.model.schema.levels[input]
        if not levels:
            return f'IF({text} = "", 1, 0)'
        column = xl_col_to_name(1 + self.categories.index(input))
        known = f"Names!${column}${level + 2}" if level >= 0 else f"Names!${column}$2:${column}${len(levels) + 1}"
        if len({each.lower() for each in levels}) == len(levels):  # then case is no part of a level
            text, known = f"LOWER({text})", f"LOWER({known})"
        matches = f"SUMPRODUCT(1 * EXACT({text}, {known}))"
        return matches if level >= 0 else f"1 - {matches}"

    def softmax(self, scores: list[str], own: int) -> str:
        top = f"MAX({scores[0]}:{scores[-1]})"
        return f"EXP({scores[own]} - {top}) / SUMPRODUCT(EXP({scores[0]}:{scores[-1]} - {top}))"


def _cell(column: int) -> str:
    return f"{xl_col_to_name(column)}{ROW}"


def workbook(model: Model, heading: str, measured_in: Mapping[str, str]) -> bytes:
    notation = _Spreadsheet(model)
    file = io.BytesIO()
    if max(notation.columns.values()) >= MAX_COLUMNS:
        raise EvoANNError(
            f"A sheet has {MAX_COLUMNS:,} columns, too few for this spectrum. Export it as python or onnx."
        )
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(file, options) as book:
        _write_predictions(book, notation)
        about = book.add_worksheet("Formula")
        about.write_column(0, 0, [heading, ADVICE, "", *formula(model, measured_in).splitlines()])
        names = book.add_worksheet("Names")
        classes = model.outputs.classes
        if classes is not None:
            names.write_column(
                0, 0, ["classes", *(each if isinstance(each, int | float) else str(each) for each in classes.tolist())]
            )
        for column, input in enumerate(notation.categories, 1):
            names.write_column(0, column, [model.schema.names[input], *(model.schema.levels[input] or ())])
    return file.getvalue()


def _write_predictions(book: xlsxwriter.Workbook, notation: _Spreadsheet) -> None:
    """The inputs, then the results, then the steps between them."""
    model = notation.model
    sheet = book.add_worksheet("Predict")
    found = equations(notation)
    outputs, first = model.outputs, len(notation.inputs)
    results = {each.output: each.expression for each in found if each.output is not None}
    if outputs.classes is None:
        columns = [(outputs.column("prediction", name), results[i]) for i, name in enumerate(outputs.names)]
    else:
        chances = f"{_cell(first + 1)}:{_cell(first + outputs.count)}"
        results.setdefault(0, f"1 - {_cell(first + 2)}")
        columns = [("prediction", f"INDEX(Names!$A$2:$A${outputs.count + 1}, MATCH(MAX({chances}), {chances}, 0))")]
        columns += [(f"probability_{label}", results[i]) for i, label in enumerate(outputs.labels)]
    columns += [(each.symbol, each.expression) for each in found if each.output is None]
    looks = {"input": {"bg_color": "#FFF3D6"}, "result": {"bg_color": "#DBE9F4"}, "step": {"font_color": "#777777"}}
    for column, name in enumerate([*model.inputs, *(name for name, _ in columns)]):
        look = looks["input" if column < first else "result" if column < notation.first_step else "step"]
        sheet.write_string(0, column, name, book.add_format({"bold": True, "bottom": 1, **look}))
        sheet.set_column(column, column, min(max(len(name) + 2, 10), 30))
    sheet.freeze_panes(1, 0)
    is_empty = f"COUNTA({_cell(0)}:{_cell(first - 1)}) = 0"
    for column, (_, expression) in enumerate(columns, first):
        for row in range(1, ROWS + 1):
            sheet.write_formula(row, column, f'=IF({is_empty}, "", {expression})'.replace(ROW, str(row + 1)), None, "")
