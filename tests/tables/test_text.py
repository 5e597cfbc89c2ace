"""Delimited and aligned text. Files of a few rows are read row by row and long ones in bulk, so most tests run both."""

import pytest

from service.errors import Unusable

HEADER, ROWS = "age,bmi,sex\n", "61,27.5,f\n48,31.25,m\n75,22,f\n"
CLEAN = {"age": [61, 48, 75], "bmi": [27.5, 31.25, 22], "sex": ["f", "m", "f"]}


def german(text):
    return text.replace(",", ";").replace(".", ",")


@pytest.fixture(params=[2, 2000], ids=["short", "long"])
def times(request):
    return request.param


FORMS = {
    "clean": lambda text: text,
    "no last line end": str.rstrip,
    "blank lines at the end": lambda text: text + "\n\n",
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r"),
    "cr cr lf": lambda text: text.replace("\n", "\r\r\n"),
    "one late cr": lambda text: text[:-15] + text[-15:].replace("\n", "\r"),
    "ctrl-z": lambda text: text + "\x1a",
    "utf-16 tabs": lambda text: text.replace(",", "\t").encode("utf-16"),
    "pipes": lambda text: text.replace(",", "|"),
    "german": german,
    "german tabs": lambda text: german(text).replace(";", "\t"),
    "semicolons and points": lambda text: text.replace(",", ";"),
    "quoted decimal commas": lambda text: text.replace("27.5", '"27,5"').replace("31.25", '"31,25"'),
    "sep line": lambda text: "\ufeffsep=;\r\n" + german(text),
    "all quoted": lambda text: '"' + text.rstrip().replace(",", '","').replace("\n", '"\n"') + '"',
    "spaces": lambda text: text.replace(",", " , "),
    "spaces round quotes": lambda text: text.replace(",f", ', "f" '),
    "space before quotes": lambda text: text.replace(",f", ', "f"'),
    "titles": lambda text: f"Étude of outcomes\nExported 2024-01-05\n\n{text}",
    "title with a comma": lambda text: f"Ward 3, 2024\n{text}",
    "title as wide as the table": lambda text: f"Ward 3, Leeds, spring\n\n{text}",
    "title with commas above german": lambda text: f"Ward 3, Leeds, spring\n{german(text)}",
    "padded titles": lambda text: f"Study,,\nExported,2024-01-05,\n,,\n{text}",
    "title with a line break": lambda text: f'"Study\nof outcomes",,\n{text}',
    "comments": lambda text: f"# made by a, b, c, d\n# in 2024\n{text}",
    "units under the names": lambda text: text.replace("sex\n", "sex\nyears,kg/m²,\n"),
    "currency under the names": lambda text: text.replace("sex\n", "sex\n-,$,\n"),
    "empty rows": lambda text: text.replace("m\n", "m\n\n,,\n  \n"),
    "padded empty rows": lambda text: text.replace("m\n", "m\n,,\n"),
    "empty columns": lambda text: text.replace("\n", ",,,\n"),
    "empty first column": lambda text: "".join(f",{line}" for line in text.splitlines(keepends=True)),
    "only the header ends in a comma": lambda text: text.replace("sex", "sex,"),
    "only the rows end in a comma": lambda text: text.replace("\n", ",\n").replace("sex,", "sex"),
    "aligned": lambda text: "  " + text.replace(",", "    "),
    "aligned with decimal commas": lambda text: german(text).replace(";", "  "),
    "aligned under a title": lambda text: "Study of outcomes in 2024\n" + text.replace(",", " "),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_saved_gives_the_clean_table(read, form, times):
    assert read(FORMS[form](HEADER + ROWS * times)) == {name: cells * times for name, cells in CLEAN.items()}


@pytest.mark.parametrize("cells", ["refused,unknown,", "<18,>60,", "NA,NA,NA", "years,kg,f"])
def test_a_first_patient_with_no_numbers_is_not_a_row_of_units(read, cells):
    assert len(read(f"{HEADER}{cells}\n{ROWS * 2}")["age"]) == 7


def test_a_last_row_goes_only_if_it_is_called_a_total_and_adds_up(read, times):
    assert read(f"{HEADER}{ROWS * times}Total,{80.75 * times},\n")["age"] == CLEAN["age"] * times
    assert read.read_as["skipped_total"]
    for last in ("Total,24,", f"50,{80.75 * times},"):
        assert len(read(f"{HEADER}{ROWS * times}{last}\n")["age"]) == 3 * times + 1
        assert "skipped_total" not in read.read_as


def test_read_as_says_what_was_decided(read, times):
    read(("Größen\n" + german(HEADER + ROWS * times)).encode("cp1252"), code_page="cp1252")
    assert read.read_as == {
        "format": "delimited",
        "encoding": "cp1252",
        "delimiter": ";",
        "decimal": ",",
        "header": True,
        "skipped_rows": 1,
    }


@pytest.mark.parametrize("line", ["50,20.5", "50", "50,20,5,f", "50,20.5,f,", "Total"])
@pytest.mark.parametrize("gap", ["", "50,20.5,\n,,\n"], ids=["full", "with gaps"])
def test_a_ragged_row_is_named(read, times, line, gap):
    detail = read.refusal(f"{HEADER}{ROWS * times}{line}\n{gap}{ROWS}", "ragged_row")
    assert f"Row {3 * times + 1} (line {3 * times + 2})" in detail


def test_a_short_row_is_not_hidden_by_a_quoted_delimiter(read, times):
    read.refusal(f'{HEADER}{ROWS * times}50,20.5\n50,20.5,"f,m"\n', "ragged_row")


def test_unquoted_decimal_commas_between_commas_are_refused(read):
    read.refusal("age,bmi\n61,27,5\n48,31,2\n75,22,1\n", "ragged_row")


def test_quoted_cells_keep_their_delimiters_and_line_breaks(read, times):
    table = read('id,"long\nnote"\n' + '1,"a, ""b""\n\nc"\n2,\n' * times)
    assert table == {"id": [1, 2] * times, "long note": ['a, "b"\n\nc', None] * times}


def test_inch_marks_are_text(read, times):
    assert read("n,size\n" + '1,5" wide\n2,small\n3,6"\n' * times)["size"] == ['5" wide', "small", '6"'] * times


@pytest.mark.parametrize("below", ["", '50,20.5,"m"\n', '50,20.5,"m\n'])
def test_an_unclosed_quote_swallows_no_rows(read, times, below):
    detail = read.refusal(f'{HEADER}{ROWS * times}50,20.5,"f\n{ROWS}{below}{ROWS}', "unclosed_quote")
    assert f"line {3 * times + 2}" in detail


def test_a_row_of_missing_cells_is_a_row(read, times):
    assert read("a,b\n" + "1.5,2.5\nNA,NA\n,\n" * times)["a"] == [1.5, None] * times


def test_types_come_from_the_last_row_too(read, times):
    table = read("id,crp,note\n" + "12,1.5,\n" * 3 * times + "007,<0.5,seen\n")
    assert [cells[-1] for cells in table.values()] == ["007", "<0.5", "seen"]
    assert read.types == {"id": "text", "crp": "mixed", "note": "text"}


def test_a_late_thousands_point_among_decimal_commas_is_a_thousand(read, times):
    assert read("a;b\n" + "1,5;1\n" * 3 * times + "1.234;0\n")["a"][-1] == 1234


@pytest.mark.parametrize("separator", [",", ";", "\t", "   "])
def test_a_file_with_no_header_keeps_its_first_row(read, separator, times):
    text = (ROWS * times).replace(",", separator)
    assert read(text) == dict(zip(["x1", "x2", "x3"], (cells * times for cells in CLEAN.values()), strict=True))
    assert read.read_as["header"] is False


@pytest.mark.parametrize(
    "text", ["0,5;1,5;1\n2,5;3,5;0\n", "0,5  1,5  1\n2,5  3,5  0\n", "% a long note\n.5 1.5 1\n2.5 3.5 0"]
)
def test_numbers_with_no_header_are_split_where_they_end(read, text):
    assert read(text) == {"x1": [0.5, 2.5], "x2": [1.5, 3.5], "x3": [1, 0]}


def test_headings_of_groups_above_the_names_are_asked_about(read):
    (question,) = read.questions(b"Demographics,Laboratory,Outcome\nage,crp,died\n" + b"61,2.5,1\n48,7.1,0\n" * 5)
    assert question["answers"][0]["set"] == {"header_row": 2}


def test_a_sparse_first_row_is_not_a_title(read):
    assert read("5,,\n1,2,3\n4,5,6\n")["x1"] == [5, 1, 4]


@pytest.mark.parametrize("first", ["0,1,2", "2015,2019,2020", "name,2019,2020"])
def test_a_first_row_that_may_be_either_needs_the_option(read, first):
    text = f"{first}\n{first[0]}9,5,6\n{first[0]}8,7,8\n"
    assert "header=true" in read.refusal(text, "ambiguous_header")
    assert list(read(text, header=True)) == first.split(",")
    assert len(read(text, header=False)["x1"]) == 3


def test_years_may_be_names_beside_a_plain_one(read):
    assert list(read("age,2019,2020\n61,5,6\n48,7,8\n")) == ["age", "2019", "2020"]


@pytest.mark.parametrize("text", [",a,b\n1,5,6\n2,7,8\n3,9,9\n", '"a" "b"\n"1" 5 6\n"2" 7 8\n"3" 9 9\n'])
def test_row_labels_from_pandas_and_r_are_named_as_an_id(read, text):
    assert read(text) == {"row_id": [1, 2, 3], "a": [5, 7, 9], "b": [6, 8, 9]}


def test_the_row_labels_of_a_subset_in_r_need_not_count_from_one(read):
    assert read('"a"\t"b"\n"85"\t5\t6\n"87"\t7\t8\n"4"\t9\t9\n') == {
        "row_id": [85, 87, 4],
        "a": [5, 7, 9],
        "b": [6, 8, 9],
    }
    assert "Row 1" in read.refusal("a\tb\n85\t5\t6\n87\t7\t8\n4\t9\t9\n", "ragged_row")


def test_values_under_no_name_are_kept(read):
    assert read("a,,c\n1,2,3\n4,5,6\n")["x2"] == [2, 5]


def test_repeated_names_are_numbered_and_refused_only_when_named(read):
    assert read("done,done_2,bmi, done \ny,a,2,n\n") == {"done_1": ["y"], "done_2": ["a"], "bmi": [2], "done_3": ["n"]}
    assert [column.repeats for column in read.table.columns.values()] == ["done", None, None, "done"]
    with pytest.raises(Unusable) as refused:
        read.table["done"]
    assert refused.value.code == "repeated_column"
    assert "'done_1', 'done_3'" in refused.value.detail


def test_two_measurements_with_one_name_are_a_question(read):
    text = "dose,dose\n" + "".join(f"{n},{n + 0.5}\n" for n in range(20))
    assert "'dose'" in read.refusal(text, "repeated_column")
    assert list(read.answered(text)) == ["dose_1", "dose_2"]


LABELS = "Age at entry,Body mass index,What is your sex?\n"
IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in range(3)) + "\n"


