"""Each format: the right differences, and mixtures that an independent parser reads as meant."""

import configparser
import itertools
import json
import subprocess
import tomllib

import pytest
import tomlkit
import yaml
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from unicorn.configs.differences import FormatError
from unicorn.configs.patch import unified
from unicorn.configs.versions import Versions
from unicorn.io.text import decoded

SEEDED = settings(max_examples=40, derandomize=True, deadline=None, database=None, phases=[Phase.generate])


def versions(name, bad, good, file_format=""):
    return Versions(bad.encode(), bad, good, [name], file_format)


def mixed(pair, *names):
    return pair.mixed({each.path for each in pair.diff.differences if each.name in names}).decode()


CASES = {
    "postgresql.conf": (
        "keys",
        "# slow\nshared_buffers = '64MB'\t# a\nwork_mem = 64kB\t# sorts\n#jit = on\nprefix = '%m # '\nfsync off\n",
        "Shared_Buffers=64MB # b\nprefix = '%m # '\njit = off\nwork_mem = '4MB'\n",
        {"work_mem": ("64kB", "4MB"), "fsync": ("off", None), "jit": (None, "off")},
        "# slow\nshared_buffers = '64MB'\t# a\nwork_mem = '4MB'\t# sorts\n#jit = on\nprefix = '%m # '\njit = off\n",
    ),
    "appended.conf": (
        "keys",
        "work_mem = 4MB\ninclude 'a.conf'\nwork_mem = 64kB\n",
        "work_mem = 4MB\ninclude 'a.conf'\n",
        {"work_mem": ("4MB; 64kB", "4MB")},
        "work_mem = 4MB\ninclude 'a.conf'\n",
    ),
    "redis.conf": (
        "keys",
        'bind ::1\nsave 1 1\nlimit normal 0 0\nlimit pubsub 1mb 1\nrename-command A ""\nrename-command B ""\n',
        'bind 127.0.0.1  ::1\nsave 900 1\nsave 60 9\nlimit pubsub 8mb 60\nlimit normal 0 0\nrename-command B ""\n'
        'rename-command A ""\n',
        {"bind": ("::1", "127.0.0.1 ::1"), "save": ("1 1", "900 1; 60 9"), "limit": ("pubsub 1mb 1", "pubsub 8mb 60")},
        "bind 127.0.0.1  ::1\nsave 900 1\nsave 60 9\nlimit normal 0 0\nlimit pubsub 8mb 60\n"
        'rename-command A ""\nrename-command B ""\n',
    ),
    "99-net.conf": (
        "keys",
        "; sysctl\nnet.ipv4.tcp_rmem = 4096\t87380\nvm.swappiness=60",
        "vm.swappiness = 1\nnet.ipv4.tcp_rmem = 4096 87380\n",
        {"vm.swappiness": ("60", "1")},
        "; sysctl\nnet.ipv4.tcp_rmem = 4096\t87380\nvm.swappiness=1",
    ),
    "app.properties": (
        "properties",
        "! old\npool.size: 2\nhosts=a,\\\n  b\ncolour=red #1\n",
        "hosts=a,b\npool.size=32\ncolour=red #2\n",
        {"pool.size": ("2", "32"), "colour": ("red #1", "red #2")},
        "! old\npool.size=32\nhosts=a,\\\n  b\ncolour=red #2\n",
    ),
    ".env.production": (
        "env",
        "export WORKERS=1 # few\nTEXT=\"a\nB=b\"\nA='$B'\nEMPTY=\n",
        'TEXT="a\nB=b"\nWORKERS="8"\nA="$B"\nEMPTY=x\n',
        {"WORKERS": ("1", "8"), "A": ("'$B'", "$B"), "EMPTY": ("", "x")},
        'export WORKERS="8" # few\nTEXT="a\nB=b"\nA="$B"\nEMPTY=x\n',
    ),
    "my.cnf": (
        "ini",
        "[pool]\nsize = 2 ; few\nskip-cache\nmax wait = 1\n[debug]\ntrace = on\n!includedir x\n",
        "[pool]\nmax wait = 1\nsize = 32\nhosts =\n  a\n  b\n[cache]\nsize = 1\n",
        {
            "pool.size": ("2", "32"),
            "pool.skip-cache": ("", None),
            "debug.trace": ("on", None),
            "debug.!includedir": ("x", None),
            "pool.hosts": (None, "a b"),
            "cache.size": (None, "1"),
        },
        "[pool]\nsize = 32 ; few\nhosts =\n  a\n  b\nmax wait = 1\n[cache]\nsize = 1\n",
    ),
    "app.yaml.bak": (
        "yaml",
        "base: &b {x: 1}\npool:\n    size: 2  # few\n    # why\n    debug: true\n    mem: 64MB\n"
        "use: *b\nweb:\n- n: 1\n  m: 1\n",
        "base: &b {x: 2}\nuse: *b\npool:\n  mem: '64MB'\n  size: 32\n  cache:\n    ttl: 5\nweb:\n  - m: 1\n",
        {
            "base.x": ("1", "2"),
            "pool.size": ("2", "32"),
            "pool.debug": ("true", None),
            "pool.cache.ttl": (None, "5"),
            "web.0.n": ("1", None),
        },
        "base: &b {x: 2}\npool:\n    size: 32  # few\n    cache:\n      ttl: 5\n    # why\n    mem: 64MB\n"
        "use: *b\nweb:\n- m: 1\n",
    ),
    "two.yml": ("yaml", "a: 1\n---\na: 1\n", "a: 1\n---\na: 2\n", {"1.a": ("1", "2")}, "a: 1\n---\na: 2\n"),
    "settings": (
        "json",
        '{\n\t"pool": {"size": 2},\n\t// why\n\t"on": "false",\n\t"old": [1]\n}\n',
        '{"on":false,"new":null,"pool":{"size":32}}',
        {"pool.size": ("2", "32"), "on": ('"false"', "false"), "old": ("[1]", None), "new": (None, "null")},
        '{\n\t"pool": {"size": 32},\n\t// why\n\t"on": false,\n\t"new":null\n}\n',
    ),
    "app.toml": (
        "toml",
        "# top\nmem = '64MB'\n\n[pool]\nsize = 2  # few\n\n[[web]]\nport = 1\n\n[debug]\non = true\n",
        'mem = "64MB"\npool = {size = 32}\n[[web]]\nport = 2\n',
        {"pool.size": ("2", "32"), "web.0.port": ("1", "2"), "debug.on": ("true", None)},
        "# top\nmem = '64MB'\n\n[pool]\nsize = 32  # few\n\n[[web]]\nport = 2\n\n",
    ),
    "jvm.options": (
        "flags",
        "# heap\n-Xmx32m\n-XX:-TieredCompilation\n-Xint\n-Dpool.size=2\n",
        "-Dpool.size=2\n-Xmx1g\n-XX:MaxGCPauseMillis=50\n-XX:+TieredCompilation\n",
        {"Xmx": ("32m", "1g"), "TieredCompilation": ("false", "true"), "Xint": ("true", None)}
        | {"MaxGCPauseMillis": (None, "50")},
        "# heap\n-Xmx1g\n-XX:MaxGCPauseMillis=50\n-XX:+TieredCompilation\n-Dpool.size=2\n",
    ),
    "args.txt": (
        "flags",
        "--debug --threads 1 --nice -5 -O0 --name='a b' -v\n",
        '--threads=8 --fast --nice -5 -O2 --name "a b"\n',
        {"debug": ("true", None), "threads": ("1", "8"), "O": ("0", "2"), "v": ("true", None), "fast": (None, "true")},
        "--threads=8 --fast --nice -5 -O2 --name='a b'\n",
    ),
    "nginx.conf": (
        "text",
        "# slow\nhttp {\n  gzip on;\n  sendfile off;\n  server {\n    listen 80;\n  }\n}\n",
        "# fast\nhttp {\n  gzip off;\n  sendfile on;\n\n  server {\n    listen 80;\n    aio on;\n  }\n}\n",
        {"line_3": ("gzip on;", "gzip off;"), "line_4": ("sendfile off;", "sendfile on;")}
        | {"before_line_7": (None, "aio on;")},
        "# slow\nhttp {\n  gzip off;\n  sendfile on;\n  server {\n    listen 80;\n    aio on;\n  }\n}\n",
    ),
    "template.yaml": ("text", "a: {{ x }} 1\n", "a: {{ x }} 2\n", {"line_1": ("a: {{ x }} 1", "a: {{ x }} 2")}, None),
}


