"""Delimited text as people save it gives the same table as a clean file, or an error that names the cause."""

import bz2
import csv
import gzip
import io
import lzma
import pickle
import zipfile
from compression import zstd
from datetime import date, datetime
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from pytest import approx
from support import run_cli

import linmod
from linmod import LinmodError, LinmodWarning, lm
from linmod.data.files import file_source, open_table, read_file
from linmod.data.inputs import as_source
from linmod.data.readers import dialect, records
from linmod.data.readers import file as data_file
from linmod.data.readers.delimited import DelimitedTable
from linmod.data.readers.file import DataFile
from linmod.design.request import request_for
from linmod.design.selection import select
from linmod.design.strays import refuse_strays

CLEAN = pl.DataFrame(
    {
        "y": [1234.5, -20.25, 3.75, 4100.0, 5.5, 16.125],
        "x": [1, 2, 3, 5, 8, 13],
        "g": ["Zürich", "None", "Zürich", "a b", "None", "a b"],
    }
)
TEXT = CLEAN.write_csv()
HEADER, BODY = TEXT.split("\n", 1)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(records, "BLOCK_BYTES", 300)


def parsed(content, **options):
    return read_file(DataFile("data.csv", held=content if isinstance(content, bytes) else content.encode()), **options)


def column(*cells, sep=",", **options):
    rows = "".join(f'{i}{sep}"{cell}"\n' for i, cell in enumerate(cells))
    return parsed(f"i{sep}v\n{rows}", **options)["v"].to_list()


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("data.csv", content)
    return buffer.getvalue()


SAME = {
    "semicolons and decimal commas": CLEAN.write_csv(separator=";", decimal_comma=True),
    "tabs": CLEAN.write_csv(separator="\t"),
    "bars": CLEAN.write_csv(separator="|"),
    "spaces": CLEAN.write_csv(separator=" "),
    "all quoted": CLEAN.write_csv(quote_style="always"),
    "quoted decimal commas": CLEAN.write_csv(decimal_comma=True),
    "spaces around quotes": CLEAN.write_csv(quote_style="always").replace(",", " , "),
    "spaces around values": TEXT.replace(",", " , "),
    "Windows line ends": TEXT.replace("\n", "\r\n"),
    "old Mac line ends": TEXT.replace("\n", "\r"),
    "mixed line ends": TEXT.replace("\n", "\r", 2),
    "UTF-16, big end first": b"\xfe\xff" + TEXT.encode("utf-16-be"),
    "no last line end": TEXT.rstrip(),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "UTF-16": TEXT.encode("utf-16"),
    "Windows-1252": TEXT.encode("cp1252"),
    "decomposed accent": TEXT.replace("ü", "u\u0308", 1),
    "declared separator": "sep=;\n" + CLEAN.write_csv(separator=";"),
    "title": "Sales, by town\n\n" + TEXT,
    "padded title": "Sales,,\n,,\n" + TEXT,
    "export details": "Exported:,2024-01-02\nRows:,6\n\n" + TEXT,
    "comments": "# made by a, b, c\n# today\n" + TEXT,
    "group names": "Result,Inputs,\n" + TEXT,
    "notes": TEXT + "\nFigures are provisional\nSource: one, two, three, four\n",
    "note without a gap": TEXT + "Figures are provisional,,",
    "code fence": f"```csv\n{TEXT}```\n",
    "empty rows": f"\n{HEADER}\n\n" + BODY.replace("\n", "\n,,\n  \n", 2) + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in TEXT.splitlines()),
    "separator after each row": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "gzip": gzip.compress(TEXT.encode()),
    "bzip2": bz2.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode()),
    "zip": zipped(TEXT),
    "zstd": zstd.compress(TEXT.encode()),
}


@pytest.mark.parametrize("name", SAME)
def test_same_as_the_clean_file(saved, name):
    path = saved(SAME[name])
    assert_frame_equal(linmod.read(path), CLEAN)
    assert lm("y ~ .", path).coefficients == approx(lm("y ~ .", CLEAN).coefficients)
    assert lm("y ~ x", path).fitted().to_list() == approx(lm("y ~ x", CLEAN).fitted().to_list())


