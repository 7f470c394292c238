"""A masked JSON, YAML or TOML document still parses, and gets its secrets back in whatever layout a guest leaves it."""

import json
import random
import tomllib

import pytest
import yaml

MARK = "MadeUp4Tests9"
PIN = 918273645
DOCUMENTS = 150
SECRETS = [MARK, PIN, str(PIN), -PIN - 0.5, f"{MARK} \"a\" 'b' \\", f"#{MARK}: [a, {{b}}]", f"{MARK}\n\u00e9"]
OTHERS = [80, True, "dev", "", [], {}, f"pg://me:{MARK}@db/shop", ["--token", MARK], f"run --password={MARK} \"a\""]


def make_value(choose, depth):
    kind = choose.randrange(4 if depth else 1)
    if kind == 0:
        return choose.choice(OTHERS)
    if kind == 1:
        return [make_table(choose, depth - 1) for _ in range(2)]
    return make_table(choose, depth - 1)


def make_table(choose, depth):
    table = {key: make_value(choose, depth) for key in choose.sample(["prod", "dev", "my db", "a/b", "env"], 2)}
    table["password"] = choose.choice(SECRETS)
    table["api_key"] = choose.sample(SECRETS, 2)
    return dict(choose.sample(list(table.items()), len(table)))


def toml_value(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{json.dumps(key)} = {toml_value(item)}" for key, item in value.items()) + " }"
    return "[" + ", ".join(map(toml_value, value)) + "]" if isinstance(value, list) else json.dumps(value)


def toml_inline(table):
    return "".join(f"{json.dumps(key)} = {toml_value(value)} # note\n" for key, value in table.items())


def toml_sections(table, path=()):
    text = toml_inline({key: value for key, value in table.items() if not isinstance(value, dict)})
    for key, value in table.items():
        if isinstance(value, dict):
            text += f"[{'.'.join(map(json.dumps, (*path, key)))}]\n" + toml_sections(value, (*path, key))
    return text


def yaml_layout(**options):
    return lambda table: yaml.safe_dump(json.loads(json.dumps(table)), width=10000, **options)


FORMATS = {
    "json": (json.loads, [json.dumps, lambda table: json.dumps(table, indent=2, sort_keys=True),
                          lambda table: json.dumps(table, separators=",:")]),
    "yaml": (yaml.safe_load, [yaml_layout(sort_keys=False), yaml_layout(default_flow_style=True),
                              yaml_layout(default_flow_style=None, indent=4)]),
    "toml": (tomllib.loads, [toml_inline, toml_sections]),
}


@pytest.mark.parametrize("stem", ["secrets", "config.local"])
@pytest.mark.parametrize("extension", FORMATS)
def test_a_document_parses_when_masked_and_survives_any_layout(box, stem, extension):
    parse, layouts = FORMATS[extension]
    choose = random.Random(1)
    tables = {f"{number}/{stem}.{extension}": make_table(choose, 2) for number in range(DOCUMENTS)}
    texts = {name: choose.choice(layouts)(table) for name, table in tables.items()}
    for name, text in texts.items():
        (box.work / name).parent.mkdir()
        (box.work / name).write_text(text)

    script = "import json, sys; print(json.dumps({name: open(name).read() for name in sys.argv[1:]}))"
    masked = json.loads(box.run("python3", "-c", script, *texts).stdout)
    for text in masked.values():
        assert MARK not in text and str(PIN) not in text and parse(text)

    def land(files):
        script = "import json, sys\nfor name, text in json.load(sys.stdin).items(): open(name, 'w').write(text)"
        assert box.run("python3", "-c", script, input=json.dumps(files)).returncode == 0
        done = box.cli("apply")
        assert done.returncode == 0 and "held back" not in done.stderr and "placeholders" not in done.stderr
        return {name: (box.work / name).read_text() for name in files}

    assert land({name: text + "\n" for name, text in masked.items()}) == {name: texts[name] + "\n" for name in texts}
    for name, text in land({name: choose.choice(layouts)(parse(text)) for name, text in masked.items()}).items():
        assert parse(text) == tables[name]