@pytest.mark.parametrize("name", CASES)
def test_the_differences_are_found_and_the_layout_is_kept(name):
    file_format, bad, good, expected, whole = CASES[name]
    pair = versions(name, bad, good)
    assert pair.format == file_format
    assert {each.name: (each.bad, each.good) for each in pair.diff.differences} == expected
    assert mixed(pair) == bad
    assert mixed(pair, *expected) == (whole or good)
    for one in expected if file_format != "text" else ():
        rest = versions(name, mixed(pair, one), good).diff.differences
        assert {each.name for each in rest} == expected.keys() - {one}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_a_mixture_keeps_the_encoding_and_line_ends_of_the_bad_file(name, encoding, newline):
    _, bad, good, expected, whole = CASES[name]
    data = bad.replace("\n", newline).encode(encoding)
    pair = Versions(data, decoded(data), good, [name])
    assert [each.name for each in pair.diff.differences] == list(expected)
    everything = {each.path for each in pair.diff.differences}
    assert pair.mixed(everything) == (whole or good).replace("\n", newline).encode(encoding)


KEYS = st.sampled_from("abcd")
LEAVES = st.one_of(st.integers(0, 2), st.booleans(), st.sampled_from(["x", "1", "a: #b", "l\nm\n", [], [1, 2]]))
TREES = st.dictionaries(KEYS, st.recursive(LEAVES, lambda inner: st.dictionaries(KEYS, inner, min_size=1)), min_size=1)
WRITERS = {
    "json": ([json.dumps, lambda tree: json.dumps(tree, indent=2)], json.loads),
    "yaml": ([yaml.safe_dump, lambda tree: yaml.safe_dump(tree, indent=4, default_flow_style=None)], yaml.safe_load),
    "toml": ([tomlkit.dumps], tomllib.loads),
}


