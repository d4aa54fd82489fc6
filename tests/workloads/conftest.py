import pytest

from tests.workloads.test_cases import as_csv


@pytest.fixture
def write(tmp_path):
    def write(content, name="cases.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(
            (content if isinstance(content, str) else as_csv(content)).encode(encoding)
        )
        return tmp_path / name

    return write
