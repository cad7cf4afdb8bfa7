"""The model of docs/model.md in NumPy, written from that page and sharing no code with the SQL.

A purchase is (customer, item, order, quantity, time) and a rating is (customer, item, rating, time). Times are in days,
or None. The SQL uses hashes to order simultaneous purchases and to sample buyers, which this model does not reproduce.
So tests avoid ties where the order matters, and pass the sample to use.
"""

from collections import defaultdict
from functools import partial
from itertools import compress
from math import inf, sqrt

import numpy as np


def _fill_none(value, default):
    return default if value is None else value


def _get_buyer(customer, order):
    return customer or ("guest", order)


def _is_guest(buyer):
    return isinstance(buyer, tuple)


def compute_interests(purchases, ratings, settings):
    """Returns {buyer: {item: (interest, time)}}, including interests of 0."""
    lines_by_key = defaultdict(list)
    for customer, item, order, quantity, time in purchases:
        lines_by_key[_get_buyer(customer, order), item].append((quantity, time))

    interests = defaultdict(dict)
    for (buyer, item), lines in lines_by_key.items():
        purchase_times = [_fill_none(time, -inf) for quantity, time in lines if quantity > 0]
        units = 0
        # Undated purchases come first and undated returns last. At equal times, purchases come first.
        lines.sort(key=lambda line: (_fill_none(line[1], -inf if line[0] > 0 else inf), -line[0]))
        for quantity, _ in lines:
            units = max(units + quantity, 0)
        if _is_guest(buyer):
            units = sum(quantity for quantity, _ in lines)
        if purchase_times:
            interests[buyer][item] = (float(units > 0), max(purchase_times))

    latest_ratings = {
        (customer, item): (rating, _fill_none(time, -inf))
        for customer, item, rating, time in sorted(ratings, key=lambda row: _fill_none(row[3], -inf))
    }
    for (customer, item), (rating, time) in latest_ratings.items():
        scaled = 2 * (rating - settings.rating_min) / (settings.rating_max - settings.rating_min) - 1
        is_owned, bought_at = interests[customer].get(item, (0, -inf))
        interests[customer][item] = (scaled if scaled < 0 or not is_owned else 1.0, max(time, bought_at))
    return interests


def group_orders(purchases, interests):
    """Returns ({order: {item: (1, 0)}}, {order: buyer}), for the lines in which the buyer's interest is positive."""
    baskets, buyer_by_order = defaultdict(dict), {}
    for customer, item, order, quantity, _ in purchases:
        buyer = _get_buyer(customer, order)
        if quantity > 0 and interests[buyer][item][0] > 0:
            baskets["order", order][item], buyer_by_order["order", order] = (1.0, 0), buyer
    return baskets, buyer_by_order


