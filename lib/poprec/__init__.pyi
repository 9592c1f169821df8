# The public names. "x as x" is how a stub says that it exports x.
from . import (
    data as data,
    errors as errors,
    evaluation as evaluation,
    models as models,
    report as report,
)
from .data.datasets import (
    PAPER_COUNTS as PAPER_COUNTS,
    load_dataset as load_dataset,
    load_split as load_split,
)
from .data.ratings import Ratings as Ratings
from .data.readers.reading import read_ratings as read_ratings, read_split as read_split
from .data.splits import split as split
from .errors import PoprecError as PoprecError
from .evaluation import statistics as statistics
from .evaluation.bias import long_tail as long_tail, popularity_bias as popularity_bias
from .evaluation.description import Tuned as Tuned
from .evaluation.goals import Goal as Goal
from .evaluation.groups import user_groups as user_groups
from .evaluation.loop import clicks_by_rank as clicks_by_rank
from .evaluation.metrics import evaluate as evaluate, user_metrics as user_metrics
from .evaluation.papers import almu as almu, anelli as anelli, exposure as exposure, saia as saia
from .evaluation.papers.simulation import SimulatedUsers as SimulatedUsers, Simulation as Simulation
from .evaluation.prediction import learning_curve as learning_curve, rating_errors as rating_errors
from .evaluation.trec import write_qrels as write_qrels, write_trec as write_trec
from .evaluation.tuning import tune as tune
from .models.base import Recommender as Recommender, Users as Users, load_model as load_model
from .models.baselines import (
    MovieAvg as MovieAvg,
    PureSVD as PureSVD,
    RandomList as RandomList,
    TopDPI as TopDPI,
    TopLiked as TopLiked,
    TopPop as TopPop,
)
from .models.dpi import dpi as dpi
from .models.factors.bpr import BPR as BPR
from .models.factors.ials import IALS as IALS
from .models.factors.lightgcn import LightGCN as LightGCN
from .models.factors.losses import (
    IPS as IPS,
    MACR as MACR,
    PD as PD,
    SampledSoftmax as SampledSoftmax,
)
from .models.factors.mahout import MahoutSVDpp as MahoutSVDpp
from .models.factors.svdpp import SVDpp as SVDpp
from .models.neighbours import ItemKNN as ItemKNN, RP3beta as RP3beta, UserKNN as UserKNN
from .models.neighbours.ease import EASE as EASE
from .models.refinement import (
    Dialogue as Dialogue,
    Refinement as Refinement,
    fill_cells as fill_cells,
)
from .models.rerankers.long_tail import CalibratedPopularity as CalibratedPopularity, XQuAD as XQuAD
from .models.rerankers.ordering import (
    Profile as Profile,
    ranked_by as ranked_by,
    scaled as scaled,
    vectorised as vectorised,
)
from .models.rerankers.pbsvdpp import BalancedReranker as BalancedReranker, PBSVDpp as PBSVDpp
from .models.rerankers.personal import PersonalPopularity as PersonalPopularity
from .models.rerankers.reranker import Reranker as Reranker
from .models.rerankers.rescaled import Discounted as Discounted, Trending as Trending
from .models.scores import Scores as Scores
from .report import captions as captions
from .report.loop import simulate as simulate
from .report.study import Study as Study
from .report.trials import compare as compare, run_trials as run_trials
from .resources import threads as threads
from .runs.per_run import per_run as per_run
from .runs.run import Run as Run
from .runs.sources import for_each as for_each, load_data as load_data
from .runs.stage import start as start
from .runs.sweeps.running import sweep as sweep
