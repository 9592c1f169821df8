"""The equations written out plainly, in float64, sharing no code with the library.

Of equal values, the one that is given first wins. Tests give them in the order of the lots.
"""

import math

import numpy as np
from scipy.sparse.linalg import cg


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


def mahout(visits, rated, p, q, y, rate=0.01, regularisation=0.1):
    """Mahout's step, whose error knows neither μ nor b_i."""
    p, q, y = (np.array(each, np.float64) for each in (p, q, y))
    b_u, b_i = np.zeros(len(p)), np.zeros(len(q))
    for u, i, r in visits:
        root = np.sqrt(len(rated[u]))
        z = y[rated[u]].sum(axis=0) / root
        e = r - b_u[u] - q[i] @ (p[u] + z)
        p_old, q_old = p[u].copy(), q[i].copy()
        b_u[u] += 0.7 * rate * (e - 0.33 * regularisation * b_u[u])
        b_i[i] += 0.7 * rate * (e - 0.33 * regularisation * b_i[i])
        p[u] += rate * (e * q_old - regularisation * p_old)
        q[i] += rate * (e * (p_old + z) - regularisation * q_old)
        y[rated[u]] += rate * (e * q_old / root - regularisation * y[rated[u]])
    return b_u, b_i, p, q, y


def algorithm_1(svd_rating, dpi, n, pool=None, window=1.0):
    """Saia's Algorithm 1 by its step numbers, from dicts over one user's unrated items."""
    everything = sorted(svd_rating, key=lambda item: -svd_rating[item])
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
    everything = sorted(score, key=lambda item: -score[item])
    chosen = [item for item in everything[:pool] if score[item] + window > score[everything[0]]]

    def scaled(values):
        values = np.array([values[item] for item in chosen])
        return (values - values.min()) / (np.ptp(values) or 1)

    rho = dict(zip(chosen, scaled(score) + weight * scaled(dpi), strict=True))
    return (sorted(chosen, key=lambda item: -rho[item]) + everything[len(chosen) :])[:n]


def _scaled(score, pool):
    best = sorted(score, key=lambda item: -score[item])[:pool]
    low, high = score[best[-1]], score[best[0]]
    return {item: (score[item] - low) * (1 / ((high - low) or 1)) for item in best}


def band_of(counts, edges):
    """Item to the band in which its ratings start, counting from the most rated item down."""
    band, before = {}, 0
    for item in sorted(counts, key=lambda item: -counts[item]):
        band[item] = sum(before >= edge * sum(counts.values()) for edge in edges)
        before += counts[item]
    return band


def xquad(score, rated, counts, n, pool, weight, smooth):
    s, c, chosen = _scaled(score, pool), band_of(counts, [0.8]), []
    taste = [sum(c[j] == part for j in rated) / len(rated) for part in (0, 1)]

    def value(item):
        alike = sum(c[j] == c[item] for j in chosen)
        fresh = 1 - alike / len(chosen) if smooth and chosen else float(alike == 0)
        return (1 - weight) * s[item] + weight * taste[c[item]] * fresh

    while len(chosen) < min(n, len(s)):
        chosen.append(max((item for item in s if item not in chosen), key=value))
    return chosen


def calibrated(score, stars, counts, n, pool, weight):
    s, c, chosen = _scaled(score, pool), band_of(counts, [0.2, 0.8]), []
    p = [sum(r for j, r in stars.items() if c[j] == b) / sum(stars.values()) for b in range(3)]

    def value(item):
        listed = [*chosen, item]
        q = [sum(c[j] == b for j in listed) / len(listed) for b in range(3)]
        pairs = [*zip(p, q, strict=True), *zip(q, p, strict=True)]
        divergence = sum(a * math.log2(2 * a / (a + b)) for a, b in pairs if a) / 2
        return round((1 - weight) * s[item] - weight * divergence, 12)

    while len(chosen) < min(n, len(s)):
        chosen.append(max((item for item in s if item not in chosen), key=value))
    return chosen


