import numpy as np
import pandas as pd
import pytest

import revealed
from revealed.experiments.goals import forecast, simulator


@pytest.fixture(scope="module", autouse=True)
def _small_simulations():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(simulator, "MOST_CELLS", 600_000)
        patch.setattr(forecast, "REPLAYED_CELLS", 60_000)
        yield


def shop_frame(sessions, seed):
    """A shop that the browsing reward does not assume. Half of the sessions have a cart, and half of those go on.

    A buyer pays on a second view of the checkout, and phones give up there more. Seen pages never come again.
    """
    rng, rows = np.random.default_rng(seed), []
    for number in range(sessions):
        device = ("desktop", "phone")[number % 2]
        pages = ["home", *["list"] * rng.integers(1, 3)]
        for page, chance in (
            ("cart", 0.5),
            ("checkout", 0.5),
            ("checkout", 0.9 - 0.5 * (number % 2)),
            ("thanks", 0.8),
        ):
            if rng.random() > chance:
                break
            pages.append(page)
        start = pd.Timestamp("2024-05-06") + pd.Timedelta(days=14 * number / sessions)
        for step, page in enumerate(pages):
            rows.append(
                (f"v{seed}-{number}", 0, start + pd.Timedelta(seconds=step), page, "page_view", device, None)
            )
        if page == "thanks":
            rows.append((*rows[-1][:4], "purchase", device, round(rng.uniform(20, 60), 2)))
    return pd.DataFrame(
        rows, columns=["person", "session", "time", "page", "event_name", "device", "revenue"]
    )


@pytest.fixture(scope="package")
def shop():
    return shop_frame


@pytest.fixture(scope="package")
def fit():
    return revealed.fit_shopping(shop_frame(3000, 0), reward="browsing").with_goal("thanks")
