"""Each entry of the `calls` and `options` tables holds for the real library."""

import json
import tomllib

from real_calls import python, raising_lines
from support import REPOSITORY, build_program, scan_project, write_project

from smellscan.program.types.inference import type_of
from smellscan.rules.api._calls.consumers import table_names

# How to reach each function of the knowledge tables, by the start of its name there. A `{}` in a
# call is where further keywords go.
SETUP = """\
import argparse, asyncio, builtins, datetime, hashlib, hmac, io, json, logging, logging.handlers
import multiprocessing, os, pathlib, shutil, unicodedata, warnings
import flask, httpx, jwt, numpy, pandas, redis, sqlalchemy, urllib3
import matplotlib.pyplot as plt, matplotlib.axes, matplotlib.figure, matplotlib.lines
import matplotlib.patches
import scipy.integrate, scipy.optimize, scipy.stats as stats
from sklearn import calibration, cluster, ensemble, linear_model, manifold, metrics
from sklearn import model_selection, preprocessing, utils
figure = plt.figure()
axes: matplotlib.axes.Axes = figure.add_subplot()
frame = pandas.DataFrame({"a": [1.0, 2.0], "b": [4.0, 3.0]})
series = pandas.Series([1.0, 2.0])
A, B = [1, 2, 4], [2, 1, 7]
import tarfile, click, networkx, pytest, _pytest.scope, PIL.Image, scipy.ndimage, scipy.signal
import csv, decimal, bs4, pydantic, scipy.spatial.distance, sqlalchemy.orm
LOADERS = sqlalchemy.orm.RelationshipProperty._all_strategies[sqlalchemy.orm.RelationshipProperty]
BANDS = "bandpass bandstop band stop pass bands bp bs".split()
def fresh():
    plt.close("all")
    axes.clear()
"""
ARTIST_ARGUMENTS = {
    "": "set xlim ylim axhline axvline grid legend figlegend xticks yticks figure subplots xscale",
    "A, B": "plot step semilogx semilogy loglog errorbar scatter bar barh fill_between"
    " fill_betweenx",
    "A": "hist",
    "0, 1": "axhspan axvspan",
    "1, 0, 1": "hlines vlines",
    "[A]": "imshow pcolormesh",
    "(0, 0), (1, 1)": "axline",
    "0, 0, 'a'": "text figtext",
    "'a', (0, 0)": "annotate",
    "'a'": "title xlabel ylabel set_title set_xlabel set_ylabel suptitle supxlabel supylabel"
    " subplot_mosaic",
    "io.BytesIO()": "savefig",
}
ARTIST_OWNERS = {
    "pyplot": "plt",
    "Axes": "axes",
    "_AxesBase": "axes",
    "Figure": "figure",
    "FigureBase": "figure",
}
CALLS = {
    "matplotlib.Line2D": "matplotlib.lines.Line2D(A, B, {})",
    "sqlalchemy.create_engine": "sqlalchemy.create_engine('sqlite://', {})",
    "argparse._ActionsContainer.add_argument": "argparse.ArgumentParser().add_argument('-a', {})",
    "logging.basicConfig": "logging.basicConfig(force=True, {})",
    "builtins.open": "open(os.devnull, {})",
    "logging.Logger.setLevel": "logging.getLogger('a').setLevel({})",
    "hashlib.new": "hashlib.new({})",
    "multiprocessing.BaseContext.get_context": "multiprocessing.get_context({})",
    "datetime.datetime.isoformat": "datetime.datetime.now().isoformat({})",
    "unicodedata.normalize": "unicodedata.normalize({value}, 'a')",
    "shutil.make_archive": "shutil.make_archive('../packed', root_dir='.', {})",
    "warnings.simplefilter": "warnings.simplefilter({})",
    "logging.TimedRotatingFileHandler": "logging.handlers.TimedRotatingFileHandler('a.log', {})",
    "pandas.merge": "pandas.merge(frame, frame, {})",
    "pandas.NDFrame.astype": "frame.astype(int, {})",
    "pandas.concat": "pandas.concat([frame, frame], {})",
    "pandas.DataFrame.drop_duplicates": "frame.drop_duplicates({})",
    "pandas.DataFrame.to_dict": "frame.to_dict({})",
    "pandas.NDFrame.to_json": "frame.to_json({})",
    "pandas.NDFrame.to_sql": "frame.to_sql('a', sqlalchemy.create_engine('sqlite://'), {})",
    "pandas.DataFrame.corr": "frame.corr({})",
    "pandas.NDFrame.rank": "frame.rank({})",
    "pandas.DataFrame.dropna": "frame.dropna({})",
    "pandas.DataFrame.sort_values": "frame.sort_values('a', {})",
    "numpy.percentile": "numpy.percentile(A, 5, {})",
    "numpy.pad": "numpy.pad(A, 1, {})",
    "numpy.linalg._linalg.norm": "numpy.linalg.norm([A, B], {})",
    "scipy.ttest_ind": "stats.ttest_ind(A, B, {})",
    "scipy.mannwhitneyu": "stats.mannwhitneyu(A, B, {})",
    "scipy.optimize._minimize.minimize": "scipy.optimize.minimize(lambda x: x @ x, [1.0],"
    " jac=lambda x: 2 * x, hess=lambda x: numpy.eye(1) * 2, {})",
    "scipy.solve_ivp": "scipy.integrate.solve_ivp(lambda t, y: -y, [0, 1], [1], {})",
    "pandas.DataFrame.sum": "frame.sum({})",
    "pandas.DataFrame.mean": "frame.mean({})",
    "pandas.Series.median": "series.median({})",
    "pandas.Series.std": "series.std({})",
    "sqlalchemy.sessionmaker": "sqlalchemy.orm.sessionmaker({})()",
    "argparse.ArgumentParser": "argparse.ArgumentParser({})",
    "tarfile.TarFile.open": "tarfile.open('a.tar', {}).close()",
    "pandas.PlotAccessor": "frame.plot(x='a', y='b', {})",
    "pandas.read_csv": "pandas.read_csv(io.StringIO('a'), {})",
    "numpy.searchsorted": "numpy.searchsorted(A, 1, {})",
    "numpy.convolve": "numpy.convolve(A, B, {})",
    "scipy.butter": "scipy.signal.iirfilter(2, [0.1, 0.2] if {value} in BANDS else 0.1, {})",
    "scipy.gaussian_filter": "scipy.ndimage.gaussian_filter(A, 1, {})",
    "scipy.least_squares": "scipy.optimize.least_squares(abs, 1, {})",
    "sklearn.cross_val_score": "model_selection.cross_val_score(linear_model.LogisticRegression(),"
    " [[0], [1]] * 2, [0, 1] * 2, cv=2, {})",
    "pytest.fixture": "pytest.fixture({}) and _pytest.scope.Scope({value})",
    "sqlalchemy.relationship": "sqlalchemy.orm.relationship({}) and LOADERS[(('lazy', {value}),)]",
    "PIL.new": "PIL.Image.new(size=(1, 1), {})",
    "click.style": "click.style('a', {})",
    "networkx.minimum_spanning_tree": "networkx.minimum_spanning_tree(networkx.path_graph(2), {})",
    "jwt.PyJWT.encode": "jwt.encode(dict(), 'k' * 64, {})",
    "matplotlib.Circle": "plt.Circle((0, 0), {})",
    "matplotlib.pyplot.fill": "plt.fill(A, B, {})",
    "matplotlib.pyplot.arrow": "plt.arrow(0, 0, 1, 1, {})",
    "matplotlib._AxesBase.set_xticks": "axes.set_xticks([1], ['a'], {})",
    "matplotlib.pyplot.tick_params": "plt.tick_params({})",
    "matplotlib.pyplot.colorbar": "plt.colorbar(plt.imshow([A]), {})",
    "networkx.draw": "networkx.draw(networkx.path_graph(2), {})",
    "sqlalchemy.Column": "sqlalchemy.Column('a', {})",
    "sqlalchemy.mapped_column": "sqlalchemy.orm.mapped_column({})",
    "flask.Scaffold.route": "flask.Flask('a').route('/', {})(fresh)",
    "werkzeug.Client.get": "flask.Flask('a').test_client().get('/', {})",
    "redis.ConnectionPool": "redis.ConnectionPool({}).make_connection()",
    "redis.Redis.from_url": "redis.Redis.from_url('redis://a.invalid', {})"
    ".connection_pool.make_connection()",
    "scipy.rv_generic.cdf": "stats.norm.cdf(1, {})",
    "scipy.curve_fit": "scipy.optimize.curve_fit(lambda x, a: a * x, A, B, {})",
    "pandas.DataFrame.cumsum": "frame.cumsum({})",
    "pandas.Timedelta": "pandas.Timedelta(days=1, {})",
    "pydantic.Field": "pydantic.Field({})",
    "matplotlib.*:color": "plt.plot(A, {})",
    "matplotlib.*:cmap": "plt.imshow([A], {})",
    "matplotlib.*:linestyle": "plt.errorbar(A, B, {})",
    "matplotlib.*:fontweight": "plt.title('a', {})",
    "matplotlib.*:fontsize": "plt.title('a', {})",
    "matplotlib.pyplot.step:where": "plt.step(A, B, {})",
    "matplotlib.pyplot.savefig:format": "plt.savefig(io.BytesIO(), {})",
    "matplotlib.FigureBase.add_subplot:projection": "plt.figure().add_subplot({})",
    "matplotlib._AxesBase.ticklabel_format:style": "axes.ticklabel_format({})",
    "pandas.*:axis": "frame.apply(sum, {})",
    "numpy.*:dtype": "numpy.zeros(1, {})",
    "pandas.NDFrame.astype:dtype": "frame.astype({})",
    "pandas.Series.quantile:interpolation": "series.quantile(0.5, {})",
    "pandas.DataFrame.reindex:method": "frame.reindex([0], {})",
    "pandas.NDFrame.rolling:closed": "frame.rolling(2, {}).mean()",
    "pandas.to_datetime:unit": "pandas.to_datetime([1], {})",
    "pandas.NDFrame.to_csv:compression": "frame.to_csv(io.BytesIO(), {})",
    "scipy.shapiro:nan_policy": "stats.shapiro(A, {})",
    "scipy.cdist:metric": "scipy.spatial.distance.cdist([A, B], [B, A], {})",
    "scipy.get_window:window": "scipy.signal.get_window(Nx=4, {})",
    "numpy.take:mode": "numpy.take(A, [0], {})",
    "PIL.new:color": "PIL.Image.new('RGB', (1, 1), {})",
    "decimal.Decimal.quantize:rounding": "decimal.Decimal(1).quantize(1, {})",
    "builtins.bytes.decode:errors": "b'\\xff'.decode('ascii', {})",
    "csv.writer:dialect": "csv.writer(io.StringIO(), {})",
    "bs4.BeautifulSoup:features": "bs4.BeautifulSoup('a', {})",
}
# Valid, but only with another argument, an optional package or a later Python.
NEEDS_MORE = {
    "parsers",
    "function",
    "functionlog",
    "zstdtar",
    "none",
    "EdDSA",
    "x",
    "xb",
    "all",
    "pyarrow",
}


