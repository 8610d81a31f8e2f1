"""What a column's name says of its role, its direction and its unit."""

from __future__ import annotations

import re
from functools import cached_property

from unicorn.data.tables.spellings import split_unit
from unicorn.errors import InputError
from unicorn.io.units import check_unit, dimension_of
from unicorn.query.questions import Direction

# Each of these is matched against a whole name, as lower-case words with one space between them.
_RUN = re.compile(
    r"(?:run|trial|rep|repeat|repetition|replicate|replication|iter|iteration|sample|attempt|round|fold|row|exp"
    r"|experiment|job|measurement|observation|pass|try|seq|sequence)(?: (?:no|nr|num|number|idx|index|name))?"
    r"|i|idx|index|no|nr|number"
)
_ID = re.compile(r"(?:.* )?(?:id|uuid|guid|pid|seed)|seed .*|random state|unnamed.*|index level.*|")
_REMARK = re.compile(r"(?:.* )?(?:notes?|comments?|remarks?|description|message|msg|detail|log file|stdout|stderr)")
_LABEL = re.compile(r"(?:.* )?(?:name|label|tag|config|configuration|variant|case|scenario|command|cmd|key|setup)")
_PLACE = re.compile(  # where, by whom or from which sources a run was made
    r"(?:.* )?(?:host|hostname|pod|rack|site|region|zone|datacenter|commit|sha|revision|rev|git hash|tester|author"
    r"|weekday)(?: (?:name|id|hash|sha|no))?|(?:device|board|gpu|instance|vm) id"
)
_PLACE_OR_CHOICE = re.compile(r"(?:node|machine|server|runner|agent|cluster|build)(?: (?:name|id|no|number))?")
_SURROUNDING = re.compile(
    r"(?:(?:background|other|offered|system|host) )?(?:load|traffic)(?: avg| average)?|loadavg.*|(?:ambient|room) .*"
    r"|(?:arrival|request) rate|(?:active|online) users|hour(?: of day)?|day(?: of week)?|week|month|year"
)
_MOMENT = re.compile(
    r"(?:.* )?(?:timestamp|datetime|date|ts|epoch|unix|time|when|start|started|end|created|at)(?: \w+)?"
)

# And these against one word.
_SPREAD = re.compile(r"std|stdd?ev|sd|dev|deviation|stderr|sem|se|var|variance|sigma|ci\d*|cv|mad|iqr|rsd|moe|±")
_ERROR = re.compile(r"err|error|margin")  # a spread beside a reading, and else one of its own
_BOUND = re.compile(r"min|max|minimum|maximum|lo|hi|low|high|lower|upper|best|worst|fastest|slowest|q1|q3|lb|ub")
_CENTRE = re.compile(r"mean|avg|average|median|med|geomean|p50")
_PERCENTILE = re.compile(r"p\d{2,}|\d\dth|percentile")
_SETTING = re.compile(
    r"param(?:eter)?s?|config|cfg|opt|option|args?|hp|knob|flag|setting|enabled?|use|no|num|n|threads?|workers?|procs"
    r"|process(?:es|ors)|cores|cpus|gpus|nodes|replicas|shards|partitions|clients|users|vus|connections|conns"
    r"|concurrency|parallelism|jobs|batch|block|chunk|tile|buffers?|pool|level|depth|width|layers|epochs|limit"
    r"|timeout|threshold|interval|ttl|factor|mode|policy|lr|learning|dropout|momentum|decay|alpha|beta|gamma|lambda"
    r"|freq|frequency|capacity|quota|heap|window"
)
_FAULT = re.compile(r"err(?:or)?s?|fail(?:s|ed|ures?)?|timeouts|retries|drop(?:s|ped)|miss(?:es)?|faults?|violations")
_COUNTER = re.compile(
    r"hits?|count|calls|reads|writes|written|switches|cycles|instructions|allocs|allocations|evictions|pauses?|stalls"
    r"|spills|used|usage|util|utili[sz]ation|peak|rss|maxrss|total|measured|observed|actual|metrics?|output"
)
_TIME = re.compile(
    r"latenc(?:y|ies)|lat|duration|elapsed|(?:wall|run|exec|cpu|real)?time|wall(?:clock)?|real|makespan|rtt|ttf[bt]"
    r"|took|millis|nanos|micros|zeit|dauer|laufzeit|latenz|temps|durée|latence|tiempo|latencia"
)
_SPEED = re.compile(r"throughput|thr|thrpt|tput|goodput|bandwidth|bw|speed(?:up)?|[tqrf]ps|tpmc?|iops|[mgt]flops")
_QUALITY = re.compile(r"accuracy|acc|f1|auc|auroc|recall|ndcg|bleu|r2|psnr|ssim|vmaf|reward|fitness|profit|efficiency")
_LOSS = re.compile(r"loss|logloss|rmse|mse|mae|mape|perplexity|ppl|wer|regret")
_COST = re.compile(r"cost|price|energy|joules|power|watts|memory|mem|rss|maxrss|size|bytes|overhead|delay|lag")
_OUTCOME = re.compile(r"objective|target|score|result|value|y|perf|performance")
_GAIN = re.compile(r"score|hits?|success(?:es)?|uptime|availability|yield|gain|quality|precision|revenue|ops")
_PART = re.compile(r"cpu|cputime|user|sys|system|gc|io|wait|lock|queue|setup|init|warmup|load|train|training|fit")
_WHOLE = re.compile(r"total|overall|e2e|response|request|val|valid|validation|test|eval|run|exec|execution|final")
_RESULTS = (_TIME, _SPEED, _QUALITY, _LOSS, _OUTCOME)

