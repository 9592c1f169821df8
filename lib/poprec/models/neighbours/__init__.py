"""Neighbourhood collaborative filtering, as in Almu et al. 2019, and the RP3β random walk."""

from poprec.models.neighbours.item_knn import ItemKNN
from poprec.models.neighbours.rp3beta import RP3beta
from poprec.models.neighbours.user_knn import UserKNN

__all__ = ["ItemKNN", "RP3beta", "UserKNN"]