@pytest.mark.parametrize("header", [",y,x,g", "y,x,g", "Unnamed: 0,y,x,g"])
def test_row_names_are_the_id(saved, header):
    path = saved(header + "\n" + "".join(f"r{i},{line}\n" for i, line in enumerate(BODY.splitlines())))
    fit = lm("y ~ .", path, subset="x > 1")
    assert fit.terms == ["x", "g"] and fit.left_out()["row"].to_list() == ["r0"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,200.50", "-$3", "($4.25)", "5-"], [1200.5, -3, -4.25, -5]),
        (["1.200,50 €", "−3 €"], [1200.5, -3]),
        (["1 200", "1'300", "12,34,567"], [1200, 1300, 1234567]),
        (["12%", "0.5 %", "0"], [12, 0.5, 0]),
        (["1,200", "35"], [1200, 35]),
        (["1", "NA", "N/A", "NaN", "null", "?", ".", "-", "#DIV/0!", "#N/A", "n/a", " "], [1] + [None] * 11),
        (["None", "NA", "", "?", "null", "-"], ["None", None, None, "?", "null", "-"]),
        (["TRUE", "false", "?"], [True, False, None]),
        (["F", "F"], ["F", "F"]),
        (
            ["2024-03-01", "2024/3/2", "3 Mar 2024", "March 4th, 2024", "05MAR24"],
            [date(2024, 3, d) for d in range(1, 6)],
        ),
        (["01/02/2024", "13/02/2024"], [date(2024, 2, 1), date(2024, 2, 13)]),
        (["01/02/99", "1/13/24"], [date(1999, 1, 2), date(2024, 1, 13)]),
        (["01.02.2024"], [date(2024, 2, 1)]),
        (["2024-03-01T12:00:00+02:00", "2024-03-01 1:30 PM"], [datetime(2024, 3, 1, 10), datetime(2024, 3, 1, 13, 30)]),
        (["2024-03-01 12:00:00.25"], [datetime(2024, 3, 1, 12, 0, 0, 250_000)]),
    ],
)
def test_spellings(cells, expected):
    assert column(*cells) == expected


@pytest.mark.parametrize("cells", [["a", " b", "NA", ""], ["13/01/2024", "?", ""], ["$1", "$2.5", "-"], ["1", "2", ""]])
def test_a_long_column_reads_like_a_short_one(cells):
    assert column(*cells * 4000) == column(*cells) * 4000


def test_options():
    assert column("01/02/2024", dates="mdy") == [date(2024, 1, 2)]
    assert column("1.234", sep=";", decimal=",") == [1234]
    assert column("1,234", sep=";", decimal=",") == [1.234]
    assert column("-200,0", "3,5", "refused", sep=";", na=[-200, "refused"]) == [None, 3.5, None]
    assert column("007", "4+", text="v") == ["007", "4+"]
    assert parsed("a,b\n9,9\n1,2\n", na={"a": 9}).rows() == [(None, 9), (1, 2)]
    assert parsed("a,b\nc,d\n1,2\n", skip=1).columns == ["c", "d"]
    assert parsed("a:b\n1:2\n", sep=":").rows() == [(1, 2)]
    assert parsed("a,b\n1,Москва\n".encode("cp1251"), encoding="cp1251")["b"][0] == "Москва"
    assert parsed("a;b\n1.234;2,5\n").rows() == [(1234, 2.5)]  # the other column shows the decimal mark
    assert parsed("x\n1,5\n2,25\n")["x"].to_list() == [1.5, 2.25]


