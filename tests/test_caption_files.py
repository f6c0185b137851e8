"""Caption files as people save them give each caption as it was written."""

import csv
import io
import json
import tempfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from attncli import UserError
from reading import read, write

ROWS = [
    ("a.jpg", "A dog, wet and happy, runs"),
    ("a.jpg", "Un café très chaud"),
    ("b é.jpg", 'He says "hi"; she waves'),
]
CLEAN = 'image,caption\na.jpg,"A dog, wet and happy, runs"\na.jpg,Un café très chaud\n'
CLEAN += 'b é.jpg,"He says ""hi""; she waves"\n'
EXPECTED = {"a.jpg": [ROWS[0][1], ROWS[1][1]], "b é.jpg": [ROWS[2][1]]}


def lines(form):
    return "".join(form.format(name, caption, i) + "\n" for i, (name, caption) in enumerate(ROWS))


COCO = {
    "images": [{"id": 1, "file_name": "a.jpg"}, {"id": 2, "file_name": "b é.jpg"}],
    "annotations": [{"image_id": 1 + i // 2, "caption": f" {c}\n"} for i, (_, c) in enumerate(ROWS)],
}
KARPATHY = {
    "images": [
        {
            "filename": "a.jpg",
            "filepath": "Images",
            "split": "restval",
            "sentences": [{"raw": c} for _, c in ROWS[:2]],
        },
        {"filename": "b é.jpg", "split": "val", "sentences": [{"tokens": ROWS[2][1].split()}]},
    ]
}
FILES = {
    "clean.csv": CLEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "excel.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "unicode.txt": ("image\tcaption\n" + lines("{}\t{}")).encode("utf-16"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": "sep=;\nImage;Caption\n" + lines("{};{}"),
    "blank.csv": CLEAN.replace("\n", "\n\n,\n"),
    "title.csv": "My pictures,\n\n" + CLEAN,
    "title-only.csv": "My pictures\n" + lines("{},{}"),
    "upper.csv": CLEAN.replace("image,caption", " File Name , CAPTION"),
    "foreign.csv": CLEAN.replace("image,caption", "Bild,Beschreibung"),
    "unquoted.txt": "image,caption\n" + lines("{},{}"),
    "headerless.txt": lines("{},{}"),
    "trailing.csv": CLEAN.replace("\n", ",,\n"),
    "swapped.csv": "caption,image\n" + lines("{1},{0}"),
    "indexed.csv": ",image,caption,rating\n" + lines("{2},{0},{1},5"),
    "joined.csv": CLEAN.replace("b é", "image,caption\nb é"),
    "windows.csv": "image,caption\n" + lines("C:\\Users\\me\\Images\\{},{}"),
    "unix.csv": "image,caption\n"
    + lines("/home/me/data/{},{}").replace("a.jpg", "A.JPG").replace("é.", "e\u0301."),
    "stems.csv": CLEAN.replace(".jpg", ""),
    "stray-quote.csv": "image,caption\n" + lines("{},{}").replace(",A dog", ',"A dog'),
    "results.csv": "image_name| comment_number| comment\n" + lines("{0}| {2}| {1}").replace("2| ", "2   "),
    "photos.token.txt": lines("{0}#{2}\t{1}"),
    "chinese-style.txt": lines("{0}#zhc#{2} {1}"),
    "metadata.csv": CLEAN.replace("image,caption", "file_name,text"),
    "metadata.jsonl": "".join(json.dumps({"file_name": n, "text": c, "id": 1}) + "\n" for n, c in ROWS),
    "Metadata.jsonl": "".join(json.dumps({"image": n, "captions": [c]}) + "\r" for n, c in ROWS),
    "coco.json": json.dumps(COCO, ensure_ascii=False).encode("utf-8-sig"),
    "colon.txt": lines("{}: {}"),
    "dash.txt": "My pictures\n" + lines("{} - {}"),
    "space.txt": lines("{} {}"),
    "quoted.token.txt": CLEAN.partition("\n")[2].replace(".jpg", ".jpg#0"),
    "backslashes.csv": CLEAN.replace('""hi""', '\\"hi\\"'),
    "list.json": json.dumps([{"image": n, "caption": c} for n, c in ROWS]),
    "pairs.json": json.dumps(ROWS),
    "wrapped.json": json.dumps({"version": 1, "data": [{"image": n, "caption": c} for n, c in ROWS]}),
    "repeats.json": "{" + ",".join(f"{json.dumps(n)}: {json.dumps(c)}" for n, c in ROWS) + "}",
    "spellings.jsonl": "".join(
        json.dumps({"Image" if "é" in n else "image": n, "text": c}) + "\n" for n, c in ROWS
    ),
    "map.json": json.dumps(EXPECTED),
    "stem-map.json": json.dumps({n[:-4]: {"caption": c, "tags": "x, y"} for n, c in EXPECTED.items()}),
    "nested.json": json.dumps(
        [{"file": n, "captions": [{"text": t} for t in c]} for n, c in EXPECTED.items()]
    ),
    "any-name.jsonl": "".join(json.dumps({"image": n, "caption": c}) + "\n" for n, c in ROWS),
    "lines.json": "".join(json.dumps({"image": n, "caption": c}) + "\n" for n, c in ROWS),
    "map-lines.jsonl": "".join(json.dumps({n: c}) + "\n" for n, c in ROWS),
    "karpathy.json": json.dumps(KARPATHY),
}


@pytest.mark.parametrize("name", FILES)
def test_files_as_people_save_them(name, tmp_path):
    write(tmp_path, {name: FILES[name]}, ["Images/a.jpg", "Images/b é.jpg"])
    for path in tmp_path, tmp_path / name:
        data = read(path)
        assert (data.captions, data.problems) == (EXPECTED, [])
        assert f"File: {name}" in data.summary


@settings(
    derandomize=True, max_examples=150, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(
    texts=st.lists(st.text("ab é狗,;|\t\"'\n", max_size=12).map("dog {}".format), min_size=1, max_size=6),
    separator=st.sampled_from(",;|\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    header=st.booleans(),
)
def test_any_written_table_reads_back(texts, separator, quoting, ending, encoding, header):
    writer = csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator=ending)
    writer.writerows([("image", "caption")] * header + [("a.jpg", caption) for caption in texts])
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), {"captions.csv": text.getvalue().encode(encoding)})
        assert read(Path(folder, "captions.csv")).captions == {"a.jpg": [text.strip() for text in texts]}


@pytest.mark.parametrize(
    ("written", "captions"),
    [
        ("1,000 dogs ,  wet", ["1,000 dogs ,  wet"]),
        ('"Stop" says the sign', ['"Stop" says the sign']),
        ('A sign says, "stop, now"', ['A sign says, "stop, now"']),
        ('"Stop" and "Go"', ['"Stop" and "Go"']),
        ('A 5" nail', ['A 5" nail']),
        ('"wet\nand happy"', ["wet\nand happy"]),
        ("A bus, train", ["A bus, train"]),
        ("-5 mm", ["-5 mm"]),
        ("null result", ["null result"]),
        ("[sic] a dog", ["[sic] a dog"]),
        ('"A dog, wet","Another view"', ["A dog, wet", "Another view"]),
        ('"[""A dog."", ""It\'s wet""]"', ["A dog.", "It's wet"]),
        ("['A dog, wet', \"It's wet\"]", ["A dog, wet", "It's wet"]),
        ("['A dog' 'Another']", ["A dog", "Another"]),
    ],
)
def test_a_cell_gives_its_captions_exactly(written, captions, tmp_path):
    data = read(write(tmp_path, {"c.csv": f"image,caption\na.jpg,{written}\nb.jpg,A cat\n"}))
    assert (data.captions, data.problems) == ({"a.jpg": captions, "b.jpg": ["A cat"]}, [])


@pytest.mark.parametrize("written", ['"A dog, wet",checked', "A dog runs,Another view", "A dog,train"])
def test_a_row_with_more_than_a_caption_is_named(written, tmp_path):
    data = read(write(tmp_path, {"c.csv": f"image,caption\na.jpg,{written}\nb.jpg,A cat\n"}))
    assert (data.captions, data.origins) == ({"b.jpg": ["A cat"]}, ["c.csv:2"])


@pytest.mark.parametrize("mark", ["NA", "#N/A", "nan", "NULL", "None", "#VALUE!"])
def test_missing_values_are_named_unless_meant(mark, tmp_path):
    write(tmp_path, {"c.csv": f"image,caption\na.jpg,{mark}\nb.jpg,A cat\n"})
    assert (read(tmp_path).captions, read(tmp_path).origins) == ({"b.jpg": ["A cat"]}, ["c.csv:2"])
    assert read(tmp_path, missing="").captions["a.jpg"] == [mark]


def test_a_token_files_further_columns_are_not_the_caption(tmp_path):
    rows = "a.jpg#0\tA dog by a train\ttrain\nb.jpg#0\tA cat\ttest\nb.jpg#1\tA cat\tAnn\n"
    data = read(write(tmp_path, {"c.txt": rows}))
    assert data.captions == {"a.jpg": ["A dog by a train"], "b.jpg": ["A cat"]}
    assert (data.splits, data.origins) == ({"a.jpg": "train", "b.jpg": "test"}, ["c.txt:3"])


@pytest.mark.parametrize(
    ("caption", "encoding"),
    [("un niño con una piñata en el jardín", "cp1252"), ("a dog’s café, and the cat’s “crème”", "cp1252"),
     ("Собака бежит по траве", "cp1251"), ("一只狗在草地上奔跑", "gbk"), ("كلب يركض على العشب", "cp1256"),
     ("pies biegnie po łące", "cp1250"), ("兩個孩子在公園裡玩球，一隻狗跟著他們", "big5"),
     ("Küçük bir çocuk ağacın altında koşuyor", "cp1254"), ("เด็กสองคนเล่นฟุตบอลในสวน", "cp874"),
     ("Une fillette près de la fenêtre à côté du garçon", "mac-roman")],
)  # fmt: skip
def test_a_code_page_is_guessed_aloud(caption, encoding, tmp_path):
    data = read(write(tmp_path, {"c.csv": f"image,caption\na.jpg,{caption}\n".encode(encoding)}))
    assert data.captions == {"a.jpg": [caption]}
    assert caption in data.doubts[0] and "-o dataset.encoding" in data.doubts[0]


@pytest.mark.parametrize("caption", ["un niño con una piñata", "a dog’s café", "Un caffè"])
def test_too_few_accents_are_shown_as_read_and_the_option_settles_them(caption, tmp_path):
    write(tmp_path, {"c.csv": f"image,caption\nb.jpg,plain\na.jpg,{caption}\n".encode("cp1252")})
    guessed, told = read(tmp_path), read(tmp_path, encoding="cp1252")
    assert guessed.captions["a.jpg"][0] in guessed.doubts[0]
    assert (told.captions["a.jpg"], told.doubts) == ([caption], []) and "cp1252" in told.summary


def workbook(file, **pages):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in pages.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(file)


def test_a_workbook_with_a_title_numbers_and_a_cover(tmp_path):
    rows = [
        ["My pictures"],
        [],
        [None, "id", "caption"],
        [None, 1.0, "A dog,\nwet"],
        [None, 2, 42],
        [None, 2, 0.1],
    ]
    write(tmp_path, pictures=["001.jpg", "002.jpg"])
    workbook(tmp_path / "c.xlsx", cover=[["Made by us"]], data=[*rows, [None, 1, "#N/A"]])
    data = read(tmp_path)
    assert data.captions == {"001.jpg": ["A dog,\nwet"], "002.jpg": ["42", "0.1"]}
    assert data.origins == ["c.xlsx:data:7"] and "Sheet: data" in data.summary


def test_several_worksheets_are_splits_or_need_a_choice(tmp_path):
    first, second = ([["image", "caption"], [name, "A dog"]] for name in ("a.jpg", "b.jpg"))
    workbook(write(tmp_path) / "c.xlsx", Train=first, Test=second)
    assert read(tmp_path).splits == {"a.jpg": "train", "b.jpg": "test"}
    workbook(tmp_path / "c.xlsx", draft=first, final=second)
    with pytest.raises(UserError, match="draft, final.*-o dataset.sheet"):
        read(tmp_path)
    assert read(tmp_path, sheet="final").captions == {"b.jpg": ["A dog"]}


def test_numbers_in_json_stay_as_written(tmp_path):
    rows = '[{"id": 1.0, "caption": 2.50}, {"id": 2, "caption": 7}]'
    assert read(write(tmp_path, {"c.json": rows}, ["1.jpg", "2.jpg"])).captions == {
        "1.jpg": ["2.50"],
        "2.jpg": ["7"],
    }


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("captions.json", "[" * 100_000, "nested too deeply"),
        ("coco.json", '{"images": [], "annotations": [{"caption": ' + "[" * 100_000, "nested too deeply"),
        ("captions.json", '[{"image": "a.jpg",\n"caption": }]', "captions.json:2 is not valid JSON"),
        ("captions.jsonl", "[" * 100_000, "has no line like"),
        ("captions.xlsx", "image,caption", "as a workbook"),
        ("captions.parquet", "image,caption", "as Parquet"),
        ("captions.csv", "image,caption\n", "has no rows"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_file_gives_its_cause(name, content, message, tmp_path):
    for path in write(tmp_path, {name: content}), tmp_path / name:
        with pytest.raises(UserError, match=message):
            read(path)


def test_bad_lines_of_json_cost_only_themselves(tmp_path):
    nested = '{"image": "b.jpg", "caption": ' + '{"text": [' * 400 + "]}" * 400 + "}"
    rows = ['{"image": "a.jpg", "caption": "A dog"}', "[" * 100_000, '{"image": "b.jpg", "capt', nested]
    data = read(write(tmp_path, {"c.jsonl": "\n".join(rows)}))
    assert (data.captions, data.origins) == ({"a.jpg": ["A dog"], "b.jpg": []}, ["c.jsonl:2", "c.jsonl:3"])
