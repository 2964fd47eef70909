import pytest


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, exactly as given, and return its path."""

    def write(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