@pytest.mark.parametrize(
    "options",
    [{"sep": ";;"}, {"decimal": "x"}, {"encoding": "rot13"}, {"skip": -1}, {"sheet": 1}, {"text": "z"}, {"nas": 1}],
)
def test_bad_options_are_errors(saved, options):
    with pytest.raises(LinmodError, match=f"{next(iter(options))}|no column"):
        linmod.read(saved(TEXT), **options)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("1.5 2.5 oops 4", "'v' holds numbers, but also 'oops' in row 3"),
        ("01/02/2024 03/04/2024 05/06/2024 05/07/2024", "'v'.*'01/02/2024' in row 1.*dates="),
        ("2024-01-02 2024-01-03 2024-02-30 2024-01-04", "'v' holds dates, but also '2024-02-30' in row 3"),
        ("yes no Yes no", "'v' has 'yes' in row 1 and 'Yes' in row 3"),
        ("1.234 2.345 3 4", "'v'.*'1.234' in row 1.*decimal="),
        ("$1 $2 €3 $4", "'v' mixes units.*'€3' in row 3"),
    ],
)
def test_doubts_arise_only_when_the_column_is_used(saved, cells, message):
    path = saved("y;x;v\n" + "".join(f"{i * i};{i};{cell}\n" for i, cell in enumerate(cells.split())))
    assert lm("y ~ x", path, id="v", subset="x > 0").left_out()["row"].to_list() == cells.split()[:1]
    with pytest.raises(LinmodError, match=message):
        lm("y ~ v", path)
    with pytest.raises(LinmodError, match=message):
        list(open_table(path).batches(["v"]))
    with pytest.warns(LinmodWarning, match=message):
        assert linmod.read(path)["v"].to_list() == cells.split()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*(f"{i}.5" for i in range(23)), "see note"], "'x' holds numbers, but also 'see note' in row 24"),
        ([f"{i % 12 + 1}/02/2024" for i in range(24)], "spells dates"),
    ],
)
def test_doubtful_text_in_a_frame_is_refused_as_a_factor(cells, message):
    fit = lm("y ~ factor(x)", frame := pl.DataFrame({"y": range(24), "x": cells}))
    source = as_source(frame)
    request = request_for("y ~ x", source, None)
    rows = select(request, {}, source.head(["y", "x"]))
    with pytest.raises(LinmodError, match=message):
        refuse_strays(request, {"x": fit._fit.design.variables["factor(x)"]}, rows, lambda task, _: task(rows))


def test_repeated_names(saved):
    path = saved("y,x,a,a\n1,1,2,3\n4,2,3,5\n9,3,7,6\n")
    assert lm("y ~ x", path).nobs == lm("y ~ a_2", path).nobs == 3
    for formula in ("y ~ a", "y ~ ."):
        with pytest.raises(LinmodError, match=r"columns 3, 4 .* named 'a'"):
            lm(formula, path)


def test_rows_of_data_are_not_taken_for_notes():
    assert parsed("name,x,y\nAnn,1,2\nBo,3,4\nCy,,\n")["name"].to_list() == ["Ann", "Bo", "Cy"]
    assert parsed("a,b,c,d\n1,2,3,4\n2,3,4,5\n\n7,,,\n")["a"].to_list() == [1, 2, 7]
    assert parsed("name,x,y\nCy,,\nAnn,1,2\nBo,3,4\n").height == 3
    assert parsed("town\nOslo\nRio de la Plata\n").height == 2
    assert parsed("a,b\nx,\ny,z\nu,v\n").columns == ["a", "b"]


def test_a_last_row_with_a_word_or_a_comment_is_data():
    start = "name,a,b,c\nAnn,1,2,x\nBo,3,4,y\n"
    for last in ("Cy,refused,,", ",,,did not come in today"):
        assert parsed(start + last + "\n", text="a").height == 3
    assert parsed("y,x\n1,2\n3,4\n<5,\n", text="y").height == 3
    assert parsed((start + "Cy,,,\n").replace("\n", "\n\n")).height == 3
    with pytest.warns(LinmodWarning, match="'United States of America' at the end"):
        assert parsed(start + "United States of America,,,\n").height == 2


def test_a_first_row_with_a_word_is_not_the_header():
    table = parsed("g,score\n\na,absent\n\nb,2\n\na,3\n\nb,4\n", na="absent")
    assert table.to_dict(as_series=False) == {"g": ["a", "b", "a", "b"], "score": [None, 2, 3, 4]}
    with pytest.warns(LinmodWarning, match="'Sales, by town' in data.csv was taken for a title"):
        assert parsed("Sales, by town\n\ntown,sales\nOslo,1\nLyon,2\n").columns == ["town", "sales"]
    assert parsed("Title,,,\n,,,\nid,1,2,3\na,5,6,7\nb,5,6,8\nc,1,2,3\n").columns == ["id", "1", "2", "3"]


def test_points_beside_decimal_commas():
    start = "x;day;who\n" + "1,5;24.12.2020;A. B.\n" * 300
    assert parsed(start).row(-1) == (1.5, date(2020, 12, 24), "A. B.")
    assert parsed(start + "1.200;24.12.2020;C\n")["x"][-1] == 1200


