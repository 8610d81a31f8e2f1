"""A server's own metrics, before and after the load, as readings."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from unicorn.io.quantities import read_quantity
from unicorn.io.units import Quantity, scaled
from unicorn.measure.metrics import Metric, MetricSearch
from unicorn.measure.processes.streams import plain_text
from unicorn.query.systems import Service

PER = "(?P<per>"  # a pattern's group that counts the operations by which its reading is divided


class Series(NamedTuple):
    name: str
    labels: tuple[tuple[str, str], ...] = ()
    is_counter: bool = False
    adds_up: bool = True  # over its labels; quantiles and cumulative buckets do not
    is_divisor: bool = False  # of the series with its name

    @property
    def full_name(self) -> str:
        return ".".join([self.name, *(f"{label}:{value}" for label, value in self.labels)])


def read_stats(text: str, service: Service) -> dict[Series, Quantity]:
    """Raises ValueError for text that should be Prometheus's and is not."""
    text = plain_text(text)
    if not (service.counters or service.gauges):
        return {series: Quantity(value) for series, value in read_prometheus(text)}
    patterns = {**service.counters, **service.gauges}
    found = {}
    for name, pattern in patterns.items():
        search = MetricSearch(Metric(pattern.replace(PER, "(?:")))
        search.feed(text, final=True)
        if search.found:
            found[series := Series(name, is_counter=name in service.counters)] = search.found.quantity
            if PER in pattern:
                counts = (read_quantity(match["per"] or "") for match in re.finditer(pattern, text, re.MULTILINE))
                found[series._replace(is_divisor=True)] = [Quantity(0), *filter(None, counts)][-1]
    return found


def read_prometheus(text: str) -> Iterator[tuple[Series, float]]:
    from prometheus_client.parser import text_string_to_metric_families

    # The parser adds _total to a counter that lacks it. A reading keeps the name that the server gave it.
    renamed = {f"{name}_total": name for name in re.findall(r"^#\s+TYPE\s+(\S+)\s+counter", text, re.MULTILINE)}
    try:
        families = list(text_string_to_metric_families(text))
    except (ValueError, IndexError, KeyError) as error:
        raise ValueError(str(error)) from None
    for family in families:
        if family.name.endswith("_created") and family.type == "gauge":  # when a counter was made
            continue
        for sample in family.samples:
            name = renamed.get(sample.name, sample.name) if family.type == "counter" else sample.name
            is_quantile = family.type == "summary" and "quantile" in sample.labels
            is_total = family.type in ("counter", "histogram", "summary") and not is_quantile
            is_counter = is_total or (family.type == "unknown" and name.endswith("_total"))
            adds_up = not is_quantile and not (family.type == "histogram" and "le" in sample.labels)
            yield Series(name, tuple(sorted(sample.labels.items())), is_counter, adds_up), float(sample.value)


def readings_between(
    before: Mapping[Series, Quantity], after: Mapping[Series, Quantity], named: Collection[str]
) -> dict[str, float]:
    """A counter's growth and a gauge's last value, summed over labels. One series is kept only if it is `named`."""
    readings: dict[str, float] = {}
    for series, quantity in after.items():
        value, earlier = float(quantity.number), scaled(before.get(series, Quantity(0)), quantity.unit or None) or 0
        if series.is_counter and value >= earlier:  # one that fell was reset
            value -= earlier
        if series.is_divisor:
            total = readings.pop(series.name)
            readings |= {series.name: total / value} if value else {}
        elif series.adds_up:
            readings[series.name] = readings.get(series.name, 0.0) + value
        if series.labels and series.full_name in named:
            readings[series.full_name] = value
    for name in {series.name for series in after if series.is_counter and series.name.endswith("_sum")}:
        stem = name.removesuffix("_sum")
        if observations := readings.get(f"{stem}_count"):
            readings.setdefault(f"{stem}_mean", readings[name] / observations)
    return readings
