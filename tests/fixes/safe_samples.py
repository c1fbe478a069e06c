# ruff: noqa: E501
"""A sample of each safe rename, with its optional arguments and edge values.

`safe_results.json` holds what they gave before the rename. To record one, run this file in an
environment that still has the old name, with the names of the samples, or none for all that run.
"""

import json
import sys
import warnings
from pathlib import Path

RESULTS = Path(__file__).with_name("safe_results.json")

NUMPY = "import numpy as np\ngrid = np.array([[1, 0], [-3, 4]])\n"
PANDAS = "import pandas as pd\nframe = pd.DataFrame({'a': [1.5, None], 'b': ['x', 'y']})\n"
SKLEARN = (
    "import numpy as np\nX = np.array([[0, 1], [1, 1], [8, 9], [9, 7]] * 3)\ny = [0, 0, 1, 1] * 3\n"
)
DJANGO = (
    "from django.conf import settings\nsettings.configured or settings.configure(USE_I18N=False)\n"
)
FLASK = "import flask, io\nflask.Flask('app').test_request_context().push()\n"
CASE = """
import unittest
case = unittest.TestCase()
def passes(check):
    try:
        check()
    except AssertionError as error:
        return str(error)
    return True
"""
# Requests go to a WSGI function in this process.
HTTPX = """
import asyncio, httpx
from unittest import mock
def app(environ, start):
    start("200 OK" if environ["PATH_INFO"] == "/new" else "302 Found", [("location", "/new")])
    return [b""]
async def asgi(scope, receive, send):
    status = 200 if scope["path"] == "/new" else 302
    await send({"type": "http.response.start", "status": status, "headers": [(b"location", b"/new")]})
    await send({"type": "http.response.body"})
transport = httpx.WSGITransport(app=app)
client = httpx.Client(transport=transport)
later = httpx.AsyncClient(transport=httpx.ASGITransport(app=asgi))
local = mock.patch.object(httpx.Client, "_transport_for_url", lambda *_: transport)
URL = "http://app.invalid/old"
"""
ABCS = (
    "Awaitable Callable Collection Container Generator Hashable Iterable Iterator Mapping "
    "MutableMapping MutableSequence MutableSet Sequence Set Sized"
)