def test_a_decimal_comma_in_every_row_is_not_the_separator():
    assert parsed("x;a;b\n" + "1,5;u;v\n" * 100).row(0) == (1.5, "u", "v")
    assert parsed("x,tags\n" + "1,u;v\n" * 100).row(0) == (1, "u;v")


def test_years_as_names_and_as_values():
    assert parsed("Place,Sales,\ncountry,2019,2020\nChad,1.5,2\nPeru,2.5,3\n").columns == ["country", "2019", "2020"]
    assert parsed(",born,died\nAnn,1901,1980\nBo,1910,1999\n").height == 2


def test_one_column_with_a_gap_or_a_fence():
    for text in ("y\n\n2.5\n3\n", "```csv\ny\n2.5\n3\n```\n"):
        assert parsed(text).to_dict(as_series=False) == {"y": [2.5, 3]}


@pytest.mark.parametrize("text", ["M,0.4,0.3\nF,0.5,0.2\nI,0.1,0.7\n", "M,4,3\nF,5,2\nM,1,7\n"])
def test_a_file_without_names_is_refused(text):
    with pytest.raises(LinmodError, match="not with the names"):
        parsed(text)


@pytest.mark.parametrize("label", ["", "Data: ", "# "])
def test_numbers_between_spaces_below_prose(label):
    prose = "A study, in two parts, of 3 things\n\nModel:  2 Parameters (B0,B1)\n   B0  0.5  1.5\n\n"
    table = parsed(f"{prose}{label}  y    x\n   0.1   2\n  -3E2   4\n   5.5   6\n\n")
    assert table.to_dict(as_series=False) == {"y": [0.1, -300, 5.5], "x": [2, 4, 6]}


def test_a_gap_between_spaces_does_not_shift_values():
    with pytest.raises(LinmodError, match=r"row 2 .* has 2 fields"):
        parsed("y x z\n1 2 3\n4   6\n7 8 9\n1 2 3\n")


@pytest.mark.parametrize("late", ["1.5", "", "NA", "1 000"])
@pytest.mark.parametrize("first", ["0.5", "0." + "0" * 60 + "5"])
def test_blocks_are_gathered_in_order(small_blocks, first, late):
    cells = [first] * 20 + [f"{i}.5" for i in range(300)] + [late, "2.5"] * 2
    expected = [None if cell in ("", "NA") else float(cell.replace(" ", "")) for cell in cells]
    assert column(*cells) == expected


@pytest.mark.parametrize("row", ['1.5,"a",2', '1.5,"a","b"', '1.5,a"b,2\n2.5,c"d'])
def test_a_long_row_among_quoted_ones_is_refused(small_blocks, row):
    rows = '1.5,"a"\n' * 250
    with pytest.raises(LinmodError, match=r"row 251 .* has 3 fields"):
        parsed(f"y,g\n{rows}{row}\n{rows}")


@pytest.mark.parametrize("note", ["Source: ONS, 2024\n", "\nNote: as of, 2024\nFigures are provisional\n"])
@pytest.mark.parametrize("table", ["g,x\na,1\nb,4\nc,2\n", "x,y,z\n1,2,3\n4,4,1\n2,2,8\n"])
def test_the_year_in_a_note_is_no_value(table, note):
    with pytest.warns(LinmodWarning, match="2024.* left out as a note"):
        assert parsed(table + note)["x"].to_list() == [1, 4, 2]


@pytest.mark.parametrize("text", ["g,x\nSource: a,1\nSource: b,4\nSource: c,2\n", "g,x,y\na,1,5\nb,4,3\nNote: c,2,7\n"])
def test_data_may_be_worded_like_a_note(text):
    assert parsed(text)["x"].to_list() == [1, 4, 2]


@pytest.mark.parametrize("gap", [0, 1])
def test_a_title_with_a_year_is_pointed_out(gap):
    text = "Sales by shop, 2024\n" + "\n" * gap + "shop,sales\na,10\nb,12\nc,15\nd,11\n"
    with pytest.warns(LinmodWarning, match=f"If it is a title.*skip={1 + gap}"):
        open_table(DataFile("a.csv", held=text.encode()))
    assert parsed(text, skip=1 + gap)["sales"].to_list() == [10, 12, 15, 11]
    assert parsed("shop,2024\na,NA\nb,12\nc,15\nd,11\n")["2024"].to_list() == [None, 12, 15, 11]


