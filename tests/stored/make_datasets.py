"""How ``datasets-0.2.0.zip`` was made: run this in an empty folder with that release installed, and zip the folder."""

import os
from pathlib import Path

import revealed

if __name__ == "__main__":
    os.environ["MINARI_DATASETS_PATH"] = str(Path("datasets").absolute())
    size = {"people": 3, "sessions": 2, "steps": 4}
    for name, cohort in {
        "satiation": revealed.simulate_shopping(effect=1, drift=0.3, steps_spread=0.5, **size),
        "browsing": revealed.simulate_shopping(reward="browsing", **size),
        "tables": revealed.simulate_belief(individuality=0.5, **size),
        "reversal": revealed.simulate_belief(task="reversal", **size),
        "tiger": revealed.simulate_belief(task="tiger", **size),
    }.items():
        revealed.to_minari(cohort, f"{name}-v0")
        Path(name).mkdir()
        for file in {"events.csv", "truth.csv", "true_beliefs.csv"} & cohort.files().keys():
            cohort.files()[file].to_csv(Path(name, file), index=False)