@pytest.mark.parametrize(
    "below", [LABELS, LABELS + IMPORT_IDS, f"{LABELS}\n{IMPORT_IDS}", f"\n{LABELS}", LABELS + "years,kg/m²,\n"]
)
def test_rows_of_labels_add_no_patient_and_are_kept(read, below, times):
    assert read(HEADER + below + ROWS * times) == {name: cells * times for name, cells in CLEAN.items()}
    assert [column.label for column in read.table.columns.values()] == LABELS.strip().split(",")
    assert read.read_as["skipped_rows"] == len([line for line in below.splitlines() if line])


@pytest.mark.parametrize("note", ["Ward:,North,Spring\n", "Ward:,3,By: audit office\n", "Audit\nWard:,North,Date:\n"])
def test_a_note_as_wide_as_the_table_is_skipped(read, note, times):
    assert read(note + HEADER + ROWS * times) == {name: cells * times for name, cells in CLEAN.items()}


def test_two_rows_that_may_each_be_the_header_are_a_question(read):
    text = LABELS + HEADER + ROWS * 2
    assert [answer["set"] for answer in read.questions(text)[0]["answers"]] == [{"header_row": 2}, {"header_row": 1}]
    assert read.answered(text) == {name: cells * 2 for name, cells in CLEAN.items()}
    assert read(text, header_row=1)["Age at entry"] == CLEAN["age"] * 2