def group_dpi(positives, items, group, user, damping):
    """`positives` are pairs of user and item, and `group` maps some users to their groups."""
    overall = {i: sum(j == i for _, j in positives) / len(positives) for i in items}
    if user not in group:
        return overall
    own = [j for u, j in positives if group.get(u) == group[user]]
    return {i: (own.count(i) + damping * overall[i]) / (len(own) + damping) for i in items}


def domain_dpi(positives, domains, user):
    """`domains` maps every item to a list of its domains."""
    dpi, own = dict.fromkeys(domains, 0.0), [i for u, i in positives if u == user]
    for d in {d for each in domains.values() for d in each}:
        part = {i: (d in each) / len(each) for i, each in domains.items()}
        taste, total = sum(part[i] for i in own) / len(own), sum(part[i] for _, i in positives)
        for _, i in positives:
            dpi[i] += taste * part[i] / total if total else 0
    return dpi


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
    return sorted((j for j in among if similarity[j] > 0), key=lambda j: -similarity[j])[:k]


def equation_5(matrix, similarity, rater, target, k, targets):
    """Item-based on users x items; user-based on its transpose."""
    means = np.nanmean(matrix, axis=0)
    js = nearest(similarity[target], [j for j in targets if not np.isnan(matrix[rater, j])], k)
    if not js:
        return means[target]
    weights = similarity[target, js]
    return means[target] + weights @ (matrix[rater, js] - means[js]) / np.abs(weights).sum()


def votes(matrix, similarity, k, neutral, targets):
    """Raters x targets."""
    result = np.zeros(matrix.shape)
    for target in range(matrix.shape[1]):
        js = nearest(similarity[target], targets, k)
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


def ials_side(has, p, q, unobserved, regularisation, steps=None):
    """Every row of p, given q: solved exactly, or by some conjugate-gradient steps from p."""
    p, q = np.array(p, np.float64), np.array(q, np.float64)
    for u, row in enumerate(has):
        ridge = regularisation * (row.sum() + unobserved * len(q))
        a = q[row].T @ q[row] + unobserved * q.T @ q + ridge * np.eye(q.shape[1])
        b = q[row].sum(axis=0)
        if steps is None:
            p[u] = np.linalg.solve(a, b)
        else:
            p[u] = cg(a, b, x0=p[u], maxiter=steps, rtol=1e-12)[0]
    return p


def bpr(batches, p, q, rate, regularisation):
    """Rendle's step for each (user, item that they have, item that they lack). The steps of a batch
    take their g from the factors as they were before it."""
    p, q = np.array(p, np.float64), np.array(q, np.float64)
    for triples in batches:
        weights = [1 / (1 + math.exp(p[u] @ (q[i] - q[j]))) for u, i, j in triples]
        for (u, i, j), g in zip(triples, weights, strict=True):
            p_u = p[u].copy()
            p[u] += rate * (g * (q[i] - q[j]) - regularisation * p_u)
            q[i] += rate * (g * p_u - regularisation * q[i])
            q[j] += rate * (-g * p_u - regularisation * q[j])
    return p, q


def rp3beta(has, alpha, beta, k):
    """W, from the two steps of the walk: item to user, and user to item."""
    n_u, n_i = has.sum(axis=1), has.sum(axis=0)
    w = (has.T / n_i[:, None]) ** alpha * has.T @ ((has / n_u[:, None]) ** alpha * has) / n_i**beta
    np.fill_diagonal(w, 0)
    for row in w:
        row[np.argsort(-row, kind="stable")[k:]] = 0
        row /= row.sum() or 1
    for column in w.T:
        column[np.argsort(-column, kind="stable")[k:]] = 0
    return w


def feedback_loop(ratings, opinions, scores_from, rounds, n):
    """(round, user, item) of all that is shown. Both matrices hold NaN where there is no rating.

    `scores_from` makes the users x items scores from the ratings so far.
    """
    ratings, seen, shown = ratings.copy(), ~np.isnan(ratings), []
    for number in range(1, rounds + 1):
        scores = scores_from(ratings)
        for u in range(len(ratings)):
            unseen = [i for i in range(ratings.shape[1]) if not seen[u, i]]
            for i in sorted(unseen, key=lambda i: -scores[u, i])[:n]:
                shown.append((number, u, i))
                seen[u, i], ratings[u, i] = True, opinions[u, i]
    return shown