def test_a_total_is_left_out_with_a_warning():
    with pytest.warns(LinmodWarning, match="'Total'"):
        assert parsed("g,x\na,1\nb,2\nTotal,3\n")["x"].to_list() == [1, 2]
    with pytest.warns(LinmodWarning, match="left out as a total"):
        assert parsed("g,x\na,1\nb,2\nSum,3\nAverage,1.5\n").height == 2
    assert parsed("g,x\ngood,1\npoor,2\naverage,3\n").height == 3
    assert parsed("g,x\na,1\nTotal,1\nb,2\nTotal,2\n").height == 4


SALES = [("North", "Ann", 120, 10.5), ("North", "Bo", 341, 20.25), ("South", "Cy", 75, 7.75), ("South", "Di", 18, 1.5)]
NORTH, SOUTH = ("".join(",".join(map(str, row)) + "\n" for row in rows) for rows in (SALES[:2], SALES[2:]))
TOTALS = {
    "no label": f"{NORTH}{SOUTH},,554,40\n",
    "an unknown label": f"{NORTH}{SOUTH}All,All,554,40\n",
    "one sum beside an average": f"{NORTH}{SOUTH},,554,10\n\nSource: made up\n",
    "subtotals": f"{NORTH}Subtotal,,461,30.75\n{SOUTH}Subtotal,,93,9.25\n",
    "as Excel labels them": f"{NORTH}North Total,,461,30.75\n{SOUTH}South Total,,93,9.25\nGrand Total,,554,40\n",
    "in full rows": f"{NORTH}North,Total,461,30.75\n{SOUTH}South,Total,93,9.25\n",
    "subtotals with no label": f"{NORTH},,461,30.75\n\n{SOUTH},,93,9.25\n,,554,40\n",
    "one subtotal": f"{NORTH}Total North,,461,30.75\n{SOUTH}",
    "one subtotal in a full row": f"{NORTH}North,Total,461,30.75\n{SOUTH}",
    "at the top": f"Total,,554,40\n{NORTH}{SOUTH}",
}


@pytest.mark.parametrize("name", TOTALS)
def test_rows_that_add_up_others_are_left_out(saved, name):
    path = saved("area,who,n,sales\n" + TOTALS[name])
    with pytest.warns(LinmodWarning, match="left out"):
        assert linmod.read(path).rows() == SALES
        assert open_table(path).row_count == lm("sales ~ 1", path).nobs == 4
        assert pl.concat(open_table(path).batches(["who", "n"])).rows() == [row[1:3] for row in SALES]


@pytest.mark.parametrize("style", [{}, {"separator": ";", "decimal_comma": True, "float_precision": 2}])
def test_a_row_of_sums_below_many_blocks_of_numbers(saved, small_blocks, style):
    cars = pl.concat([linmod.dataset("mtcars").drop("rownames")] * 10)
    with pytest.warns(LinmodWarning, match="row 321 .* left out"):
        assert lm("mpg ~ wt", saved(pl.concat([cars, cars.sum()]).write_csv(**style))).nobs == 320


