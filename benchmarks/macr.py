"""MACR on Adressa beside its published recall, tuned with its own grid. It takes 15 minutes.

The validation set is uniform, and no choice sees the test set.
"""

import argparse

import poprec

# Each with its recall@20 in the README of github.com/weitianxin/MACR.
MODELS = {
    "mf": (poprec.MACR(layers=0, epochs=400), 0.106),
    "lightgcn": (poprec.MACR(), 0.130),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", nargs="?", choices=MODELS, help="run only this")
    parser.add_argument("--data-dir", help="where Adressa is, or is downloaded to")
    options = parser.parse_args()
    splits = {"adressa": poprec.load_split("adressa", data_dir=options.data_dir)}
    for name in [options.job] if options.job else MODELS:
        model, published = MODELS[name]
        methods = {name: poprec.Tuned(model, metric="recall", n=20)}
        metrics = ["recall", "hit_rate", "ndcg"]
        results = poprec.run_trials(methods, splits, seeds=5, at=20, metrics=metrics)
        print(results.summary()[["method", "metric", "value", "low", "high"]])
        print(results.tuning(), f"Published recall: {published:.3f}", sep="\n", flush=True)


if __name__ == "__main__":
    main()