_SIGN = re.compile(r"(.*[^\s+/-])\s*([+-])")
_SIGNS: dict[str, Direction] = {"+": "maximize", "-": "minimize"}  # as in the MOOT tables: `Latency-`, `Throughput+`
_BETTER = re.compile(r"(?i)(?:(high|more|bigg|larg)|low|less|small)\w* is better|(↑)|↓")
_PER_TIME = re.compile(
    r"(?i)(?:/|per[ _-]?)(?:s|secs?|second|min|minute|h|hour)(?![a-z])|(?:[kmg]i?b|req|op|tok|[a-z]{2}s)_(?:s|sec)$"
)
_PER_ITEM = re.compile(r"(?i)(?<![a-z])(ns|us|µs|ms|s|sec|seconds)(?:/|[ _]per[ _])[a-z]+$")
_UNIT_ALONE = re.compile(r"(?i)[nuµm]s|\w*sec(?:ond)?s|minutes|hours|[kmgt]bps|bytes")
_UNIT_LABEL = re.compile(r"[^\W\d_]{1,3}|[^\W\d_]+/[^\W\d_]+|°[CF]")


class Header:
    def __init__(self, text: str, known_unit: str = "") -> None:
        """`known_unit` is what the cells or the file state."""
        self.text, signed = text, _SIGN.fullmatch(text)
        self.sign = _SIGNS[signed[2]] if signed else None
        name = signed[1] if signed else text
        self.unit = _unit_in(name) if not known_unit else known_unit if _is_unit(known_unit) else ""
        words, unit = _words(_BETTER.sub("", name)), _words(self.unit)
        self.words = words[: -len(unit)] if unit and words[-len(unit) :] == unit and words != unit else words
        # What it is a statistic of: `latency` for both `latency_p99` and `mean latency`.
        self.subject = tuple(word for word in self.words if not (_is_statistic(word) or word.isdigit() or word == "of"))

        self.is_id = self._is(_ID) and not self.unit
        self.may_number_runs = self._is(_RUN) and not self.unit  # a `job` may be 1, 2 or 3, but also sort or grep
        self.is_remark = self._is(_REMARK)
        self.is_label = self._is(_LABEL)
        self.is_place = self._is(_PLACE) and not {"per", "num", "n", "use"} & set(self.words)
        self.may_be_place = self._is(_PLACE_OR_CHOICE)  # a `server` may be web-1 or web-2, but also nginx or Apache
        self.is_surrounding = self._is(_SURROUNDING) and dimension_of(self.unit) not in ("time", "size")
        self.may_be_moment = self._is(_MOMENT)
        # Whatever its numbers count, such as a spreadsheet's days.
        self.is_date = not self.unit and self.words[-1:] in (("date",), ("datetime",), ("timestamp",))
        self.is_spread = self._has(_SPREAD)
        self.is_statistic = any(map(_is_statistic, self.words))
        # One that nobody would judge by, given a mean or a percentile of the same subject.
        self.is_side_statistic = self._has(_SPREAD, _ERROR, _BOUND)
        self.is_fault_count = self._has(_FAULT)
        self._is_rate = (dimension_of(self.unit) or "").endswith("/time") or bool(_PER_TIME.search(name))

    def _is(self, kind: re.Pattern[str]) -> bool:
        return bool(kind.fullmatch(" ".join(self.words)))

    def _has(self, *kinds: re.Pattern[str]) -> bool:
        return any(kind.fullmatch(word) for kind in kinds for word in self.words)

    @property
    def centrality(self) -> int:
        """Among statistics of one subject: the reading itself or its mean, then a median, then a percentile."""
        if self._has(_PERCENTILE) or self.is_side_statistic:
            return 0
        return 1 if {"median", "med"} & set(self.words) else 2

    @property
    def setting_odds(self) -> float:
        """The log odds, by the name alone, that somebody set it."""
        if self._has(_CENTRE, _PERCENTILE):
            return -3.0
        is_set = self._has(_SETTING) or bool({"max", "min"} & set(self.words[:1]) and not self.prominence)
        is_measured = self._has(*_RESULTS, _FAULT, _COUNTER) or self._is_rate
        return 2.0 * is_set - 2.5 * (is_measured or self.is_surrounding)

    @property
    def qualifiers(self) -> int:
        """How many words narrow it to a part of the run: one in `parse_time`, and none in `total_time`."""
        return sum(not any(kind.fullmatch(word) for kind in (*_RESULTS, _WHOLE)) for word in self.subject)

    @cached_property
    def prominence(self) -> int:
        """How much it is named like what a benchmark is run for, from 0 to 5."""
        if self.is_fault_count:
            return 4 * bool(self._has(_WHOLE) and _ERROR.fullmatch(self.words[-1]))  # a model's `test_error`
        if not (self._has(*_RESULTS) or self._is_rate or (self.is_statistic and not self.subject)):
            is_time = dimension_of(self.unit) == "time"
            return 2 if is_time and not self._has(_PART) else int(is_time or self._has(_COST))
        if self._has(_PART):
            return 2
        if self._has(_QUALITY, _LOSS) or "objective" in self.words:
            return 5
        is_bookkeeping = self.subject == ("duration",)  # often that of the whole test, beside its result
        return 3 if is_bookkeeping or (self.qualifiers and not self._is_rate) else 4

    @cached_property
    def direction(self) -> Direction | None:
        """None where the name does not tell."""
        if self.sign:
            return self.sign
        if found := _BETTER.search(self.text):
            return "maximize" if found[1] or found[2] else "minimize"
        kind = dimension_of(self.unit)
        if {"neg", "negative"} & set(self.words):
            return None
        if self._has(_FAULT, _LOSS) or (kind == "time" and "uptime" not in self.words):
            return "minimize"
        if self._is_rate:
            return "minimize" if {"cost", "price", "usd"} & set(self.words) else "maximize"
        if self._has(_SPEED, _QUALITY):
            return "maximize"
        if self._has(_TIME, _COST, _PERCENTILE) or kind == "size" or {"cycles", "instructions"} & set(self.words):
            return "minimize"
        return "maximize" if self._has(_GAIN) else None