@pytest.mark.parametrize(
    "text",
    [
        "year,sex,n\n2020,Men,311\n2020,Women,402\n2020,Total,713\n2021,Men,17\n2021,Women,25\n2021,Total,42\n",
        "x,y,g\n100,1000,a\n200,2000,b\n300,3000,\n",
        "y\n13\n29\n45\n87\n",
        "g,x\na,3\nb,4\n,7\n",
        "item,amount,ref\nInvoice,120.50,A1\nInvoice,80.25,A2\nPayment,200.75,\n",
        "item,qty,amount\nInvoice,1,120.50\nInvoice,3,80.25\nPayment,,200.75\nInvoice,2,9.10\nPayment,,9.10\n",
        "day,net,vat\n2024-01-01,120.50,24.10\n2024-01-05,80.25,16.05\n2024-01-07,10,2\n2024-01-09,210.75,42.15\n",
        "day,ref,amount\n2024-01-01,A1,120.50\n2024-01-05,A2,80.25\n2024-01-09,,200.75\n",
        "film,cost,gross\nAlien,11,104\nJaws,9,470\nTron,17,50\nBrazil,13,53\nTotal Recall,50,261\nHeat,60,187\n",
        "claim,paid\nTheft,1000\nDent,1200\nGlass,600\nDent,100\nTotal loss,2900\nGlass,2800\n",
        "dish,price,sold\nRice,4,20\nSoup,5,30\nDim Sum,9,50\nTea,2,80\nCake,3,22\n",
    ],
)
def test_a_sum_that_could_be_data_is_kept_with_a_warning(text):
    with pytest.warns(LinmodWarning, match="equals the sum of other rows"):
        assert parsed(text).height == text.count("\n") - 1


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1,2\n2,4\n3,6\n",
        "firm,staff,sales\nShell,90,380.5\nTotal,101,263.2\nBP,67,241.4\nEni,32,132.5\n",
        "g,x,y\na,1234.5,77.25\n,1234.5,77.25\nb,3,4\n,3,4\n",
        "g,x,y\na,1,2\nb,2,1\nc,3,2\n,9000,8000\n",
        "dose,y\n" + "".join(f"{0.1 * 2**i},{i}\n" for i in range(11)) + "204.8,\n",
        "x,y\n1,3\n" + "".join(f"{2**i},{3 * 2**i}\n" for i in range(12)),
        "surgery,days,age\ndistal,9,64\ndistal,3,48\nsubtotal gastrectomy,3,\n",
        "surgery,age,margin\nTotal,64,9\nSubtotal,58,\nTotal,71,4\nSubtotal,66,\nTotal,61,8\nTotal,51,7\n",
    ],
)
def test_data_is_not_taken_for_a_total(text):
    assert parsed(text).height == text.count("\n") - 1


@pytest.mark.parametrize("seed", range(20))
def test_categories_named_like_totals_are_data(seed):
    rng = np.random.default_rng(seed)
    kinds = rng.choice(["Total", "Subtotal", "subtotal resection", "Biopsy"], 100)
    counts = pl.DataFrame(rng.poisson(0.8, (100, 4)), list("abcd"))
    frame = counts.with_columns(pl.when(pl.Series(rng.random(100) > 0.1)).then("a"), kind=kinds)
    assert_frame_equal(parsed(frame.write_csv()), frame)


@pytest.mark.parametrize("group", ["a,{}\nb,{}\nSubtotal,{}\n", "Subtotal,{2}\na,{0}\nb,{1}\n"])
def test_the_first_rows_show_what_a_frequent_label_means(monkeypatch, group):
    text = "g,x\n" + "".join(group.format(i, 100 + i, 100 + 2 * i) for i in range(500))
    with pytest.warns(LinmodWarning, match="left out"):
        assert parsed(text).height == 1000
    monkeypatch.setattr(DelimitedTable, "_gathered", Mock(side_effect=AssertionError))
    with pytest.warns(LinmodWarning, match="kept, with others like it"):
        assert open_table(DataFile("a.csv", held=text.replace("Subtotal", "Total").encode())).row_count == 1500


@pytest.mark.parametrize(
    "text, rows",
    [
        ('"who" "x"\n"1" "Wu, Al" 1.5\n"2" "Li, Bo" 2\n', [(1, "Wu, Al", 1.5), (2, "Li, Bo", 2)]),
        ('"g" "x"\r\n"(1,2]" 21\r\n"(2,3]" 18\r\n', [("(1,2]", 21), ("(2,3]", 18)]),
        ('"x" "y"\n"a" 5,1 3,5\n"b" 4,9 3\n', [("a", 5.1, 3.5), ("b", 4.9, 3)]),
        ('"g" "h"\n"a" "u v"\n"b" "w"\n', [("a", "u v"), ("b", "w")]),
        ('"y"\n"1" 150\n"2" 162\n', [(1, 150), (2, 162)]),
    ],
)
def test_quoted_names_between_spaces_show_the_separator(text, rows):
    assert parsed(text).rows() == rows


def test_a_backslash_in_sound_csv_escapes_nothing():
    assert parsed('dir,sep\n"C:\\a\\",","\n"b","y"\n').rows() == [("C:\\a\\", ","), ("b", "y")]


def test_a_backslash_and_a_later_inch_mark_join_no_rows():
    assert parsed('dir,size\n"C:\\a\\",big\nb,5"\n').rows() == [("C:\\a\\", "big"), ("b", '5"')]