def table(name):
    return tomllib.loads((REPOSITORY / "rules" / "knowledge" / f"{name}.toml").read_text())


def call_of(function):
    package, *middle, name = function.split(".")
    if function in CALLS or package != "matplotlib":
        return CALLS.get(function)
    given = next((text for text, names in ARTIST_ARGUMENTS.items() if name in names.split()), None)
    if given is None:
        return None
    return f"{ARTIST_OWNERS[middle[0]]}.{name}({given and given + ', '}{{}})"


def check_table(tmp_path, rule, cases):
    """Each call raises, and is reported, exactly if it is marked as wrong."""
    body = "".join(f"    lambda: (fresh(), {call}),\n" for call, _ in cases)
    project = write_project(tmp_path / "project", {"a.py": f"{SETUP}CASES = [\n{body}]\n"})
    calls = dict(enumerate(cases, SETUP.count("\n") + 2))
    wrong = {line for line, (_, is_wrong) in calls.items() if is_wrong}
    reported = {one.location.line for one in scan_project(project, [rule]).findings}
    raising = raising_lines([project / "a.py"], project)[project / "a.py"]
    misjudged = [[calls[line] for line in sorted(wrong ^ one)] for one in (reported, raising)]
    assert not any(misjudged), str(misjudged)


def test_each_consumer_refuses_an_invented_keyword(tmp_path):
    cases = []
    for entry in table("calls")["consumers"]:
        calls = [call for call in map(call_of, entry["functions"]) if call]
        assert calls, entry
        wrong = entry.get("refuses-only", ["frobnicate"])[0]
        for call in calls:
            given = "[1], ['a'], " * ("ticks({" in call)
            cases += [(call.format(given), False), (call.format(f"{given}{wrong}='a'"), True)]
    check_table(tmp_path, "bad-call", cases)


