import pytest

from tests.promises import write_release


@pytest.fixture(scope="session")
def next_release(tmp_path_factory):
    """The folder that a release made now would have."""
    write_release.main(folder := tmp_path_factory.mktemp("next") / "release")
    return folder
