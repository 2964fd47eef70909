import pytest

import revealed


@pytest.fixture(scope="session")
def validation():
    return revealed.validate_shopping(reward="browsing", people=150, pages=6, seed=3)
