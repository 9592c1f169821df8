"""Trains a RecBole model for lightgcn.py. It runs in RecBole's own environment, without poprec.

The folder holds pairs.npy and settings.json. This adds result.npz, with the seconds of each epoch
and the final vectors in the order of the given rows.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.trainer import Trainer
from recbole.utils import get_model, init_seed

os.chdir(sys.argv.pop())  # RecBole reads the arguments too, and writes logs where it runs
settings = json.loads(Path("settings.json").read_text())
torch.set_num_threads(settings.pop("threads"))

pairs = pd.DataFrame(np.load("pairs.npy"), columns=["user_id:token", "item_id:token"])
Path("pairs").mkdir()
pairs.to_csv("pairs/pairs.inter", sep="\t", index=False)
all_for_training = {"split": {"RS": [1, 0, 0]}, "order": "RO", "group_by": "none", "mode": "full"}
settings |= {"data_path": ".", "use_gpu": False, "eval_args": all_for_training}
config = Config(settings.pop("model"), "pairs", config_dict=settings)
init_seed(config["seed"], config["reproducibility"])
dataset = create_dataset(config)
batches = data_preparation(config, dataset)[0]
assert len(batches.dataset) == len(pairs)
model = get_model(config["model"])(config, batches.dataset)
trainer = Trainer(config, model)

seconds = []
for epoch in range(config["epochs"]):
    started = time.perf_counter()
    trainer._train_epoch(batches, epoch)
    seconds.append(time.perf_counter() - started)

if config["model"] == "LightGCN":
    tables = model.forward()
else:
    tables = model.user_embedding.weight, model.item_embedding.weight
p, q = (
    table.detach().numpy()[dataset.token2id(field, [str(row) for row in range(len(table) - 1)])]
    for field, table in zip(("user_id", "item_id"), tables, strict=True)
)
np.savez("result.npz", seconds=seconds, p=p, q=q)
