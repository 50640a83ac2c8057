import bz2
import gzip
import lzma
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_svmlight_file

from flatwood.data import streams
from flatwood.data._svmlight import LineError, parse
from flatwood.data.labels import read_ranking
from flatwood.data.svmlight import read_blocks
from flatwood.errors import DataError
from tests.support import shares

CLEAN = b"2 qid:7 1:0.5 3:-2\n0 qid:7 2:1e3\n1 qid:3 1:4 4:0.25\n"
ROWS = [[0.5, 0, -2, 0], [0, 1000, 0, 0], [4, 0, 0, 0.25]]


@pytest.fixture
def write(tmp_path):
    def write(content, name="rows.txt"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.fixture(params=[8, 19, 20, 1 << 20])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", request.param)


def dense(blocks):
    return np.vstack([block.X.toarray() for block in blocks]).tolist()


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(b"\n", b" \r\n"),
        CLEAN.replace(b"\n", b" # doc\r"),
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b" ", b"\t "),
        b"# caf\xe9 9:9\n\n" + CLEAN.replace(b"\n", b"#5:1\n  \n"),
        CLEAN.replace(b"1:0.5 3:-2", b"3:-2. 1:+.5").replace(b"qid:7 2", b"qid:007 2"),
        gzip.compress(b"\xef\xbb\xbf" + CLEAN, mtime=0),
        bz2.compress(CLEAN),
        lzma.compress(CLEAN),
    ],
    ids=range(11),
)
def test_every_spelling_gives_the_same_rows(write, content):
    X, y, qid = read_ranking(write(content))
    assert (X.tolist(), y.tolist(), qid.tolist()) == (ROWS, [2, 0, 1], [7, 7, 3])


@pytest.mark.parametrize("name", ["mq2008_fold1/test.txt", "mslr_sample/vali.txt"])
def test_real_files_equal_scikit_learns_reading(data_dir, name):
    X, y, qid = load_svmlight_file(data_dir / "ltr" / name, query_id=True)
    for ours, theirs in zip(read_ranking(data_dir / "ltr" / name), (X.toarray(), y, qid), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@given(
    st.floats().map(repr)
    | st.from_regex(r"[-+]?([0-9]{1,21}\.?[0-9]{0,21}|\.[0-9]{1,25})([eE]-?[0-9]{1,3})?", fullmatch=True)
    | st.integers(2**53 - 9, 2**53 + 9).map(lambda digits: f"0.{digits}")
)
def test_numbers_are_rounded_as_python_rounds_them(text):
    (values, _, _), labels, *_ = parse(memoryview(f"{text} 1:{text}\n".encode()), 9)
    assert values.tobytes() == labels.tobytes() == np.float64(float(text)).tobytes()


PIECES = [b"1", b":", b" ", b"qid:", b"\n", b"\r", b"#", b".", b"-", b"\0", b"1:1", b" 2:1", b"\n1 1:1\n"]
# These mostly join into lines that can be read.
SOUND_PIECES = [b"1 1:1\n", b"0 qid:1 2:-.5\r\n", b"2 3:1 # 4:1\n", b"\n", b" ", b"1"]


@shares.accepts(at_least=0.1)
@given(st.lists(st.sampled_from(PIECES)) | st.lists(st.sampled_from(SOUND_PIECES), min_size=1, max_size=5))
def test_any_bytes_are_parsed_or_blamed_on_one_of_their_lines(pieces):
    text = b"".join(pieces) + b"\n"
    try:
        _, labels, _, _, n_lines = parse(memoryview(text), 999)
    except LineError as error:
        shares.count(accepted=False)
        assert text.splitlines()[error.args[0]].strip()  # noqa: PT017
    else:
        shares.count(accepted=len(labels))
        assert n_lines == len(text.splitlines())


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"1 qid:3 1:0,5", "expected FEATURE:VALUE such as 3:0.5, got '1:0,5'"),
        (b"1 qid:3 1: 2:1", "expected FEATURE:VALUE"),
        (b"1 qid:3 -1:2", "expected FEATURE:VALUE"),
        (b"good qid:3 1:1", "expected a label such as 2, got 'good'"),
        (b"qid:3 1:1", "expected a grade"),
        (b"1 qid: 1:1", "expected a query id"),
        (b"1 1:1", "expected qid: on every line"),
        (b"1 qid:3 2:1 1:1 2:1", "feature 2 is given twice"),
        (b"1 qid:3 0:1", "found feature 0 .* --first-feature 0"),
        (b"1 qid:3 99999999999999999999999:1", "the feature number .* is over 100,000"),
    ],
)
def test_a_malformed_line_is_reported_by_number(write, line, message):
    content = (CLEAN + b"# note\n\n" + line + b"\n" + CLEAN).replace(b"\n", b"\r\n")
    with pytest.raises(DataError, match=f"rows.txt, line 6: {message}"):
        read_ranking(write(content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has no rows"),
        (CLEAN.decode().encode("utf-16"), "UTF-16"),
        (gzip.compress(CLEAN, mtime=0)[:-9], "cut short"),
        (b"1 1:1\n", "names no queries"),
        (b"1 qid:1 99999:1\n" * 2000, "too sparse"),
    ],
    ids=range(5),
)
def test_an_unusable_file_is_refused(write, content, message):
    with pytest.raises(DataError, match=message):
        read_ranking(write(content))


