"""Accuracy over five seeds, from the sweep in quality.toml."""

from pathlib import Path

import pandas as pd

from measuring import publish
from poprec.pipeline.sweep import sweep

if __name__ == "__main__":
    table = pd.read_csv(sweep(Path(__file__).with_suffix(".toml")))
    table["tuned"] = table["tuned"].notna()
    summary = table.groupby(["method", "tuned"], sort=False).agg(
        ndcg=("ndcg", "mean"),
        lowest=("ndcg", "min"),
        highest=("ndcg", "max"),
        disliked_share=("disliked_share", "mean"),
    )
    caption = "ml-small, 10 random test ratings per user: nDCG@10 on liked items over five seeds."
    publish("findings.md", "quality", summary.reset_index(), caption)