class Model:
    """The matrices `x` (interest), `position` and `time` have a column for each item and a row for each buyer.

    With `within_orders`, a row is one order.
    """

    def __init__(self, purchases, ratings, settings, within_orders=False):
        self.purchases, self.ratings, self.settings = purchases, ratings, settings
        dated = sorted((row for row in purchases if row[3] > 0 and row[4] is not None), key=lambda row: row[4])
        self.bought_at = {(_get_buyer(customer, order), item): time for customer, item, order, _, time in dated}
        interests = compute_interests(purchases, ratings, settings)
        self.held, self.buyer_by_order = group_orders(purchases, interests) if within_orders else (interests, {})
        self.items = sorted({item for row in self.held.values() for item in row})
        self.buyers = [buyer for buyer in self.held if self.get_history(buyer)]
        shape = (len(self.buyers), len(self.items))
        self.x, self.position, self.time = np.zeros(shape), np.full(shape, np.nan), np.full(shape, -inf)
        for row, buyer in enumerate(self.buyers):
            for position, item in enumerate(sorted(self.get_history(buyer), key=partial(self.get_sort_time, buyer))):
                cell = row, self.items.index(item)
                (self.x[cell], self.time[cell]), self.position[cell] = self.held[buyer][item], position

    def get_history(self, buyer):
        """Returns the items in which `buyer` has a nonzero interest, oldest first."""
        interests = self.held.get(buyer, {})
        return sorted((item for item in interests if interests[item][0]), key=lambda item: interests[item][1])

    def get_sort_time(self, buyer, item):
        """Returns the time of the latest purchase of `item` by `buyer`, or else of the rating."""
        return self.bought_at.get((buyer, item), self.held[buyer][item][1])

    def compute_row_weights(self):
        settings, sizes = self.settings, (self.x != 0).sum(axis=1).astype(float)
        weight = np.minimum(sizes, 2 * _fill_none(settings.pair_window, inf) + 1) ** -settings.customer_discount
        is_guest = np.array([_is_guest(self.buyer_by_order.get(row, row)) for row in self.buyers])
        return weight * np.where(is_guest, np.minimum(50 / sizes, 1) ** (2 * settings.customer_discount), 1)

    def _compute_cosine(self, dot_product, norm, other_norm):
        asymmetry = self.settings.asymmetry
        return dot_product / (norm**asymmetry * other_norm ** (1 - asymmetry) + self.settings.shrinkage)

    def score_pairs(self, sample=lambda rows: rows):
        """Returns {(item, neighbour): (score, shared)}, with no top-N limit. `sample` selects an item's rows."""
        settings, x, weight = self.settings, self.x, self.compute_row_weights()
        row_buyers = [self.buyer_by_order.get(row, row) for row in self.buyers]
        norm = weight @ x**2

        pairs = {}
        for i, item in enumerate(self.items):
            rows = sample(list(np.flatnonzero(x[:, i])))
            distance = np.abs(self.position[rows] - self.position[rows, i, None])
            in_window = distance <= _fill_none(settings.pair_window, inf)
            is_counted = settings.shared_dislikes | (x[rows] > 0) | (x[rows, i, None] > 0)
            total = (weight[rows] * x[rows, i]) @ (x[rows] * in_window * is_counted)
            for j, neighbour in enumerate(self.items):
                shared = len({row_buyers[row] for row in compress(rows, in_window[:, j])})
                if j != i and shared >= settings.min_shared and total[j] > 1e-12:
                    scale = norm[i] / (weight[rows] @ x[rows, i] ** 2)
                    estimate = max(total[j], min(total[j] * (scale - (scale - 1) / sqrt(shared)), norm[j]))
                    pairs[item, neighbour] = (self._compute_cosine(estimate, norm[i], norm[j]), shared)
        return pairs

    def score_next_pairs(self):
        """Like `score_pairs`, but pairs an item with the first five items of its buyer's later days."""
        settings, weight = self.settings, self.compute_row_weights()
        norm, totals, shared = weight @ self.x**2, defaultdict(float), defaultdict(int)
        for row, (x, position) in enumerate(zip(self.x, self.position, strict=True)):
            history = sorted(np.flatnonzero(x), key=position.__getitem__)
            day = {i: np.floor(self.get_sort_time(self.buyers[row], self.items[i])) for i in history}
            for i in (i for i in history if day[i] > -inf):
                for distance, j in enumerate([j for j in history if day[j] > day[i]][:5], 1):
                    if position[j] - position[i] <= _fill_none(settings.pair_window, inf):
                        shared[i, j] += 1
                        is_counted = settings.shared_dislikes or max(x[[i, j]]) > 0
                        totals[i, j] += weight[row] * x[i] * x[j] / distance * is_counted
        return {
            (self.items[i], self.items[j]): (self._compute_cosine(total, norm[i], norm[j]), shared[i, j])
            for (i, j), total in totals.items()
            if shared[i, j] >= settings.min_shared and total > 1e-12
        }

    def _compute_clock(self, half_life):
        """Returns None for fewer than two dated buyers. Valid below 300 buyers, where two of them move the clock."""
        times = [
            (_get_buyer(customer, order), time)
            for customer, _, order, quantity, time in self.purchases
            if quantity > 0 and time is not None
        ]
        if sum(row[4] is not None for row in self.purchases) <= len(self.ratings):
            times += [(customer, time) for customer, _, _, time in self.ratings if time is not None]
        latest_times = sorted(dict(sorted(times, key=lambda entry: entry[1])).values())
        if len(latest_times) < 2:
            return None
        return max(time for time in latest_times if time <= latest_times[-2] + 4 * half_life)

    def compute_trends(self, pairs):
        """Returns arrays of each item's trend and popularity, given the published scores in `pairs`."""
        settings, buyer_counts = self.settings, (self.x > 0).sum(axis=0)
        half_life = settings.momentum_half_life.total_seconds() / 86400
        totals = np.array([sum(score for (left, _), score in pairs.items() if left == item) for item in self.items])
        specificity = ((totals / (totals[totals > 0].mean() if pairs else 1) + 1) / 2) ** -settings.specificity
        if (clock := self._compute_clock(half_life)) is None or not self.buyers:
            return specificity, buyer_counts

        def compute_decay(time):
            return 0.5 ** np.clip((clock - time) / half_life, 0, 100)  # Capped, so that its square can't underflow.

        first_bought_at = np.full(self.x.shape, inf)
        for customer, item, order, quantity, time in self.purchases:
            if (buyer := _get_buyer(customer, order)) in self.buyers and quantity > 0 and time is not None:
                cell = self.buyers.index(buyer), self.items.index(item)
                first_bought_at[cell] = min(first_bought_at[cell], time)

        is_dated = (self.x > 0) & (self.time > -inf)
        decays = is_dated * compute_decay(self.time)
        recent = decays.sum(axis=0)
        new = (is_dated * compute_decay(np.where(first_bought_at < inf, first_bought_at, self.time))).sum(axis=0)
        expected = is_dated.sum(axis=0) / max(is_dated.sum(), 1) * recent.sum()
        global_prior, prior = self._estimate_momentum_priors(decays, is_dated, new)
        trend = (recent + prior) / (expected + prior) * ((new + 5) / (recent + 5)) ** settings.discovery
        trend *= specificity ** (1 / (1 + (global_prior - 1) / 50))
        trend *= ((recent + 1) / (recent[self.x.any(axis=0)].mean() + 1)) ** settings.popularity_bias

        sales = {(order, item) for _, item, order, quantity, _ in self.purchases if quantity > 0}
        refunds = np.zeros(len(self.items))
        for customer, item, order, quantity, time in self.purchases:
            if not customer and quantity < 0 and time is not None and (order, item) not in sales and item in self.items:
                refunds[self.items.index(item)] += compute_decay(time)
        recent_guests = decays[np.array([_is_guest(buyer) for buyer in self.buyers])].sum(axis=0)
        return trend, recent - np.minimum(refunds, recent_guests) + 1e-9 * buyer_counts

    def _estimate_momentum_priors(self, decays, is_dated, new):
        """Returns the global prior, and each item's, which is 1 for a significant trend."""
        recent, buyers = decays.sum(axis=0), is_dated.sum(axis=0)
        if not recent.sum():
            return 1, 1
        expected, expected_new = (buyers / buyers.sum() * counts.sum() for counts in (recent, new))
        noise = max((decays**2).sum() / recent.sum() - recent.sum() / buyers.sum(), 0.05)
        sampling_error = noise * (recent.sum() + sqrt(2 * (expected**2).sum() + recent.sum()))
        change = (((recent - expected) ** 2).sum() - sampling_error) / (expected**2).sum()
        with np.errstate(all="ignore"):
            significance = (new * np.log(new / expected_new) - new + expected_new) / noise
        is_trending = new > np.minimum(1.5 * expected_new, (expected_new + buyers) / 2)
        is_trending &= significance > np.log(self.x.any(axis=0).sum()) + 2
        is_trending &= (self.x > 0).sum(axis=0) >= self.settings.min_shared
        prior = max(noise / max(change, 0.001), 1)
        return prior, np.where(is_trending, 1, prior)

    def recommend(self, customer, pairs, next_pairs):
        """Returns {item: score} from the published `pairs` and `next_pairs`, for items that `customer` doesn't own."""
        settings, interests = self.settings, self.held.get(customer, {})
        trend, popularity = (dict(zip(self.items, values, strict=True)) for values in self.compute_trends(pairs))
        seeds = self.get_history(customer)[::-1][: settings.history_size]
        times = sorted({interests[item][1] for item in seeds}, reverse=True)
        weights = {
            item: interests[item][0] * (times.index(interests[item][1]) + 1) ** -settings.history_decay
            for item in seeds
        }
        totals = defaultdict(float)
        for (item, neighbour), score in pairs.items():
            if item in weights and neighbour not in interests:
                totals[neighbour] += weights[item] * score
        for (item, neighbour), score in next_pairs.items():
            if item in seeds[:5] and neighbour not in interests:
                totals[neighbour] += settings.next_weight * weights[item] ** 3 * score
        blend = settings.popular_blend * min(settings.momentum, 1) * min(sum(map(abs, weights.values())), 1)
        return {
            item: total * trend[item] ** settings.momentum + blend * popularity[item] / (max(popularity.values()) or 1)
            for item, total in totals.items()
            if total > 1e-12
        }