# Each sets `result`. A keyword's sample is named "function(keyword=)".
SAMPLES = {
    **{
        f"collections.{name}": "import collections\n"
        f"result = [isinstance(x, collections.{name}) for x in ([], {{}}, set(), '', len, iter(''))]"
        for name in ABCS.split()
    },
    "base64.decodestring": "import base64\nresult = base64.decodestring(b''), base64.decodestring(s=b'YQ==\\n')",
    "base64.encodestring": "import base64\nresult = base64.encodestring(b''), base64.encodestring(s=b'a' * 60)",
    "threading.Thread.isAlive": "import threading\nresult = threading.Thread().isAlive(), threading.main_thread().isAlive()",
    "array.array.tostring": "import array\nresult = array.array('b', [1, -1]).tostring(), array.array('d').tostring()",
    "configparser.SafeConfigParser": "import configparser\n"
    "parser = configparser.SafeConfigParser({'a': '1'}, allow_no_value=True)\n"
    "parser.read_string('[s]\\nb = %(a)s%%\\nc')\nresult = parser.items('s')",
    "unittest.TestCase.assertEquals": CASE + "result = passes(lambda: case.assertEquals(1, 1.0)), passes(lambda: case.assertEquals(first=1, second=2, msg='m'))",
    "unittest.TestCase.assertNotEquals": CASE + "result = passes(lambda: case.assertNotEquals(1, 2)), passes(lambda: case.assertNotEquals(1, 1, msg='m'))",
    "unittest.TestCase.assertRaisesRegexp": CASE + "result = [passes(lambda: case.assertRaisesRegexp(KeyError, text, {}.pop, 'k')) for text in 'kz']",
    "unittest.TestCase.assertRegexpMatches": CASE + "result = [passes(lambda: case.assertRegexpMatches('ab', text, msg='m')) for text in 'bz']",
    **{
        f"numpy.{name}": NUMPY + f"result = np.{name}, -np.{name}, type(np.{name})"
        for name in ("NaN", "NAN", "Inf", "Infinity", "PINF", "infty")
    },
    **{
        f"numpy.{name}": NUMPY + f"result = grid.astype(np.{name}).tolist(), np.{name}().item(), np.dtype(np.{name}).char"
        for name in ("float_", "complex_", "string_", "unicode_", "bool8")
    },
    "numpy.product": NUMPY + "result = [x.tolist() for x in (np.product([]), np.product(grid, 0, float, keepdims=True, initial=2, where=grid != 0))]",
    "numpy.cumproduct": NUMPY + "result = [x.tolist() for x in (np.cumproduct([]), np.cumproduct(grid), np.cumproduct(grid, axis=1, dtype=float))]",
    "numpy.round_": NUMPY + "result = [x.tolist() for x in (np.round_([0.5, 1.5, -2.5]), np.round_(155, -1), np.round_(a=1.255, decimals=2, out=None))]",
    "numpy.trapz": NUMPY + "result = [x.tolist() for x in (np.trapz([]), np.trapz([1, 4, 9], [3, 1, 0]), np.trapz(grid, dx=0.5, axis=0))]",
    "numpy.mat": NUMPY + "result = np.mat('1 2; 3 4').tolist(), np.mat([], dtype=float).shape, np.shares_memory(np.mat(grid), grid)",
    "numpy.ndarray.tostring": NUMPY + "small = np.ndarray((2, 2), 'i1', b'abcd')\nresult = small.tostring(), small.tostring('F')",
    "pandas.DataFrame.iteritems": PANDAS + "result = [(name, list(column)) for name, column in frame.iteritems()]",
    "pandas.Series.iteritems": PANDAS + "result = list(pd.Series([1, 2], ['a', 'a']).iteritems()), list(pd.Series([], dtype=float).iteritems())",
    "pandas.DataFrame.applymap": PANDAS + "result = frame.applymap(str).values.tolist(), frame.applymap(lambda x, end: str(x) + end, na_action='ignore', end='!').values.tolist()",
    "scipy.integrate.trapz": NUMPY + "import scipy.integrate\nresult = [x.tolist() for x in (scipy.integrate.trapz([]), scipy.integrate.trapz([1, 4, 9], [3, 1, 0]), scipy.integrate.trapz(grid, dx=0.5, axis=0))]",
    "django.utils.translation.ugettext": DJANGO + "from django.utils.translation import ugettext\nresult = ugettext(''), ugettext(message='é')",
    "django.utils.translation.ugettext_lazy": DJANGO + "from django.utils.translation import ugettext_lazy\nresult = str(ugettext_lazy('é')), isinstance(ugettext_lazy(''), str)",
    **{
        f"django.utils.encoding.{name}": f"from django.utils.encoding import {name}\n"
        f"result = {name}(None), {name}(1, strings_only=True), {name}(b'\\xe9', 'ascii', errors='replace')"
        for name in ("force_text", "smart_text")
    },
    "django.conf.urls.url": DJANGO + "from django.conf.urls import url\n"
    "match = url(r'^a/(?P<n>\\d+)$', len, {'k': 1}, 'named').resolve('a/2')\nresult = match.kwargs, match.url_name",
    **{
        f"{package}.Markup": f"import {package}\nresult = str({package}.Markup('<b>%s') % '<'), str({package}.Markup(b'a', 'ascii')), str({package}.Markup())"
        for package in ("flask", "jinja2")
    },
    **{
        f"{package}.escape": f"import {package}\nresult = [str({package}.escape(x)) for x in ('<\"&\\'', None, 1)]"
        for package in ("flask", "jinja2")
    },
    "PIL.Image.ANTIALIAS": "from PIL import Image\nresult = Image.frombytes('L', (4, 1), b'a0z9').resize((2, 1), Image.ANTIALIAS).tobytes()",
    "sklearn.OneHotEncoder(sparse=)": SKLEARN + "from sklearn.preprocessing import OneHotEncoder\nresult = [type(OneHotEncoder(sparse=flag).fit_transform(X)) is np.ndarray for flag in (True, False)]",
    **{
        f"sklearn.{name}(base_estimator=)": SKLEARN + f"from sklearn.{module} import {name}\nfrom sklearn.tree import DecisionTree{kind} as Tree\n"
        f"result = [{name}(base_estimator=base, {more}).fit(X, y).predict(X[:4]).round().tolist() for base in (None, Tree(max_depth=1))]"
        for module, name, kind, more in (
            ("ensemble", "AdaBoostClassifier", "Classifier", "random_state=0"),
            ("ensemble", "AdaBoostRegressor", "Regressor", "random_state=0"),
            ("ensemble", "BaggingClassifier", "Classifier", "random_state=0"),
            ("ensemble", "BaggingRegressor", "Regressor", "random_state=0"),
            ("calibration", "CalibratedClassifierCV", "Classifier", "cv=2"),
        )
    },
    "sklearn.AgglomerativeClustering(affinity=)": SKLEARN + "from sklearn.cluster import AgglomerativeClustering\n"
    "result = [AgglomerativeClustering(affinity=name, linkage='average').fit_predict(X[:4]).tolist() for name in ('l1', 'cosine')]",
    "sklearn.TSNE(n_iter=)": SKLEARN + "from sklearn.manifold import TSNE\nresult = TSNE(n_iter=260, perplexity=2, method='exact', random_state=0).fit(X[:4]).n_iter_",
    "sklearn.check_array(force_all_finite=)": SKLEARN + "from sklearn.utils import check_array\nresult = [check_array([[np.nan]], force_all_finite=how).tolist() for how in (False, 'allow-nan')]",
    "sklearn.check_X_y(force_all_finite=)": SKLEARN + "from sklearn.utils import check_X_y\nresult = [check_X_y([[np.nan]], [1], force_all_finite=how)[0].tolist() for how in (False, 'allow-nan')]",
    "pandas.NDFrame.to_csv(line_terminator=)": PANDAS + "result = [frame.to_csv(line_terminator=end) for end in ('\\r\\n', '|')]",
    "pandas.read_excel(sheetname=)": "import pandas as pd\nfrom unittest import mock\n"
    "book = mock.Mock(spec=pd.ExcelFile, engine='xlrd')\nbook._reader = book\nbook.parse = book._parse_excel = lambda *_, **given: given.get('sheet_name', given.get('sheetname'))\n"
    "result = [pd.read_excel(book, sheetname=sheet) for sheet in ('a', 1, None, [0, 'b'])]",
    **{
        f"numpy.{name}(interpolation=)": NUMPY + f"result = [float(np.{name}(grid, {at}, interpolation=how)) for how in ('linear', 'lower', 'higher', 'midpoint', 'nearest')]"
        for name, at in (("percentile", 40), ("quantile", 0.4))
    },
    "numpy.reshape(newshape=)": NUMPY + "result = [np.reshape(grid, newshape=shape, order='F').tolist() for shape in (-1, (4, 1))]",
    **{
        f"httpx.{owner}{verb}(allow_redirects=)": HTTPX + "with local:\n"
        f"    result = [{call.format(f'{verb}(URL, allow_redirects=flag)')}.status_code for flag in (True, False)]"
        for verb in ("get", "post")
        for owner, call in (("", "httpx.{}"), ("Client.", "client.{}"), ("AsyncClient.", "asyncio.run(later.{})"))
    },
    "urllib3.Retry(method_whitelist=)": "from urllib3 import Retry\n"
    "result = [Retry(status_forcelist=[500], method_whitelist=methods).is_retry('POST', 500) for methods in (['GET'], ['POST'], [], None, False)]",
    "flask.send_file(attachment_filename=)": FLASK + "result = [flask.send_file(io.BytesIO(), attachment_filename='é.txt', as_attachment=flag).headers['Content-Disposition'] for flag in (True, False)]",
    "flask.send_file(cache_timeout=)": FLASK + "result = [flask.send_file(io.BytesIO(), 'text/plain', cache_timeout=age).headers['Cache-Control'] for age in (60, 0, None)]",
}  # fmt: skip


def outcome(source):
    """What a sample gives, or how it fails."""
    names = {}
    try:
        exec(source, names)
    except Exception as error:
        return f"raised {error!r}"
    return repr(names["result"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for name in sys.argv[1:] or SAMPLES:
        result = outcome(SAMPLES[name])
        if result.startswith("raised"):
            print(name, result)
        else:
            results[name] = result
    RESULTS.write_text(json.dumps(results, indent=1, sort_keys=True) + "\n")
