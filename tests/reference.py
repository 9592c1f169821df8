"""The equations written out plainly, in float64, sharing no code with the library."""

import numpy as np


def svdpp(visits, rated, mu, p, q, y, rate, regularisation):
    """Koren's update, one rating at a time, with every y_j of the user moved at every step."""
    p, q, y = (np.array(each, np.float64) for each in (p, q, y))
    b_u, b_i = np.zeros(len(p)), np.zeros(len(q))
    for u, i, r in visits:
        root = np.sqrt(len(rated[u]))
        z = y[rated[u]].sum(axis=0) / root
        e = r - (mu + b_u[u] + b_i[i] + q[i] @ (p[u] + z))
        p_old, q_old = p[u].copy(), q[i].copy()
        b_u[u] += rate * (e - regularisation * b_u[u])
        b_i[i] += rate * (e - regularisation * b_i[i])
        p[u] += rate * (e * q_old - regularisation * p_old)
        q[i] += rate * (e * (p_old + z) - regularisation * q_old)
        y[rated[u]] += rate * (e * q_old / root - regularisation * y[rated[u]])
    return b_u, b_i, p, q, y


def algorithm_1(svd_rating, dpi, n, pool=None, window=1.0):
    """Saia's Algorithm 1 by its step numbers, from dicts over one user's unrated items."""
    everything = sorted(svd_rating, key=lambda item: (-svd_rating[item], item))
    candidates = everything[:pool]  # 2, 3
    chosen, t = [], 0  # 4
    for item in candidates:  # 5
        if svd_rating[item] + window > svd_rating[candidates[0]]:  # 6
            chosen.append(item)  # 7
            t += dpi[item]  # 8
    total, new_rating = sum(svd_rating[item] for item in chosen), {}
    for item in chosen:  # 11
        rating = svd_rating[item] / total  # 12
        alpha = dpi[item] / t if t else 0  # 13
        new_rating[item] = rating + alpha  # 14
    ordered = sorted(chosen, key=lambda item: -new_rating[item])  # 16
    return (ordered + everything[len(chosen) :])[:n]


def balanced(score, dpi, n, pool, window, weight):
    everything = sorted(score, key=lambda item: (-score[item], item))
    chosen = [item for item in everything[:pool] if score[item] + window > score[everything[0]]]

    def scaled(values):
        values = np.array([values[item] for item in chosen])
        return (values - values.min()) / (np.ptp(values) or 1)

    rho = dict(zip(chosen, scaled(score) + weight * scaled(dpi), strict=True))
    return (sorted(chosen, key=lambda item: -rho[item]) + everything[len(chosen) :])[:n]


def similarities(matrix, measure, popularity="none", support=0, positive=3):
    """Between the columns of a raters x targets matrix that is NaN where unrated."""
    rated, n = ~np.isnan(matrix), matrix.shape[1]
    centre = {"cosine": 0, "adjusted_cosine": np.nanmean(matrix, axis=1, keepdims=True)}
    x = np.nan_to_num(matrix - centre.get(measure, np.nanmean(matrix, axis=0)))
    counts = rated.sum(axis=0)
    liking = ((matrix >= positive).sum(axis=0) + 1) / (counts + 2)
    exponent = {"none": 0, "penalised": -0.5, "popularised": -0.5 * (1 - liking)}[popularity]
    w = (1.0 + counts) ** exponent
    result = np.zeros((n, n))
    for i in range(n):
        both = rated & rated[:, [i]]
        over_i, over_j = (both, both) if measure == "pearson" else (rated[:, [i]], rated)
        norms = np.sqrt((x[:, [i]] ** 2 * over_i).sum(axis=0) * (x**2 * over_j).sum(axis=0))
        np.divide((x[:, [i]] * x * both).sum(axis=0), norms, out=result[i], where=norms > 1e-9)
        result[i] *= w[i] * w * (np.minimum(both.sum(axis=0), support) / support if support else 1)
    np.fill_diagonal(result, 0)
    return result


def nearest(similarity, among, k):
    return sorted((j for j in among if similarity[j] > 0), key=lambda j: (-similarity[j], j))[:k]


def equation_5(matrix, similarity, rater, target, k):
    """Item-based on users x items; user-based on its transpose."""
    means = np.nanmean(matrix, axis=0)
    js = nearest(similarity[target], np.flatnonzero(~np.isnan(matrix[rater])), k)
    if not js:
        return means[target]
    weights = similarity[target, js]
    return means[target] + weights @ (matrix[rater, js] - means[js]) / np.abs(weights).sum()


def votes(matrix, similarity, k, neutral):
    """Raters x targets."""
    result = np.zeros(matrix.shape)
    for target in range(matrix.shape[1]):
        js = nearest(similarity[target], range(matrix.shape[1]), k)
        result[:, target] = np.nan_to_num(matrix[:, js] - neutral) @ similarity[target, js]
    return result


def ease_weights(x, regularisation):
    """By its definition: a ridge regression of each item on all the others."""
    n = x.shape[1]
    weights = np.zeros((n, n))
    for item in range(n):
        others = np.delete(np.arange(n), item)
        gram = x[:, others].T @ x[:, others] + regularisation * np.eye(n - 1)
        weights[others, item] = np.linalg.solve(gram, x[:, others].T @ x[:, item])
    return weights
