"""Worksheets, survey files, R data, Parquet and Arrow; and the tables that linmod writes."""

from datetime import date, datetime, timedelta
from unittest.mock import Mock

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx
from support import REFERENCE, cases

import linmod
from linmod import LinmodError, LinmodWarning, lm
from linmod.data.files import file_source
from linmod.data.writing import atomic_output, write_table

FILES = REFERENCE / "files"
CARS = linmod.dataset("mtcars")


@pytest.mark.parametrize("name", ["survey.sav", "survey.dta", "survey.rds", "labelled.rds"])
def test_survey_gives_rs_fit(name):
    fit = lm("income ~ age + trust + scale + town", FILES / name)
    expected = cases("files")[0]["coefficients"]
    assert fit.nobs == 28 and list(fit.coefficients) == list(expected) and fit.coefficients == approx(expected)
    assert linmod.read(FILES / name)["day"][0] == date(2024, 1, 4)


@pytest.mark.parametrize("name", ["survey.sav", "survey.dta", "labelled.rds"])
def test_labels(name):
    assert linmod.read(FILES / name, labels=False)["trust"][:5].to_list() == [3, 1, 2, None, 1]
    assert linmod.read(FILES / name, na="medium")["trust"].dtype == pl.Enum(["low", "high"])
    assert file_source(FILES / name).variable_labels == {"trust": "Trust in others"}
    with pytest.raises(LinmodError, match="labels=False"):
        lm("income ~ I(trust + 1)", FILES / name)


def test_sas_transport():
    assert linmod.read(FILES / "survey.xpt")["income"].to_list() == approx(linmod.read(FILES / "survey.rds")["income"])


def test_r_types_and_choice_of_frame():
    with pytest.raises(LinmodError, match="survey, kinds"):
        linmod.read(FILES / "two.RData")
    with pytest.warns(LinmodWarning, match="'items' is an R list"):
        kinds = linmod.read(FILES / "two.RData", sheet="kinds").drop("items")
    assert kinds.rows() == [
        ("first", True, "é", datetime(2024, 3, 1, 12, 30), timedelta(hours=2), "b"),
        ("second", None, None, None, None, "a"),
    ]
    with pytest.raises(LinmodError, match="no data frame"):
        linmod.read(FILES / "vector.rds")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_worksheet_with_notes_and_mixed_cells(tmp_path):
    rows = [
        [1 / 3, "a", date(2024, 1, 2), True],
        [1.25e-12, "None", date(2024, 1, 3), False],
        ["#DIV/0!", " a ", None, True],
        [],
        [" 2.5", "b", "2024-01-05", False],
    ]
    cells = [[], ["Report"], [], ["x ", "g", "day", "ok"], *rows, [], ["Source: made up"]]
    path = workbook(tmp_path / "a.xlsx", data=[[None, *row] for row in cells], other=[["k"], [1], [2], ["oops"], [4]])
    assert linmod.read(path).to_dict(as_series=False) == {
        "x": [1 / 3, 1.25e-12, None, 2.5],
        "g": ["a", "None", "a", "b"],
        "day": [date(2024, 1, 2), date(2024, 1, 3), None, date(2024, 1, 5)],
        "ok": [True, False, True, False],
    }
    assert_frame_equal(linmod.read(path, sheet=2, skip=3), linmod.read(path))
    with pytest.raises(LinmodError, match="'oops' in row 3"):
        lm("k ~ 1", file_source(path, sheet="other"))
    with pytest.raises(LinmodError, match="Did you mean 'other'"):
        linmod.read(path, sheet="othr")


def test_a_number_beside_a_typed_decimal_comma_is_not_a_thousand(tmp_path):
    path = workbook(tmp_path / "a.xlsx", data=[["y"], [1.234], ["2,5"], [3]])
    assert linmod.read(path, decimal=",")["y"].to_list() == [1.234, 2.5, 3]
    with pytest.raises(LinmodError, match="'2,5' in row 2"):
        lm("y ~ 1", path)


def test_a_typed_thousand_beside_typed_decimal_commas_is_doubtful(tmp_path):
    path = workbook(tmp_path / "a.xlsx", data=[["y", "n"], ["2,5", "1.500"], ["3,25", 12], ["4,5", 7]])
    with pytest.raises(LinmodError, match=r"'1\.500' in row 1.*decimal="):
        lm("y ~ n", path)


