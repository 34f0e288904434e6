"""What `convert` and `extract` share: tables, encodings, archives and folders."""

import csv
import gzip
import io
import shutil
import zipfile

import pytest
from exports import STARTER, save
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st

from spacy_rbert import RbertError, read_annotations
from spacy_rbert.io.texts.sources import Source, read_texts

CASES = ROOT / "tests" / "cases"


def texts(path, format=None):
    return [item.problem or item.text for item in read_texts(path, Source("text", None, format))]


def converted(path):
    return [doc.text for doc in read_annotations(path)[0]]


def test_a_table_that_quotes_nothing_or_pads_its_cells():
    lines = (CASES / "unquoted.tsv").read_text(encoding="utf-8").splitlines()
    assert texts(CASES / "unquoted.tsv") == [line.split("\t")[1] for line in lines[1:]]
    assert texts(CASES / "space_after_comma.csv") == [
        "Jonas Reiter, chief executive of Alder Freight, met analysts.",
        "Tidewell is based in Leeds.",
    ]


@pytest.mark.parametrize("separator", "\t,;")
def test_a_stray_quote_far_down_swallows_no_rows(tmp_path, separator):
    wanted = ["plain"] * 200 + [
        '"We are glad',
        "so",
        'of 27"',
        '"Hi" she said',
        '"never closed',
        "x",
    ]
    rows = [f"id{separator}text", *(f"{n}{separator}{text}" for n, text in enumerate(wanted))]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    assert texts(tmp_path / "a.csv") == wanted


@given(st.lists(st.text('ab ,;"\n', max_size=12), min_size=1), st.sampled_from("\t,;|"), st.data())
def test_what_a_spreadsheet_writes_is_read_back(tmp_path_factory, cells, separator, data):
    wanted = [cell.strip() or "a" for cell in cells]
    order = data.draw(st.permutations(range(3)))
    rows = [("id", "text", "note"), *((n, text, "x") for n, text in enumerate(wanted))]
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([row[i] for i in order] for row in rows)
    path = tmp_path_factory.getbasetemp() / "table.csv"
    path.write_bytes(table.getvalue().encode())
    assert texts(path) == wanted


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "words", ["é", "Zoë Müller", "Ñandú", "€9 Éric café’s", "Ada’s £5 – “x”", "„groß“ Ångström €"]
)
@pytest.mark.parametrize(("name", "padding"), [("a.csv", 0), ("a.txt", 0), ("a.tsv", 3)])
def test_excels_encodings(tmp_path, encoding, words, name, padding):
    rows = ["label\ttext\tnote", *[f"R\t<e1>a</e1> <e2>b</e2>\t{'x' * 90_000}"] * padding]
    rows.append(f"R\t<e1>a</e1> {words} <e2>b</e2>\t")
    (tmp_path / name).write_bytes("\r\n".join(rows).encode(encoding))
    assert converted(tmp_path / name)[-1] == f"a {words} b"
    assert texts(tmp_path / name)[-1] == f"<e1>a</e1> {words} <e2>b</e2>"


@given(st.text(st.characters(codec="utf-8")), st.integers(2**16 - 4, 2**16))
def test_valid_utf8_is_never_misread(tmp_path_factory, text, padding):
    path = tmp_path_factory.getbasetemp() / "utf8.md"
    for wanted in f"a{text}", "a" * padding + text * 3000:
        path.write_bytes(wanted.encode())
        assert texts(path) == [wanted]


@pytest.mark.parametrize("kind", ["zip", "gztar", "gz"])
def test_archives(tmp_path, kind):
    file = save(tmp_path / "export" / "admin.jsonl", STARTER[:3])
    (tmp_path / "export" / "__MACOSX").mkdir()
    (tmp_path / "export" / "__MACOSX" / "admin.jsonl").write_text("{")

    def packed():
        if kind != "gz":
            return shutil.make_archive(tmp_path / "export", kind, tmp_path / "export")
        (tmp_path / "admin.jsonl.gz").write_bytes(gzip.compress(file.read_bytes()))
        return str(tmp_path / "admin.jsonl.gz")

    assert converted(packed()) == texts(packed()) == [record["text"] for record in STARTER[:3]]
    file.write_text(file.read_text() + "{oops")
    with pytest.raises(RbertError, match=r"admin\.jsonl(\.gz)?, line 4") as error:
        converted(packed())
    assert str(error.value).startswith(packed())
    with open(path := packed(), "r+b") as archive:
        archive.truncate(60)
    for read in converted, texts:
        with pytest.raises(RbertError, match="cannot be unpacked"):
            read(path)


def test_brat_in_an_archive_with_odd_member_names(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for path in (CASES / "brat_inception").iterdir():
            archive.writestr(f"/../{path.name}", path.read_bytes())
    assert converted(tmp_path / "a.zip") == converted(CASES / "brat_inception")
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


def test_an_archive_past_the_limit_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.jsonl", "")
        archive.infolist()[0].file_size = 2**30 + 1
    for read in converted, texts:
        with pytest.raises(RbertError, match=r"a\.zip unpacks to over 1 GiB"):
            read(tmp_path / "a.zip")
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(b"a" * 2**20) * 50)
    with pytest.raises(RbertError, match="line 1: over 50,000,000 characters"):
        texts(tmp_path / "a.jsonl.gz")


def test_linked_folders_are_read_once(tmp_path):
    save(tmp_path / "elsewhere" / "a.jsonl", STARTER[:2])
    save(tmp_path / "unrelated.jsonl", STARTER[2:4])
    folder = tmp_path / "input"
    folder.mkdir()
    for name, target in ("a", "../elsewhere"), ("b", "../elsewhere"), ("loop", "."), ("up", ".."):
        (folder / name).symlink_to(target)
    assert texts(folder) == converted(folder) == [record["text"] for record in STARTER[:2]]


def test_notes_beside_tables_are_set_aside(tmp_path):
    (tmp_path / "a.csv").write_text("text\nAda\n")
    (tmp_path / "notes.txt").write_text("Exported in May.")
    assert texts(tmp_path, "csv") == ["Ada", "no column 'text': give --text-field"]


def test_a_row_with_broken_quoting_is_set_aside_alone(tmp_path):
    (tmp_path / "a.csv").write_text('id,text\n"1","He said "hi" twice"\n"2","Fine"\n')
    broken, fine = texts(tmp_path / "a.csv")
    assert broken.startswith("broken quoting") and fine == "Fine"


def test_a_json_list_under_the_suffix_of_json_lines(tmp_path):
    (tmp_path / "a.jsonl").write_text('[\n {"text": "Ada"},\n {"text": "Bo"}\n]')
    assert texts(tmp_path / "a.jsonl") == ["Ada", "Bo"]
