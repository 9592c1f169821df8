"""Models that give each user and item a vector: SVD++, iALS, BPR and LightGCN."""