@pytest.mark.parametrize("ids", [[2**63 - 1, -5, 2**63 - 2], [2**64 - 1, 2**64 - 2, 1], ["b", "é", "7"]])
def test_query_ids_keep_every_digit(write, ids):
    assert read_ranking(write("".join(f"1 qid:{i} 1:1\n" for i in ids).encode())).qid.tolist() == ids


def test_queries_come_from_a_side_file(write):
    path = write(b"1 1:1\n0 1:2\n1 1:3\n")
    write(b"\xef\xbb\xbf2\r\n1\r\n\r\n", "rows.txt.query")
    assert read_ranking(path).qid.tolist() == [0, 0, 1]
    write(b"2\n2\n", "rows.txt.query")
    with pytest.raises(DataError, match=r"counts 4 rows, but .* has 3"):
        read_ranking(path)


def test_columns_do_not_depend_on_which_features_a_file_uses(write):
    path = write(b"1 qid:1 2:5\n")
    assert read_ranking(path, 4).X.tolist() == [[0, 5, 0, 0]]
    assert read_ranking(path, 4, first_feature=0).X.tolist() == [[0, 0, 5, 0]]


@pytest.mark.usefixtures("any_block_size")
def test_a_models_width_proves_the_numbering(write):
    assert dense(read_blocks(write(CLEAN), 4)) == ROWS
    assert dense(read_blocks(write(b"1 1:5\n1 1:6\n0:7\n"), 3)) == [[0, 5, 0], [0, 6, 0], [7, 0, 0]]
    with pytest.raises(DataError, match=r"neither feature 0 nor feature 5.*--first-feature 1"):
        next(read_blocks(write(CLEAN), 5))


def test_features_past_the_model_are_refused_or_dropped(write):
    with pytest.raises(DataError, match="line 3: found feature 4, but the model's features are 1 to 3"):
        dense(read_blocks(write(CLEAN), 3))
    assert dense(read_blocks(write(CLEAN), 3, wider_rows=True)) == [row[:3] for row in ROWS]


def test_blocks_tell_a_written_zero_from_an_absent_feature(write):
    (block,) = read_blocks(write(b"1 1:0 3:2\n"), 3)
    assert (block.X.indices.tolist(), block.X.data.tolist()) == ([0, 2], [0, 2])


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's peak memory from /proc")
def test_reading_holds_no_second_copy_even_if_the_last_row_is_widest(write):
    """It counts pages, since tracemalloc counts an array twice while NumPy resizes it in place."""
    line = b"1 qid:1 " + b" ".join(b"%d:%d" % (i, i) for i in range(1, 1000, 9)) + b"\n"
    script = """if True:
        import re, sys
        from flatwood.data.labels import ranking
        from flatwood.data import streams
        def peak():
            return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        streams.BLOCK_BYTES, before = 1 << 15, peak()
        X = ranking.read_ranking(sys.argv[1]).X
        print((peak() - before) / X.nbytes)
        assert (X[:-1, :999:9] == range(1, 1000, 9)).all() and not X[:-1, 992:].any()"""
    path = write(line * 10_000 + b"1 qid:1 1000:1\n")
    assert float(subprocess.check_output([sys.executable, "-c", script, path])) < 1.2


@pytest.mark.usefixtures("any_block_size")
def test_absent_features_can_be_read_as_missing(write):
    X = read_ranking(write(b"1 qid:1 1:0\n0 qid:1 3:2\n"), absent="missing").X
    np.testing.assert_array_equal(X, [[0, np.nan, np.nan], [np.nan, np.nan, 2]])


@pytest.mark.parametrize(
    ("name", "side_name"),
    [
        ("rows.txt", "rows.txt.weight"),
        ("rows.txt", "rows.txt.position.gz"),
        ("rows.txt.gz", "rows.txt.init"),
        ("rows.txt.xz", "rows.txt.xz.base_margin"),
    ],
)
def test_side_files_that_would_change_the_result_are_refused(write, name, side_name):
    write(b"1\n2\n3\n", side_name)
    with pytest.raises(DataError, match=f"{side_name} holds .* move or rename"):
        read_ranking(write(CLEAN, name))


def test_a_file_of_query_sizes_may_be_compressed(write):
    write(gzip.compress(b"1\n1\n"), "rows.txt.group.gz")
    assert read_ranking(write(b"1 1:1\n0 1:2\n")).qid.tolist() == [0, 1]