@pytest.mark.parametrize("sep", [" ", ",", "\t"])
def test_quotes_as_r_escapes_them(small_blocks, sep):
    words = ['5" pipe', 'say "hi"', f'a "b"{sep} c', "C:\\dir\\", '7"', "plain"] * 40
    rows = "".join('"{}"{}{}\n'.format(word.replace('"', '\\"'), sep, i) for i, word in enumerate(words))
    assert parsed(f'"s"{sep}"y"\n{rows}').rows() == list(zip(words, range(240), strict=True))


@pytest.mark.parametrize("start", [",Unnamed: 0", "Unnamed: 0.1,Unnamed: 0", ",...1", ",rownames"])
def test_the_index_of_a_second_saving_is_no_predictor(saved, start):
    path = saved(f"{start},{HEADER}\n" + "".join(f"{i},r{i},{line}\n" for i, line in enumerate(BODY.splitlines())))
    assert linmod.read(path).columns == ["rownames", *CLEAN.columns]
    fit = lm("y ~ .", path, subset="x > 1")
    assert fit.terms == ["x", "g"] and fit.left_out()["row"].to_list() == ["r0"]


def test_names_that_end_in_a_gap_above_a_row_with_a_word():
    table = parsed("a,b,c,,\n1,no,no,u,v\n2,3,4,w,x\n5,6,7,y,z\n4,1,1,s,t\n", na="no")
    assert table.row(0) == (1, None, None, "u", "v")
    with pytest.warns(LinmodWarning, match="'name, age' .* taken for a title.*skip=0"):
        parsed("name,age,\nAnn,unknown,Oslo\nBo,31,Lyon\nCy,45,Bern\n")


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zipped])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_an_accent_after_many_blocks(small_blocks, monkeypatch, encoding, pack):
    monkeypatch.setattr(dialect, "_TOP_BYTES", 100)
    text = "y,g\r\n" + "1.5,a\r\n" * 500 + '2.5,"Kö\nln"\r\n' + "3.5,€\r\n" * 100
    assert parsed(pack(text.encode(encoding)))["g"].to_list() == ["a"] * 500 + ["Kö\nln"] + ["€"] * 100


@pytest.mark.parametrize("error", [ImportError, MemoryError, ZeroDivisionError])
def test_other_failures_are_not_blamed_on_the_file(saved, monkeypatch, error):
    monkeypatch.setattr(pl, "scan_csv", Mock(side_effect=error))
    with pytest.raises(error):
        linmod.read(saved(TEXT))


def test_inch_marks_do_not_join_rows(saved):
    assert lm("y ~ x", saved('y,x,s\n1,2,5" pipe\n3,4,a\n5,7,7" pipe\n7,8,b\n')).nobs == 4


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "empty"),
        (" \n\n", "a.csv", "no table"),
        ("y,x\n", "a.csv", "no rows"),
        ("1.5,2\n3,4\n", "a.csv", "names"),
        ("y,x,z\n1,2,3\n\n4,5,6\n1,000,8,9\n2,3,4\n", "a.csv", "row 3 .* 4 fields"),
        ("y,x,z\n1,2,3\n4,5,6\n7,8", "a.csv", "cut short"),
        ('y,x,z\n1,2,a\n4,5,"b\n7,8,c\n', "a.csv", "never closed"),
        (gzip.compress(TEXT.encode())[:-12], "a.csv.gz", "cut short"),
        (TEXT, "a.xlsx", "content is delimited text"),
        (TEXT, "a.parquet", "content is delimited text"),
        ("<!DOCTYPE html><html>", "a.csv", "web page"),
        (bytes(range(256)) * 4, "a.csv", "not text"),
    ],
)
def test_broken_files(saved, content, name, message):
    with pytest.raises(LinmodError, match=message):
        lm("y ~ x", saved(content, name))


def test_a_missing_file_gets_its_nearest_name(saved):
    with pytest.raises(LinmodError, match=r"Did you mean 'data\.csv'"):
        linmod.read(saved(TEXT).with_name("date.csv"))


@pytest.mark.parametrize(("late", "value"), [("2.5", 2.5), ("?", None), ('"1,200"', 1200), (" 7 ", 7)])
def test_a_late_surprise_among_integers(saved, small_blocks, late, value):
    path = saved("y,x\n" + "".join(f"{i},{i}\n" for i in range(1200)) + f"0,{late}\n" + "1,1\n" * 200)
    expected = [*range(1200), value, *[1] * 200]
    assert linmod.read(path)["x"].to_list() == expected
    assert pl.concat(open_table(path).batches(["x"]))["x"].to_list() == expected


