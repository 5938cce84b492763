import pytest

from crowdgauge.analytics.accuracy import TallyMark
from crowdgauge.app.audit import tally_csv
from crowdgauge.config import Line
from crowdgauge.errors import UserError

LINES = [
    Line(id="door", name="Main door", start=(0, 0), end=(1, 1)),
    Line(id="tür", start=(0, 1), end=(1, 0)),
]
HEADER = "time,line,direction\n"
PLAIN = f"{HEADER}83.5,door,in\n2,tür,out\n"


@pytest.fixture
def read_tally(tmp_path):
    def read_content(content, duration_seconds=100):
        path = tmp_path / "tally.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tally_csv.TallyFile(path, LINES).parse_marks(duration_seconds)

    return read_content


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(",", "\t").encode("utf-16"),
        PLAIN.replace("ü", "u\N{COMBINING DIAERESIS}"),
        "sep=;\nTime (s);Line;Direction\n83,5;Main Door;IN\n;;\n2;TÜR; Out \n",
        'Tally, 3 May,,\n\n,direction,note,line,time\n,in,"a,\nb",door,"83,500"\n,out,,tür,2',
        f"{HEADER}# first part\n1:23.5,door,in,,\n{HEADER}12:00:02 AM,tür,out\n",
        f"{HEADER}00:01:23.500, door, in\n2 s,tür,out",
    ],
)
def test_dialects_give_the_same_marks(read_tally, content):
    assert read_tally(content) == [TallyMark(83.5, "door", "in"), TallyMark(2, "tür", "out")]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["1,234.5", "1,300"], [1234.5, 1300]),
        (["1.234,5", "1.300"], [1234.5, 1300]),
        (["1 234,5", "1'300"], [1234.5, 1300]),
        (["1.234", "12.345"], [1.234, 12.345]),
        (["1,234", "0,5"], [1.234, 0.5]),
    ],
)
def test_other_rows_decide_between_decimal_mark_and_grouping(read_tally, times, expected):
    content = "time;line;direction\n" + "".join(f"{time};door;in\n" for time in times)
    assert [mark.time for mark in read_tally(content, 1800)] == expected


def test_legacy_encoding_of_unused_column_is_ignored(read_tally):
    content = "time,line,direction,note\n1,door,in,café\n".encode("cp1252")
    assert read_tally(content) == [TallyMark(1, "door", "in")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header row"),
        (b"PK\x03\x04\0\0", "save the file as CSV"),
        ("time (ms),line,direction\n1,door,in", "no header row"),
        ("time,time,line,direction\n", "line 1: there are two columns 'time'"),
        (f"{HEADER}1,door,in\n2,dor,in", "line 3: .* no line 'dor'; did you mean 'door'"),
        (PLAIN.encode("cp1252"), "line 3: .*save the file as CSV UTF-8"),
        (f"{HEADER}1,door,left", "line 2: direction 'left'"),
        (f"{HEADER}1,door", "line 2: direction ''"),
        *((f"{HEADER}{time},door,in", "not seconds") for time in ("", "-1", "nan", "#N/A", "1:75")),
        (f"{HEADER}01:23:00,door,in", "is 4980 s, but the video ends at 1800.0 s.*h:mm:ss"),
        (f'{HEADER}"1,234",door,in', "seconds or thousands"),
        ("line,direction,time\ndoor,in,1,5", "quote a decimal comma"),
        (f'{HEADER}1,door,in,"note\n2,door,in\n', "quote before .* is not closed"),
    ],
)
def test_invalid_tally_is_rejected_with_its_cause(read_tally, content, message):
    with pytest.raises(UserError, match=message):
        read_tally(content, 1800)


def test_oversized_file_is_rejected(read_tally):
    with pytest.raises(UserError, match="larger than 16 MB"):
        read_tally(b"\n" * (tally_csv.MAX_FILE_BYTES + 1))
