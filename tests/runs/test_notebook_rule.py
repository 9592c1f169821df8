"""No cell of the suite can show an old result, because no variable hands one on.

A function, or a cell that exports, reads only the start cell's names, imports, constants,
functions and its own variables. A constant has a name in capitals, and does not depend on the run.
"""

import ast
import builtins
import re
import symtable
from pathlib import Path

import pytest

from by_hand import code_of

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted(ROOT.glob("notebooks/[0-9]*.ipynb"))
EXPORT = re.compile(r"\brun\.(show|figure|finish|note|keep_\w+)\b")
DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


def names_in(node):
    """The notebook's names that a statement reads, at any depth, and those that it binds."""

    def read(table):
        own = (each for each in table.get_symbols() if each.is_referenced())
        names = {each.get_name() for each in own if each.is_global() or table is top}
        return names.union(*map(read, table.get_children()))

    top = symtable.symtable(ast.unparse(node), "cell", "exec")
    bound = {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}
    loops = (each.target for each in ast.walk(node) if isinstance(each, ast.comprehension))
    inner = {name.id for target in loops for name in ast.walk(target) if isinstance(name, ast.Name)}
    reads = read(top) - inner
    if isinstance(node, ast.AugAssign):
        reads |= bound
    elif hasattr(node, "body"):  # a loop or a branch reads what it has just set
        reads -= bound
    return reads, bound - inner


def is_constant(statement):
    _, bound = names_in(statement)
    return isinstance(statement, ast.Assign | ast.AnnAssign) and all(map(str.isupper, bound or "a"))


def evaluated_at_once(statement):
    """The parts of a lasting statement whose values are taken when its cell runs."""
    if isinstance(statement, ast.FunctionDef):
        return [*statement.args.defaults, *filter(None, statement.args.kw_defaults)]
    parts = statement.body if isinstance(statement, ast.ClassDef) else [statement]
    return [part for part in parts if not isinstance(part, DEFINITIONS)]


def faults(cells):
    """In words, each way in which these code cells break the rule."""
    [start] = [at for at, source in enumerate(cells) if "poprec.start(" in source]
    from_start = set().union(*(names_in(each)[1] for each in ast.parse(cells[start]).body))
    parameters = set().union(*(names_in(each)[1] for each in ast.parse(cells[0]).body))
    below = [ast.parse(source).body for source in cells[start + 1 :]]
    lasting = [
        statement
        for cell in below
        for statement in cell
        if isinstance(statement, (*DEFINITIONS, ast.Import, ast.ImportFrom))
        or is_constant(statement)
    ]
    defined = {name: statement for statement in lasting for name in names_in(statement)[1]}
    allowed = {*dir(builtins), *from_start, *defined}

    def reached(node):
        """The node, and the functions and constants that it uses."""
        found = [node]
        for each in found:
            found += {defined[name] for name in names_in(each)[0] & defined.keys()} - {*found}
        return found

    for statement in lasting:
        reads, bound = names_in(statement)
        yield from (f"{min(bound)} reads the variable {name}" for name in sorted(reads - allowed))
        for part in evaluated_at_once(statement):
            if any(names_in(each)[0] & {"run", "settings"} for each in reached(part)):
                yield f"{min(bound)} keeps a value of one run"
        if re.search(r"^\s*@(functools\.)?(lru_)?cache", ast.unparse(statement), re.M):
            yield f"{min(bound)} needs poprec.per_run as its cache"

    for cell in below:
        steps, own = [statement for statement in cell if statement not in lasting], set()
        exports = any(EXPORT.search(ast.unparse(each)) for s in steps for each in reached(s))
        for statement in cell:
            reads, bound = names_in(statement)
            again = bound & from_start | {
                n for n in bound if defined.get(n, statement) != statement
            }
            yield from (f"{name} is set twice" for name in sorted(again))
            if exports and statement in steps:
                for name in sorted(reads - allowed - own):
                    yield f"a cell that exports reads the variable {name}"
            elif statement in steps:
                yield from (
                    f"a cell reads the parameter {name}" for name in reads & parameters - own
                )
            own |= bound


def private_names(source):
    """What code takes from poprec, though docs/library.md does not name it."""
    public = re.findall(r"`(\w+)`", (ROOT / "docs/library.md").read_text(encoding="utf-8"))
    used = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(ast.Name("poprec"), name):
                used.append(name)
            case ast.ImportFrom("poprec", names):
                used += [each.name for each in names]
            case ast.ImportFrom(str(module)) if module.startswith("poprec."):
                used.append(module.removeprefix("poprec."))
            case ast.alias(name) if name.startswith("poprec."):
                used.append(name.removeprefix("poprec."))
    return sorted(set(used) - set(public))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_results_are_functions_of_the_run(path):
    assert list(faults(code_of(path))) == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_uses_public_names_and_no_guard(path):
    source = "\n".join(code_of(path))
    assert private_names(source) == []
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    exports = (call for call in calls if EXPORT.fullmatch(ast.unparse(call.func)))
    assert "of" not in {keyword.arg for call in exports for keyword in call.keywords}
    assert "made_from" not in source


@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        (["table = run.trials()", "run.show('a', table)"], "exports reads the variable table"),
        (["run.show('a', [x for x in range(factors)])"], "exports reads the variable factors"),
        (["print(factors)"], "reads the parameter factors"),
        (["said = 'a'", "said += 'b'\nrun.finish(said)"], "exports reads the variable said"),
        (["t = 1", "def f(run): return lambda: t"], "f reads the variable t"),
        (["t = 1", "def f(x): run.show('a', x)", "f(t)"], "exports reads the variable t"),
        (["TABLE = run.trials()"], "TABLE keeps a value"),
        (["def f(): return settings.pool", "POOL = f()"], "POOL keeps a value"),
        (["def f(pool=settings.pool): pass"], "f keeps a value"),
        (["@cache\ndef f(): return run"], "f needs poprec.per_run"),
        (["def f(run): pass", "f = f(run)"], "f is set twice"),
        (["for run in []: pass"], "run is set twice"),
    ],
)
def test_the_rule_sees_each_way_to_an_old_result(cells, fault):
    top = ["factors = 8", "from functools import cache\nrun = poprec.start()\nsettings = 1"]
    [found] = faults([*top, *cells])
    assert fault in found


def test_the_rule_sees_each_form_of_a_private_name():
    source = (
        "import poprec.cli; from poprec.runs import a; from poprec import data; poprec.models.b"
    )
    assert private_names(source) == ["cli", "data", "models", "runs"]