def test_each_listed_option_is_accepted_and_no_other(tmp_path):
    cases = []
    for entry in table("options")["options"]:
        own = CALLS.get(f"{entry['functions'][0]}:{entry['parameters'][0]}")
        call = own or next(filter(None, map(call_of, entry["functions"])))
        values = [
            one for one in entry["values"] if one not in NEEDS_MORE and one[:2] not in "RS ES PS"
        ]
        for value in (*values, "unheard"):
            keyword = f"{entry['parameters'][0]}={value!r}"
            cases.append((call.format(keyword, value=repr(value)), value == "unheard"))
    check_table(tmp_path, "invalid-option", cases)


def test_each_function_in_the_tables_is_one_that_the_resolver_can_name(tmp_path):
    entries = [*table("calls")["consumers"], *table("calls")["replacements"]]
    wanted = {
        name for entry in (*entries, *table("options")["options"]) for name in entry["functions"]
    }
    wanted = {name for name in wanted if not name.endswith((".*", ".__call__"))}
    wanted -= {name for name in wanted if name.startswith("boto3.")}  # named by its service models
    owners = """argparse.ArgumentParser() asyncio builtins datetime.datetime.now() datetime.time()
        hashlib hmac io json logging logging.handlers logging.getLogger() logging.Handler()
        multiprocessing os pathlib.Path() shutil unicodedata warnings flask httpx httpx.Client()
        httpx.AsyncClient() jwt numpy numpy.linalg pandas frame series redis.Redis() sqlalchemy
        sqlalchemy.ext.asyncio urllib3 plt axes figure matplotlib.lines matplotlib.lines.Line2D()
        scipy.integrate scipy.optimize stats calibration cluster ensemble linear_model manifold
        metrics model_selection preprocessing utils
        argparse tarfile tarfile.TarFile click networkx pytest PIL.Image PIL.Image.Image()
        scipy.ndimage scipy.signal sqlalchemy.orm numpy.ndarray() pandas.plotting
        matplotlib.patches flask.Flask() flask.Flask().test_client() redis stats.norm stats.binom
        pydantic scipy.spatial.distance decimal.Decimal() bytes() csv bs4""".split()  # noqa: SIM905
    names = sorted({name.rpartition(".")[2] for name in wanted})
    reads = "".join(f"{owner}.{name}\n" for owner in owners for name in names)
    program = build_program(tmp_path, {"a.py": f"{SETUP}import sqlalchemy.ext.asyncio\n{reads}"})
    scope = program.project.module("a.py").scope
    found = {
        name
        for statement in scope.body.statements
        if statement.kind == "expr"
        for atom in type_of(program, scope, statement.operands[0])
        for name in table_names(program, atom)
    }
    assert not wanted - found, " ".join(sorted(wanted - found))


