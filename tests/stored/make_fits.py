"""How ``fits-format-1.zip`` was made, at commit 70fca09: run this in an empty folder, and zip the folder."""

import revealed

if __name__ == "__main__":
    size = {"people": 5, "sessions": 2}
    clicks = revealed.simulate_shopping(pages=2, steps=6, **size).log
    trials = revealed.simulate_belief(task="reversal", steps=20, **size).log
    planners = revealed.simulate_planning(**size)
    alone = {"task": "reversal", "rivals": "none", "max_iterations": 8}
    cases = {
        "shopping-bayes": (clicks, {"reward": "satiation", "by": "gender", "brief": True}),
        "shopping-maxent": (clicks, {"method": "maxent", "brief": True}),
        "shopping-browsing": (clicks, {"reward": "browsing", "by": "gender"}),
        "shopping-grid": (clicks, {"method": "grid"}),
        "belief-bayes": (trials, alone),
        "belief-latent": (trials, alone | {"model": "latent"}),
        "planning-shared": (planners.log, {"task": planners.task, "shared": True, "discount": 0.8}),
    }
    for name, (log, options) in cases.items():
        task, table = name.partition("-")[0], log.to_frame()
        late = (table["session"] == "1") & (table["step"] >= 3)
        fit = getattr(revealed, f"fit_{task}")(table[~late], **options)
        fit.save(name)
        table[late].to_csv(f"{name}/test.csv", index=False)
        predictions = getattr(revealed, f"predict_{task}")(fit, f"{name}/test.csv")
        predictions.table.to_csv(f"{name}/predictions.csv", index=False)