def test_the_header_and_the_rows_to_skip_can_be_given(read, times):
    text = "1,2,3\n" * 150 + "\n" + HEADER + "1,2,x\n3,4,y\n" + ROWS * times
    assert read(text, header_row=152, skip_rows=2) == {name: cells * times for name, cells in CLEAN.items()}
    assert len(read(HEADER + LABELS + ROWS, skip_rows=0)["age"]) == 4
    assert read(LABELS + ROWS, header=False, skip_rows=1)["x1"] == CLEAN["age"]
    read.refusal(text, "empty_header_row", header_row=151)


TEXT_ROWS = "50-69,right,no\n70-89,left,yes\n50-69,left,no\n70-89,right,no\n"


@pytest.mark.parametrize("header", ["", "band,side,died\n", "band,right,died\n"])
def test_a_file_of_text_alone_loses_no_patient_and_gains_none(read, header, times):
    table = read(header + TEXT_ROWS * times)
    assert list(table) == (header.strip().split(",") if header else ["x1", "x2", "x3"])
    assert {len(cells) for cells in table.values()} == {4 * times}


@pytest.mark.parametrize("above", ["Ward report,,\n50-69,right,no\n", "50-69,RIGHT,NO\n"])
def test_the_first_patient_of_a_file_with_no_header_may_have_a_title_or_capitals(read, above):
    assert read(above + TEXT_ROWS * 5)["x1"][:3] == ["50-69", "50-69", "70-89"]


@pytest.mark.parametrize(
    "text",
    [
        "vaccine,well\n" * 150 + "placebo,ill\n",
        "Ann,2024-01-05,P1\nBob,2024-02-11,P2\nCy,2024-03-09,P3\n",
        "f,1.8,a,b\n" + "4,2.5,a,b\n" * 5 + "f,2.5,c,b\n",
    ],
    ids=["sorted", "dates and ids", "a letter among codes"],
)
def test_a_first_row_like_those_below_it_is_a_patient(read, text):
    assert len(read(text)["x1"]) == text.count("\n")