def test_subtotals_and_a_sheet_of_notes(tmp_path):
    rows = [["a", 1 / 3, 10], ["b", 2.5, 31], [None, 1 / 3 + 2.5, 41], ["c", 4, 5], ["d", 1, 2], [None, 5, 7]]
    path = workbook(tmp_path / "a.xlsx", about=[["Exported"], ["in May"]], data=[["g", "x", "n"], *rows])
    with pytest.warns(LinmodWarning, match="rows 3, 6 .* left out"), pytest.warns(LinmodWarning, match="'about'"):
        assert linmod.read(path).rows() == [tuple(row) for row in rows if row[0]]


@pytest.mark.parametrize("cells", [[5, 6], ["1,5", "2,5"], ["$5", "$6"], [date(2024, 1, 1), date(2024, 1, 2)]])
def test_a_short_first_sheet_of_values_is_no_note(tmp_path, cells):
    path = workbook(tmp_path / "a.xlsx", first=[["y"], *zip(cells)], second=[["u", "v"], [1, 2]])
    assert linmod.read(path).shape == (2, 1)


WRITERS = {"a.parquet": CARS.write_parquet, "a.feather": CARS.write_ipc, "a.arrows": CARS.write_ipc_stream}


@pytest.mark.parametrize("name", WRITERS)
def test_columnar(tmp_path, name):
    (tmp_path / "[x]").mkdir()
    with (path := tmp_path / "[x]" / name).open("wb") as file:
        WRITERS[name](file)
    assert_frame_equal(linmod.read(path), CARS)
    assert linmod.read(path, na={"cyl": 8})["cyl"].null_count() == 14


@pytest.mark.parametrize("name", ["survey.sav", "survey.dta", "survey.rds", "two.RData", "a.xlsx", "a.parquet"])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.8])
def test_truncated_files_are_refused(tmp_path, name, share):
    path = tmp_path / name
    write_table(CARS, path) if name.startswith("a.") else path.write_bytes((FILES / name).read_bytes())
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(LinmodError, match="cut short"):
        linmod.read(path)


@pytest.mark.parametrize(
    ("name", "call"), [("survey.sav", "pyreadstat.read_sav"), ("survey.rds", "rdata.parser.parse_data")]
)
def test_a_broken_installation_is_not_blamed_on_the_file(monkeypatch, name, call):
    monkeypatch.setattr(call, Mock(side_effect=ImportError))
    with pytest.raises(ImportError):
        linmod.read(FILES / name)


def test_a_library_that_breaks_on_damage_is_reworded(monkeypatch, tmp_path):
    path = tmp_path / "a.sav"
    path.write_bytes((FILES / "survey.sav").read_bytes().replace(b"=income", b"=\0ncome"))
    with pytest.raises(LinmodError, match="damaged"):
        linmod.read(path)
    monkeypatch.setattr("fastexcel.read_excel", Mock(side_effect=type("PanicException", (BaseException,), {})))
    with pytest.raises(LinmodError, match="damaged"):
        linmod.read(workbook(tmp_path / "a.xlsx", data=[["x"], [1]]))


def test_a_workbook_named_csv_is_refused(tmp_path):
    with pytest.raises(LinmodError, match=r"an Excel workbook.*\.xlsx"):
        linmod.read(workbook(tmp_path / "a.csv", data=[["x"], [1]]))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_written_tables_read_back(tmp_path, suffix):
    write_table(CARS.lazy(), tmp_path / f"a.{suffix}")
    assert_frame_equal(linmod.read(tmp_path / f"a.{suffix}"), CARS)


def test_text_stays_text_in_spreadsheets(tmp_path):
    table = pl.DataFrame({"=name": ["=1+1", "@SUM(A1)", "-5", "http://a.example"], "n": [-1, 2, 3, 10**17 + 1]})
    write_table(table, tmp_path / "a.xlsx")
    write_table(table, tmp_path / "a.csv")
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(text, "s") for text in ["=name", *table["=name"]]]
    assert sheet["B5"].value == str(10**17 + 1)
    assert (tmp_path / "a.csv").read_text().splitlines()[:4] == ["'=name,n", "'=1+1,-1", "'@SUM(A1),2", "-5,3"]


def test_output_is_whole_or_absent_and_spares_inputs(tmp_path):
    (path := tmp_path / "a.csv").write_text("old")
    (link := tmp_path / "link.csv").symlink_to(path)
    with pytest.raises(ZeroDivisionError), atomic_output(path) as scratch:
        scratch.write_text("half")
        raise ZeroDivisionError
    for target, message in [(link, "is an input"), (tmp_path / "no/a.csv", "no folder"), (tmp_path / "a.x", "format")]:
        with pytest.raises(LinmodError, match=message):
            write_table(CARS, target, inputs=[path])
    assert path.read_text() == "old" and sorted(tmp_path.iterdir()) == [path, link]