def _unit_in(name: str) -> str:
    if found := _PER_ITEM.search(name):
        return found[1].lower()
    stem, label = split_unit(re.sub(r"(?<=[a-z])(?=(?:Ms|Ns|Us|Sec|Seconds|[KMG]i?B|Bytes)$)", "_", name))
    if not label:
        last = re.split(r"[\s_]", name)[-1]
        return last if dimension_of(last) and ("/" in last or _UNIT_ALONE.fullmatch(name)) else ""
    if dimension_of(label) is None:
        return label if _UNIT_LABEL.fullmatch(label) and not _is_statistic(label) and _is_unit(label) else ""
    if dimension_of(label) == "time" and not any(map(_TIME.fullmatch, _words(stem))):
        # `ops_s` is a rate, `sales_us` a country's, and `(min)` may be a minimum.
        return "" if _PER_TIME.search(name) or label.lower() in ("us", "m", "d", "h", "min") else label
    return "" if label.lower() in ("ratio", "fraction", "b", "m", "d", "min") else label


def _words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.replace("+/-", "±").replace("+-", "±"))
    return tuple(re.findall(r"[^\W_]+|±", spaced.casefold()))


def _is_statistic(word: str) -> bool:
    return any(kind.fullmatch(word.lower()) for kind in (_SPREAD, _ERROR, _BOUND, _CENTRE, _PERCENTILE))


def _is_unit(label: str) -> bool:
    try:
        check_unit(label)
    except InputError:
        return False
    return True