def take(bad, good, path):
    key, theirs = path[0], good.get(path[0])
    if len(path) > 1:
        take(bad.setdefault(key, {}), theirs or {}, path[1:])
    if theirs is None and (len(path) == 1 or not bad[key]):
        del bad[key]
    elif len(path) == 1:
        bad[key] = theirs


@pytest.mark.parametrize("file_format", WRITERS)
@SEEDED
@given(bad=TREES, good=TREES, data=st.data())
def test_any_mixture_of_nested_files_reads_as_the_mixture_of_their_data(file_format, bad, good, data):
    writers, read = WRITERS[file_format]
    bad, good = json.loads(json.dumps([bad, good]))  # with no shared lists, which YAML would write as aliases
    pair = versions("", *(data.draw(st.sampled_from(writers))(tree) for tree in (bad, good)), file_format)
    taken = [each.path for each in pair.diff.differences if data.draw(st.booleans())]
    for path in taken:
        take(bad, good, path)
    assert json.dumps(read(pair.mixed(set(taken)).decode()), sort_keys=True) == json.dumps(bad, sort_keys=True)


SECTIONS = st.dictionaries(KEYS, st.dictionaries(KEYS, st.sampled_from(["1", "a b", "x\ny"]), min_size=1))


@SEEDED
@given(bad=SECTIONS, good=SECTIONS, data=st.data())
def test_any_mixture_of_ini_files_reads_as_the_mixture_of_their_data(bad, good, data):
    def written(sections):
        lines = ([f"[{name}]", *(f"{k} = {v}".replace("\n", "\n  ") for k, v in own.items())] for name, own in sections)
        return "".join(f"{line}\n" for line in itertools.chain(*lines))

    pair, parser = versions("a.ini", written(bad.items()), written(good.items())), configparser.ConfigParser()
    taken = [each.path for each in pair.diff.differences if data.draw(st.booleans())]
    for path in taken:
        take(bad, good, path)
    parser.read_string(pair.mixed(set(taken)).decode())
    assert {name: dict(parser[name]) for name in parser.sections()} == bad


def test_a_format_that_was_asked_for_is_not_replaced_by_text():
    with pytest.raises(FormatError, match="line 2 is not valid JSON"):
        versions("a.json", '{"a": 1}', '{"a":\n]', "json")


@pytest.mark.parametrize("text", ["[" * 100_000, "a: &a [*a, *a]\nb: " + "- " * 50_000], ids=["json", "yaml"])
def test_endless_nesting_is_compared_as_text(text):
    assert versions("a.yaml", text, "a: 1").format == "text"


LINES = st.lists(st.sampled_from([b"a\n", b"b\n", b"c\r\n", b"d\n", b"\xe9\n", b"secret\n"]), min_size=1, max_size=8)


@settings(SEEDED, max_examples=40)
@given(old=LINES, new=LINES, is_unfinished=st.booleans())
def test_patch_and_git_take_the_patch_and_no_secret_is_context(tmp_path_factory, old, new, is_unfinished):
    before, after = (b"".join(lines).removesuffix(b"\n" * is_unfinished) for lines in (old, new))
    if before == after:
        return
    patch, path = unified("a b.conf", before, after, lambda line: b"secret" in line), tmp_path_factory.mktemp("patch")
    assert b"\n secret" not in patch
    for command in (["patch", "-p1", "--fuzz=0"], ["git", "apply", *["--unidiff-zero"] * (b"secret" in before)]):
        (path / "a b.conf").write_bytes(before)
        subprocess.run(command, input=patch, cwd=path, check=True, capture_output=True)
        assert (path / "a b.conf").read_bytes() == after
