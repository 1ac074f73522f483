import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepsight import Box, KeepsightError
from keepsight_cli.tracking.corrections import read_corrections

CLEAN = "frame,target,x,y,width,height\n5,café,1200.5,20,30.25,40\n1009,café,,,,\n"
EXPECTED = {5: {"café": Box(1200.5, 20, 30.25, 40)}, 1009: {"café": None}}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("corrections") / "fixes.csv"

    def read(text, known=("café",)):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        script = read_corrections(path, known)
        return {
            frame: {name: target and target.box for name, target in changes.items()}
            for frame, changes in script.items()
        }

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n") + "\r\n\r\n",
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("café", "Cafe\u0301", 1),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        'frame,x,y,w,h,note\r\n5,1200.5,20,30.25,40,"déjà vu;\nagain"\r\n1009,,,,,\r\n'.encode("cp1252"),
        "frame;x;y;w;h\n5;1.200,5;20,000;30,25;40\n1.009;;;;\n",
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Match 3, second half,,,,\n\n" + CLEAN.replace(",", " , ") + ",,,,,\n# checked\n",
        "frame  x       y   w      h\n5      1200.5  20  30.25  40\n1009\n",
        'Note,Height (px),W,Y,X,ID,Frame,\nblurred,40,30.25,20,"1,200.5",café,5.0,\n,,,,,café,"1,009",\n',
        "frame,timestamp,target,status,x,y,width,height,confidence\n"
        "5,0.2,café,tracking,1200.5,20,30.25,40,0.9\n1009,40.4,café,lost,,,,,0.1\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, text):
    assert read(text) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5,café,10,20,30,40\n", "names the columns"),
        (CLEAN.encode("cp1252"), "line 2: .* CSV UTF-8"),
        (b"PK\3\4\0\0", "not text"),
        (CLEAN.replace(".", ","), "line 2 has more cells"),
        (CLEAN.replace("30.25", ""), "line 2: a box is four numbers"),
        (CLEAN.replace("30.25", "-3"), "line 2: A box needs"),
        (CLEAN.replace("\n5,", "\n5.5,"), "whole number"),
        (CLEAN + "5,café,1,2,30,40\n", "line 4: an earlier line"),
        (CLEAN + "7,cafe,,,,\n", "never given a box"),
        ("frame;x;y;w;h\n5;1,200;20;30;40\n", "decimal comma or a thousands comma"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, message):
    with pytest.raises(KeepsightError, match=message):
        read(text)


def test_with_several_targets_a_row_must_name_one(read):
    with pytest.raises(KeepsightError, match="which target"):
        read("frame,x,y,w,h\n5,10,20,30,40\n", known=["a", "b"])


sides = st.integers(200, 99999).map(lambda hundredths: hundredths / 100)


@given(
    st.dictionaries(st.integers(0, 10**6), st.tuples(sides, sides, sides, sides)),
    st.sampled_from([",.", ";,", "\t,", " ."]),
)
def test_boxes_survive_any_delimiter_and_decimal_mark(read, boxes, marks):
    table = [("frame", "x", "y", "width", "height"), *((frame, *box) for frame, box in boxes.items())]
    text = "\n".join(marks[0].join(str(cell).replace(".", marks[1]) for cell in row) for row in table)
    assert read(text) == {frame: {"café": Box(*box)} for frame, box in boxes.items()}


@given(st.text('0123456789,.;"\n\r\0 -einf#'))
def test_any_text_is_read_or_refused_by_name(read, body):
    try:
        script = read("frame,x,y,w,h\n" + body)
    except KeepsightError as error:
        assert error.code == "invalid_corrections"
    else:
        assert all(frame >= 0 for frame in script)
