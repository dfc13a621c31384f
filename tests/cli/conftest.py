import pytest
from harness import copy_fixtures


@pytest.fixture(autouse=True)
def work_folder(tmp_path, monkeypatch):
    """Each test starts in a folder of its own, which holds copies of the fixtures."""
    folder = tmp_path / "work"
    folder.mkdir()
    copy_fixtures(folder)
    monkeypatch.chdir(folder)
    return folder
