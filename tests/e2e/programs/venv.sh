# A virtual environment gets its own pip, which builds and installs a project whose tests pytest then runs.
# needs: /usr/bin/python3 /usr/bin/pytest-3 /usr/share/python-wheels
/usr/bin/python3 -m venv --system-site-packages env
mkdir -p project/squares
cat >project/pyproject.toml <<'END'
[project]
name = "squares"
version = "1.0"
END
echo 'def square(number): return number * number' >project/squares/__init__.py
cat >test_squares.py <<'END'
import concurrent.futures
import sys

import squares


def test_it_is_installed():
    assert squares.__file__.startswith(sys.prefix)


def test_workers():
    with concurrent.futures.ProcessPoolExecutor(2) as pool:
        assert sum(pool.map(squares.square, range(4))) == 14
END
env/bin/pip install --quiet --no-index --no-build-isolation ./project
env/bin/python -m pytest -q test_squares.py | tee log
grep -q '^2 passed' log
