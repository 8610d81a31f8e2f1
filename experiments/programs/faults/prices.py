"""Prices orders under 50 tariffs: prices.py CACHE_SIZE BATCH DIGITS CURRENCY

With a cache too small for the tariffs, the time goes to work_out_rate. Otherwise most of it goes to total_of.
"""

import sys
from functools import lru_cache

cache_size, batch, digits = map(int, sys.argv[1:4])


@lru_cache(cache_size)
def work_out_rate(tariff):
    rate = 1.0
    for day in range(700):
        rate += (tariff + day) % 7 / 1e4
    return rate


def total_of(order):
    total = 0
    for item in range(300):
        total += (order + item) % 13
    return total


for start in range(0, 4000, batch):
    prices = [total_of(order) * work_out_rate(order % 50) for order in range(start, start + batch)]
    invoice = f"{sum(prices):.{digits}f} {sys.argv[4]}"
