"""Popularity in recommender systems: SVD++, PBSVD++, neighbourhood CF and their evaluation."""

from poprec.data.datasets import load_dataset, load_split
from poprec.data.ratings import Ratings
from poprec.data.readers.reading import read_ratings, read_split
from poprec.data.splits import split
from poprec.errors import PoprecError
from poprec.evaluation.bias import popularity_bias
from poprec.evaluation.groups import user_groups
from poprec.evaluation.metrics import evaluate, user_metrics
from poprec.evaluation.papers.simulation import SimulatedUsers, Simulation
from poprec.evaluation.prediction import learning_curve, rating_errors
from poprec.evaluation.trec import write_qrels, write_trec
from poprec.evaluation.trials import run_trials
from poprec.evaluation.tuning import Goal, Tuned, tune
from poprec.models.base import Recommender, Users, load_model
from poprec.models.baselines import MovieAvg, PureSVD, RandomList, TopDPI, TopLiked, TopPop
from poprec.models.dpi import dpi
from poprec.models.factors.factorisation import BPR, IALS
from poprec.models.factors.mahout import MahoutSVDpp
from poprec.models.factors.svdpp import SVDpp
from poprec.models.neighbours import ItemKNN, RP3beta, UserKNN
from poprec.models.neighbours.ease import EASE
from poprec.models.refinement import Dialogue, fill_cells
from poprec.models.rerankers.long_tail import CalibratedPopularity, XQuAD
from poprec.models.rerankers.ordering import Profile, ranked_by, scaled, vectorised
from poprec.models.rerankers.pbsvdpp import BalancedReranker, PBSVDpp
from poprec.models.rerankers.personal import PersonalPopularity
from poprec.models.rerankers.reranker import Reranker
from poprec.models.rerankers.rescaled import Discounted, Trending
from poprec.models.scores import Scores
from poprec.report.comparison import compare
from poprec.report.study import Study
from poprec.resources import threads
from poprec.runs.run import Run
from poprec.runs.sources import for_each
from poprec.runs.stage import start
from poprec.runs.sweeps.running import sweep

__all__ = [
    "BPR",
    "EASE",
    "IALS",
    "BalancedReranker",
    "CalibratedPopularity",
    "Dialogue",
    "Discounted",
    "Goal",
    "ItemKNN",
    "MahoutSVDpp",
    "MovieAvg",
    "PBSVDpp",
    "PersonalPopularity",
    "PoprecError",
    "Profile",
    "PureSVD",
    "RP3beta",
    "RandomList",
    "Ratings",
    "Recommender",
    "Reranker",
    "Run",
    "SVDpp",
    "Scores",
    "SimulatedUsers",
    "Simulation",
    "Study",
    "TopDPI",
    "TopLiked",
    "TopPop",
    "Trending",
    "Tuned",
    "UserKNN",
    "Users",
    "XQuAD",
    "compare",
    "dpi",
    "evaluate",
    "fill_cells",
    "for_each",
    "learning_curve",
    "load_dataset",
    "load_model",
    "load_split",
    "popularity_bias",
    "ranked_by",
    "rating_errors",
    "read_ratings",
    "read_split",
    "run_trials",
    "scaled",
    "split",
    "start",
    "sweep",
    "threads",
    "tune",
    "user_groups",
    "user_metrics",
    "vectorised",
    "write_qrels",
    "write_trec",
]