def test_a_question_about_the_header_quotes_no_cell(read):
    assert "Smith" not in str(read.questions("Smith,61,5\nJones,48,7\nLee,75,9\n"))


@pytest.mark.parametrize("note", ["x" * 2**20, "a, b\n" * 2**18], ids=["one line", "many lines"])
def test_a_cell_may_hold_a_megabyte(read, note):
    assert read(f'age,note\n61,"{note}"\n48,seen\n75,\n') == {"age": [61, 48, 75], "note": [note.strip(), "seen", None]}


def test_one_column_is_a_table(read):
    assert read("body weight\n61.5\n48\n") == {"body weight": [61.5, 48]}


def test_delimiters_inside_cells_do_not_split_them(read):
    assert read("codes,y\n" + "a;b|c d,1\n" * 9) == {"codes": ["a;b|c d"] * 9, "y": [1] * 9}


def test_any_delimiter_can_be_named(read):
    assert read("a:b\n1:2\n", delimiter=":") == read("a\tb\n1\t2\n", delimiter="tab") == {"a": [1], "b": [2]}


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1252") for name in ["Größe", "µmol/l", "âge", "°C", "coût €", "año", "Ø", "½"]),
        *(
            (name, code)
            for name in ["Größe", "年齡", "возраст", "العمر", "µ", "🙂", "≥±²"]
            for code in ["utf-8", "utf-16"]
        ),
    ],
)
def test_names_in_any_script_stay_whole(read, name, encoding, times):
    assert list(read((HEADER.replace("bmi", name) + ROWS * times).encode(encoding), code_page="cp1252")) == [
        "age",
        name,
        "sex",
    ]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_the_only_accent_may_be_in_the_last_row(read, encoding):
    content = f"{HEADER}{ROWS * 20_000}1,2,männlich\n".encode(encoding)
    assert read(content, code_page="cp1252")["sex"][-1] == "männlich"


@pytest.mark.parametrize(("level", "encoding"), [("≤", "utf-8"), ("да", "utf-8"), ("°C", "cp1252")])
def test_a_table_need_not_look_like_prose(read, level, encoding):
    assert set(read(("a;b\n" + f"1;{level}\n" * 60).encode(encoding))["b"]) == {level}


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", ["mężczyzna", "kobieta"]),
        ("cp1251", ["муж", "жен"]),
        ("cp932", ["あり", "なし"]),
        ("mac-roman", ["Créteil", "Orléans"]),
        ("cp1254", ["kadın", "erkek"]),
        ("gb18030", ["男", "女"]),
    ],
)
def test_a_code_page_is_asked_for_with_a_word_under_each_answer(read, encoding, words):
    content = ("age;group\n" + f"61;{words[0]}\n48;{words[1]}\n75;{words[0]}\n" * 30).encode(encoding)
    (question,) = read.questions(content)
    labels = {answer["set"]["encoding"]: answer["label"] for answer in question["answers"]}
    assert question["code"] == "ambiguous_encoding"
    assert "cp1252" in labels
    right = next(offered for offered, label in labels.items() if label.startswith(f"'{words[0]}'"))
    assert read(content, encoding=right)["group"][:2] == read(content, code_page=encoding)["group"][:2] == words


def test_all_of_a_files_questions_come_at_once(read):
    content = ("0;1;2\n" + "муж;1.250;1\nжен;950;0\n" * 20).encode("cp1251")
    codes = [question["code"] for question in read.questions(content)]
    assert codes == ["ambiguous_encoding", "ambiguous_header", "ambiguous_decimal"]
    assert read.answered(content)["1"][:2] == [1250, 950]


def test_other_character_sets_are_named_by_the_caller(read):
    content = "年齡,性別\n61,女\n48,男\n".encode("big5")
    assert read(content, encoding="big5") == {"年齡": [61, 48], "性別": ["女", "男"]}
    assert "encoding=" in read.refusal(content, "undecodable_file", encoding="utf-8")


@pytest.mark.parametrize("encoding", ["klingon", "zlib", "a\0"])
def test_an_unknown_encoding_is_refused(read, encoding):
    read.refusal(HEADER + ROWS, "unknown_encoding", encoding=encoding)


@pytest.mark.parametrize("text", ["", "\n \n", "\ufeff", ",,\n,,\n", "sep=;\n", "[]", HEADER, HEADER + ",,\n"])
def test_a_file_with_no_data_is_called_empty(read, text):
    assert "empty" in read.refusal(text, "no_rows" if text.startswith((HEADER, "[")) else "empty_file")
