"""A command's output replaces the old file only once it is whole."""

import os

import pytest

from flatwood.toolchain.outputs import replacing, write_page


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_an_output_keeps_its_permissions(tmp_path, usual_umask, mode):
    write_page(page := tmp_path / "page.html", "old")
    assert page.stat().st_mode & 0o777 == 0o644
    page.chmod(mode)
    write_page(page, "new")
    assert (page.read_text(), page.stat().st_mode & 0o777) == ("new", mode)


def test_a_failure_leaves_the_old_output_and_nothing_else(tmp_path):
    def fail_halfway():
        with replacing(page) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    write_page(page := tmp_path / "page.html", "old")
    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(page, "old")]