PARAMETERS_OF = """\
import inspect
OWNERS = [asyncio, json, flask, httpx, numpy, pandas, urllib3, calibration, cluster, ensemble,
          linear_model, manifold, metrics, model_selection, preprocessing, utils]
CLASSES = {"NDFrame": pandas.DataFrame, "DataFrame": pandas.DataFrame, "Series": pandas.Series,
           "BasicKeyCommands": redis.Redis, "Client": httpx.Client,
           "AsyncClient": httpx.AsyncClient}
def parameters(dotted):
    package, *middle, name = dotted.split(".")
    owners = [CLASSES[middle[0]]] if middle else [o for o in OWNERS if package in o.__name__]
    function = next(getattr(one, name) for one in owners if hasattr(one, name))
    return list(inspect.signature(function).parameters)
"""


def test_each_replaced_keyword_is_gone_and_each_new_name_exists(tmp_path):
    entries = table("calls")["replacements"]
    functions = sorted({name for entry in entries for name in entry["functions"]})
    report = f"""
def members(name):
    import botocore.session
    _, service, method = name.split(".")
    model = botocore.session.Session().get_service_model(service)
    return list(model.operation_model(method.title().replace("_", "")).input_shape.members)
reader = lambda name: members if name.startswith("boto3.") else parameters
print(json.dumps({{name: reader(name)(name) for name in {functions}}}))
"""
    backend = "import matplotlib; matplotlib.use('Agg')\n"
    done = python("-c", backend + SETUP + PARAMETERS_OF + report, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    real = json.loads(done.stdout)
    wrong = [
        (name, entry["keyword"])
        for entry in entries
        for name in entry["functions"]
        if entry["keyword"] in real[name] or entry.get("renamed-to") not in (*real[name], None)
    ]
    assert wrong == []