def test_late_faults_name_their_row(saved, small_blocks):
    start = "y,x,g\n" + "".join(f"{i},{i},a\n" for i in range(9000))
    with pytest.raises(LinmodError, match="'oops' in row 9,001"):
        list(open_table(saved(start + "1,oops,a\n1,1,a\n")).batches(["x"]))
    with pytest.raises(LinmodError, match=r"row 9,001 .* 4 fields"):
        lm("y ~ x", saved(start + "1,2,3,a\n" + "1,1,a\n" * 200))
    assert linmod.read(saved((start + "1,2,Köln\n").encode("cp1252")))["g"][-1] == "Köln"


def test_only_used_columns_are_parsed_and_only_once(saved, monkeypatch):
    asked, read = [], DelimitedTable._parsed
    monkeypatch.setattr(DelimitedTable, "_parsed", lambda self, *given: asked.append(given[0]) or read(self, *given))
    lm("y ~ x", saved(TEXT)).residuals()
    assert asked == [["y", "x"]]


def test_a_changed_file_cannot_change_a_model(saved, monkeypatch):
    small = pickle.loads(pickle.dumps(lm("y ~ x", saved(TEXT))))
    monkeypatch.setattr(data_file, "HELD_BYTES", 0)
    large = lm("y ~ x", saved(TEXT))
    saved("y,x,g\n1,2,z\n")
    assert small.update(". ~ . + g").coefficients == lm("y ~ x + g", CLEAN).coefficients
    assert large.residuals().equals(small.residuals())
    with pytest.raises(LinmodError, match="has changed"):
        large.update(". ~ . + g")


def test_source_names_its_file_and_options(saved):
    source = file_source(path := saved(TEXT), na=-1, sep=None)
    assert (source.paths, source.read_options, source.parses_text) == ((path,), {"na": [-1]}, True)


def test_stdin_and_options_on_the_command_line(capsys, monkeypatch):
    piped = gzip.compress(CLEAN.write_csv(separator="\t").encode())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped)))
    code, out, _ = run_cli(capsys, "fit", "-", "y ~ x", "--na", "13", "--na", "-20.25", "--sep", "tab")
    assert code == 0 and "on 2 degrees of freedom" in out


WORDS = st.text('xyz,;" \n\t\\', min_size=1, max_size=6).map(lambda text: f"w{text}w")
ROWS = st.lists(
    st.tuples(st.floats(allow_nan=False, allow_infinity=False), st.integers(-(10**9), 10**9), WORDS), min_size=3
)


@pytest.mark.filterwarnings("ignore:.*equals the sum")
@given(ROWS, st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"]), st.sampled_from([40, 1 << 20]))
def test_what_a_csv_writer_wrote_is_read_back(rows, sep, end, block_bytes):
    text = io.StringIO()
    csv.writer(text, delimiter=sep, lineterminator=end).writerows([("a", "b", "c"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "BLOCK_BYTES", block_bytes)
        assert parsed(text.getvalue(), text="c", decimal=".").rows() == rows


@given(st.text("éüñßÅ€°µ’", min_size=1, max_size=4), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_is_never_taken_for_a_windows_encoding(word, encoding):
    assert parsed(f"a;b\n1;w{word}\n".encode(encoding))["b"][0] == f"w{word}"


@given(st.text('a,"\n', max_size=200))
def test_record_shapes_agree_with_the_csv_module(text):
    found = records.Records(text.encode(), ",")
    if found.is_regular:
        assert found.fields.tolist() == [len(row) or 1 for row in csv.reader(io.StringIO(text))]


@pytest.mark.filterwarnings("ignore::linmod.LinmodWarning")
@given(st.lists(st.sampled_from([*'ab12.,,;"\n\n\r -/\t\0é%', "NA", "Total", "2024-01-02", "sep="]), max_size=40))
def test_any_text_is_read_or_refused_without_a_library_error(pieces):
    try:
        table = parsed("".join(pieces))
    except LinmodError as error:
        assert "may be damaged" not in str(error)
    else:
        assert table.width
